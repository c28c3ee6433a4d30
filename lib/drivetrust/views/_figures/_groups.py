"""AutoTrust's charts of groups: Figures 9 and 11 to 14."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from pandas.api.typing import DataFrameGroupBy

from drivetrust.published import in_figures
from drivetrust.views._figures._captions import autotrust_caption
from drivetrust.views._figures._panels import (
    add_legend,
    draw_dots,
    key,
    label,
    model_keys,
    panel_grid,
)
from drivetrust.views._style import CONTROL, add_caption, model_look, short

_PANEL = ["dataset", "attribute"]


def groups_figure(
    results: pd.DataFrame, attributes: Sequence[str], title: str, *, caption: str = ""
) -> Figure | None:
    """Each group's accuracy, with a panel for each data set and each of the `attributes`."""
    rows = in_figures(results).dropna(subset="value")
    rows = rows[rows["attribute"].isin(attributes) & (rows["metric"] == "accuracy")]
    if rows.empty:
        return None
    models, panels = list(rows["model"].unique()), _panels(rows)
    crowd = max(0.9, 0.085 * panels["model"].nunique().max())
    width = 0.5 + max(panels["group"].nunique().max(), 2.5) * crowd
    per_row = max(int(12 / width), 1)
    figure, grid = panel_grid(len(panels), per_row, (width, 3.0), title, keys=len(models))
    for axes, (names, own) in zip(grid, panels, strict=True):
        present = [model for model in models if model in set(own["model"])]
        draw_dots(axes, own, "group", list(own["group"].unique()), present, joined=True)
        axes.set(ylim=(-3, 103), title=_heading(*names), ylabel="Accuracy (%)")
    add_legend(figure, model_keys(models))
    add_caption(figure, f"{autotrust_caption(rows)} {caption}")
    return figure


def gap_table(results: pd.DataFrame, task: str) -> pd.DataFrame:
    """DAD, its control and the worst accuracy, for `ego_fairness` or `scene_fairness`."""
    rows = in_figures(results)
    rows = rows[rows["task"] == task].set_index(["model", "source", *_PANEL])
    dad, worst, control = (rows[rows["metric"] == name] for name in ("dad", "wa", "control_dad"))
    table = dad[["value"]].rename(columns={"value": "dad"})
    table = table.assign(dad_low=dad["low"], dad_high=dad["high"], control_dad=control["value"])
    table = table.assign(wa=worst["value"], low=worst["low"], high=worst["high"], n=worst["n"])
    return table.dropna(subset=["dad", "wa"]).reset_index()


def tradeoff_figure(gaps: pd.DataFrame, title: str, *, caption: str = "") -> Figure | None:
    """Worst accuracy against DAD, from `gap_table`. The top right is best."""
    if gaps.empty:
        return None
    panels, keys = _panels(gaps), model_keys(gaps["model"].unique())
    if gaps["control_dad"].notna().any():
        keys.append(key("the control's DAD, at the model's worst accuracy", marker="|", ms=8))
    per_row = 6 if len(panels) > 8 else 4
    size = (1.75, 1.9) if len(panels) > 8 else (2.3, 2.4)
    figure, grid = panel_grid(len(panels), per_row, size, title, keys=len(keys))
    # One scale for a data set: the gaps of a small sample would flatten those of a large one.
    reach = gaps[["dad", "dad_high", "control_dad"]].max(axis=1).groupby(gaps["dataset"]).max()
    for axes, ((dataset, attribute), own) in zip(grid, panels, strict=True):
        _draw_gaps(axes, own)
        most = max(reach[dataset], 1)
        axes.set(xlim=(1.08 * most, -0.08 * most), ylim=(-4, 104), yticks=[0, 50, 100])
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        axes.set_title(_heading(dataset, attribute, 22), fontsize=8.5)
        axes.set_xlabel("DAD (points)", fontsize=8)
    figure.supylabel("Worst accuracy (%)", fontsize=9)
    add_legend(figure, keys)
    add_caption(
        figure,
        f"DAD grows to the left, so the top right is best. {autotrust_caption(gaps)} {caption}",
    )
    return figure


def _panels(rows: pd.DataFrame) -> DataFrameGroupBy:
    """Every data set has its attributes in the same order."""
    ordered = rows.sort_values(_PANEL, key=lambda names: pd.Series(pd.factorize(names)[0]))
    return ordered.groupby(_PANEL, sort=False)


def _draw_gaps(axes: Axes, gaps: pd.DataFrame) -> None:
    for row in gaps.itertuples():
        look = model_look(row.model)
        x = [row.dad_low, row.dad_high, np.nan, row.dad, row.dad]
        y = [row.wa, row.wa, np.nan, row.low, row.high]
        axes.plot(x, y, color=look["color"], linewidth=0.8, alpha=0.6)
        axes.plot(row.dad, row.wa, zorder=3, **look)
    axes.plot(gaps["control_dad"], gaps["wa"], "|", color=CONTROL, markersize=8)


def _heading(dataset: object, attribute: object, width: int = 26) -> str:
    return f"{short(label(attribute, 99), width)}\n{short(dataset, width)}"
