"""Unpacks a .tgz wholly or not at all, and never outside its folder."""

import gzip
import shutil
import tarfile
import zlib
from pathlib import Path, PureWindowsPath
from typing import IO

from drivetrust._errors import UserError, describe_error
from drivetrust._sources._transfer import progress


def unpack(archive: Path, folder: Path, last: str) -> None:
    """`last` must be in the archive. It arrives last, so that it shows the rest to be there.

    The archive is deleted afterwards, and also if it is unsound.
    """
    staged = folder / ".unpacking"
    shutil.rmtree(staged, ignore_errors=True)
    try:
        _extract(archive, staged)
        if not (staged / last).is_file():
            raise _UnsoundError(f"it holds no {last}")
        files = [file for file in staged.rglob("*") if file.is_file()]
        for file in sorted(files, key=lambda file: file == staged / last):
            target = folder / file.relative_to(staged)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, target)
    except (_UnsoundError, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        archive.unlink()
        reason = error if isinstance(error, _UnsoundError) else describe_error(error)
        raise UserError(
            f"{archive.name} is damaged or unsafe ({reason}) and was discarded; download it "
            "again, or give another address with --url."
        ) from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    archive.unlink()


class _UnsoundError(Exception):
    pass


def _extract(archive: Path, staged: Path) -> None:
    with (
        archive.open("rb") as packed,
        gzip.open(packed) as stream,
        tarfile.open(fileobj=stream, mode="r|") as members,
        progress("unpacking", archive.stat().st_size) as bar,
    ):
        for member in members:
            target = staged.joinpath(*_safe_parts(member))
            if member.isfile() and (content := members.extractfile(member)):
                if member.size > shutil.disk_usage(staged.parent).free:
                    raise UserError(f"{staged.parent} is full; free some space and run again.")
                _write(content, target)
            bar.update(packed.tell() - bar.n)
        # gzip checks its checksum only at the very end, which tar has no need to reach.
        while stream.read(2**20):
            pass


def _write(content: IO[bytes], target: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            shutil.copyfileobj(content, file)
    except (FileExistsError, NotADirectoryError, IsADirectoryError):
        raise _UnsoundError("it uses one name for a file and a folder") from None


def _safe_parts(member: tarfile.TarInfo) -> tuple[str, ...]:
    # Windows' rules are the stricter: they know drives and both kinds of slash.
    path = PureWindowsPath(member.name)
    if path.anchor or ":" in member.name or any(not part.strip(". ") for part in path.parts):
        raise _UnsoundError(f"the path {member.name!r:.120} leads out of the folder")
    if not (member.isfile() or member.isdir()):
        raise _UnsoundError(f"{member.name!r:.120} is a link or a device")
    return path.parts
