"""Calls of a planner that keeps state, which is reset and then shown a drive in order."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from drivetrust._errors import describe_error
from drivetrust._hashing import digest
from drivetrust._imaging import Grid
from drivetrust._models._jobs import Batch, Failure, Payload, StopRunError, one_by_one, prefetch
from drivetrust._models._plans import Plan, PlanJob, RepeatCheck
from drivetrust._models._requests import RecipeRenderer

_INCOMPLETE_RESET = (
    "After reset() it gave another plan for the same call, {gap}, so a deviation may not be the "
    "condition's doing. Let reset() clear all its state, and sample from `seeds` alone."
)
_UNKNOWN = "unknown"
_last_steps: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
"""By loaded planner, the key of the step of a closed loop that its state rests on."""


class Replay(Protocol):
    """One drive under one condition. Its calls are made on demand, as there may be very many."""

    def call(self, position: int) -> PlanJob: ...

    def drive_key(self, position: int) -> str:
        """A digest of the drive up to here. With this call's key, it determines all before."""


@dataclass(frozen=True, eq=False)
class ReplayJob:
    """One call of a replay. To run it is to make all the calls before it too."""

    replay: Replay
    position: int

    @cached_property
    def group(self) -> str:
        return self.replay.drive_key(0) + self.replay.call(0).key(samples=True)

    @property
    def call(self) -> PlanJob:
        return self.replay.call(self.position)

    @property
    def images(self) -> Grid:
        return self.call.images

    def key(self, samples: bool) -> str:
        # The call's own key stands for the condition and the seeds, which the whole replay shares.
        return digest(self.replay.drive_key(self.position), self.call.key(samples))

    @classmethod
    def execute(
        cls, model: Any, jobs: Sequence["ReplayJob"], batch_size: int | None
    ) -> Iterator[Batch]:
        _last_steps.pop(model, None)
        for _, group in groupby(enumerate(jobs), lambda numbered: numbered[1].group):
            wanted = {job.position: number for number, job in group}
            try:
                for position, payload in _replayed(model, jobs[wanted[max(wanted)]], {*wanted}):
                    yield [(wanted.pop(position), payload)]
            except _InterruptedError as error:
                yield [(number, Failure(str(error))) for number in wanted.values()]
        _reset_quietly(model)

    def decode(self, payload: Payload) -> Plan:
        return self.call.decode(payload)

    def placeholder(self) -> Payload:
        return self.call.placeholder()


@dataclass(frozen=True)
class OutOfStep(Failure):
    """The planner did not make the step before this one, which came from the cache."""


@dataclass(frozen=True, eq=False)
class StepJob:
    """One call of a closed loop, whose earlier calls are made again only if they must be."""

    call: PlanJob
    before: str
    """The key of the step before; empty if the planner is to be reset."""
    worker: int
    earlier: Sequence[PlanJob] = ()
    """The calls since the reset. They are given only in answer to `OutOfStep`."""

    @property
    def group(self) -> str:
        return str(self.worker)

    @property
    def images(self) -> Grid:
        return self.call.images

    def key(self, samples: bool) -> str:
        return digest("step", self.before, self.call.key(samples=True))

    @classmethod
    def execute(
        cls, model: Any, jobs: Sequence["StepJob"], batch_size: int | None
    ) -> Iterator[Batch]:
        def step(job: StepJob) -> Payload | Failure:
            render, last = RecipeRenderer(), _last_steps.get(model)
            _last_steps[model] = _UNKNOWN
            if job.earlier or not job.before:
                model.reset()
            elif last != job.before:
                return OutOfStep("")
            for call in job.earlier:
                call.ask(model, call.observe(render))
            payload = job.call.ask(model, job.call.observe(render))
            _last_steps[model] = job.key(samples=True)
            return payload

        return one_by_one(jobs, step)

    def decode(self, payload: Payload) -> Plan:
        return self.call.decode(payload)

    def placeholder(self) -> Payload:
        return self.call.placeholder()


def rest(model: Any) -> None:
    """Reset a planner that was left in the middle of a closed loop."""
    if model in _last_steps:
        del _last_steps[model]
        _reset_quietly(model)


def _reset_quietly(model: Any) -> None:
    """An object's attributes are part of its identity, so leave it as a later run will find it."""
    with contextlib.suppress(Exception):
        model.reset()


class _InterruptedError(Exception):
    """A call failed, after which the planner's state is not the one that the keys describe."""


def _replayed(model: Any, last: ReplayJob, wanted: set[int]) -> Iterator[tuple[int, Payload]]:
    render, check = RecipeRenderer(), RepeatCheck.of(model)
    calls = map(last.replay.call, range(last.position + 1))
    place = "in reset()"
    try:
        model.reset()
        for position, (call, seen) in enumerate(prefetch(lambda c: c.observe(render), calls)):
            place = f"at {call.images[0][-1].source.name}"
            payload = call.ask(model, seen.result())
            if position == 0:
                first = call, payload
            if position == last.position > 0 and check.is_due:
                model.reset()
                check.repeat(model, *first, _INCOMPLETE_RESET)
            if position in wanted:
                yield position, check.marked(payload)
    except StopRunError:
        raise
    except (Exception, SystemExit) as error:
        raise _InterruptedError(f"The replay stopped {place}: {describe_error(error)}") from None
