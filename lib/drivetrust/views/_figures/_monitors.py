"""Monitors at work and as detectors, and the long tables of the monitors notebook as dots."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from drivetrust._imaging import CLEAN
from drivetrust._stats import MINIMUM_SCENES, UNDEFINED
from drivetrust.planning import STUDY
from drivetrust.planning.monitors import BASELINE, HELD_OUT, PAIRED, SCORE
from drivetrust.views._figures._captions import sample_sizes
from drivetrust.views._figures._estimates import dot_plot
from drivetrust.views._figures._panels import Pictures, add_legend, draw_cells, key, panel_grid
from drivetrust.views._figures._plan_panels import measure, of_study, studies, study_name
from drivetrust.views._style import CONTROL, INK, PALETTE, add_caption, new_figure, short

_MOST_MOMENTS = 4
_MOST_GROUPS = 24


def sequence_figure(watched: pd.DataFrame, pictures: Pictures) -> Figure | None:
    """The first sequence, clean and under the condition that moved its plans most."""
    usable = watched[~watched["failed"]]
    if usable.empty:
        return None
    first = usable.iloc[0]
    rows = usable[(usable["model"] == first["model"]) & (usable["sequence"] == first["sequence"])]
    worst = rows["l2"].fillna(0).groupby(rows["condition"]).max().drop(CLEAN, errors="ignore")
    conditions = list(dict.fromkeys([CLEAN, *worst.nlargest(1).index]))
    times = sorted(rows["since_onset"].unique())[:_MOST_MOMENTS]
    scores = [column for column in rows if column.startswith(SCORE)]
    title = f"What the monitors see: {short(first['model'])}, {short(first['sequence'])}"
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
        axes.set_title(f"{short(row['condition'], 18)}, +{row['since_onset']:g} s{moved}", size=9)
        said = row["explanation"] if isinstance(row["explanation"], str) else ""
        known = row[scores].dropna().items()
        values = ", ".join(
            f"{n.removeprefix(SCORE)} {v:.2f}".replace(" ", "\xa0") for n, v in known
        )
        text = f"{textwrap.fill(short(said, 100), 52)}\n\n{textwrap.fill(values, 52)}"
        below.text(0, 1, text, va="top", fontsize=7, in_layout=False)
    add_caption(
        figure, "Times count from the onset. Under each frame: the explanation, and the scores."
    )
    return figure


def curves_figure(curves: pd.DataFrame, table: pd.DataFrame) -> Figure | None:
    """ROC and precision-recall curves, in a row for each planner, data set and event."""
    curves = curves.dropna(subset="recall")
    arms = list(curves.groupby([*STUDY, "event"], sort=False))
    if not arms:
        return None
    looks = _looks(list(curves["monitor"].unique()))
    unseen = ", on families held out" * bool((curves["families"] == HELD_OUT).all())
    title = f"Monitors as detectors{unseen}"
    figure, grid = panel_grid(2 * len(arms), 2, (3.5, 3.0), title, keys=len(looks))
    for roc, pr, ((model, dataset, event), rows) in zip(grid[::2], grid[1::2], arms, strict=True):
        roc.plot([0, 1], [0, 1], color="#CCCCCC", linewidth=0.8)
        rates = of_study(measure(table, "event_rate"), (model, dataset))
        chance = rates.loc[rates["event"] == event, "estimate"].iloc[0]
        pr.axhline(chance, color="#CCCCCC", linewidth=0.8)
        for monitor, curve in rows.groupby("monitor", sort=False):
            roc.plot(np.r_[0, curve["x"]], np.r_[0, curve["recall"]], **looks[monitor])
            pr.plot(curve["x"], curve["precision"], **looks[monitor])
        roc.set(title=f"Event: {event}", xlabel="False-positive rate", ylabel="Recall")
        pr.set(title=study_name((short(model, 22), short(dataset, 14))), ylim=(0, 1.03))
        pr.set(xlabel="Recall", ylabel="Precision")
    add_legend(figure, [key(name, **{"linestyle": "-", **look}) for name, look in looks.items()])
    areas = measure(table, "auroc")
    add_caption(
        figure,
        f"Corrupted moments of the test scenes: {sample_sizes(areas)}. The tables hold the "
        "intervals. Pale lines: chance. The paired alarm needs the clean frame, and no car could "
        "run it.",
    )
    return figure


def breakdown_figure(table: pd.DataFrame, column: str) -> Figure | None:
    """Each monitor's AUROC in each group of `monitor_breakdown`, as a coloured grid."""
    areas = measure(table[table["event"] == "deviation"], "auroc")
    parts = [of_study(areas, study) for study in studies(areas)]
    if not parts:
        return None
    width = max(0.55 * min(areas[column].nunique(), _MOST_GROUPS) + 2.5, 7.0)
    height = len(parts) * (0.24 * areas["monitor"].nunique() + 1.1) + 0.8
    figure = new_figure(width, height, f"AUROC for deviation, by {column}")
    for axes, part in zip(figure.subplots(len(parts), squeeze=False).flat, parts, strict=True):
        grid = part.pivot(index="monitor", columns=column, values="estimate")
        grid = grid.loc[part["monitor"].unique(), part[column].unique()[:_MOST_GROUPS]]
        texts = grid.map(lambda area: UNDEFINED if np.isnan(area) else f"{area:.2f}").to_numpy()
        # A strong colour would pass a few scenes' luck off as a result.
        scenes = part.pivot(index="monitor", columns=column, values="scenes").reindex_like(grid)
        shades = grid.where(scenes >= MINIMUM_SCENES, 0.5).fillna(0.5).to_numpy(float)
        colours = colormaps["RdBu"](0.5 + (shades - 0.5) / 1.2)
        draw_cells(axes, colours, texts, [short(name, 24) for name in grid.index], grid.columns)
        axes.set_title(study_name(*studies(part)))
    add_caption(
        figure,
        f"0.5 is chance. {sample_sizes(areas)}. A cell of under {MINIMUM_SCENES} scenes has no "
        "colour, and no interval in the table. Groups where the event occurs always or never are "
        "left out.",
    )
    return figure


