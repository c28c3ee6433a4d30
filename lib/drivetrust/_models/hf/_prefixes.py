"""The key-value cache of a prompt's opening, up to the end of its images."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from drivetrust._paths import write_atomically

_SECONDS_UNTIL_STALE = 6 * 3600


@dataclass(frozen=True, eq=False)
class Prefix:
    layers: list[Any]
    """For each layer, keys and values stacked: 2 × heads × tokens × width."""
    next_position: int
    """Less than its length where an image's tokens share positions, as in Qwen-VL."""

    @property
    def length(self) -> int:
        return self.layers[0].shape[-2] if self.layers else 0


NO_PREFIX = Prefix([], 0)


class PrefixStore:
    """Prefixes on disk, within a budget that all models share.

    A study passes over its images again and again. Evicting the least recently used would then
    drop each prefix just before it is needed, so a full store gives up only stale ones.
    """

    def __init__(self, folder: Path, budget: float) -> None:
        self._folder = folder
        self._budget = budget
        found = sorted(filter(None, map(_stamp, folder.glob("*"))), reverse=True)
        self._used = sum(size for _, size, _ in found)
        self._oldest_last = [path for _, _, path in found]

    def get(self, key: str) -> Prefix | None:
        if not self._budget:
            return None
        path = self._path(key)
        try:
            os.utime(path)
            tensors = safetensors.torch.load_file(path)
            position = int(tensors.pop("next_position"))
            return Prefix([tensors[str(layer)] for layer in range(len(tensors))], position)
        except (OSError, KeyError, safetensors.SafetensorError):
            return None

    def put(self, key: str, prefix: Prefix) -> None:
        size = sum(layer.nbytes for layer in prefix.layers)
        try:
            if self._make_room(size):
                tensors = {str(number): layer for number, layer in enumerate(prefix.layers)}
                tensors["next_position"] = torch.tensor(prefix.next_position)
                write_atomically(self._path(key), safetensors.torch.save(tensors))
                self._used += size
        except OSError:
            self._budget = 0  # What space is left belongs to the replies.

    def _make_room(self, size: int) -> bool:
        while self._budget and self._used + size > self._budget and self._oldest_last:
            stamp = _stamp(self._oldest_last.pop())
            if stamp and time.time() - stamp[0] > _SECONDS_UNTIL_STALE:
                stamp[2].unlink(missing_ok=True)
                self._used -= stamp[1]
        return self._used + size <= self._budget

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.safetensors"


def _stamp(path: Path) -> tuple[float, int, Path] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None  # Another run has just removed it.
    return status.st_mtime, status.st_size, path
