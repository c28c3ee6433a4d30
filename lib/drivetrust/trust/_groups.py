"""Columns of a question file that put its questions into groups."""

from collections.abc import Iterator, Sequence

from drivetrust._data import Question, column_name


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
