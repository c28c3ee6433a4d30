"""Digests and seeds that depend on content alone, never on order, process or machine."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(*parts: object) -> str:
    """32 hex digits for any JSON-like values."""
    return hashlib.sha256(_encode(parts).encode()).hexdigest()[:32]


def derive_seed(*parts: object) -> int:
    """A seed of 31 bits, which NumPy, torch and API servers all accept."""
    return int(digest(*parts)[:8], 16) >> 1


def file_checksum(path: Path) -> str:
    """A file's SHA-256, read again only when the file has changed."""
    status = path.stat()
    return _checksum(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=200_000)
def _checksum(path: Path, *_stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
