"""One copy of a model in each Ray actor. Only results come back; the driver alone stores them."""

import os
import pickle
import tempfile
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from drivetrust._engine._local import LocalModel
from drivetrust._engine._progress import tell
from drivetrust._engine._shipping import pack, pack_model, unpack_model
from drivetrust._errors import UserError, describe_error
from drivetrust._models import Batch, Failure, Job, ModelSpec

_SECONDS_A_SHARE = 1.0
_MOST_JOBS, _MOST_GROUPS = 256, 16
_ATTEMPTS = 3


class _Worker:
    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._model: LocalModel | None = None

    def run(self, packed: bytes, size: int | None) -> tuple[Batch, list[str], float] | str:
        """The results, the model's notes and the seconds taken; or why nothing can be run."""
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
    """Has the interface of `LocalModel`. `count` defaults to the cluster's GPUs, or its nodes."""

    def __init__(self, ray: Any, model: ModelSpec, count: int | None, is_local: bool) -> None:
        self.notes: list[str] = []
        self._ray = ray
        self._packed = pack_model(model)
        resources = ray.cluster_resources()
        gpus, cpus = int(resources.get("GPU", 0)), int(resources.get("CPU", 1))
        count = count or gpus or sum(node["Alive"] for node in ray.nodes())
        if count > cpus:
            raise UserError(f"workers is {count}, but Ray has {cpus} CPUs; lower it.")
        threads = max(1, ((os.cpu_count() or 1) if is_local else cpus) // count)
        self._actor = ray.remote(_Worker).options(
            num_cpus=1,
            num_gpus=1 / -(-count // gpus) if gpus else 0,
            scheduling_strategy="SPREAD",
            runtime_env={"env_vars": {"OMP_NUM_THREADS": str(threads)}},
        )
        self._actors = [self._actor.remote(self._packed) for _ in range(count)]

    def execute(self, jobs: Sequence[Job[Any]], batch_size: int | None) -> Iterator[Batch]:
        groups = deque(_groups(jobs))
        idle = list(range(len(self._actors)))
        busy: dict[Any, tuple[int, list[range]]] = {}
        losses: Counter[range] = Counter()
        groups_a_share = 1
        while groups or busy:
            while groups and idle:
                share = _take(groups, 1 if losses[groups[0]] else groups_a_share)
                packed = pack([jobs[position] for group in share for position in group])
                worker = idle.pop()
                busy[self._actors[worker].run.remote(packed, batch_size)] = worker, share
            (finished,), _ = self._ray.wait(list(busy))
            worker, share = busy.pop(finished)
            idle.append(worker)
            try:
                outcome = self._ray.get(finished)
            except self._ray.exceptions.RayError:
                yield self._recover(worker, share, groups, losses)
                continue
            if isinstance(outcome, str):
                raise UserError(outcome)
            results, notes, seconds = outcome
            self.notes = list(dict.fromkeys([*self.notes, *notes]))
            fitting = int(len(share) * _SECONDS_A_SHARE / max(seconds, 1e-3))
            groups_a_share = min(max(fitting, 1), _MOST_GROUPS)
            positions = [position for group in share for position in group]
            yield [(positions[index], result) for index, result in results]

    def close(self) -> None:
        for actor in self._actors:
            self._ray.kill(actor)

    def _recover(
        self, worker: int, share: list[range], groups: deque[range], losses: Counter[range]
    ) -> Batch:
        """Replace a lost worker. Trials that keep taking their worker with them fail."""
        tell("A worker was lost; its trials are run again.")
        self._ray.kill(self._actors[worker])
        self._actors[worker] = self._actor.remote(self._packed)
        losses.update(share)
        groups.extendleft(group for group in share if losses[group] < _ATTEMPTS)
        failure = Failure(f"its worker was lost {_ATTEMPTS} times, perhaps for lack of memory")
        return [(p, failure) for group in share if losses[group] >= _ATTEMPTS for p in group]


def _groups(jobs: Sequence[Job[Any]]) -> Iterator[range]:
    """The positions of the jobs that share pixels, which one worker should take together."""
    start, group = 0, jobs[0].group
    for position, job in enumerate(jobs):
        if job.group != group or position - start == _MOST_JOBS:
            yield range(start, position)
            start, group = position, job.group
    yield range(start, len(jobs))


def _take(groups: deque[range], most: int) -> list[range]:
    share = [groups.popleft()]
    while groups and len(share) < most and sum(map(len, share)) < _MOST_JOBS:
        share.append(groups.popleft())
    return share
