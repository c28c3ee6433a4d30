"""Drives of plain grey frames, and planners whose behaviour on them is known."""

from dataclasses import dataclass

import numpy as np

from drivetrust import MonitorStudy
from drivetrust._data import Clip, EgoHistory, waypoint_times
from drivetrust.planning.monitors import ClipSequence

TIMES = waypoint_times(8, 2.0)


@dataclass(frozen=True)
class Grey:
    name: str
    level: int

    @property
    def checksum(self):
        return f"{self.name} {self.level}"

    def load(self):
        return np.full((16, 16, 3), self.level, np.uint8)


def road(left=0.0, speed=10.0):
    return np.outer(TIMES, [speed, 0]) + np.array([0, left])


def grey_clip(scene, moment=0):
    past = np.array([-1.0, -0.5, 0])
    history = EgoHistory(past, np.outer(past, [10, 0, 0]), np.tile(np.eye(3), (3, 1, 1)))
    frames = tuple(Grey(f"{scene} at {at}", 110 + scene % 20) for at in (moment - 1, moment))
    return Clip(
        *(f"grey/{scene}/{moment}", "grey", f"drive {scene}", "drive", (frames,), ("front",)),
        *(past[1:], TIMES, history),
        truth=road(),
    )


def grey_study(folder, *planners, scenes=20, moments=3, **options):
    study = MonitorStudy("monitors", out=folder, planners=planners, **options)
    study.sequences = [
        ClipSequence(tuple(grey_clip(scene, moment) for moment in range(moments)), 0.5)
        for scene in range(scenes)
    ]
    study.clips = [sequence.clips[0] for sequence in study.sequences]
    return study


def noise_of(observation):
    return observation.frames[0, -1].std()


def result(table, measure, **keys):
    for key, value in {"measure": measure, **keys}.items():
        table = table[table[key] == value]
    [row] = table.itertuples()
    return row
