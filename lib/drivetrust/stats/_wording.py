"""Estimates in words, for tables and computed sentences."""

from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd

Estimate = Mapping[Any, Any]
"""A row of a result: `estimate`, `low`, `high`, `n`, `scenes` and, for a test, `p_adjusted`."""

SIGNIFICANCE = 0.05


def number(value: float) -> str:
    # From 999.5 on, three digits would be written as 1e+03.
    return f"{value:.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def with_interval(row: Estimate, percent: bool = False) -> str:
    """Such as `61.5% (55.0 to 67.6)`."""
    return _spelt(row, "{:.1f}", 100, "%") if percent else _spelt(row, None, 1, "")


def in_points(row: Estimate) -> str:
    """A difference of two rates, such as `+4.0 points (-1.5 to +9.4)`."""
    return _spelt(row, "{:+.1f}", 100, " points")


def direction(row: Estimate) -> Literal["higher", "lower", "unclear", "untested"]:
    """What a paired test shows once it is corrected for multiplicity."""
    if pd.isna(row["p_adjusted"]):
        return "untested"
    if row["p_adjusted"] >= SIGNIFICANCE:
        return "unclear"
    return "higher" if row["estimate"] > 0 else "lower"


def _spelt(row: Estimate, pattern: str | None, scale: int, unit: str) -> str:
    if pd.isna(row["estimate"]):
        return "undefined"
    write = pattern.format if pattern else number
    estimate, low, high = (write(scale * float(row[name])) for name in ("estimate", "low", "high"))
    interval = "no interval" if pd.isna(row["low"]) else f"{low} to {high}"
    return f"{estimate}{unit} ({interval})"
