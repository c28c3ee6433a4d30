"""Where a loaded model runs: in this process, or as one copy in each of several Ray actors.

Workers only return results; the driver alone writes the cache.
"""

import gc
import pickle
import platform
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from drivetrust._engine import _copies
from drivetrust._engine._pool import Pool, is_cluster
from drivetrust._engine._progress import tell
from drivetrust._errors import UserError, describe_error
from drivetrust._models import (
    Batch,
    ConstantSpec,
    Failure,
    FunctionSpec,
    Job,
    ModelSpec,
    OpenAISpec,
)

# Jobs go to workers in chunks, sized to take about this long.
_SECONDS_PER_CHUNK = 1.0
_MAX_JOBS, _MAX_GROUPS = 256, 16
_ATTEMPTS = 3
_ATTEMPTS_WITH_LOST_NODES = 10  # A trial can bring down a whole node, and nodes can come back.


def has_no_weights(model: ModelSpec) -> bool:
    """Such a model needs no worker, and no other has to make room for it."""
    return isinstance(model, ConstantSpec | OpenAISpec)


class LocalModel:
    """A model loaded in this process."""

    def __init__(self, model: ModelSpec) -> None:
        self.loaded = model.load()

    @property
    def notes(self) -> list[str]:
        return list(getattr(self.loaded, "notes", ()))

    def execute(self, jobs: Sequence[Job[Any]], batch_size: int | None) -> Iterator[Batch]:
        return type(jobs[0]).execute(self.loaded, jobs, batch_size)

    def close(self) -> None:
        getattr(self.loaded, "close", lambda: None)()
        self.loaded = None
        gc.collect()


def left_to_machine(model: ModelSpec) -> dict[str, Any]:
    """For each key of its identity that is `auto`, the function that chooses a value here."""
    return getattr(model, "left_to_machine", dict)()


class Worker:
    """What runs in an actor."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._model: LocalModel | None = None

    def node(self) -> str:
        import ray

        return ray.get_runtime_context().get_node_id()

    def choices(self, model: ModelSpec) -> dict[str, str]:
        return {key: choose() for key, choose in left_to_machine(model).items()}

    def lacking(self, files: Mapping[str, str]) -> list[str]:
        return _copies.lacking(files, Path(self._folder.name))

    def receive(self, name: str, checksum: str, piece: bytes) -> None:
        _copies.append(name, checksum, piece, Path(self._folder.name))

    def run(
        self, model: bytes, identity: dict[str, Any] | None, jobs: bytes, size: int | None
    ) -> tuple[Batch, list[str], float] | str:
        """The results, the model's notes and the seconds taken; or why nothing can be run."""
        try:
            self._model = self._model or self._load(model, identity)
            started = time.monotonic()
            batches = self._model.execute(pickle.loads(jobs), size)
            results = [result for batch in batches for result in batch]
        except Exception as error:
            return describe_error(error)
        return results, self._model.notes, time.monotonic() - started

    def close(self) -> None:
        self._folder.cleanup()

    def _load(self, packed: bytes, identity: dict[str, Any] | None) -> LocalModel:
        from drivetrust._engine._shipping import unpack_model

        model = unpack_model(packed, Path(self._folder.name))
        if identity and (own := model.identity() or {}) != identity:
            keys = sorted(key for key in own | identity if own.get(key) != identity.get(key))
            raise UserError(
                f"{model.label} on {platform.node()} differs from the driver's in "
                f"{', '.join(keys)}; give each node the same weights and packages."
            )
        return LocalModel(model)


