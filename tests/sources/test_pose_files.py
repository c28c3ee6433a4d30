"""GPX, NMEA and loggers' tables give the same track, or a message that names the place."""

import random
import re
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pymap3d
import pytest

from drives import SHAPE, START, clocks, degrees, errors, gpx, nmea, route, sampled
from drivetrust._errors import UserError
from drivetrust._sources._poses import POSE_SUFFIXES, _gps_logs, read_track

TRUE = route("country", 14, seed=1)
TIMES, POINTS, YAWS = sampled(TRUE, 2)
SOUTH_WEST = (-33.4, -70.6)
NAIVE = START.replace(tzinfo=None)
GPX, NMEA = gpx(TIMES, POINTS), nmea(TIMES, POINTS)


@pytest.fixture
def read(tmp_path):
    def read(content, name="poses.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_track(tmp_path / name)

    return read


def table(header, row, origin=(48.1, 11.5), start=START):
    lines = (
        row.format(at=at, t=t, unix=at.timestamp(), lat=lat, lon=lon, s=-lat, w=-lon, to=to)
        for at, t, lat, lon, to in zip(
            clocks(TIMES, start),
            TIMES,
            *degrees(POINTS, origin),
            (90 - np.degrees(YAWS)) % 360,
            strict=True,
        )
    )
    return "\n".join([header, *lines, ""])


CSV = table("time,lat,lon", "{at:%FT%T.%fZ},{lat},{lon}")


def with_line(text, number, change):
    lines = text.splitlines(keepends=True)
    lines[number - 1] = change(lines[number - 1])
    return "".join(lines)


def assert_true(track, start=START):
    assert track.start == start and track.times == pytest.approx(TIMES, abs=1e-5)
    off = errors(track, TRUE)
    assert len(off) == 7 and off.max() < 0.25


LOGGERS = {
    "GPSLogger": (
        "time,lat,lon,elevation,accuracy,bearing,speed,provider,timestamp_ms,time_offset",
        "{at:%FT%T.%fZ},{lat},{lon},500,4,{to},20,gps,0,",
        START,
    ),
    "phyphox": (
        '"Time (s)","Latitude (°)","Longitude (°)","Height (m)","Direction (°)"',
        "{t:.9E},{lat:.11E},{lon:.11E},5E2,NaN",
        None,
    ),
    "Sensor Logger": (
        "time,seconds_elapsed,bearingAccuracy,speed,bearing,altitude,longitude,latitude",
        "{unix:.1f}e9,{t},1,20,-1,500,{lon},{lat}",
        START,
    ),
    "SensorLog": (
        "loggingTime(txt),locationTimestamp_since1970(s),locationLatitude(WGS84),"
        "locationLongitude(WGS84),locationCourse(°)",
        "2024-01-01 00:00:00.000 +0100,{unix},{lat},{lon},{to}",
        START,
    ),
    "RaceChrono": (
        "This file is created using RaceChrono\nFormat,3\nCreated,19/03/2024,14:05\n\n"
        "timestamp,elapsed_time,bearing,latitude,longitude,speed,speed\n"
        "unix time,s,deg,deg,deg,m/s,m/s\n,,100: gps,100: gps,100: gps,100: gps,calc",
        "{unix},{t},{to},{lat},{lon},20,20",
        START,
    ),
    "accelerations as X and Y": (
        "Record,Time,Latitude,Longitude,X,Y,Z",
        "1,{at:%FT%T.%fZ},{lat},{lon},0.{at:%S},0.1,1",
        START,
    ),
    "exiftool": ("GPSDateTime,GPSLatitude,GPSLongitude", "{at:%Y:%m:%d %T.%fZ},{lat},{lon}", START),
    "date and time": ("Date,Time,Lat,Lng", "{at:%Y/%m/%d,%T.%f},{lat}N,{lon}E", NAIVE),
    "UTC in the header": ("UTC Date,UTC Time,Lat,Long", "{at:%F,%T.%f},{lat},{lon}", START),
    "a date that holds the time": ("date,lat,lon", "{at:%F %T.%f} UTC,{lat},{lon}", START),
    "compact": ("date,time,lat,lon", "{at:%Y%m%d,%H%M%S.%f},{lat},{lon}", NAIVE),
    "compact in one": ("time,lat,lon", "{at:%Y%m%d%H%M%S.%f},{lat},{lon}", NAIVE),
    "American": ("time,lat,lon", "{at:%m/%d/%Y %I:%M:%S.%f %p},{lat},{lon}", NAIVE),
    "British": ("time,lat,lon", "{at:%d/%m/%Y %T.%f},{lat},{lon}", NAIVE),
    "month by name": ("time,lat,lon", "{at:%d %b %Y %T.%f},{lat},{lon}", NAIVE),
    "Unix milliseconds": ("timestamp_ms,lat,lon", "{unix:.1f}e3,{lat},{lon}", START),
    "Unix microseconds": ("utc,lat,lon", "{unix:.1f}e6,{lat},{lon}", START),
    "milliseconds": ("Time [ms],lat,lon", "{t}e3,{lat},{lon}", None),
}


@pytest.mark.parametrize("logger", LOGGERS)
def test_a_loggers_table_gives_the_drive(read, logger):
    header, row, start = LOGGERS[logger]
    track = read(table(header, row))
    assert_true(track, start)
    assert track.notes == ()


def test_a_german_spreadsheet(read):
    text = table(
        "Date;Time;Latitude;Longitude",
        "{at:%d|%m|%Y;%T.%f};{lat};{lon}",
        start=START.replace(day=4),
    )
    assert_true(read(text.replace(".", ",").replace("|", ".")), NAIVE.replace(day=4))


def test_south_and_west_are_not_mirrored(read):
    def sexagesimal(found):
        minutes, seconds = divmod(round(float(found[1]) * 3600, 5), 60)
        return f"{minutes // 60:.0f} deg {minutes % 60:.0f}' {seconds:.5f}\" "

    lettered = table("time\tlat\tlon", "{unix}\t{s}S\t{w}W", SOUTH_WEST)
    for text in (
        lettered,
        re.sub(r"(\d+\.\d+)(?=[SW])", sexagesimal, lettered),
        table("time,LATITUDE,N/S,LONGITUDE,E/W", "{unix},{s},S,{w},W", SOUTH_WEST),
        nmea(TIMES, POINTS, origin=SOUTH_WEST),
    ):
        assert_true(read(text))


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".jsonl"])
def test_times_that_pandas_saved(tmp_path, suffix):
    latitudes, longitudes = degrees(POINTS)
    frame = pd.DataFrame({"time": clocks(TIMES, NAIVE), "lat": latitudes, "lon": longitudes})
    path = tmp_path / f"poses{suffix}"
    if suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True, date_format="iso")
    else:
        (frame.to_excel if suffix == ".xlsx" else frame.to_parquet)(path, index=False)
    assert_true(read_track(path), NAIVE)


