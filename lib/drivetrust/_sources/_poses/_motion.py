"""A drive's track, and cutting out a clip's past and future."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from drivetrust._data import EgoHistory, Floats, waypoint_times
from drivetrust._schema import Schema

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

LONGEST_GAP = 1.05
"""Seconds between two poses beyond which nothing is interpolated."""


class ClipShape(Schema):
    """How much past and future a clip has."""

    frames_per_camera: int = Field(default=2, ge=1, le=64)
    frame_step: float = Field(default=0.5, gt=0)
    history: int = Field(default=16, ge=2, le=1000)
    """Poses, the present among them."""
    waypoints: int = Field(default=64, ge=1, le=1000)
    rate: float = Field(default=10.0, gt=0)
    """Poses and waypoints a second."""

    @property
    def frame_times(self) -> Floats:
        return np.arange(1 - self.frames_per_camera, 1, dtype=np.float64) * self.frame_step

    @property
    def history_times(self) -> Floats:
        return np.arange(1 - self.history, 1) / self.rate

    @property
    def future_times(self) -> Floats:
        return waypoint_times(self.waypoints, self.rate)

    @property
    def needs(self) -> str:
        past = -min(self.history_times[0], self.frame_times[0])
        return f"{past:g} s of past and {self.future_times[-1]:g} s of future"


@dataclass(frozen=True, eq=False)
class Track:
    """Poses in any fixed right-handed frame with z up, at rising times in seconds."""

    times: Floats
    positions: Floats
    rotations: "Rotation"
    start: datetime | None = None
    """The clock time at which `times` is 0, if the poses have one. Naive if they name no zone."""
    notes: tuple[str, ...] = ()
    """Sentences that the user should hear, such as on fixes that were left out."""
    jumps: tuple[int, ...] = ()
    """The indices of the poses from which the step to the next is no motion of the car."""
    longest_gap: float = LONGEST_GAP
    velocities: Floats | None = None
    """With them, the path between two poses is a curve."""
    error: Callable[[float, int], float | None] | None = None
    """Answers `uncertainty`."""

    def shifted(self, seconds: float) -> "Track":
        """The same poses with `seconds` added to their times, and no clock."""
        return replace(self, times=self.times + seconds, start=None)

    def uncertainty(self, ahead: float, most_draws: int = 200) -> float | None:
        """How far a true path may be off, `ahead` seconds on, in 95% of clips; None if unknown."""
        return self.error(ahead, most_draws) if self.error else None

    def positions_at(self, wanted: Floats, window: slice = slice(None)) -> Floats:
        from scipy.interpolate import CubicHermiteSpline

        times, positions = self.times[window], self.positions[window]
        if self.velocities is None:
            return np.column_stack([np.interp(wanted, times, axis) for axis in positions.T])
        return CubicHermiteSpline(times, positions, self.velocities[window])(wanted)

    def yaws(self) -> Floats:
        """Of each pose, unwrapped."""
        ahead = self.rotations.apply((1, 0, 0))
        return np.unwrap(np.arctan2(ahead[:, 1], ahead[:, 0]))

    def planar(self, wanted: Floats) -> Floats:
        """x, y and an unwrapped yaw at each time, whatever gaps lie between."""
        yaws = np.interp(wanted, self.times, self.yaws())
        places = self.positions_at(wanted.clip(*self.times[[0, -1]]))
        return np.column_stack([places[:, :2], yaws])

    def past(self, now: float, shape: ClipShape) -> EgoHistory | None:
        """The history in the ego frame at `now`; None across a gap or a jump."""
        motion = self._motion(now, shape, np.empty(0))
        return motion and motion[0]

    def around(self, now: float, shape: ClipShape) -> tuple[EgoHistory, Floats] | None:
        """The history and the true path in the ego frame at `now`; None across a gap or a jump."""
        return self._motion(now, shape, shape.future_times)

    def _motion(
        self, now: float, shape: ClipShape, future: Floats
    ) -> tuple[EgoHistory, Floats] | None:
        from scipy.spatial.transform import Slerp

        wanted = now + np.concatenate([shape.history_times, future])
        first = np.searchsorted(self.times, wanted[0] + 1e-6) - 1
        last = np.searchsorted(self.times, wanted[-1] - 1e-6)
        if first < 0 or last >= len(self.times):
            return None
        window = slice(int(first), int(last) + 1)
        times = self.times[window]
        if np.diff(times).max() > self.longest_gap or any(first <= n < last for n in self.jumps):
            return None
        wanted = wanted.clip(times[0], times[-1])
        positions = self.positions_at(wanted, window)
        rotations = Slerp(times, self.rotations[window])(wanted[: shape.history])
        to_ego = rotations[-1].inv()
        local = to_ego.apply(positions - positions[shape.history - 1])
        past = EgoHistory(
            shape.history_times, local[: shape.history], (to_ego * rotations).as_matrix()
        )
        return past, local[shape.history :, :2]


def from_yaws(yaws: Floats) -> "Rotation":
    from scipy.spatial.transform import Rotation

    return Rotation.from_euler("z", yaws[:, None])


def from_quaternions(wxyz: ArrayLike) -> "Rotation":
    from scipy.spatial.transform import Rotation

    return Rotation.from_quat(wxyz, scalar_first=True)
