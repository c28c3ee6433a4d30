"""Long tables of rates, laid out for reading."""

import pandas as pd

from drivetrust.stats._wording import with_interval

__all__ = ["across"]


def across(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """A column of rates with their intervals for each value of `column`, as the paper's tables.

    The other columns before `estimate` name the rows. Counts are given as a range.
    """
    keys = [name for name in table.columns[: table.columns.get_loc("estimate")] if name != column]
    rows = []
    for names, own in table.groupby(keys, sort=False):
        cells = {row[column]: with_interval(row, percent=True) for row in own.to_dict("records")}
        sizes = {name: _range(own[name]) for name in ("n", "scenes")}
        rows.append({**dict(zip(keys, names, strict=True)), **cells, **sizes})
        rows[-1].update(unit=own["unit"].iloc[0], failed=own["failed"].sum())
    return pd.DataFrame(
        rows, columns=[*keys, *table[column].unique(), "n", "scenes", "unit", "failed"]
    )


def _range(counts: pd.Series) -> str:
    return " to ".join(f"{count:,}" for count in sorted({counts.min(), counts.max()}))
