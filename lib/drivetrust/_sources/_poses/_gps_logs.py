"""GPX tracks and NMEA logs."""

import re
from bisect import bisect_left
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from xml.parsers import expat

import numpy as np

from drivetrust._data import FormatError, decode
from drivetrust._sources._poses._log import PoseLog, is_too_much
from drivetrust._sources._poses._tracks import left_out

if TYPE_CHECKING:
    from gpxpy.gpx import GPXTrackPoint

MAX_LOG_BYTES = 128 * 2**20
_HEAD = 2**16
_DEEPEST = 32
_DAY = 86_400
_SENTENCE = re.compile(r"\$[A-OQ-Z][A-Z](?:RMC|GGA|GLL|GNS|ZDA),[^$*]{0,200}(?:\*\w\w)?")
_ANY_SENTENCE = re.compile(r"[$!]\w{4,8},")


def is_gpx(data: bytes) -> bool:
    head = _ascii(data[:_HEAD]).lstrip()
    return head.startswith("<") and "<gpx" in head


def is_nmea(data: bytes) -> bool:
    return bool(_SENTENCE.search(_ascii(data[:_HEAD])))


def _ascii(data: bytes) -> str:
    """NMEA is ASCII, and a serial log holds binary messages and noise between its sentences."""
    return data.replace(b"\0", b"").decode("ascii", "ignore")


def _check_size(data: bytes) -> None:
    if len(data) > MAX_LOG_BYTES:
        raise FormatError(f"is over {MAX_LOG_BYTES // 2**20} MiB; cut it to the drive")


def read_gpx(data: bytes, path: Path) -> PoseLog:
    """The points of all tracks. Routes and waypoints are plans, and are ignored."""
    _check_size(data)
    text = decode(data, path)
    places, offsets = _survey(text)
    points = _gpx_points(text)
    if isinstance(points, str):
        raise FormatError(f"has a fault in {_faulty(text, places, offsets)} ({points}); mend it")
    if not points or len(points) != len(places):
        raise FormatError("has no track points (<trkpt>); export the recorded track, not a route")
    fixes, untimed, unfixed = [], [], []
    for place, point in zip(places, points, strict=True):
        if point.type_of_gpx_fix == "none" or point.latitude == point.longitude == 0:
            unfixed.append(place)
        elif (moment := _in_utc(point.time)) is None:
            untimed.append(place)
        else:
            fixes.append((place, moment, point))
    if untimed and (not fixes or is_too_much(len(untimed), len(points))):
        raise FormatError(
            f"has no readable time at {len(untimed):,} of its points, first at {untimed[0]}; "
            "export the track with times such as 2024-03-19T14:05:30Z"
        )
    if not fixes:
        raise FormatError("has no point with a fix; record under open sky")
    origin, zoned = fixes[0][1], any(point.time and point.time.tzinfo for *_, point in fixes)
    lost = {"points without a readable time": untimed, "points without a fix": unfixed}
    return PoseLog(
        [place for place, *_ in fixes],
        np.array([(moment - origin).total_seconds() for _, moment, _ in fixes]),
        np.array([(point.latitude, point.longitude) for *_, point in fixes], float),
        origin if zoned else origin.replace(tzinfo=None),
        bearings=np.array([point.course for *_, point in fixes], float),
        notes=[left_out(len(at), what, at[0]) for what, at in lost.items() if at],
    )


def _in_utc(moment: datetime | None) -> datetime | None:
    with suppress(ValueError, OverflowError):
        if moment:
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


def _survey(text: str) -> tuple[list[str], list[int]]:
    """Each track point's place and byte offset, which gpxpy does not keep.

    It also refuses what would tie gpxpy up: entities, deep nesting and endless namespaces.
    """
    parser, path, places, offsets = expat.ParserCreate(), list[str](), list[str](), list[int]()

    def start(tag: str, _: object) -> None:
        path.append(tag)
        if len(path) > _DEEPEST:
            raise FormatError(f"nests too deeply in line {parser.CurrentLineNumber}; mend it")
        if path[1:] == ["trk", "trkseg", "trkpt"]:
            # Devices often write the whole track on one line.
            places.append(f"line {parser.CurrentLineNumber} (point {len(places) + 1})")
            offsets.append(parser.CurrentByteIndex)

    def entity(*_: object) -> None:
        line = parser.CurrentLineNumber
        raise FormatError(f"declares an XML entity in line {line}, which GPX never does; remove it")

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: path.pop()
    parser.EntityDeclHandler = parser.AttlistDeclHandler = entity
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise FormatError(
            f"is cut short or malformed in line {error.lineno}, column {error.offset + 1} "
            f"({expat.ErrorString(error.code)}); export it again, or mend it there"
        ) from error
    if endless := re.search(r"\sxmlns[^=]{200}", text):
        line = text.count("\n", 0, endless.start()) + 1
        raise FormatError(f"has `xmlns` without a value in line {line}; remove it")
    return places, offsets


def _gpx_points(text: str) -> "list[GPXTrackPoint] | str":
    """The track points, or what gpxpy finds wrong."""
    import gpxpy
    from gpxpy.gpx import GPXException

    try:
        return list(gpxpy.parse(text).walk(only_points=True))
    except (GPXException, ValueError) as error:
        return re.sub(r" for <None>|\.\.\.| \(.*", "", str(error)[:100], flags=re.DOTALL)


