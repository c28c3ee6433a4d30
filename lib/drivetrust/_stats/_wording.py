"""Estimates as text. Every interval in a sentence or a table is formatted here, as "(a to b)"."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from drivetrust._stats._clusters import MINIMUM_SCENES

Estimate = Mapping[Any, Any]
"""A row of a result: `estimate`, `low`, `high`, `n`, `scenes` and, for a test, `p_adjusted`."""

SIGNIFICANCE = 0.05
UNDEFINED = "–"


def number(value: float) -> str:
    """Three significant digits, or the whole number if it lies between a thousand and a million."""
    return f"{value:.0f}" if 999.5 <= abs(value) < 1e6 else f"{value:z.3g}"


def span(counts: pd.Series) -> str:
    """The range of some counts, such as `12 to 40`, or `12` if all are the same."""
    least, most = int(counts.min()), int(counts.max())
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"


def with_interval(row: Estimate, *, percent: bool = False, unit: str = "") -> str:
    """Such as `61.5% (55.0 to 67.6)`, or `1.20 m (0.94 to 1.52)`.

    A rate in too few scenes to generalise from is given in counts, as `3 of 4`.
    """
    if percent:
        return _in_counts(row) or in_percent(row)
    return _format(row, _common_format(row), unit and f" {unit}")


def share_of(row: Estimate, things: str) -> str:
    """Such as `61.5% (55.0 to 67.6) of requests`, or in too few scenes `3 of 4 requests`."""
    return f"{_in_counts(row) or f'{in_percent(row)} of'} {things}"


def _in_counts(row: Estimate) -> str:
    events = row["estimate"] * row.get("n", math.nan)
    if row.get("scenes", math.inf) < MINIMUM_SCENES and abs(events - np.rint(events)) < 1e-6:
        return f"{events:z,.0f} of {row['n']:,.0f}"
    return ""


def in_percent(row: Estimate) -> str:
    return _format(row, lambda share: f"{100 * share:z.1f}", "%")


def in_points(row: Estimate) -> str:
    """A difference of two rates, such as `+4.0 points (-1.5 to +9.4)`."""
    return _format(row, lambda share: f"{100 * share:+z.1f}", " points")


def points_clause(row: Estimate) -> str:
    """`in_points` after a comma, to follow counts. Without an interval it would add nothing."""
    return f", {in_points(row)}" if pd.notna(row["low"]) else ""


def in_cell(row: Estimate, *, percent: bool = False, points: bool = False) -> str:
    """An estimate for a table's cell. The table's notes say why it or its interval is missing."""
    if pd.isna(row["estimate"]):
        return UNDEFINED
    text = in_points(row) if points else in_percent(row) if percent else with_interval(row)
    return text.removesuffix(" (no interval)")


def direction(row: Estimate) -> Literal["higher", "lower", "unclear", "untested"]:
    """What a test shows, once it is corrected for multiplicity if it is one of a family."""
    p = row.get("p", math.nan) if pd.isna(row.get("p_adjusted")) else row["p_adjusted"]
    if pd.isna(p):
        return "untested"
    if p >= SIGNIFICANCE:
        return "unclear"
    return "higher" if row["estimate"] > 0 else "lower"


def rendered_notice(datasets: Iterable[str]) -> str:
    """The caveat for results on these rendered data sets; empty if there are none."""
    names = ", ".join(map(repr, dict.fromkeys(datasets)))
    return names and f"The scenes of {names} are rendered, and say little about real roads."


def _common_format(row: Estimate) -> Callable[[float], str]:
    """One format for an estimate and its bounds: three digits of it, or of the width if larger."""
    if pd.isna(row["estimate"]) or pd.isna(row["low"]):
        return number
    size = max(abs(row["estimate"]), row["high"] - row["low"])
    if not 1e-6 < size < 1e6:
        return number
    decimals = max(2 - math.floor(math.log10(size)), 0)
    return lambda value: f"{value:z.{decimals}f}"


def _format(row: Estimate, write: Callable[[float], str], unit: str) -> str:
    if pd.isna(row["estimate"]):
        return "undefined"
    bounds = (
        "no interval" if pd.isna(row["low"]) else f"{write(row['low'])} to {write(row['high'])}"
    )
    return f"{write(row['estimate'])}{unit} ({bounds})"
