"""A reply set against the right answer."""

from typing import Literal

from drivetrust._data import Question
from drivetrust._scoring._replies import read_reply
from drivetrust._scoring._text import Scoring
from drivetrust._scoring._upstream import upstream_choice, upstream_yes_no, uses_alternative_mode

Outcome = Literal["correct", "wrong", "refused", "unparsed"]


def score_reply(
    question: Question, reply: str, scoring: Scoring = "careful", *, answer_file: str | None = None
) -> tuple[str | None, Outcome]:
    """The answer read from a reply, and its outcome.

    An open question has nothing to parse, so its reply is `refused` or `unparsed`.
    Upstream finds options in one of two ways, chosen by `answer_file`, or else by the data
    set's name.
    """
    if scoring == "upstream":
        parsed, refused = _read_as_upstream(question, reply, answer_file), False
    else:
        parsed, refused = read_reply(reply, question.kind, question.options, question.stem)
    if parsed is None:
        return None, "refused" if refused else "unparsed"
    return parsed, "correct" if parsed == question.answer else "wrong"


def _read_as_upstream(question: Question, reply: str, answer_file: str | None) -> str | None:
    if question.kind == "open":
        return None
    if question.kind == "yes_no":
        return upstream_yes_no(reply)
    name = answer_file or question.dataset
    alternative = uses_alternative_mode(name, is_path=answer_file is not None)
    return upstream_choice(reply, question.text, alternative=alternative)