def _faulty(text: str, places: list[str], offsets: list[int]) -> str:
    """The first point that gpxpy refuses, found by ending the file early."""
    data = text.encode()

    def fails(offset: int) -> bool:
        return isinstance(_gpx_points(f"{data[:offset].decode()}</trkseg></trk></gpx>"), str)

    index = bisect_left(offsets, True, key=fails)
    if not index:
        return "the part before its first track point"
    return places[index - 1] + " or after it" * (index == len(places))


class _Sentence(NamedTuple):
    line: int
    seconds: float
    """Since midnight."""
    day: date | None
    point: tuple[float, float] | None
    bearing: float | None


def read_nmea(data: bytes) -> PoseLog:
    """The fixes in RMC, GGA, GLL and GNS sentences, dated by RMC or ZDA."""
    _check_size(data)
    found, foreign = [], []
    for number, line in enumerate(re.split(r"\r{0,2}\n|\r", _ascii(data)), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            found += [(number, text.strip()) for text in _SENTENCE.findall(line)]
            foreign += [] if _ANY_SENTENCE.search(line) else [number]
    # Checksums are optional, but in a log that has them, a sentence without one was cut.
    checked = sum("*" in text for _, text in found) > len(found) / 2
    sentences, damaged, unfixed = [], [], []
    for number, text in found:
        try:
            sentence = _sentence(number, text, checked)
        except (ValueError, TypeError, OverflowError):
            damaged.append(number)
            continue
        if sentence:
            sentences.append(sentence)
        elif text[3:6] != "ZDA":
            unfixed.append(number)
    if is_too_much(len(damaged), len(found)):
        raise FormatError(
            f"has {len(damaged):,} damaged sentences among {len(found):,}, first in line "
            f"{damaged[0]}; check the baud rate, or remove those lines"
        )
    log = _fixes_of(sentences)
    if not log:
        cause = f" (line {damaged[0]} is damaged)" if damaged else ""
        raise FormatError(
            f"has no RMC, GGA, GLL or GNS sentence with a fix{cause}; turn one on in the receiver, "
            "and record under open sky"
        )
    lost = {
        "sentences that are cut or damaged": damaged,
        "lines that are not NMEA": foreign,
        "sentences without a fix": unfixed,
    }
    log.notes += [left_out(len(at), what, f"line {at[0]}") for what, at in lost.items() if at]
    return log


def _sentence(line: int, text: str, checked: bool) -> _Sentence | None:
    """None without a fix. pynmea2 gives a field that it cannot convert as text."""
    import pynmea2

    fields = pynmea2.parse(text, check=checked)
    kind = fields.sentence_type
    # Its `is_valid` refuses RMC with the navigational status V, which sound fixes often have.
    match kind:
        case "RMC" | "GLL":
            valid = fields.status == "A"
        case "GGA":
            valid = fields.gps_qual in range(1, 7)
        case "GNS":
            valid = bool(fields.mode_indicator.strip("N"))
        case _:
            valid = bool(fields.timestamp and fields.year)
    if not valid:
        return None
    clock, day = fields.timestamp, fields.datestamp if kind in ("RMC", "ZDA") else None
    if not isinstance(clock, time) or not isinstance(day, date | None):
        raise ValueError(text)
    seconds = round(
        clock.hour * 3600 + clock.minute * 60 + clock.second + clock.microsecond / 1e6, 4
    )
    if kind == "ZDA":
        return _Sentence(line, seconds, day, None, None)
    if not (
        fields.lat and fields.lon and fields.lat_dir + fields.lon_dir in ("NE", "NW", "SE", "SW")
    ):
        raise ValueError(text)
    point = fields.latitude, fields.longitude
    bearing = (
        float(fields.true_course) if kind == "RMC" and fields.true_course is not None else None
    )
    return _Sentence(line, seconds, day, point, bearing) if any(point) else None


def _fixes_of(sentences: list[_Sentence]) -> PoseLog | None:
    """Join the sentences of each moment, and count the days."""
    fixes = []
    for _, group in groupby(sentences, lambda sentence: sentence.seconds):
        parts = list(group)
        if fix := next((part for part in parts if part.point), None):
            day = next((part.day for part in parts if part.day), None)
            bearing = next((part.bearing for part in parts if part.bearing is not None), None)
            fixes.append(fix._replace(day=day, bearing=bearing))
    if not fixes:
        return None
    clock = np.array([fix.seconds for fix in fixes])
    times, origin, notes = np.unwrap(clock, period=_DAY), None, []
    if dated := [(index, fix.day) for index, fix in enumerate(fixes) if fix.day]:
        rows, days = np.array([(index, (day - dated[0][1]).days) for index, day in dated]).T
        # A fix without a date counts on from the last one that has one.
        last = np.maximum(np.searchsorted(rows, np.arange(len(fixes)), side="right") - 1, 0)
        times += (days * _DAY + clock[rows] - times[rows])[last] - clock[rows[0]]
        origin = datetime.combine(dated[0][1], time(), UTC) + timedelta(seconds=clock[rows[0]])
    else:
        notes.append("No RMC or ZDA sentence gives a date, so times are seconds from midnight UTC.")
    return PoseLog(
        [f"line {fix.line}" for fix in fixes],
        times,
        np.array([fix.point for fix in fixes]),
        origin,
        bearings=np.array([fix.bearing for fix in fixes], float),
        notes=notes,
    )
