"""Starts or joins a Ray instance. One of our own stays on loopback and reports to nobody."""

import logging
import os
from typing import Any
from unittest import mock

from drivetrust._errors import UserError, describe_error

MISSING = "`workers` and `ray_address` need Ray; run `pip install ray`."


def connect(address: str | None, workers: int | None) -> Any:
    """The `ray` module, connected. An instance that the user has already started is kept."""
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
