"""Takes many drives forward together, so that each round of their plans is one batch of jobs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from drivetrust._data import Floats, Shot
from drivetrust._models import (
    KEEPS_STATE,
    ClipContext,
    Failure,
    ModelSpec,
    OutOfStep,
    Plan,
    PlanJob,
    StepJob,
)
from drivetrust.planning._scored import STANDARD
from drivetrust.planning._trials import PlanTrial, Seeding
from drivetrust.planning.closed_loop._drive import TICK, Course, Drive

_DRIVES_AT_ONCE = 256  # Their last frames then stay among those that the renderer keeps.
_PATH_RATE = 2.0  # Plans a second, as in NeuroNCAP.

Answer = Plan | Failure
Ask = Callable[[list[Any]], list[Answer]]
"""Runs one planner's jobs."""


@dataclass(eq=False)
class Turn:
    """A drive while it is under way."""

    drive: Drive
    worker: int
    ticks: int
    """From one plan to the next."""
    trial: PlanTrial = field(init=False)
    answer: Answer = field(init=False)
    slows: bool = False
    before: str = ""
    """For a planner with state, the key of its last step."""
    planned_at: list[int] = field(default_factory=list)
    """For the same, the ticks of its steps since it was reset."""


class Loop:
    """Drives one planner.

    One that keeps state has one drive at a time on each of its `workers`. `is_guessing` says that
    a dry run has met uncached plans. It then follows the ideal path, as a crash would save calls.
    """

    def __init__(
        self,
        planner: ModelSpec,
        ask: Ask,
        *,
        workers: int,
        advance: Callable[[int], None],
        is_guessing: Callable[[], bool],
    ) -> None:
        self.planner, self.ask = planner, ask
        self._keeps_state = KEEPS_STATE in planner.abilities
        self._width = workers if self._keeps_state else _DRIVES_AT_ONCE
        self._advance, self._is_guessing = advance, is_guessing

    def run(
        self, drives: Iterable[Drive], watch: Callable[[list[Turn]], None] | None = None
    ) -> Iterator[Drive]:
        """The drives, as they finish. `watch` sees each round's plans, and may set `slows`."""
        for turns, _ in self._rounds(drives, watch):
            yield from (turn.drive for turn in turns if turn.drive.is_over)

    def film(self, drive: Drive, since: float, until: float) -> list[Shot]:
        shots: list[Shot] = []
        for _, [first] in self._rounds([drive], None):
            if drive.time >= since:
                shots += drive.shots(first)
            if drive.time > until:
                break
        return [shot for shot in shots if since <= shot.time <= until]

    def trial(self, drive: Drive, tick: int, *, clean: bool = False) -> PlanTrial:
        planner, clip = self.planner, drive.moment(tick)
        if (times := planner.own_times(clip)) is not None:
            clip = replace(clip, future_times=times)
        seeds = Seeding(drive.course.rules.seed).planner(clip, 0)
        frames = drive.frames(tick, clean=clean)
        job = PlanJob(ClipContext.of(clip), frames, seeds, wheelbase=planner.wheelbase_m)
        return PlanTrial(clip, drive.condition.name, STANDARD, job)

    def _rounds(
        self, drives: Iterable[Drive], watch: Callable[[list[Turn]], None] | None
    ) -> Iterator[tuple[list[Turn], list[int]]]:
        """Each round's turns after they have moved, and the ticks at which they started."""
        waiting, free = iter(drives), list(range(self._width))
        turns: list[Turn] = []
        while True:
            while free and (drive := next(waiting, None)):
                turns.append(Turn(drive, free.pop(), self._ticks_between_plans(drive.course)))
            if not turns:
                return
            firsts = [turn.drive.tick for turn in turns]
            self._plan(turns)
            if watch:
                watch(turns)
            for turn in turns:
                self._move(turn)
            yield turns, firsts
            free += [turn.worker for turn in turns if turn.drive.is_over]
            turns = [turn for turn in turns if not turn.drive.is_over]

    def _ticks_between_plans(self, course: Course) -> int:
        """Steering is held until the next plan, and a tracker expects its own rate."""
        planner = self.planner
        usual = 1 / TICK if self._keeps_state or planner.wheelbase_m else _PATH_RATE
        rate = course.rules.replan_rate or getattr(planner, "fps", None) or usual
        return max(round(1 / (rate * float(np.median(np.diff(course.times[:50]))))), 1)

    def _plan(self, turns: list[Turn]) -> None:
        for turn in turns:
            turn.trial = self.trial(turn.drive, turn.drive.tick)
        answers = (
            self._steps(turns) if self._keeps_state else self.ask([t.trial.job for t in turns])
        )
        for turn, answer in zip(turns, answers, strict=True):
            turn.answer = answer

    def _steps(self, turns: list[Turn]) -> list[Answer]:
        """The planner is reset at the start, after a failed call, and when the car is put back."""
        for turn in turns:
            if turn.drive.tick == turn.drive.since or not turn.before:
                turn.before, turn.planned_at = "", []
        jobs = [StepJob(turn.trial.job, turn.before, turn.worker) for turn in turns]
        answers = self.ask(jobs)
        again = [
            replace(job, earlier=[self.trial(turn.drive, tick).job for tick in turn.planned_at])
            for turn, job, answer in zip(turns, jobs, answers, strict=True)
            if isinstance(answer, OutOfStep)
        ]
        replayed = iter(self.ask(again) if again else [])
        answers = [next(replayed) if isinstance(one, OutOfStep) else one for one in answers]
        for turn, job, answer in zip(turns, jobs, answers, strict=True):
            turn.before = "" if isinstance(answer, Failure) else job.key(samples=True)
            turn.planned_at.append(turn.drive.tick)
        return answers

    def _move(self, turn: Turn) -> None:
        drive, before = turn.drive, int(turn.drive.time)
        times, answer = turn.trial.clip.future_times, turn.answer
        if self._is_guessing():
            answer = Plan("Keep lane.", drive.ideal_path(times))
        drive.follow(answer, times, turn.ticks, slows=turn.slows)
        self._advance(int(drive.course.times[-1] if drive.is_over else drive.time) - before)


def seconds_of(courses: Sequence[Course]) -> int:
    """What `Loop` advances by in all, for one drive of each."""
    return sum(int(course.times[-1]) for course in courses)


def driven_ideally(drive: Drive, times: Floats) -> Drive:
    """After following the expert's own route and speed, or the recorded path, as its plan."""
    while not drive.is_over:
        plan = Plan(None, drive.ideal_path(times))
        drive.follow(plan, times, round(1 / (_PATH_RATE * TICK)), slows=False)
    return drive
