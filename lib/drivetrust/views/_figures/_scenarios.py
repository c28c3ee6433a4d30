"""Which scenarios suffer under which corruptions."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from drivetrust._stats import SIGNIFICANCE
from drivetrust.planning import POOLED
from drivetrust.views._figures._captions import plans_caption, sample_sizes
from drivetrust.views._figures._panels import draw_cells, panel_grid
from drivetrust.views._figures._plan_panels import heading, measure, of_study, studies, study_name
from drivetrust.views._style import add_caption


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
        _draw_added_error(axes, of_study(cells, study))
        axes.set_title(heading(study))
    add_caption(
        figure,
        "Scenarios are read from the clean explanations. A star marks p < 0.05, clustered by scene "
        "and Holm-corrected over the panel; the run's table has the intervals. "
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
        texts = rates.map(lambda rate: "" if np.isnan(rate) else f"{rate:.0%}").to_numpy()
        labels = [f"{s} ({errors[s]:.2f} m)" if s in errors else s for s in rates.index]
        draw_cells(axes, colormaps["Purples"](rates), texts, labels, rates.columns)
        axes.set_title(study_name(study))
    has_errors = len(measure(scenarios, "ade")) > 0
    add_caption(
        figure,
        f"{'In brackets: clean ADE. ' * has_errors}{sample_sizes(cells)}. The run's table has "
        "the intervals.",
    )
    return figure


def _draw_added_error(axes: Axes, cells: pd.DataFrame) -> None:
    rows, scenarios = pd.factorize(cells["scenario"])
    columns, conditions = pd.factorize(cells["condition"])
    values = np.full((len(scenarios), len(conditions)), np.nan)
    values[rows, columns] = cells["estimate"]
    reach = np.nanmax(np.abs(values))
    scale, decimals = ScalarMappable(Normalize(-reach, reach), "RdBu_r"), 2 if reach < 10 else 0
    texts = np.full(values.shape, "", object)
    texts[rows, columns] = [
        f"{value:z.{decimals}f}{'*' * (p < SIGNIFICANCE)}"
        for value, p in zip(cells["estimate"], cells["p_adjusted"], strict=True)
    ]
    clips = cells["n"].groupby(rows).max()
    labels = [f"{name} (n = {n})" for name, n in zip(scenarios, clips, strict=True)]
    draw_cells(axes, scale.to_rgba(values), texts, labels, conditions)
    axes.figure.colorbar(scale, ax=axes, label="ΔADE (m)", pad=0.02)
