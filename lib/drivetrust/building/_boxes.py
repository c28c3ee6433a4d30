"""Existence and count questions from 2D boxes, on which a model that does not look is at chance."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

import pandas as pd

from drivetrust._data import Question, grouped, in_turn, with_options
from drivetrust._hashing import digest
from drivetrust._imaging import ImageFile
from drivetrust.building._box_files import Box, BoxedImage
from drivetrust.building._categories import (
    Categories,
    could_be,
    noun_of,
    nouns_to_ask,
    plural,
    with_article,
)
from drivetrust.building._drafts import MOST_COUNTED, Draft, blank, with_wording

GENERATOR = "2D boxes"

_NARROWEST = 1 / 3
"""A clear box's least width, as a share of its least height. A pedestrian is a little wider."""
_MOST_COVERED = 0.5
_FEWEST_OPTIONS, _MOST_OPTIONS = 3, 4


class _Count(NamedTuple):
    """One category in one image."""

    image: str
    path: str
    scene: str
    category: str
    clear: int
    doubtful: int


def with_clear_boxes(one: BoxedImage, min_height: float) -> BoxedImage:
    """Mark the boxes that are large, uncovered and no crowd. A height below 1 is a share."""
    assert one.size is not None
    least = min_height if min_height >= 1 else round(min_height * one.size[1], 2)

    def is_clear(box: Box) -> bool:
        width, height = round(box.right - box.left, 2), round(box.bottom - box.top, 2)
        if box.crowd or height < least or width < _NARROWEST * least:
            return False
        # On a road, what ends lower in the image is nearer.
        nearer = (other for other in one.boxes if other is not box and other.bottom >= box.bottom)
        return all(_overlap(box, other) <= _MOST_COVERED * width * height for other in nearer)

    return replace(one, boxes=tuple(box._replace(clear=is_clear(box)) for box in one.boxes))


def _overlap(one: Box, other: Box) -> float:
    width = min(one.right, other.right) - max(one.left, other.left)
    height = min(one.bottom, other.bottom) - max(one.top, other.top)
    return max(width, 0) * max(height, 0)


def count_boxes(images: Sequence[BoxedImage], *, categories: Categories = ()) -> pd.DataFrame:
    """Count each category in each image of `study.boxes`.

    Args:
        images: The images. A category counts only if one of them has a box of it.
        categories: The labels to ask about, each alone or as `{label: noun}`; by default all.
            Labels that are given one noun are counted together.

    Returns:
        A row for each `image` (with its `path` and `scene`) and `category`, which is a noun.
        `clear` counts the boxes that can settle a question. `doubtful` counts the category's other
        boxes, and those of categories that could pass for it.
    """
    labels = {box.label for one in images for box in one.boxes}
    nouns = nouns_to_ask(labels, categories)
    names = {label: {noun_of(label), nouns.get(label) or noun_of(label)} for label in labels}
    possible = {
        noun: {label for label in labels if any(could_be(name, noun) for name in names[label])}
        for noun in sorted(set(nouns.values()))
    }
    rows = []
    for one in images:
        where = one.image.name, str(one.image.path), one.scene
        clear = Counter(nouns.get(box.label) for box in one.boxes if box.clear)
        for noun, alike in possible.items():
            most = sum(box.label in alike for box in one.boxes)
            rows.append(_Count(*where, noun, clear[noun], most - clear[noun]))
    return pd.DataFrame(rows, columns=list(_Count._fields))


def from_boxes(counts: pd.DataFrame, *, limit: int | None = None, seed: int = 0) -> list[Draft]:
    """Return balanced drafts of existence and count questions, from the rows of `count_boxes`.

    A yes needs a clear box, a no needs no box at all, and a count needs no doubtful one. They come
    in sets that have the same text, options included, and each possible answer once. So whatever
    does not look at the images scores exactly chance, in each category.

    Args:
        counts: What `count_boxes` returned, or some of its rows. Their order does not matter.
        limit: The most to return, in whole sets, spread evenly over categories, types and scenes.
        seed: Decides the sample.

    Returns:
        Drafts with the columns `template_type` (`exist` or `count`) and `category`.
    """
    rows = map(_Count._make, counts[list(_Count._fields)].itertuples(index=False))
    mixed = sorted(rows, key=lambda row: digest(seed, row.image, row.category))
    queues = []
    for own in grouped(mixed, lambda row: row.category):
        yes = _by_scene([row for row in own if row.clear])
        no = _by_scene([row for row in own if not (row.clear or row.doubtful)])
        queues.append([(_existence, list(pair)) for pair in zip(yes, no, strict=False)])
        queues.append([(_counting, one_set) for one_set in _sets_of_counts(own)])
    questions: list[Question] = []
    for ask, one_set in in_turn(queues):
        if limit is None or len(questions) + len(one_set) <= limit:
            questions += ask(one_set)
    questions.sort(key=lambda question: (question.images[0].name, question.stem))
    return list(map(Draft, questions))


def _by_scene(rows: list[_Count]) -> list[_Count]:
    """Each scene in turn. An image without one is its own."""
    return in_turn(grouped(rows, lambda row: row.scene or row.image))


def _sets_of_counts(rows: list[_Count]) -> Iterator[list[_Count]]:
    """Images whose counts all differ. The commonest counts go first, which leaves fewest over."""
    settled = [row for row in rows if not row.doubtful and row.clear <= MOST_COUNTED]
    queues = [_by_scene(own)[::-1] for own in grouped(settled, lambda row: row.clear)]
    while len(queues := sorted(filter(None, queues), key=len, reverse=True)) >= _FEWEST_OPTIONS:
        yield sorted((queue.pop() for queue in queues[:_MOST_OPTIONS]), key=lambda row: row.clear)


def _existence(rows: list[_Count]) -> Iterator[Question]:
    for row in rows:
        stem = f"Is there {with_article(row.category)} in the image?"
        yield with_wording(_about(row, "exist"), "yes_no", stem, "yes" if row.clear else "no")


def _counting(rows: list[_Count]) -> Iterator[Question]:
    options = dict(zip(ascii_uppercase, (str(row.clear) for row in rows), strict=False))
    stem = f"How many {plural(rows[0].category)} are in the image?"
    for letter, row in zip(options, rows, strict=True):
        question = with_wording(_about(row, "count"), "choice", stem, str(row.clear))
        yield replace(question, text=with_options(stem, options), options=options, answer=letter)


def _about(row: _Count, template: str) -> Question:
    image = ImageFile(Path(row.path), row.image)
    return blank(image, row.scene, GENERATOR, template_type=template, category=row.category)
