"""Checksums of what a network in memory computes: as a whole, and from an image alone."""

import hashlib
from collections.abc import Iterable
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from drivetrust._hashing import digest

# Trainer rewrites these, and none decides a reply.
_IDLE_SETTINGS = ("_name_or_path", "architectures", "transformers_version", "use_cache")
# Fine-tuning often changes these, and none reaches the vision tower. Its dtype is its weights'.
_TEXT_SETTINGS = (
    *("text_config", "vocab_size", "tie_word_embeddings", "dtype"),
    *("bos_token_id", "eos_token_id", "pad_token_id", "_pad_token_id"),
)
_LANGUAGE_MODELS = ("language_model", "text_model")
# What a peft layer computes depends on these, besides its weights.
_ADAPTER_STATE = ("_active_adapter", "_disable_adapters", "merged_adapters", "scaling")
_HARMLESS_HOOKS = ("transformers.", "peft.", "accelerate.")
_ROW = 1024

_checksums = WeakIdKeyDictionary()
"""By tensor: its stamp, and its checksum then. Frozen weights are thus read only once."""


def network_checksum(network: Any) -> str:
    """Of all that decides what it computes: its weights, its settings and its adapters' state."""
    tensors = [*network.named_parameters(), *network.named_buffers()]
    return digest(
        [(name, _tensor_checksum(tensor)) for name, tensor in tensors],
        _layers(network.modules()),
        repr(_settings(network.config.to_dict(), _IDLE_SETTINGS)),
        network.generation_config.eos_token_id,
    )


def vision_checksum(network: Any) -> str | None:
    """The same for the vision tower and its projector. None if a hook may change their output."""
    body = network.model
    modules = [m for name, m in body.named_modules() if not name.startswith(_LANGUAGE_MODELS)]
    hooks = (h for m in modules for h in (m._forward_hooks | m._forward_pre_hooks).values())
    if not all(str(getattr(hook, "__module__", "")).startswith(_HARMLESS_HOOKS) for hook in hooks):
        return None
    # The state holds the scales of quantised weights, but not every buffer.
    tensors = body.state_dict(keep_vars=True) | dict(body.named_buffers())
    return digest(
        {n: _tensor_checksum(t) for n, t in tensors.items() if not n.startswith(_LANGUAGE_MODELS)},
        _layers(modules),
        sorted({type(module).__module__ for module in modules}),
        repr(_settings(network.config.to_dict(), _IDLE_SETTINGS + _TEXT_SETTINGS)),
        network.config.vision_config._attn_implementation,
    )


def content_checksum(tensor: Any) -> str:
    content = hashlib.sha256(_bytes(tensor).cpu().numpy()).hexdigest()
    return digest((tuple(tensor.shape), str(tensor.dtype)), content)


def _layers(modules: Iterable[Any]) -> list[tuple[str, list[str]]]:
    return [
        (type(module).__name__, [repr(vars(module).get(name)) for name in _ADAPTER_STATE])
        for module in modules
    ]


def _settings(config: dict[str, Any], left_out: tuple[str, ...]) -> list[tuple[str, Any]]:
    return [
        (str(name), _settings(value, left_out) if isinstance(value, dict) else value)
        for name, value in sorted(config.items(), key=lambda pair: str(pair[0]))
        if name not in left_out
    ]


def _bytes(tensor: Any) -> Any:
    return tensor.data.reshape(-1).view(torch.uint8)


def _tensor_checksum(tensor: Any) -> str:
    raw = _bytes(tensor)
    is_aligned = len(raw) % 8 == raw.storage_offset() % 8 == 0
    # Writes through `.data`, as some optimizers make, leave the version as it was.
    bits = _quick_sums(raw.view(torch.int64) if is_aligned else raw)
    version = None if tensor.is_inference() else tensor._version
    stamp = (version, tensor.data_ptr(), tuple(tensor.shape), str(tensor.dtype), bits)
    if _checksums.get(tensor, (None,))[0] != stamp:
        _checksums[tensor] = stamp, content_checksum(tensor)
    return _checksums[tensor][1]


def _quick_sums(words: Any) -> list[int]:
    """They change with a word's value and with its place, and take no copy from the GPU."""
    grid = words[: len(words) - len(words) % _ROW].view(-1, _ROW)
    parts = grid.sum(0), grid.sum(1), words[grid.numel() :]
    # Odd weights, so that no bit is lost to overflow.
    return [int((p * (2 * torch.arange(len(p), device=p.device) + 1)).sum()) for p in parts]
