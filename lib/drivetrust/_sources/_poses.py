"""A drive's poses: reading a user's table of them, and cutting out a clip's past and future."""

import math
import re
import unicodedata
from pathlib import Path

import numpy as np

from drivetrust._data import Floats, Row, read_rows
from drivetrust._errors import UserError
from drivetrust._sources._tracks import (
    ClipShape,
    Track,
    _course,
    from_quaternions,
    from_yaws,
    headings,
)

__all__ = [
    "POSE_SUFFIXES",
    "ClipShape",
    "Track",
    "from_quaternions",
    "from_yaws",
    "headings",
    "read_track",
]

POSE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl")

_ALIASES = {
    **dict.fromkeys(["t", "timestamp", "seconds", "time_s", "time_(s)"], "time"),
    **{f"{axis}_{unit}": axis for axis in "xy" for unit in ("m", "(m)")},
    **dict.fromkeys(["yaw_rad", "yaw_(rad)"], "yaw"),
    **dict.fromkeys(["yaw_degrees", "yaw_(deg)"], "yaw_deg"),
}
# A comma that cannot be one between thousands.
_DECIMAL_COMMA = re.compile(r"[-+]?(?![1-9]\d{0,2},\d{3}$)\d*,\d+(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?\d{1,3}(?P<mark>[ ',.])\d{3}((?P=mark)\d{3})*(?!(?P=mark))[.,]\d+")
_FASTEST = 150.0
_LARGEST_SLIP = math.radians(20)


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
