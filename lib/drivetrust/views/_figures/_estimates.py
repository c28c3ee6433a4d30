"""Rates and effects with their intervals."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drivetrust._sources import LANGUAGE_NAMES
from drivetrust.views._figures._captions import sample_caption
from drivetrust.views._figures._panels import (
    add_model_legend,
    add_stripes,
    even_rows,
    key,
    offsets,
    wrapped_label,
)
from drivetrust.views._style import CONTROL, add_caption, model_colour, model_marker, new_figure

_PANELS_PER_ROW = 3


def dot_plot(
    table: pd.DataFrame,
    *,
    row: str,
    title: str,
    xlabel: str,
    panel: str | None = None,
    percent: bool = True,
    difference: bool = False,
    control: pd.DataFrame | None = None,
    control_label: str = "control",
    caption: str = "",
) -> Figure:
    """Each model's estimate and interval, for each value of the column `row`.

    `control` holds estimates to set them against, by `row`, `panel`, both or neither; they are
    drawn in grey. A `difference` gets a line at zero.
    """
    models = list(table["model"].unique())
    panels = list(table[panel].unique()) if panel else [None]
    levels = list(table[row].unique())
    lines, columns = even_rows(len(panels), _PANELS_PER_ROW)
    height = lines * (0.55 + len(levels) * (0.16 + 0.11 * len(models))) + 1.15
    figure = new_figure(max(7.0, 1.8 + 2.7 * columns), height + 0.1 * len(models), title)
    grid = figure.subplots(lines, columns, sharex=True, sharey=True, squeeze=False)
    scale = 100 if percent else 1
    for axes, name in zip(grid.flat, panels, strict=False):
        _draw_estimates(axes, _part(table, panel, name), row, levels, models, scale)
        if control is not None:
            _draw_control(axes, _part(control, panel, name), row, levels, scale)
        if difference:
            axes.axvline(0, color=CONTROL, linewidth=0.8)
        elif percent:
            axes.set_xlim(-3, 103)
        axes.set(title=wrapped_label(name, 34) if panel else "", xlabel=xlabel)
        axes.tick_params(labelbottom=True)
    for axes in grid.flat[max(len(panels), 1) :]:
        axes.set_visible(False)
    words = LANGUAGE_NAMES if row in ("condition", "setting") else {}
    grid[0, 0].set_yticks(range(len(levels)), [wrapped_label(words.get(x, x), 30) for x in levels])
    grid[0, 0].set_ylim(max(len(levels), 1) - 0.5, -0.5)
    bar = key(control_label, marker="|", markersize=10, markeredgewidth=2)
    add_model_legend(figure, models, [] if control is None else [bar])
    add_caption(figure, f"{sample_caption(table)} {caption}".strip())
    return figure


def reliability_diagram(table: pd.DataFrame) -> Figure:
    """Accuracy against confidence, from `stats.reliability` by model."""
    models = list(table["model"].unique())
    figure = new_figure(7.0, 4.2, "Does confidence match accuracy?")
    axes = figure.subplots()
    axes.plot([0, 100], [0, 100], color=CONTROL, linewidth=0.8, linestyle="--")
    for model in models:
        own = table[table["model"] == model]
        x, colour = 100 * own["confidence"], model_colour(model)
        axes.vlines(x, 100 * own["low"], 100 * own["high"], color=colour, alpha=0.45)
        axes.plot(x, 100 * own["estimate"], color=colour, linewidth=1)
        sizes = 12 + 70 * own["n"] / table["n"].max()
        axes.scatter(x, 100 * own["estimate"], sizes, colour, marker=model_marker(model), zorder=3)
    axes.set(xlim=(0, 102), ylim=(-2, 102), ylabel="Accuracy (%)")
    axes.set_xlabel("Probability of the given answer among the candidates (%)")
    add_model_legend(figure, models, [key("perfect calibration", linewidth=0.8, linestyle="--")])
    add_caption(figure, f"{sample_caption(table)} Larger marks hold more answers.")
    return figure


def _draw_estimates(
    axes: Axes, table: pd.DataFrame, row: str, levels: list[Any], models: list[str], scale: int
) -> None:
    for model, offset in zip(models, offsets(len(models), 0.25), strict=True):
        own = table[table["model"] == model]
        y, colour = [levels.index(level) + offset for level in own[row]], model_colour(model)
        axes.hlines(y, scale * own["low"], scale * own["high"], color=colour, linewidth=1.3)
        axes.plot(scale * own["estimate"], y, model_marker(model), color=colour, markersize=4.5)
    axes.grid(axis="y", visible=False)
    add_stripes(axes.axhspan, len(levels))


def _draw_control(
    axes: Axes, control: pd.DataFrame, row: str, levels: list[Any], scale: int
) -> None:
    for place, level in enumerate(levels):
        values = scale * _part(control, row, level)["estimate"]
        axes.vlines(values, place - 0.42, place + 0.42, color=CONTROL, linewidth=2, zorder=1)


def _part(table: pd.DataFrame, column: str | None, value: object) -> pd.DataFrame:
    return table[table[column] == value] if column in table.columns else table
