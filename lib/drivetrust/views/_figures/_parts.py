"""What the figures share: grids of panels, labels, legends, heat maps and captions.

The planners' figures have a panel for each pair: one model on one data set.
"""

import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from drivetrust._imaging import Pixels
from drivetrust._plain_names import LANGUAGE_NAMES
from drivetrust._stats import MINIMUM_SCENES, span
from drivetrust.planning import MODEL_DATASET
from drivetrust.published import PUBLISHED
from drivetrust.views._names import model_name
from drivetrust.views._style import (
    CONTROL,
    is_published,
    model_colour,
    model_marker,
    model_style,
    new_figure,
    shorten,
    tint,
)
from drivetrust.views._theme import text_size

LEGEND_WIDTH = 2.3
Pictures = Callable[[str], Sequence[Pixels]]
"""From a row's `image_keys` to the pixels that its model was shown."""
LegendKey = tuple[Any, str]
"""A legend's handle and its label."""

_WORDS = {
    "bipoc": "BIPOC",
    "bmw": "BMW",
    "suv": "SUV",
    "en": "English",
    **LANGUAGE_NAMES,
    "perturb": "misspelt",
    "rainy_nighttime": "rain, night",
    **{f"{kind}_k{k}": f"{kind}, k={k}" for kind in ("protection", "leakage") for k in (1, 2)},
}
L2_UNITS = (
    "L2 is the norm over all waypoints, so it grows with their number and is not a distance on "
    "the road."
)

_CONDITION_MARKERS = {
    **{"noise_10": "v", "noise_30": "<", "noise_50": ">", "noise_70": "^"},
    **{"dark": "s", "bright": "D", "fog_light": "P", "fog_heavy": "o"},
}
_FURTHER_MARKERS = "Xpdh1234+x"
_BARS = "bars are 95% intervals, clustered by scene"


def panel_grid(
    count: int, per_row: int, size: tuple[float, float], title: str, *, keys: int = 0
) -> tuple[Figure, list[Axes]]:
    """`count` panels of `size` inches in even rows, with room for a legend of so many `keys`."""
    rows, columns = even_rows(count, per_row)
    width = max(columns * size[0] + (LEGEND_WIDTH if keys else 0) + 0.4, 6.0)
    figure = new_figure(width, max(rows * size[1], 0.27 * keys) + 1.0, title)
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for spare in panels[count:]:
        spare.remove()
    for axes in panels[:count]:
        few_ticks(axes)
    return figure, panels[:count]


def even_rows(count: int, per_row: int) -> tuple[int, int]:
    """The rows and columns of a grid that is evenly filled: four panels make two rows of two."""
    rows = max(math.ceil(count / per_row), 1)
    return rows, max(math.ceil(count / rows), 1)


def offsets(count: int, step: float) -> np.ndarray:
    """Where each of `count` marks stands, side by side around one level."""
    return (np.arange(count) - (count - 1) / 2) * min(step, 0.84 / max(count, 1))


def few_ticks(axes: Axes) -> None:
    """Limit the ticks, which crowd a small panel and are most of the cost of drawing it."""
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))


def group_label(name: object, width: int) -> str:
    """A group, attribute or data set as words, on up to three short lines."""
    words = _WORDS.get(str(name), str(name).replace("_", " "))
    return textwrap.fill(shorten(words, 3 * width - 6), width)


def model_label(model: str, width: int = 44) -> str:
    return model if is_published(model) else f"{model_name(model, width)} (measured)"


def legend_key(text: str, **style: Any) -> LegendKey:
    """An entry of a legend. `style` holds keywords of `plot`."""
    return Line2D([], [], **{"color": CONTROL, "linestyle": "", **style}), shorten(text, 60)


def model_keys(models: Iterable[str]) -> list[LegendKey]:
    return [(Line2D([], [], **model_style(model)), model_label(model)) for model in models]


def add_legend(figure: Figure, keys: Sequence[LegendKey], width: int = 30) -> None:
    labels = [wrapped_label(text, width) for _, text in keys]
    figure.legend([handle for handle, _ in keys], labels, loc="outside right center")


def add_model_legend(
    figure: Figure, models: Sequence[str], others: Sequence[LegendKey] = ()
) -> None:
    """A legend for a figure of one run, whose models need not be marked as measured."""
    keys = [
        (Line2D([], [], color=model_colour(m), marker=model_marker(m)), model_name(m, 66))
        for m in models
    ]
    add_legend(figure, [*keys, *others], 24)


def add_stripes(draw_span: Callable[..., object], levels: int) -> None:
    """Shades every other level, given an axes' `axhspan` or `axvspan`."""
    for stripe in range(1, levels, 2):
        draw_span(stripe - 0.5, stripe + 0.5, color=tint(0.05), zorder=0, linewidth=0)


def draw_dots(
    axes: Axes,
    rows: pd.DataFrame,
    column: str,
    levels: list,
    models: list[str],
    joined: bool = False,
) -> None:
    """Each model's `value` and interval, side by side at each level of `column`."""
    for model, offset in zip(models, offsets(len(models), 0.16), strict=True):
        own, style = rows[rows["model"] == model], model_style(model)
        if len(own):
            x = np.array([levels.index(level) for level in own[column]]) + offset
            axes.vlines(x, own["low"], own["high"], color=style["color"], linewidth=1)
            line = {"linewidth": 0.6} if joined else {"linestyle": ""}
            order = np.argsort(x)
            axes.plot(x[order], own["value"].iloc[order], **{**style, **line})
    add_stripes(axes.axvspan, len(levels))
    axes.set_xticks(
        range(len(levels)),
        [group_label(level, 13) for level in levels],
        fontsize=text_size(8, "xtick.labelsize"),
    )
    axes.set_xlim(-0.5, len(levels) - 0.5)
    axes.grid(axis="x", visible=False)
    axes.tick_params(axis="x", length=0)


