"""What the reference planner learns from, and how its training went."""

import math
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from drivetrust._data import Clip, in_frame, projections
from drivetrust.views._style import add_caption, model_colour, new_figure
from drivetrust.views._theme import text_size, themed

_COLUMNS = 5
_PATH_COLOUR = "#00E5FF"
_LOSSES = {
    "words": "Explanation (cross-entropy a word)",
    "actions": "Actions (smooth L1)",
    "path": "Path (ADE, m)",
}


@themed
def lesson_figure(clips: Sequence[Clip]) -> Figure:
    """Show each clip's present frame, with the expert's path and words.

    `clips` are rendered clips, whose `columns` hold a `scenario` and a `reason`.
    """
    lines = math.ceil(len(clips) / _COLUMNS)
    figure = new_figure(10, 0.6 + 1.85 * lines, "What the expert sees, does and says")
    grid = figure.subplots(lines, _COLUMNS, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, clip in zip(grid.flat, clips, strict=False):
        frame = clip.frames[0][-1].load()
        height, width = frame.shape[:2]
        axes.imshow(frame, extent=(0, 1, 1, 0), aspect=height / width)
        axes.autoscale(False)
        projection = np.reshape(projections(clip, (width, height)) or [], (3, 3))
        axes.plot(*in_frame(np.asarray(clip.truth), projection).T, color=_PATH_COLOUR)
        axes.set_title(
            f"{clip.columns['scenario'].replace('_', ' ')}; command: {clip.command}",
            size=text_size(7, "axes.titlesize"),
        )
        words = textwrap.fill(clip.columns["reason"], 32)
        axes.text(0, -0.04, words, transform=axes.transAxes, va="top", size=text_size(7.5))
    add_caption(figure, "Rendered training clips. The line is the next 6.4 s; no planner sees it.")
    return figure


@themed
def loss_figure(losses: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw each training loss against the epoch, in a panel of its own.

    `losses` maps a planner's name to a frame with a row for each epoch, and any of the columns
    `words`, `actions` and `path`.
    """
    figure = new_figure(9, 3, "Training losses")
    for axes, (name, title) in zip(figure.subplots(1, len(_LOSSES)), _LOSSES.items(), strict=True):
        for planner, table in losses.items():
            if name in table:
                axes.plot(table[name], marker=".", color=model_colour(planner), label=planner)
        axes.set(title=title, xlabel="epoch", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.legend()
    add_caption(
        figure,
        "Means over the rendered training clips. Here the reference planner is given the expert's "
        "words and partly noised actions, so its path loss is not its error as a planner.",
    )
    return figure