def test_x_and_y_win_where_they_are_the_path_and_take_clock_times(read):
    latitudes, longitudes = degrees(POINTS)
    columns = {"x": POINTS[:, 0] + 7, "y": POINTS[:, 1], "lat": latitudes, "lon": longitudes}
    track = read(pd.DataFrame({"time": clocks(TIMES), **columns}).to_csv(index=False))
    assert track.start == START and np.array_equal(track.positions[:, 0], columns["x"])


def test_a_change_of_zone_is_no_gap(read):
    summer = timezone(timedelta(hours=2))
    moved = re.sub(r"T14(:05:4\d\.\d+)Z", r"T16\1+02:00", CSV)
    assert "+02:00" in moved
    assert_true(read(moved))
    assert_true(read(gpx(TIMES, POINTS, START.astimezone(summer)), "drive.gpx"))


def test_times_without_a_date_run_through_midnight(read):
    late = datetime(2024, 12, 31, 23, 59, 55, tzinfo=UTC)
    undated = "".join(nmea(TIMES, POINTS, late).splitlines(keepends=True)[::2])
    for text in (undated, table("time,lat,lon", "{at:%T.%f},{lat},{lon}", start=late)):
        track = read(text)
        assert track.start is None and track.times == pytest.approx(86_395 + TIMES)
        assert "gives a date" in track.notes[0]
    assert_true(read(nmea(TIMES, POINTS, late)), late)
    # The only date comes after midnight.
    assert_true(read(undated + nmea(TIMES, POINTS, late).splitlines()[-1]), late)


