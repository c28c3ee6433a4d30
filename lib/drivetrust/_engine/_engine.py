"""Runs jobs on models. Nothing else in the library caches results, orders jobs or loads models."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from drivetrust._engine._cache import MemoryCache, ModelCache, ReplyCache
from drivetrust._engine._placement import Placement
from drivetrust._engine._progress import Progress, tell
from drivetrust._engine._rounds import Rounds, StageRecord
from drivetrust._engine._tracking import TrackedCache
from drivetrust._engine._watch import loading, print_limits, watched
from drivetrust._engine._workers import LocalModel, Workers, has_no_weights
from drivetrust._inputs import Inputs, InputsChangedError
from drivetrust._models import (
    Batch,
    Failure,
    FunctionSpec,
    HfSpec,
    Job,
    ModelSpec,
    OpenAISpec,
    OutOfStep,
    Payload,
    Request,
    Spending,
    rest,
)
from drivetrust._paths import cache_folder

# Instant results are committed together; anything slower is committed as it arrives.
_SECONDS_BETWEEN_COMMITS = 0.05

Result = TypeVar("Result")


@dataclass
class ModelRecord:
    identity: dict[str, Any] | None
    notes: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    """The checksums of what a function has read, by name."""
    caveats: list[str] = field(default_factory=list)
    """Sentences on why its cached replies may be stale, to be shown wherever they are used."""


def same_model(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Whether two `ModelRecord`s, as a manifest holds them, can be of the same model."""
    files, others = one.get("files", {}), other.get("files", {})
    return one["identity"] == other["identity"] and all(
        files[name] == others[name] for name in files.keys() & others.keys()
    )


def _tell_failures(record: StageRecord) -> None:
    if record.failed:
        tell(f"{record.model}: {record.failed} failed, the first with: {record.first_error}")


