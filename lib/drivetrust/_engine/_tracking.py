"""Ties a stage's replies to what the user's functions read: the model, and their corruptions."""

import platform
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from drivetrust._engine._cache import MemoryCache, ModelCache
from drivetrust._engine._workers import LocalModel, Workers
from drivetrust._hashing import digest
from drivetrust._imaging import Transform
from drivetrust._inputs import Inputs, audit, corruptions
from drivetrust._models import Batch, Job, Payload

_UNRECORDED = "some were cached by an earlier release, which did not record the files that it reads"
_MOST_TIME_CHECKING = 0.1  # As a share of the stage's, for a function that reads many files.


@dataclass(frozen=True)
class _LoggedJob:
    """A job whose results come back with the events of the logs `names`, from wherever it runs."""

    job: Job[Any]
    names: tuple[str, ...]

    @property
    def group(self) -> str:
        return self.job.group

    @property
    def worker(self) -> int | None:
        return getattr(self.job, "worker", None)

    @classmethod
    def execute(cls, model: Any, jobs: Sequence[Self], size: int | None) -> Iterator[list[Any]]:
        names = jobs[0].names
        for name in names:
            audit.logs[name].modules_listed = 0
        plain = [each.job for each in jobs]
        for batch in filter(None, type(plain[0]).execute(model, plain, size)):
            events = {name: audit.logs[name].take() for name in names}
            (position, outcome), *others = batch
            yield [(position, (outcome, events, platform.node())), *others]


class TrackedCache:
    """A model's cache for one stage. Its keys also hold the tags of the functions' inputs."""

    def __init__(
        self,
        cache: ModelCache | MemoryCache,
        label: str,
        inputs: Inputs | None,
        jobs: Mapping[str, Job[Any]],
    ) -> None:
        self._cache = cache
        self._inputs = {label: inputs} if inputs else {}
        self._subjects = {label: f"The replies of {label}"}
        self._functions_of: dict[str, list[str]] = {}
        for key, job in jobs.items():
            steps = {step.fingerprint: step.name for step in _own_corruptions(job)}
            for fingerprint, name in steps.items():
                self._inputs[fingerprint] = corruptions[fingerprint]
                self._subjects[fingerprint] = f"The replies under the corruption {name}"
            self._functions_of[key] = [label, *steps] if inputs else list(steps)
        self._unrecorded: set[str] = set()
        self._next_check = 0.0
        for each in self._inputs.values():
            each.require_unchanged()

    def get(self, keys: Sequence[str]) -> Iterator[tuple[str, Payload]]:
        tagged = {self._tagged(key): key for key in keys}
        found = {tagged[key]: payload for key, payload in self._cache.get(list(tagged))}
        # Release 0.1.0 filed replies under the jobs' own keys.
        earlier = [
            key
            for key in keys
            if key not in found
            and (names := self._functions_of[key])
            and all(self._inputs[name].is_first for name in names)
        ]
        unrecorded = dict(self._cache.get(earlier))
        names = list({name for key in unrecorded for name in self._functions_of[key]})
        self._unrecorded = {name for name in names if self._inputs[name].assume_from_source()}
        return iter((found | unrecorded).items())

    def put(self, results: Sequence[tuple[str, Payload]]) -> None:
        if results:
            self._check()
            self._save()
            self._cache.put([(self._tagged(key), payload) for key, payload in results])

    def execute(
        self, model: LocalModel | Workers, jobs: Sequence[Job[Any]], size: int | None, since: int
    ) -> Iterator[Batch]:
        """The model's results, each after the records have taken in what was read for it."""
        if not self._inputs:
            yield from model.execute(jobs, size)
            return
        names = tuple(self._inputs)
        logged: list[Any] = [_LoggedJob(job, names) for job in jobs]
        for batch in model.execute(logged, size):
            yield [(position, self._take_in(outcome, since)) for position, outcome in batch]

    def finish(self, *, has_run: bool) -> list[Inputs]:
        """Saves the records, and returns those that are to be settled."""
        for name, inputs in self._inputs.items():
            if has_run or name in self._unrecorded:
                inputs.save()
        return list(self._inputs.values()) if has_run else []

    def caveats(self) -> Iterator[tuple[str, str]]:
        """For each function of which not all is known, a sentence and its first words."""
        for name, inputs in self._inputs.items():
            reasons = [f"it {how}" for how in inputs.unseen]
            reasons += [_UNRECORDED] if name in self._unrecorded else []
            for reason in reasons[:1]:
                subject = self._subjects[name]
                yield (
                    subject,
                    f"{subject} rest on its `version`: {reason}. They are reused from the cache "
                    "until you set a new `version`, so do that whenever its weights or anything "
                    "else that it uses have changed.",
                )

    def _tagged(self, key: str) -> str:
        tags = [self._inputs[name].tag for name in self._functions_of[key]]
        return digest(key, tags) if tags else key

    def _take_in(self, outcome: Any, since: int) -> Any:
        if not isinstance(outcome, tuple):
            return outcome
        outcome, events, machine = outcome
        for name in filter(events.get, events):
            self._inputs[name].add(events[name], since, is_elsewhere=machine != platform.node())
        return outcome

    def _check(self) -> None:
        if (started := time.monotonic()) >= self._next_check:
            for inputs in self._inputs.values():
                inputs.check()
            self._next_check = started + (time.monotonic() - started) / _MOST_TIME_CHECKING

    def _save(self) -> None:
        for inputs in self._inputs.values():
            inputs.save()


def _own_corruptions(job: Job[Any]) -> Iterator[Transform]:
    # A planner's images are a row of frames for each camera.
    for row in getattr(job, "images", ()) if corruptions else ():
        for recipe in row if isinstance(row, tuple) else [row]:
            yield from (step for step in recipe.transforms if step.fingerprint in corruptions)
