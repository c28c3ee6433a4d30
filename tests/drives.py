"""Drives whose true poses are known, and the files that loggers would make of them."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pymap3d
import pynmea2
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from drivetrust._sources import ClipShape, Track

SHAPE = ClipShape()
START = datetime(2024, 3, 19, 14, 5, 30, tzinfo=UTC)
RATE = 100


def drive(speeds, curvatures, yaw=0.7):
    """The track of a car with these speeds and curvatures, a hundred a second."""
    times = np.arange(len(speeds)) / RATE
    yaws = yaw + cumulative_trapezoid(speeds * curvatures, times, initial=0)
    path = cumulative_trapezoid(speeds * np.exp(1j * yaws), times, initial=0)
    return Track(
        times,
        np.column_stack([path.real, path.imag, 0 * times]),
        Rotation.from_euler("z", yaws[:, None]),
    )


def route(kind, seconds, seed=0):
    """A random drive in `town`, with stops and corners, in the `country` or on a `motorway`."""
    rng = np.random.default_rng(seed)

    def held(choices, hold, ease):
        values = np.repeat(rng.choice(choices, seconds // hold + 1), hold * RATE).astype(float)
        return gaussian_filter1d(values[: seconds * RATE + 1], ease * RATE, mode="nearest")

    if kind == "town":
        speeds = held([0, 5, 8, 12], 10, 1.8)
        bends = held([0, 0, 0, 0.01, -0.01, 0.1, -0.1], 4, 0.7)
        return drive(speeds, bends / np.hypot(1, speeds**2 * bends / 3))
    if kind == "country":
        return drive(held([15, 20, 25], 15, 3), held([0, 0.005, -0.005, 0.002, -0.002], 6, 1))
    return drive(held([28, 31, 34], 20, 4), held([0, 0, 0.0007, -0.0007], 12, 2))


def yaws_of(track):
    return track.rotations.as_euler("xyz")[:, 2]


def sampled(true, rate, noise=0.0, seed=0):
    """Times, points with white noise on each axis, and true yaws."""
    rows = slice(None, None, RATE // rate)
    points = true.positions[rows, :2]
    points = points + np.random.default_rng(seed).normal(0, noise, points.shape)
    return true.times[rows], points, yaws_of(true)[rows]


def degrees(points, origin=(48.1, 11.5)):
    return pymap3d.enu2geodetic(*points.T, 0, *origin, 0)[:2]


def errors(track, true, ahead=6.4, every=1.0):
    """For each clip that the track gives, its distance from the truth so many seconds on."""
    shape = ClipShape(waypoints=round(ahead * 10))
    pairs = (
        (track.around(now, shape), true.around(now, shape))
        for now in np.arange(1.5, true.times[-1], every)
    )
    return np.array([np.hypot(*(a[1][-1] - b[1][-1])) for a, b in pairs if a and b])


def clocks(times, start=START):
    return [start + timedelta(seconds=float(time)) for time in times]


def gpx(times, points, start=START):
    fixes = "".join(
        f'<trkpt lat="{lat:.9f}" lon="{lon:.9f}"><ele>500</ele><time>{at.isoformat()}</time>'
        "</trkpt>\n"
        for at, lat, lon in zip(clocks(times, start), *degrees(points), strict=True)
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<gpx version="1.1" creator="test" xmlns="http://www.topografix.com/GPX/1/1">\n'
        f"<trk><trkseg>\n{fixes}</trkseg></trk></gpx>\n"
    )


def nmea(times, points, start=START, origin=(48.1, 11.5)):
    """Two lines a fix: GGA, then RMC."""
    lines = []
    for at, lat, lon in zip(clocks(times, start), *degrees(points, origin), strict=True):
        clock = f"{at:%H%M%S.%f}"[:-4]
        where = (
            *(f"{int(abs(lat)):02}{abs(lat) % 1 * 60:010.7f}", "NS"[int(lat < 0)]),
            *(f"{int(abs(lon)):03}{abs(lon) % 1 * 60:010.7f}", "EW"[int(lon < 0)]),
        )
        lines.append(pynmea2.GGA("GN", "GGA", (clock, *where, "1", "08", "1.0", "500", "M")))
        # The last field is as u-blox receivers send it with every fix.
        rest = ("", "", f"{at:%d%m%y}", "", "", "A", "V")
        lines.append(pynmea2.RMC("GN", "RMC", (clock, "A", *where, *rest)))
    return "".join(f"{line}\n" for line in lines)
