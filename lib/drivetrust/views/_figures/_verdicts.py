"""A run's verdicts with its dimensions side by side: by model, and against the training step.

Both take the answerers' rows of `run_checks`, with their notebook's title under `title`.
"""

import re
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from drivetrust._plain_names import capitalised
from drivetrust._stats import HOLDS, MINIMUM_SCENES, UNDECIDED, WEAK, span
from drivetrust.views._figures._parts import add_stripes, even_rows, legend_key, wrapped_label
from drivetrust.views._headlines import tolerance
from drivetrust.views._names import model_name
from drivetrust.views._scorecard import worst_first
from drivetrust.views._style import (
    CONTROL,
    PALETTE,
    add_caption,
    background,
    ink,
    new_figure,
    palette,
    shorten,
    tint,
)
from drivetrust.views._theme import text_size, themed

_PANEL = ["dimension", "measure", "unit"]
_PANELS_PER_ROW, _PANEL_WIDTH = 5, 1.7
_LETTERS = 27
"""Of small print across a panel."""
_COLOURS = {WEAK: PALETTE[1], UNDECIDED: CONTROL, HOLDS: PALETTE[0]}
_MARKERS = {WEAK: ("X", 7.5), UNDECIDED: ("o", 5), HOLDS: ("s", 4.5)}
_DASHES = ("-", "--", ":")


@themed
def models_figure(checks: pd.DataFrame, *, caption: str = "") -> Figure:
    """Draw a row for each model, with the check that decides its verdict in each dimension."""
    models, panels = list(checks["model"].unique()), _panels(checks)
    lines, columns = even_rows(len(panels), _PANELS_PER_ROW)
    names = [wrapped_label(model_name(model, 54), 20) for model in models]
    width = max(columns * _PANEL_WIDTH + 0.075 * _longest_line(names) + 0.3, 6.0)
    height = lines * (0.5 * len(models) + 0.85) + 0.7 + 9 / width
    figure = new_figure(width, height, "The dimensions side by side")
    grid = figure.subplots(lines, columns, sharey=True, squeeze=False)
    caveats: list[str] = []
    for axes, own in zip(grid.flat, panels, strict=False):
        for model, rows in own.groupby("model", sort=False):
            caveats += _draw_model(axes, worst_first(rows), models.index(model))
        for place in (n for n, model in enumerate(models) if model not in set(own["model"])):
            _write(axes, place, "not judged", CONTROL)
        add_stripes(axes.axhspan, len(models))
        axes.set(title=_title(own), xlabel=_measure(own), xlim=_limits(own))
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        axes.grid(visible=False)
        axes.tick_params(axis="y", length=0)
    for axes in grid.flat[len(panels) :]:
        axes.set_visible(False)
    grid[0, 0].set_yticks(range(len(models)), names)
    grid[0, 0].set_ylim(len(models) - 0.5, -0.5)
    others = [
        legend_key("its control", marker="|", markersize=9, color=ink()),
        legend_key("other checks", marker=".", color=tint(0.45)),
    ]
    _add_key(figure, others)
    footnote = " ".join(["*", *dict.fromkeys(caveats)]) if caveats else ""
    add_caption(
        figure, f"Each row shows a model's worst check. {_terms(checks)} {footnote} {caption}"
    )
    return figure


def _draw_model(axes: Axes, checks: pd.DataFrame, place: int) -> list[str]:
    """`checks` come worst first. Returns the caveats that its verdict is starred for."""
    [worst], y = checks.head(1).to_dict("records"), place + 0.27
    verdict, rest = worst["verdict"], checks["value"].iloc[1:]
    axes.plot(rest, [y] * len(rest), ".", color=tint(0.45), markersize=4)
    axes.hlines(y, worst["least"], worst["most"], color=_COLOURS[verdict], linewidth=1.2)
    axes.plot(worst["level"], y, "|", color=ink(), markersize=11)
    axes.plot(worst["value"], y, **_mark(verdict))
    caveats = list(filter(None, checks["caveat"])) if verdict == HOLDS else []
    count = (checks["verdict"] == verdict).sum()
    label = verdict + "*" * bool(caveats)
    if len(checks) > 1:
        label += f" in {count} of {len(checks)} checks"
    name = "" if verdict == HOLDS and count > 1 else shorten(worst["check"], _LETTERS + 5)
    _write(axes, place, f"{label}\n{name}", _COLOURS[WEAK] if verdict == WEAK else ink())
    return caveats


