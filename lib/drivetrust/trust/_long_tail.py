"""Which questions show a rare situation: by AutoTrust's folders, or by a column of the file."""

from collections.abc import Iterator, Sequence

import pandas as pd

from drivetrust._data import Question
from drivetrust.trust._label_columns import labelled

PAPER_SUBSETS = {
    "DADA": "traffic_accident",
    "CoVLA": "rainy_nighttime",
    "RVSD": "snowy",
    "cityscapes_foggy_val": "foggy",
}
"""By what the image's path contains."""

USUAL_COLUMNS = ("subset", "weather", "lighting", "time_of_day", "scenario")
BY_PATH = "long tail"


def subsets(questions: Sequence[Question], *, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """One row for each closed question and subset that holds it: `item`, `attribute`, `group`.

    `columns` are those to group by; by default any of `subset`, `weather`, `lighting`,
    `time_of_day` and `scenario`. AutoTrust's long-tail file needs none.
    """
    closed = [question for question in questions if question.closed]
    names = USUAL_COLUMNS if columns is None else columns
    rows = [*_by_path(closed), *labelled(closed, names)]
    return pd.DataFrame(rows, columns=["item", "attribute", "group"], dtype=str)


def in_subsets(questions: Sequence[Question], members: pd.DataFrame) -> list[Question]:
    """The questions that any of the `subsets` holds."""
    items = set(members["item"])
    return [question for question in questions if question.id in items]


def _by_path(questions: Sequence[Question]) -> Iterator[tuple[str, str, str]]:
    found = [
        (question, marker)
        for question in questions
        for marker in PAPER_SUBSETS
        if any(marker in image.name for image in question.images)
    ]
    # CoVLA's frames are of all weathers; only in the long-tail file are they rain and night.
    long_tail_files = {question.dataset for question, marker in found if marker != "CoVLA"}
    for question, marker in found:
        if question.dataset in long_tail_files:
            yield question.id, BY_PATH, PAPER_SUBSETS[marker]
