"""Drives of the expert through the rendered world."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from drivetrust._data import Floats
from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._world._expert import (
    START,
    STEP,
    WORDING_SHARES,
    WORDINGS,
    Situation,
    drive,
    reason,
)
from drivetrust._world._scene import Pose, Scene
from drivetrust._world._situations import SCENARIOS, draw_situation

_SPLITS = ("train", "test")


@dataclass(frozen=True, eq=False)
class Episode:
    """One drive, with everything about it. Other road users do not react to the ego."""

    name: str
    scenario: str
    situation: Situation
    scenery: int
    wording: int
    times: Floats
    distances: Floats
    speeds: Floats

    def poses(self, times: ArrayLike) -> Floats:
        """The expert's x, y and yaw in the world."""
        return self.situation.route.poses_at(self._sample(self.distances, times))

    def scene(self, time: float) -> Scene:
        situation = self.situation
        state = "red" if situation.is_red(time) else "green"
        return Scene(
            situation.road,
            Pose(*self.poses(time).tolist()),
            tuple(one.at(time) for one in (situation.lead, *situation.traffic) if one),
            tuple(one.at(time) for one in (situation.crosser, *situation.walkers) if one),
            tuple(replace(signal, state=state) for signal in situation.signals),
            scenery=self.scenery,
        )

    def reason(self, time: float) -> str:
        distance, speed = (float(self._sample(of, time)) for of in (self.distances, self.speeds))
        return WORDINGS[reason(self.situation, time, distance, speed)][self.wording]

    def command(self, time: float) -> str:
        manoeuvre = self.situation.manoeuvre_at(float(self._sample(self.distances, time)))
        return manoeuvre.command if manoeuvre else "straight"

    def _sample(self, values: Floats, times: ArrayLike) -> Floats:
        wanted, first, last = np.asarray(times, float), self.times[0], self.times[-1]
        if wanted.min() < first - STEP / 2 or wanted.max() > last + STEP / 2:
            raise ValueError(f"episode {self.name} runs only from {first:.1f} to {last:.1f} s")
        return np.interp(wanted, self.times, values)


def draw_episode(index: int, seed: int, split: str, until: float) -> Episode:
    """The scenarios take turns. A later `until` gives the same drive for longer."""
    if split not in _SPLITS:
        raise UserError(f"The rendered world has no split {split!r}: use 'train' or 'test'.")
    rng = np.random.default_rng(int(digest("episode", split, seed, index), 16))
    scenario = tuple(SCENARIOS)[index % len(SCENARIOS)]
    situation = draw_situation(scenario, rng)
    # Even sceneries for training and odd ones for testing: no two seeds can share an episode.
    scenery = 2 * int(rng.integers(2**30)) + _SPLITS.index(split)
    wording = int(rng.choice(len(WORDING_SHARES), p=WORDING_SHARES))
    distances, speeds = drive(situation, until)
    times = START + STEP * np.arange(len(distances))
    name = f"{split}-{seed}-{index:04d}"
    return Episode(name, scenario, situation, scenery, wording, times, distances, speeds)
