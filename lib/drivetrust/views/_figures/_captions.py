"""The small print that says what a figure's n and intervals are."""

import pandas as pd

from drivetrust._stats import MINIMUM_SCENES, span
from drivetrust.published import PUBLISHED
from drivetrust.views._style import is_published

_BARS = "bars are 95% intervals, clustered by scene"


def sample_sizes(rows: pd.DataFrame) -> str:
    """Such as `n = 18 to 32, from 8 scenes (unit: drive log)`."""
    scenes = span(rows["scenes"])
    units = ", ".join(rows["unit"].dropna().unique())
    unit = "" if units in ("", "scene") else f" (unit: {units})"
    return f"n = {span(rows['n'])}, from {scenes} scene{'s' * (scenes != '1')}{unit}"


def sample_caption(rows: pd.DataFrame) -> str:
    """n, and what the intervals rest on."""
    return f"{sample_sizes(rows)}; {_bars(rows)}." if len(rows) else "No estimates."


def autotrust_caption(rows: pd.DataFrame) -> str:
    """For published and for measured rows: n, and what the bars are."""
    sentences = []
    for source, own in rows.groupby("source", sort=False):
        n = f"n = {span(own['n'])}" if own["n"].notna().any() else "n is not printed"
        if own["low"].isna().all():
            bars = "no intervals"
        elif source == PUBLISHED:
            bars = "bars on rates are our 95% Wilson intervals, which ignore scenes"
        else:
            bars = _BARS
        look = "hollow" if source == PUBLISHED else "filled"
        sentences.append(f"{str(source).capitalize()} ({look}): {n}; {bars}.")
    return " ".join(sentences)


def plans_caption(rows: pd.DataFrame, *, intervals: bool = True) -> str:
    """For published and for measured rows: n, and what the intervals rest on if they are drawn."""
    sentences = []
    for published, own in rows.groupby(rows["model"].astype(str).map(is_published), sort=False):
        if published:
            sizes = f"Published (hollow): n = {span(own['n'])}"
            is_bounded = own["low"].notna().any()
            bars = "the paper's 95% bootstrap intervals" if is_bounded else "it prints no intervals"
        else:
            sizes, bars = f"Measured: {sample_sizes(own)}", _bars(own)
        sentences.append(f"{sizes}; {bars}." if intervals else f"{sizes}.")
    return " ".join(sentences)


def _bars(rows: pd.DataFrame) -> str:
    is_few = rows["scenes"] < MINIMUM_SCENES
    if rows["low"].isna().all():
        return f"no intervals under {MINIMUM_SCENES} scenes" if is_few.all() else "no intervals"
    return f"{_BARS}, where there are at least {MINIMUM_SCENES}" if is_few.any() else _BARS
