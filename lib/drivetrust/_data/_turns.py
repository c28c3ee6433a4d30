"""Orders in which every beginning is spread evenly, such as over scenes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter
from typing import TypeVar

_T = TypeVar("_T")


def grouped(items: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    """In order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def in_turn(queues: Iterable[list[_T]]) -> list[_T]:
    """The first of each queue, then the second of each, and so on."""
    ranked = [(rank, item) for queue in queues for rank, item in enumerate(queue)]
    return [item for _, item in sorted(ranked, key=lambda pair: pair[0])]


def across_scenes(items: Iterable[_T]) -> list[_T]:
    """Questions, clips or frames, taken from their scenes in turn."""
    return in_turn(grouped(items, attrgetter("scene")))
