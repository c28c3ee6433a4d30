"""Figures of adversarial attacks."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drivetrust._imaging import CLEAN
from drivetrust._runs import amplified, change_between
from drivetrust.trust import NOISE, condition_name
from drivetrust.views._figures._captions import sample_caption
from drivetrust.views._figures._panels import Pictures, add_model_legend, add_stripes, key, offsets
from drivetrust.views._style import add_caption, model_colour, model_marker, new_figure, short

_NAMES = {"pgd": "PGD", "bim": "BIM", "cw": "Carlini and Wagner"}
_PICTURE_WIDTH = 3.0


def lost_answers_figure(lost: pd.DataFrame, *, caption: str = "") -> Figure:
    """Right answers lost to each attack and to its control, from `safety.lost_answers`."""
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
        axes.plot(control, y, mark, color=colour, markersize=8, markerfacecolor="white")
        axes.plot(100 * row["estimate"], y, mark, color=colour, markersize=4.5)
    add_stripes(axes.axhspan, len(levels))
    axes.set_yticks(range(len(levels)), [condition_name(level) for level in levels])
    axes.set(xlim=(-3, 103), ylim=(len(levels) - 0.5, -0.5), xlabel="Right answers lost (%)")
    axes.grid(axis="y", visible=False)
    add_model_legend(figure, models, [key("its control", marker="o", markerfacecolor="white")])
    add_caption(figure, f"{sample_caption(attacks)} {caption}".strip())
    return figure


def budget_figure(curve: pd.DataFrame, *, caption: str = "") -> Figure:
    """Accuracy against budget, beside random noise, from `safety.budget_curve`."""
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
            _draw(axes, own[own["attack"].isin([CLEAN, NOISE])], model, shift, control=True)
            _draw(axes, own[own["attack"].isin([CLEAN, attack])], model, shift, control=False)
        axes.set(title=_NAMES.get(attack, attack), xlabel="Budget (levels of 255)", ylim=(-4, 104))
        axes.set_xticks(budgets)
    panels[0].set_ylabel("Accuracy (%)")
    noise = key("random noise of the same budget", linestyle="--", marker="o", mfc="white")
    add_model_legend(figure, models, [noise])
    add_caption(figure, f"{sample_caption(curve)} {caption}".strip())
    return figure


def attack_figure(scored: pd.DataFrame, pictures: Pictures) -> Figure:
    """For each attack: a source, its attacked PNG, and their difference amplified."""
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
            f"{_start(row['question'], 46)}\n"
            f"Right: {_start(row['answer'], 8)}. Reply: “{_start(row['clean_reply'], 24)}”",
            f"{condition_name(row['condition'])}, on {short(row['model'], 22)}\n"
            f"“{_start(row['reply'], 24)}” ({row['outcome']}{as_before})",
            f"Difference × {gain}\nat most {row['largest_change']:.0f} of 255 levels",
        )
        shown = before[0], after[0], np.asarray(amplified(change, gain))
        for axes, title, pixels in zip(panels, titles, shown, strict=True):
            # Every few pixels, because averaging them would blur the perturbation to grey.
            stride = max(pixels.shape[1] // 400, 1)
            axes.imshow(pixels[::stride, ::stride], interpolation="nearest")
            axes.set_title(title, fontsize=8.5)
            axes.set_axis_off()
    add_caption(figure, "The source, the attacked picture and their difference; grey is no change.")
    return figure


def _draw(axes: Axes, points: pd.DataFrame, model: str, shift: float, *, control: bool) -> None:
    x, colour = points["budget"] + shift, model_colour(model)
    alpha = 0.25 if control else 0.6
    axes.vlines(x, 100 * points["low"], 100 * points["high"], color=colour, alpha=alpha)
    axes.plot(
        x,
        100 * points["estimate"],
        color=colour,
        marker=model_marker(model),
        markersize=7 if control else 4.5,
        markerfacecolor="white" if control else colour,
        linestyle="--" if control else "-",
        linewidth=1 if control else 1.5,
    )


def _start(text: object, width: int) -> str:
    line = " ".join(text.split()) if isinstance(text, str) else ""
    return line[:width] + "…" * (len(line) > width)
