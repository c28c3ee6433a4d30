"""What corruptions and defences do to a planner, each beside its control."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from drivetrust._imaging import CLEAN
from drivetrust.planning import POOLED, STUDY
from drivetrust.views._figures._captions import sample_caption
from drivetrust.views._figures._plan_panels import L2_UNITS, study_name
from drivetrust.views._style import CONTROL, INK, add_caption, model_colour, new_figure

_FLOOR = "clean, reseeded"
_CHANGES = {
    "delta_ade": "ΔADE (m)",
    "flip_rate": "Explanations that flip",
    "mean_l2": "Mean L2 deviation (m)",
}


def degradation_figure(
    conditions: pd.DataFrame,
    floor: pd.DataFrame,
    blackout: pd.DataFrame,
) -> Figure | None:
    """Table 3's changes from clean, between those of another seed and of no picture at all."""
    parts = [conditions[conditions["condition"] != CLEAN].assign(control=False)]
    for name, control in [(_FLOOR, floor), ("blackout", blackout)]:
        if name not in set(conditions["condition"]):
            parts.append(control.assign(condition=name, control=True))
    table = pd.concat([part for part in parts if len(part)] or parts)
    table = table[table["measure"].isin(_CHANGES) & table["estimate"].notna()]
    if table.empty:
        return None
    studies = list(table.groupby(STUDY, observed=True, sort=False))
    measures = [name for name in _CHANGES if name in set(table["measure"])]
    height = len(studies) * (0.22 * table["condition"].nunique() + 0.9) + 0.7
    figure = new_figure(1.5 + 2.8 * max(len(measures), 2), height, "Change from the clean plan")
    grid = figure.subplots(len(studies), len(measures), squeeze=False, sharey="row")
    for line, ((model, dataset), rows) in zip(grid, studies, strict=True):
        labels = list(rows["condition"].unique())
        line[0].set_title(study_name((model, dataset)))
        for axes, measure in zip(line, measures, strict=True):
            own = rows[rows["measure"] == measure]
            for control, points in own.groupby("control"):
                places = points["condition"].map(labels.index).to_numpy(float)
                _draw_points(axes, points, places, CONTROL if control else model_colour(model))
            _finish_axes(axes, labels, _CHANGES[measure], own.empty)
            if measure == "flip_rate":
                axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    add_caption(figure, f"Grey: controls. {sample_caption(table)} {L2_UNITS}")
    return figure


def severity_figure(severities: pd.DataFrame) -> Figure | None:
    """The defences' pooled gain by severity, as the paper takes it and from a repeat."""
    if severities.empty:
        return None
    table = severities[(severities["defence"] == POOLED) & (severities["measure"] == "gain")]
    table = table.dropna(subset="estimate").sort_values("severity", kind="stable")
    if table.empty:
        return None
    studies = list(table.groupby(STUDY, observed=True, sort=False))
    figure = new_figure(7.5, 2.0 * len(studies) + 0.8, "What defences gain, by severity")
    labels = list(table["severity"].unique())
    grid = figure.subplots(len(studies), squeeze=False)[:, 0]
    for axes, ((model, dataset), rows) in zip(grid, studies, strict=True):
        for source, points in rows.groupby("severity_from", observed=True, sort=False):
            biased = source == "same run"
            places = np.array([labels.index(s) for s in points["severity"]]) + 0.15 - 0.3 * biased
            label = f"{source} (the paper)" if biased else source
            _draw_points(axes, points, places, CONTROL if biased else model_colour(model), label)
        _finish_axes(axes, labels, "L2 deviation removed (m)", False)
        axes.set_title(study_name((model, dataset)))
        axes.legend(title="Severity from", loc="center left", bbox_to_anchor=(1, 0.5))
    add_caption(figure, f"All defences pooled. {sample_caption(table)} {L2_UNITS}")
    return figure


def _draw_points(
    axes: Axes, points: pd.DataFrame, places: np.ndarray, colour: str, label: str | None = None
) -> None:
    axes.hlines(places, points["low"], points["high"], color=colour)
    axes.plot(points["estimate"], places, "o", color=colour, markersize=4.5, label=label)


def _finish_axes(axes: Axes, labels: list[str], measure: str, undefined: bool) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel=measure, ylim=(len(labels) - 0.5, -0.5))
    if undefined:
        axes.set_xticks([])
        axes.text(0.5, 0.5, "undefined", ha="center", color=CONTROL, transform=axes.transAxes)
    else:
        axes.axvline(0, color=INK, linewidth=0.6)