def test_rows_without_a_fix_are_counted_and_start_is_the_first_fix(read):
    header, rest = CSV.split("\n", 1)
    track = read(f"{header}\n2024-03-19T14:00:00Z,,\n2024-03-19T14:00:01Z,0.0,0.0\n{rest}")
    assert_true(track)
    assert track.notes == ("poses.csv: Left out rows without a fix: 2, first at line 2.",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            table("time,lat,lon", "{at:%d/%m/%Y %T.%f},{lat},{lon}", start=START.replace(day=4)),
            "line 2 has '04/03/2024 .*the day or the month",
        ),
        (table("date,time,lat,lon", "{at:%y%m%d,%H%M%S},{lat},{lon}"), "line 2 .*times such as"),
        (table("time,lat,lon", "{at:%F %T},{lat},{lon}"), "line 3 repeats .*fractions"),
        (table("time,lat,lon", "{t}e3,{lat},{lon}"), "500 apart.*`time_ms`"),
        (table("time,lat,lon", "{t},{lat}e7,{lon}e7"), "line 2 has 4.81e.08 for latitude"),
        (table("time,lat,lon", "{t}e-5,{lat},{lon}"), "5e-06 apart.*as dates"),
        (table("time,lat,speed", "{t},{lat},1"), "`latitude` and `longitude`"),
        (table("time,lat,lon", "{t},0,0"), "no row with a latitude"),
        (with_line(CSV, 7, lambda line: line[5:]), "line 7 has '03-19T"),
        (with_line(CSV, 7, lambda line: line.replace(",48", ",4B")), "line 7 has '4B"),
        (CSV[: CSV.rindex(",")], "line 30 has '' for longitude"),
        (b"\x1f\x8b\x08\x00", "unpack it"),
    ],
    ids=range(12),
)
def test_a_doubtful_table_is_refused_with_its_place(read, text, message):
    with pytest.raises(UserError, match=f"poses.csv.*{message}"):
        read(text)


@pytest.mark.parametrize(
    "content",
    [
        GPX,
        GPX.replace("\n", "").encode("utf-8-sig"),
        GPX.replace("UTF-8", "UTF-16").encode("utf-16"),
        GPX.replace("</trkpt>\n<trkpt", "</trkpt></trkseg></trk><trk><trkseg><trkpt", 5),
        GPX.replace("<trk>", '<wpt lat="1" lon="2"/><trk>'),
    ],
    ids=range(5),
)
def test_gpx_gives_the_drive_under_any_name(read, content):
    assert_true(read(content, "drive.GPX"))
    assert_true(read(content, "drive.xml"))


BOMB = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10 if n else "ha"}">' for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GPX[: GPX.index("14:05:32")], r"cut short or malformed in line 8, column \d+"),
        (with_line(GPX, 9, lambda line: line.replace('lat="', 'lat="x')), r"line 9 \(point 6\)"),
        (with_line(GPX, 9, lambda line: line.replace(">500<", ">high<")), r"line 9 .*<ele>"),
        (with_line(GPX, 9, lambda line: line.replace('lat="', 'lat="1')), r"line 9 .*latitude"),
        (re.sub("<time>.*</time>", "", GPX), r"no readable time at 29 .*line 4"),
        (GPX.replace("trkpt", "rtept"), "no track points"),
        (
            GPX.replace("<gpx", f"<!DOCTYPE gpx [{BOMB}]><gpx").replace("<ele>", "<ele>&e11;"),
            "entity",
        ),
        (GPX.replace("<ele>", "<a>" * 5000, 1), "nests too deeply in line 4"),
        (GPX + f"<!--{' xmlns' * 200_000}-->", "`xmlns` without a value"),
    ],
    ids=range(9),
)
def test_a_faulty_gpx_is_refused_with_its_place(read, text, message):
    with pytest.raises(UserError, match=f"drive.gpx.*{message}"):
        read(text, "drive.gpx")


def test_a_rare_gpx_point_without_a_time_is_named(read):
    track = read(with_line(GPX, 9, lambda line: line.replace("T14", "T41")), "drive.gpx")
    assert "without a readable time: 1, at line 9 (point 6)" in track.notes[0]
    assert errors(track, TRUE).max() < 0.25


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("drive.nmea", NMEA),
        ("drive.log", "# $GPRMC,a comment\n\n" + NMEA.replace("\n", "\r\n")),
        ("drive.txt", NMEA.encode("utf-16")),
        ("drive.gps", NMEA.replace("$", "[1710857130000]$")),
        ("drive.ubx", NMEA.encode().replace(b"$", b"\xb5b\x01\x07\x00\xff$")),
        ("drive.nma", re.sub(r"\*..", "", NMEA)),
    ],
    ids=range(6),
)
def test_nmea_gives_the_drive(read, name, content):
    track = read(content, name)
    assert_true(track)
    assert track.notes == () and name[name.index(".") :] in POSE_SUFFIXES


