"""The fixes of a file as its reader found them, and the checks that all formats share."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from drivetrust._data import Floats
from drivetrust._errors import UserError
from drivetrust._sources._poses._motion import Track
from drivetrust._sources._poses._tracks import geodetic_track, planar_track

_FASTEST = 150.0  # m/s


def is_too_much(lost: int, total: int) -> bool:
    """Whether damage goes beyond a cut line at each end and a rare one between."""
    return lost > max(2, total / 20)


@dataclass
class PoseLog:
    places: list[str]
    """Of each fix, such as "line 7"."""
    times: Floats
    """Seconds, in the file's order."""
    points: Floats
    """Latitude and longitude, or x and y."""
    origin: datetime | None = None
    """The clock time at which `times` is 0."""
    geodetic: bool = True
    yaws: Floats | None = None
    bearings: Floats | None = None
    notes: list[str] = field(default_factory=list)

    def track(self, path: Path) -> Track:
        try:
            track = self._track()
        except UserError as error:
            raise UserError(f"{path}: {error}") from error
        track = replace(track, notes=(*self.notes, *track.notes))
        if not self.origin:
            return track
        first = float(track.times[0])
        return replace(track.shifted(-first), start=self.origin + timedelta(seconds=first))

    def _track(self) -> Track:
        order = np.argsort(self.times, kind="stable")
        times, points, places = (
            self.times[order],
            self.points[order],
            [self.places[index] for index in order],
        )
        yaws, bearings = (one if one is None else one[order] for one in (self.yaws, self.bearings))
        if not self.origin:
            _check_unit(times)
        if not self.geodetic:
            _check_planar(times, points, places)
            return planar_track(times, points, yaws, places=places)
        _check_geodetic(times, points, places)
        latitudes, longitudes = points.T
        return geodetic_track(times, latitudes, longitudes, yaws, bearings=bearings, places=places)


def _check_unit(times: Floats) -> None:
    """Milliseconds, or a spreadsheet's days, would pass for seconds."""
    steps = np.diff(np.unique(times))
    if len(steps) > 1 and not 5e-4 < (step := np.median(steps)) < 10:
        raise UserError(
            f"its times are {step:.3g} apart; give at least one pose a second, with times in "
            "seconds or as dates, or name the column `time_ms`, `time_us` or `time_ns`."
        )


def _check_geodetic(times: Floats, points: Floats, places: list[str]) -> None:
    for index, axis in np.argwhere(~(np.abs(points) <= [90, 360])):
        raise UserError(
            f"{places[index]} has {points[index, axis]:g} for {('latitude', 'longitude')[axis]}; "
            "give decimal degrees, such as 48.137154."
        )
    clashes = (np.diff(times) == 0) & np.diff(points, axis=0).any(axis=1)
    if is_too_much(clashes.sum(), len(times)):
        index = int(clashes.argmax())
        raise UserError(
            f"{places[index + 1]} repeats the time of {places[index]} at another position, as "
            f"{clashes.sum():,} do; save the times with their seconds and fractions of a second."
        )


def _check_planar(times: Floats, points: Floats, places: list[str]) -> None:
    for index in np.flatnonzero(np.diff(times) < 1e-6):
        raise UserError(f"{places[index + 1]} repeats the time of {places[index]}; keep one.")
    speeds = np.hypot(*np.diff(points, axis=0).T) / np.diff(times)
    # A few are spikes or jumps, if there are steps enough to show it.
    if (fast := speeds > _FASTEST).sum() > np.count_nonzero(speeds) / 10:
        index = fast.argmax()
        raise UserError(
            f"{places[index + 1]} implies {speeds[index]:.3g} m/s; "
            "give x and y in metres and time in seconds."
        )
    # Latitude and longitude would pass for a car that creeps a few millimetres.
    if 0 < np.ptp(points, axis=0).max() < 0.2 and 1 < np.abs(points).max() <= 180:
        raise UserError(
            "x and y span under 0.2, like degrees; name the columns `latitude` and `longitude`."
        )
