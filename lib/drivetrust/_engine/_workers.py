"""Where a loaded model runs: in this process, or as one copy in each of several Ray actors.

Workers only return results; the driver alone writes the cache. Ray is imported on first use.
"""

import gc
import logging
import math
import os
import pickle
import tempfile
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from drivetrust._engine._progress import tell
from drivetrust._errors import UserError, describe_error
from drivetrust._models import Batch, ConstantSpec, Failure, Job, ModelSpec, OpenAISpec

MISSING = "`workers` and `ray_address` need Ray; run `pip install ray`."

# Jobs go to workers in chunks, sized to take about this long.
_SECONDS_PER_CHUNK = 1.0
_MAX_JOBS, _MAX_GROUPS = 256, 16
_ATTEMPTS = 3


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


def connect(address: str | None, workers: int | None) -> Any:
    """The `ray` module, connected to `address`, or to the instance that the user has started.

    Failing both, it starts an instance that stays on loopback and sends no usage reports.
    """
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        # Otherwise Ray finds its outward address through a public name server, and listens there.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        os.environ.setdefault("RAY_worker_niceness", "0")
    try:
        import ray
    except ImportError:
        raise UserError(MISSING) from None
    if ray.is_initialized():
        return ray
    try:
        if address is None:
            _start_locally(ray, workers or 1)
        else:
            ray.init(address, logging_level=logging.ERROR)
    except Exception as error:
        raise UserError(
            f"Ray did not start ({describe_error(error)[:300]}); check `ray_address`, or remove "
            "it and `workers` to run in one process."
        ) from error
    return ray


def _start_locally(ray: Any, workers: int) -> None:
    from IPython import get_ipython

    # Even with the dashboard and usage reports off, Ray's API server asks the metadata services
    # of three clouds where it is running. Nothing here needs that server.
    with (
        mock.patch("ray._private.node.Node.start_api_server"),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
    ):
        ray.init(
            "local",
            num_cpus=workers,
            include_dashboard=False,
            object_store_memory=2**30,
            logging_level=logging.ERROR,
            _node_ip_address="127.0.0.1",
        )
    if shell := get_ipython():
        # A kernel ends its child processes before its exit handlers run. Ray's own handler would
        # then wait for servers that are gone, until it is killed with a stack dump.
        shell.observe(lambda _: ray.shutdown(), "exit_now")


class _Worker:
    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._model: LocalModel | None = None

    def run(self, packed: bytes, size: int | None) -> tuple[Batch, list[str], float] | str:
        """The results, the model's notes and the seconds taken; or why nothing can be run."""
        from drivetrust._engine._shipping import unpack_model

        try:
            if self._model is None:
                self._model = LocalModel(unpack_model(self._packed, Path(self._folder.name)))
            started = time.monotonic()
            batches = self._model.execute(pickle.loads(packed), size)
            results = [result for batch in batches for result in batch]
        except Exception as error:
            return describe_error(error)
        return results, self._model.notes, time.monotonic() - started


class Workers:
    """A model loaded in `count` Ray actors, with the interface of `LocalModel`.

    By default there is one actor for each of the cluster's GPUs or, if it has none, its nodes.
    """

    def __init__(self, model: ModelSpec, count: int | None, address: str | None) -> None:
        self._ray = ray = connect(address, count)
        from drivetrust._engine._shipping import pack_model

        self.notes: list[str] = []
        self._packed = pack_model(model)
        resources = ray.cluster_resources()
        gpus, cpus = int(resources.get("GPU", 0)), int(resources.get("CPU", 1))
        count = count or gpus or sum(node["Alive"] for node in ray.nodes())
        if count > cpus:
            raise UserError(f"workers is {count}, but Ray has {cpus} CPUs; lower it.")
        threads = max(1, ((os.cpu_count() or 1) if address is None else cpus) // count)
        self._actor = ray.remote(_Worker).options(
            num_cpus=1,
            num_gpus=1 / math.ceil(count / gpus) if gpus else 0,
            scheduling_strategy="SPREAD",
            runtime_env={"env_vars": {"OMP_NUM_THREADS": str(threads)}},
        )
        self._actors = [self._actor.remote(self._packed) for _ in range(count)]

    def execute(self, jobs: Sequence[Job[Any]], batch_size: int | None) -> Iterator[Batch]:
        from drivetrust._engine._shipping import pack

        groups = deque(_groups(jobs))
        idle = list(range(len(self._actors)))
        busy: dict[Any, tuple[int, list[range]]] = {}
        crashes: Counter[range] = Counter()
        groups_per_chunk = 1
        while groups or busy:
            while groups and idle:
                chunk = _next_chunk(groups, 1 if crashes[groups[0]] else groups_per_chunk)
                packed = pack([jobs[position] for group in chunk for position in group])
                # A step of a drive goes to the worker whose planner made the step before.
                wanted = getattr(jobs[chunk[0][0]], "worker", None)
                worker = idle.pop(idle.index(wanted) if wanted in idle else -1)
                busy[self._actors[worker].run.remote(packed, batch_size)] = worker, chunk
            (finished,), _ = self._ray.wait(list(busy))
            worker, chunk = busy.pop(finished)
            idle.append(worker)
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
        for actor in self._actors:
            self._ray.kill(actor)

    def _recover(
        self, worker: int, chunk: list[range], groups: deque[range], crashes: Counter[range]
    ) -> Batch:
        """Replace a lost worker. Trials that crash their worker too often are failed."""
        tell("A worker was lost; its trials are run again.")
        self._ray.kill(self._actors[worker])
        self._actors[worker] = self._actor.remote(self._packed)
        crashes.update(chunk)
        groups.extendleft(group for group in chunk if crashes[group] < _ATTEMPTS)
        failure = Failure(f"its worker was lost {_ATTEMPTS} times, perhaps for lack of memory")
        return [(p, failure) for group in chunk if crashes[group] >= _ATTEMPTS for p in group]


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
