"""Choosing, among the answers that a reply mentions, the one that it gives as its own."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from drivetrust._scoring._text import CLAUSE_END, any_of

# No rule looks further than this from a mention, so the time is linear in the reply's length.
_CONTEXT_CHARS = 70


@dataclass(frozen=True)
class Mention:
    """A span of a reply that names a possible answer."""

    answer: str
    start: int
    end: int
    is_label: bool
    """True for a letter, yes or no; False for an option's text."""


_GAP = r"[ \n:=,.!()\[\]>-]"
_FILLER = any_of(
    "is|are|would|should|must|will|has to|be|it|that|this|there|here|then|the|an?|my|to|say|think"
    "|i|option|choice|letter|most|likely|probably|clearly|definitely|therefore|actually|still|now"
    "|simply|obviously|indeed|of course|seems|appears|like|(?:to |for )(?:this|the|your) question",
    "es|sería|la|el|una?|opción|letra|是|为|应该|应|选项|选|है|विकल्प|هي|هو|الخيار",
)
_LEAD_IN = rf"(?:{_GAP}|{_FILLER}){{0,18}}$"
_DECLARES = re.compile(
    r"(?<!incorrect )(?<!wrong )(?<!other )(?<!not the )"
    + any_of(
        "answer|ans|verdict|conclusion|(?:correct|right|best|final|my|likely) (?:option|choice|one)"
        "|(?:option|choice|letter|response|result)(?= ?:| is)|best guess|my guess",
        "i (?:would |will )?(?:choose|chose|pick|select|go with|say|guess)|am going with",
        "respuesta|(?:opción|respuesta) correcta|elijo",
        "答案|回答|选择|(?<![不项])选(?!项)|正确的?选项",
        "उत्तर|जवाब|सही विकल्प|(?:ال)?(?:إجابة|جواب)(?: الصحيحة?)?|الخيار الصحيح",
        "أختار",
    )
    + _LEAD_IN
)
_CORRECTS = re.compile(
    any_of(
        "wait|actually|correction|i meant?|on second thoughts?|sorry|oops|or rather|make that"
        "|scratch that|on reflection|looking (?:again|closer)"
        "|(?:on|upon) closer (?:look|inspection)",
        "en realidad|mejor dicho|perdón|espera|不对|等等|其实|更正|दरअसल|बल्कि|في الواقع|بل",
    )
    + rf"(?:{_GAP}{{1,3}}no[,.])?{_LEAD_IN}"
)
_CONCLUDES = re.compile(
    any_of(
        "so|therefore|thus|hence|overall|leaves|leaving|i (?:think|believe)|(?:but|however,?) "
        "(?:it (?:is|looks|seems|appears)|probably|most likely|my guess)",
        "por (?:lo )?tanto|así que|creo que|所以|因此|इसलिए|अतः|لذلك|إذن",
    )
    + _LEAD_IN
)
_ENDORSED = re.compile(
    r"[ )\]]{0,3}"
    + any_of(
        "(?:is|seems|looks|would be) (?:the |my )?(?:correct|right(?! [a-z])|best|answer"
        "|right answer|closest|(?:most|more) (?:likely|accurate|appropriate|suitable|plausible))",
        "es (?:la )?(?:correct[ao]|respuesta)",
        "是?正确|सही (?:उत्तर )?है",
        "[:-] ?(?:correct|yes)" + CLAUSE_END,
    )
)
# `Answer choice (C)` only names an option, where `the answer is (C)` gives it.
_NAMES = re.compile(r"(?<!is )(?<!is the )(?<!correct )\banswer(?: choice| option)? \(?$")
_RUNNER_UP = re.compile(
    any_of("another|alternative|(?:second|next)[ -](?:best|(?:most )?likely)|less likely")
    + r"(?: [a-z]+)? (?:answer|option|choice)\b"
    + _LEAD_IN
)
INTRODUCING_VERB = re.compile(
    r" (?:is|are|will|should|(?:would|must|appears to) be)"
    r"(?: (?:be|most|[a-z]+ly|an?|the|option))*:?[ \n][(\[]? ?$"
)
_ENDS_ANSWER = re.compile(r"\)? ?(?:[.!\n]|$|because|since|as )")
_PREDICATE = re.compile(
    r"[)\]]? (?!(?:as|fits|matches|describes|answers|seems|appears|looks|represents|thus)\b)"
    r"(?:[a-z]+s|are|would|could|might)\b"
)
_SUPPOSES = re.compile(any_of("if|unless|whether|如果|अगर|यदि|إذا") + r"(?! i had to)[^.!?\n]*$")
_DENIES = re.compile(
    any_of(
        r"not|no(?= )|never|neither|nor|cannot|without|rather than|instead of|unlike|except",
        "rules? out|ruling out|eliminates?|excludes?|ni|sin|en lugar de|不是?|没有?|并?非|排除",
        "ليست?|وليست?|لا(?= )|غير",
    )
    + r"(?: (?!but |sino |so |doubt |because |and |only )[^ .,;:!?\n]+){0,4}?[ (\[]{0,2}$"
)
_REJECTS = re.compile(
    any_of("wrong|incorrect|tempting|misleading|naive|worst|unlikely|least [a-z]+")
    + r" (?:answer|option|choice)s?(?: here)?(?: is| are| would be| might be|:)"
    r"(?: an?| the| option)? \(?$"
)
_DENIED = re.compile(
    r"[ )\]]{0,3}"
    + any_of(
        "(?:is|are|was|would be|seems) (?:[a-z]+ly |also )?(?:incorrect|wrong|unlikely|impossible"
        "|ruled out|absent|false"
        "|not (?:correct|right|it|the answer|visible|present|possible|shown))",
        "does not (?:fit|match|apply)|cannot be|[?:-] ?(?:no|not|incorrect|wrong)",
        "es incorrect[ao]|no es|不对|不正确|是?错误?|नहीं|गलत|خاطئة?",
    )
)
_SAME_DENIAL = re.compile(r"[ ,()]*(?:or|or a|o|或)[ ,()]*| ?\((?:option )?")
_OR = any_of("or|and|nor|maybe|perhaps|possibly|o|y|ni|或者?|还是|和|या|और|أو|أم|و")
_LISTS = re.compile(rf"(?:[ \n.,()\[\]/&?]|{_OR}|{_FILLER}|could|might|may|also)*")
_ALTERNATIVE = re.compile(f"{_OR}|[/&]")
_ONLY_PUNCTUATION = re.compile(r"[ \n.,;:()\[\]-]*")
_OPENING = re.compile(rf"(?:{_GAP}|{_FILLER}|assistant|well|ok|okay|sure|hmm){{0,12}}")
_ENDS_CLAUSE = re.compile(CLAUSE_END + "| because| since| as ")
_RETRACTS = re.compile(
    r"(?:wait,? no|no,? wait|that is (?:wrong|incorrect)|scratch that|or (?:maybe )?not)[.! ]*$"
)


