"""Samples in which no answer can be guessed from the sort of question."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Literal

import pandas as pd

from drivetrust._data import (
    Question,
    across_scenes,
    best_constant,
    grouped,
    in_turn,
    option_key,
    with_options,
)
from drivetrust._hashing import digest
from drivetrust.building._drafts import generator_of, right_answer, template_type


def balanced(
    questions: Sequence[Question],
    *,
    limit: int | None = None,
    seed: int = 0,
    within: Literal["wording", "type", "kind"] = "type",
) -> list[Question]:
    """A sample spread evenly over data sets, types, scenes and option letters.

    Within each wording, type or kind, yes is as common as no, and no option's text is right more
    than half the time. So closed questions that always have one answer are left out.
    """
    mixed = sorted(questions, key=lambda question: digest(seed, question.id))
    strata = [
        in_turn(map(_rounds, grouped(own, lambda q: q.stem if within == "wording" else "")))
        for own in grouped(mixed, lambda q: q.kind if within == "kind" else _stratum(q))
    ]
    drawn: list[Question] = []
    for one_round in in_turn(strata):
        room = len(one_round) if limit is None else limit - len(drawn)
        if room >= min(len(one_round), 2):
            drawn += one_round[:room]
    # Letters go round within each answer, so that a letter says nothing of it.
    by_answer = [q for own in grouped(drawn, lambda q: (q.kind, _answer(q))) for q in own]
    turns: Counter[int] = Counter()
    lettered = {}
    for question in by_answer:
        size = len(question.options)
        lettered[question.id] = _right_at(question, turns[size] % size) if size else question
        turns[size] += 1
    return [lettered.pop(question.id) for question in questions if question.id in lettered]


def shortlist(questions: Sequence[Question], *, limit: int | None, seed: int = 0) -> list[Question]:
    """A sample spread evenly over data sets, types and scenes, whatever its answers."""
    mixed = sorted(questions, key=lambda question: digest(seed, question.id))
    drawn = {q.id for q in in_turn(map(across_scenes, grouped(mixed, _stratum)))[:limit]}
    return [question for question in questions if question.id in drawn]


def composition(questions: Sequence[Question]) -> pd.DataFrame:
    """For each generator, type and kind: its size, and how far a constant answer would get."""
    rows = []
    for own in grouped(questions, lambda q: (generator_of(q), template_type(q), q.kind)):
        constants, first = best_constant(own), own[0]
        best = max(constants.by_letter.accuracy, constants.by_text.accuracy)
        rows.append(
            {
                "generator": generator_of(first),
                "type": template_type(first),
                "kind": first.kind,
                "questions": len(own),
                "images": len({image.name for question in own for image in question.images}),
                "scenes": len({question.scene for question in own}),
                "chance": f"{constants.chance:.0%}" if first.closed else "",
                "best_constant": f"{best:.0%}" if first.closed else "",
            }
        )
    return pd.DataFrame(rows)


def _rounds(questions: list[Question]) -> list[list[Question]]:
    """Each holds one question for each of at least two answers."""
    if not questions[0].closed:
        return [[question] for question in across_scenes(questions)]
    by_answer = map(across_scenes, grouped(questions, _answer))
    rounds = [list(filter(None, row)) for row in zip_longest(*by_answer)]
    return [one for one in rounds if len(one) > 1]


def _right_at(question: Question, place: int) -> Question:
    letters, texts = list(question.options), list(question.options.values())
    if any(option_key(text).endswith(" above") for text in texts):
        return question
    texts.insert(place, texts.pop(letters.index(question.answer)))
    options = dict(zip(letters, texts, strict=True))
    text = with_options(question.stem, options)
    return replace(question, text=text, options=options, answer=letters[place])


def _stratum(question: Question) -> tuple[str, str, str]:
    return question.dataset, template_type(question), question.kind


def _answer(question: Question) -> str:
    return option_key(right_answer(question))
