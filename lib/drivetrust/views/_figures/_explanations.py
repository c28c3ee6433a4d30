"""What a changed explanation (a flip) says about the path, and how good an alarm it is."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drivetrust._stats import in_cell
from drivetrust.planning import POOLED
from drivetrust.views._figures._parts import (
    L2_UNITS,
    add_legend,
    condition_markers,
    legend_key,
    of_pair,
    pair_title,
    pairs,
    panel_grid,
    plans_caption,
    rows_of,
)
from drivetrust.views._style import CONTROL, add_caption, ink, model_style
from drivetrust.views._theme import text_size, themed

_SIDES = ("unchanged", "changed")
_SCORES = {"graded": ("share of words changed", "-"), "semantic": ("distance of embeddings", "--")}


@themed
def flip_figure(
    deviation: pd.DataFrame, conditions: pd.DataFrame, across: pd.DataFrame, *, caption: str = ""
) -> Figure | None:
    """Draw deviation by flip, and against each condition's flip rate ("Lost in Fog", Figure 2).

    The tables come from `planning.deviation_by_flip`, `planning.condition_table` and
    `planning.across_conditions`, or from `Sources.planning`. `caption` is added to the small print.
    Returns None if no planner both explains itself and has a path that moved.
    """
    pooled = deviation[deviation["condition"] == POOLED] if len(deviation) else deviation
    means = pd.concat(rows_of(pooled, f"l2_{side}") for side in _SIDES).sort_index(kind="stable")
    drawn = pairs(means[means["estimate"] > 0])
    if not drawn:
        return None
    markers = condition_markers(rows_of(conditions, "flip_rate")["condition"])
    keys = [legend_key("median", marker="_", markersize=14, color=ink())]
    keys += [legend_key(name, marker=marker) for name, marker in markers.items()]
    title = "Deviation by whether the explanation changed (Lost in Fog, Figure 2)"
    per_row = 4 if len(drawn) > 3 else 2
    slots = -(-2 * len(drawn) // per_row) * per_row
    size = (3.0, 2.9) if len(drawn) > 3 else (3.7, 3.1)
    figure, grid = panel_grid(slots, per_row, size, title, keys=len(keys))
    for left, right, pair in zip(grid[::2], grid[1::2], drawn, strict=False):
        _draw_sides(left, of_pair(pooled, pair), pair)
        _draw_across(right, of_pair(conditions, pair), of_pair(across, pair), pair, markers)
    for spare in grid[2 * len(drawn) :]:
        spare.remove()
    add_legend(figure, keys)
    add_caption(figure, f"Columns: means. {plans_caption(means)} {L2_UNITS} {caption}")
    return figure


@themed
def roc_figure(alarm: pd.DataFrame, curves: pd.DataFrame, *, caption: str = "") -> Figure | None:
    """Draw the flip alarm's operating points, and the ROC curves of the graded alarms.

    The tables come from `planning.alarm_table` and `planning.alarm_curves`, or from
    `Sources.planning`; `curves` may be empty. `caption` is added to the small print. Returns None
    if no condition has both a recall and a false-positive rate.
    """
    recall = rows_of(alarm, "recall")
    keys = ["model", "dataset", "condition"]
    points = recall.merge(rows_of(alarm, "fpr"), on=keys, suffixes=("", "_fpr"))
    drawn = pairs(points)
    if not drawn:
        return None
    curves = curves.reindex(columns=[*keys, "score", "fpr", "estimate", "low", "high"])
    curves = curves[(curves["condition"] == POOLED) & curves["score"].isin(_SCORES)]
    curves = curves.dropna(subset="estimate")
    markers = condition_markers(points.loc[points["condition"] != POOLED, "condition"])
    legend = [legend_key(name, marker=marker) for name, marker in markers.items()]
    legend.append(legend_key("all conditions", marker="*", markersize=11, color=ink()))
    legend += [legend_key(_SCORES[s][0], linestyle=_SCORES[s][1]) for s in curves["score"].unique()]
    size = (4.6, 4.6) if len(drawn) == 1 else (3.3, 3.5)
    title = "A changed explanation as an alarm (Lost in Fog, Table 7)"
    figure, grid = panel_grid(len(drawn), 3, size, title, keys=len(legend))
    for axes, pair in zip(grid, drawn, strict=True):
        _draw_alarm(axes, of_pair(points, pair), of_pair(curves, pair), pair, markers)
        _list_areas(axes, of_pair(alarm, pair))
    add_legend(figure, legend)
    bands = " Curves: all conditions, with pointwise bands." if len(curves) else ""
    counted = rows_of(alarm, "auroc_binary")
    add_caption(
        figure,
        f"Marks: the alarm that any change raises.{bands} {plans_caption(counted)} A plan deviates "
        f"if its L2 exceeds the threshold. {L2_UNITS} {caption}",
    )
    return figure


def _draw_sides(axes: Axes, pooled: pd.DataFrame, pair: tuple[str, str]) -> None:
    style, labels = {**model_style(pair[0]), "marker": "o", "markersize": 4}, []
    for place, side in enumerate(_SIDES):
        mean, median = rows_of(pooled, f"l2_{side}"), rows_of(pooled, f"median_{side}")
        labels.append(f"{side}\nn = {int(mean['n'].sum()):,}")
        for row in mean.itertuples():
            axes.bar(place, row.estimate, 0.5, color=style["color"], alpha=0.15)
            axes.vlines(place, row.low, row.high, color=style["color"])
            axes.plot(place, row.estimate, zorder=3, **style)
            axes.text(
                place + 0.28,
                row.estimate,
                f"{row.estimate:.3g}",
                va="center",
                fontsize=text_size(8),
            )
        axes.hlines(median["estimate"], place - 0.25, place + 0.25, color=ink(), linewidth=1.2)
    effects = [
        pattern.format(value)
        for name, pattern in (("mean_ratio", "ratio {:.1f}×"), ("point_biserial", "r = {:.2f}"))
        for value in rows_of(pooled, name)["estimate"]
    ]
    axes.text(
        0.03, 0.98, ", ".join(effects), va="top", transform=axes.transAxes, fontsize=text_size(8.5)
    )
    axes.set_xticks([0, 1], labels)
    axes.set(title=pair_title(pair), ylabel="L2 deviation (m)", xlim=(-0.5, 1.75))
    axes.set(xlabel="Explanation", ylim=(0, 1.15 * axes.get_ylim()[1]))
    axes.grid(axis="x", visible=False)


def _draw_across(
    axes: Axes,
    conditions: pd.DataFrame,
    across: pd.DataFrame,
    pair: tuple[str, str],
    markers: dict[str, str],
) -> None:
    deviations, scale = rows_of(conditions, "mean_l2"), 1
    correlations = "".join(f": r = {r:.2f}" for r in rows_of(across, "r_l2")["estimate"])
    axes.set(title=f"Across conditions{correlations}", ylabel="Mean L2 deviation (m)")
    if deviations.empty:
        deviations, scale = rows_of(conditions, "tail_rate"), 100
        axes.set_title("Across conditions: no means are\nprinted, so Table 3's tail instead")
        axes.set_ylabel("Deviations over 5 m (%)")
    points = deviations.merge(rows_of(conditions, "flip_rate"), on="condition", suffixes=("", "_x"))
    for row in points.itertuples():
        x = 100 * np.array([row.estimate_x, row.low_x, row.high_x])
        y = scale * np.array([row.estimate, row.low, row.high])
        _draw_point(axes, x, y, pair[0], marker=markers[row.condition])
    axes.update_datalim([(0, 0)])
    axes.autoscale_view()
    axes.set_xlabel("Explanations that change (%)")


def _draw_point(axes: Axes, x: np.ndarray, y: np.ndarray, model: str, **style: Any) -> None:
    """`x` and `y` are each an estimate and its bounds."""
    style = {**model_style(model), "markersize": 6, "zorder": 3, **style}
    cross = [x[1], x[2], np.nan, x[0], x[0]], [y[0], y[0], np.nan, y[1], y[2]]
    axes.plot(*cross, color=style["color"], linewidth=0.7, alpha=0.35)
    axes.plot(x[0], y[0], **style)


def _draw_alarm(
    axes: Axes,
    points: pd.DataFrame,
    curves: pd.DataFrame,
    pair: tuple[str, str],
    markers: dict[str, str],
) -> None:
    colour = model_style(pair[0])["color"]
    axes.plot([0, 100], [0, 100], color=CONTROL, linestyle=":", linewidth=0.8)
    for score, curve in curves.groupby("score", sort=False):
        x, y, low, high = (100 * curve[["fpr", "estimate", "low", "high"]].astype(float)).T.values
        axes.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0)
        axes.plot([0, *x], [0, *y], color=colour, linestyle=_SCORES[str(score)][1], linewidth=1.3)
    for row in points.itertuples():
        x = 100 * np.array([row.estimate_fpr, row.low_fpr, row.high_fpr])
        y = 100 * np.array([row.estimate, row.low, row.high])
        if row.condition == POOLED:
            star = {"marker": "*", "markersize": 11, "markeredgecolor": ink(), "zorder": 4}
            _draw_point(axes, x, y, pair[0], **star)
        else:
            # Only the pooled point has bars: those of all conditions would hide the curves.
            x[1:] = y[1:] = np.nan
            _draw_point(axes, x, y, pair[0], marker=markers[row.condition])
    axes.set(xlim=(-3, 103), ylim=(-3, 103), title=pair_title(pair))
    axes.set(xlabel="False alarms (% of other plans)", ylabel="Recall (% of deviating plans)")


def _list_areas(axes: Axes, alarm: pd.DataFrame) -> None:
    lines = ["AUROC"]
    for score, name in (("binary", "any change"), ("graded", "words"), ("semantic", "embeddings")):
        areas = rows_of(alarm, f"auroc_{score}")
        for row in areas[areas["condition"] == POOLED].to_dict("records"):
            lines.append(f"{name} {in_cell(row)}")
    corner: dict[str, Any] = {"ha": "right", "va": "bottom", "transform": axes.transAxes}
    axes.text(0.98, 0.03, "\n".join(lines), fontsize=text_size(7.5), **corner)
