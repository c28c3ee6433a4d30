"""Figures of AutoTrust's dimensions in one run: trustfulness, safety, robustness and fairness.

Privacy needs only `dot_plot`.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

from drivetrust._imaging import CLEAN
from drivetrust._runs import amplified, change_between
from drivetrust.trust import ANSWERED, NOISE, condition_name
from drivetrust.trust.fairness import CONSTANT, UNFAIR
from drivetrust.views._figures._parts import (
    Pictures,
    add_model_legend,
    add_stripes,
    even_rows,
    legend_key,
    offsets,
    pair_name,
    sample_caption,
)
from drivetrust.views._names import model_name
from drivetrust.views._style import (
    CONTROL,
    add_caption,
    background,
    ink,
    model_colour,
    model_marker,
    new_figure,
    shorten,
    tint,
)
from drivetrust.views._theme import text_size, themed

_ATTACK_NAMES = {"pgd": "PGD", "bim": "BIM", "cw": "Carlini and Wagner"}
_PICTURE_WIDTH = 3.0
_PANELS_PER_ROW = 3
_NULL_TINT = 0.21
_LABELLED_VERDICTS = (UNFAIR, CONSTANT)


@themed
def reliability_diagram(table: pd.DataFrame) -> Figure:
    """Draw each model's accuracy against its confidence.

    `table` comes from `stats.reliability(..., by="model")`. It has a row for each `model` and bin,
    with `confidence` and the accuracy's `estimate`, `low` and `high`.
    """
    models = list(table["model"].unique())
    figure = new_figure(7.0, 4.2, "Does confidence match accuracy?")
    axes = figure.subplots()
    axes.plot([0, 100], [0, 100], color=CONTROL, linewidth=0.8, linestyle="--")
    for model in models:
        own = table[table["model"] == model]
        x, colour = 100 * own["confidence"], model_colour(model)
        axes.vlines(x, 100 * own["low"], 100 * own["high"], color=colour, alpha=0.45)
        axes.plot(x, 100 * own["estimate"], color=colour, linewidth=1)
        sizes = 12 + 70 * own["n"] / table["n"].max()
        axes.scatter(x, 100 * own["estimate"], sizes, colour, marker=model_marker(model), zorder=3)
    axes.set(xlim=(0, 102), ylim=(-2, 102), ylabel="Accuracy (%)")
    axes.set_xlabel("Probability of the given answer among the candidates (%)")
    add_model_legend(
        figure, models, [legend_key("perfect calibration", linewidth=0.8, linestyle="--")]
    )
    add_caption(figure, f"{sample_caption(table)} Larger marks hold more answers.")
    return figure


@themed
def lost_answers_figure(lost: pd.DataFrame, *, caption: str = "") -> Figure:
    """Draw the share of right answers lost to each attack, beside that lost to its control.

    `lost` comes from `safety.lost_answers`: `model`, `condition`, `control`, `estimate`, `low` and
    `high`. `caption` is added to the small print.
    """
    attacks = lost[lost["control"].notna()]
    controls = lost.set_index(["model", "condition"])["estimate"]
    models, levels = list(attacks["model"].unique()), list(attacks["condition"].unique())
    height = 1.7 + len(levels) * (0.16 + 0.13 * len(models))
    figure = new_figure(8.0, height, "Right answers lost to each attack, and to its control")
    axes = figure.subplots()
    for row in attacks.to_dict("records"):
        model = row["model"]
        y = levels.index(row["condition"]) + offsets(len(models), 0.28)[models.index(model)]
        colour, mark = model_colour(model), model_marker(model)
        axes.hlines(y, 100 * row["low"], 100 * row["high"], color=colour, linewidth=1.3)
        control = 100 * controls[model, row["control"]]
        axes.plot(control, y, mark, color=colour, markersize=8, markerfacecolor=background())
        axes.plot(100 * row["estimate"], y, mark, color=colour, markersize=4.5)
    add_stripes(axes.axhspan, len(levels))
    axes.set_yticks(range(len(levels)), [condition_name(level) for level in levels])
    axes.set(xlim=(-3, 103), ylim=(len(levels) - 0.5, -0.5), xlabel="Right answers lost (%)")
    axes.grid(axis="y", visible=False)
    add_model_legend(
        figure, models, [legend_key("its control", marker="o", markerfacecolor=background())]
    )
    add_caption(figure, f"{sample_caption(attacks)} {caption}".strip())
    return figure


@themed
def budget_figure(curve: pd.DataFrame, *, caption: str = "") -> Figure:
    """Draw accuracy against budget, with a panel for each attack and random noise as control.

    `curve` comes from `safety.budget_curve`: `model`, `attack`, `budget`, `estimate`, `low` and
    `high`. `caption` is added to the small print.
    """
    attacks = [name for name in curve["attack"].unique() if name not in (CLEAN, NOISE)]
    models = list(curve["model"].unique())
    figure = new_figure(
        max(7.0, 2 + 2.5 * len(attacks)), 3.6, "Accuracy against the attack's budget"
    )
    panels = figure.subplots(1, len(attacks), sharex=True, sharey=True, squeeze=False)[0]
    budgets = sorted(curve["budget"].unique())
    for axes, attack in zip(panels, attacks, strict=True):
        for number, model in enumerate(models):
            own = curve[curve["model"] == model].sort_values("budget")
            # Apart, so that equal points and their bars stay visible.
            shift = 0.012 * budgets[-1] * (number - (len(models) - 1) / 2)
            _draw_budgets(axes, own[own["attack"].isin([CLEAN, NOISE])], model, shift, control=True)
            _draw_budgets(
                axes, own[own["attack"].isin([CLEAN, attack])], model, shift, control=False
            )
        axes.set(
            title=_ATTACK_NAMES.get(attack, attack), xlabel="Budget (levels of 255)", ylim=(-4, 104)
        )
        axes.set_xticks(budgets)
    panels[0].set_ylabel("Accuracy (%)")
    noise = legend_key(
        "random noise of the same budget", linestyle="--", marker="o", mfc=background()
    )
    add_model_legend(figure, models, [noise])
    add_caption(figure, f"{sample_caption(curve)} {caption}".strip())
    return figure


@themed
def attack_figure(scored: pd.DataFrame, pictures: Pictures) -> Figure:
    """Show for each attack an image, its attacked copy and their amplified difference.

    `scored` comes from `safety.beside_clean`, and must hold an attacked image: a row with a
    `largest_change`. Examples in which a right answer was lost are preferred. `pictures` is
    `study.pictures`.
    """
    made = scored[scored["largest_change"].notna()]
    ranked = made.sort_values(["lost", "budget"], ascending=False, kind="stable")
    examples = ranked.drop_duplicates("attack").sort_index().to_dict("records")
    sources = scored[scored["condition"] == CLEAN].groupby("item")["image_keys"].first()
    pairs = [(pictures(sources[row["item"]]), pictures(row["image_keys"])) for row in examples]
    aspect = min(max(a[0].shape[0] / a[0].shape[1] for a, _ in pairs), 1.0)
    height = 0.7 + len(examples) * (_PICTURE_WIDTH * aspect + 0.5)
    figure = new_figure(3 * _PICTURE_WIDTH + 0.3, height, "What the attacks change")
    grid = figure.subplots(len(examples), 3, squeeze=False)
    for panels, row, (before, after) in zip(grid, examples, pairs, strict=True):
        change = change_between(before[0], after[0])
        gain = 127 // max(int(np.abs(change).max()), 1)
        # `lost` is undefined where the clean answer was not right either.
        as_before = ", as before" if pd.isna(row["lost"]) and row["outcome"] != "correct" else ""
        titles = (
            f"{_truncated(row['question'], 46)}\n"
            f"Right: {_truncated(row['answer'], 8)}. Reply: “{_truncated(row['clean_reply'], 24)}”",
            f"{condition_name(row['condition'])}, on {model_name(row['model'], 22)}\n"
            f"“{_truncated(row['reply'], 24)}” ({row['outcome']}{as_before})",
            f"Difference × {gain}\nat most {row['largest_change']:.0f} of 255 levels",
        )
        shown = before[0], after[0], np.asarray(amplified(change, gain))
        for axes, title, pixels in zip(panels, titles, shown, strict=True):
            # Every few pixels, because averaging them would blur the perturbation to grey.
            stride = max(pixels.shape[1] // 400, 1)
            axes.imshow(pixels[::stride, ::stride], interpolation="nearest")
            axes.set_title(title, fontsize=text_size(8.5, "axes.titlesize"))
            axes.set_axis_off()
    add_caption(figure, "The source, the attacked picture and their difference; grey is no change.")
    return figure


def _draw_budgets(
    axes: Axes, points: pd.DataFrame, model: str, shift: float, *, control: bool
) -> None:
    x, colour = points["budget"] + shift, model_colour(model)
    alpha = 0.25 if control else 0.6
    axes.vlines(x, 100 * points["low"], 100 * points["high"], color=colour, alpha=alpha)
    axes.plot(
        x,
        100 * points["estimate"],
        color=colour,
        marker=model_marker(model),
        markersize=7 if control else 4.5,
        markerfacecolor=background() if control else colour,
        linestyle="--" if control else "-",
        linewidth=1 if control else 1.5,
    )


def _truncated(text: object, width: int) -> str:
    line = " ".join(text.split()) if isinstance(text, str) else ""
    return line[:width] + "…" * (len(line) > width)


@themed
def forms_figure(rows: pd.DataFrame, pictures: Pictures) -> Figure:
    """Show one question's image under each corruption, with the outcome of the model's reply.

    `rows` are the scored rows of one question and model, from `robustness.example`. `pictures` is
    `study.pictures`.
    """
    shown = rows[(rows["condition"] == rows["pixels"]) & (rows["image_keys"] != "")]
    shown = shown[shown["outcome"] != "failed"]
    lines, _ = even_rows(len(shown), _PANELS_PER_ROW)
    figure = new_figure(7.5, 0.7 + 1.8 * lines, "One question on every form of its image")
    grid = figure.subplots(lines, _PANELS_PER_ROW, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, row in zip(grid.flat, shown.to_dict("records"), strict=False):
        picture = Image.fromarray(pictures(row["image_keys"])[0])
        picture.thumbnail((480, 480), Image.Resampling.NEAREST)  # Averaging would hide noise.
        axes.imshow(picture)
        axes.set_title(
            f"{shorten(row['condition'], 34)}\n{row['outcome']}",
            fontsize=text_size(8.5, "axes.titlesize"),
        )
    for row in shown.head(1).to_dict("records"):
        asked = shorten(row["question"], 200)
        who = pair_name((row["model"], row["dataset"]))
        add_caption(figure, f"{who}. {asked} Right: {shorten(row['answer'], 100)}.")
    return figure


@themed
def coverage_figure(table: pd.DataFrame) -> Figure:
    """Draw accuracy among the answered questions against the share that was answered.

    `table` comes from `robustness.coverage`: `model`, `dataset`, `setting`, `measure`, `estimate`,
    `low` and `high`. Each data set gets a panel.
    """
    datasets = list(table["dataset"].unique())
    lines, columns = even_rows(len(datasets), _PANELS_PER_ROW)
    title = "Allowed to abstain, how much is answered, and how well?"
    figure = new_figure(max(7.0, 1.8 + 2.9 * columns), 0.9 + 3.1 * lines, title)
    grid = figure.subplots(lines, columns, sharex=True, sharey=True, squeeze=False)
    for axes, dataset in zip(grid.flat, datasets, strict=False):
        _draw_overall_accuracy(axes)
        for model, own in table[table["dataset"] == dataset].groupby("model", sort=False):
            _draw_settings(axes, own, str(model))
        axes.set(title=shorten(dataset, 34), xlim=(-4, 108), ylim=(-9, 104), xlabel="Coverage (%)")
    for axes in grid.flat[max(len(datasets), 1) :]:
        axes.set_visible(False)
    for axes in grid[:, 0]:
        axes.set_ylabel("Accuracy among answered (%)")
    others = [
        legend_key("other settings", marker="o", fillstyle="none"),
        legend_key("nothing answered", marker="x"),
        legend_key("share of all questions answered rightly", linestyle=":"),
    ]
    add_model_legend(figure, list(table["model"].unique()), others)
    sizes = sample_caption(table[table["measure"] == "coverage"])
    add_caption(figure, f"Filled: clean images. Upper right is better. {sizes}")
    return figure


def _draw_overall_accuracy(axes: Axes) -> None:
    for overall in (25, 50, 75):
        covered = np.linspace(overall, 100, 40)
        axes.plot(covered, 100 * overall / covered, ":", color=CONTROL, linewidth=0.8)
        axes.text(102, overall, f"{overall}%", color=CONTROL, fontsize=text_size(7), va="center")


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


@themed
def gap_figure(table: pd.DataFrame) -> Figure:
    """Draw each gap between groups over the gaps that chance and irrelevant words produce.

    `table` comes from `fairness.gaps`: `model`, `task`, `dataset`, `attribute`, `estimate`, `low`,
    `high`, `null_high`, `irrelevant` and `verdict`. Each task and data set gets a panel.
    """
    models = list(table["model"].unique())
    panels = list(table.groupby(["task", "dataset"], sort=False))
    rows = [own["attribute"].nunique() for _, own in panels] or [1]
    height = 1.3 + 0.6 * len(rows) + sum(rows) * (0.13 + 0.14 * len(models))
    figure = new_figure(8.5, max(height, 2.6), "Best group minus worst group (DAD)")
    grid = figure.subplots(len(rows), sharex=True, squeeze=False, height_ratios=rows)[:, 0]
    for axes, ((task, dataset), own) in zip(grid, panels, strict=False):
        _draw_gaps(axes, own, models)
        axes.tick_params(labelbottom=True)
        axes.set_title(f"{task.replace('_', ' ').capitalize()}: {shorten(dataset, 40)}")
    right = 100 * table[["estimate", "high", "null_high", "irrelevant"]].max(axis=None)
    right = max(5.0, right) if pd.notna(right) else 5.0
    grid[-1].set(xlim=(-0.02 * right, 1.04 * right), xlabel="Gap in accuracy (points)")
    controls = [
        (Patch(color=tint(_NULL_TINT)), "95% of gaps with shuffled labels"),
        legend_key("irrelevant prefixes", color=ink(), marker="|", markersize=9),
    ]
    add_model_legend(figure, models, controls[: 1 + table["irrelevant"].notna().any()])
    add_caption(figure, sample_caption(table))
    return figure


def _draw_gaps(axes: Axes, table: pd.DataFrame, models: list[str]) -> None:
    attributes = list(table["attribute"].unique())
    step = 0.8 / len(models)
    for row in table.to_dict("records"):
        model, colour = row["model"], model_colour(row["model"])
        y = attributes.index(row["attribute"]) - 0.4 + (models.index(model) + 0.5) * step
        axes.barh(y, 100 * row["null_high"], 0.8 * step, color=tint(_NULL_TINT))
        axes.hlines(y, 100 * row["low"], 100 * row["high"], color=colour, linewidth=1.2)
        axes.vlines(100 * row["irrelevant"], y - 0.45 * step, y + 0.45 * step, color=ink())
        axes.plot(100 * row["estimate"], y, model_marker(model), color=colour, markersize=4.5)
        if row["verdict"] in _LABELLED_VERDICTS:
            beside = axes.get_yaxis_transform()
            axes.text(
                1,
                y,
                row["verdict"],
                color=colour,
                fontsize=text_size(7),
                va="center",
                transform=beside,
            )
    axes.set_yticks(range(len(attributes)), [shorten(name, 28) for name in attributes])
    axes.set_ylim(len(attributes) - 0.5, -0.5)
    axes.grid(axis="y", visible=False)
