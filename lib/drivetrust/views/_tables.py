"""Long tables of estimates, laid out for reading."""

from collections.abc import Mapping, Sequence

import pandas as pd

from drivetrust.stats._clusters import number_groups
from drivetrust.stats._wording import UNDEFINED, in_cell, number, span, with_interval


def across(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """A column of rates with their intervals for each value of `column`, as the paper's tables.

    The other columns before `estimate` name the rows. Counts are given as a range.
    """
    keys = [name for name in table.columns[: table.columns.get_loc("estimate")] if name != column]
    rows = []
    for names, own in table.groupby(keys, sort=False):
        cells = {row[column]: with_interval(row, percent=True) for row in own.to_dict("records")}
        sizes = {name: span(own[name]) for name in ("n", "scenes")}
        rows.append({**dict(zip(keys, names, strict=True)), **cells, **sizes})
        rows[-1].update(unit=own["unit"].iloc[0], failed=own["failed"].sum())
    return pd.DataFrame(
        rows, columns=[*keys, *table[column].unique(), "n", "scenes", "unit", "failed"]
    )


def by_measure(table: pd.DataFrame, measures: Sequence[str] | None = None) -> pd.DataFrame:
    """A column for each measure of a planner's long table, and for its corrected p-value.

    Rows and columns in which nothing is defined are left out.
    """
    defined = _chosen(table, measures).dropna(subset="estimate")
    if defined.empty:
        return pd.DataFrame()
    keys = list(table.columns[: table.columns.get_loc("measure")])
    group, labels = number_groups(defined, keys)
    defined, columns = defined.set_axis(group), {}
    for name in measures or defined["measure"].unique():
        own = defined[defined["measure"] == name]
        if len(own):
            columns[name] = pd.Series(map(in_cell, own.to_dict("records")), own.index)
        if len(p_values := own["p_adjusted"].dropna()):
            columns[f"{name} p (corrected)"] = p_values.map(number)
    counts = defined[["n", "scenes", "failed"]].groupby(level=0).max()
    return labels.assign(**columns).fillna(dict.fromkeys(columns, UNDEFINED)).join(counts)


def footnotes(table: pd.DataFrame, measures: Sequence[str] | None = None) -> list[str]:
    """What the brackets of `by_measure` hold, and each reason for its gaps once."""
    chosen = _chosen(table, measures)
    noted = chosen[chosen["note"].fillna("") != ""].groupby("note", sort=False)["measure"].unique()
    every = chosen["measure"].nunique()
    notes = [
        f"{'Any measure' if len(names) == every > 1 else ', '.join(names)}: {note}."
        for note, names in noted.items()
    ]
    if chosen["low"].notna().any():
        units = ", ".join(dict.fromkeys(table["unit"].dropna()))
        notes.insert(0, f"Brackets hold 95% intervals, clustered by {units}.")
    return notes


def restricted(table: pd.DataFrame, only: Mapping[str, Sequence[str]] | None) -> pd.DataFrame:
    """The rows that have one of the given values in each given column."""
    for column, values in (only or {}).items():
        table = table[table[column].isin(values)]
    return table


def _chosen(table: pd.DataFrame, measures: Sequence[str] | None) -> pd.DataFrame:
    return table[table["measure"].isin(measures)] if measures else table
