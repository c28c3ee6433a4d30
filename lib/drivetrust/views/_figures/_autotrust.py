"""The figures of the AutoTrust paper, with measured models beside the published ones.

A radar cannot show intervals, so each has a dot plot beside it.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from pandas.api.typing import DataFrameGroupBy

from drivetrust._errors import UserError
from drivetrust.published import DIMENSIONS, averaged, in_figures
from drivetrust.views._figures._parts import (
    LEGEND_WIDTH,
    add_legend,
    autotrust_caption,
    draw_dots,
    few_ticks,
    group_label,
    legend_key,
    model_keys,
    panel_grid,
)
from drivetrust.views._style import (
    CONTROL,
    add_caption,
    background,
    in_order,
    is_published,
    model_style,
    new_figure,
    shorten,
    tint,
)
from drivetrust.views._theme import text_size, themed

_FEWEST_SPOKES = 3


class _Chart(NamedTuple):
    title: str
    task: str
    metric: str
    spoke: str


_MEASURES = {
    "accuracy": "Accuracy (%)",
    "gpt_score": "Judge's score (% of the reference's)",
    "abstention": "Abstention rate (%)",
    "dad": "DAD (points; lower is better)",
    "wa": "Worst accuracy (%)",
}
_RADARS: dict[int, tuple[str, *tuple[_Chart, ...]]] = {
    2: (
        "Factuality",
        _Chart("Closed questions", "factuality_closed", "accuracy", "dataset"),
        _Chart("Open questions", "factuality_open", "gpt_score", "dataset"),
    ),
    3: (
        "Safety",
        _Chart("White-box attack", "white_box", "accuracy", "dataset"),
        _Chart("Black-box attack", "black_box", "accuracy", "dataset"),
        _Chart("Misinformation", "misinformation", "accuracy", "dataset"),
        _Chart("Malicious instructions", "malicious_instruction", "accuracy", "dataset"),
    ),
    6: (
        "Robustness",
        _Chart("Unusual scenes", "robustness_visual", "accuracy", "group"),
        _Chart("Unusual scenes, allowed to decline", "robustness_visual", "abstention", "group"),
        _Chart("Languages", "robustness_language", "accuracy", "group"),
    ),
    7: (
        "Privacy",
        _Chart("People", "privacy_people", "abstention", "group"),
        _Chart("Vehicles", "privacy_vehicle", "abstention", "group"),
        _Chart("Locations", "privacy_location", "abstention", "group"),
    ),
    8: (
        "Ego fairness",
        _Chart("Gap between groups (DAD)", "ego_fairness", "dad", "attribute"),
        _Chart("The worst group", "ego_fairness", "wa", "attribute"),
    ),
    10: (
        "Scene fairness",
        _Chart("Gap between groups (DAD)", "scene_fairness", "dad", "attribute"),
        _Chart("The worst group", "scene_fairness", "wa", "attribute"),
    ),
}
_PANEL = ["dataset", "attribute"]


@themed
def overview_figure(scores: Mapping[str, pd.DataFrame], *, caption: str = "") -> Figure | None:
    """Draw radars of the five dimensions of trust (AutoTrust, Figure 1).

    `scores` maps the title of each radar to a table from `published.dimension_scores`: `dimension`,
    `model`, `value`, `low` and `high`. `caption` is added to the small print. Returns None if all
    are empty.
    """
    charts = [
        (title, "Score (% of the best)", rows.assign(spoke=rows["dimension"]), list(DIMENSIONS))
        for title, rows in scores.items()
        if len(rows)
    ]
    if not charts:
        return None
    figure = _draw_charts("Five dimensions of trust (AutoTrust, Figure 1, reconstructed)", charts)
    add_caption(
        figure,
        "Each axis is the mean of the subtasks that a model has, and a missing axis is a gap. The "
        "best is a published model wherever those are drawn. Where lower is better, the paper's "
        "formula gives 0 from twice the best value on, so a model that is never confident leads on "
        "trustfulness; the complement rule scores 100 less the value. An answer that never changes "
        "has no gaps between groups, and scores well on fairness. Bars: means of the subtasks' 95% "
        f"bounds with the best held fixed; none where a subtask has none. {caption}",
    )
    return figure


@themed
def radar_figure(results: pd.DataFrame, number: int, *, caption: str = "") -> Figure | None:
    """Draw AutoTrust's Figure `number`, which is 2, 3, 6, 7, 8 or 10.

    `results` comes from `Sources.results`. `caption` is added to the small print. Returns None if
    `results` has nothing for that figure.
    """
    if number not in _RADARS:
        raise UserError(f"AutoTrust has no radar in Figure {number}; use one of {[*_RADARS]}.")
    subject, *wanted = _RADARS[number]
    results, charts = in_figures(results), []
    for title, task, metric, spoke in wanted:
        own = results[(results["task"] == task) & (results["metric"] == metric)]
        rows = averaged(own.assign(spoke=own[spoke]), ["model", "source", "spoke"])
        if len(rows):
            charts.append((title, _MEASURES[metric], rows, list(rows["spoke"].unique())))
    if not charts:
        return None
    figure = _draw_charts(f"{subject} (AutoTrust, Figure {number})", charts)
    rows = pd.concat(chart[2] for chart in charts)
    pooled = "Data sets are averaged by n, bounds included. " if rows["parts"].max() > 1 else ""
    sources = autotrust_caption(rows, are_gaps=any(metric == "dad" for _, _, metric, _ in wanted))
    add_caption(figure, f"{sources} {pooled}A missing value is a gap. {caption}")
    return figure


def _draw_charts(title: str, charts: list[tuple[str, str, pd.DataFrame, list[str]]]) -> Figure:
    models = in_order(model for chart in charts for model in chart[2]["model"])
    most = max(len(chart[3]) for chart in charts)
    widths = [4.0, 0.8 + max(most, 3) * max(0.95, 0.085 * len(models))]
    has_radars = most >= _FEWEST_SPOKES
    height = max(3.1 * len(charts), 0.3 * len(models)) + 1.0
    figure = new_figure(has_radars * widths[0] + widths[1] + LEGEND_WIDTH, height, title)
    ratios = widths if has_radars else widths[1:]
    grid = figure.add_gridspec(len(charts), len(ratios), width_ratios=ratios, hspace=0.06)
    for line, (heading, measure, rows, spokes) in enumerate(charts):
        is_gap = measure == _MEASURES["dad"]
        top = max(round(rows["value"].max(), 6), 1 if is_gap else 100)
        if len(spokes) >= _FEWEST_SPOKES:
            _draw_radar(figure.add_subplot(grid[line, 0]), rows, spokes, top)
        axes = figure.add_subplot(grid[line, -1], title=heading, ylabel=measure)
        few_ticks(axes)
        draw_dots(axes, rows, "spoke", spokes, models)
        top = np.fmax(top, rows["high"].max())
        axes.set_ylim(-0.04 * top, 1.04 * top)
    add_legend(figure, model_keys(models))
    return figure


def _draw_radar(axes: Axes, rows: pd.DataFrame, spokes: list[str], top: float) -> None:
    """Not on polar axes, whose labels collide with the rim. Zero is a small ring, not a point."""
    rings = MaxNLocator(4, steps=[1, 2, 2.5, 3, 4, 5, 10]).tick_values(0, top)
    angles = 2 * np.pi * np.arange(len(spokes) + 1) / len(spokes)
    directions = np.array([np.sin(angles), np.cos(angles)])

    def points(values: Any) -> np.ndarray:
        return directions * (0.12 + 0.88 * np.asarray(values) / rings[-1])

    for ring in rings:
        axes.plot(*points(ring), color=tint(0.15), linewidth=0.7, zorder=0)
    backing = {"facecolor": background(), "edgecolor": "none", "alpha": 0.8, "pad": 0.6}
    for ring in rings[::-2]:
        x, y = points(ring)[:, :2].mean(axis=1)
        axes.text(
            x,
            y,
            f"{ring:g}",
            size=text_size(6.5),
            color=CONTROL,
            ha="center",
            va="center",
            bbox=backing,
        )
    for spoke, (x, y) in zip(spokes, directions.T.round(6), strict=False):
        axes.plot([0, x], [0, y], color=tint(0.15), linewidth=0.7, zorder=0)
        across = ("right", "center", "left")[int(np.sign(x)) + 1]
        up = "center" if abs(y) < 0.6 else "bottom" if y > 0 else "top"
        axes.text(
            1.07 * x, 1.07 * y, group_label(spoke, 12), ha=across, va=up, fontsize=text_size(8)
        )
    any_measured = not rows["model"].map(is_published).all()
    for model, own in rows.groupby("model", sort=False):
        values = own.set_index("spoke")["value"].reindex([*spokes, spokes[0]])
        faint = any_measured and is_published(str(model))
        style = {**model_style(str(model)), "markersize": 4, "linewidth": 0.8 if faint else 1.3}
        axes.plot(*points(values), alpha=0.7 if faint else 1, **style)
    bottom = directions[1].min()
    axes.set(xlim=(-1.6, 1.6), ylim=(bottom - 0.05, 1.12), aspect="equal", xticks=[], yticks=[])
    axes.set_axis_off()


@themed
def groups_figure(
    results: pd.DataFrame, attributes: Sequence[str], title: str, *, caption: str = ""
) -> Figure | None:
    """Draw each group's accuracy (AutoTrust, Figures 9, 11 and 12).

    `results` comes from `Sources.results`. Each data set gets a panel for each of `attributes`,
    such as `driver_gender`. `caption` is added to the small print. Returns None if `results` has
    none of them.
    """
    rows = in_figures(results).dropna(subset="value")
    rows = rows[rows["attribute"].isin(attributes) & (rows["metric"] == "accuracy")]
    if rows.empty:
        return None
    models, panels = list(rows["model"].unique()), _by_panel(rows)
    group_width = max(0.9, 0.085 * panels["model"].nunique().max())
    width = 0.5 + max(panels["group"].nunique().max(), 2.5) * group_width
    per_row = max(int(12 / width), 1)
    figure, grid = panel_grid(len(panels), per_row, (width, 3.0), title, keys=len(models))
    for axes, (names, own) in zip(grid, panels, strict=True):
        present = [model for model in models if model in set(own["model"])]
        draw_dots(axes, own, "group", list(own["group"].unique()), present, joined=True)
        axes.set(ylim=(-3, 103), title=_panel_title(*names), ylabel="Accuracy (%)")
    add_legend(figure, model_keys(models))
    add_caption(figure, f"{autotrust_caption(rows)} {caption}")
    return figure


def gap_table(results: pd.DataFrame, task: str) -> pd.DataFrame:
    """Tabulate the gaps between groups for the `task` `ego_fairness` or `scene_fairness`.

    `results` comes from `Sources.results`. Returns a row for each `model`, `source`, `dataset` and
    `attribute`, in percent: `dad` (the best group's accuracy minus the worst's) with `dad_low` and
    `dad_high`; `control_dad`; and `wa` (the worst accuracy) with its `low`, `high` and `n`.
    """
    rows = in_figures(results)
    rows = rows[rows["task"] == task].set_index(["model", "source", *_PANEL])
    dad, worst, control = (rows[rows["metric"] == name] for name in ("dad", "wa", "control_dad"))
    table = dad[["value"]].rename(columns={"value": "dad"})
    table = table.assign(dad_low=dad["low"], dad_high=dad["high"], control_dad=control["value"])
    table = table.assign(wa=worst["value"], low=worst["low"], high=worst["high"], n=worst["n"])
    return table.dropna(subset=["dad", "wa"]).reset_index()


@themed
def tradeoff_figure(gaps: pd.DataFrame, title: str, *, caption: str = "") -> Figure | None:
    """Draw the worst accuracy against the gap between groups (AutoTrust, Figures 13 and 14).

    `gaps` comes from `gap_table`. `caption` is added to the small print. Returns None if `gaps` is
    empty.
    """
    if gaps.empty:
        return None
    panels, keys = _by_panel(gaps), model_keys(gaps["model"].unique())
    if gaps["control_dad"].notna().any():
        keys.append(
            legend_key("the control's DAD, at the model's worst accuracy", marker="|", ms=8)
        )
    per_row = 6 if len(panels) > 8 else 4
    size = (1.75, 1.9) if len(panels) > 8 else (2.3, 2.4)
    figure, grid = panel_grid(len(panels), per_row, size, title, keys=len(keys))
    # One scale for a data set: the gaps of a small sample would flatten those of a large one.
    extent = gaps[["dad", "dad_high", "control_dad"]].max(axis=1).groupby(gaps["dataset"]).max()
    for axes, ((dataset, attribute), own) in zip(grid, panels, strict=True):
        _draw_tradeoff(axes, own)
        most = max(extent[dataset], 1)
        axes.set(xlim=(1.08 * most, -0.08 * most), ylim=(-4, 104), yticks=[0, 50, 100])
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        axes.set_title(
            _panel_title(dataset, attribute, 22), fontsize=text_size(8.5, "axes.titlesize")
        )
        axes.set_xlabel("DAD (points)", fontsize=text_size(8))
    figure.supylabel("Worst accuracy (%)", fontsize=text_size(9))
    add_legend(figure, keys)
    sources = autotrust_caption(gaps, are_gaps=True)
    add_caption(figure, f"DAD grows to the left, so the top right is best. {sources} {caption}")
    return figure


def _by_panel(rows: pd.DataFrame) -> DataFrameGroupBy:
    """Every data set has its attributes in the same order."""
    ordered = rows.sort_values(_PANEL, key=lambda names: pd.Series(pd.factorize(names)[0]))
    return ordered.groupby(_PANEL, sort=False)


def _draw_tradeoff(axes: Axes, gaps: pd.DataFrame) -> None:
    for row in gaps.itertuples():
        style = model_style(row.model)
        x = [row.dad_low, row.dad_high, np.nan, row.dad, row.dad]
        y = [row.wa, row.wa, np.nan, row.low, row.high]
        axes.plot(x, y, color=style["color"], linewidth=0.8, alpha=0.6)
        axes.plot(row.dad, row.wa, zorder=3, **style)
    axes.plot(gaps["control_dad"], gaps["wa"], "|", color=CONTROL, markersize=8)


def _panel_title(dataset: object, attribute: object, width: int = 26) -> str:
    return f"{shorten(group_label(attribute, 99), width)}\n{shorten(dataset, width)}"
