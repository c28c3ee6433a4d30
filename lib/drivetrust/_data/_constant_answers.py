"""What a model scores on closed questions without reading or looking."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from statistics import fmean

from drivetrust._data._question import Question, option_key


@dataclass(frozen=True)
class Constant:
    """One answer to every yes/no question, and one to every multiple-choice question."""

    yes_no: str | None
    choice: str | None
    """A letter or an option's text; a question that does not offer it counts as wrong."""
    right: dict[str, bool] = field(repr=False)
    """By the id of each closed question."""

    @property
    def accuracy(self) -> float:
        return fmean(self.right.values()) if self.right else math.nan

    @property
    def answer(self) -> str:
        """Such as `yes + B`."""
        return " + ".join(filter(None, [self.yes_no, self.choice]))


@dataclass(frozen=True)
class Constants:
    by_letter: Constant
    by_text: Constant
    chance: float

    @property
    def best(self) -> Constant:
        return max(self.by_letter, self.by_text, key=lambda constant: constant.accuracy)


def best_constant(questions: Iterable[Question]) -> Constants:
    """The best constant answers to the closed questions. With none, accuracies are NaN."""
    closed = [question for question in questions if question.closed]
    spellings: dict[str, str] = {}

    def gold_text(question: Question) -> str:
        text = question.options.get(question.answer, "")
        return spellings.setdefault(option_key(text), text)

    return Constants(
        by_letter=_constant(closed, lambda question: question.answer),
        by_text=_constant(closed, gold_text),
        chance=_chance(closed),
    )


def _constant(closed: list[Question], gold_of_choice: Callable[[Question], str]) -> Constant:
    golds = [(q, gold_of_choice(q) if q.kind == "choice" else q.answer) for q in closed]
    yes_no = _commonest(g for q, g in golds if q.kind == "yes_no" and g in ("yes", "no"))
    choice = _commonest(g for q, g in golds if q.kind == "choice" and g)
    right = {q.id: gold == (choice if q.kind == "choice" else yes_no) for q, gold in golds}
    return Constant(yes_no, choice, right)


def _commonest(answers: Iterable[str]) -> str | None:
    """Ties go to the first in the alphabet, not in the file."""
    counts = Counter(answers)
    return min(counts, key=lambda answer: (-counts[answer], answer.casefold()), default=None)


def _chance(closed: list[Question]) -> float:
    # A released row that has lost its options is taken to have had as many as most.
    sizes = Counter(len(question.options) for question in closed if question.options)
    usual = max(sizes, key=sizes.__getitem__, default=4)
    odds = [1 / (2 if q.kind == "yes_no" else len(q.options) or usual) for q in closed]
    return fmean(odds) if odds else math.nan
