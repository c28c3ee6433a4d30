"""The three main findings of the audit of both papers."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from drivetrust.published import (
    ALPAMAYO_RUN,
    balanced_accuracies,
    clips,
    constant_answers,
    results,
    table,
    unrounded_fits,
)
from drivetrust.views._figures._parts import (
    add_legend,
    autotrust_caption,
    condition_markers,
    draw_dots,
    legend_key,
    model_keys,
    panel_grid,
)
from drivetrust.views._style import CONTROL, add_caption, ink, model_colour, model_style
from drivetrust.views._theme import text_size, themed


@themed
def constants_figure() -> Figure:
    """Draw the accuracies in AutoTrust's Table 5 beside those of answers that never change."""
    rows, constants = results().query("task == 'factuality_closed'"), constant_answers()
    models = list(rows["model"].unique())
    title = "Published accuracy beside a constant answer (AutoTrust, Table 5)"
    figure, [axes] = panel_grid(1, 1, (7.0, 3.4), title, keys=len(models) + 2)
    draw_dots(axes, rows, "dataset", list(constants["dataset"]), models)
    places, keys = np.arange(len(constants)), model_keys(models)
    lines: list[tuple[str, str, dict[str, Any]]] = [
        ("best_constant", "the best constant answer", {"color": ink(), "linestyle": "-"}),
        ("always_no_or_a", "always no, or A", {"color": CONTROL, "linestyle": ":"}),
    ]
    for column, text, style in lines:
        axes.hlines(constants[column], places - 0.46, places + 0.46, zorder=1, **style)
        keys.append(legend_key(text, **style))
    for place, answer in enumerate(constants["answer"]):
        axes.text(place, 2, f"best: {answer}", ha="center", fontsize=text_size(8))
    axes.set(ylim=(0, 90), ylabel="Accuracy on closed questions (%)")
    add_legend(figure, keys)
    add_caption(
        figure, f"{autotrust_caption(rows)} Constants are scored on the released question files."
    )
    return figure


@themed
def rounding_figure() -> Figure:
    """Draw histograms of the fit over means that round to Table 4 of "Lost in Fog".

    They show whether rounding could make the line a better fit than the quadratic.
    """
    import seaborn as sns

    grid, printed = unrounded_fits(), table("section 4.1", "linear").loc["noise", "r2"]
    title = "Could rounding favour the line? (Lost in Fog, Table 4, published)"
    figure, (left, right) = panel_grid(2, 2, (3.9, 2.6), title)
    marks = (("r2", printed, "printed"), ("delta_aic", 0, "as good as the line"))
    for axes, (column, value, text) in zip((left, right), marks, strict=True):
        colour = model_colour(ALPAMAYO_RUN["model"])
        sns.histplot(grid[column], bins=24, stat="percent", color=colour, alpha=0.5, lw=0, ax=axes)
        axes.axvline(value, color=ink())
        beside: dict[str, Any] = {
            "transform": axes.get_xaxis_transform(),
            "ha": "right",
            "va": "top",
        }
        axes.text(value, 0.98, f"{text} ", fontsize=text_size(8), **beside)
        axes.margins(y=0.15)
    left.set(xlabel="R² of the line", ylabel="Share of the candidates (%)")
    right.set(xlabel="ΔAIC of a + bσ² (lower is better)", ylabel="")
    add_caption(
        figure,
        f"{len(grid):,} evenly spaced sets of four means that round to the printed ones. This "
        "shows the effect of rounding, not of sampling.",
    )
    return figure


@themed
def balanced_accuracy_figure() -> Figure:
    """Draw the AUROCs in Table 7 of "Lost in Fog" against the alarm's balanced accuracies."""
    alarm = balanced_accuracies()
    markers = condition_markers(alarm.index.drop("all")) | {"all": "*"}
    title = "AUROC and balanced accuracy (Lost in Fog, Table 7)"
    figure, [axes] = panel_grid(1, 1, (4.0, 3.6), title, keys=len(markers))
    style = {**model_style(ALPAMAYO_RUN["model"]), "linestyle": "", "markersize": 7}
    for name, row in alarm.iterrows():
        axes.plot(row["balanced_accuracy"], row["auroc"], **{**style, "marker": markers[name]})
    axes.axline((alarm["auroc"].mean(),) * 2, slope=1, color=CONTROL, linewidth=0.8, zorder=1)
    axes.set(xlabel="(recall + 1 - FPR) / 2, recomputed", ylabel="AUROC, published")
    keys = [legend_key(name, **{**style, "marker": marker}) for name, marker in markers.items()]
    add_legend(figure, [*keys, legend_key("equality", linestyle="-", linewidth=0.8)])
    add_caption(figure, f"Published: n = {clips():,} for each condition; no intervals are printed.")
    return figure
