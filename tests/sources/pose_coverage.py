"""Prints the tables of docs/poses.md.

Usage: PYTHONPATH=tests python tests/sources/pose_coverage.py [KITTI's raw_0005.csv]
"""

import sys
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from drives import degrees, errors, route, sampled
from drivetrust._sources._poses import geodetic_track, read_track

KINDS = ("town", "country", "motorway")


def summary(cases):
    """The median uncertainty at 6.4 s, and the share of clips within it."""
    stated, within = [], []
    for true, times, points in cases:
        track = geodetic_track(times, *degrees(points))
        stated.append(track.uncertainty(6.4))
        within += list(errors(track, true, every=1.3) <= stated[-1])
    return f"{np.median(stated):.1f} m, {np.mean(within):.0%}"


def simulated(kind, rate, noise, drift):
    for seed in range(100, 120):
        true = route(kind, 120, seed)
        times, points, _ = sampled(true, rate, noise, seed)
        kept = np.exp(-1 / rate / 30)
        kicks = np.random.default_rng(seed + 1000).normal(size=points.shape)
        yield true, times, points + drift * lfilter([(1 - kept**2) ** 0.5], [1, -kept], kicks, 0)


def real(true):
    for seed in range(200):
        rng = np.random.default_rng(seed)
        times = np.arange(rng.uniform(0, 0.8), true.times[-1])
        yield true, times, true.positions_at(times)[:, :2] + rng.normal(0, 0.5, (len(times), 2))


if __name__ == "__main__":
    for fixes in [(10, 0.05, 0), (10, 0.5, 0), (1, 0.05, 0), (1, 0.5, 0), (1, 2, 0), (1, 0.1, 2)]:
        print(*fixes, *(summary(simulated(kind, *fixes)) for kind in KINDS), sep=" | ")
    for path in sys.argv[1:]:
        print(path, summary(real(read_track(Path(path)))))