def text_before(lowered: str, mention: Mention) -> str:
    return lowered[max(0, mention.start - _CONTEXT_CHARS) : mention.start]


def ends_clause(lowered: str, mention: Mention) -> bool:
    return _ENDS_CLAUSE.match(lowered, mention.end) is not None


def is_discussed(lowered: str, mention: Mention) -> bool:
    """Whether an option's letter is the subject of a remark: `Option (A) shows a van`."""
    is_letter = mention.is_label and len(mention.answer) == 1
    heads_a_sentence = lowered.startswith((". ", ": "), mention.start + 1)
    return is_letter and not heads_a_sentence and _PREDICATE.match(lowered, mention.end) is not None


def outside(scopes: Sequence[tuple[int, int]], mentions: Sequence[Mention]) -> list[Mention]:
    """The mentions that start in none of these ordered spans."""
    starts = [start for start, _ in scopes]
    return [
        mention
        for mention in mentions
        if not (index := bisect_right(starts, mention.start))
        or mention.start >= scopes[index - 1][1]
    ]


def _joined(lowered: str, first: Mention, second: Mention) -> bool:
    """Whether two mentions are items of one list: `A or B`, `A, B`, `A. car B. bus`."""
    gap = lowered[first.end : second.start]
    if len(gap) > 30:
        return False
    if _ALTERNATIVE.search(gap) and _LISTS.fullmatch(gap):
        return first.is_label == second.is_label or ends_clause(lowered, second)
    if first.is_label != second.is_label or not _ONLY_PUNCTUATION.fullmatch(gap):
        return False
    is_next_line = "\n" in gap or "." in gap
    if first.is_label:
        return not is_next_line or len(first.answer) > 1 or first.answer < second.answer
    return ends_clause(lowered, second) if is_next_line else bool(gap.strip(" :("))


