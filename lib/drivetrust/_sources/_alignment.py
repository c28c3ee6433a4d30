"""Putting poses on the clock of the footage that they go with."""

from datetime import datetime, timedelta

from drivetrust._errors import UserError
from drivetrust._sources._poses import Track
from drivetrust._sources._recordings import Recording

_MEANING = "the seconds into the poses at which the first frame was taken"
_HOUR = 3600


def align(
    drive: Recording, track: Track, recorded: datetime | None, offset: float | None
) -> tuple[Track, float]:
    """The poses in seconds from the first frame, and the `time_offset` that this amounts to.

    `recorded` is the footage's recording time, which `offset`, the user's `time_offset`, replaces.
    """
    origin = float(track.times[0]) if track.start else 0.0
    is_by_clock = False
    if offset is None and track.start:
        first = track.start + timedelta(seconds=origin)
        if not recorded:
            last = track.start + timedelta(seconds=float(track.times[-1]))
            raise UserError(
                f"{drive.path} does not say when it was recorded, and its poses run from "
                f"{_clock(first)} to {_clock(last)}; set `time_offset` to {_MEANING}, counted "
                "from the first fix."
            )
        offset, is_by_clock = _seconds_between(first, recorded), True
    offset = offset or 0.0
    aligned = track.shifted(-origin - offset)
    start, end = aligned.times[[0, -1]]
    length = drive.times[-1]
    if start <= length and end >= 0:
        return aligned, offset

    gap = f"start {_span(start - length)} after it ends"
    if end < 0:
        gap = f"end {_span(-end)} before it starts"
    stated, hints = "", ""
    if is_by_clock and recorded:
        stated = (
            f"It was recorded at {_clock(recorded)}, and their first fix is at {_clock(first)}. "
        )
        hints = _hints(start, end, length, offset)
    raise UserError(
        f"{drive.path} lasts {length:.1f} s, and its poses run from {start:.1f} to {end:.1f} s of "
        f"it, so they {gap}. {stated}Set `time_offset` to {_MEANING}: "
        f"{round(start + offset, 3) + 0:.15g} if both began together.{hints}"
    )


def _seconds_between(first: datetime, second: datetime) -> float:
    """A time that names no zone is taken to be in the zone of the other."""
    if not (first.tzinfo and second.tzinfo):
        first, second = first.replace(tzinfo=None), second.replace(tzinfo=None)
    return (second - first).total_seconds()


def _hints(start: float, end: float, length: float, offset: float) -> str:
    """The usual faults of a recording time that would make most of the video overlap its poses."""
    hints, middle = "", length / 2
    hours = round(((start + end) / 2 - middle) / _HOUR)
    if 0 < abs(hours) <= 14 and start <= middle + hours * _HOUR <= end:
        hints += (
            f" If the clocks are {abs(hours)} h apart, as in two time zones, it is "
            f"{offset + hours * _HOUR:.1f}."
        )
    if start <= -middle <= end:
        hints += (
            " If the camera stamped the end of the recording, as some phones do, it is "
            f"{offset - length:.1f}."
        )
    return hints


def _clock(time: datetime) -> str:
    return time.isoformat(" ", "seconds")


def _span(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 600 else str(timedelta(seconds=round(seconds)))
