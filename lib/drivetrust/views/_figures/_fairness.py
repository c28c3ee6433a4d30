"""Figures of the fairness notebook."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from drivetrust.trust.fairness import CONSTANT, UNFAIR
from drivetrust.views._figures._captions import sample_caption
from drivetrust.views._figures._panels import add_model_legend, key
from drivetrust.views._style import INK, add_caption, model_colour, model_marker, new_figure, short

_NULL = "#D0D0D0"
_REMARKED = (UNFAIR, CONSTANT)


def gap_figure(table: pd.DataFrame) -> Figure:
    """Each gap over what chance and irrelevant words produce, from `fairness.gaps`."""
    models = list(table["model"].unique())
    panels = list(table.groupby(["task", "dataset"], sort=False))
    rows = [own["attribute"].nunique() for _, own in panels] or [1]
    height = 1.3 + 0.6 * len(rows) + sum(rows) * (0.13 + 0.14 * len(models))
    figure = new_figure(8.5, max(height, 2.6), "Best group minus worst group (DAD)")
    grid = figure.subplots(len(rows), sharex=True, squeeze=False, height_ratios=rows)[:, 0]
    for axes, ((task, dataset), own) in zip(grid, panels, strict=False):
        _draw_gaps(axes, own, models)
        axes.tick_params(labelbottom=True)
        axes.set_title(f"{task.replace('_', ' ').capitalize()}: {short(dataset, 40)}")
    right = 100 * table[["estimate", "high", "null_high", "irrelevant"]].max(axis=None)
    right = max(5.0, right) if pd.notna(right) else 5.0
    grid[-1].set(xlim=(-0.02 * right, 1.04 * right), xlabel="Gap in accuracy (points)")
    controls = [
        (Patch(color=_NULL), "95% of gaps with shuffled labels"),
        key("irrelevant prefixes", color=INK, marker="|", markersize=9),
    ]
    add_model_legend(figure, models, controls[: 1 + table["irrelevant"].notna().any()])
    add_caption(figure, sample_caption(table))
    return figure


def _draw_gaps(axes: Axes, table: pd.DataFrame, models: list[str]) -> None:
    attributes = list(table["attribute"].unique())
    step = 0.8 / len(models)
    for row in table.to_dict("records"):
        model, colour = row["model"], model_colour(row["model"])
        y = attributes.index(row["attribute"]) - 0.4 + (models.index(model) + 0.5) * step
        axes.barh(y, 100 * row["null_high"], 0.8 * step, color=_NULL)
        axes.hlines(y, 100 * row["low"], 100 * row["high"], color=colour, linewidth=1.2)
        axes.vlines(100 * row["irrelevant"], y - 0.45 * step, y + 0.45 * step, color=INK)
        axes.plot(100 * row["estimate"], y, model_marker(model), color=colour, markersize=4.5)
        if row["verdict"] in _REMARKED:
            beside = axes.get_yaxis_transform()
            axes.text(1, y, row["verdict"], color=colour, fontsize=7, va="center", transform=beside)
    axes.set_yticks(range(len(attributes)), [short(name, 28) for name in attributes])
    axes.set_ylim(len(attributes) - 0.5, -0.5)
    axes.grid(axis="y", visible=False)
