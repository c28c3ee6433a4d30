"""The small print that says what a figure's n and intervals are."""

import pandas as pd

from drivetrust.published._autotrust import PUBLISHED
from drivetrust.stats._wording import span
from drivetrust.views._style import is_published


def sample_caption(table: pd.DataFrame) -> str:
    """n, and what the intervals rest on."""
    if table.empty:
        return "No estimates."
    units = ", ".join(sorted(set(table["unit"].dropna())))
    sizes = f"n = {span(table['n'])} a point, from {span(table['scenes'])} scenes"
    if table["low"].isna().all():
        return f"{sizes} (unit: {units}): too few for intervals."
    return f"{sizes}. Bars: 95% intervals, clustered by {units}."


def autotrust_caption(rows: pd.DataFrame) -> str:
    """For published and for measured rows: n, and what the bars are."""
    sentences = []
    for source, own in rows.groupby("source", sort=False):
        n = f"n = {span(own['n'])}" if own["n"].notna().any() else "n is not printed"
        if own["low"].isna().all():
            bars = "no intervals" if source == PUBLISHED else "too few scenes for intervals"
        elif source == PUBLISHED:
            bars = "bars on rates are our 95% Wilson intervals, which ignore scenes"
        else:
            bars = "bars are 95% intervals, clustered by scene"
        look = "hollow" if source == PUBLISHED else "filled"
        sentences.append(f"{str(source).capitalize()} ({look}): {n}; {bars}.")
    return " ".join(sentences)


def plans_caption(rows: pd.DataFrame, *, intervals: bool = True) -> str:
    """For published and for measured rows: n, and what the intervals rest on if they are drawn."""
    sentences = []
    for published, own in rows.groupby(rows["model"].astype(str).map(is_published), sort=False):
        n, bounded = f"n = {span(own['n'])}", own["low"].notna().any()
        if published:
            bars = "the paper's 95% bootstrap intervals" if bounded else "it prints no intervals"
            sizes = f"Published (hollow): {n}"
        else:
            bars = "95% intervals, clustered by scene" if bounded else "no intervals"
            units = ", ".join(own["unit"].dropna().unique())
            scenes = f"scenes = {span(own['scenes'])} (unit: {units})"
            sizes = f"Measured: {n}, {scenes}"
        sentences.append(f"{sizes}; {bars}." if intervals else f"{sizes}.")
    return " ".join(sentences)
