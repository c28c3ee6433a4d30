"""Connects to Ray, and keeps actors running on its nodes. Ray is imported on first use."""

import logging
import math
import os
import sys
import time
from collections import Counter
from collections.abc import Collection
from typing import Any
from unittest import mock

from drivetrust._engine._progress import tell
from drivetrust._errors import UserError, describe_error

MISSING = "`workers` and `ray_address` need Ray; run `pip install ray`."

_SECONDS_FOR_ANY_WORKER = 600
_SECONDS_FOR_THE_OTHERS = 20
_SECONDS_FOR_A_NODE = 60
_SECONDS_TO_CLOSE = 2
_STARTS = 3


def is_cluster(address: str | None) -> bool:
    """Whether workers may be on other machines, as in a cluster that the user has joined."""
    ray = sys.modules.get("ray")
    return bool(address or (ray and ray.is_initialized() and len(ray.nodes()) > 1))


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
            # The driver takes its address from its node, and need not ask that name server either.
            with mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False):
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


class Pool:
    """`count` numbered actors of the class `kind`, which has the methods `node` and `close`.

    By default there is one for each of the cluster's GPUs or, if it has none, its nodes. An actor
    is ready only once it runs, since the replacement for one on a lost node may never find room.
    """

    def __init__(self, kind: type, count: int | None, address: str | None) -> None:
        self.ray = ray = connect(address, count)
        resources = ray.cluster_resources()
        gpus, cpus = int(resources.get("GPU", 0)), int(resources.get("CPU", 0))
        count = _count(count, ray.nodes(), gpus, cpus)
        threads = max(1, (cpus if is_cluster(address) else os.cpu_count() or 1) // count)
        self._kind = ray.remote(kind).options(
            num_cpus=1,
            num_gpus=1 / math.ceil(count / gpus) if gpus else 0,
            scheduling_strategy="SPREAD",
            runtime_env={"env_vars": {"OMP_NUM_THREADS": str(threads)}},
        )
        self.actors: dict[int, Any] = {}
        self.ready: dict[int, str] = {}
        """The node of each actor that runs."""
        self._starting: dict[Any, int] = {}
        self._failed_starts: Counter[int] = Counter()
        try:
            self._start_all(count)
        except BaseException:
            self.close()
            raise

    def wait(self, calls: Collection[Any]) -> Any:
        """One of `calls` that has ended, or None if there is news of a starting actor instead."""
        timeout = None if calls else _SECONDS_FOR_ANY_WORKER
        ended, _ = self.ray.wait([*self._starting, *calls], timeout=timeout)
        if not ended:
            raise UserError(
                f"Ray has had no room for a worker for {timeout} seconds; add a node or end the "
                "cluster's other jobs, and run again. The replies so far are cached."
            )
        if ended[0] not in self._starting:
            return ended[0]
        self._admit(ended[0])
        return None

    def replace(self, number: int) -> None:
        self.ready.pop(number, None)
        self.ray.kill(self.actors[number])
        self._start(number)

    def answers(self, node: str) -> bool:
        """Whether a node still runs. Ray's own list shows a lost one as alive for a while."""
        there = self.ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node, soft=False)
        call = self.ray.remote(lambda: True).options(num_cpus=0, scheduling_strategy=there)
        try:
            return self.ray.get(call.remote(), timeout=_SECONDS_FOR_A_NODE)
        except self.ray.exceptions.RayError:
            return False

    def close(self) -> None:
        if closing := [self.actors[number].close.remote() for number in self.ready]:
            self.ray.wait(closing, num_returns=len(closing), timeout=_SECONDS_TO_CLOSE)
        for actor in self.actors.values():
            self.ray.kill(actor)

    def _start_all(self, count: int) -> None:
        for number in range(count):
            self._start(number)
        while not self.ready:
            self.wait([])
        deadline = time.monotonic() + _SECONDS_FOR_THE_OTHERS
        while self._starting and (left := deadline - time.monotonic()) > 0:
            for call in self.ray.wait(list(self._starting), timeout=left)[0]:
                self._admit(call)
        if self._starting:
            tell(f"{len(self.ready)} of {count} workers have started; the others join as they can.")

    def _start(self, number: int) -> None:
        self.actors[number] = self._kind.remote()
        self._starting[self.actors[number].node.remote()] = number

    def _admit(self, call: Any) -> None:
        number = self._starting.pop(call)
        try:
            self.ready[number] = self.ray.get(call)
        except self.ray.exceptions.RayError as error:
            self._failed_starts[number] += 1
            if self._failed_starts[number] == _STARTS:
                cause = str(error).strip().rpartition("\n")[2][:300]
                raise UserError(
                    f"A worker does not start ({cause}); install the same drivetrust on each node."
                ) from error
            self.replace(number)
        else:
            del self._failed_starts[number]


def _count(wanted: int | None, nodes: list[dict[str, Any]], gpus: int, cpus: int) -> int:
    working = sum(node["Alive"] and node["Resources"].get("CPU", 0) >= 1 for node in nodes)
    count = wanted or gpus or working or 1
    if count > (room := max(gpus or cpus, 1)) and not all(node["Alive"] for node in nodes):
        # The lost node's copies of the model would otherwise crowd the others' GPUs.
        tell(f"The cluster has lost a node, so {room} of {count} workers are started.")
        return room
    if wanted and wanted > cpus:
        raise UserError(f"workers is {count}, but Ray has {cpus} CPUs; lower it.")
    return count
