"""Models loaded in this process."""

import gc
from collections.abc import Iterator, Sequence
from typing import Any

from drivetrust._models import Batch, ConstantSpec, Job, MeteredSpec, ModelSpec


def is_weightless(model: ModelSpec) -> bool:
    """Such a model needs no worker, and no other has to make room for it."""
    return isinstance(model, ConstantSpec | MeteredSpec)


class LocalModel:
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
