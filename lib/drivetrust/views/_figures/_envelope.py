"""The operating envelope as one chart: scenarios down, and each corruption's levels across."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from drivetrust._stats import UNDEFINED
from drivetrust.planning.monitors import CAVEAT, EXCEEDS, HOLDS, HOLDS_ALONE, UNPROVEN
from drivetrust.views._figures._panels import draw_cells
from drivetrust.views._figures._plan_panels import of_study, studies, study_name
from drivetrust.views._style import add_caption, new_figure, short

_VERDICTS = {
    HOLDS: ("#0072B2", "holds, with 95%\nconfidence for the\nwhole chart"),
    HOLDS_ALONE: ("#A9D6F0", "would hold if only this\ncorruption and scenario\nwere asked about"),
    UNPROVEN: ("#EEEEEE", "unproven"),
    EXCEEDS: ("#F2B48A", "mean over the limit"),
}
_MOST_SCENARIOS = 30


def envelope_figure(cells: pd.DataFrame) -> Figure | None:
    """From `planner_envelope` or `answerer_envelope`, with a panel for each model and data set."""
    parts = [of_study(cells, study) for study in studies(cells)]
    if not parts:
        return None
    heights = [0.25 * min(part["scenario"].nunique(), _MOST_SCENARIOS) + 1.2 for part in parts]
    width = max(0.42 * cells["condition"].nunique() + 4.2, 7.5)
    title = f"Operating envelope: {cells['requirement'].iloc[0]}"
    figure = new_figure(width, max(sum(heights), 2.0) + 1.0, title)
    grid = figure.subplots(len(parts), squeeze=False, height_ratios=heights)
    for axes, part in zip(grid.flat, parts, strict=True):
        _draw(axes, part)
    keys = [Patch(facecolor=colour, label=text) for colour, text in _VERDICTS.values()]
    figure.legend(handles=keys, loc="outside right center", fontsize=8, labelspacing=1)
    starred = "* A trial failed, so no claim is made. " if cells["failed"].any() else ""
    add_caption(
        figure,
        f"Numbers are means over scenes (unit: {', '.join(cells['unit'].unique())}; counts in "
        "brackets). A level holds only if every milder one does; nothing is claimed between "
        f"levels. {starred}{CAVEAT}",
    )
    return figure


def _draw(axes: Axes, cells: pd.DataFrame) -> None:
    scenes = cells.groupby("scenario", sort=False)["scenes"].max().head(_MOST_SCENARIOS)
    cells = cells[cells["scenario"].isin(scenes.index)]
    ladders = cells.drop_duplicates("condition")
    row, column = scenes.index.get_loc, pd.Index(ladders["condition"]).get_loc
    colours = np.ones((len(scenes), len(ladders), 3))
    texts = np.full(colours.shape[:2], "", object)
    for cell in cells.itertuples():
        y, x = row(cell.scenario), column(cell.condition)
        colours[y, x] = to_rgb(_VERDICTS[cell.verdict][0])
        digits = 2 if abs(cell.mean) < 10 else 0
        mean = UNDEFINED if np.isnan(cell.mean) else f"{cell.mean:z.{digits}f}"
        texts[y, x] = mean + "*" * bool(cell.failed)
    labels = [f"{short(name, 22)} ({count})" for name, count in scenes.items()]
    draw_cells(axes, colours, texts, labels, ladders["condition"])
    for start in np.flatnonzero(ladders["level"] == 1)[1:]:
        axes.axvline(start - 0.5, color="white", linewidth=5)
    if len(scenes) > 1:
        axes.axhline(0.5, color="white", linewidth=3)
    axes.set_title(study_name(*studies(cells)))
