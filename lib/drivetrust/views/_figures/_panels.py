"""Parts that figures share: grids of panels, labels and legends."""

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
from drivetrust._sources import LANGUAGE_NAMES
from drivetrust.views._style import (
    CONTROL,
    INK,
    is_published,
    model_colour,
    model_look,
    model_marker,
    new_figure,
    short,
)

LEGEND_WIDTH = 2.3
Pictures = Callable[[str], Sequence[Pixels]]
"""From a row's `image_keys` to the pixels that its model was shown."""
Key = tuple[Any, str]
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


def panel_grid(
    count: int,
    per_row: int,
    size: tuple[float, float],
    title: str,
    *,
    keys: int = 0,
    **sharing: Any,
) -> tuple[Figure, list[Axes]]:
    """`count` panels of `size` inches in even rows, with room for a legend of so many `keys`."""
    rows, columns = even_rows(count, per_row)
    width = max(columns * size[0] + (LEGEND_WIDTH if keys else 0) + 0.4, 6.0)
    figure = new_figure(width, max(rows * size[1], 0.27 * keys) + 1.0, title)
    panels = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in panels[count:]:
        spare.remove()
    for axes in panels[:count]:
        few_ticks(axes)
    return figure, panels[:count]


def even_rows(count: int, per_row: int) -> tuple[int, int]:
    """The rows and columns of a grid, such that four panels are two and two."""
    rows = max(math.ceil(count / per_row), 1)
    return rows, max(math.ceil(count / rows), 1)


def offsets(count: int, step: float) -> np.ndarray:
    """Where each of `count` marks stands, side by side around one level."""
    return (np.arange(count) - (count - 1) / 2) * min(step, 0.84 / max(count, 1))


def few_ticks(axes: Axes) -> None:
    """Ticks are most of the cost of drawing, and crowd a small panel."""
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))


def label(name: object, width: int = 14) -> str:
    """A group, attribute or data set as words, on up to three short lines."""
    words = _WORDS.get(str(name), str(name).replace("_", " "))
    return textwrap.fill(short(words, 3 * width - 6), width)


def model_label(model: str, width: int = 44) -> str:
    return model if is_published(model) else f"{short(model, width)} (measured)"


def key(text: str, **look: Any) -> Key:
    return Line2D([], [], **{"color": CONTROL, "linestyle": "", **look}), short(text, 60)


def model_keys(models: Iterable[str]) -> list[Key]:
    return [(Line2D([], [], **model_look(model)), model_label(model)) for model in models]


def add_legend(figure: Figure, keys: Sequence[Key], width: int = 30) -> None:
    labels = [wrapped_label(text, width) for _, text in keys]
    figure.legend([handle for handle, _ in keys], labels, loc="outside right center", fontsize=8)


def add_model_legend(figure: Figure, models: Sequence[str], others: Sequence[Key] = ()) -> None:
    """For a figure of one run, where no model needs marking as measured."""
    keys = [(Line2D([], [], color=model_colour(m), marker=model_marker(m)), m) for m in models]
    add_legend(figure, [*keys, *others], 24)


def add_stripes(draw_span: Callable[..., object], levels: int) -> None:
    """Shades every other level, given an axes' `axhspan` or `axvspan`."""
    for stripe in range(1, levels, 2):
        draw_span(stripe - 0.5, stripe + 0.5, color="#F4F4F4", zorder=0, linewidth=0)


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
        own, look = rows[rows["model"] == model], model_look(model)
        if len(own):
            x = np.array([levels.index(level) for level in own[column]]) + offset
            axes.vlines(x, own["low"], own["high"], color=look["color"], linewidth=1)
            line = {"linewidth": 0.6} if joined else {"linestyle": ""}
            order = np.argsort(x)
            axes.plot(x[order], own["value"].iloc[order], **{**look, **line})
    add_stripes(axes.axvspan, len(levels))
    axes.set_xticks(range(len(levels)), [label(level, 13) for level in levels], fontsize=8)
    axes.set_xlim(-0.5, len(levels) - 0.5)
    axes.grid(axis="x", visible=False)
    axes.tick_params(axis="x", length=0)


def draw_cells(
    axes: Axes, colours: np.ndarray, texts: np.ndarray, rows: Iterable, columns: Iterable
) -> None:
    """A grid of RGB `colours`, each with its text in an ink that can be read on it."""
    axes.imshow(colours, aspect="auto", interpolation="none")
    is_dark = colours[..., :3] @ (0.3, 0.59, 0.11) < 0.5
    for (y, x), text in np.ndenumerate(texts):
        ink = "white" if is_dark[y, x] else INK
        axes.text(x, y, text, color=ink, ha="center", va="center", size=7.5, in_layout=False)
    names = [short(name, 20) for name in columns]
    axes.set_xticks(range(len(names)), names, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(texts)), list(rows))
    axes.tick_params(length=0, labelsize=8)
    axes.grid(visible=False)
    axes.spines[:].set_visible(False)


def wrapped_label(name: object, width: int) -> str:
    return textwrap.fill(str(name), width, max_lines=3, placeholder="…")
