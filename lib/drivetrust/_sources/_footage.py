"""`video: FILE` and `frames: FOLDER`: clips from footage. Each video or folder is one scene."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from drivetrust._errors import UserError
from drivetrust._imaging import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    ImageFile,
    VideoFrame,
    video_timeline,
)
from drivetrust._schema import UserPath, suggestion
from drivetrust._sources._alignment import align
from drivetrust._sources._bags import BAG_SUFFIXES, bag_track
from drivetrust._sources._camera import Camera
from drivetrust._sources._poses import POSE_SUFFIXES, TABLE_SUFFIXES, Track, read_track
from drivetrust._sources._recordings import Recording, RecordingSource
from drivetrust._sources._turning import turning_warnings
from drivetrust._text import storable


class _FootageSource(RecordingSource):
    """What videos and folders of frames have in common."""

    poses: UserPath | None = None
    """A file of poses, or a folder with one for each drive."""
    pose_topic: str | None = None
    """Where `poses` is a ROS bag with several."""
    time_offset: float | dict[str, float] | None = None
    """The seconds into the poses at which the first frame was taken, or those by drive."""
    camera: Camera | None = None

    @model_validator(mode="after")
    def _has_poses_to_offset(self) -> Self:
        if self.time_offset is not None and not self.poses:
            raise ValueError("`time_offset` aligns poses with the footage; add `poses`.")
        return self

    def drives(self) -> list[Recording]:
        raise NotImplementedError

    def recorded(self, drive: Recording) -> datetime | None:
        """The clock time of its first frame, if it states one."""
        return None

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
        drives = [self._calibrated(drive) for drive in self.drives()]
        if not (poses := self.poses):
            return drives
        offsets, read = self._offsets([drive.name for drive in drives]), cache(self._track)
        if not poses.is_dir() and len(drives) > 1:
            # One log serves several drives if each has its own place in it.
            own = offsets if isinstance(self.time_offset, dict) else {}
            has_clock = read(poses).start and not isinstance(self.time_offset, float)
            if not all(one.name in own or (has_clock and self.recorded(one)) for one in drives):
                raise UserError(
                    f"{poses} is one table for {len(drives)} drives; point `poses` at a folder "
                    f"with a table for each, such as {drives[0].name}.csv, or give `time_offset` "
                    f"for each, as in {{{drives[0].name}: 0, {drives[1].name}: 60}}."
                )
        return [
            self._with_poses(drive, read(_table_of(drive, poses)), offsets.get(drive.name))
            for drive in drives
        ]

    def _track(self, path: Path) -> Track:
        return bag_track(path, self.pose_topic) if path.suffix in BAG_SUFFIXES else read_track(path)

    def _calibrated(self, drive: Recording) -> Recording:
        if not self.camera:
            return drive
        height, width = drive.frame(0).load().shape[:2]
        return replace(drive, calibration=self.camera.calibration((width, height), drive.name))

    def _offsets(self, names: list[str]) -> dict[str, float | None]:
        if not isinstance(self.time_offset, dict):
            return dict.fromkeys(names, self.time_offset)
        for name in sorted(self.time_offset.keys() - names):
            raise UserError(f"time_offset: no drive is called {name!r}; {suggestion(name, names)}")
        return dict(self.time_offset)

    def _with_poses(self, drive: Recording, track: Track, offset: float | None) -> Recording:
        track, offset = align(drive, track, self.recorded(drive), offset)
        drive = replace(drive, track=track)
        return replace(drive, warnings=turning_warnings(drive, offset))

    @property
    def has_poses(self) -> bool:
        return self.poses is not None


class Video(_FootageSource):
    usage = "video: FILE"

    video: UserPath

    def drives(self) -> list[Recording]:
        return find_videos(self.video)

    def recorded(self, drive: Recording) -> datetime | None:
        return video_timeline(drive.path).recorded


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
    return [_video(file) for file in files]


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
            times = np.arange(len(images)) / fps
            found.append(Recording(storable(folder.name), folder, times, images.__getitem__, fps))
    if not found:
        raise UserError(f"{path} holds no images; correct `frames`.")
    return found


def _video(file: Path) -> Recording:
    video = video_timeline(file)
    return Recording(storable(file.stem), file, video.times, partial(VideoFrame, file), video.fps)


def _table_of(drive: Recording, poses: Path) -> Path:
    if not poses.is_dir():
        return poses
    tables = [
        file for file in _files(poses, POSE_SUFFIXES | BAG_SUFFIXES) if file.stem == drive.name
    ]
    # Notes and logs of other kinds often lie beside a table.
    tables = [file for file in tables if file.suffix.lower() in TABLE_SUFFIXES] or tables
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
