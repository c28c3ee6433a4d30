"""`video: FILE` and `frames: FOLDER`: clips from footage. Each video or folder is one scene."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from drivetrust._errors import UserError
from drivetrust._imaging import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    ImageFile,
    ImageSource,
    VideoFrame,
    video_length,
)
from drivetrust._schema import UserPath
from drivetrust._sources._poses import read_track
from drivetrust._sources._recordings import Recording, RecordingSource
from drivetrust._text import storable

_TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl"})


class _FootageSource(RecordingSource):
    """What videos and folders of frames have in common."""

    poses: UserPath | None = None
    """A table of poses, or a folder with a table for each drive."""

    def drives(self) -> list[Recording]:
        raise NotImplementedError

    def default_label(self) -> str:
        return getattr(self, self.key()).stem

    def scene_unit(self) -> str:
        return "video"

    def problems(self) -> list[str]:
        return [
            f"{path} does not exist; correct `{key}`."
            for key in (self.key(), "poses")
            if (path := getattr(self, key)) and not path.exists()
        ]

    def recordings(self) -> list[Recording]:
        drives, poses = self.drives(), self.poses
        if not poses:
            return drives
        if not poses.is_dir() and len(drives) > 1:
            raise UserError(
                f"{poses} is one table for {len(drives)} drives; point `poses` at a folder with a "
                f"table for each, such as {drives[0].name}.csv."
            )
        return [replace(drive, track=read_track(_table_of(drive, poses))) for drive in drives]

    @property
    def has_poses(self) -> bool:
        return self.poses is not None


class Video(_FootageSource):
    usage = "video: FILE"

    video: UserPath

    def drives(self) -> list[Recording]:
        return find_videos(self.video)


class Frames(_FootageSource):
    usage = "frames: FOLDER"

    frames: UserPath
    fps: PositiveFloat | None = None

    @model_validator(mode="after")
    def _has_a_rate(self) -> Self:
        if not self.fps:
            raise ValueError("a folder of frames has no rate of its own; add `fps`.")
        return self

    def drives(self) -> list[Recording]:
        assert self.fps
        return find_frames(self.frames, self.fps)


def find_videos(path: Path) -> list[Recording]:
    """A video, or all in a folder."""
    files = _files(path, VIDEO_SUFFIXES) if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path} holds no video; for a folder of images, use `frames`.")
    return [_steady(file, *video_length(file), partial(VideoFrame, file)) for file in files]


def find_frames(path: Path, fps: float) -> list[Recording]:
    """A folder of images, or a folder of such folders."""
    if not path.is_dir():
        raise UserError(f"{path} is not a folder; correct `frames`.")
    folders = [path] if _files(path, IMAGE_SUFFIXES) else _in_order(path.glob("*/"))
    found = []
    for folder in folders:
        files = _files(folder, IMAGE_SUFFIXES)
        images = [ImageFile(file, storable(f"{folder.name}/{file.name}")) for file in files]
        if images:
            found.append(_steady(folder, len(images), fps, images.__getitem__))
    if not found:
        raise UserError(f"{path} holds no images; correct `frames`.")
    return found


def _steady(path: Path, count: int, fps: float, frame: Callable[[int], ImageSource]) -> Recording:
    name = storable(path.name if path.is_dir() else path.stem)
    return Recording(name, path, np.arange(count) / fps, frame, fps)


def _table_of(drive: Recording, poses: Path) -> Path:
    if not poses.is_dir():
        return poses
    tables = [file for file in _files(poses, _TABLE_SUFFIXES) if file.stem == drive.name]
    if len(tables) != 1:
        raise UserError(
            f"{poses} has {len(tables)} tables for {drive.path.name}; keep one, as "
            f"{drive.name}.csv."
        )
    return tables[0]


def _files(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    return _in_order(file for file in folder.iterdir() if file.suffix.lower() in suffixes)


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """As a file manager lists them: 9 before 10, and nothing hidden."""

    def natural(path: Path) -> list[str | float]:
        # A name such as 12.25.jpg is a time, which comes before 12.5.jpg.
        parts = re.split(r"(\d+(?:\.\d+)?)", path.stem.lower())
        return [float(part) if index % 2 else part for index, part in enumerate(parts)]

    return sorted(sorted(path for path in paths if not path.name.startswith(".")), key=natural)
