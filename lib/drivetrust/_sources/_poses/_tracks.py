"""From measured fixes to a track: without spikes, smoothed, and with its jumps marked."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from drivetrust._data import Floats
from drivetrust._errors import UserError
from drivetrust._sources._poses._headings import MOVING, Chords, check_yaw, headings, wrapped
from drivetrust._sources._poses._motion import LONGEST_GAP, Track, from_yaws
from drivetrust._sources._poses._smoothing import (
    FEWEST_FIXES,
    Spline,
    find_jumps,
    noise_of,
    runs_of,
)
from drivetrust._sources._poses._uncertainty import PathError

_LONGEST_SMOOTHED_GAP = 1.5  # Seconds: a late fix at 1 Hz, but not a missed one.
# A table is exact if its noise is under this many m/s of its interval or, with a yaw, metres.
_EXACT_SPEED, _EXACT_POSITION = 0.05, 0.05
_EXACT_YAW = 0.002  # Radians.
_COMPASS_SPEED = 3.0  # m/s. Slower than this, a receiver's bearing wanders.


def geodetic_track(
    times: Floats,
    latitudes: Floats,
    longitudes: Floats,
    yaws: Floats | None = None,
    *,
    bearings: Floats | None = None,
    places: Sequence[str] | None = None,
) -> Track:
    """A track with x east and y north, from WGS 84 degrees at rising times in seconds.

    `yaws` are radians anticlockwise from east. `bearings` are degrees clockwise from north, or
    NaN. `places` name the fixes in messages, such as "line 7". Raises UserError, without a path.
    """
    from pymap3d import geodetic2enu

    fixes = _Fixes.of(times, np.column_stack([latitudes, longitudes]), yaws, bearings, places)
    # Each step is measured on the plane that touches the Earth there, so no drive is too long.
    (lat, lon), (from_lat, from_lon) = fixes.points[1:].T, fixes.points[:-1].T
    east, north, _ = geodetic2enu(lat, lon, 0, from_lat, from_lon, 0)
    fixes.points = np.cumsum(np.pad(np.column_stack([east, north]), [(1, 0), (0, 0)]), axis=0)
    return _track(fixes, may_be_exact=False)


def planar_track(
    times: Floats,
    points: Floats,
    yaws: Floats | None = None,
    *,
    places: Sequence[str] | None = None,
) -> Track:
    """The same from x and y in metres, and yaws anticlockwise from +x. Exact poses are kept."""
    fixes = _Fixes.of(times, np.asarray(points)[:, :2], yaws, None, places)
    return _track(fixes, may_be_exact=True)


def left_out(count: int, what: str, first: str) -> str:
    """A note such as "Left out rows without a fix: 2, first at line 7"."""
    return f"Left out {what}: {count:,}, {'first ' if count > 1 else ''}at {first}."


@dataclass
class _Fixes:
    times: Floats
    points: Floats
    yaws: Floats | None
    bearings: Floats | None
    places: Sequence[str] | None
    rows: np.ndarray
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        times: Floats,
        points: Floats,
        yaws: Floats | None,
        bearings: Floats | None,
        places: Sequence[str] | None,
    ) -> "_Fixes":
        times, points = np.asarray(times, float), np.asarray(points, float)
        yaws = None if yaws is None else np.asarray(yaws, float)
        fixes = cls(times, points, yaws, bearings, places, np.arange(len(times)))
        known = np.isfinite(times + points.sum(axis=1) + (0 if yaws is None else yaws))
        fixes.drop(~known, "poses that are not numbers")
        fixes.drop(np.diff(fixes.times, prepend=-np.inf) < 1e-6, "poses that repeat a time")
        fixes.drop(_stale(fixes.times, fixes.points), "poses that only repeat the last fix")
        return fixes

    @property
    def gaps(self) -> np.ndarray:
        return np.diff(self.times) > _LONGEST_SMOOTHED_GAP

    def place(self, index: int) -> str:
        if self.places is None:
            return f"pose {self.rows[index] + 1}"
        return self.places[self.rows[index]]

    def drop(self, unwanted: np.ndarray, what: str) -> None:
        if (left := np.count_nonzero(~unwanted)) < 2:
            raise UserError(
                f"there is {'one' if left else 'no'} pose to use; give at least one a second."
            )
        if unwanted.any():
            self.notes.append(left_out(unwanted.sum(), what, self.place(int(unwanted.argmax()))))
            for name in ("times", "points", "yaws", "bearings", "rows"):
                if (values := getattr(self, name)) is not None:
                    setattr(self, name, values[~unwanted])

    def note_breaks(self, steps: np.ndarray, what: str) -> None:
        if count := np.count_nonzero(np.diff(steps.astype(int), prepend=0) == 1):
            where = f"{'first ' if count > 1 else ''}at {self.place(int(steps.argmax()) + 1)}"
            self.notes.append(f"No clip is cut across {what}: {count:,}, {where}.")


def _stale(times: Floats, points: Floats) -> np.ndarray:
    """The rows that a logger, faster than its receiver, filled with the last fix."""
    fresh = np.append(True, np.diff(points, axis=0).any(axis=1))
    fix = np.cumsum(fresh) - 1
    held = np.diff(times[fresh])
    brief = (np.bincount(fix)[:-1] > 1) & (held <= _LONGEST_SMOOTHED_GAP)
    if brief.sum() < FEWEST_FIXES or brief.mean() < 0.5:
        return np.zeros(len(times), bool)
    # A stop keeps one row a second.
    ticks = np.diff(np.floor(times - times[fresh][fix]), prepend=0) > 0
    return ~(fresh | (ticks & (np.append(times[fresh][1:], np.inf)[fix] - times > 0.4)))


def _spikes(fixes: _Fixes) -> np.ndarray:
    """One or two fixes between jumps, and yaws that stand out from both their neighbours."""
    from scipy.ndimage import median_filter

    gaps = fixes.gaps
    jumps = find_jumps(fixes.times, fixes.points, gaps)
    spikes, beside = np.zeros(len(fixes.times), bool), np.pad(jumps, 1)
    for run in runs_of(gaps | jumps):
        spikes[run] = run.stop - run.start <= 2 and (beside[run.start] or beside[run.stop])
    if fixes.yaws is not None:
        # Unwrapping would turn a spike of half a turn into a step.
        ahead = np.column_stack([np.cos(fixes.yaws), np.sin(fixes.yaws)])
        excess = np.hypot(*(ahead - median_filter(ahead, (3, 1), mode="nearest")).T)
        noise = noise_of(fixes.times, np.unwrap(fixes.yaws)[:, None], gaps) or 0.0
        spikes |= excess > 0.05 + 8 * noise + 0.5 * np.gradient(fixes.times)
    return spikes


def _track(fixes: _Fixes, *, may_be_exact: bool) -> Track:
    fixes.drop(_spikes(fixes), "poses that lie far off the path")
    times, gaps = fixes.times, fixes.gaps
    jumps = find_jumps(times, fixes.points, gaps)
    fixes.note_breaks(jumps, "jumps in position")
    runs = runs_of(gaps | jumps)
    noise = noise_of(times, fixes.points, gaps | jumps) or 0.0
    tolerance = _EXACT_SPEED * min(float(np.median(np.diff(times))), 1)
    exact = may_be_exact and noise <= max(tolerance, _EXACT_POSITION * (fixes.yaws is not None))
    spline = _spline(times, fixes.points, runs, max(noise, 1e-4) if exact else None)

    points, course, velocities = (
        fixes.points.copy(),
        np.zeros(len(times)),
        np.zeros((len(times), 2)),
    )
    # An exact table's heading is also taken across its gaps, as from a fix on either side.
    for run in runs_of(jumps) if exact else runs:
        if run.stop - run.start > 1:
            course[run] = headings(times[run], points[run])
            velocities[run] = np.gradient(points[run], times[run], axis=0)
    smoothed = None if exact else spline
    if smoothed:
        rows, chords = smoothed.rows, Chords(smoothed)
        points[rows], velocities[rows] = smoothed(times[rows]), smoothed(times[rows], order=1)
        heading, doubled = chords()
        course[rows] = np.interp(times[rows], chords.times, heading)
        if fixes.yaws is None:
            turns = np.zeros(len(times), bool)
            turns[np.searchsorted(times, chords.times[doubled], side="right") - 1] = True
            fixes.note_breaks(turns[:-1], "places where the path doubles back, as in reversing")
            jumps = jumps | turns[:-1]

    speeds = np.hypot(*velocities.T)
    speed_error = smoothed.speed_error if smoothed else 0.0
    yaws, yaw_errors = _yaws(fixes, runs, course, speeds, speed_error)
    longest_gap = LONGEST_GAP if exact else _LONGEST_SMOOTHED_GAP
    _note_gaps(fixes, longest_gap)
    flat = [(0, 0), (0, 1)]
    track = Track(
        times,
        np.pad(points, flat),
        from_yaws(yaws),
        notes=tuple(fixes.notes),
        jumps=tuple(np.flatnonzero(jumps).tolist()),
        longest_gap=longest_gap,
        velocities=np.pad(velocities, flat) if smoothed else None,
    )
    error = PathError(track, spline, np.unwrap(yaws), yaw_errors) if spline else None
    return replace(track, error=error)


def _spline(times: Floats, values: Floats, runs: list[slice], noise: float | None) -> Spline | None:
    """None where no run has fixes enough."""
    long = [run for run in runs if run.stop - run.start >= FEWEST_FIXES]
    long = [run for run in long if np.ptp(times[run]) >= 0.4]
    try:
        return Spline(times, values, long, noise) if long else None
    except np.linalg.LinAlgError:
        return None


def _yaws(
    fixes: _Fixes, runs: list[slice], course: Floats, speeds: Floats, speed_error: float
) -> tuple[Floats, Floats]:
    """The best yaw at each fix, and its standard error where it does not come from the path."""
    times, gaps = fixes.times, fixes.gaps
    course_errors = speed_error / np.maximum(speeds, MOVING)
    if fixes.yaws is None:
        return _by_compass(fixes, course, course_errors, speeds > _COMPASS_SPEED)
    yaws = np.unwrap(fixes.yaws)
    noise = noise_of(times, yaws[:, None], gaps) or 0.0
    seconds = np.append(np.diff(times) * ~gaps, 0)
    metres = speeds * seconds * (speeds > max(MOVING, 5 * speed_error))
    check_yaw(yaws, course, metres, 3 * np.hypot(course_errors, noise), fixes.place)
    # The limit grows with the interval, since sparse poses cannot tell steering from noise.
    is_noisy = noise > max(_EXACT_YAW, 0.02 * np.median(np.diff(times)))
    if not is_noisy or not (spline := _spline(times, yaws[:, None], runs, noise)):
        return fixes.yaws, np.full(len(times), noise)
    at = times[spline.rows]
    yaws[spline.rows] = spline(at)[:, 0]
    rng = np.random.default_rng(0)
    spread = np.std([spline(at, drawn)[:, 0] - yaws[spline.rows] for drawn in spline.draws(rng, 8)])
    return yaws, np.full(len(times), spread)


def _by_compass(
    fixes: _Fixes, course: Floats, course_errors: Floats, fast: np.ndarray
) -> tuple[Floats, Floats]:
    """The course, replaced by the logger's bearings where those agree and are more precise."""
    errors = np.full(len(course), np.nan)
    if fixes.bearings is None or (given := fast & np.isfinite(fixes.bearings)).sum() < FEWEST_FIXES:
        return course, errors
    compass = np.unwrap(np.radians(90 - fixes.bearings[given]))
    gaps = np.diff(fixes.times[given]) > _LONGEST_SMOOTHED_GAP
    noise = noise_of(fixes.times[given], compass[:, None], gaps) or 0.0
    # A constant offset is magnetic north, or a crooked mount.
    slip = compass - course[given]
    slip = wrapped(slip - np.angle(np.exp(1j * slip).sum()))
    agrees = np.abs(slip) < 4 * np.hypot(course_errors[given], noise) + np.radians(1)
    if agrees.mean() < 0.9:
        where = fixes.place(int(np.flatnonzero(given)[agrees.argmin()]))
        fixes.notes.append(
            f"The bearings disagree with the path, first at {where}, and were not used."
        )
        return course, errors
    better = agrees & (noise < course_errors[given])
    used, yaws = np.flatnonzero(given)[better], course.copy()
    yaws[used] += slip[better]
    errors[used] = np.hypot(noise, np.sqrt(np.mean(course_errors[given] ** 2) / len(slip)))
    return yaws, errors


def _note_gaps(fixes: _Fixes, longest: float) -> None:
    seconds = np.diff(fixes.times)
    if not (gaps := seconds > longest).any():
        return
    times, lost = fixes.times, seconds[gaps].sum() / seconds.sum()
    unbroken = max(times[run.stop - 1] - times[run.start] for run in runs_of(gaps))
    where = f"{'first ' if gaps.sum() > 1 else ''}before {fixes.place(int(gaps.argmax()) + 1)}"
    fixes.notes.append(
        f"Gaps of over {longest:g} s between poses take up {lost:.0%} of the time, and no clip is "
        f"cut across them: {gaps.sum():,}, {where}. "
        f"The longest stretch without one lasts {unbroken:,.0f} s."
        + " Set the logger to record every second."
        * bool(gaps.mean() > 0.1)
    )
