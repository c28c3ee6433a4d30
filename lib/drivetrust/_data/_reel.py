"""What a video shows: one scene, clean and under a condition, as plain data.

Places are metres in one fixed frame, and a pose is x, y and yaw.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drivetrust._data._clip import Calibration
from drivetrust._data._depth import Floats
from drivetrust._imaging import ImageRecipe


@dataclass(frozen=True, eq=False)
class Shot:
    """One instant of one drive."""

    time: float
    picture: ImageRecipe
    """What the camera gives the planner."""
    pose: tuple[float, float, float]
    speed: float | None
    plan: Floats | None
    """The latest path, ahead and to the left of `pose`."""
    explanation: str | None
    event: str = ""
    """What has just gone wrong, such as `Collision at 23 km/h`."""


@dataclass(frozen=True, eq=False)
class Overhead:
    """What is known of a scene, for the view from above."""

    route: Floats
    """The points of the expert's route, or of the recorded path."""
    car: tuple[float, float] = (4.4, 1.8)
    """Its length and width, around its pose."""
    corridor: float | None = None
    """How far the car may stray to either side of `route`."""
    on_road: Callable[[Floats], NDArray[np.bool_]] | None = None
    """For ground points (… × 2)."""
    users: Callable[[float], Floats] | None = None
    """At a time, a box for each other road user: x, y, yaw, length and width."""
    stop_line: Floats | None = None
    """Its two ends."""
    is_red: Callable[[float], bool] | None = None
    """At a time, if a signal governs the stop line."""


@dataclass(frozen=True, eq=False)
class Reel:
    """The two sides have their shots at the same times, but a crash ends one early."""

    model: str
    dataset: str
    item: str
    """With `model` and `condition`, it names the scored row that this illustrates."""
    condition: str
    title: str
    """A sentence on what happens."""
    clean: Sequence[Shot]
    corrupted: Sequence[Shot]
    """Empty where the clean drive is itself the failure."""
    calibration: Calibration | None
    """For the pictures' size."""
    overhead: Overhead
    notice: str = ""
    """A few words that must stand on every frame, such as `Road taken as straight`."""
    poster_time: float | None = None
    """Of the frame that stands for it on paper; by default when its last event begins."""
