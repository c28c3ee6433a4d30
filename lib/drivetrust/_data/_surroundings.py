"""What lies around a clip's car in the seconds to come. No planner or monitor sees it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drivetrust._data._clip import Clip, Floats, waypoint_times

_CHECKS_A_SECOND = 10


@dataclass(frozen=True, eq=False)
class Surroundings:
    """In the clip's ego frame. A box is x, y, yaw, length and width."""

    times: Floats
    boxes: Floats
    """Times × road users × 5; NaN where one is not known."""
    ego: tuple[float, float, float]
    """Its length and width, and how far its middle lies ahead of its pose."""
    on_road: Callable[[Floats], NDArray[np.bool_]] | None = None
    """For ground points (… × 2)."""
    past_red_light: Callable[[Floats], NDArray[np.bool_]] | None = None
    """For the bumper's place at each time: whether it has just crossed a line on red."""


def check_times(clip: Clip) -> Floats:
    """Close enough that no path jumps over a car, however few its waypoints."""
    count = int(round(clip.future_times[-1] * _CHECKS_A_SECOND, 6))
    return waypoint_times(max(count, 1), _CHECKS_A_SECOND)