def test_a_serial_log_loses_only_its_damaged_sentences(read):
    cut = "4807.0380,N,01131.0*47\n" + with_line(NMEA, 9, lambda line: line.replace("48", "49"))
    track = read(cut[:-30], "drive.nmea")
    assert_true(track)
    assert track.notes == (
        "drive.nmea: Left out sentences that are cut or damaged: 2, first at line 10.",
        "drive.nmea: Left out lines that are not NMEA: 1, at line 1.",
    )
    with pytest.raises(UserError, match="29 damaged sentences among 58, first in line 1;"):
        read(NMEA.replace(",500,", ",501,"), "drive.nmea")
    with pytest.raises(UserError, match=r"no RMC.* with a fix"):
        read("$GPRMC,,V,,,,,,,,,,N*53\n", "drive.nmea")


@pytest.mark.parametrize("text", [GPX, NMEA], ids=["gpx", "nmea"])
def test_a_huge_log_is_refused_before_it_is_parsed(read, monkeypatch, text):
    monkeypatch.setattr(_gps_logs, "MAX_LOG_BYTES", 1000)
    with pytest.raises(UserError, match="cut it to the drive"):
        read(text)


def test_the_real_gpx_is_read_and_said_to_be_sparse(shared_data):
    path = shared_data / "pose-files/gpx/around-visnjan-with-car.gpx"
    track = read_track(path)
    assert track.start == datetime(2020, 12, 18, 6, 15, 50, tzinfo=UTC)
    assert (len(track.times), track.times[-1]) == (104, 514)
    (note,) = track.notes
    assert "87% of the time" in note and "lasts 13 s" in note and "every second" in note
    assert track.around(30, SHAPE) is None
    fixes = np.array(re.findall(r'lat="(.*?)" lon="(.*?)"', path.read_text()), float)
    now, later = (fixes[track.times == time][0] for time in (78, 84))
    metres = np.hypot(*pymap3d.geodetic2enu(*later, 0, *now, 0)[:2])
    assert np.hypot(*track.around(78, SHAPE)[1][59]) == pytest.approx(metres, abs=0.5)


def test_the_real_nmea_log_agrees_with_its_own_speed_and_course(shared_data):
    track = read_track(shared_data / "pose-files/nmea/bt451.log")
    assert track.start == datetime(2009, 12, 9, 14, 33, 6, tzinfo=UTC) and len(track.times) == 15
    east, north, _ = track.positions[3] - track.positions[1]
    assert np.hypot(east, north) == pytest.approx(30.86 * 1852 / 3600, rel=0.05)
    assert np.degrees(np.arctan2(east, north)) % 360 == pytest.approx(221.5, abs=2)
    assert "without a fix: 12, first at line 16" in track.notes[0]


def mutated(data, rng):
    pieces = [b"", b"\0", b"\xff", b"\n", b",", b'"', b"<", b"*", b"-", b".", b":", b"e300", b"nan"]
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(data) + 1)
        kind, digit = rng.random(), b"%d" % rng.randrange(10)
        if kind < 0.08:
            data = data[:at]
        elif kind < 0.2:
            data = data[:at] + data[rng.randrange(len(data) + 1) :]
        else:
            piece = rng.choice([*pieces, *[digit] * 12, digit * 30])
            data = data[:at] + piece + data[at + rng.choice([0, 1, 1, 5]) :]
    return data


FUZZED = {
    "drive.gpx": GPX,
    "drive.nmea": NMEA,
    "unchecked.nmea": re.sub(r"\*..", "", NMEA),
    "iso.csv": CSV,
    "british.csv": table(*LOGGERS["British"][:2]),
    "racechrono.csv": table(*LOGGERS["RaceChrono"][:2]),
    "flat.csv": pd.DataFrame(np.c_[TIMES, POINTS, YAWS].round(3)).to_csv(
        header=["time", "x", "y", "yaw"], index=False
    ),
}


@pytest.mark.filterwarnings("ignore:.*is not UTF-8", "error::RuntimeWarning")
@pytest.mark.parametrize("name", FUZZED)
def test_a_damaged_file_gives_a_sound_track_or_a_message(read, name):
    rng, outcomes = random.Random(name), set()
    for _ in range(60):
        try:
            track = read(mutated(FUZZED[name].encode(), rng), name)
        except UserError as error:
            assert name in str(error)
            outcomes.add("refused")
            continue
        assert np.isfinite(track.positions).all() and (np.diff(track.times) > 0).all()
        clip = track.around(track.times[0] + 2, SHAPE)
        assert clip is None or np.isfinite(clip[1]).all()
        outcomes.add("read")
    assert "read" in outcomes
