"""What a question must pass before it is kept."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from drivetrust._data import Question, Row
from drivetrust._sources import QUESTION_TYPES, read_row
from drivetrust.building._drafts import Draft, generator_of, right_answer, template_type
from drivetrust.building._words import mentions, plain

_CATCH_ALL = re.compile(
    r"(?i)\b(?:all|none|both|neither) of (?:the above|these)\b|\bboth [A-D] and"
)
_STATES_ANSWER = re.compile(r"(?i)\banswer(?: is|:) *(?!yes or no)\w|\? *\(?(?:yes|no)\b\W*$")
_NOT_COPIED = ("id", "image", "question", "options", "answer", "kind", "flags", "objects", "tag")


def validated(drafts: Iterable[Draft], earlier: Sequence[Question] = ()) -> list[Draft]:
    """Gives a `problem` to each that is unsound, or repeats another or one of `earlier`."""
    seen = set(map(_asks, earlier))
    checked = []
    for draft in drafts:
        problem = draft.problem or _problem(draft.question)
        if not problem and _asks(draft.question) in seen:
            problem = "repeats another question"
        if not problem:
            seen.add(_asks(draft.question))
        checked.append(replace(draft, problem=problem))
    return checked


def as_record(question: Question) -> dict[str, Any]:
    """A row of a question file, but for its image."""
    columns = {k: v for k, v in question.columns.items() if v and k not in _NOT_COPIED}
    sort = template_type(question)
    return {
        "id": question.id,
        "question": question.stem,
        **({"options": dict(question.options)} if question.options else {}),
        "answer": question.answer,
        # An image that stands in for a scene must not pass for one.
        **({"scene": question.scene} if question.scene_unit != "image" else {}),
        **columns,
        "question_type": question.kind,
        "template_type": question.kind if sort in QUESTION_TYPES else sort,
        "generator": generator_of(question),
    }


def _asks(question: Question) -> tuple[object, ...]:
    return question.images, plain(question.stem)


def _problem(question: Question) -> str | None:
    """First by the reader's own rules, so that the file is sure to pass `check`."""
    row = read_row(Row(1, as_record(question)), question.dataset, None)
    if problem := row.reason or next(iter(row.draft.flags), None):
        return problem
    if (row.draft.kind, row.draft.answer) != (question.kind, question.answer.strip()):
        return "it would be read back with another answer"
    texts = list(question.options.values())
    if len(set(map(plain, texts))) < len(texts):
        return "two options mean the same"
    if any(map(_CATCH_ALL.search, texts)):
        return "an option refers to the others"
    return "the question gives its answer away" if _gives_away(question) else None


def _gives_away(question: Question) -> bool:
    if _STATES_ANSWER.search(question.stem):
        return True
    right = right_answer(question)
    if question.kind == "yes_no" or plain(right).isdigit():
        return False
    # "Is it a car or a bus?" names its answer, but among others.
    rivals = [text for text in question.options.values() if text != right]
    is_offered = any(mentions(question.stem, text) for text in rivals) or " or " in question.stem
    return mentions(question.stem, right) and not is_offered
