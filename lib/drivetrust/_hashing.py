"""Digests and seeds that depend on content alone, never on order, process or machine."""

import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from drivetrust._paths import cache_folder, write_atomically

_LARGE_BYTES = 2**25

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
def _checksum(path: Path, size: int, *times: int) -> str:
    if size < _LARGE_BYTES:
        return _sha256(path)
    # Gigabytes of weights are read once, not once a notebook.
    memo = cache_folder() / "checksums" / f"{digest(str(path.absolute()), size, times)}.json"
    with suppress(OSError, ValueError):
        return json.loads(memo.read_bytes())
    checksum = _sha256(path)
    with suppress(OSError):
        write_atomically(memo, json.dumps(checksum).encode())
    return checksum


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
