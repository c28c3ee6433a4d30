"""Images and videos that lie inside a table, and are never all held at once.

A table is read once, in order, and each picture in it gives way to its checksum. Parquet has no
quick way to one row, so those that a study asks about are then copied to the cache, in one pass.
"""

import base64
import binascii
import hashlib
import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from drivetrust._data import _formats as formats
from drivetrust._data._images import ImageArray
from drivetrust._data._tables import as_text
from drivetrust._errors import UserError
from drivetrust._imaging import VIDEO_SUFFIXES, ImageFile, Pixels, as_png, as_seen, encoded_problem
from drivetrust._paths import cache_folder, write_atomically

_MARK = "\0embedded"
_LONGEST_TEXT_IN_BYTES = 400_000
# A data URL, or the bare base64 of a JPEG or PNG file.
_BASE64 = re.compile(r"data:(?:image|video)[/\w.+-]{0,40};base64,|(?=/9j/[\w+/]{64}|iVBORw0KGgo)")
_VIDEO_STARTS = re.compile(rb"....ftyp(?!avi[fs]|hei|m[is]f1)|\x1aE\xdf\xa3|RIFF....AVI ", re.S)

_Found = Callable[[str, str | None, Callable[[], bytes] | bytes], object]
"""Takes a picture's checksum, its path and its file's bytes, and gives what stands for it."""


class Table:
    """Rows that may hold pictures."""

    origin: str
    """What a message calls it."""
    unit, first = "row", 1
    """How its owner counts the rows."""

    def raw_records(self, wanted: Collection[int] | None = None) -> Iterator[tuple[int, Any]]:
        """All rows, or at least the `wanted`, each after its position from 0."""
        raise NotImplementedError

    def place(self, position: int) -> str:
        return f"{self.origin}, {self.unit} {position + self.first}"

    def index(self) -> str:
        """The rows as JSON, without the pictures' bytes. Subclasses remember it where they can."""
        lines, size = [], 0
        problems: dict[str, str | None] = {}

        def mark(checksum: str, path: str | None, content: Any) -> object:
            is_file = isinstance(content, bytes)
            is_video = is_file and bool(_VIDEO_STARTS.match(content))
            if checksum not in problems:
                problems[checksum] = encoded_problem(content) if is_file and not is_video else None
            name = (path or f"{'video' if is_video else 'image'} {checksum[:12]}").strip()
            return {_MARK: [name.replace("\\", "/"), checksum, is_video, problems[checksum]]}

        for _, record in self.raw_records():
            lines.append(json.dumps(_plain(record, mark), ensure_ascii=False))
            size += len(lines[-1])
            if size > formats.MAX_FILE_BYTES or len(lines) > formats.MAX_ROWS:
                raise formats.TooLargeError
        return "\n".join(lines)

    def records(self) -> Iterator[tuple[int, Any]]:
        """The numbered rows as plain data, with an `Embedded` for each picture."""
        position = 0

        def bound(value: dict[str, Any]) -> object:
            if _MARK not in value:
                return value
            name, checksum, is_video, defect = value[_MARK]
            return Embedded(name, checksum, is_video, defect, self, position)

        decode = json.JSONDecoder(object_hook=bound).decode
        for position, line in enumerate(filter(None, self.index().split("\n"))):
            yield position + self.first, decode(line)


class Records(Table):
    """A list of mappings."""

    unit, first = "index", 0

    def __init__(self, records: Sequence[Any], origin: str, place: str = "") -> None:
        """Give the `place` of a single row that comes from another table."""
        self._records, self.origin, self._place = records, origin, place

    def place(self, position: int) -> str:
        return f"{self.origin}, {self._place}" if self._place else super().place(position)

    def raw_records(self, wanted: Collection[int] | None = None) -> Iterator[tuple[int, Any]]:
        positions = range(len(self._records)) if wanted is None else sorted(wanted)
        return ((at, self._records[at]) for at in positions if at < len(self._records))


