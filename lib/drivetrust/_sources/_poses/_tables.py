"""Tables of poses: x and y on a flat map, or a logger's latitude and longitude."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from drivetrust._data import Columns, Floats, FormatError, Row, column_name, read_file
from drivetrust._sources._poses._cells import Column, degrees, has_decimal_commas, numbers, seconds
from drivetrust._sources._poses._log import PoseLog
from drivetrust._sources._poses._tracks import left_out

# Patterns of a header without its spaces and signs. Of several columns, the first pattern wins.
_DEVICE = "(gps|gnss|location|position)?"
_TIME_UNIT = "(s|secs?|seconds|ms|millis|[uμ]s|ns|utc|gmt|local|iso|txt)?"
_ANGLE_UNIT = "(deg|degrees|wgs84|dd)?"
_SPELLINGS = {
    "time": [
        *("time", "t", "timestamp", "seconds", "times"),
        "locationtimestampsince1970s",
        f"{_DEVICE}(utc|gmt|local|unix|epoch)?(date)?time(stamp)?{_TIME_UNIT}",
        f"(utc|unix|epoch|t|loggingtime|elapsedtime|secondselapsed|sampletime){_TIME_UNIT}",
    ],
    "date": [f"{_DEVICE}(utc|gmt|local)?date(stamp)?(utc|gmt|local)?"],
    "x": ["x", "xm"],
    "y": ["y", "ym"],
    "yaw": ["yaw", "yawrad"],
    "yaw_deg": ["yawdeg", "yawdegrees"],
    "latitude": [f"{_DEVICE}lat(itude)?{_ANGLE_UNIT}(ns)?"],
    "longitude": [f"{_DEVICE}(longitude|lon|lng){_ANGLE_UNIT}(ew)?", f"{_DEVICE}long{_ANGLE_UNIT}"],
    "n/s": [f"ns|{_DEVICE}lat(itude)?(ref|dir|direction|hemisphere)"],
    "e/w": [f"ew|{_DEVICE}lon(gitude)?(ref|dir|direction|hemisphere)"],
    "bearing": [
        f"{_DEVICE}(bearing|course|cog|track|direction){_ANGLE_UNIT}",
        f"{_DEVICE}(true)?heading{_ANGLE_UNIT}",
    ],
}
_NO_FIX = frozenset({"", "nan", "null", "none", "na", "n/a", "-"})
_LARGEST = 1e9  # Metres or radians.


class _PoseColumns(Columns):
    def names(self, header: Iterable[str]) -> list[str]:
        names = [column_name(cell) for cell in header]
        keys = [re.sub(r"[\W_]", "", name[:80]) for name in names]
        for name, patterns in _SPELLINGS.items():
            found = (n for one in patterns for n, key in enumerate(keys) if re.fullmatch(one, key))
            if name not in names and (index := next(found, None)) is not None:
                names[index] = name
        # RaceChrono repeats names such as `speed`, which are not read.
        first = {name: n for n, name in reversed(list(enumerate(names)))}
        return [name * (name in _SPELLINGS or first[name] == n) for n, name in enumerate(names)]


_COLUMNS = _PoseColumns(
    ("time", "x", "y"),
    {},
    {"date": ["time"], "longitude": ["x"], "latitude": ["y"]},
    ", so that it has `time` with `x` and `y` or with `latitude` and `longitude`",
)


def read_pose_table(path: Path) -> PoseLog:
    rows = _without_units(read_file(path, _COLUMNS))
    headers = {name: header for row in rows[:1000] for name, header in row.headers.items()}
    geodetic, notes = _is_geodetic(rows, headers), []
    if geodetic:
        fixed = [_has_fix(row) for row in rows]
        if not any(fixed):
            raise FormatError("has no row with a latitude and a longitude; record under open sky")
        if not all(fixed):
            first = rows[fixed.index(False)].place
            notes.append(left_out(fixed.count(False), "rows without a fix", first))
            rows = [row for row, has_fix in zip(rows, fixed, strict=True) if has_fix]

    def column(name: str) -> Column:
        return Column.of(rows, name) if name in headers else Column(name, rows, [""] * len(rows))

    time = column("time")
    axes = [column(name) for name in (("latitude", "longitude") if geodetic else "xy")]
    yaw = [one for one in map(column, ("yaw", "yaw_deg")) if any(one.cells)][:1]
    commas = has_decimal_commas([time, *axes, *yaw])

    def plain(one: Column) -> Floats:
        values = numbers(one.cells, commas)
        one.require(np.abs(values) < _LARGEST, "write a plain number such as 1234.5")
        return values

    header = headers.get("time") or headers.get("date", "")
    times, origin = seconds(time, column("date"), header, commas)
    if not origin and ":" in time.cells[0]:
        notes.append("No column gives a date, so times are seconds from 00:00:00.")
    log = PoseLog([row.place for row in rows], times, np.empty(0), origin, geodetic, notes=notes)
    if geodetic:
        north, east = degrees(axes[0], "NS", column("n/s")), degrees(axes[1], "EW", column("e/w"))
        log.points, bearings = (
            np.column_stack([north, east]),
            numbers(column("bearing").cells, True),
        )
        log.bearings = np.where(bearings == -1, np.nan, bearings)  # iOS, when it has none.
    else:
        log.points = np.column_stack(list(map(plain, axes)))
    if yaw:
        log.yaws = np.radians(plain(yaw[0])) if yaw[0].name == "yaw_deg" else plain(yaw[0])
    return log


def _without_units(rows: list[Row]) -> list[Row]:
    """Loggers put units, and the names of sensors, in a row or two below the header."""

    def is_label(row: Row) -> bool:
        position = numbers([row.text("latitude"), row.text("x")], decimal_comma=True)
        return all(np.isnan(position)) and not re.search(r"\d", row.text("time") + row.text("date"))

    return [row for row in rows[:2] if not is_label(row)] + rows[2:] or rows


def _has_fix(row: Row) -> bool:
    cells = row.text("latitude").lower(), row.text("longitude").lower()
    return not (_NO_FIX.issuperset(cells) or not "".join(cells).strip("0.,e+-nsw"))


def _is_geodetic(rows: list[Row], headers: dict[str, str]) -> bool:
    """With both pairs of columns, x and y count if they are the path, and not accelerations."""
    pairs = [{"latitude", "longitude"} <= headers.keys(), {"x", "y"} <= headers.keys()]
    if not any(pairs):
        raise FormatError("has no pair of `x` and `y`, or `latitude` and `longitude`; add a column")
    if not all(pairs):
        return pairs[0]
    sample = [row for row in rows[:: len(rows) // 1000 + 1] if _has_fix(row)]
    names = ("latitude", "longitude", "x", "y")
    values = np.column_stack([numbers(Column.of(sample, name).cells, True) for name in names])
    values = values[(np.abs(values) < _LARGEST).all(axis=1)]
    if not len(values):
        return bool(sample) and not any(row.text("x") for row in sample)
    north, east, x, y = values.std(axis=0)
    metres = 111_200 * np.hypot(north, east * np.cos(np.radians(values[0, 0])))
    return bool(metres > 2 * np.hypot(x, y) + 1)