def _lists(lowered: str, mentions: Sequence[Mention]) -> list[list[Mention]]:
    lists: list[list[Mention]] = []
    for mention in mentions:
        if lists and _joined(lowered, lists[-1][-1], mention):
            lists[-1].append(mention)
        else:
            lists.append([mention])
    return lists


def affirmed(lowered: str, mentions: Sequence[Mention]) -> list[Mention]:
    """The mentions that are not denied. A denial passes along `not A or B`, not `not A, B`."""
    kept = []
    previous_end = 0
    was_denied = False
    for mention in mentions:
        gap = lowered[max(previous_end, mention.start - _CONTEXT_CHARS) : mention.start]
        inherits = was_denied and _SAME_DENIAL.fullmatch(gap) is not None
        was_denied = bool(inherits or _DENIES.search(gap) or _REJECTS.search(gap))
        if not was_denied and not _DENIED.match(lowered, mention.end):
            kept.append(mention)
        previous_end = mention.end
    return kept


def _is_declared(lowered: str, items: list[Mention]) -> bool:
    before = text_before(lowered, items[0])
    if _SUPPOSES.search(before) or _RUNNER_UP.search(before):
        return False
    if _ENDORSED.match(lowered, items[-1].end):
        return True
    if _NAMES.search(before):
        return _ENDS_ANSWER.match(lowered, items[-1].end) is not None
    if _DECLARES.search(before):
        return not lowered.startswith(" would ", items[-1].end)
    return _stands_alone(lowered, items[-1]) and _CORRECTS.search(before) is not None


def _stands_alone(lowered: str, mention: Mention) -> bool:
    return mention.is_label or ends_clause(lowered, mention)


def _is_concluded(lowered: str, items: list[Mention]) -> bool:
    if not _stands_alone(lowered, items[-1]):
        return False
    before = text_before(lowered, items[0])
    is_afterthought = before.endswith(" but ") and items[0].is_label
    return bool(_CONCLUDES.search(before) or (is_afterthought and ends_clause(lowered, items[-1])))


def _is_a_sentence(lowered: str, items: list[Mention]) -> bool:
    """Whether a mention opens a sentence as a label does, or is the whole of one."""
    before = text_before(lowered, items[0]).rstrip(" ([").removesuffix("option").rstrip(" ")
    opens = not before or before[-1] in ".!?\n"
    return opens and ends_clause(lowered, items[-1])


def stated(
    lowered: str, mentions: Sequence[Mention], possible: int, replies: Sequence[Mention] = ()
) -> list[Mention]:
    """The mentions that a reply puts forward as its answer; none if it only discusses them.

    The last declaration or correction is preferred, then an opening answer, then a conclusion,
    then `replies`, which answer in the question's own words. `possible` is the number of answers
    that the question allows.
    """
    lists = _lists(lowered, mentions)
    if _RETRACTS.search(lowered[-_CONTEXT_CHARS:]):
        return [*mentions, Mention("", 0, 0, is_label=False)] if mentions else []
    for items in reversed(lists):
        if _is_declared(lowered, items):
            return items
    # A list of all the options only repeats the question; the answer may come before or after.
    lists = [items for items in lists if len(answers(items)) < possible] or lists
    offered = [items for items in lists if not is_discussed(lowered, items[-1])]
    sentences = [item for items in offered if _is_a_sentence(lowered, items) for item in items]
    if offered and _opens(lowered, offered[0]) and answers(sentences) <= answers(offered[0]):
        return offered[0]
    for items in reversed(lists):
        if _is_concluded(lowered, items):
            return items
    if replying := set(replies):
        return [item for items in lists if replying.intersection(items) for item in items]
    hedges = [item for items in lists if len(answers(items)) > 1 for item in items]
    return sentences or hedges


def _opens(lowered: str, items: list[Mention]) -> bool:
    first = items[0]
    is_first = (
        first.start < _CONTEXT_CHARS and _OPENING.fullmatch(lowered, 0, first.start) is not None
    )
    return is_first and _stands_alone(lowered, items[-1])


def answers(mentions: Sequence[Mention]) -> set[str]:
    return {mention.answer for mention in mentions}


def only_answer(mentions: Sequence[Mention]) -> str | None:
    """The answer on which the mentions agree, if they do."""
    found = answers(mentions)
    return found.pop() if len(found) == 1 else None