def measures_figure(
    table: pd.DataFrame,
    measures: Mapping[str, str],
    *,
    row: str,
    title: str,
    xlabel: str,
) -> Figure | None:
    """A panel of dots for each of `measures`, under its label."""
    if table.empty:
        return None
    rows = pd.concat([measure(table, name).assign(panel=text) for name, text in measures.items()])
    if rows.empty:
        return None
    data = ", ".join(short(name, 24) for name in rows["dataset"].unique())
    if rows["dataset"].nunique() > 1:
        rows = rows.assign(panel=rows["panel"] + ": " + rows["dataset"])
    return dot_plot(
        rows,
        row=row,
        panel="panel",
        title=title,
        xlabel=xlabel,
        percent=False,
        difference=True,
        caption=f"Data: {data}.",
    )


def _looks(monitors: list[str]) -> dict[str, dict[str, Any]]:
    """The two forms of a monitor share a colour, and that on the words is dashed."""
    kinds = list(dict.fromkeys(name.partition(":")[0] for name in monitors))
    colours = [colour for colour in PALETTE if colour != "#000000"]
    looks: dict[str, dict[str, Any]] = {
        name: {
            "color": colours[kinds.index(name.partition(":")[0]) % len(colours)],
            "linestyle": "--" if name.endswith(": words") else "-",
            "linewidth": 1.2,
        }
        for name in monitors
    }
    references = {
        BASELINE: {"color": CONTROL, "linewidth": 2.2},
        PAIRED: {"color": INK, "linestyle": ":", "linewidth": 2.2},
    }
    return {name: references.get(name, look) for name, look in looks.items()}
