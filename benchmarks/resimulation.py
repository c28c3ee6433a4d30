"""How well resimulation on footage stands in for a true closed loop, on rendered drives.

    PYTHONPATH=tests python benchmarks/resimulation.py [--episodes 250]

First the warp is set against the renderer's own view from the displaced car. Then the expert's
drives are saved as frames and poses, and each planner drives both those and the world itself.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from drivetrust import stats
from drivetrust._stats import with_interval
from drivetrust._world import world_clips
from rendered_footage import both_loops, displaced_views, error, road_pixels

DISPLACEMENTS = [(0.25, 0), (0.5, 0), (1, 0), (2, 0), (0, 5), (0, 15), (1, 5)]
PLANNERS = {
    "reference": ((160, 96), ["noise_50", "dark", "yaw_2", "roll_3"]),
    "lane_follower": ((480, 288), ["noise_50", "yaw_2", "yaw_5"]),
}


def warp_errors():
    clips = world_clips(50, 0, size=(480, 288))
    print("| Displacement | Road, warped | Road, unwarped | All, warped | All, unwarped |")
    for left, degrees in DISPLACEMENTS:
        errors = []
        for clip, side in zip(clips, [1, -1] * 25, strict=True):
            recorded, warped, true = displaced_views(clip, side * left, side * np.radians(degrees))
            parts = (road_pixels(true), np.s_[:])
            errors.append([error(one, true, part) for part in parts for one in (warped, recorded)])
        cells = " | ".join(f"{mean:.1f}" for mean in np.mean(errors, axis=0))
        print(f"| {left:g} m, {degrees}° | {cells} |", flush=True)


def agreement(episodes):
    print("| Planner | Drives | Stray in truth | Found | Stray in resimulation | True | Agree |")
    for planner, (size, conditions) in PLANNERS.items():
        with tempfile.TemporaryDirectory() as folder:
            drives = both_loops(planner, episodes, size, conditions, Path(folder))
        true, found = drives["strays"], drives["strays_resimulated"]
        drives = drives.assign(agree=true == found)
        found_too, true_too, agree = (
            with_interval(stats.rate(rows, "agree").iloc[0], percent=True)
            for rows in (drives[true], drives[found], drives)
        )
        cells = planner, len(drives), true.sum(), found_too, found.sum(), true_too, agree
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=250, help="a fifth of them are driven")
    episodes = parser.parse_args().episodes
    warp_errors()
    agreement(episodes)
