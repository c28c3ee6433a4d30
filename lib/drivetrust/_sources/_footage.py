"""`video: FILE` and `frames: FOLDER`: clips from footage. Each video or folder is one scene."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from drivetrust._data import Clip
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
from drivetrust._sources._base import ClipSource
from drivetrust._sources._poses import LONGEST_GAP, ClipShape, read_track
from drivetrust._text import storable

_TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl"})


@dataclass(frozen=True)
class Footage:
    """One drive, filmed by one camera at a steady rate."""

    path: Path
    count: int
    fps: float
    frame: Callable[[int], ImageSource]

    @property
    def name(self) -> str:
        return storable(self.path.name if self.path.is_dir() else self.path.stem)


class _FootageSource(ClipSource, ClipShape):
    """What videos and folders of frames have in common."""

    poses: UserPath | None = None
    """A table of poses, or a folder with a table for each drive."""
    every: PositiveFloat = 1.0
    """Seconds between clips."""

    def drives(self) -> list[Footage]:
        raise NotImplementedError

    def default_label(self) -> str:
        return getattr(self, self.key()).stem

    def problems(self) -> list[str]:
        return [
            f"{path} does not exist; correct `{key}`."
            for key in (self.key(), "poses")
            if (path := getattr(self, key)) and not path.exists()
        ]

    def read(self, seed: int) -> list[Clip]:
        return footage_clips(
            self.drives(), name=self.label, poses=self.poses, every=self.every, shape=self
        )

    @property
    def has_poses(self) -> bool:
        return self.poses is not None

    @property
    def interval(self) -> float:
        return self.every


class Video(_FootageSource):
    usage = "video: FILE"

    video: UserPath

    def drives(self) -> list[Footage]:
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

    def drives(self) -> list[Footage]:
        assert self.fps
        return find_frames(self.frames, self.fps)


def find_videos(path: Path) -> list[Footage]:
    """A video, or all in a folder."""
    files = _files(path, VIDEO_SUFFIXES) if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path} holds no video; for a folder of images, use `frames`.")
    return [Footage(file, *video_length(file), partial(VideoFrame, file)) for file in files]


def find_frames(path: Path, fps: float) -> list[Footage]:
    """A folder of images, or a folder of such folders."""
    if not path.is_dir():
        raise UserError(f"{path} is not a folder; correct `frames`.")
    folders = [path] if _files(path, IMAGE_SUFFIXES) else _in_order(path.glob("*/"))
    found = []
    for folder in folders:
        files = _files(folder, IMAGE_SUFFIXES)
        images = [ImageFile(file, storable(f"{folder.name}/{file.name}")) for file in files]
        if images:
            found.append(Footage(folder, len(images), fps, images.__getitem__))
    if not found:
        raise UserError(f"{path} holds no images; correct `frames`.")
    return found


def footage_clips(
    drives: list[Footage],
    *,
    name: str,
    poses: Path | None = None,
    every: float = 1.0,
    shape: ClipShape | None = None,
) -> list[Clip]:
    """A clip `every` so many seconds; with poses, only where they give a history and a truth."""
    names = [drive.name for drive in drives]
    if repeated := [one for one in names if names.count(one) > 1]:
        raise UserError(f"Two videos of {name} are called {repeated[0]}; rename one.")
    if poses and not poses.is_dir() and len(drives) > 1:
        raise UserError(
            f"{poses} is one table for {len(drives)} drives; point `poses` at a folder with a "
            f"table for each, such as {drives[0].name}.csv."
        )
    shape = shape or ClipShape()
    return [clip for drive in drives for clip in _clips(drive, name, poses, every, shape)]


def _clips(
    drive: Footage, dataset: str, poses: Path | None, every: float, shape: ClipShape
) -> Iterator[Clip]:
    offsets = np.rint(shape.frame_times * drive.fps).astype(int)
    if len(set(offsets)) < len(offsets) or drive.count <= -offsets[0]:
        raise UserError(
            f"{drive.path} has {drive.count} frames at {drive.fps:g} a second, too few for "
            f"{len(offsets)} that are {shape.frame_step:g} s apart; change `frame_step` or "
            "`frames_per_camera`."
        )
    track = read_track(_table_of(drive, poses)) if poses else None
    moments = range(-offsets[0], drive.count, max(round(every * drive.fps), 1))
    motions = {now: track.around(now / drive.fps, shape) if track else None for now in moments}
    if track and not any(motions.values()):
        raise UserError(
            f"The poses of {drive.path} run from {track.times[0]:g} to {track.times[-1]:g} s and "
            f"give no frame {shape.needs} without a gap over {LONGEST_GAP:.0f} s; count time in "
            "seconds from the first frame, or lower `waypoints`."
        )
    for now, motion in motions.items():
        if track and not motion:
            continue
        yield Clip(
            id=f"{dataset}/{drive.name}/{now:06d}",
            dataset=dataset,
            scene=drive.name,
            scene_unit="video",
            frames=(tuple(drive.frame(now + int(offset)) for offset in offsets),),
            cameras=("front",),
            frame_times=offsets / drive.fps,
            future_times=shape.future_times,
            history=motion[0] if motion else None,
            truth=motion[1] if motion else None,
        )


def _table_of(drive: Footage, poses: Path) -> Path:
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
