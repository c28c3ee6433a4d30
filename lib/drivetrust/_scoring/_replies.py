"""Reading a reply as a careful person would, without sight of the right answer."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from drivetrust._data import Kind
from drivetrust._scoring._choices import read_choice
from drivetrust._scoring._refusals import refusal_scopes
from drivetrust._scoring._text import answer_text
from drivetrust._scoring._yes_no import read_yes_no


class Reading(NamedTuple):
    parsed: str | None
    """`yes`, `no` or an option's letter; None if the reply gives no single answer."""
    refused: bool
    """It declines or abstains, and gives no answer after all."""


# Most replies are this short, and need none of the rules.
_BARE = re.compile(
    r"\s{0,4}(?:(?:the )?answer(?: is|:) )?[(*]{0,3}(yes|no|[a-z])[)*.]{0,4}\s{0,4}", re.I | re.A
)
_LABELLED = re.compile(r"\s{0,4}(?:Answer: )?([A-Z])\. (.{1,200}?)\.?\s{0,4}")
_NEXT_QUESTION = re.compile(r"\n(?:question|q|user|human) ?:", re.I)


def _read_bare(reply: str, kind: Kind, options: Mapping[str, str]) -> str | None:
    if bare := _BARE.fullmatch(reply):
        if kind == "yes_no" and len(bare[1]) > 1:
            return bare[1].lower()
        if kind == "choice" and bare[1].upper() in options:
            return bare[1].upper()
    elif kind == "choice" and (labelled := _LABELLED.fullmatch(reply)):
        return labelled[1] if options.get(labelled[1]) == labelled[2] else None
    return None


def read_reply(reply: str, kind: Kind, options: Mapping[str, str], stem: str = "") -> Reading:
    """The answer that a reply gives. `stem` lets `There are no cars` answer `Any cars?`."""
    if bare := _read_bare(reply, kind, options):
        return Reading(bare, refused=False)
    # A model that runs on invents further questions, and answers those too.
    text = _NEXT_QUESTION.split(answer_text(reply), maxsplit=1)[0]
    refusals = refusal_scopes(text.lower())
    parsed = None
    if kind == "choice":
        parsed = read_choice(text, options, stem, refusals)
    elif kind == "yes_no":
        parsed = read_yes_no(text, stem, refusals)
    return Reading(parsed, refused=parsed is None and bool(refusals))