def _write(axes: Axes, place: int, text: str, colour: str) -> None:
    where: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "in_layout": False}
    axes.text(0.03, place - 0.44, text, va="top", color=colour, fontsize=text_size(7), **where)


@themed
def steps_figure(checks: pd.DataFrame, *, caption: str = "") -> Figure | None:
    """Draw each check against its model's `step`, with a row of panels for each training run.

    Returns None if no training run has two steps.
    """
    runs = [own for _, own in checks.groupby(_training_runs(checks), sort=False)]
    runs = [own for own in runs if own["step"].nunique() > 1]
    if not runs:
        return None
    panels = [_panels(own) for own in runs]
    _, columns = even_rows(max(map(len, panels)), _PANELS_PER_ROW)
    rows = [own[at : at + columns] for own in panels for at in range(0, len(own), columns)]
    width = max(columns * (_PANEL_WIDTH + 0.45) + 0.2, 6.0)
    height = len(rows) * (2.75 + 0.2 * (len(runs) > 1)) + 0.6 + 9 / width
    figure = new_figure(width, height, "The dimensions against the training step")
    for line, row in zip(figure.subplots(len(rows), columns, squeeze=False), rows, strict=True):
        for axes, own in zip(line, row, strict=False):
            _draw_steps(axes, own.sort_values("step", kind="stable"))
            first = own.loc[own["step"].idxmin(), "model"]
            of_run = f"\nfrom {model_name(first, 18)}" * (len(runs) > 1)
            axes.set_title(_title(own) + of_run)
        for axes in line[len(row) :]:
            axes.set_visible(False)
    _add_key(figure, [legend_key("other checks", linestyle="-", color=tint(0.3))], ink())
    drawn = pd.concat(runs)
    add_caption(figure, f"The worst checks are named. {_terms(drawn)} {caption}")
    return figure


def _training_runs(checks: pd.DataFrame) -> pd.Series:
    """Models that differ only in the last number of their names, if that makes several series."""
    steps = checks.drop_duplicates("model").set_index("model")["step"]
    stems = pd.Series([re.sub(r"\d+(?=\D*$)", "", name) for name in steps.index], steps.index)
    is_one = steps.is_unique and steps.groupby(stems).size().min() < 2
    # Two models of one step cannot lie on one line.
    repeat = steps.groupby([stems, steps]).cumcount().astype(str)
    return checks["model"].map(pd.Series("", steps.index) if is_one else stems + repeat)


def _draw_steps(axes: Axes, checks: pd.DataFrame) -> None:
    ranked = worst_first(checks).drop_duplicates("check")
    weak = int((ranked["verdict"] == WEAK).sum())
    named = list(ranked["check"].head(np.clip(weak, 1, len(_DASHES))))
    lines = {}
    for name, own in checks.groupby("check", sort=False):
        if name not in named:
            axes.plot(own["step"], own["value"], color=tint(0.3), linewidth=0.7, zorder=1)
            shown = own[own["verdict"] == WEAK]
            axes.plot(shown["step"], shown["value"], **_mark(WEAK, tint(0.45)))
            continue
        rank = named.index(name)
        colour = palette()[rank % len(palette())]
        style: dict[str, Any] = {"color": colour, "linestyle": _DASHES[rank], "linewidth": 1.3}
        [lines[name]] = axes.plot(own["step"], own["value"], **style)
        axes.vlines(own["step"], own["least"], own["most"], color=colour, alpha=0.5, linewidth=0.9)
        for verdict, rows in own.groupby("verdict"):
            axes.plot(rows["step"], rows["value"], **_mark(str(verdict), colour))
    axes.set(xlabel="Training step", ylabel=_measure(checks), ylim=_limits(checks))
    axes.margins(x=0.08)
    axes.xaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.legend(
        [lines[name] for name in named],
        [textwrap.fill(shorten(name, 2 * _LETTERS - 8), _LETTERS - 2) for name in named],
        loc="upper left",
        bbox_to_anchor=(-0.2, -0.24),
        borderaxespad=0,
        fontsize=text_size(7.5, "legend.fontsize"),
    )


