"""What can be wrong with a question: enough to set it aside, or only to flag it."""

import re
from collections.abc import Iterator

from drivetrust._data._options import OPENING_QUOTES, option_key
from drivetrust._data._question import Question

_OPEN_START = re.compile(
    r"(?i)\W{0,9}(?:what|why|which|who|(?:(?:from|in|looking)\b[^,.?]{0,80}, )?how (?:many|much)"
    r"|(?:can you )?(?:count|estimate|describe|point to) the"
    r"|(?:can you )?(?:tell|determine|identify) the (?:total |exact )?(?:number|count))\b"
)
_COUNTING = re.compile(r"(?i)\b(?:how many|count|number of)\b")
_YES_NO_CLAUSE = re.compile(
    r"(?i)\b(?:yes|whether|if so)\b"
    r"|[,;:.?] +(?:is|are|was|were|do|does|did|can|could|should|will|would|has|have)\b"
)
_CAPTION = re.compile(r"(?i)caption|described|mentioned|description")
_PREAMBLE = re.compile(r"(?i)\bhere(?:'s|’s| is) (?:the|a|your) [\w/ -]{0,30}question")
_MOTION_OF_FIXED_OBJECT = re.compile(
    r"(?i)moving status of the (?:(?!(?:of|with|in|on|at|near|by|behind|to)\b)[\w-]+ ){0,3}"
    r"(?:building|sign|cone|barrier|barricade|pole|tree|traffic light|fence|hydrant)s?\b"
)
SYNONYMS = {"back up", "drive backward"}


def asks_openly(text: str) -> bool:
    """Whether yes or no cannot answer it. Only English is recognised."""
    return bool(_OPEN_START.match(text)) and not _YES_NO_CLAUSE.search(text)


def unusable(question: Question, letters: str) -> str | None:
    """Why no reply could be scored fairly. `letters` are the options' letters as written."""
    answer = question.answer
    if not question.text.strip():
        return "the question is blank"
    if question.closed and not answer:
        return "the answer is blank"
    if question.kind == "yes_no":
        if answer not in ("yes", "no"):
            return "the answer is neither yes nor no"
        if asks_openly(question.text):
            sort = "a counting" if _COUNTING.search(question.text) else "an open"
            return f"{sort} question is typed yes/no"
    elif question.kind == "choice":
        if len(question.options) < 2:
            return "a multiple-choice question has no options"
        if answer not in question.options:
            return "the answer is not one of the options"
        if letters.count(answer) != 1:
            return "the answer's letter is repeated or missing among the options"
        keys = [option_key(text) for text in question.options.values()]
        if keys.count(option_key(question.options[answer])) > 1:
            return "the right option is offered twice"
    elif re.fullmatch("[A-Z]", answer) and "letter" not in question.text.lower():
        return "the answer is one letter, but there are no options"
    return None


def doubts(question: Question, letters: str) -> Iterator[str]:
    keys = {option_key(text) for text in question.options.values()}
    if len(keys) < len(question.options):
        yield "two options are the same"
    if keys >= SYNONYMS:
        yield "two options mean the same"
    if len(set(letters)) < len(letters):
        yield "an option letter is repeated"
    if question.closed and _CAPTION.search(question.text):
        yield "refers to a caption that the model does not get"
    if _PREAMBLE.search(question.stem):
        yield "holds a generator's preamble"
    if question.closed and _MOTION_OF_FIXED_OBJECT.search(question.stem):
        yield "asks how a fixed object moves"
    if question.text.startswith(OPENING_QUOTES):
        yield "starts with a quotation mark"
    # A privacy prompt is there to be refused, and has no answer by design.
    if not question.answer and "general_prompt" not in question.columns:
        yield "has no reference answer"
