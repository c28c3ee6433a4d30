"""Camera frames with planned paths or annotations drawn into them."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from drivetrust._data import in_frame
from drivetrust._imaging import Pixels
from drivetrust._runs import Sample
from drivetrust._sources import View
from drivetrust._text import excerpt
from drivetrust.building import BoxedImage
from drivetrust.planning import STANDARD
from drivetrust.views._card_pictures import array_in
from drivetrust.views._figures._parts import Pictures
from drivetrust.views._names import model_name
from drivetrust.views._style import add_caption, background, ink, new_figure, palette, shorten
from drivetrust.views._theme import text_size, themed

_WIDTH = 10.0
_STRETCHES = (1, 2, 5, 10, 20)
_LANE = 3.5
_TRUTH_IN_FRAME = "#FFFFFF"
_CLEAR, _DOUBTFUL = "#00e0a0", "#ffb000"


@themed
def clip_figure(rows: pd.DataFrame, pictures: Pictures) -> Figure | None:
    """Show the cameras of each plan of one clip, and all the paths from above.

    `rows` are rows of `planning.score_plans` for one model and clip, such as one of the frames that
    `planning.worst_clips` returns. `pictures` is `study.pictures`. Returns None if there are no
    rows.
    """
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
    height = max(sum(heights) + 0.8, 3.6)
    figure = new_figure(left + 2.8, height, _title(plans[0]))
    grid = figure.add_gridspec(1, 2, width_ratios=[left, 2.4])
    stack = grid[0].subgridspec(len(heights), columns, height_ratios=heights, hspace=0, wspace=0)
    for index, (plan, own) in enumerate(zip(plans, frames, strict=True)):
        colour, top = _plan_colour(index), index * (lines + 1)
        axes = figure.add_subplot(stack[top, :])
        axes.set_axis_off()
        heading = _heading(plan, int(14 * left), 2 if cameras else 6)
        axes.text(
            0, 0, heading, va="bottom", fontsize=text_size(8.5), color=colour, in_layout=False
        )
        for camera, frame in enumerate(own):
            line, column = divmod(camera, columns)
            axes = figure.add_subplot(stack[top + 1 + line, column])
            _draw_frame(axes, frame, plan, camera, colour)
    _draw_from_above(figure.add_subplot(grid[1]), plans, 2.2 / (height - 1.4))
    add_caption(figure, _caption(plans[0], cameras > 0))
    return figure


@themed
def conditions_figure(rows: pd.DataFrame, pictures: Pictures) -> Figure | None:
    """Show one clip's front camera under each condition, with a planner's path and words.

    `rows` are rows of `planning.score_plans` for one clip. Of several planners, the first that
    explains itself is shown. `pictures` is `study.pictures`. Returns None if no frame was kept.
    """
    explained_first = rows.sort_values("explanation", key=pd.isna, kind="stable")
    plans = rows[rows["model"].isin(explained_first["model"].head(1))].to_dict("records")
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
        _draw_frame(axes, own[front], plan, front, _plan_colour(0 if index == 1 else 1))
        axes.set_title(_heading(plan, 50, 2), fontsize=text_size(8, "axes.titlesize"))
    add_caption(figure, _caption(plans[0], True))
    return figure


def _plan_colour(index: int) -> str:
    return palette()[index % len(palette())]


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
        box = {"facecolor": background(), "alpha": 0.7, "linewidth": 0, "pad": 1.5}
        axes.text(
            0.01, 0.02, shorten(plan["cameras"][camera]), va="top", fontsize=text_size(7), bbox=box
        )
    projections = array_in(plan, "projections")
    if projections is None:
        return
    styles = [("trajectory", colour, "-", 3.5), ("truth", _TRUTH_IN_FRAME, "--", 1.5)]
    for column, path_colour, line, weight in styles:
        if (path := array_in(plan, column)) is not None:
            x, y = in_frame(path, projections.reshape(-1, 3, 3)[camera]).T
            axes.plot(x, y, line, color=path_colour, linewidth=weight)


def _draw_from_above(axes: Axes, plans: list[Sample], shape: float) -> None:
    """`shape` is about the panel's width over its height."""
    paths = [
        (array_in(plan, "trajectory"), _name(plan), _plan_colour(index), "-")
        for index, plan in enumerate(plans)
    ]
    for path, label, colour, line in [*paths, (array_in(plans[0], "truth"), "true", ink(), "--")]:
        if path is not None:
            x, y = np.vstack([(0, 0), path[:, :2]]).T
            axes.plot(y, x, line, color=colour, label=label, marker="o", markevery=[-1], ms=4)
    axes.plot(0, 0, "^", color=ink())
    # To scale, a drift into the next lane would be a hair's breadth beside 60 m of road.
    sideways, forward = axes.dataLim.size
    room = shape * forward / (1.2 * max(sideways, _LANE))
    stretch = max((each for each in _STRETCHES if each <= room), default=1)
    axes.set_aspect(1 / stretch, adjustable="datalim")
    axes.invert_xaxis()
    axes.set(title="From above", ylabel="forward (m)")
    axes.set_xlabel("left (m)" + f", stretched {stretch} times" * (stretch > 1))
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=text_size(7.5, "legend.fontsize"), loc="best")


def _title(plan: Sample) -> str:
    return f"{model_name(plan['model'], 40)} on {shorten(plan['item'], 60)}"


def _name(plan: Sample) -> str:
    variant = plan.get("variant", STANDARD)
    return shorten(plan["condition"], 24) + (
        "" if variant == STANDARD else f", {shorten(variant, 24)}"
    )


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
        textwrap.wrap(excerpt(said), width, max_lines=lines, placeholder="…")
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


@themed
def sightings_figure(view: View) -> Figure:
    """Show a frame with the annotations that questions are made from."""
    title = "Clear objects (thick, with their distance) and doubtful ones (thin)"
    marks = [(seen.box, seen.clear, f"{seen.distance:.0f} m") for seen in view.sightings]
    return _boxes_on(view.image.load(), marks, title)


@themed
def boxes_figure(one: BoxedImage) -> Figure:
    """Show an image with the 2D boxes that questions are made from."""
    title = "Clear boxes (thick, with their label) and doubtful ones (thin)"
    marks = [((b.left, b.top, b.right, b.bottom), b.clear, b.label) for b in one.boxes]
    return _boxes_on(one.image.load(), marks, title, one.size)


def _boxes_on(
    pixels: Pixels,
    marks: Sequence[tuple[Sequence[float], bool, str]],
    title: str,
    size: tuple[float, float] | None = None,
) -> Figure:
    """Each mark has corners, whether it is clear, and a text. `size` is what the corners span."""
    figure = new_figure(8, 4.9, title)
    axes = figure.subplots()
    axes.imshow(pixels, extent=(0, size[0], size[1], 0) if size else None)
    axes.set_axis_off()
    for (left, top, right, bottom), clear, text in marks:
        colour, line = (_CLEAR, 1.2) if clear else (_DOUBTFUL, 0.5)
        axes.add_patch(
            Rectangle((left, top), right - left, bottom - top, fill=False, color=colour, lw=line)
        )
        if clear:
            axes.text(
                (left + right) / 2,
                top - 6,
                text,
                parse_math=False,
                ha="center",
                va="bottom",
                size=text_size(7),
                color="white",
                clip_on=True,
                bbox={"facecolor": "black", "alpha": 0.6, "pad": 1, "lw": 0},
            )
    return figure
