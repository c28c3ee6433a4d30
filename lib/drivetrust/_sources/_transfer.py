"""One file over HTTP, resumed where an earlier attempt stopped."""

import re
import sys
import time
from pathlib import Path

import requests
from tqdm import tqdm

from drivetrust._errors import UserError
from drivetrust._hashing import file_checksum

_CHUNK = 2**16
_TIMEOUT = 60
PAUSES = (1.0, 3.0, 9.0)
"""Seconds before each further attempt. One that makes progress starts the count again."""


class _InterruptedError(Exception):
    """Worth another attempt."""


def fetch(url: str, target: Path, sha256: str | None = None) -> bool:
    """Whether anything had to be fetched. `target` appears only once it is whole and checked."""
    if target.is_file() and (sha256 is None or file_checksum(target) == sha256):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.partial")
    was_begun = partial.exists()
    _complete(url, partial)
    if sha256 and was_begun and file_checksum(partial) != sha256:
        _discard(partial)  # The damage may lie in the part that was here.
        _complete(url, partial)
    if sha256 and file_checksum(partial) != sha256:
        _discard(partial)
        raise UserError(f"{url} arrived with the wrong checksum and was discarded; try again.")
    partial.replace(target)
    _discard(partial)
    return True


def _complete(url: str, partial: Path) -> None:
    pauses, furthest = list(PAUSES), _size(partial)
    while True:
        try:
            return _receive(url, partial)
        except (requests.RequestException, _InterruptedError) as error:
            if _size(partial) > furthest:
                pauses, furthest = list(PAUSES), _size(partial)
            if not pauses:
                own = isinstance(error, _InterruptedError)
                raise UserError(
                    f"{url} could not be fetched ({error if own else type(error).__name__}); "
                    "check the network and run the command again, which resumes."
                ) from error
            time.sleep(pauses.pop(0))


def _receive(url: str, partial: Path) -> None:
    have, stamp = _size(partial), _stamp(partial)
    # Ranges count the bytes as stored, so nothing may be compressed on the way.
    headers = {"Accept-Encoding": "identity"}
    if have:
        headers["Range"] = f"bytes={have}-"
        if stamp.is_file():  # A server whose file has changed then sends all of it.
            headers["If-Range"] = stamp.read_text("latin-1")
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
        status, sent = response.status_code, response.headers.get("Content-Range", "")
        if status == 416 and sent == f"bytes */{have}":
            return
        if status == 416 or (status == 206 and not sent.startswith(f"bytes {have}-")):
            _discard(partial)
            raise _InterruptedError("the server cannot resume")
        if status == 429 or status >= 500:
            raise _InterruptedError(f"HTTP {status}")
        if status not in (200, 206):
            raise UserError(f"{url} answers HTTP {status}; give another address with --url.")
        if status == 200:
            have = 0
            _discard(partial)
            tag = response.headers.get("ETag", "")
            if version := tag if tag.startswith('"') else response.headers.get("Last-Modified"):
                stamp.write_text(version, "latin-1")
        length = re.search(r"(?:^|/)(\d+)$", sent or response.headers.get("Content-Length", ""))
        total = int(length[1]) if length else None
        with partial.open("ab") as file, progress(partial.stem, total, have) as bar:
            for chunk in response.iter_content(_CHUNK):
                file.write(chunk)
                bar.update(len(chunk))
    if total and _size(partial) < total:
        raise _InterruptedError("the connection closed early")


def progress(label: str, total: int | None, done: int = 0) -> tqdm:
    """A bar on a terminal, and a line now and then in a log."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        desc=label, total=total, initial=done, unit="B", unit_scale=True, mininterval=interval
    )


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _stamp(partial: Path) -> Path:
    return partial.with_name(f"{partial.name}-version")


def _discard(partial: Path) -> None:
    partial.unlink(missing_ok=True)
    _stamp(partial).unlink(missing_ok=True)
