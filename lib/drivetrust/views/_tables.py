"""Long tables of estimates, laid out for reading."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from drivetrust._data import meaning
from drivetrust._stats import UNDEFINED, Estimate, in_cell, margin_text, number, number_groups, span
from drivetrust._text import excerpt

_RATE = re.compile(
    r".*_(rate|share|recognised|alarms)|collision(_\ds)?|precision|recall|fpr|off_road|red_light"
    r"|detected|filtered|identical_repeats|action|object|focus|paraphrase|unclassified"
)
"""The planners' measures that are read in percent, as the sentences about them are."""
_CHANGES_OF_A_RATE = (
    *("added_collisions", "delta_hedging"),
    *("collisions_avoided", "departures_avoided", "progress_lost"),
)
_LONGEST_CELL = 500
_NO_INTERVAL = "no interval: "
_INTERVAL = re.compile(r"\(([-+\d.e]+) to ([-+\d.e]+)\)")
_NUMBER = re.compile(rf"[-+]?\d[\d,.]*(e[-+]\d+)?%?|{UNDEFINED}|")


@dataclass
class Readable:
    title: str
    cells: pd.DataFrame
    notes: list[str]


def across(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """A column of rates with their intervals for each value of `column`, as the paper's tables.

    `table` is a table of rates, as from `stats.rate`. Its other columns before `estimate` name the
    rows of the result, whose cells are text. Then come `n` and `scenes`, each as a range, and
    `unit`, `failed` and `note`.
    """
    keys = [name for name in table.columns[: table.columns.get_loc("estimate")] if name != column]
    rows = [
        {
            **dict(zip(keys, names, strict=True)),
            **{row[column]: in_cell(row, percent=True) for row in own.to_dict("records")},
            **{name: span(own[name]) for name in ("n", "scenes")},
            "unit": own["unit"].iloc[0],
            "failed": own["failed"].sum(),
            "note": "; ".join(_distinct(own["note"])),
        }
        for names, own in table.groupby(keys, sort=False)
    ]
    counts = ["n", "scenes", "unit", "failed", "note"]
    return pd.DataFrame(rows, columns=[*keys, *table[column].unique(), *counts])


def readable(
    frame: pd.DataFrame,
    title: str,
    *,
    percent: bool = False,
    measures: Sequence[str] | None = None,
    only: Mapping[str, Sequence[str]] | None = None,
) -> Readable:
    """A summary as text. What would be repeated in every row is said once, above or below it."""
    frame = restricted(frame, only).drop(columns=list(meaning.OF_CHECKS), errors="ignore")
    if measures:
        frame = frame[frame["measure"].isin(measures)]
        shown = _by_measure(frame, measures)
        shared = [n for n in ("model", "dataset") if n in shown and shown[n].nunique() == 1]
        if shared:
            title += f": {', '.join(str(shown[name].iloc[0]) for name in shared)}"
        shown = shown.drop(columns=shared)
        shown = shown.rename(columns=lambda name: name.replace("_unclustered", " (unclustered)"))
    else:
        shown = _with_intervals(frame, percent)
    # In a table that describes the data, the unit is content.
    if "unit" in frame and {"estimate", "note"} & set(frame.columns):
        shown = shown.drop(columns=["unit", "note"], errors="ignore")
    else:
        frame = frame.assign(unit="", note="")
    shown, margin = _with_verdict_first(shown, percent)
    texts = {name: _as_texts(column) for name, column in shown.items()}
    kept = {name: column for name, column in texts.items() if any(column) or not column}
    cells = pd.DataFrame(kept, shown.index, dtype=object)
    return Readable(title, cells, [*_small_print(frame, cells), *margin])


def cut_cells(cells: pd.DataFrame) -> pd.DataFrame:
    """Mask first: half a secret would no longer be recognised."""
    return each_cell(cells, lambda text: excerpt(text, _LONGEST_CELL))


def each_cell(cells: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """As `map`, which takes many times as long over a small table."""
    changed = [list(map(change, row)) for row in cells.to_numpy()]
    return pd.DataFrame(changed, cells.index, cells.columns, dtype=object)


def unbroken(text: str) -> str:
    """So that a narrow page breaks a cell before its interval, and not within it."""
    return _INTERVAL.sub("(\\1\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}\\2)", text)


def is_numeric(cells: Iterable[str]) -> bool:
    """Whether a column of texts holds only bare numbers, which are aligned on the right."""
    return all(map(_NUMBER.fullmatch, cells))


def _by_measure(table: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """A column for each measure of a planner's long table, and for its corrected p-value.

    Rows and columns in which nothing is defined are left out.
    """
    defined = table.dropna(subset="estimate")
    if defined.empty:
        return pd.DataFrame()
    keys = list(table.columns[: table.columns.get_loc("measure")])
    group, labels = number_groups(defined, keys)
    rows = list(zip(group, defined.to_dict("records"), strict=True))
    columns: dict[str, list[str]] = defaultdict(lambda: [UNDEFINED] * len(labels))
    for name in measures:
        for place, row in (pair for pair in rows if pair[1]["measure"] == name):
            columns[name][place] = _measure_cell(row)
            if pd.notna(row.get("p_adjusted")):
                columns[f"{name} p (corrected)"][place] = number(row["p_adjusted"])
    counts = defined[["n", "scenes", "failed"]].groupby(group).max()
    return pd.concat([labels, pd.DataFrame(columns, dtype=object), counts], axis=1)


def restricted(table: pd.DataFrame, only: Mapping[str, Sequence[str]] | None) -> pd.DataFrame:
    """The rows that have one of the given values in each given column."""
    for column, values in (only or {}).items():
        table = table[table[column].isin(values)]
    return table


def _measure_cell(row: Estimate) -> str:
    is_change = row["measure"] in _CHANGES_OF_A_RATE
    return in_cell(row, percent=bool(_RATE.fullmatch(row["measure"])), points=is_change)


def _with_intervals(frame: pd.DataFrame, percent: bool) -> pd.DataFrame:
    if not {"estimate", "low", "high"} <= set(frame.columns):
        return frame
    is_difference = percent and "p_adjusted" in frame
    cells = [in_cell(r, percent=percent, points=is_difference) for r in frame.to_dict("records")]
    return frame.assign(estimate=cells).drop(columns=["low", "high"])


def _with_verdict_first(shown: pd.DataFrame, percent: bool) -> tuple[pd.DataFrame, list[str]]:
    """A verdict stands beside its estimate, and a margin that all rows share in a note."""
    if not {"estimate", "verdict", "margin"} <= set(shown.columns):
        return shown, []
    rest = shown.drop(columns="verdict")
    rest.insert(list(rest.columns).index("estimate") + 1, "verdict", shown["verdict"])
    if not percent or shown["margin"].nunique() != 1:
        return rest, []
    margin = margin_text(shown["margin"].max())
    return rest.drop(columns="margin"), [f"The verdicts tolerate a harm of {margin}."]


def _as_texts(column: pd.Series) -> list[str]:
    # A difference of equal rates is often 4e-15 and not zero; a p-value may be that small.
    residue = 1e-12 if column.dtype.kind == "f" and column.name not in ("p", "p_adjusted") else 0

    def as_text(value: object) -> str:
        if isinstance(value, float):
            return "" if math.isnan(value) else number(0.0 if abs(value) < residue else value)
        return "" if value is None or value is pd.NA else str(value)

    return list(map(as_text, column.tolist()))


def _small_print(frame: pd.DataFrame, cells: pd.DataFrame) -> Iterator[str]:
    units = ", ".join(_distinct(frame["unit"]))
    if any(map(_INTERVAL.search, cells.to_numpy().flat)):
        yield f"Brackets hold 95% intervals{units and f', clustered by {units}'}."
    elif units not in ("", "scene"):
        yield f"Scenes are counted by {units}."
    notes = _distinct(frame["note"]) if "note" in frame else []
    if reasons := [n.removeprefix(_NO_INTERVAL) for n in notes if n.startswith(_NO_INTERVAL)]:
        yield f"Where there is no interval: {'; or '.join(reasons)}."
    for note in (note for note in notes if not note.startswith(_NO_INTERVAL)):
        noted = _distinct(frame["measure"][frame["note"] == note]) if "measure" in frame else []
        is_of_some = noted and len(noted) < frame["measure"].nunique()
        yield f"{', '.join(noted) if is_of_some else 'Note'}: {note}."


def _distinct(texts: pd.Series) -> list[str]:
    return [text for text in texts.dropna().unique() if text]
