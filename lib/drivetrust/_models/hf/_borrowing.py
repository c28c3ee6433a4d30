"""Using a network that belongs to a training run, and giving it back as it was."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from drivetrust._models._jobs import Batch
from drivetrust._models._requests import Gradient, Query, Request
from drivetrust._models.hf._answerer import HfAnswerer
from drivetrust._models.hf._live import LiveSpec


@contextmanager
def _borrowed(network: Any, generation_config: Any) -> Iterator[None]:
    """The network as one that was just loaded for inference, until the block ends."""
    with ExitStack() as undo:

        def lend(owner: Any, name: str, value: Any) -> None:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

        for weight in network.parameters():
            lend(weight, "requires_grad", False)
        for module in network.modules():
            lend(module, "training", False)  # Not `eval()`, in which some LoRA layers merge.
            if "rope_deltas" in vars(module):  # Qwen keeps the last batch's positions there.
                lend(module, "rope_deltas", None)
        lend(network, "generation_config", generation_config)
        if "_original_forward" in vars(network):  # accelerate has wrapped it in autocast.
            lend(network, "forward", network._original_forward)
        with torch.inference_mode(False), torch.autocast(network.device.type, enabled=False):
            yield


class BorrowingAnswerer:
    """Borrows the network for one batch at a time, so that no error can leave it changed."""

    def __init__(self, spec: LiveSpec) -> None:
        self._network = spec.network
        with _borrowed(self._network, self._network.generation_config):
            self._answerer = HfAnswerer(spec)
            self._generation_config = self._network.generation_config

    @property
    def notes(self) -> list[str]:
        return self._answerer.notes

    @property
    def gradients(self) -> "_BorrowingGradients":
        return _BorrowingGradients(self)

    def answer(self, requests: Sequence[Request], batch_size: int | None) -> Iterator[Batch]:
        batches = self._answerer.answer(requests, batch_size)
        while True:
            with self.borrowed():
                batch = next(batches, None)
            if batch is None:
                return
            yield batch

    def close(self) -> None:
        self._answerer.close()

    @contextmanager
    def borrowed(self) -> Iterator[HfAnswerer]:
        with _borrowed(self._network, self._generation_config):
            yield self._answerer


class _BorrowingGradients:
    def __init__(self, lender: BorrowingAnswerer) -> None:
        self._lender = lender
        with lender.borrowed() as answerer:
            self.batch_size = answerer.gradients.batch_size

    def __call__(self, queries: Sequence[Query]) -> list[Gradient]:
        with self._lender.borrowed() as answerer:
            return answerer.gradients(queries)
