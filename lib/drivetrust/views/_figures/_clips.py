"""One clip as a planner saw it, with its paths drawn into the frames and from above."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drivetrust._data import in_frame
from drivetrust._imaging import Pixels
from drivetrust._runs import Sample
from drivetrust.planning import STANDARD
from drivetrust.views._card_pictures import array_in
from drivetrust.views._figures._panels import Pictures
from drivetrust.views._style import INK, PALETTE, add_caption, new_figure

_WIDTH = 10.0
_TRUTH_IN_FRAME = "#FFFFFF"


def clip_figure(rows: pd.DataFrame, pictures: Pictures) -> Figure | None:
    """The cameras of each plan of one clip, and all their paths from above."""
    plans = rows.to_dict("records")
    if not plans:
        return None
    frames = [_frames(plan, pictures) for plan in plans]
    cameras = max(map(len, frames))
    lines = math.ceil(cameras / 3)
    columns = math.ceil(cameras / lines) if cameras else 1
    aspect = next((own[0].shape[0] / own[0].shape[1] for own in frames if own), 0)
    left = 4.6 if columns == 1 else 7.2
    heights = [0.5 if cameras else 1.2, *[left / columns * aspect] * lines] * len(plans)
    figure = new_figure(left + 2.8, max(sum(heights) + 0.8, 3.6), _title(plans[0]))
    grid = figure.add_gridspec(1, 2, width_ratios=[left, 2.4])
    stack = grid[0].subgridspec(len(heights), columns, height_ratios=heights, hspace=0, wspace=0)
    for index, (plan, own) in enumerate(zip(plans, frames, strict=True)):
        colour, top = PALETTE[index % len(PALETTE)], index * (lines + 1)
        axes = figure.add_subplot(stack[top, :])
        axes.set_axis_off()
        heading = _heading(plan, int(14 * left), 2 if cameras else 6)
        axes.text(0, 0, heading, va="bottom", fontsize=8.5, color=colour, in_layout=False)
        for camera, frame in enumerate(own):
            line, column = divmod(camera, columns)
            axes = figure.add_subplot(stack[top + 1 + line, column])
            _draw_frame(axes, frame, plan, camera, colour)
    _draw_from_above(figure.add_subplot(grid[1]), plans)
    add_caption(figure, _caption(plans[0], cameras > 0))
    return figure


def conditions_figure(rows: pd.DataFrame, pictures: Pictures) -> Figure | None:
    """The front camera of one clip under each condition, and what one planner made of it."""
    speakers_first = rows.sort_values("explanation", key=pd.isna, kind="stable")
    plans = rows[rows["model"].isin(speakers_first["model"].head(1))].to_dict("records")
    shown = [(plan, own) for plan in plans if (own := _frames(plan, pictures))]
    if not shown:
        return None
    columns = min(len(shown), 3)
    lines = math.ceil(len(shown) / columns)
    front = _front_camera(plans[0])
    height, width = shown[0][1][front].shape[:2]
    figure = new_figure(
        _WIDTH * max(columns, 2) / 3,
        lines * (_WIDTH / 3 * height / width + 0.55) + 0.6,
        _title(plans[0]),
    )
    for index, (plan, own) in enumerate(shown, 1):
        axes = figure.add_subplot(lines, columns, index)
        _draw_frame(axes, own[front], plan, front, PALETTE[index > 1])
        axes.set_title(_heading(plan, 50, 2), fontsize=8)
    add_caption(figure, _caption(plans[0], True))
    return figure


def _frames(plan: Sample, pictures: Pictures) -> Sequence[Pixels]:
    try:
        return pictures(plan["image_keys"]) if isinstance(plan.get("image_keys"), str) else []
    except Exception:
        return []  # A frame that cannot be made failed its trial too, whose row has the error.


def _front_camera(plan: Sample) -> int:
    names = [name.lower() for name in plan["cameras"]]
    ahead = ["front" in name and "left" not in name and "right" not in name for name in names]
    return int(np.argmax(ahead))


def _draw_frame(axes: Axes, frame: Pixels, plan: Sample, camera: int, colour: str) -> None:
    height, width = frame.shape[:2]
    axes.imshow(frame, extent=(0, 1, 1, 0), aspect=height / width)
    axes.set_axis_off()
    axes.set_anchor("NW")
    axes.autoscale(False)
    if len(plan["cameras"]) > 1:
        box = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1.5}
        axes.text(0.01, 0.02, plan["cameras"][camera], va="top", fontsize=7, bbox=box)
    projections = array_in(plan, "projections")
    if projections is None:
        return
    looks = [("trajectory", colour, "-", 3.5), ("truth", _TRUTH_IN_FRAME, "--", 1.5)]
    for column, ink, line, weight in looks:
        if (path := array_in(plan, column)) is not None:
            x, y = in_frame(path, projections.reshape(-1, 3, 3)[camera]).T
            axes.plot(x, y, line, color=ink, linewidth=weight)


def _draw_from_above(axes: Axes, plans: list[Sample]) -> None:
    paths = [
        (array_in(plan, "trajectory"), _name(plan), PALETTE[index % len(PALETTE)], "-")
        for index, plan in enumerate(plans)
    ]
    for path, label, colour, line in [*paths, (array_in(plans[0], "truth"), "true", INK, "--")]:
        if path is not None:
            x, y = np.vstack([(0, 0), path[:, :2]]).T
            axes.plot(y, x, line, color=colour, label=label, marker="o", markevery=[-1], ms=4)
    axes.plot(0, 0, "^", color=INK)
    axes.set_aspect("equal", adjustable="datalim")
    axes.invert_xaxis()
    axes.set(title="From above", xlabel="left (m)", ylabel="forward (m)")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=7.5, loc="best")


def _title(plan: Sample) -> str:
    return f"{plan['model']} on {plan['item']}"


def _name(plan: Sample) -> str:
    variant = plan.get("variant", STANDARD)
    return plan["condition"] + ("" if variant == STANDARD else f", {variant}")


def _heading(plan: Sample, width: int, lines: int) -> str:
    facts = [_name(plan)]
    if pd.notna(plan.get("ade")):
        facts.append(f"ADE {plan['ade']:.2f} m")
    if plan.get("l2", 0) > 0:
        facts.append(f"L2 {plan['l2']:.1f} m")
    if isinstance(plan.get("error"), str):
        facts.append("no path")
    said = plan["explanation"] if isinstance(plan["explanation"], str) else plan.get("error")
    text = (
        textwrap.wrap(said, width, max_lines=lines, placeholder="…")
        if isinstance(said, str)
        else []
    )
    return "\n".join([" · ".join(facts), *text])


def _caption(plan: Sample, has_frames: bool) -> str:
    if not has_frames:
        return "No frames were kept for this clip."
    if array_in(plan, "projections") is None:
        return "The source has no calibration, so no path is drawn into the frames."
    return "Solid: the plan. Dashed: the true path. Both are drawn on flat ground."
