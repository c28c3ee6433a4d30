"""The failure rate against each condition, in its own unit."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator, PercentFormatter

from drivetrust.planning.limits import CONFIRM, FAILS_THERE, HOLDS_THERE, SEARCH
from drivetrust.views._figures._parts import (
    add_legend,
    legend_key,
    of_pair,
    pair_name,
    pairs,
    panel_grid,
)
from drivetrust.views._style import CONTROL, add_caption, background, ink
from drivetrust.views._theme import themed

_ZONES = {HOLDS_THERE: "#009e73", FAILS_THERE: "#d55e00"}
_PARTS = {SEARCH: "search scenes", CONFIRM: "confirming scenes"}


@themed
def limits_figure(levels: pd.DataFrame) -> Figure | None:
    """Draw the rate of failures against each condition, and the zones that are shown.

    `levels` is the result of `limits.level_table`. Returns None if no level has a rate.
    """
    if levels.empty or (levels := levels[(levels["position"] >= 0) & (levels["n"] > 0)]).empty:
        return None
    panels = [
        (pair, rows)
        for pair in pairs(levels)
        for _, rows in of_pair(levels, pair).groupby("triggering_condition", sort=False)
    ]
    is_one = len(pairs(levels)) == 1
    title = f"Where it breaks: {pair_name(panels[0][0])}" if is_one else "Where they break"
    per_row = levels["triggering_condition"].nunique()
    per_row = 2 if is_one and per_row == 4 else min(per_row, 4)
    figure, grid = panel_grid(len(panels), per_row, (3.4, 2.5), title, keys=5)
    for axes, (pair, rows) in zip(grid, panels, strict=True):
        _draw_sweep(axes, rows.sort_values("position"))
        if not is_one:
            axes.set_title(pair_name(pair))
    keys = [legend_key(_PARTS[part], **_style(part)) for part in levels["part"].unique()]
    keys.append(legend_key("the requirement", linestyle="--"))
    zones = (zone for zone in _ZONES if zone in set(levels["zone"]))
    add_legend(figure, keys + [(Patch(color=_ZONES[zone], alpha=0.18), zone) for zone in zones])
    add_caption(
        figure,
        "Severity rises to the right, and the scale of the rate is stretched near zero. Bars are "
        "95% intervals, clustered by scene. A failed call is drawn as a failure. Unshaded levels "
        "are undecided.",
    )
    return figure


def _style(part: str) -> dict[str, Any]:
    colour = CONTROL if part == SEARCH else ink()
    face = background() if part == SEARCH else colour
    return {"color": colour, "marker": "o", "markersize": 3.5, "markerfacecolor": face}


def _draw_sweep(axes: Axes, rows: pd.DataFrame) -> None:
    first, mildest, severest = rows.iloc[0], rows["level"].iloc[0], rows["level"].iloc[-1]
    for part, own in rows.sort_values("part", ascending=False, kind="stable").groupby(
        "part", sort=False
    ):
        line = "-" if part == SEARCH else ""
        axes.plot(own["level"], own["estimate"], linestyle=line, linewidth=0.8, **_style(part))
        if part == CONFIRM:
            axes.vlines(own["level"], own["low"], own["high"], color=ink(), linewidth=0.7)
    for zone, own in rows[rows["zone"].isin(list(_ZONES))].groupby("zone"):
        axes.axvspan(*own["level"].iloc[[0, -1]], color=_ZONES[zone], alpha=0.18, linewidth=1)
    axes.axhline(first["margin"], color=CONTROL, linestyle="--", linewidth=1)
    if first["level_unit"] == "m":
        axes.set_xscale("log")
        ticks = np.outer(10.0 ** np.arange(5), [1, 3]).ravel()
        ticks = np.r_[severest, ticks[(ticks >= 1.4 * severest) & (ticks <= mildest)]]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
    if severest < mildest:
        axes.invert_xaxis()
    # On a linear scale a limit of 5% and all that is near it would be squeezed against the axis.
    axes.set_yscale("function", functions=(_signed_root, _signed_square))
    axes.set_yticks(sorted({0, first["margin"], 0.25, 0.5, 1}))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=None))
    name, unit = first["triggering_condition"], first["level_unit"]
    axes.set(
        ylim=(-0.002, 1.08),
        xlabel=name[0].upper() + name[1:] + f" ({unit})" * bool(unit),
        ylabel="Failures",
    )


def _signed_root(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.sqrt(np.abs(values))


def _signed_square(values: np.ndarray) -> np.ndarray:
    """Not a lambda, which `figure_key` cannot pickle: every run would draw the figure again."""
    return values * np.abs(values)
