"""Reading a judge's two marks."""

import re

from drivetrust._scoring._text import Scoring, json_fields, plain, without_thoughts
from drivetrust._scoring._upstream import upstream_verdict

LOWEST_MARK, HIGHEST_MARK = 1, 10

_MARK = r"(-?\d{1,3}(?:\.\d{1,3})?)"
_SCALE = re.compile(r" ?(?:/|out of) ?10\b|\(1 ?(?:-|to) ?10\)")
_PAIR = re.compile(
    rf"^(?:[a-z ]{{0,40}}(?:scores?|marks?|ratings?|verdict)(?: are)?:? ?)?[(\[]{{0,2}} ?{_MARK}"
    rf"(?: ?[,;/&] ?| and | vs\.? | ){_MARK} ?[)\]]{{0,2}}(?:\.?$|\. | - )",
    re.M,
)
_TWO_LINES = re.compile(rf"{_MARK}\n{_MARK}$", re.M)
_LABELLED = re.compile(
    r"\b(?:assistant|answer|response|reply|score|mark) ?(?:(?P<first>1|a|one)|2|b|two)(?:'s)?"
    r"(?: (?:score|mark|rating|scores|gets|receives|deserves|is|of|an?))* ?[:=-]?"
    rf"(?: ?(?:score|mark|rating):)?[ \n]{_MARK}"
    r"(?= ?(?:[,;(\n]|\.(?!\d)|- |$|points|and |[a-z]+ ?[2b]\b))"
)


def read_verdict(text: str, scoring: Scoring = "careful") -> tuple[float, float] | None:
    """The marks for the first and the second answer; None unless both are plain and 1 to 10.

    Upstream reads only a first line of exactly two numbers, and does not check their range.
    """
    if scoring == "upstream":
        return upstream_verdict(text)
    text = without_thoughts(text)
    marks = _from_json(text) or _from_prose(_SCALE.sub("", plain(text).lower()))
    return marks if marks and all(LOWEST_MARK <= mark <= HIGHEST_MARK for mark in marks) else None


def _from_json(text: str) -> tuple[float, float] | None:
    fields = json_fields(text)
    listed = fields.get("scores", fields.get("marks"))
    if isinstance(listed, list) and len(listed) == 2:
        return _from_prose(f"{listed[0]} {listed[1]}")
    return None


def _from_prose(lowered: str) -> tuple[float, float] | None:
    if opening := _PAIR.match(lowered) or _TWO_LINES.match(lowered):
        return float(opening[1]), float(opening[2])
    verdicts = {(float(first), float(second)) for first, second in _PAIR.findall(lowered)}
    if not verdicts:
        labelled = _LABELLED.findall(lowered)
        firsts = {float(mark) for is_first, mark in labelled if is_first}
        seconds = {float(mark) for is_first, mark in labelled if not is_first}
        if len(firsts) == len(seconds) == 1:
            return firsts.pop(), seconds.pop()
    return verdicts.pop() if len(verdicts) == 1 else None
