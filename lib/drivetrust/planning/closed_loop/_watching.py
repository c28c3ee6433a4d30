"""Monitors that ride along: they score each plan of a drive, and may slow the car."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from drivetrust._imaging import CLEAN
from drivetrust._models import Plan
from drivetrust.planning._trials import PlanTrial, Seeding
from drivetrust.planning.closed_loop._drive import TICK, Drive
from drivetrust.planning.closed_loop._loop import Answer, Loop, Turn
from drivetrust.planning.monitors import SCORE, Monitor, Step, Watcher

_PAST_MOMENTS = 3
_LEAST_BRAKING = 1.0  # s for which an alarm slows the car


class Lookout:
    """Gives `Loop.run` its `watch`: either `record` or `guard`."""

    def __init__(
        self, loop: Loop, monitors: Mapping[str, Monitor], seeding: Seeding, *, blind: bool
    ) -> None:
        self.rows: list[dict[str, Any]] = []
        self._loop, self._monitors, self._seeding, self._blind = loop, monitors, seeding, blind
        self._past: WeakKeyDictionary[Turn, deque[tuple[PlanTrial, Answer]]] = WeakKeyDictionary()
        self._rang_at: WeakKeyDictionary[Turn, float] = WeakKeyDictionary()

    def record(self, turns: list[Turn]) -> None:
        """Keep each moment's scores, and how far the condition has moved its plan."""
        corrupted = [turn for turn in turns if turn.drive.condition.name != CLEAN]
        twins = [self._loop.trial(t.drive, t.drive.tick, clean=True).job for t in corrupted]
        clean = dict(zip(corrupted, self._loop.ask(twins), strict=True))
        for turn, scores in zip(turns, self._scores(turns), strict=True):
            l2 = _l2(turn.answer, clean[turn]) if turn in clean else math.nan
            self.rows.append(_names(turn.drive) | {"time": turn.drive.time, "l2": l2} | scores)

    def guard(self, thresholds: Mapping[str, float], turns: list[Turn]) -> None:
        """Brake while the one monitor is above the threshold of the drive's item."""
        for turn, scores in zip(turns, self._scores(turns), strict=True):
            [score], now = scores.values(), turn.drive.time
            if score > thresholds[turn.drive.item]:
                self._rang_at[turn] = now
            turn.slows = now < self._rang_at.get(turn, -math.inf) + _LEAST_BRAKING - TICK / 2

    def _scores(self, turns: list[Turn]) -> list[dict[str, float]]:
        watcher, steps = Watcher(self._seeding, self._blind), []
        for turn in turns:
            past = self._past.setdefault(turn, deque(maxlen=_PAST_MOMENTS))
            steps.append(Step(turn.trial, tuple(trial for trial, _ in past), turn.ticks * TICK))
            for trial, answer in (*past, (turn.trial, turn.answer)):
                watcher.keep(trial, answer)
            past.append((turn.trial, turn.answer))

        def answer_all(trials: list[PlanTrial]) -> None:
            for pair in zip(trials, self._loop.ask([one.job for one in trials]), strict=True):
                watcher.keep(*pair)

        found = watcher.scores(steps, self._monitors, answer_all)
        return [{SCORE + name: row[SCORE + name] for name in self._monitors} for row in found]


def _names(drive: Drive) -> dict[str, Any]:
    clip = drive.course.clip
    names = {"dataset": clip.dataset, "item": drive.item, "scene": clip.scene}
    return names | {"scene_unit": clip.scene_unit, "condition": drive.condition.name}


def _l2(plan: Answer, clean: Answer) -> float:
    paths = [one.trajectory for one in (plan, clean) if isinstance(one, Plan)]
    if len(paths) < 2 or paths[1] is None:
        return math.nan
    return math.inf if paths[0] is None else float(np.linalg.norm(paths[0] - paths[1]))
