"""Copies footage to a worker that replays a drive, which is too long to send as pixels."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from drivetrust._errors import UserError, describe_error
from drivetrust._hashing import digest, file_checksum

_BYTES_PER_PIECE = 2**25

_places: dict[str, Path] = {}
"""In a worker, where each of the driver's files is."""


def local_path(name: str) -> Path:
    """What a path of the driver's is unpickled as."""
    return _places.get(name) or Path(name)


def provide(ray: Any, worker: Any, files: Iterable[Path]) -> None:
    """Send a worker those of `files` that it cannot see. One that is missing fails its trials."""
    checksums = {str(file): checksum for file in files if (checksum := _checksum(file))}
    wanted = {name: checksums[name] for name in ray.get(worker.lacking.remote(checksums))}
    for name, checksum in wanted.items():
        try:
            with Path(name).open("rb") as file:
                while piece := file.read(_BYTES_PER_PIECE):
                    ray.get(worker.receive.remote(name, checksum, piece))
        except OSError as error:
            cause = describe_error(getattr(error, "cause", error))
            raise UserError(
                f"{name} cannot be copied to a worker ({cause}); free some space in its node's "
                "TMPDIR, or give the node the file at the same path."
            ) from error
    for name in ray.get(worker.lacking.remote(wanted)) if wanted else ():
        raise UserError(f"{name} changed during the run; run again.")


def lacking(checksums: Mapping[str, str], folder: Path) -> list[str]:
    """In a worker: the files that it has neither at their own paths nor as copies in `folder`."""
    for name, checksum in checksums.items():
        copy = _copy(name, checksum, folder)
        found = next((path for path in (copy, Path(name)) if _checksum(path) == checksum), None)
        if found:
            _places[name] = found
        else:
            _places.pop(name, None)
            copy.parent.mkdir(exist_ok=True)
            copy.write_bytes(b"")
    return [name for name in checksums if name not in _places]


def append(name: str, checksum: str, piece: bytes, folder: Path) -> None:
    with _copy(name, checksum, folder).open("ab") as file:
        file.write(piece)


def _copy(name: str, checksum: str, folder: Path) -> Path:
    # It keeps its name, which tells a video's format and appears in errors.
    return folder / digest(name, checksum) / Path(name).name


def _checksum(path: Path) -> str | None:
    try:
        return file_checksum(path)
    except OSError:
        return None
