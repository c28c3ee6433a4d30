"""Using a network that belongs to a training run: its checksum, and giving it back as it was."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from drivetrust._hashing import digest
from drivetrust._models._jobs import Batch
from drivetrust._models._requests import Gradient, Query, Request
from drivetrust._models.hf._answerer import HfAnswerer
from drivetrust._models.hf._live import LiveSpec

# Trainer rewrites these, and none decides a reply.
_IDLE_SETTINGS = ("_name_or_path", "architectures", "transformers_version", "use_cache")
# What a peft layer computes depends on these, besides its weights.
_ADAPTER_STATE = ("_active_adapter", "_disable_adapters", "merged_adapters", "scaling")
_ROW = 1024

_checksums = WeakIdKeyDictionary()
"""By tensor: its stamp, and its checksum then. Frozen weights are thus read only once."""


def network_checksum(network: Any) -> str:
    """Of all that decides what it computes: its weights, its settings and its adapters' state."""
    tensors = [*network.named_parameters(), *network.named_buffers()]
    layers = [
        (type(module).__name__, [repr(vars(module).get(name)) for name in _ADAPTER_STATE])
        for module in network.modules()
    ]
    return digest(
        [(name, _tensor_checksum(tensor)) for name, tensor in tensors],
        layers,
        repr(_settings(network.config.to_dict())),
        network.generation_config.eos_token_id,
    )


def _settings(config: dict[str, Any]) -> list[tuple[str, Any]]:
    return [
        (str(name), _settings(value) if isinstance(value, dict) else value)
        for name, value in sorted(config.items(), key=lambda pair: str(pair[0]))
        if name not in _IDLE_SETTINGS
    ]


def _tensor_checksum(tensor: Any) -> str:
    raw = tensor.data.reshape(-1).view(torch.uint8)
    is_aligned = len(raw) % 8 == raw.storage_offset() % 8 == 0
    # Writes through `.data`, as some optimizers make, leave the version as it was.
    bits = _quick_sums(raw.view(torch.int64) if is_aligned else raw)
    version = None if tensor.is_inference() else tensor._version
    stamp = (version, tensor.data_ptr(), tuple(tensor.shape), str(tensor.dtype), bits)
    if _checksums.get(tensor, (None,))[0] != stamp:
        content = hashlib.sha256(raw.cpu().numpy()).hexdigest()
        _checksums[tensor] = stamp, digest(stamp[2:4], content)
    return _checksums[tensor][1]


def _quick_sums(words: Any) -> list[int]:
    """They change with a word's value and with its place, and take no copy from the GPU."""
    grid = words[: len(words) - len(words) % _ROW].view(-1, _ROW)
    parts = grid.sum(0), grid.sum(1), words[grid.numel() :]
    # Odd weights, so that no bit is lost to overflow.
    return [int((p * (2 * torch.arange(len(p), device=p.device) + 1)).sum()) for p in parts]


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
