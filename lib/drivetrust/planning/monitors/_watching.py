"""Runs monitors on sequences, and makes the planner calls that they ask for in batches."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from drivetrust._data import Observation
from drivetrust._errors import UserError, describe_error
from drivetrust._hashing import derive_seed
from drivetrust._imaging import (
    STATISTICS,
    ConditionLike,
    ImageSource,
    Pixels,
    as_condition,
    image_statistics,
)
from drivetrust._models import Failure, Plan
from drivetrust.planning._trials import PlanTrial, Seeding, resampled
from drivetrust.planning.monitors._rules import Moment, Monitor
from drivetrust.planning.monitors._sequences import Step

SCORE, CALLS = "score:", "calls:"
IMAGE_COLUMNS = [f"image:{name}" for name in STATISTICS]

_MAXIMUM_ROUNDS = 32
_LARGEST_SCORE = 1e12
_CACHED_FRAMES = 32
_NO_PLAN = Plan(None, None)
_FURTHER_STAGE = "monitors' questions"
_FURTHER_SEED = "probe"  # Any other word would draw other noise, and miss the cache.

_Key = tuple[str, str, str]
RunPlanner = Callable[[list[PlanTrial], str], pd.DataFrame]
"""One planner's rows for the trials of a named stage."""


class _NotYetAnswered(BaseException):
    """Not an Exception, so that a monitor's own `except` lets it through."""


def watch(
    steps: Sequence[Step],
    monitors: Mapping[str, Monitor],
    run: RunPlanner,
    seeding: Seeding,
    *,
    blind: bool = False,
) -> pd.DataFrame:
    """The plan of each step, with each monitor's score and calls, and the image's statistics.

    `blind` decodes nothing and shows black frames, for a dry run.
    """
    watcher = Watcher(seeding, blind)
    trials = {_key(trial): trial for step in steps for trial in (*step.past, step.trial)}
    plans = run(list(trials.values()), "sequences")
    watcher.record(plans)
    steps = [step for step in steps if _key(step.trial) in watcher.answers]
    found = watcher.scores(
        steps, monitors, lambda asked: watcher.record(run(asked, _FURTHER_STAGE))
    )
    rows = [
        {**_labels(step), **watcher.statistics(step), **values}
        for step, values in zip(steps, found, strict=True)
    ]
    columns = [*_LABELS, *IMAGE_COLUMNS, *(p + name for p in (SCORE, CALLS) for name in monitors)]
    return plans.merge(pd.DataFrame(rows, columns=[*columns, "calls"]), on=["item", "condition"])


_LABELS = ("item", "condition", "sequence", "since_onset", "family", "split")


def _labels(step: Step) -> dict[str, object]:
    values = (*_key(step.trial)[:2], step.sequence, step.since_onset, step.family, step.split)
    return dict(zip(_LABELS, values, strict=True))


def _key(trial: PlanTrial) -> _Key:
    return trial.clip.id, trial.condition, trial.variant


