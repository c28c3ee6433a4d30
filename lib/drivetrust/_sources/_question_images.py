"""What a row shows: paths, embedded pictures and videos, as a question's images."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from drivetrust._data import (
    Embedded,
    Records,
    Row,
    as_text,
    file_named,
    is_base64,
    is_video,
    locate_image,
    portable_name,
    with_frames,
)
from drivetrust._imaging import IMAGE_SUFFIXES, ImageSource
from drivetrust._sources._drivelm import with_listed_cameras
from drivetrust._sources._question_cells import structured_paths
from drivetrust._sources._question_columns import VIDEOS
from drivetrust._sources._question_row import QuestionRow, image_name, read_row

_LONGEST_PATH = 4096
# What is left of bytes, PIL images and arrays in a table that was saved as text.
_PRINTED_OBJECT = re.compile(r"""b['"]|\{['"]bytes['"]|<.*>\Z|\[\s*\[""", re.S)


def with_parsed_pictures(row: Row) -> Row:
    """Lists, and images by camera, come as text from a CSV file."""
    names = (name for name in ("image", *VIDEOS) if name in row.cells)
    parsed = {name: structured_paths(row.cells[name]) for name in names}
    if any(cell is not row.cells[name] for name, cell in parsed.items()):
        row = row._replace(cells=row.cells | parsed)
    return with_listed_cameras(row)


def pictures_in(row: Row) -> list[Any]:
    """The entries of a row's `image`, or else of its `video`."""
    videos = (one for name in VIDEOS for one in _entries(row.cells.get(name)))
    # The column may also just name the drive.
    return _entries(row.cells.get("image")) or [v for v in videos if is_video(v) or _is_frame(v)]


class RowReader:
    """Reads rows as `read_row` does, whatever form their pictures have."""

    def __init__(self, dataset: str, folder: Path, video_frames: int) -> None:
        self._dataset, self._folder, self._video_frames = dataset, folder, video_frames

    def __call__(self, row: Row) -> QuestionRow:
        pictures = pictures_in(row)
        if "image" in row.cells and not _entries(row.cells["image"]):
            # Beside a blank image, a video that is not at hand only names the scene.
            pictures = [one for one in pictures if self._is_at_hand(one)]
        sources = [self._source(picture, row) for picture in pictures]
        files = [source for source in sources if source]
        cells = row.cells | {"image": [file.name for file in files]}
        if video := next(filter(is_video, files), None):
            cells["video"] = portable_name(video.name, self._folder)
        elif pictures and pictures == _entries(row.cells.get("video")):
            del cells["video"]  # It lists frames, and names no scene.
        read = read_row(row._replace(cells=cells), self._dataset, self._folder, files)
        if video:
            images = tuple(with_frames(files, self._video_frames))
            read = replace(read, draft=replace(read.draft, images=images))
        if len(files) < len(sources):
            return replace(read, reason="the image is neither a path nor a picture")
        return read if read.reason or files else replace(read, reason="the image is blank")

    def _source(self, picture: object, row: Row) -> ImageSource | None:
        if is_base64(picture):
            held = Records([{"image": picture}], self._dataset, row.place)
            [(_, record)] = held.records()
            picture = record["image"]
        if isinstance(picture, Embedded):
            return picture
        text = as_text(picture)
        if len(text) > _LONGEST_PATH or isinstance(picture, list) or _PRINTED_OBJECT.match(text):
            return None
        return file_named(image_name(text).removeprefix("file://"), self._folder)

    def _is_at_hand(self, picture: object) -> bool:
        if not isinstance(picture, str):
            return True
        return locate_image(image_name(picture), self._folder).is_file()


def with_distinct_names(rows: list[Row]) -> list[Row]:
    """Tell apart embedded pictures that share a name, as `datasets` keeps no folder in one."""
    checksums = defaultdict(set)
    for picture in _embedded_in(row.cells for row in rows):
        checksums[picture.name].add(picture.checksum)
    shared = {name for name, own in checksums.items() if len(own) > 1}

    def renamed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: renamed(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(renamed, value))
        if isinstance(value, Embedded) and value.name in shared:
            return replace(value, name=f"{value.checksum[:12]}/{value.name}")
        return value

    return [row._replace(cells=renamed(row.cells)) for row in rows] if shared else rows


def _embedded_in(values: Iterable[Any]) -> Iterator[Embedded]:
    for value in values:
        if isinstance(value, Embedded):
            yield value
        elif isinstance(value, dict | list):
            yield from _embedded_in(value.values() if isinstance(value, dict) else value)


def _entries(cell: object) -> list[Any]:
    entries: Iterable[Any] = cell if isinstance(cell, list) else [cell]
    return [one for one in entries if isinstance(one, Embedded) or image_name(as_text(one))]


def _is_frame(picture: object) -> bool:
    return isinstance(picture, Embedded) or Path(as_text(picture)).suffix.lower() in IMAGE_SUFFIXES
