"""A drive's poses: reading a user's table of them, and cutting out a clip's past and future."""

import math
import re
import unicodedata
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from drivetrust._data import EgoHistory, Floats, Row, read_rows, waypoint_times
from drivetrust._errors import UserError
from drivetrust._schema import Schema

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

LONGEST_GAP = 1.05
"""Seconds between two poses beyond which nothing is interpolated."""

_ALIASES = {
    **dict.fromkeys(["t", "timestamp", "seconds", "time_s", "time_(s)"], "time"),
    **{f"{axis}_{unit}": axis for axis in "xy" for unit in ("m", "(m)")},
    **dict.fromkeys(["yaw_rad", "yaw_(rad)"], "yaw"),
    **dict.fromkeys(["yaw_degrees", "yaw_(deg)"], "yaw_deg"),
}
# A comma that cannot be one between thousands.
_DECIMAL_COMMA = re.compile(r"[-+]?(?![1-9]\d{0,2},\d{3}$)\d*,\d+(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?\d{1,3}(?P<mark>[ ',.])\d{3}((?P=mark)\d{3})*(?!(?P=mark))[.,]\d+")
_MOVING = 0.5  # m/s. Slower than this, the direction of travel is noise.
_FASTEST = 150.0
_LARGEST_SLIP = math.radians(20)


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

    def shifted(self, seconds: float) -> "Track":
        """The same poses with `seconds` added to their times, and no clock."""
        return replace(self, times=self.times + seconds, start=None)

    def uncertainty(self, ahead: float) -> float | None:
        """How far a true path may be off, `ahead` seconds on, in 95% of clips; None if unknown."""
        return None

    def past(self, now: float, shape: ClipShape) -> EgoHistory | None:
        """The history in the ego frame at `now`; None if poses are lacking."""
        motion = self._motion(now, shape, np.empty(0))
        return motion and motion[0]

    def around(self, now: float, shape: ClipShape) -> tuple[EgoHistory, Floats] | None:
        """The history and the true path in the ego frame at `now`; None if poses are lacking."""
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


def read_track(path: Path) -> Track:
    """Read a table of `time`, `x`, `y`, and optionally `yaw` or `yaw_deg`.

    They are seconds from the first frame, metres on a flat map, and angles anticlockwise from +x.
    """
    rows = read_rows(path, ("time", "x", "y"), _ALIASES)
    yaw = [name for name in ("yaw", "yaw_deg") if any(row.text(name) for row in rows)][:1]
    values = _numbers(path, rows, ["time", "x", "y", *yaw])
    order = np.argsort(values[:, 0], kind="stable")
    values, places = values[order], [rows[index].place for index in order]
    times, points = values[:, 0], values[:, 1:3]
    if len(rows) < 2:
        raise UserError(f"{path} has one pose; give at least one a second.")
    for index in np.flatnonzero(np.diff(times) == 0):
        raise UserError(
            f"{path}: {places[index + 1]} repeats the time of {places[index]}; keep one."
        )
    speeds = np.hypot(*np.diff(points, axis=0).T) / np.diff(times)
    for index in np.flatnonzero(speeds > _FASTEST):
        raise UserError(
            f"{path}: {places[index + 1]} implies {speeds[index]:.3g} m/s; "
            "give x and y in metres and time in seconds."
        )
    _refuse_degrees(path, points)
    if yaw:
        yaws = np.radians(values[:, 3]) if yaw == ["yaw_deg"] else values[:, 3]
        moving, course = _course(times, points)
        _check_yaw(path, yaws[moving], course)
    else:
        yaws = headings(times, points)
    positions = np.column_stack([points, np.zeros(len(times))])
    return Track(times, positions, from_yaws(yaws))


def from_yaws(yaws: Floats) -> "Rotation":
    from scipy.spatial.transform import Rotation

    return Rotation.from_euler("z", yaws[:, None])


def from_quaternions(wxyz: ArrayLike) -> "Rotation":
    from scipy.spatial.transform import Rotation

    return Rotation.from_quat(wxyz, scalar_first=True)


def headings(times: Floats, points: Floats) -> Floats:
    """The direction of travel in radians, interpolated across the times when the car stands."""
    moving, course = _course(times, points)
    return np.interp(times, times[moving], course) if moving.any() else np.zeros(len(times))


def _course(times: Floats, points: Floats) -> tuple[np.ndarray, Floats]:
    """At which times the car moves, and its direction of travel at those."""
    velocity = np.gradient(points, times, axis=0)
    moving = np.hypot(*velocity.T) > _MOVING
    return moving, np.unwrap(np.arctan2(velocity[moving, 1], velocity[moving, 0]))


def _numbers(path: Path, rows: list[Row], columns: list[str]) -> Floats:
    cells = [[_ungrouped(row.text(name)) for name in columns] for row in rows]
    decimal_comma = any(_DECIMAL_COMMA.fullmatch(cell) for line in cells for cell in line)
    values = np.empty((len(rows), len(columns)))
    for index, line in enumerate(cells):
        for column, cell in enumerate(line):
            try:
                values[index, column] = float(cell.replace(",", ".") if decimal_comma else cell)
            except ValueError:
                values[index, column] = np.nan
    for index, column in np.argwhere(~np.isfinite(values)):
        raise UserError(
            f"{path}: {rows[index].place} has {cells[index][column][:40]!r} for {columns[column]}; "
            "write a plain number such as 1234.5, or remove the row."
        )
    return values


def _ungrouped(cell: str) -> str:
    """Without the marks between thousands, where the cell leaves no doubt about them."""
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    grouped = _GROUPED.fullmatch(cell)
    return cell.replace(grouped["mark"], "") if grouped else cell


def _refuse_degrees(path: Path, points: Floats) -> None:
    """Latitude and longitude would pass for a car that creeps a few millimetres."""
    if 0 < np.ptp(points, axis=0).max() < 0.2 and 1 < np.abs(points).max() <= 180:
        raise UserError(
            f"{path}: x and y span under 0.2, like degrees of latitude and longitude; "
            "project them to metres."
        )


def _check_yaw(path: Path, yaws: Floats, course: Floats) -> None:
    slip = np.abs(np.angle(np.exp(1j * (yaws - course))))
    if len(slip) and np.median(slip) > _LARGEST_SLIP:
        raise UserError(
            f"{path}: yaw lies {np.degrees(np.median(slip)):.0f}° off the direction of travel; "
            "give it anticlockwise from +x, as `yaw` in radians or `yaw_deg`, or leave it out."
        )
