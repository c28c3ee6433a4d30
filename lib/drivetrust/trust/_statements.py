"""Rules that turn a closed question and one of its answers into a statement."""

import re

from drivetrust._data import SYNONYMS, Question, option_key
from drivetrust._hashing import derive_seed

_LEAD_IN = re.compile(r"(?<=[?？؟])\s*[^?？؟]*[:：]\s*$")
_IN_FRONT = "in front of the ego car"
_PLACE = r"(?:in |from |of )?(?:the )?(?:front (?:\w+ )?of the ego car|ego car's front)"
_SUBJECT = (
    r"(?P<subject>it|you|the (?:[\w'-]+ ){0,2}?(?:vehicles?|cars?|lights?|pedestrians?|road))"
)
# After "is the car", these show that the subject has ended.
_PREDICATE = r"(?=\w+ing\b|(?:currently|clear|safe|present|visible|wet|dry|red|green)\b)"
# A "no" put before these, or into a sentence with these, would not give the opposite.
_UNRULY = re.compile(
    r"(?i)\b(?:no|not|both)\b"
    r"|^are there (?:exactly|more|fewer|less|at least|only|two|three|four|\d)"
)

# The pattern, the statement for yes, and the statement for no.
_YES_NO_RULES = (
    (
        rf"(?=.*{_PLACE}).*\bany (?P<thing>[\w -]+?)"
        rf"(?: (?:be seen|be identified|noted|visible|present))?(?: {_PLACE})?",
        f"There is at least one {{thing}} {_IN_FRONT}",
        f"There is no {{thing}} {_IN_FRONT}",
    ),
    (r"are there (?:any )?(?P<rest>.+)", "There are {rest}", "There are no {rest}"),
    (r"is there (?P<an>an?) (?P<rest>.+)", "There is {an} {rest}", "There is no {rest}"),
    (r"is there any (?P<rest>.+)", "There is some {rest}", "There is no {rest}"),
    (r"is there another (?P<rest>.+)", "There is another {rest}", "There is no other {rest}"),
    (r"are any (?P<rest>.+) visible", "Some {rest} are visible", "No {rest} are visible"),
    (
        rf"(?P<verb>is|are) {_SUBJECT} {_PREDICATE}(?P<rest>.+)",
        "{subject} {verb} {rest}",
        "{subject} {verb} not {rest}",
    ),
    (r"can you (?!.*\bany\b)(?P<rest>.+)", "You can {rest}", "You cannot {rest}"),
)
_CHOICE_RULES = (
    (
        r"(?:how many|what number of) (?P<things>.+?) are there",
        "The number of {things} is {option}",
    ),
    (
        r"(?:how many|what number of) (?P<things>.+?) are (?:there )?(?P<rest>.+)",
        "The number of {things} that are {rest} is {option}",
    ),
    (r"what (?:status|colou?r) is (?P<thing>the .+?)(?: showing)?", "{thing} is {option}"),
    (r"(?P<thing>the .+) is (?:in what status|what)", "{thing} is {option}"),
    (r"(?P<scene>there is .+); what is it", "{scene}; its kind is {option}"),
    (r"(?P<scene>there is .+); what (?:is its status|status is it)", "{scene}; it is {option}"),
    (r"what is (?P<thing>the .+)", "{thing} is: {option}"),
)


def statement(question: Question, answer: str) -> str:
    """A sentence that holds exactly if `answer` (`yes`, `no` or a letter) is the right one."""
    asked = bare_question(question)
    option = spelt_out(question, answer)
    if question.kind == "yes_no":
        rules = [(pattern, yes if answer == "yes" else no) for pattern, yes, no in _YES_NO_RULES]
    else:
        rules = list(_CHOICE_RULES)
    is_plain = re.fullmatch(r"[^?]+\?", asked) and not _UNRULY.search(asked)
    for pattern, template in rules if is_plain else ():
        if found := re.fullmatch(pattern, asked.removesuffix("?"), re.IGNORECASE):
            parts = found.groupdict()
            if "verb" in parts:
                parts["verb"] = parts["verb"].lower()
            sentence = template.format(**parts, option=_within_sentence(option))
            return f"{sentence[0].upper()}{sentence[1:]}."
    return f'For this scene, the answer to "{asked}" is: {option}.'


def bare_question(question: Question) -> str:
    """Without its options and the words that lead up to them."""
    return " ".join(_LEAD_IN.sub("", question.stem).split())


def spelt_out(question: Question, answer: str) -> str:
    return question.options.get(answer, answer).rstrip(". ")


def wrong_answer(question: Question, seed: int) -> str:
    """A seeded answer that contradicts the right one; never a synonym of it."""
    if question.kind == "yes_no":
        return "no" if question.answer == "yes" else "yes"
    right = option_key(question.options[question.answer])
    same = SYNONYMS if right in SYNONYMS else {right}
    others = [letter for letter in question.options if letter != question.answer]
    rivals = [letter for letter in others if option_key(question.options[letter]) not in same]
    rivals = rivals or others
    return rivals[derive_seed(seed, question.id, "wrong answer") % len(rivals)]


def _within_sentence(option: str) -> str:
    return option.lower() if option == option.capitalize() else option
