"""Runtime monitors, at work and as detectors, and the operating envelope."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from drivetrust._imaging import CLEAN
from drivetrust._stats import MINIMUM_SCENES, UNDEFINED
from drivetrust.planning import MODEL_DATASET
from drivetrust.planning.monitors import (
    BASELINE,
    CAVEAT,
    EXCEEDS,
    HELD_OUT,
    HOLDS,
    HOLDS_ALONE,
    PAIRED,
    SCORE,
    UNPROVEN,
)
from drivetrust.views._figures._parts import (
    Pictures,
    add_legend,
    as_grid,
    draw_heat_map,
    legend_key,
    of_pair,
    pair_name,
    pairs,
    panel_grid,
    rows_of,
    sample_sizes,
)
from drivetrust.views._names import model_name
from drivetrust.views._style import (
    CONTROL,
    add_caption,
    background,
    ink,
    new_figure,
    palette,
    shorten,
    tint,
)
from drivetrust.views._theme import text_size, themed

_MOST_MOMENTS = 4
_MOST_GROUPS = 24
_VERDICTS = {
    HOLDS: ("#0072B2", "holds, with 95%\nconfidence for the\nwhole chart"),
    HOLDS_ALONE: ("#A9D6F0", "would hold if only this\ncorruption and scenario\nwere asked about"),
    UNPROVEN: ("#EEEEEE", "unproven"),
    EXCEEDS: ("#F2B48A", "mean over the limit"),
}
_MOST_SCENARIOS = 30


@themed
def sequence_figure(watched: pd.DataFrame, pictures: Pictures) -> Figure | None:
    """Show the first sequence's frames, explanations and monitor scores.

    It is shown clean, and under the condition that moved its plans most. `watched` comes from
    `ClipStudy.watch`. `pictures` is `study.pictures`. Returns None if every row failed.
    """
    usable = watched[~watched["failed"]]
    if usable.empty:
        return None
    first = usable.iloc[0]
    rows = usable[(usable["model"] == first["model"]) & (usable["sequence"] == first["sequence"])]
    worst = rows["l2"].fillna(0).groupby(rows["condition"]).max().drop(CLEAN, errors="ignore")
    conditions = list(dict.fromkeys([CLEAN, *worst.nlargest(1).index]))
    times = sorted(rows["since_onset"].unique())[:_MOST_MOMENTS]
    scores = [column for column in rows if column.startswith(SCORE)]
    title = f"What the monitors see: {model_name(first['model'], 40)}, {shorten(first['sequence'])}"
    heights = [1.9, 0.5 + 0.07 * len(scores)] * len(conditions)
    figure = new_figure(max(3.1 * len(times), 7.5), sum(heights) + 1.2, title)
    grid = figure.subplots(len(heights), len(times), squeeze=False, height_ratios=heights)
    for axes in grid.flat:
        axes.set_axis_off()
    for _, row in rows[rows["condition"].isin(conditions)].iterrows():
        if row["since_onset"] not in times:
            continue
        line, place = 2 * conditions.index(row["condition"]), times.index(row["since_onset"])
        axes, below = grid[line : line + 2, place]
        axes.imshow(pictures(row["image_keys"])[0])
        axes.set_anchor("W")
        moved = "" if row["condition"] == CLEAN else f", L2 {row['l2']:.1f} m"
        axes.set_title(
            f"{shorten(row['condition'], 24)}, +{row['since_onset']:g} s{moved}",
            size=text_size(9, "axes.titlesize"),
        )
        said = row["explanation"] if isinstance(row["explanation"], str) else ""
        known = row[scores].dropna().items()
        values = ", ".join(
            f"{n.removeprefix(SCORE)} {v:.2f}".replace(" ", "\xa0") for n, v in known
        )
        text = f"{textwrap.fill(shorten(said, 100), 52)}\n\n{textwrap.fill(values, 52)}"
        below.text(0, 1, text, va="top", fontsize=text_size(7), in_layout=False)
    add_caption(
        figure, "Times count from the onset. Under each frame: the explanation, and the scores."
    )
    return figure


@themed
def curves_figure(curves: pd.DataFrame, table: pd.DataFrame) -> Figure | None:
    """Draw the monitors' ROC and precision-recall curves for each planner, data set and event.

    The tables come from `monitors.monitor_curves` and `monitors.monitor_table`. Returns None if no
    curve is defined.
    """
    curves = curves.dropna(subset="recall")
    panel_rows = list(curves.groupby([*MODEL_DATASET, "event"], sort=False))
    if not panel_rows:
        return None
    styles = _monitor_styles(list(curves["monitor"].unique()))
    unseen = ", on families held out" * bool((curves["families"] == HELD_OUT).all())
    title = f"Monitors as detectors{unseen}"
    figure, grid = panel_grid(2 * len(panel_rows), 2, (3.5, 3.0), title, keys=len(styles))
    for roc, pr, ((model, dataset, event), rows) in zip(
        grid[::2], grid[1::2], panel_rows, strict=True
    ):
        roc.plot([0, 1], [0, 1], color=tint(0.23), linewidth=0.8)
        rates = of_pair(rows_of(table, "event_rate"), (model, dataset))
        chance = rates.loc[rates["event"] == event, "estimate"].iloc[0]
        pr.axhline(chance, color=tint(0.23), linewidth=0.8)
        for monitor, curve in rows.groupby("monitor", sort=False):
            roc.plot(np.r_[0, curve["x"]], np.r_[0, curve["recall"]], **styles[monitor])
            pr.plot(curve["x"], curve["precision"], **styles[monitor])
        roc.set(title=f"Event: {event}", xlabel="False-positive rate", ylabel="Recall")
        pr.set(title=pair_name((model, dataset), widths=(22, 14)), ylim=(0, 1.03))
        pr.set(xlabel="Recall", ylabel="Precision")
    add_legend(
        figure, [legend_key(name, **{"linestyle": "-", **style}) for name, style in styles.items()]
    )
    areas = rows_of(table, "auroc")
    add_caption(
        figure,
        f"Corrupted moments of the test scenes: {sample_sizes(areas)}. The tables hold the "
        "intervals. Pale lines: chance. The paired alarm needs the clean frame, and no car could "
        "run it.",
    )
    return figure


@themed
def breakdown_figure(table: pd.DataFrame, column: str) -> Figure | None:
    """Draw a heat map of each monitor's AUROC for deviations, in each group of `column`.

    `table` comes from `monitors.monitor_breakdown(..., by=column)`. At most 24 groups are drawn.
    Returns None if no AUROC is defined.
    """
    areas = rows_of(table[table["event"] == "deviation"], "auroc")
    parts = [of_pair(areas, pair) for pair in pairs(areas)]
    if not parts:
        return None
    width = max(0.55 * min(areas[column].nunique(), _MOST_GROUPS) + 2.5, 7.0)
    height = len(parts) * (0.24 * areas["monitor"].nunique() + 1.1) + 0.8
    figure = new_figure(width, height, f"AUROC for deviation, by {column}")
    for axes, part in zip(figure.subplots(len(parts), squeeze=False).flat, parts, strict=True):
        grid = as_grid(part, "monitor", column, "estimate").iloc[:, :_MOST_GROUPS]
        texts = grid.map(lambda area: UNDEFINED if np.isnan(area) else f"{area:.2f}")
        # With few scenes the value is mostly luck, so the cell gets the neutral colour of chance.
        scenes = as_grid(part, "monitor", column, "scenes").iloc[:, :_MOST_GROUPS]
        shades = grid.where(scenes >= MINIMUM_SCENES, 0.5).rename(lambda name: shorten(name, 24))
        draw_heat_map(axes, shades, texts, cmap="RdBu", vmin=-0.1, vmax=1.1)
        axes.set_title(pair_name(*pairs(part)))
    add_caption(
        figure,
        f"0.5 is chance. {sample_sizes(areas)}. A cell of under {MINIMUM_SCENES} scenes has no "
        "colour, and no interval in the table. Groups where the event occurs always or never are "
        "left out.",
    )
    return figure


def _monitor_styles(monitors: list[str]) -> dict[str, dict[str, Any]]:
    """A monitor and its variant on the explanation, which is dashed, share a colour."""
    kinds = list(dict.fromkeys(name.partition(":")[0] for name in monitors))
    colours = [colour for colour in palette() if colour != "#000000"] or [ink()]
    styles: dict[str, dict[str, Any]] = {
        name: {
            "color": colours[kinds.index(name.partition(":")[0]) % len(colours)],
            "linestyle": "--" if name.endswith(": words") else "-",
            "linewidth": 1.2,
        }
        for name in monitors
    }
    references = {
        BASELINE: {"color": CONTROL, "linewidth": 2.2},
        PAIRED: {"color": ink(), "linestyle": ":", "linewidth": 2.2},
    }
    return {name: references.get(name, style) for name, style in styles.items()}


@themed
def envelope_figure(cells: pd.DataFrame) -> Figure | None:
    """Draw a heat map of where a requirement holds, by scenario and level of corruption.

    `cells` comes from `monitors.planner_envelope` or `monitors.answerer_envelope`. A cell shows its
    `mean` in the colour of its `verdict`. Each model and data set gets a panel, of at most 30
    scenarios. Returns None if `cells` is empty.
    """
    parts = [of_pair(cells, pair) for pair in pairs(cells)]
    if not parts:
        return None
    heights = [0.25 * min(part["scenario"].nunique(), _MOST_SCENARIOS) + 1.2 for part in parts]
    width = max(0.42 * cells["condition"].nunique() + 4.2, 7.5)
    title = f"Operating envelope: {cells['requirement'].iloc[0]}"
    figure = new_figure(width, max(sum(heights), 2.0) + 1.0, title)
    grid = figure.subplots(len(parts), squeeze=False, height_ratios=heights)
    for axes, part in zip(grid.flat, parts, strict=True):
        _draw_envelope(axes, part)
    keys = [Patch(facecolor=colour, label=text) for colour, text in _VERDICTS.values()]
    figure.legend(handles=keys, loc="outside right center", labelspacing=1)
    starred = "* A trial failed, so no claim is made. " if cells["failed"].any() else ""
    add_caption(
        figure,
        f"Numbers are means over scenes (unit: {', '.join(cells['unit'].unique())}; counts in "
        "brackets). A level holds only if every milder one does; nothing is claimed between "
        f"levels. {starred}{CAVEAT}",
    )
    return figure


def _draw_envelope(axes: Axes, cells: pd.DataFrame) -> None:
    scenes = cells.groupby("scenario", sort=False)["scenes"].max().head(_MOST_SCENARIOS)
    cells = cells[cells["scenario"].isin(scenes.index)]
    cells = cells.assign(
        code=pd.Index(list(_VERDICTS)).get_indexer(cells["verdict"]),
        text=[_mean_text(cell.mean) + "*" * bool(cell.failed) for cell in cells.itertuples()],
    )
    codes, texts = (as_grid(cells, "scenario", "condition", name) for name in ("code", "text"))
    codes = codes.rename(lambda name: f"{shorten(name, 22)} ({scenes[name]})")
    colours = [colour for colour, _ in _VERDICTS.values()]
    draw_heat_map(axes, codes, texts, cmap=colours, vmin=-0.5, vmax=len(colours) - 0.5)
    # Gaps set the corruptions apart, and the row of all scenarios from the others.
    for start in np.flatnonzero(cells.drop_duplicates("condition")["level"] == 1)[1:]:
        axes.axvline(start, color=background(), linewidth=5)
    if len(scenes) > 1:
        axes.axhline(1, color=background(), linewidth=3)
    axes.set_title(pair_name(*pairs(cells)))


def _mean_text(mean: float) -> str:
    return UNDEFINED if np.isnan(mean) else f"{mean:z.{2 if abs(mean) < 10 else 0}f}"
