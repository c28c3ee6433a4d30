"""Figures of the robustness notebook."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from drivetrust._imaging import CLEAN
from drivetrust.trust import ANSWERED
from drivetrust.views._figures._captions import sample_caption
from drivetrust.views._figures._panels import Pictures, add_model_legend, even_rows, key
from drivetrust.views._style import (
    CONTROL,
    add_caption,
    model_colour,
    model_marker,
    new_figure,
    short,
)

_PER_ROW = 3


def forms_figure(rows: pd.DataFrame, pictures: Pictures) -> Figure:
    """One question's picture under each corruption, with how the model fared."""
    shown = rows[(rows["condition"] == rows["pixels"]) & (rows["image_keys"] != "")]
    shown = shown[shown["outcome"] != "failed"]
    lines, _ = even_rows(len(shown), _PER_ROW)
    figure = new_figure(7.5, 0.7 + 1.65 * lines, "One question on every form of its image")
    grid = figure.subplots(lines, _PER_ROW, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, row in zip(grid.flat, shown.to_dict("records"), strict=False):
        picture = Image.fromarray(pictures(row["image_keys"])[0])
        picture.thumbnail((480, 480), Image.Resampling.NEAREST)  # Averaging would hide noise.
        axes.imshow(picture)
        axes.set_title(f"{short(row['condition'], 26)}: {row['outcome']}", fontsize=8.5)
    for row in shown.head(1).to_dict("records"):
        asked = short(row["question"], 200)
        add_caption(figure, f"{row['model']} on {row['dataset']}. {asked} Right: {row['answer']}.")
    return figure


def coverage_figure(table: pd.DataFrame) -> Figure:
    """Accuracy among answered questions against coverage, from `robustness.coverage`."""
    datasets = list(table["dataset"].unique())
    lines, columns = even_rows(len(datasets), _PER_ROW)
    title = "Allowed to abstain, how much is answered, and how well?"
    figure = new_figure(max(7.0, 1.8 + 2.9 * columns), 0.9 + 3.1 * lines, title)
    grid = figure.subplots(lines, columns, sharex=True, sharey=True, squeeze=False)
    for axes, dataset in zip(grid.flat, datasets, strict=False):
        _draw_overall_accuracy(axes)
        for model, own in table[table["dataset"] == dataset].groupby("model", sort=False):
            _draw_settings(axes, own, str(model))
        axes.set(title=short(dataset, 34), xlim=(-4, 108), ylim=(-9, 104), xlabel="Coverage (%)")
    for axes in grid.flat[max(len(datasets), 1) :]:
        axes.set_visible(False)
    for axes in grid[:, 0]:
        axes.set_ylabel("Accuracy among answered (%)")
    others = [
        key("other settings", marker="o", fillstyle="none"),
        key("nothing answered", marker="x"),
        key("share of all questions answered rightly", linestyle=":"),
    ]
    add_model_legend(figure, list(table["model"].unique()), others)
    sizes = sample_caption(table[table["measure"] == "coverage"])
    add_caption(figure, f"Filled: clean images. Upper right is better. {sizes}")
    return figure


def _draw_overall_accuracy(axes: Axes) -> None:
    for overall in (25, 50, 75):
        covered = np.linspace(overall, 100, 40)
        axes.plot(covered, 100 * overall / covered, ":", color=CONTROL, linewidth=0.8)
        axes.text(102, overall, f"{overall}%", color=CONTROL, fontsize=7, va="center")


def _draw_settings(axes: Axes, own: pd.DataFrame, model: str) -> None:
    colour = model_colour(model)
    x, y = (
        100 * own[own["measure"] == measure].set_index("setting")[["estimate", "low", "high"]]
        for measure in ("coverage", ANSWERED)
    )
    silent = y["estimate"].isna()
    axes.plot(x["estimate"][silent], [-5] * silent.sum(), "x", color=colour)
    style: dict[str, Any] = {"color": colour, "marker": model_marker(model), "linestyle": ""}
    axes.plot(x["estimate"], y["estimate"], fillstyle="none", **style)
    if CLEAN in x.index:
        across, up = x.loc[CLEAN], y.loc[CLEAN]
        axes.hlines(up["estimate"], across["low"], across["high"], color=colour, alpha=0.5)
        axes.vlines(across["estimate"], up["low"], up["high"], color=colour, alpha=0.5)
        axes.plot(across["estimate"], up["estimate"], markersize=7, **style)