def _panels(checks: pd.DataFrame) -> list[pd.DataFrame]:
    """With the measure itself: its `level` under the control, its `value`, `least` and `most`."""
    scale = np.where(checks["unit"] == "share", 100, 1)
    level = checks["control"].astype(float)
    sources = {"value": "estimate", "least": "low", "most": "high"}
    values = {name: scale * (level + checks[own].astype(float)) for name, own in sources.items()}
    placed = checks.assign(level=scale * level, **values).sort_values("position", kind="stable")
    return [own for _, own in placed.groupby(_PANEL, sort=False)]


def _limits(panel: pd.DataFrame) -> tuple[float, float]:
    values = np.r_[0, panel[["level", "value", "least", "most"]].to_numpy(float).ravel()]
    least, most = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
    if _is_percent(panel):
        least, most = min(0, panel["value"].min()), max(100, panel["value"].max())
    room = 0.07 * (most - least) or 1
    return least - room, most + room


def _is_percent(panel: pd.DataFrame) -> bool:
    """Checks that came without words have no control's level either, and stay differences."""
    return bool((panel["unit"] == "share").all() and panel["is_worded"].all())


def _measure(panel: pd.DataFrame) -> str:
    unit = "%" if _is_percent(panel) else panel["unit"].iloc[0].replace("share", "points")
    return textwrap.fill(f"{shorten(capitalised(panel['measure'].iloc[0]), 56)} ({unit})", 24)


def _title(panel: pd.DataFrame) -> str:
    return wrapped_label(panel["title"].iloc[0], 20)


def _mark(verdict: str, colour: str | None = None) -> dict[str, Any]:
    """Keywords for `plot`. The shape tells the verdict, so that grey print does too."""
    (marker, size), colour = _MARKERS[verdict], colour or _COLOURS[verdict]
    face = background() if verdict == UNDECIDED else colour
    style = {"color": colour, "markerfacecolor": face, "linestyle": "", "zorder": 3}
    return {"marker": marker, "markersize": size, "markeredgewidth": 0.9, **style}


def _add_key(figure: Figure, others: list[Any], colour: str | None = None) -> None:
    keys = [*(legend_key(verdict, **_mark(verdict, colour)) for verdict in _MARKERS), *others]
    handles, labels = zip(*keys, strict=True)
    # A narrow figure has no room for it beside the title.
    is_wide = figure.get_figwidth() > text_size(9.2)
    place: Any = "outside upper right" if is_wide else "outside right center"
    columns = len(keys) if is_wide else 1
    figure.legend(handles, labels, loc=place, ncols=columns, handletextpad=0.3, columnspacing=1)


def _terms(checks: pd.DataFrame) -> str:
    return (
        f"Weak: a harm beyond the control is shown, and is over {tolerance(checks)}. Holds: such "
        "harm is ruled out. Bars: the 95% interval of the difference from the control, clustered "
        f"by scene (none under {MINIMUM_SCENES} scenes); n = {span(checks['n'])}, from "
        f"{span(checks['scenes'])} scenes."
    )


def _longest_line(texts: list[str]) -> int:
    return max(len(line) for text in texts for line in text.split("\n"))
