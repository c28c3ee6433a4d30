"""A drive's poses through time, and the history and future that a clip takes from them."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation, Slerp

from drivetrust._data import EgoHistory, Floats, waypoint_times
from drivetrust._schema import Schema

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
    rotations: Rotation

    def around(self, now: float, shape: ClipShape) -> tuple[EgoHistory, Floats] | None:
        """The history and the true path in the ego frame at `now`; None if poses are lacking."""
        wanted = now + np.concatenate([shape.history_times, shape.future_times])
        first = np.searchsorted(self.times, wanted[0] + 1e-6) - 1
        last = np.searchsorted(self.times, wanted[-1] - 1e-6)
        if first < 0 or last >= len(self.times):
            return None
        window = slice(int(first), int(last) + 1)
        times = self.times[window]
        if np.diff(times).max() > LONGEST_GAP:
            return None
        wanted = wanted.clip(times[0], times[-1])
        positions = np.column_stack([np.interp(wanted, times, v) for v in self.positions[window].T])
        rotations = Slerp(times, self.rotations[window])(wanted[: shape.history])
        to_ego = rotations[-1].inv()
        local = to_ego.apply(positions - positions[shape.history - 1])
        past = EgoHistory(
            shape.history_times, local[: shape.history], (to_ego * rotations).as_matrix()
        )
        return past, local[shape.history :, :2]
