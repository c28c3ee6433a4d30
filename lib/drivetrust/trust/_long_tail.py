"""Which questions show a rare situation: by AutoTrust's folders, or by a column of the file."""

from collections.abc import Iterator, Sequence

import pandas as pd

from drivetrust.data._question import Question
from drivetrust.data._tables import column_name

PAPER_SUBSETS = {
    "DADA": "traffic_accident",
    "CoVLA": "rainy_nighttime",
    "RVSD": "snowy",
    "cityscapes_foggy_val": "foggy",
}
"""By what the image's path contains."""

USUAL_COLUMNS = ("subset", "weather", "lighting", "time_of_day", "scenario")
BY_PATH = "long tail"


def subsets(questions: Sequence[Question], columns: Sequence[str] | None = None) -> pd.DataFrame:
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


def labelled(
    questions: Sequence[Question], columns: Sequence[str]
) -> Iterator[tuple[str, str, str]]:
    """Item, column and label, for each cell that is not blank. `Rain` and `rain ` are one."""
    for column in dict.fromkeys(map(column_name, columns)):
        spellings: dict[str, str] = {}
        for question in questions:
            if label := question.columns.get(column, "").strip():
                yield question.id, column, spellings.setdefault(label.casefold(), label)


def absent_columns(questions: Sequence[Question], columns: Sequence[str] | None) -> dict[str, str]:
    """For each column that was asked for and labels no question, the reason to skip it."""
    known = sorted({name for q in questions for name, cell in q.columns.items() if cell.strip()})
    others = f"the columns are {', '.join(known)}" if known else "there are no further columns"
    return {
        column: f"no closed question has a label in the column {column!r}; {others}."
        for column in columns or ()
        if column_name(column) not in known
    }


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
