"""Which way the car points: from its path, and checked against a yaw or a compass."""

import math
from collections.abc import Callable

import numpy as np

from drivetrust._data import Floats
from drivetrust._errors import UserError
from drivetrust._sources._poses._smoothing import Spline

MOVING = 0.5  # m/s. Slower than this, the direction of travel is noise.
_SLOW = 5.0  # m/s
_GRID = 0.2  # Seconds.
_BEND = 30.0  # Metres. A chord of √(noise × this) each way weighs noise against a change of bend.
_LARGEST_SLIP = math.radians(20)
_USUAL_SLIP = math.radians(5)


def headings(times: Floats, points: Floats) -> Floats:
    """The direction of travel in radians, interpolated across the times when the car stands."""
    velocity = np.gradient(points, times, axis=0)
    moving = np.hypot(*velocity.T) > MOVING
    course = np.unwrap(np.arctan2(velocity[moving, 1], velocity[moving, 0]))
    return np.interp(times, times[moving], course) if moving.any() else np.zeros(len(times))


class Chords:
    """The heading of a noisy path, as its chord over a few metres each way.

    A car turns with distance and not with time, so this holds the heading through a stop.
    """

    def __init__(self, spline: Spline) -> None:
        self._spline = spline
        counts = np.ceil((spline.ends - spline.starts) / _GRID).astype(int) + 1
        self.times = np.concatenate(list(map(np.linspace, spline.starts, spline.ends, counts)))
        self._last = np.repeat(np.cumsum(counts) - 1, counts)
        self._first = self._last - np.repeat(counts - 1, counts)
        self._speeds = np.hypot(*spline(self.times, order=1).T)
        within = np.diff(self._first) == 0
        self._moving = within & (self._speeds[:-1] > max(3 * spline.speed_error, MOVING))

    def __call__(self, drawn: Floats | None = None) -> tuple[Floats, np.ndarray]:
        """At `times`, the heading, and whether the path doubles back so that it is unknown."""
        steps = np.diff(self._spline(self.times, drawn), axis=0) * self._moving[:, None]
        path = np.cumsum(np.pad(steps @ [1, 1j], (1, 0)))
        along = np.cumsum(np.pad(np.hypot(*steps.T), (1, 0)))

        def chords(reach: float) -> tuple[np.ndarray, Floats]:
            behind = np.maximum(along - reach, along[self._first])
            ahead = np.minimum(along + reach, along[self._last])
            return np.interp(ahead, along, path) - np.interp(behind, along, path), ahead - behind

        # A metre at least, since a receiver's own filter turns noise into a slow drift.
        reach = max(self._spline.noise * _BEND, 1) ** 0.5
        # A drawn path stands for the true one, so its heading is to be blurred less.
        near, lengths = chords(reach if drawn is None else reach / 2)
        heading = np.angle(near)
        if drawn is None:
            # A slow car's heading is the least sure. A longer chord helps, if the road is straight.
            bend = np.angle(chords(4 * reach)[0] * np.conj(near))
            straight = np.exp(-((bend * reach / self._spline.noise) ** 2) / 2)
            heading += bend * straight * np.maximum(1 - self._speeds / _SLOW, 0)
        return np.unwrap(heading), np.abs(near) < lengths / 2


def wrapped(angles: Floats) -> Floats:
    return np.angle(np.exp(1j * angles))


def check_yaw(
    yaws: Floats, course: Floats, metres: Floats, doubt: Floats, place: Callable[[int], str]
) -> None:
    """Refuse a yaw that is not the car's.

    Each pose stands for so many `metres` of the way, and its `course` may be off by `doubt`.
    """
    remedy = "give it anticlockwise from +x, as `yaw` in radians or `yaw_deg`, or leave it out."
    slip = np.abs(wrapped(yaws - course))
    if metres[off := slip > _LARGEST_SLIP + doubt].sum() > metres.sum() / 2:
        degrees = np.degrees(np.median(slip[off & (metres > 0)]))
        raise UserError(f"yaw lies {degrees:.0f}° off the direction of travel; {remedy}")

    def misfit(differences: Floats) -> Floats:
        # Doubled angles make reversing the same as driving forwards.
        doubled = np.exp(2j * differences)
        return np.abs(np.angle(doubled * np.conj(metres @ doubled))) / 2

    # Only bends tell the sense of the yaw, however small a share of the drive they are.
    as_given, mirrored = misfit(course - yaws), misfit(course + yaws)
    against = (as_given - mirrored > _USUAL_SLIP + doubt) & (metres > 0)
    if metres[against].sum() > 3 + 4 * metres[mirrored - as_given > _USUAL_SLIP + doubt].sum():
        where = place(int(against.argmax()))
        raise UserError(f"yaw turns clockwise, against the path, as at {where}; {remedy}")
    sideways = (np.minimum(slip, np.pi - slip) > _LARGEST_SLIP + doubt) & (metres > 0)
    if (length := metres[sideways].sum()) > max(20, metres.sum() / 20):
        raise UserError(
            f"yaw lies off the direction of travel for {length:.0f} m, first at "
            f"{place(int(sideways.argmax()))}; {remedy}"
        )
