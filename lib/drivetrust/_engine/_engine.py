"""Runs jobs on models. Nothing else in the library caches results, orders jobs or loads models."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from drivetrust._engine._cache import MemoryCache, ModelCache, ReplyCache
from drivetrust._engine._progress import Progress, tell
from drivetrust._engine._workers import LocalModel, Workers, has_no_weights
from drivetrust._models import (
    Batch,
    Failure,
    FunctionSpec,
    Job,
    ModelSpec,
    OpenAISpec,
    Payload,
    Request,
    Spending,
)
from drivetrust._paths import cache_folder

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
        self._identity_after_run: dict[str, dict[str, Any] | None] = {}
        self._memory_caches: list[tuple[ModelSpec, MemoryCache]] = []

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
        cache = self._cache_for(model)
        record = StageRecord(model.label, stage, len(jobs))
        self.stages.append(record)
        samples = model.samples
        keys = [job.key(samples) for job in jobs]
        distinct = dict(zip(keys, jobs, strict=True))
        results: dict[str, Result | Failure] = {
            key: distinct[key].decode(payload) for key, payload in cache.get(list(distinct))
        }
        missing = [key for key in distinct if key not in results]
        missing.sort(key=lambda key: distinct[key].group)
        record.cached = sum(key in results for key in keys)
        pending = [distinct[key] for key in missing]
        if self.dry_run:
            self._forecast(model, pending, record, cache)
            results.update({k: distinct[k].decode(distinct[k].placeholder()) for k in missing})
        else:
            finished = self._execute(model, pending, record, batch_size or self.batch_size)
            for key, outcome in self._store(finished, missing, cache, model):
                results[key] = (
                    outcome if isinstance(outcome, Failure) else distinct[key].decode(outcome)
                )
            if isinstance(model, FunctionSpec) and model.function:
                self._identity_after_run[model.label] = model.identity()
            if record.sent and record.seconds and isinstance(cache, ModelCache):
                cache.record_rate(stage, record.sent, record.seconds)
        ordered = [results[key] for key in keys]
        for note in {getattr(result, "note", None) for result in results.values()} - {None}:
            self._note(model, str(note))
        if errors := [result.error for result in ordered if isinstance(result, Failure)]:
            record.failed, record.first_error = len(errors), errors[0]
            tell(f"{model.label}: {len(errors)} failed, the first with: {errors[0]}")
        return ordered

    def loaded_first(self, models: Sequence[ModelSpec]) -> list[ModelSpec]:
        """The models, with any that is loaded first, so that its weights need not be read again."""
        return sorted(models, key=lambda model: not self._is_loaded(model))

    def unload(self) -> None:
        while self._loaded:
            self._loaded.pop()[1].close()

    def _is_loaded(self, model: ModelSpec) -> bool:
        return any(known is model for known, _ in self._loaded)

    def _load(self, model: ModelSpec) -> LocalModel | Workers:
        if not self._is_loaded(model):
            if not has_no_weights(model):
                self.unload()
            self._loaded.append((model, self._start(model)))
        return next(loaded for known, loaded in self._loaded if known is model)

    def _start(self, model: ModelSpec) -> LocalModel | Workers:
        if has_no_weights(model) or not (self._workers or self._ray_address):
            local = LocalModel(model)
            if isinstance(model, OpenAISpec):
                local.loaded.spent = self.spent[model.label]
            return local
        return Workers(model, self._workers, self._ray_address)

    def _forecast(
        self,
        model: ModelSpec,
        jobs: Sequence[Job[Any]],
        record: StageRecord,
        cache: ModelCache | MemoryCache,
    ) -> None:
        record.sent = len(jobs)
        if isinstance(model, OpenAISpec):
            requests = (job for job in jobs if isinstance(job, Request))
            record.api_tokens = sum(map(model.expected_tokens, requests))
        if jobs:
            record.seconds = None
            if isinstance(cache, ModelCache):
                each = cache.seconds_per_trial(record.stage)
                record.seconds = each and each * len(jobs)

    def _identity(self, model: ModelSpec) -> dict[str, Any] | None:
        """The model's identity, ignoring changes that a function made to itself while answering.

        A function that counts its calls would otherwise look like a new model at every stage.
        """
        identity = model.identity()
        after_run = self._identity_after_run
        if model.label in after_run and after_run[model.label] == identity:
            return self.models[model.label].identity
        return identity

    def _cache_for(self, model: ModelSpec) -> ModelCache | MemoryCache:
        identity = self._identity(model)
        known = self.models.setdefault(model.label, ModelRecord(identity))
        if known.identity != identity:
            # Its file or weights have changed, and the loaded copy must not answer for the new.
            self.unload()
            known.identity = identity
        if identity is not None:
            return ModelCache(self._cache, json.dumps(identity, sort_keys=True), model.label)
        self._note(
            model,
            "cannot be fingerprinted, so its replies are not cached across runs; "
            "give it a `version` to cache them.",
        )
        if not any(known is model for known, _ in self._memory_caches):
            self._memory_caches.append((model, MemoryCache()))
        return next(kept for known, kept in self._memory_caches if known is model)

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

    def _store(
        self,
        batches: Iterator[Batch],
        keys: Sequence[str],
        cache: ModelCache | MemoryCache,
        model: ModelSpec,
    ) -> Iterator[tuple[str, Payload | Failure]]:
        """Pass on each result with its key, caching it on the way. Paid replies never wait."""
        unsaved: list[tuple[str, Payload]] = []
        saved_at = float("-inf")
        interval = 0 if isinstance(model, OpenAISpec) else _SECONDS_BETWEEN_COMMITS
        try:
            for batch in batches:
                outcomes = [(keys[position], outcome) for position, outcome in batch]
                unsaved += [
                    (key, self._cache.keep_files(outcome))
                    for key, outcome in outcomes
                    if not isinstance(outcome, Failure)
                ]
                if time.monotonic() - saved_at >= interval:
                    cache.put(unsaved)
                    unsaved, saved_at = [], time.monotonic()
                yield from outcomes
        finally:
            cache.put(unsaved)
