"""Groups of questions, as given by columns of their question file."""

from collections.abc import Iterator, Sequence

from drivetrust._data import Question, column_name


def group_labels(
    questions: Sequence[Question], columns: Sequence[str]
) -> Iterator[tuple[str, str, str]]:
    """Yield (item, column, label) for each cell of these columns that is not blank.

    Labels that differ only in case or surrounding spaces take the spelling that came first.
    """
    for column in dict.fromkeys(map(column_name, columns)):
        spellings: dict[str, str] = {}
        for question in questions:
            if label := question.columns.get(column, "").strip():
                yield question.id, column, spellings.setdefault(label.casefold(), label)


def missing_column_reasons(
    questions: Sequence[Question], columns: Sequence[str] | None
) -> dict[str, str]:
    """Map each of these columns that labels no question to the reason for skipping it."""
    known = sorted({name for q in questions for name, cell in q.columns.items() if cell.strip()})
    others = f"the columns are {', '.join(known)}" if known else "there are no further columns"
    return {
        column: f"no closed question has a label in the column {column!r}; {others}."
        for column in columns or ()
        if column_name(column) not in known
    }
