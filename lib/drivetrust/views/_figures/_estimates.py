"""Dot plots of estimates and their intervals, for any table."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drivetrust._plain_names import LANGUAGE_NAMES
from drivetrust.views._figures._parts import (
    add_model_legend,
    add_stripes,
    even_rows,
    legend_key,
    offsets,
    rows_of,
    sample_caption,
    wrapped_label,
)
from drivetrust.views._style import (
    CONTROL,
    add_caption,
    model_colour,
    model_marker,
    new_figure,
    shorten,
)
from drivetrust.views._theme import themed

_PANELS_PER_ROW = 3


@themed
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
    """Draw each model's estimate and interval, on a line for each value of the column `row`.

    `table` has the columns `model`, `estimate`, `low`, `high`, `n`, `scenes` and `unit`, as the
    tables of `drivetrust.stats` do. Each value of the column `panel` gets a panel. With `percent`,
    shares are drawn as percentages; turn it off for any other unit. A `difference` gets a line at
    zero.

    `control` holds an `estimate` for each `row`, each `panel`, both or neither. These are drawn as
    grey bars, which the legend calls `control_label`. `caption` is added to the small print.
    """
    models = list(table["model"].unique())
    panels = list(table[panel].unique()) if panel else [None]
    levels = list(table[row].unique())
    lines, columns = even_rows(len(panels), _PANELS_PER_ROW)
    height = lines * (0.55 + len(levels) * (0.16 + 0.11 * len(models))) + 1.15
    figure = new_figure(max(7.0, 1.8 + 2.7 * columns), height + 0.1 * len(models), title)
    grid = figure.subplots(lines, columns, sharex=True, sharey=True, squeeze=False)
    percent = percent and not (table["estimate"].abs() > 1).any()  # Or none would be in view.
    scale = 100 if percent else 1
    is_flat = not table[["estimate", "low", "high"]].any(axis=None)  # The axis would centre on 0.
    for axes, name in zip(grid.flat, panels, strict=False):
        _draw_estimates(axes, _part(table, panel, name), row, levels, models, scale)
        if control is not None:
            _draw_control(axes, _part(control, panel, name), row, levels, scale)
        if difference:
            axes.axvline(0, color=CONTROL, linewidth=0.8)
        if percent and (is_flat or not difference):
            axes.set_xlim(-3, 103)
        axes.set(title=wrapped_label(name, 34) if panel else "", xlabel=xlabel)
        axes.tick_params(labelbottom=True)
    for axes in grid.flat[max(len(panels), 1) :]:
        axes.set_visible(False)
    words = LANGUAGE_NAMES if row in ("condition", "setting") else {}
    labels = [wrapped_label(shorten(words.get(level, level), 60), 30) for level in levels]
    grid[0, 0].set_yticks(range(len(levels)), labels)
    grid[0, 0].set_ylim(max(len(levels), 1) - 0.5, -0.5)
    bar = legend_key(control_label, marker="|", markersize=10, markeredgewidth=2)
    add_model_legend(figure, models, [] if control is None else [bar])
    add_caption(figure, f"{sample_caption(table)} {caption}".strip())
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


def measures_figure(
    table: pd.DataFrame,
    measures: Mapping[str, str],
    *,
    row: str,
    title: str,
    xlabel: str,
    percent: bool = False,
) -> Figure | None:
    """Draw a `dot_plot` of a planners' table, with a panel for each of `measures`.

    `table` has the columns of `dot_plot`, and also `dataset` and `measure`, as that of
    `monitors.causal_split` does. `measures` maps each measure's name to its panel's title. With
    `percent`, they are shares. Returns None if none of them is defined.
    """
    if table.empty:
        return None
    rows = pd.concat([rows_of(table, name).assign(panel=text) for name, text in measures.items()])
    if rows.empty:
        return None
    data = ", ".join(shorten(name, 24) for name in rows["dataset"].unique())
    if rows["dataset"].nunique() > 1:
        rows = rows.assign(panel=rows["panel"] + ": " + rows["dataset"])
    return dot_plot(
        rows,
        row=row,
        panel="panel",
        title=title,
        xlabel=xlabel,
        percent=percent,
        difference=True,
        caption=f"Data: {data}.",
    )
