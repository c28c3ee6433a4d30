"""Encoded images on disk, within a budget that all models share.

Features are what the vision tower and its projector make of an image. They are small, and serve
every checkpoint with those weights. A prefix is large, serves one checkpoint under one system
prompt, and can be made again from the features.
"""

import io
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import torch

from drivetrust._paths import write_atomically

Kind = Literal["features", "prefix"]

_SECONDS_UNTIL_STALE = 6 * 3600
# Bytes a second, to write a file and read it once.
_DISK_RATE = 250e6


def is_worth_keeping(size: int, seconds_to_compute: float) -> bool:
    """A GPU computes a large prefix, and even some features, faster than a disk moves them."""
    return size / _DISK_RATE < seconds_to_compute


class EncodingStore:
    """Keeps tensors, or lists and dicts of them.

    A study passes over its images again and again. Evicting the least recently used would then
    drop each just before it is needed, so a full store gives up only stale files, and prefixes for
    the sake of features.
    """

    def __init__(self, folder: Path, budget: float) -> None:
        self._folder = folder
        self._budget = budget
        found = sorted(filter(None, map(_file_status, folder.glob("*"))), reverse=True)
        self._used = sum(size for _, size, _ in found)
        self._oldest_last = [path for _, _, path in found]
        self._prefixes = [path for path in self._oldest_last if path.suffix != ".features"]

    def get(self, key: str, kind: Kind) -> Any:
        """None if it is not there, or is damaged, for which torch has errors of many types."""
        if not self._budget:
            return None
        path = self._folder / f"{key}.{kind}"
        with suppress(Exception):
            os.utime(path)
            return torch.load(path, "cpu", weights_only=True)
        return None

    def put(self, key: str, kind: Kind, tensors: Any, size: int) -> None:
        path, packed = self._folder / f"{key}.{kind}", io.BytesIO()
        try:
            if self._budget and self._make_room(size, kind):
                torch.save(tensors, packed)
                write_atomically(path, packed.getvalue())
                self._used += packed.tell()
                if kind == "prefix":
                    self._prefixes.append(path)
        except OSError:
            self._budget = 0  # What space is left belongs to the replies.

    def _make_room(self, size: int, kind: Kind) -> bool:
        self._evict(self._oldest_last, size, time.time() - _SECONDS_UNTIL_STALE)
        if kind == "features":
            self._evict(self._prefixes, size, float("inf"))
        return self._used + size <= self._budget

    def _evict(self, paths: list[Path], size: int, unused_since: float) -> None:
        while paths and self._used + size > self._budget:
            status = _file_status(paths.pop())
            if status and status[0] < unused_since:
                status[2].unlink(missing_ok=True)
                self._used -= status[1]


def _file_status(path: Path) -> tuple[float, int, Path] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None  # Another run has just removed it.
    return status.st_mtime, status.st_size, path
