"""Thumbnails, figures and videos in the cache, each named after all that decides its looks."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from drivetrust._paths import cache_folder, write_atomically

MOST_BYTES = 2 * 10**9


def pictures_folder() -> Path:
    return cache_folder() / "pictures"


def drawn_once(names: Sequence[str], draw: Callable[[], Sequence[bytes]]) -> list[bytes]:
    """The files of these names, from `draw` unless the cache has them all."""
    paths = [pictures_folder() / name for name in names]
    with suppress(OSError):
        for path in paths:
            os.utime(path)
        if all(kept := [path.read_bytes() for path in paths]):
            return kept
    files = list(draw())
    with suppress(OSError):  # The run can do without them.
        _make_room(pictures_folder())
        for path, content in zip(paths, files, strict=True):
            write_atomically(path, content)
    return files


@cache
def _make_room(folder: Path) -> None:
    """Once in a process, removes the least recently used beyond `MOST_BYTES`."""
    room = MOST_BYTES
    found = [(path.stat(), path) for path in folder.glob("[!.]*")]
    for status, path in sorted(found, key=lambda pair: -pair[0].st_mtime):
        room -= status.st_size
        if room < 0:
            path.unlink(missing_ok=True)
