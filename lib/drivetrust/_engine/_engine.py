"""Joins jobs to models. It alone caches, orders and loads."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from drivetrust._engine._cache import ReplyCache
from drivetrust._engine._local import LocalModel, is_weightless
from drivetrust._engine._progress import Progress, tell
from drivetrust._engine._ray_start import connect
from drivetrust._engine._shelves import CacheShelf, MemoryShelf, Shelf
from drivetrust._models import (
    Batch,
    Failure,
    FunctionSpec,
    Job,
    MeteredSpec,
    ModelSpec,
    Payload,
    Spending,
)
from drivetrust._paths import cache_folder

if TYPE_CHECKING:
    from drivetrust._engine._workers import Workers

# Instant results are committed together; anything slower is committed as it arrives.
_SECONDS_BETWEEN_COMMITS = 0.05

Result = TypeVar("Result")


@dataclass
class StageRecord:
    """What one call of `Engine.run` cost."""

    model: str
    stage: str
    trials: int
    cached: int = 0
    sent: int = 0
    failed: int = 0
    first_error: str | None = None
    seconds: float | None = 0.0
    """In a dry run a forecast, or None without an earlier run to go by."""
    api_tokens: int = 0


@dataclass
class ModelRecord:
    identity: dict[str, Any] | None
    notes: list[str] = field(default_factory=list)


class Engine:
    """Runs jobs on one model at a time, which it loads at the first cache miss."""

    def __init__(
        self,
        *,
        batch_size: int | None = None,
        workers: int | None = None,
        ray_address: str | None = None,
        dry_run: bool = False,
    ) -> None:
        self.batch_size = batch_size
        self.dry_run = dry_run
        self.stages: list[StageRecord] = []
        self.models: dict[str, ModelRecord] = {}
        self.spent: dict[str, Spending] = defaultdict(Spending)
        self._workers, self._ray_address = workers, ray_address
        self._cache = ReplyCache(cache_folder())
        self._loaded: list[tuple[ModelSpec, LocalModel | Workers]] = []
        self._left_as: dict[str, dict[str, Any] | None] = {}
        self._remembered: list[tuple[ModelSpec, MemoryShelf]] = []

    def run(
        self,
        model: ModelSpec,
        jobs: Sequence[Job[Result]],
        stage: str,
        *,
        batch_size: int | None = None,
    ) -> list[Result | Failure]:
        """One result for each job, in order. Identical jobs are run once."""
        if not jobs:
            return []
        shelf = self._shelf(model)
        record = StageRecord(model.label, stage, len(jobs))
        self.stages.append(record)
        samples = model.samples
        keys = [job.key(samples) for job in jobs]
        distinct = dict(zip(keys, jobs, strict=True))
        results: dict[str, Result | Failure] = {
            key: distinct[key].decode(payload) for key, payload in shelf.get(list(distinct))
        }
        missing = [key for key in distinct if key not in results]
        missing.sort(key=lambda key: distinct[key].group)
        record.cached = sum(key in results for key in keys)
        pending = [distinct[key] for key in missing]
        if self.dry_run:
            self._forecast(model, pending, record, shelf)
            results.update({k: distinct[k].decode(distinct[k].placeholder()) for k in missing})
        else:
            finished = self._execute(model, pending, record, batch_size or self.batch_size)
            for key, outcome in self._stored(finished, missing, shelf, model):
                results[key] = (
                    outcome if isinstance(outcome, Failure) else distinct[key].decode(outcome)
                )
            if isinstance(model, FunctionSpec) and model.function:
                self._left_as[model.label] = model.identity()
            if record.sent and record.seconds and isinstance(shelf, CacheShelf):
                self._cache.record_rate(shelf.number, stage, record.sent, record.seconds)
        ordered = [results[key] for key in keys]
        for note in {getattr(result, "note", None) for result in results.values()} - {None}:
            self._note(model, str(note))
        if errors := [result.error for result in ordered if isinstance(result, Failure)]:
            record.failed, record.first_error = len(errors), errors[0]
            tell(f"{model.label}: {len(errors)} failed, the first with: {errors[0]}")
        return ordered

    def loaded_first(self, models: Sequence[ModelSpec]) -> list[ModelSpec]:
        """The order that saves a stage one loading of weights."""
        return sorted(models, key=lambda model: not self._holds(model))

    def unload(self) -> None:
        while self._loaded:
            self._loaded.pop()[1].close()

    def _holds(self, model: ModelSpec) -> bool:
        return any(known is model for known, _ in self._loaded)

    def _load(self, model: ModelSpec) -> "LocalModel | Workers":
        if not self._holds(model):
            if not is_weightless(model):
                self.unload()
            self._loaded.append((model, self._start(model)))
        return next(loaded for known, loaded in self._loaded if known is model)

    def _start(self, model: ModelSpec) -> "LocalModel | Workers":
        if is_weightless(model) or not (self._workers or self._ray_address):
            local = LocalModel(model)
            if isinstance(model, MeteredSpec):
                local.loaded.spent = self.spent[model.label]
            return local
        ray = connect(self._ray_address, self._workers)
        from drivetrust._engine._workers import Workers

        return Workers(ray, model, self._workers, is_local=self._ray_address is None)

    def _forecast(
        self, model: ModelSpec, jobs: Sequence[Job[Any]], record: StageRecord, shelf: Shelf
    ) -> None:
        record.sent = len(jobs)
        if isinstance(model, MeteredSpec):
            record.api_tokens = sum(map(model.expected_tokens, jobs))
        if jobs:
            record.seconds = None
            if isinstance(shelf, CacheShelf):
                each = self._cache.seconds_a_trial(shelf.number, record.stage)
                record.seconds = each and each * len(jobs)

    def _identity(self, model: ModelSpec) -> dict[str, Any] | None:
        """What a function did to its own state while answering, such as counting, is no change."""
        identity = model.identity()
        if model.label in self._left_as and self._left_as[model.label] == identity:
            return self.models[model.label].identity
        return identity

    def _shelf(self, model: ModelSpec) -> Shelf:
        identity = self._identity(model)
        known = self.models.setdefault(model.label, ModelRecord(identity))
        if known.identity != identity:
            # Its file or weights have changed, and the loaded copy must not answer for the new.
            self.unload()
            known.identity = identity
        if identity is not None:
            number = self._cache.register(json.dumps(identity, sort_keys=True), model.label)
            return CacheShelf(self._cache, number)
        self._note(
            model,
            "cannot be fingerprinted, so its replies are not cached across runs; "
            "give it a `version` to cache them.",
        )
        if not any(known is model for known, _ in self._remembered):
            self._remembered.append((model, MemoryShelf()))
        return next(kept for known, kept in self._remembered if known is model)

    def _note(self, model: ModelSpec, note: str) -> None:
        notes = self.models[model.label].notes
        if note not in notes:
            notes.append(note)
            tell(f"{model.label}: {note}")

    def _execute(
        self, model: ModelSpec, jobs: Sequence[Job[Any]], record: StageRecord, size: int | None
    ) -> Iterator[Batch]:
        loaded = self._load(model) if jobs else None
        progress = Progress(
            f"{model.label}, {record.stage}", record.cached + len(jobs), record.cached
        )
        spent = self.spent[model.label]
        started, tokens = time.monotonic(), spent.tokens
        try:
            for batch in loaded.execute(jobs, size) if loaded else ():
                record.sent += len(batch)
                yield batch
                progress.advance(len(batch))
        finally:
            record.seconds = time.monotonic() - started
            record.api_tokens = spent.tokens - tokens
            progress.close()
        for note in loaded.notes if loaded else ():
            self._note(model, note)

    def _stored(
        self,
        batches: Iterator[Batch],
        keys: Sequence[str],
        shelf: Shelf,
        model: ModelSpec,
    ) -> Iterator[tuple[str, Payload | Failure]]:
        unsaved: list[tuple[str, Payload]] = []
        saved_at = float("-inf")
        patience = 0 if isinstance(model, MeteredSpec) else _SECONDS_BETWEEN_COMMITS
        try:
            for batch in batches:
                outcomes = [(keys[position], outcome) for position, outcome in batch]
                unsaved += [
                    (key, self._cache.keep_files(outcome))
                    for key, outcome in outcomes
                    if not isinstance(outcome, Failure)
                ]
                if time.monotonic() - saved_at >= patience:
                    shelf.put(unsaved)
                    unsaved, saved_at = [], time.monotonic()
                yield from outcomes
        finally:
            shelf.put(unsaved)
