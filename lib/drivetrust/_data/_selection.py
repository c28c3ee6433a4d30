"""Choosing among items: stratified samples, and orders that cover groups evenly."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import TypeVar

from drivetrust._data._question import Question
from drivetrust._errors import UserError
from drivetrust._hashing import derive_seed, digest

_T = TypeVar("_T")


def sample_questions(
    questions: Sequence[Question], *, limit: int | None, seed: int
) -> list[Question]:
    """A sample of `limit` questions, stratified by data set, kind and `template_type`.

    They keep the order given, which does not affect the draw. A larger sample contains a smaller.
    """
    if limit is None:
        return list(questions)
    if limit < 1:
        raise UserError(f"limit is {limit}; give a positive number, or none to ask every question.")
    strata = defaultdict(list)
    for question in questions:
        stratum = question.dataset, question.kind, question.columns.get("template_type", "")
        strata[stratum].append(question.id)
    # Each stratum is spaced evenly along one queue, so that its first n are proportional for any n.
    queue = []
    for stratum, ids in strata.items():
        offset = derive_seed(seed, stratum) / 2**31
        ids.sort(key=lambda identity: digest(seed, identity))
        queue += [((rank + offset) / len(ids), identity) for rank, identity in enumerate(ids)]
    drawn = {identity for _, identity in sorted(queue)[:limit]}
    return [question for question in questions if question.id in drawn]


def grouped(items: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    """The items in a list for each key, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def in_turn(queues: Iterable[list[_T]]) -> list[_T]:
    """Interleave the lists: the first of each, then the second of each, and so on."""
    ranked = [(rank, item) for queue in queues for rank, item in enumerate(queue)]
    return [item for _, item in sorted(ranked, key=lambda pair: pair[0])]


def across_scenes(items: Iterable[_T]) -> list[_T]:
    """Interleave the items by `scene`, so that the first n cover the scenes evenly."""
    return in_turn(grouped(items, attrgetter("scene")))
