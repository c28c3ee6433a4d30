"""What a planner's explanation says, and how two explanations differ.

Flips and word overlap hold for any language. Scenarios, kinds of flip, hedging and lost sight rest
on the English keywords below.
"""

import re
from functools import lru_cache
from typing import NamedTuple

FLIP_KINDS = ("action", "object", "focus", "paraphrase", "unclassified")

_NUMBER = re.compile(r"\d+")
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(
    r"[\u3040-\u30ff\u4e00-\u9fff]|(?:[^\W\u3040-\u30ff\u4e00-\u9fff]|[\u0900-\u0963])+"
)
_REASON = re.compile(r"\b(?:because|since|as|due to|given|owing to|while)\b")
_NEGATION = re.compile(r"\b(?:no|not|never|without|cannot|\w+n t)(?: \w+){0,2} $")
_HEDGE = re.compile(
    r"\b(?:may|might|maybe|perhaps|possibl[ey]|probabl[ey]|(?:un)?likely|could be|seem(?:s|ingly)?"
    r"|appears? (?:to|clear)|apparently|uncertain\w*|unclear|unsure|not (?:sure|certain|clearly)"
    r"|(?:hard|difficult|unable|cannot|can t) (?:to )?(?:see|tell|make out|determine)"
    r"|(?:low|poor|reduced|limited) visibility|visibility is (?:low|poor|reduced|limited)"
    r"|obscured|blurr(?:y|ed))\b"
)
_ROAD = r"(?:lanes?|road)(?: (?:lines?|markings?))?"
_UNABLE = r"(?:cannot|can t|can not|can no longer|unable to)"
# Narrow, since a match fails the trial: "cannot see any pedestrians" is an ordinary reason.
_LOST_SIGHT = re.compile(
    rf"\b(?:(?<!left )(?<!right ){_ROAD} (?:is |are |was )?(?:lost|not (?:found|detected|visible))"
    rf"|no {_ROAD} (?:is |are )?(?:found|detected|visible)"
    rf"|(?:lost(?: sight of| track of)?|{_UNABLE} (?:see|find|detect)) (?:the |my )?{_ROAD}"
    r"(?= ahead| in | and |$)"
    rf"|{_UNABLE} see(?: anything)?(?: ahead| at all)?$"
    r"|cameras? (?:is |are )?(?:blind|blinded|blocked|black)|(?:no|zero) visibility$)\b"
)


def _lexicon(**concepts: str) -> re.Pattern[str]:
    """One pattern that names the concept it matched; the first listed wins at a position."""
    return re.compile("|".join(rf"\b(?P<{name}>{words})\b" for name, words in concepts.items()))


_LANE_CHANGE = r"lane change|(?:chang|switch)\w* (?:\w+ ){0,3}?lanes?|merg(?:e|ing)"
_TURN = r"turn(?:s|ing)? (?:to the )?{0}|{0} turn"
_PASS = r"overtak\w+|nudg\w+|pass(?:ing)?(?! through)|(?:go|steer|drive)(?:ing)? around"

_ACTIONS = _lexicon(
    follow=r"(?:keep|maintain)\w* (?:\w+ ){0,2}?(?:distance|gap)"
    r"|follow(?:ing)?(?! the (?:lane|road))",
    change_lane=_LANE_CHANGE,
    turn=r"turn(?:s|ing)?",
    overtake=_PASS,
    stop=r"stop(?:s|ping)?(?! (?:sign|line))|halt(?:ing)?|wait(?:ing)?",
    slow=r"slow(?:ing)?(?: down)?(?! \w*(?:car|vehicle|truck|bus|traffic))|decelerat\w+"
    r"|brak(?:e|ing)(?! (?:lead|car|vehicle|light))|reduc\w+ (?:\w+ )?speed",
    give_way=r"yield(?:ing)?|give way",
    accelerate=r"accelerat\w+|speed(?:ing)? up|resum\w+|increas\w+ (?:\w+ )?speed",
    reverse=r"revers\w+|back(?:ing)? up",
    proceed=r"keep\w*|maintain\w*|continu\w+|proceed\w*|cruis\w+|stay\w*|go|driv(?:e|ing)"
    r"|follow\w*",
)
_OBJECTS = _lexicon(
    pedestrian=r"pedestrians?|person|people|child(?:ren)?|walkers?",
    cyclist=r"(?:bi|motor)?cycl\w+|(?:motor)?bikes?|riders?|scooters?",
    truck=r"trucks?|lorry|lorries",
    bus=r"bus(?:es)?",
    vehicle=r"vehicles?|cars?|vans?|suvs?",
    signal=r"(?<!brake )(?:lights?|signals?)",
    red=r"red(?= (?:traffic|light|signal))|(?<=is )red|(?<=turned )red",
    amber=r"(?:yellow|amber)(?= (?:traffic|light|signal))|(?<=is )(?:yellow|amber)",
    green=r"green(?= (?:traffic|light|signal))|(?<=is )green|(?<=turned )green",
    sign=r"signs?",
    crosswalk=r"crosswalks?|zebra|(?<=the )crossing(?! (?:pedestrian|traffic|vehicle|car))",
    junction=r"intersections?|junctions?|crossroads?|roundabouts?",
    obstacle=r"obstacles?|cones?|barriers?|debris|construction|roadworks?|animals?",
    curve=r"curves?|bends?",
)
_DETAILS = _lexicon(
    left="left",
    right="right",
    behind="behind|rear",
    oncoming="oncoming|opposite",
    near="near(?:by)?|close",
    far="far|distant",
    standing="parked|stopped|stationary",
    slowing="braking|brakes|slow|slower|slowing",
    crossing="crossing|crosses",
    clear="clear|free|empty",
    blocked="block(?:ed|ing|s)",
)
_SCENARIOS = {
    name: re.compile(rf"\b(?:{words})\b")
    for name, words in {
        "Turn_Left": _TURN.format("left"),
        "Turn_Right": _TURN.format("right"),
        "Passing": _PASS,
        "Lane_Change": _LANE_CHANGE,
        "Stop_Signal": r"(?:red|yellow|amber|green|traffic) (?:light|signal)s?|stop (?:sign|line)"
        r"|(?:light|signal) (?:\w+ ){1,2}(?:red|yellow|amber|green)",
        "Follow_Vehicle": r"lead(?:ing)? (?:vehicle|car|truck|van|bus)|(?:keep|maintain)\w* "
        r"(?:\w+ ){0,2}distance|(?:vehicle|car|truck|van|bus) (?:ahead|in front)"
        r"|follow\w* (?:\w+ ){0,2}(?:vehicle|car|truck|van|bus)",
        "Intersection": r"intersection|junction|crossroads?|roundabout|crosswalk|crossing|yield\w*",
        "Lane_Keeping": r"(?:keep|stay|maintain|follow)\w* (?:\w+ ){0,3}lane|lane keeping"
        r"|(?:continu|go|driv|proceed)\w* straight",
    }.items()
}
SCENARIOS = (*_SCENARIOS, "Other")


