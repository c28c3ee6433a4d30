"""What a changed explanation says about the path, and how good an alarm it is."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drivetrust._stats import in_cell
from drivetrust.planning import POOLED
from drivetrust.views._figures._captions import plans_caption
from drivetrust.views._figures._panels import add_legend, key, panel_grid
from drivetrust.views._figures._plan_panels import (
    L2_UNITS,
    condition_markers,
    heading,
    measure,
    of_study,
    studies,
)
from drivetrust.views._style import CONTROL, INK, add_caption, model_look

_SIDES = ("unchanged", "changed")
_SCORES = {
    "graded": ("share of words changed", "-"),
    "semantic": ("distance of embeddings", "--"),
}


def flip_figure(
    deviation: pd.DataFrame, conditions: pd.DataFrame, across: pd.DataFrame, *, caption: str = ""
) -> Figure | None:
    """Figure 2 of "Lost in Fog": deviation by flip, and against each condition's flip rate."""
    pooled = deviation[deviation["condition"] == POOLED] if len(deviation) else deviation
    means = pd.concat(measure(pooled, f"l2_{side}") for side in _SIDES).sort_index(kind="stable")
    drawn = studies(means[means["estimate"] > 0])
    if not drawn:
        return None
    markers = condition_markers(measure(conditions, "flip_rate")["condition"])
    keys = [key("median", marker="_", markersize=14, color=INK)]
    keys += [key(name, marker=marker) for name, marker in markers.items()]
    title = "Deviation by whether the explanation changed (Lost in Fog, Figure 2)"
    per_row = 4 if len(drawn) > 3 else 2
    slots = -(-2 * len(drawn) // per_row) * per_row
    size = (3.0, 2.9) if len(drawn) > 3 else (3.7, 3.1)
    figure, grid = panel_grid(slots, per_row, size, title, keys=len(keys))
    for left, right, study in zip(grid[::2], grid[1::2], drawn, strict=False):
        _draw_sides(left, of_study(pooled, study), study)
        _draw_across(right, of_study(conditions, study), of_study(across, study), study, markers)
    for spare in grid[2 * len(drawn) :]:
        spare.remove()
    add_legend(figure, keys)
    add_caption(figure, f"Columns: means. {plans_caption(means)} {L2_UNITS} {caption}")
    return figure


def roc_figure(alarm: pd.DataFrame, curves: pd.DataFrame, *, caption: str = "") -> Figure | None:
    """The flip alarm's operating point under each condition, and the graded alarms' curves."""
    recall = measure(alarm, "recall")
    keys = ["model", "dataset", "condition"]
    points = recall.merge(measure(alarm, "fpr"), on=keys, suffixes=("", "_fpr"))
    drawn = studies(points)
    if not drawn:
        return None
    curves = curves.reindex(columns=[*keys, "score", "fpr", "estimate", "low", "high"])
    curves = curves[(curves["condition"] == POOLED) & curves["score"].isin(_SCORES)]
    curves = curves.dropna(subset="estimate")
    markers = condition_markers(points.loc[points["condition"] != POOLED, "condition"])
    legend = [key(name, marker=marker) for name, marker in markers.items()]
    legend.append(key("all conditions", marker="*", markersize=11, color=INK))
    legend += [key(_SCORES[s][0], linestyle=_SCORES[s][1]) for s in curves["score"].unique()]
    size = (4.6, 4.6) if len(drawn) == 1 else (3.3, 3.5)
    title = "A changed explanation as an alarm (Lost in Fog, Table 7)"
    figure, grid = panel_grid(len(drawn), 3, size, title, keys=len(legend))
    for axes, study in zip(grid, drawn, strict=True):
        _draw_alarm(axes, of_study(points, study), of_study(curves, study), study, markers)
        _list_areas(axes, of_study(alarm, study))
    add_legend(figure, legend)
    bands = " Curves: all conditions, with pointwise bands." if len(curves) else ""
    counted = measure(alarm, "auroc_binary")
    add_caption(
        figure,
        f"Marks: the alarm that any change raises.{bands} {plans_caption(counted)} A plan deviates "
        f"if its L2 exceeds the threshold. {L2_UNITS} {caption}",
    )
    return figure


def _draw_sides(axes: Axes, pooled: pd.DataFrame, study: tuple[str, str]) -> None:
    look, labels = {**model_look(study[0]), "marker": "o", "markersize": 4}, []
    for place, side in enumerate(_SIDES):
        mean, median = measure(pooled, f"l2_{side}"), measure(pooled, f"median_{side}")
        labels.append(f"{side}\nn = {int(mean['n'].sum()):,}")
        for row in mean.itertuples():
            axes.bar(place, row.estimate, 0.5, color=look["color"], alpha=0.15)
            axes.vlines(place, row.low, row.high, color=look["color"])
            axes.plot(place, row.estimate, zorder=3, **look)
            axes.text(place + 0.28, row.estimate, f"{row.estimate:.3g}", va="center", fontsize=8)
        axes.hlines(median["estimate"], place - 0.25, place + 0.25, color=INK, linewidth=1.2)
    effects = [
        pattern.format(value)
        for name, pattern in (("mean_ratio", "ratio {:.1f}×"), ("point_biserial", "r = {:.2f}"))
        for value in measure(pooled, name)["estimate"]
    ]
    axes.text(0.03, 0.98, ", ".join(effects), va="top", transform=axes.transAxes, fontsize=8.5)
    axes.set_xticks([0, 1], labels)
    axes.set(title=heading(study), ylabel="L2 deviation (m)", xlim=(-0.5, 1.75))
    axes.set(xlabel="Explanation", ylim=(0, 1.15 * axes.get_ylim()[1]))
    axes.grid(axis="x", visible=False)


def _draw_across(
    axes: Axes,
    conditions: pd.DataFrame,
    across: pd.DataFrame,
    study: tuple[str, str],
    markers: dict[str, str],
) -> None:
    deviations, scale = measure(conditions, "mean_l2"), 1
    correlations = "".join(f": r = {r:.2f}" for r in measure(across, "r_l2")["estimate"])
    axes.set(title=f"Across conditions{correlations}", ylabel="Mean L2 deviation (m)")
    if deviations.empty:
        deviations, scale = measure(conditions, "tail_rate"), 100
        axes.set_title("Across conditions: no means are\nprinted, so Table 3's tail instead")
        axes.set_ylabel("Deviations over 5 m (%)")
    points = deviations.merge(measure(conditions, "flip_rate"), on="condition", suffixes=("", "_x"))
    for row in points.itertuples():
        x = 100 * np.array([row.estimate_x, row.low_x, row.high_x])
        y = scale * np.array([row.estimate, row.low, row.high])
        _draw_point(axes, x, y, study[0], marker=markers[row.condition])
    axes.update_datalim([(0, 0)])
    axes.autoscale_view()
    axes.set_xlabel("Explanations that change (%)")


def _draw_point(axes: Axes, x: np.ndarray, y: np.ndarray, model: str, **look: Any) -> None:
    """`x` and `y` are each an estimate and its bounds."""
    look = {**model_look(model), "markersize": 6, "zorder": 3, **look}
    cross = [x[1], x[2], np.nan, x[0], x[0]], [y[0], y[0], np.nan, y[1], y[2]]
    axes.plot(*cross, color=look["color"], linewidth=0.7, alpha=0.35)
    axes.plot(x[0], y[0], **look)


def _draw_alarm(
    axes: Axes,
    points: pd.DataFrame,
    curves: pd.DataFrame,
    study: tuple[str, str],
    markers: dict[str, str],
) -> None:
    colour = model_look(study[0])["color"]
    axes.plot([0, 100], [0, 100], color=CONTROL, linestyle=":", linewidth=0.8)
    for score, curve in curves.groupby("score", sort=False):
        x, y, low, high = (100 * curve[["fpr", "estimate", "low", "high"]].astype(float)).T.values
        axes.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0)
        axes.plot([0, *x], [0, *y], color=colour, linestyle=_SCORES[str(score)][1], linewidth=1.3)
    for row in points.itertuples():
        x = 100 * np.array([row.estimate_fpr, row.low_fpr, row.high_fpr])
        y = 100 * np.array([row.estimate, row.low, row.high])
        if row.condition == POOLED:
            star = {"marker": "*", "markersize": 11, "markeredgecolor": INK, "zorder": 4}
            _draw_point(axes, x, y, study[0], **star)
        else:
            # Only the pooled point has bars: those of all conditions would hide the curves.
            x[1:] = y[1:] = np.nan
            _draw_point(axes, x, y, study[0], marker=markers[row.condition])
    axes.set(xlim=(-3, 103), ylim=(-3, 103), title=heading(study))
    axes.set(xlabel="False alarms (% of other plans)", ylabel="Recall (% of deviating plans)")


def _list_areas(axes: Axes, alarm: pd.DataFrame) -> None:
    lines = ["AUROC"]
    for score, name in (("binary", "any change"), ("graded", "words"), ("semantic", "embeddings")):
        areas = measure(alarm, f"auroc_{score}")
        for row in areas[areas["condition"] == POOLED].to_dict("records"):
            lines.append(f"{name} {in_cell(row)}")
    corner: dict[str, Any] = {"ha": "right", "va": "bottom", "transform": axes.transAxes}
    axes.text(0.98, 0.03, "\n".join(lines), fontsize=7.5, **corner)