class Workers:
    """A model loaded in a pool of Ray actors, with the interface of `LocalModel`."""

    def __init__(self, model: ModelSpec, count: int | None, address: str | None) -> None:
        self.notes: list[str] = []
        # A function travels whole. Other models are read from each node's own files.
        is_read_there = is_cluster(address) and not isinstance(model, FunctionSpec)
        self._identity = model.identity() if is_read_there else None
        self._pool = Pool(Worker, count, address)
        self._ray = self._pool.ray
        from drivetrust._engine._shipping import pack_model

        try:
            self._model = self._ray.put(pack_model(model))
        except BaseException:
            self.close()
            raise

    def execute(self, jobs: Sequence[Job[Any]], batch_size: int | None) -> Iterator[Batch]:
        groups = deque(_groups(jobs))
        busy: dict[Any, tuple[int, list[range]]] = {}
        crashes: dict[range, list[str]] = defaultdict(list)
        groups_per_chunk = 1
        while groups or busy:
            idle = sorted(self._pool.ready.keys() - {worker for worker, _ in busy.values()})
            while groups and idle:
                chunk = _next_chunk(groups, 1 if crashes[groups[0]] else groups_per_chunk)
                # A step of a drive goes to the worker whose planner made the step before.
                wanted = getattr(jobs[chunk[0][0]], "worker", None)
                worker = idle.pop(idle.index(wanted) if wanted in idle else -1)
                sent = [jobs[position] for group in chunk for position in group]
                try:
                    busy[self._send(worker, sent, batch_size)] = worker, chunk
                except self._ray.exceptions.RayActorError:
                    yield self._recover(worker, chunk, groups, crashes)
            if not (groups or busy) or (finished := self._pool.wait(busy)) is None:
                continue
            worker, chunk = busy.pop(finished)
            try:
                outcome = self._ray.get(finished)
            except self._ray.exceptions.RayError:
                yield self._recover(worker, chunk, groups, crashes)
                continue
            if isinstance(outcome, str):
                raise UserError(outcome)
            results, notes, seconds = outcome
            self.notes = list(dict.fromkeys([*self.notes, *notes]))
            fitting = int(len(chunk) * _SECONDS_PER_CHUNK / max(seconds, 1e-3))
            groups_per_chunk = min(max(fitting, 1), _MAX_GROUPS)
            positions = [position for group in chunk for position in group]
            yield [(positions[index], result) for index, result in results]

    def close(self) -> None:
        self._pool.close()

    def _send(self, worker: int, jobs: Sequence[Job[Any]], batch_size: int | None) -> Any:
        from drivetrust._engine._shipping import pack

        actor, files = self._pool.actors[worker], set[Path]()
        packed = pack(jobs, files)
        if files:
            _copies.provide(self._ray, actor, files)
        return actor.run.remote(self._model, self._identity, packed, batch_size)

    def _recover(
        self, worker: int, chunk: list[range], groups: deque[range], crashes: dict[range, list[str]]
    ) -> Batch:
        """Replace a lost worker. Trials that crash their worker too often are failed."""
        tell("A worker was lost; its trials are run again.")
        node = self._pool.ready[worker]
        self._pool.replace(worker)
        failed: Batch = []
        for group in chunk:
            crashes[group].append(node)
            if self._is_to_blame(crashes[group]):
                times = len(crashes[group])
                failure = Failure(f"its worker was lost {times} times, perhaps for lack of memory")
                failed += [(position, failure) for position in group]
            else:
                groups.appendleft(group)
        return failed

    def _is_to_blame(self, nodes: list[str]) -> bool:
        """A worker that went down with its node says nothing about its trials."""
        if len(nodes) < _ATTEMPTS:
            return False
        alive = set(filter(self._pool.answers, set(nodes)))
        own = sum(node in alive for node in nodes)
        return own >= _ATTEMPTS or len(nodes) >= _ATTEMPTS_WITH_LOST_NODES


def _groups(jobs: Sequence[Job[Any]]) -> Iterator[range]:
    """The positions of the jobs that share pixels, which one worker should take together."""
    start, group = 0, jobs[0].group
    for position, job in enumerate(jobs):
        if job.group != group or position - start == _MAX_JOBS:
            yield range(start, position)
            start, group = position, job.group
    yield range(start, len(jobs))


def _next_chunk(groups: deque[range], max_groups: int) -> list[range]:
    chunk = [groups.popleft()]
    while groups and len(chunk) < max_groups and sum(map(len, chunk)) < _MAX_JOBS:
        chunk.append(groups.popleft())
    return chunk
