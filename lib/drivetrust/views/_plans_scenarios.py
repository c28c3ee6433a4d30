"""Which scenarios' explanations flip, beside how hard each scenario is."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from drivetrust.planning._measures import POOLED
from drivetrust.views._captions import plans_caption
from drivetrust.views._panels import panel_grid
from drivetrust.views._plan_panels import heading, measure, of_study, studies
from drivetrust.views._style import INK, add_caption, short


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
