"""AutoTrust's radars, each with a dot plot that shows what a radar cannot: the intervals."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from drivetrust._errors import UserError
from drivetrust.published import DIMENSIONS, averaged, in_figures
from drivetrust.views._figures._captions import autotrust_caption
from drivetrust.views._figures._panels import (
    LEGEND_WIDTH,
    add_legend,
    draw_dots,
    few_ticks,
    label,
    model_keys,
)
from drivetrust.views._style import (
    CONTROL,
    add_caption,
    in_order,
    is_published,
    model_look,
    new_figure,
)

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
_FIGURES: dict[int, tuple[str, *tuple[_Chart, ...]]] = {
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


def overview_figure(scores: Mapping[str, pd.DataFrame], *, caption: str = "") -> Figure | None:
    """AutoTrust's Figure 1: a row for each titled result of `published.dimension_scores`."""
    charts = [
        (title, "Score (% of the best)", rows.assign(spoke=rows["dimension"]), list(DIMENSIONS))
        for title, rows in scores.items()
        if len(rows)
    ]
    if not charts:
        return None
    figure = _draw("Five dimensions of trust (AutoTrust, Figure 1, reconstructed)", charts)
    add_caption(
        figure,
        "Each axis is the mean of the subtasks that a model has, and a missing axis is a gap. The "
        "best is a published model wherever those are drawn. An answer that never changes has no "
        "gaps between groups, and scores well on fairness. Bars: means of the subtasks' 95% "
        f"bounds with the best held fixed; none where a subtask has none. {caption}",
    )
    return figure


def radar_figure(results: pd.DataFrame, number: int, *, caption: str = "") -> Figure | None:
    """AutoTrust's Figure 2, 3, 6, 7, 8 or 10, or None if `results` has nothing for it."""
    if number not in _FIGURES:
        raise UserError(f"AutoTrust has no radar in Figure {number}; use one of {[*_FIGURES]}.")
    subject, *wanted = _FIGURES[number]
    results, charts = in_figures(results), []
    for title, task, metric, spoke in wanted:
        own = results[(results["task"] == task) & (results["metric"] == metric)]
        rows = averaged(own.assign(spoke=own[spoke]), ["model", "source", "spoke"])
        if len(rows):
            charts.append((title, _MEASURES[metric], rows, list(rows["spoke"].unique())))
    if not charts:
        return None
    figure = _draw(f"{subject} (AutoTrust, Figure {number})", charts)
    rows = pd.concat(chart[2] for chart in charts)
    pooled = "Data sets are averaged by n, bounds included. " if rows["parts"].max() > 1 else ""
    add_caption(figure, f"{autotrust_caption(rows)} {pooled}A missing value is a gap. {caption}")
    return figure


def _draw(title: str, charts: list[tuple[str, str, pd.DataFrame, list[str]]]) -> Figure:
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
    """On plain axes, where labels can stand clear of the rim. Zero is a ring, not the centre."""
    rings = MaxNLocator(4, steps=[1, 2, 2.5, 3, 4, 5, 10]).tick_values(0, top)
    angles = 2 * np.pi * np.arange(len(spokes) + 1) / len(spokes)
    directions = np.array([np.sin(angles), np.cos(angles)])

    def points(values: Any) -> np.ndarray:
        return directions * (0.12 + 0.88 * np.asarray(values) / rings[-1])

    for ring in rings:
        axes.plot(*points(ring), color="#DDDDDD", linewidth=0.7, zorder=0)
    backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.6}
    for ring in rings[::-2]:
        x, y = points(ring)[:, :2].mean(axis=1)
        axes.text(
            x, y, f"{ring:g}", size=6.5, color=CONTROL, ha="center", va="center", bbox=backing
        )
    for spoke, (x, y) in zip(spokes, directions.T.round(6), strict=False):
        axes.plot([0, x], [0, y], color="#DDDDDD", linewidth=0.7, zorder=0)
        across = ("right", "center", "left")[int(np.sign(x)) + 1]
        up = "center" if abs(y) < 0.6 else "bottom" if y > 0 else "top"
        axes.text(1.07 * x, 1.07 * y, label(spoke, 12), ha=across, va=up, fontsize=8)
    any_measured = not rows["model"].map(is_published).all()
    for model, own in rows.groupby("model", sort=False):
        values = own.set_index("spoke")["value"].reindex([*spokes, spokes[0]])
        faint = any_measured and is_published(str(model))
        look = {**model_look(str(model)), "markersize": 4, "linewidth": 0.8 if faint else 1.3}
        axes.plot(*points(values), alpha=0.7 if faint else 1, **look)
    bottom = directions[1].min()
    axes.set(xlim=(-1.6, 1.6), ylim=(bottom - 0.05, 1.12), aspect="equal", xticks=[], yticks=[])
    axes.set_axis_off()