@dataclass
class _Version:
    """What a study has asked of a model, so that it cannot mix the replies of two versions."""

    inputs: Inputs | None = None
    identity_after_run: dict[str, Any] | None = None
    asked: set[str] = field(default_factory=set)
    """The keys of each call as one text, in a quarter of the memory that they take singly."""
    outdated: set[str] = field(default_factory=set)
    """The keys that an earlier version has answered, and this one not yet."""
    changed_file: str | None = None
    """None if only the variables of a function object have changed."""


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
        self.told: set[str] = set()
        """The caveats that the terminal has shown."""
        self._placement = Placement(workers, ray_address, self.unload)
        self._cache = ReplyCache(cache_folder())
        self._loaded: list[tuple[ModelSpec, LocalModel | Workers]] = []
        self._versions: dict[str, _Version] = defaultdict(_Version)
        self._memory_caches: list[tuple[ModelSpec, MemoryCache]] = []
        self._rounds: Rounds | None = None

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
        rounds, version = self._rounds, self._versions[model.label]
        cache = rounds.cache if rounds and rounds.cache else self._cache_for(model)
        samples = model.samples
        keys = [job.key(samples) for job in jobs]
        distinct = dict(zip(keys, jobs, strict=True))
        # A notebook may run its cells again with a new version, but not carry on with it.
        if version.outdated.isdisjoint(distinct):
            self._require_one_version_of(model.label)
        tracked = TrackedCache(cache, model.label, version.inputs, distinct)
        record = StageRecord(model.label, stage, len(jobs))
        self.stages.append(record)
        results: dict[str, Result | Failure] = {
            key: distinct[key].decode(payload) for key, payload in tracked.get(list(distinct))
        }
        missing = [key for key in distinct if key not in results]
        missing.sort(key=lambda key: distinct[key].group)
        record.cached = sum(key in results for key in keys)
        pending = [distinct[key] for key in missing]
        if self.dry_run:
            self._forecast(model, pending, record, cache)
            results.update({k: distinct[k].decode(distinct[k].placeholder()) for k in missing})
        else:
            finished = self._execute(model, pending, record, tracked, batch_size or self.batch_size)
            try:
                for key, outcome in self._store(finished, missing, tracked, model):
                    results[key] = (
                        outcome if isinstance(outcome, Failure) else distinct[key].decode(outcome)
                    )
            except InputsChangedError:
                self.unload()
                raise
            unsettled = tracked.finish(has_run=bool(pending))
            if rounds:
                rounds.unsettled.update(unsettled)
            else:
                self._settle(model, unsettled)
            if record.sent and record.seconds and isinstance(cache, ModelCache):
                cache.record_rate(stage, record.sent, record.seconds)
        version.asked.add(" ".join(distinct))
        version.outdated.difference_update(distinct)
        self.models[model.label].files = version.inputs.named_files if version.inputs else {}
        for subject, caveat in tracked.caveats():
            self._caveat(model.label, subject, caveat)
        ordered = [results[key] for key in keys]
        notes = {getattr(result, "note", None) or "" for result in results.values()}
        for line in sorted({line for note in notes for line in note.splitlines()}):
            self.note(model, line)
        # Such a job is sent again, with all that leads up to it, and counts then.
        record.trials -= sum(isinstance(result, OutOfStep) for result in ordered)
        record.sent -= sum(isinstance(result, OutOfStep) for result in results.values())
        if errors := [result.error for result in ordered if type(result) is Failure]:
            record.failed, record.first_error = len(errors), errors[0]
        if rounds:
            rounds.cache = cache
            rounds.add(self.stages.pop())
        else:
            _tell_failures(record)
        return ordered

    @contextmanager
    def in_rounds(self, model: ModelSpec, label: str, total: int) -> Iterator[Rounds]:
        """For many small calls of `run`, whose progress towards `total` the caller advances."""
        progress = Progress(f"{model.label}, {label}", 0 if self.dry_run else total, 0)
        self._rounds = rounds = Rounds(progress, print_limits(model))
        try:
            yield rounds
        finally:
            self._rounds = None
            progress.close()
            self.stages += rounds.records.values()
            for known, loaded in self._loaded:
                if known is model and isinstance(loaded, LocalModel):
                    rest(loaded.loaded)
            self._settle(model, rounds.unsettled)
        for record in rounds.records.values():
            _tell_failures(record)

    def require_one_version(self) -> None:
        """Raises UserError if some replies came from a model's files before they changed."""
        for label in self._versions:
            self._require_one_version_of(label)

    def loaded_first(self, models: Sequence[ModelSpec]) -> list[ModelSpec]:
        """The models, with any that is loaded first, so that its weights need not be read again."""
        return sorted(models, key=lambda model: not self._is_loaded(model))

    def as_run(self, model: ModelSpec) -> ModelSpec:
        """The model whose identity is recorded: on workers, `auto` means what it does there."""
        return model if self.dry_run else self._placement.pinned(model)

    def unload(self) -> None:
        while self._loaded:
            self._loaded.pop()[1].close()

    def _settle(self, model: ModelSpec, records: Iterable[Inputs]) -> None:
        """What a function's own calls have done to it is no change of the model."""
        for inputs in records:
            inputs.settle()
        if isinstance(model, FunctionSpec) and not model.file:
            self._versions[model.label].identity_after_run = model.identity()

    def _is_loaded(self, model: ModelSpec) -> bool:
        return any(known is model for known, _ in self._loaded)

    def _load(self, model: ModelSpec) -> LocalModel | Workers:
        if not self._is_loaded(model):
            if not has_no_weights(model):
                self.unload()
            self._loaded.append((model, self._start(model)))
        return next(loaded for known, loaded in self._loaded if known is model)

    def _start(self, model: ModelSpec) -> LocalModel | Workers:
        if self._placement.is_here(model):
            local = LocalModel(model)
            if isinstance(model, OpenAISpec):
                local.loaded.spent = self.spent[model.label]
            return local
        return Workers(self.as_run(model), self._placement.workers, self._placement.address)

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
        # Only an attack has an objective.
        attacked = [job.images for job in cast(Sequence[Any], jobs) if hasattr(job, "objective")]
        most = max(attacked, key=len, default=None)
        if most and isinstance(model, HfSpec) and (note := model.attack_memory_note(most)):
            self.note(model, note)

    def _identity(self, model: ModelSpec) -> dict[str, Any] | None:
        """The model's identity now. If that is a new one, its earlier replies become outdated."""
        identity, inputs = (
            model.identity_and_inputs()
            if isinstance(model, FunctionSpec)
            else (self.as_run(model).identity(), None)
        )
        known = self.models.setdefault(model.label, ModelRecord(identity))
        version = self._versions[model.label]
        changed = version.inputs.changed() if version.inputs else []
        if not changed and known.identity == identity:
            version.inputs = inputs
        # A function that counts its calls would otherwise look like a new model at every stage.
        elif changed or not identity or identity != version.identity_after_run:
            self.unload()  # The loaded copy must not answer for the new version.
            if changed or not isinstance(model, FunctionSpec) or model.file:
                version.changed_file = str(next(iter(changed), model.label))
            elif not version.outdated:
                version.changed_file = None
            known.identity, version.inputs = identity, inputs
            version.outdated.update(*map(str.split, version.asked))
        return known.identity

    def _cache_for(self, model: ModelSpec) -> ModelCache | MemoryCache:
        identity = self._identity(model)
        if identity is not None:
            return ModelCache(self._cache, json.dumps(identity, sort_keys=True), model.label)
        self.note(
            model,
            "cannot be fingerprinted, so its replies are not cached across runs; "
            "give it a `version` to cache them.",
        )
        if not any(known is model for known, _ in self._memory_caches):
            self._memory_caches.append((model, MemoryCache()))
        return next(kept for known, kept in self._memory_caches if known is model)

    def _require_one_version_of(self, label: str) -> None:
        version = self._versions[label]
        if version.outdated and version.changed_file:
            raise InputsChangedError(version.changed_file)
        if version.outdated:
            subject = f"The variables that {label} uses"
            mixed = "changed during the study, so its results may mix two versions."
            self._caveat(label, subject, f"{subject} {mixed}")

    def _caveat(self, label: str, subject: str, sentence: str) -> None:
        caveats = self.models[label].caveats
        if not any(caveat.startswith(f"{subject} ") for caveat in caveats):
            caveats.append(sentence)
            if sentence not in self.told:
                self.told.add(sentence)
                tell(sentence)

    def note(self, model: ModelSpec, note: str) -> None:
        notes = self.models[model.label].notes
        if note not in notes:
            notes.append(note)
            tell(f"{model.label}: {note}")

    def _execute(
        self,
        model: ModelSpec,
        jobs: Sequence[Job[Any]],
        record: StageRecord,
        tracked: TrackedCache,
        size: int | None,
    ) -> Iterator[Batch]:
        since = time.time_ns()
        # A function's record tells what it loaded. Any other model is asked once it has loaded.
        is_unconfirmed = not (self._is_loaded(model) or isinstance(model, FunctionSpec))
        with loading(model):
            loaded = self._load(model) if jobs else None
        total = 0 if self._rounds else record.cached + len(jobs)
        progress = Progress(f"{model.label}, {record.stage}", total, record.cached)
        limits = self._rounds.print_limits if self._rounds else print_limits(model)
        spent, recorded = self.spent[model.label], self.models[model.label].identity
        started, tokens = time.monotonic(), spent.tokens
        try:
            batches = tracked.execute(loaded, jobs, size, since) if loaded else iter(())
            for batch in watched(batches, model, record.stage, jobs, limits):
                if is_unconfirmed and self.as_run(model).identity() != recorded:
                    raise InputsChangedError(model.label)
                is_unconfirmed = False
                record.sent += len(batch)
                yield batch
                progress.advance(len(batch))
        finally:
            record.seconds = time.monotonic() - started
            record.api_tokens = spent.tokens - tokens
            progress.close()
        for note in loaded.notes if loaded else ():
            self.note(model, note)

    def _store(
        self,
        batches: Iterator[Batch],
        keys: Sequence[str],
        cache: TrackedCache,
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
