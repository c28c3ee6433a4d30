"""What a row shows: paths, embedded pictures and videos, as a question's images."""

import re
from collections import defaultdict
from collections.abc import Iterable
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


def pictures_in(row: Row) -> list[Any]:
    """The entries of a row's `image`, or else of its `video`."""
    cell = row.cells.get("image")
    if not is_base64(cell):
        parsed = row._replace(cells={"image": structured_paths(cell)})
        cell = with_listed_cameras(parsed).cells["image"]
    videos = (one for name in VIDEOS for one in _entries(structured_paths(row.cells.get(name))))
    # The column may also just name the drive.
    return _entries(cell) or [one for one in videos if is_video(one) or _is_frame(one)]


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
        cells = dict(row.cells)
        if isinstance(by_camera := structured_paths(cells.get("image")), dict):
            cells = with_listed_cameras(row._replace(cells=cells | {"image": by_camera})).cells
        cells["image"] = [file.name for file in files]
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

    def collect(picture: Embedded) -> Embedded:
        checksums[picture.name].add(picture.checksum)
        return picture

    def renamed(picture: Embedded) -> Embedded:
        is_shared = len(checksums[picture.name]) > 1
        return (
            replace(picture, name=f"{picture.checksum[:12]}/{picture.name}")
            if is_shared
            else picture
        )

    def changed(value: Any, change: Any) -> Any:
        if isinstance(value, dict):
            return {key: changed(each, change) for key, each in value.items()}
        if isinstance(value, list):
            return [changed(each, change) for each in value]
        return change(value) if isinstance(value, Embedded) else value

    for row in rows:
        changed(row.cells, collect)
    if all(len(own) == 1 for own in checksums.values()):
        return rows
    return [row._replace(cells=changed(row.cells, renamed)) for row in rows]


def _entries(cell: object) -> list[Any]:
    entries: Iterable[Any] = cell if isinstance(cell, list) else [cell]
    return [one for one in entries if isinstance(one, Embedded) or image_name(as_text(one))]


def _is_frame(picture: object) -> bool:
    return isinstance(picture, Embedded) or Path(as_text(picture)).suffix.lower() in IMAGE_SUFFIXES
