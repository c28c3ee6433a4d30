"""Distances across and along a reference path, and Waymo's trust region around it.

Arrays are plans × waypoints × (x, y), in metres, with the car at the origin and facing along x.
The region is that of the Waymo Open Dataset's rater feedback score, in
`waymo_open_dataset/metrics/python/rater_feedback_utils.py`.
"""

import numpy as np

from drivetrust._scoring._trajectories import HORIZONS, TIME_TOLERANCE

TRUST_REGION = {3: 1.0, 5: 1.8}
"""By seconds ahead, the metres that are allowed sideways at full speed."""
_LENGTHWAYS_FACTOR = 4
_SPEEDS, _SCALES = (1.4, 11.0), (0.5, 1.0)  # m/s, and the region's size at each
_SPEED_WINDOW = 0.5  # s
_CHORDS = (1.0, 2.0)  # m; over shorter ones, jitter would spin the heading
_ROUNDING = 1e-9  # m


def road_offsets(
    paths: np.ndarray, references: np.ndarray, times: np.ndarray
) -> tuple[dict[tuple[str, int], np.ndarray], np.ndarray]:
    """How far each path lies from its reference, and whether it leaves the trust region.

    The distances are keyed by `sideways` or `lengthways` and each of `HORIZONS`, and are NaN beyond
    a plan's end. The region is tested at those of its times that a plan reaches. A plan that
    reaches neither is tested at its end, in a region that is smaller in proportion. Everything is
    NaN where the reference is.
    """
    path, reference, knots = (_from_origin(each) for each in (paths, references, times))
    horizon, first = times[:, -1], min(TRUST_REGION)
    window = np.minimum(_SPEED_WINDOW, horizon)
    scale = np.interp(np.abs(_at(reference, knots, window)) / window, _SPEEDS, _SCALES)
    distances, outside = {}, np.zeros(len(paths), bool)
    for seconds in sorted({*HORIZONS, *TRUST_REGION}):
        when, reached = np.minimum(seconds, horizon), horizon >= seconds - TIME_TOLERANCE
        place = _at(reference, knots, when)
        offset = (_at(path, knots, when) - place) * _heading(reference, knots, when, place).conj()
        sideways, lengthways = np.abs(offset.imag), np.abs(offset.real)
        if seconds in HORIZONS:
            distances["sideways", seconds] = np.where(reached, sideways, np.nan)
            distances["lengthways", seconds] = np.where(reached, lengthways, np.nan)
        if seconds in TRUST_REGION:
            allowed = TRUST_REGION[seconds] * scale * when / seconds + _ROUNDING
            is_out = np.maximum(sideways, lengthways / _LENGTHWAYS_FACTOR) > allowed
            outside |= is_out & (reached | (seconds == first))
    return distances, np.where(np.isnan(scale), np.nan, outside)


def _from_origin(values: np.ndarray) -> np.ndarray:
    """With the car's present place or time in front. Points become complex numbers."""
    flat = values[..., 0] + 1j * values[..., 1] if values.ndim == 3 else values
    return np.pad(flat, ((0, 0), (1, 0)))


def _at(points: np.ndarray, knots: np.ndarray, when: np.ndarray) -> np.ndarray:
    """Each row's place at its own time, on the straight line between two waypoints."""
    rows, after = np.arange(len(points)), np.maximum((knots < when[:, None]).sum(axis=1), 1)
    start, end = knots[rows, after - 1], knots[rows, after]
    share = (when - start) / (end - start)
    return (1 - share) * points[rows, after - 1] + share * points[rows, after]


def _heading(
    points: np.ndarray, knots: np.ndarray, when: np.ndarray, place: np.ndarray
) -> np.ndarray:
    """The unit tangent at `place`, forward or backward, of a circle through two waypoints too.

    The waypoints are chosen by distance and not by time, so a car that has stopped keeps the
    heading with which it arrived. One that has not yet left faces along x.
    """
    rows, numbers = np.arange(len(points)), np.arange(points.shape[1])
    chord = np.clip(np.abs(place) / 3, *_CHORDS)[:, None]
    is_apart, is_past = np.abs(points - place[:, None]) >= chord, knots < when[:, None]
    last = np.where(is_apart & is_past, numbers, -1).max(axis=1)
    behind = points[rows, last]
    is_apart &= np.abs(points - behind[:, None]) >= chord
    # The third point is the next one ahead or, where the path ends or stops, the next behind.
    order = np.where(is_past, 2 * len(numbers) - numbers, numbers)
    third = points[rows, np.where(is_apart, order, np.inf).argmin(axis=1)]
    with np.errstate(invalid="ignore", divide="ignore"):
        bend = np.where(is_apart.any(axis=1), (third - place) / (third - behind), 1)
        tangent = np.where(last < 0, 1, (place - behind) * bend)
    return tangent / np.abs(tangent)
