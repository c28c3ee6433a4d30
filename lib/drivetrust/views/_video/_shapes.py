"""Paths and boxes on the ground, drawn smoothly into pixels."""

import cv2
import numpy as np

from drivetrust._data import Floats, Shot, in_frame
from drivetrust._imaging import Pixels
from drivetrust.views._video._lettering import rgb

_SHIFT = 3  # binary places of a pixel, or shapes would tremble as they move
_FAR_OUTSIDE = 20_000  # pixels; OpenCV overflows on a wild plan
_RIBBON_M, _RIBBON_STEP_M = 80, 0.5
_RIBBON_OPACITY = 0.35


def line(canvas: Pixels, points: Floats, colour: str, width: int, *, closed: bool = False) -> None:
    cv2.polylines(canvas, [_fixed(points)], closed, rgb(colour), width, cv2.LINE_AA, _SHIFT)


def fill(canvas: Pixels, points: Floats, colour: str) -> None:
    cv2.fillPoly(canvas, [_fixed(points)], rgb(colour), cv2.LINE_AA, _SHIFT)


def dot(canvas: Pixels, point: Floats, colour: str, radius: int) -> None:
    centre = _fixed(point).tolist()
    cv2.circle(canvas, centre, radius << _SHIFT, rgb(colour), cv2.FILLED, cv2.LINE_AA, _SHIFT)


def placed(points: Floats, pose: tuple[float, float, float] | Floats) -> Floats:
    """From ahead and to the left of a pose, into the frame that the pose is in."""
    x, y, yaw = pose
    return points @ np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]]) + (x, y)


def planned_path(shot: Shot) -> Floats | None:
    """From the car on. None unless there is a plan that can be drawn."""
    if shot.plan is None or not len(shot.plan) or not np.isfinite(shot.plan).all():
        return None
    path = np.asarray(shot.plan, float)[:, :2]
    # A plan that was made a moment ago starts behind the car.
    first = int(np.argmax(path[:, 0] > 0))
    return np.vstack([(0, 0), path[first:]])


def draw_ribbon(
    picture: Pixels, path: Floats, projection: Floats, width: float, colour: str
) -> None:
    """The ground that a car of this width would cover, through a homography into the picture."""
    along = np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()]
    length = min(along[-1], _RIBBON_M)
    if length < _RIBBON_STEP_M:
        return
    steps = np.linspace(0, length, int(length / _RIBBON_STEP_M) + 1)

    def at(metres: Floats) -> Floats:
        return np.column_stack([np.interp(metres, along, axis) for axis in path.T])

    # The heading over a few metres, since a sampled path is rough.
    middle, ahead = at(steps), at(steps + 2) - at(steps - 2)
    aside = ahead[:, ::-1] * (-1, 1) / np.linalg.norm(ahead, axis=1, keepdims=True).clip(1e-9)
    left, right = (in_frame(middle + side * width / 2 * aside, projection) for side in (1, -1))
    seen = np.isfinite(left + right).all(axis=1)
    if seen.sum() < 2:
        return
    outline = np.vstack([left[seen], right[seen][::-1]])
    painted = picture.copy()
    fill(painted, outline, colour)
    picture[:] = cv2.addWeighted(painted, _RIBBON_OPACITY, picture, 1 - _RIBBON_OPACITY, 0)
    line(picture, outline, colour, 2)


def _fixed(points: Floats) -> np.ndarray:
    return np.rint(np.clip(points, -_FAR_OUTSIDE, _FAR_OUTSIDE) * 2**_SHIFT).astype(np.int32)