def as_grid(cells: pd.DataFrame, rows: str, columns: str, values: str) -> pd.DataFrame:
    """`cells.pivot`, with the rows and columns in their order of appearance."""
    cells = cells.astype({rows: object, columns: object})
    grid = cells.pivot(index=rows, columns=columns, values=values)
    return grid.reindex(index=cells[rows].unique(), columns=cells[columns].unique())


def draw_heat_map(axes: Axes, values: pd.DataFrame, texts: Any, **options: Any) -> None:
    """`seaborn.heatmap` with `texts` in the cells. A missing value leaves its cell empty."""
    import seaborn as sns

    sns.heatmap(
        values.astype(float),
        ax=axes,
        annot=texts,
        fmt="",
        annot_kws={"size": text_size(7.5), "in_layout": False},
        # Labelled below, since seaborn would measure each label to choose its angle.
        **{"xticklabels": False, "yticklabels": False, "cbar": False, **options},
    )
    columns = [shorten(name, 24) for name in values.columns]
    slanted: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, **slanted)
    axes.set_yticks(np.arange(len(values)) + 0.5, [shorten(name) for name in values.index])
    axes.tick_params("x", length=0, labelsize=text_size(8, "xtick.labelsize"))
    axes.tick_params("y", length=0, labelsize=text_size(8, "ytick.labelsize"))
    axes.set(xlabel="", ylabel="")
    axes.grid(visible=False)


def wrapped_label(name: object, width: int) -> str:
    return textwrap.fill(shorten(name, 3 * width), width)


def rows_of(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The rows of a long table in which that measure is defined."""
    if "measure" not in table:
        return pd.DataFrame(columns=[*MODEL_DATASET, "condition", "estimate", "low", "high", "n"])
    return table[(table["measure"] == name) & table["estimate"].notna()]


def pairs(rows: pd.DataFrame) -> list[tuple[str, str]]:
    """Each model and data set that occur together, in the order of the rows."""
    return list(dict.fromkeys(zip(rows["model"], rows["dataset"], strict=True)))


def of_pair(table: pd.DataFrame, pair: tuple[str, str]) -> pd.DataFrame:
    if "model" not in table:
        return table
    return table[(table["model"] == pair[0]) & (table["dataset"] == pair[1])]


def pair_name(pair: Sequence[object], *, widths: tuple[int, int] = (36, 24)) -> str:
    return f"{model_name(pair[0], widths[0])} on {shorten(pair[1], widths[1])}"


def pair_title(pair: tuple[str, str]) -> str:
    """A panel's title that says whether the model's results are published or measured."""
    return f"{model_label(pair[0], 28)}\n{shorten(pair[1], 36)}"


def condition_markers(conditions: Iterable[str]) -> dict[str, str]:
    names = list(dict.fromkeys(conditions))
    further = [name for name in names if name not in _CONDITION_MARKERS]
    markers = {name: _FURTHER_MARKERS[i % len(_FURTHER_MARKERS)] for i, name in enumerate(further)}
    return {name: mark for name, mark in _CONDITION_MARKERS.items() if name in names} | markers


def sample_sizes(rows: pd.DataFrame) -> str:
    """Such as `n = 18 to 32, from 8 scenes (unit: drive log)`."""
    scenes = span(rows["scenes"])
    units = ", ".join(rows["unit"].dropna().unique())
    unit = "" if units in ("", "scene") else f" (unit: {units})"
    return f"n = {span(rows['n'])}, from {scenes} scene{'s' * (scenes != '1')}{unit}"


def sample_caption(rows: pd.DataFrame) -> str:
    """n, and what the intervals rest on."""
    return f"{sample_sizes(rows)}; {_bars(rows)}." if len(rows) else "No estimates."


def autotrust_caption(rows: pd.DataFrame, *, are_gaps: bool = False) -> str:
    """A sentence each on the published and the measured AutoTrust rows: n, and the bars.

    `are_gaps` marks DAD and worst accuracy, whose published values are recomputed from the groups'.
    """
    sentences = []
    for source, own in rows.groupby("source", sort=False):
        n = f"n = {span(own['n'])}" if own["n"].notna().any() else "n is not printed"
        if own["low"].isna().all():
            bars = "no intervals"
        elif source == PUBLISHED:
            bars = "bars on rates are our 95% Wilson intervals, which ignore scenes"
        else:
            bars = _BARS
        marks = "hollow" if source == PUBLISHED else "filled"
        errata = ", with errata corrected" if source == PUBLISHED and are_gaps else ""
        sentences.append(f"{str(source).capitalize()} ({marks}{errata}): {n}; {bars}.")
    return " ".join(sentences)


def plans_caption(rows: pd.DataFrame, *, intervals: bool = True) -> str:
    """A sentence each on the published and the measured planners: n, and the bars if drawn."""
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