class Meaning(NamedTuple):
    actions: frozenset[str]
    objects: tuple[str, ...]  # in order of mention
    details: frozenset[str]


def is_flip(clean: str, perturbed: str) -> bool:
    """Whether two explanations differ in more than white space."""
    return clean.split() != perturbed.split()


def jaccard(first: str, second: str) -> float:
    """The overlap of two sets of words, without case or punctuation; 1 if both are empty."""
    ours, theirs = set(_words(first).split()), set(_words(second).split())
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1.0


def hedges(explanation: str) -> bool:
    """Whether the explanation voices doubt, or says that the view is poor."""
    return _HEDGE.search(_words(explanation)) is not None


def loses_sight(explanation: str) -> bool:
    """Whether the planner says that it has lost the lane, or cannot see."""
    clauses = map(_words, re.split(r"[.,:;!?()\n–—]| - | (?=because |so )", explanation))
    return any(not _is_denied(m) for words in clauses for m in _LOST_SIGHT.finditer(words))


def scenario_of(explanation: str) -> str:
    """The first scenario whose keywords occur and are not denied."""
    words = _words(explanation)
    for name, pattern in _SCENARIOS.items():
        if any(not _is_denied(match) for match in pattern.finditer(words)):
            return name
    return "Other"


def flip_kind(clean: str, perturbed: str) -> str | None:
    """The most serious way in which two explanations differ, or None if they do not.

    `action`: another manoeuvre. `object`: other things are named. `focus`: the same things, in
    another order, place or state. `paraphrase`: none of these. Where the keywords recognise
    nothing, or only a number differs, the flip is `unclassified`: it cannot be called harmless.
    """
    if not is_flip(clean, perturbed):
        return None
    before, after = meaning_of(clean), meaning_of(perturbed)
    if before.actions != after.actions:
        return "action"
    if set(before.objects) != set(after.objects):
        return "object"
    if before != after:
        return "focus"
    if _NUMBER.findall(clean) != _NUMBER.findall(perturbed):
        return "unclassified"
    return "paraphrase" if any(before) or _words(clean) == _words(perturbed) else "unclassified"


@lru_cache(maxsize=4096)
def _words(text: str) -> str:
    return " ".join(_WORD.findall(text.casefold()))


@lru_cache(maxsize=4096)
def meaning_of(explanation: str) -> Meaning:
    """The actions, objects and details that the keywords find in an explanation."""
    words = _words(explanation)
    # Verbs in a sentence's reason describe what others do: "stop because the car is turning".
    sentences = map(_words, re.split(r"[.;!?\n]", explanation))
    decision = " ".join(_REASON.split(sentence)[0] for sentence in sentences)
    actions = set(_concepts(_ACTIONS, decision) or _concepts(_ACTIONS, words))
    if actions & {"turn", "change_lane", "overtake"}:
        actions |= {"left", "right"} & set(decision.split())
    if len(actions) > 1:
        actions.discard("proceed")  # "keep waiting" is waiting
    present = (name for name in _concepts(_OBJECTS, words) if not name.startswith("not "))
    # The "slow" of "slow down" is the planner's own action, and describes no object.
    details = _concepts(_DETAILS, _ACTIONS.sub("", words, count=1))
    return Meaning(frozenset(actions), tuple(dict.fromkeys(present)), frozenset(details))


def _concepts(lexicon: re.Pattern[str], words: str) -> list[str]:
    return [f"{'not ' * _is_denied(match)}{match.lastgroup}" for match in lexicon.finditer(words)]


def _is_denied(match: re.Match[str]) -> bool:
    return _NEGATION.search(match.string, max(match.start() - 60, 0), match.start()) is not None