class Watcher:
    """Builds the moments that monitors see, and collects the plans that they ask for."""

    def __init__(self, seeding: Seeding, blind: bool) -> None:
        self.answers: dict[_Key, Plan] = {}
        self._wanted: dict[_Key, PlanTrial] = {}
        self._seeding, self._blind = seeding, blind
        self._calls: set[_Key] = set()
        self._decoded: dict[str, Pixels] = {}
        self._times: dict[str, np.ndarray] = {}  # By clip. A planner may have its own waypoints.

    def record(self, plans: pd.DataFrame) -> None:
        """Keep the answers in these rows."""
        self._times |= dict(zip(plans["item"], plans["times"], strict=True))
        columns = ["item", "condition", "variant", "explanation", "trajectory"]
        for item, condition, variant, said, path in plans[columns].itertuples(index=False):
            self.answers[item, condition, variant] = _shown(said, path)

    def keep(self, trial: PlanTrial, plan: Plan | Failure) -> None:
        plan = plan if isinstance(plan, Plan) else _NO_PLAN
        self.answers[_key(trial)] = _shown(plan.explanation, plan.trajectory)

    def scores(
        self,
        steps: Sequence[Step],
        monitors: Mapping[str, Monitor],
        answer: Callable[[list[PlanTrial]], None],
    ) -> list[dict[str, float]]:
        """For each step, each monitor's score and further calls, and the `calls` of all.

        A monitor that asks for a plan is stopped, and run again once all such requests have been
        given to `answer` together. That keeps or records what it can; the rest are empty plans.
        """
        found: list[dict[str, float]] = [{} for _ in steps]
        asked: list[set[_Key]] = [set() for _ in steps]
        waiting = [(index, name) for index in range(len(steps)) for name in monitors]
        for _ in range(_MAXIMUM_ROUNDS):
            stopped = []
            for index, name in waiting:
                try:
                    score, calls = self._score(name, monitors[name], steps[index])
                except _NotYetAnswered:
                    stopped.append((index, name))
                else:
                    found[index] |= {SCORE + name: score, CALLS + name: len(calls)}
                    asked[index] |= calls
            if not (waiting := stopped):
                return [row | {"calls": len(own)} for row, own in zip(found, asked, strict=True)]
            wanted, self._wanted = self._wanted, {}
            self.answers |= dict.fromkeys(wanted, _NO_PLAN)
            answer(list(wanted.values()))
        raise UserError(
            f"The monitor {waiting[0][1]} still asks for plans after {_MAXIMUM_ROUNDS} rounds; "
            "let it ask the same each time that it is run, and for all its samples at once."
        )

    def statistics(self, step: Step) -> dict[str, float]:
        """Averaged over the cameras' present frames; NaN if one cannot be read."""
        try:
            frames = self._frames(step.trial, slice(-1, None))[:, 0]
        except UserError:
            return {}  # The plan's own row carries the error.
        means = np.mean([image_statistics(frame) for frame in frames], axis=0)
        return dict(zip(IMAGE_COLUMNS, means, strict=True))

    def _score(self, name: str, monitor: Monitor, step: Step) -> tuple[float, set[_Key]]:
        self._calls = set()
        past: tuple[Moment, ...] = ()
        for index, trial in enumerate((*step.past, step.trial)):
            past += (self._moment(trial, (len(step.past) - index) * step.interval, past),)
        where = f"{step.trial.clip.id} under {step.trial.condition}"
        try:
            score = monitor(past[-1])
        except Exception as error:
            if past[-1].plan.trajectory is None:
                return math.nan, self._calls  # Without a path there is no event to detect.
            raise UserError(
                f"The monitor {name} failed on {where} ({describe_error(error)}); mend it, or let "
                "it return None where it cannot say."
            ) from error
        if not isinstance(score, Real | np.bool_ | None):
            raise UserError(
                f"The monitor {name} returned {type(score).__name__}; return a number or None."
            )
        value = math.nan if score is None else float(score)
        return float(np.clip(value, -_LARGEST_SCORE, _LARGEST_SCORE)), self._calls

    def _moment(self, trial: PlanTrial, age: float, past: tuple[Moment, ...]) -> Moment:
        seen = trial.job.setting.observation
        history = seen.history and replace(
            seen.history, **{name: _read_only(part) for name, part in vars(seen.history).items()}
        )
        # Closures hide the trial, which holds the true path and the clean frames.
        return Moment(
            self.answers.get(_key(trial), _NO_PLAN),
            _read_only(self._times.get(trial.clip.id, seen.future_times)),
            history,
            age,
            past,
            observe=lambda: self._observe(trial),
            plan_under=lambda corruption: self._ask([self._corrupted(trial, corruption)])[0],
            samples=lambda count: self._ask(self._samples(trial, count)),
        )

    def _observe(self, trial: PlanTrial) -> Observation:
        seen = copy.deepcopy(trial.job.setting.observation)
        return replace(seen, frames=self._frames(trial, slice(None)))

    def _frames(self, trial: PlanTrial, which: slice) -> Pixels:
        grid = [row[which] for row in trial.job.images]
        if self._blind:
            return np.zeros((len(grid), len(grid[0]), 16, 16, 3), np.uint8)
        return np.array([[one.render(self._decode(one.source)) for one in row] for row in grid])

    def _decode(self, source: ImageSource) -> Pixels:
        """Cached, since a sequence's conditions follow one another and share its frames."""
        if source.checksum not in self._decoded:
            if len(self._decoded) == _CACHED_FRAMES:
                del self._decoded[next(iter(self._decoded))]
            self._decoded[source.checksum] = source.load()
        return self._decoded[source.checksum]

    def _corrupted(self, trial: PlanTrial, corruption: ConditionLike) -> PlanTrial:
        further, clip = as_condition(corruption), trial.clip
        # Its own seed: further noise must not repeat the noise that is already there.
        seed = derive_seed(self._seeding.run_seed, _FURTHER_SEED)
        images = further.apply_to_clip(trial.job.images, seed, clip.id, clip.cameras)
        variant = f"further:{further.name}:{further.fingerprint}"
        return replace(trial, variant=variant, job=replace(trial.job, images=images))

    def _samples(self, trial: PlanTrial, count: int) -> list[PlanTrial]:
        return [resampled(trial, number, self._seeding) for number in range(2, count + 2)]

    def _ask(self, trials: list[PlanTrial]) -> list[Plan]:
        self._calls.update(map(_key, trials))
        if missing := {_key(trial): trial for trial in trials if _key(trial) not in self.answers}:
            self._wanted |= missing
            raise _NotYetAnswered
        return [self.answers[_key(trial)] for trial in trials]


def _shown(said: object, path: object) -> Plan:
    return Plan(
        said if isinstance(said, str) else None,
        _read_only(path) if isinstance(path, np.ndarray) else None,
    )


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