@dataclass(frozen=True)
class Embedded:
    """An image or a video in a table. Its checksum is that of its file, or else of its pixels."""

    name: str
    checksum: str
    is_video: bool = False
    defect: str | None = None
    table: Table | None = field(default=None, compare=False, repr=False)
    position: int = field(default=0, compare=False, repr=False)

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process finds it in the cache, so the table stays behind."""
        unpack([self])
        state = {"geometry": vars(self)["geometry"]} if "geometry" in vars(self) else None
        return Embedded, (self.name, self.checksum, self.is_video, self.defect), state

    @property
    def path(self) -> Path:
        """Its copy in the cache, which is made now if there is none."""
        unpack([self])
        return self._copy

    def problem(self) -> str | None:
        return self.defect

    def load(self) -> Pixels:
        return ImageFile(self.path, self.name).load()

    @property
    def _copy(self) -> Path:
        suffix = PurePosixPath(self.name).suffix.lower()
        # Videos are opened only under a video's name. Their format is told from their content.
        ending = (suffix if suffix in VIDEO_SUFFIXES else ".mp4") if self.is_video else ""
        return cache_folder() / "images" / self.checksum[:2] / f"{self.checksum}{ending}"


def unpacked_image(name: str, checksum: str) -> Embedded | None:
    """A picture that an earlier study took from its table, if the cache still has it."""
    image = Embedded(name, checksum)
    return image if checksum.isalnum() and image._copy.is_file() else None


def unpacked_videos(name: str) -> Iterator[Embedded]:
    """The videos in the cache that may have had this name."""
    videos = (Embedded(name, file.stem, True) for file in cache_folder().glob("images/*/*.*"))
    return (video for video in videos if video._copy.is_file())


def unpack(pictures: Iterable[Embedded]) -> None:
    """Copy to the cache those that it lacks, going through each table once."""
    by_table: dict[Table | None, dict[Path, Embedded]] = defaultdict(dict)
    for picture in pictures:
        if not picture._copy.is_file():
            by_table[picture.table].setdefault(picture._copy, picture)
    for table, lacking in by_table.items():
        if table:
            _copy_from(table, lacking.values())
        for copy, picture in lacking.items():
            if not copy.is_file():
                raise UserError(
                    f"The image {picture.name} has changed or gone since it was read; run again."
                )


def _copy_from(table: Table, pictures: Collection[Embedded]) -> None:
    copies = defaultdict(list)
    for picture in pictures:
        copies[picture.checksum].append(picture._copy)

    def write(checksum: str, path: str | None, content: Any) -> None:
        for copy in copies.pop(checksum, ()):
            try:
                write_atomically(copy, content if isinstance(content, bytes) else content())
            except OSError as error:
                raise UserError(
                    f"The images of {table.origin} cannot be copied to {cache_folder()} "
                    f"({error.strerror}); free some space, set `limit`, or set DRIVETRUST_CACHE."
                ) from error

    positions = {picture.position for picture in pictures}
    with formats.reading(table.origin):
        for position, record in table.raw_records(positions):
            if position in positions:
                _plain(record, write)
            if not copies:
                break


def is_base64(value: object) -> bool:
    """Whether this is a picture that was written as text."""
    return isinstance(value, str) and bool(_BASE64.match(value))


def _plain(value: Any, found: _Found) -> object:
    """A value as JSON can hold it, with what `found` gives in place of each picture."""
    if isinstance(value, str):
        if start := _BASE64.match(value):
            try:
                return _file(base64.b64decode(value[start.end() :] + "=="), None, found)
            except (binascii.Error, ValueError):
                return "<damaged base64>"
        return as_text(value)
    if isinstance(value, bool | int | float | None):
        return value
    if isinstance(value, bytes | bytearray | memoryview):
        words = _as_words(content := bytes(value))
        return _file(content, None, found) if words is None else _plain(words, found)
    if isinstance(value, Mapping):
        if "bytes" in value and value.keys() <= {"bytes", "path"}:  # As `datasets` stores one.
            content, path = value["bytes"], as_text(value.get("path")) or None
            is_file = isinstance(content, bytes | bytearray)
            return _file(bytes(content), path, found) if is_file else _plain(content or path, found)
        return {as_text(key): _plain(each, found) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each, found) for each in value]
    if isinstance(value, Image.Image):
        return _pillow(value, found)
    if isinstance(value, np.ndarray | np.generic):
        return _array(value, found)
    if hasattr(value, "shape"):
        return f"<{type(value).__name__} of {tuple(value.shape)}>"
    pandas = sys.modules.get("pandas")
    return None if pandas and pandas.isna(value) is True else as_text(value)


def _as_words(content: bytes) -> str | None:
    """Some writers of Parquet store text as bytes."""
    if len(content) <= _LONGEST_TEXT_IN_BYTES and b"\0" not in content:
        with suppress(UnicodeError):
            return content.decode()
    return None


def _file(content: bytes, path: str | None, found: _Found) -> object:
    return found(hashlib.sha256(content).hexdigest(), path, content)


def _pixels(pixels: Pixels, found: _Found) -> object:
    return found(ImageArray.of(pixels).checksum, None, partial(as_png, pixels))


def _pillow(image: Image.Image, found: _Found) -> object:
    """An image that is still what its file holds is that file, and shares its cached replies."""
    name = getattr(image, "filename", "")
    file = Path(os.fsdecode(name)).absolute() if name else None
    if file and getattr(image, "tile", None) and not image.tell():  # It has not been decoded.
        return str(file)
    try:
        pixels = as_seen(ImageOps.exif_transpose(image))
    except (OSError, ValueError):
        return str(file or "<PIL image that is closed or damaged>")
    with suppress(UserError):
        if file and np.array_equal(pixels, ImageFile(file, file.name).load()):
            return str(file)
    return _pixels(pixels, found)


def _array(array: np.ndarray | np.generic, found: _Found) -> object:
    if array.dtype == np.float32 and not array.ndim:
        return float(str(array))  # Or 0.1 would become 0.10000000149.
    if array.ndim < 2 or array.dtype == object:
        return _plain(array.tolist(), found)
    if array.dtype == np.uint8 and array.size:
        if array.ndim == 4:
            return [_array(frame, found) for frame in np.asarray(array)]
        if array.shape[2:] in ((), (3,), (4,)):
            return _pixels(as_seen(Image.fromarray(array)), found)
    return f"<array of {array.dtype}, {array.shape}>"
