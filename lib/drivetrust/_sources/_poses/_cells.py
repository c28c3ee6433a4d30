"""The columns of a pose table as numbers, degrees and times."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import numpy as np

from drivetrust._data import Floats, FormatError, Row

if TYPE_CHECKING:
    import pandas as pd

# A comma that cannot be one between thousands.
_DECIMAL_COMMA = re.compile(r"[-+]?(?![1-9]\d{0,2},\d{3}$)\d*,\d+(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(
    r"[-+]?\d{1,3}(?P<mark>[ ',.])\d{3}(((?P=mark)\d{3})*(?!(?P=mark))[.,]\d+|((?P=mark)\d{3})+)"
)
_DEGREES = re.compile(
    r"""([NSEW]?) ?([-+]?)(\d+(?:\.\d+)?) ?(?:°|DEG)?"""
    r"""(?: ?(\d+(?:\.\d+)?) ?['′](?: ?(\d+(?:\.\d+)?) ?(?:"|″|'')?)?)? ?([NSEW]?)"""
)
_TIME_OF_DAY = re.compile(r"(\d\d?):([0-5]\d):([0-5]\d(?:[.,]\d+)?)Z?")
_PER_SECOND = {"ms": 1e3, "millis": 1e3, "us": 1e6, "μs": 1e6, "ns": 1e9}
_UNIT = re.compile(rf"[\W_]({'|'.join(_PER_SECOND)})\W*$", re.IGNORECASE)
_UNIX_TIMES = (8e8, 4.2e9)  # From 1995 to 2103.
_LONGEST_CELL = 80


class Column(NamedTuple):
    name: str
    rows: Sequence[Row]
    cells: list[str]

    @classmethod
    def of(cls, rows: Sequence[Row], name: str) -> "Column":
        return cls(name, rows, [row.text(name) for row in rows])

    def refuse(self, index: int, remedy: str) -> NoReturn:
        place, cell = self.rows[index].place, self.cells[index][:40]
        raise FormatError(f"cannot be read: {place} has {cell!r} for {self.name}; {remedy}")

    def require(self, good: np.ndarray, remedy: str) -> None:
        if not good.all():
            self.refuse(int(good.argmin()), f"{remedy}, or remove the row")


def has_decimal_commas(columns: Sequence[Column]) -> bool:
    cells = (cell for column in columns for cell in column.cells if "," in cell)
    return any(_DECIMAL_COMMA.fullmatch(_ungrouped(cell)) for cell in cells)


def numbers(cells: list[str], decimal_comma: bool) -> Floats:
    """NaN where a cell is not a number."""

    def number(cell: str) -> float:
        try:
            return float(cell)
        except ValueError:
            cell = _ungrouped(cell)
        try:
            return float(cell.replace(",", ".") if decimal_comma else cell)
        except ValueError:
            return np.nan

    values = np.array([number(cell) for cell in cells])
    return np.where(np.isfinite(values), values, np.nan)


def _ungrouped(cell: str) -> str:
    """Without the marks between thousands, where the cell leaves no doubt about them."""
    cell = unicodedata.normalize("NFKC", cell[:_LONGEST_CELL]).replace("−", "-")
    grouped = _GROUPED.fullmatch(cell)
    return cell.replace(grouped["mark"], "") if grouped else cell


def degrees(column: Column, hemispheres: str, sides: Column) -> Floats:
    """From `-33.86`, `33.86S` or `33 deg 51' 36" S`, with `sides` as a column of N and S."""
    values = numbers(column.cells, decimal_comma=True)
    for index in np.flatnonzero(np.isnan(values)):
        cell = column.cells[index][:_LONGEST_CELL].upper().replace(",", ".")
        if parts := _DEGREES.fullmatch(cell):
            before, sign, *sizes, after = parts.groups()
            size = sum(float(part or 0) / 60**power for power, part in enumerate(sizes))
            if (side := before + after) in ("", *hemispheres):
                values[index] = -size if sign == "-" or side == hemispheres[1] else size
    column.require(np.isfinite(values), "write decimal degrees such as 48.137154")
    negative = np.array([side[:1].upper() == hemispheres[1] for side in sides.cells])
    return np.where(negative, -np.abs(values), values)


def seconds(
    times: Column, dates: Column, header: str, decimal_comma: bool
) -> tuple[Floats, datetime | None]:
    """The times in seconds, and the clock time at which they are 0, if there is one."""
    first, dated = times.cells[0], any(dates.cells)
    in_utc = bool(re.search("utc|gmt", header, re.IGNORECASE))
    if not any(times.cells) and dated:
        return _clock(dates, in_utc)
    if _TIME_OF_DAY.match(first) and dated:
        joined = [
            f"{day.removesuffix(' 00:00:00')} {at}"
            for day, at in zip(dates.cells, times.cells, strict=True)
        ]
        return _clock(Column("date and time", times.rows, joined), in_utc)
    if _TIME_OF_DAY.fullmatch(first):
        parts = [_TIME_OF_DAY.fullmatch(cell) for cell in times.cells]
        times.require(np.array(list(map(bool, parts))), "write a time such as 14:05:30.5")
        clock = [[float(part.replace(",", ".")) for part in one.groups()] for one in parts if one]
        return np.unwrap(np.array(clock) @ [3600, 60, 1], period=86_400), None
    if re.search(r"\d:\d|\dT\d|^20\d{12}(\.\d+)?$", first):
        return _clock(times, in_utc)
    if dated and all(re.fullmatch(r"[0-2]\d[0-5]\d[0-5]\d(\.\d+)?", cell) for cell in times.cells):
        joined = [f"{day}T{at}" for day, at in zip(dates.cells, times.cells, strict=True)]
        return _clock(Column("date and time", times.rows, joined), in_utc)
    values = numbers(times.cells, decimal_comma)
    times.require(np.abs(values) < 1e19, "write a plain number such as 1234.5")
    for scale in (1, 1e3, 1e6, 1e9):
        if _UNIX_TIMES[0] < np.median(values) / scale < _UNIX_TIMES[1]:
            near = (_UNIX_TIMES[0] < values / scale) & (values / scale < _UNIX_TIMES[1])
            times.require(near, "write a Unix time as in the other rows")
            origin = datetime.fromtimestamp(0, UTC) + timedelta(seconds=values[0] / scale)
            return (values - values[0]) / scale, origin
    unit = _UNIT.search(header)
    return values / (_PER_SECOND.get(unit[1].lower().replace("µ", "μ"), 1) if unit else 1), None


def _clock(column: Column, in_utc: bool) -> tuple[Floats, datetime]:
    """Dates with times: ISO 8601, Exif's, or any form that pandas knows, unless it is ambiguous."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    cells = pd.Series([cell[:_LONGEST_CELL] for cell in column.cells], dtype=object)
    for spelling, plain in [
        (r"^(\d{4}):(\d\d):", r"\1-\2-"),
        (r"^(20\d{6})(\d{6})", r"\1T\2"),
        (r"(:\d\d:\d\d),(?=\d)", r"\1."),
        (r" ?(UTC|GMT)$", "Z"),
    ]:
        if re.search(spelling, cells[0]):
            cells = cells.str.replace(spelling, plain, regex=True)
    remedy = "write times such as 2024-03-19T14:05:30.5Z"
    if re.match(r"\d{4}([-/.]\d\d?[-/.]\d\d?|\d{4})[T ]\d", cells[0]):
        moments = _parsed(cells, "ISO8601")
        zoned = bool(re.search(r"[T ]\d.*(Z|[-+]\d\d:?(\d\d)?)$", cells[0]))
    else:
        # Some writers leave out a fraction that is zero.
        cells = cells.str.replace(r"(:\d\d:\d\d)(?![.\d])", r"\1.0", regex=True)
        orders = (True,) if re.match(r"\d\d?\.\d\d?\.", cells[0]) else (True, False)
        sample = cells[0].replace("PM", "AM")  # pandas guesses no form for the afternoon.
        with warnings.catch_warnings(action="ignore"):
            forms = {guess_datetime_format(sample, dayfirst=order) for order in orders}
        known = sorted(form for form in forms if form and "%Y" in form and "%S" in form)
        readings = sorted((_parsed(cells, form) for form in known), key=lambda one: -one.count())
        if not readings:
            column.refuse(0, remedy)
        moments, zoned = readings[0], "%z" in known[0].lower()
        if readings[-1].notna().all() and not readings[-1].equals(moments):
            column.refuse(0, f"the day or the month could come first, so {remedy}")
    column.require(moments.dt.year.between(1970, 2200).to_numpy(), remedy)
    origin = moments[0].floor("us")
    start = origin.to_pydatetime().replace(tzinfo=UTC if zoned or in_utc else None)
    return (moments - origin).dt.total_seconds().to_numpy(), start


def _parsed(cells: "pd.Series", form: str) -> "pd.Series":
    import pandas as pd

    return pd.to_datetime(cells, format=form, errors="coerce", utc=True)
