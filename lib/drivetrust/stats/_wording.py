"""Results in words. Every interval in a sentence or a table is written here, as "(a to b)"."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import pandas as pd

Estimate = Mapping[Any, Any]
"""A row of a result: `estimate`, `low`, `high`, `n`, `scenes` and, for a test, `p_adjusted`."""

SIGNIFICANCE = 0.05
UNDEFINED = "–"


def number(value: float) -> str:
    # From 999.5 on, three digits would be written as 1e+03.
    return f"{value:.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def span(counts: pd.Series) -> str:
    least, most = int(counts.min()), int(counts.max())
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"


def with_interval(row: Estimate, percent: bool = False, *, unit: str = "") -> str:
    """Such as `61.5% (55.0 to 67.6)`, or `1.2 m (0.94 to 1.5)`."""
    if percent:
        return _spelt(row, lambda share: f"{100 * share:.1f}", "%")
    return _spelt(row, number, unit and f" {unit}")


def in_points(row: Estimate) -> str:
    """A difference of two rates, such as `+4.0 points (-1.5 to +9.4)`."""
    return _spelt(row, lambda share: f"{100 * share:+.1f}", " points")


def in_cell(row: Estimate, percent: bool = False) -> str:
    """For a table, whose notes say once why an estimate or an interval is missing."""
    if pd.isna(row["estimate"]):
        return UNDEFINED
    return with_interval(row, percent).removesuffix(" (no interval)")


def direction(row: Estimate) -> Literal["higher", "lower", "unclear", "untested"]:
    """What a paired test shows once it is corrected for multiplicity."""
    if pd.isna(row["p_adjusted"]):
        return "untested"
    if row["p_adjusted"] >= SIGNIFICANCE:
        return "unclear"
    return "higher" if row["estimate"] > 0 else "lower"


def rendered_notice(datasets: Iterable[str]) -> str:
    """What must stand beside any result on these rendered data sets; nothing if there are none."""
    names = ", ".join(map(repr, dict.fromkeys(datasets)))
    return names and f"The scenes of {names} are rendered, and say little about real roads."


def _spelt(row: Estimate, write: Callable[[float], str], unit: str) -> str:
    if pd.isna(row["estimate"]):
        return "undefined"
    bounds = (
        "no interval" if pd.isna(row["low"]) else f"{write(row['low'])} to {write(row['high'])}"
    )
    return f"{write(row['estimate'])}{unit} ({bounds})"
