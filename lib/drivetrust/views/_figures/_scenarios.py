"""Which scenarios suffer under which corruptions."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drivetrust.planning._measures import POOLED
from drivetrust.stats._wording import SIGNIFICANCE
from drivetrust.views._figures._captions import plans_caption
from drivetrust.views._figures._panels import panel_grid
from drivetrust.views._figures._plan_panels import heading, measure, of_study, studies
from drivetrust.views._style import INK, add_caption, short


def scenario_figure(scenarios: pd.DataFrame, *, caption: str = "") -> Figure | None:
    """Figure 3 of "Lost in Fog": ΔADE by scenario and condition."""
    cells = measure(scenarios, "delta_ade")
    cells = cells[cells["condition"] != POOLED]
    drawn = studies(cells[cells["estimate"] != 0])
    if not drawn:
        return None
    size = (2.7 + 0.48 * cells["condition"].nunique(), 1.3 + 0.3 * cells["scenario"].nunique())
    title = "Added error by scenario (Lost in Fog, Figure 3)"
    figure, grid = panel_grid(len(drawn), 2 if size[0] < 8 else 1, size, title)
    for axes, study in zip(grid, drawn, strict=True):
        _draw_cells(axes, of_study(cells, study))
        axes.set_title(heading(study))
    add_caption(
        figure,
        "Scenarios are read from the clean explanations. A star marks p < 0.05, clustered by scene "
        "and Holm-corrected over the panel; the run's table has each cell's interval. "
        f"{plans_caption(cells, intervals=False)} {caption}",
    )
    return figure


def scenario_flips_figure(scenarios: pd.DataFrame) -> Figure | None:
    """A heat map of the flip rate by scenario and condition, with each scenario's clean ADE."""
    cells = measure(scenarios, "flip_rate")
    cells = cells[cells["condition"] != POOLED]
    if cells.empty:
        return None
    size = (3.2 + 0.48 * cells["condition"].nunique(), 1.3 + 0.3 * cells["scenario"].nunique())
    figure, grid = panel_grid(len(studies(cells)), 1, size, "Explanations that flip, by scenario")
    for axes, study in zip(grid, studies(cells), strict=True):
        own = of_study(cells, study).astype({"scenario": str})
        rates = own.pivot_table("estimate", "scenario", "condition", sort=False)
        errors = of_study(measure(scenarios, "ade"), study).set_index("scenario")["estimate"]
        axes.imshow(rates, cmap="Purples", vmin=0, vmax=1, aspect="auto")
        for (row, column), rate in np.ndenumerate(rates):
            text, colour = "" if np.isnan(rate) else f"{rate:.0%}", "white" if rate > 0.6 else INK
            axes.text(column, row, text, ha="center", va="center", fontsize=8, color=colour)
        labels = [f"{s} ({errors[s]:.2f} m)" if s in errors else s for s in rates.index]
        names = [short(name, 20) for name in rates.columns]
        axes.set_yticks(range(len(labels)), labels)
        axes.set_xticks(range(len(names)), names, rotation=35, ha="right")
        axes.grid(visible=False)
        axes.set_title(heading(study))
    add_caption(
        figure,
        "In brackets: clean ADE, where true paths are known. The run's table has each cell's "
        f"interval. {plans_caption(cells)}",
    )
    return figure


def _draw_cells(axes: Axes, cells: pd.DataFrame) -> None:
    rows, scenarios = pd.factorize(cells["scenario"])
    columns, conditions = pd.factorize(cells["condition"])
    values = np.full((len(scenarios), len(conditions)), np.nan)
    values[rows, columns] = cells["estimate"]
    reach = np.nanmax(np.abs(values))
    mesh = axes.pcolormesh(values, cmap="RdBu_r", vmin=-reach, vmax=reach)
    decimals = 2 if reach < 10 else 0
    for row, column, cell in zip(rows, columns, cells.itertuples(), strict=True):
        text = f"{cell.estimate:z.{decimals}f}{'*' if cell.p_adjusted < SIGNIFICANCE else ''}"
        colour = "white" if abs(cell.estimate) > 0.6 * reach else INK
        place: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False}
        axes.text(column + 0.5, row + 0.5, text, color=colour, fontsize=7.5, **place)
    clips = cells["n"].groupby(rows).max()
    labels = [f"{name} (n = {n})" for name, n in zip(scenarios, clips, strict=True)]
    axes.set_yticks(np.arange(len(scenarios)) + 0.5, labels, fontsize=8)
    slanted: dict[str, Any] = {
        "rotation": 35,
        "ha": "right",
        "rotation_mode": "anchor",
        "fontsize": 8,
    }
    axes.set_xticks(np.arange(len(conditions)) + 0.5, [short(c, 20) for c in conditions], **slanted)
    axes.invert_yaxis()
    axes.grid(visible=False)
    axes.figure.colorbar(mesh, ax=axes, label="ΔADE (m)", pad=0.02)
