"""Frames of a video, decoded one at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2

from drivetrust._errors import UserError
from drivetrust._hashing import digest, file_checksum
from drivetrust._imaging._files import MAX_PIXELS
from drivetrust._imaging._recipes import Pixels

VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm"})


@dataclass(frozen=True)
class VideoFrame:
    path: Path
    index: int

    @property
    def name(self) -> str:
        return f"{self.path.name}, frame {self.index}"

    @property
    def checksum(self) -> str:
        return digest(file_checksum(self.path), self.index)

    def load(self) -> Pixels:
        with _opened(self.path) as capture:
            capture.set(cv2.CAP_PROP_POS_FRAMES, self.index)
            found, frame = capture.read()
        if not found:
            raise UserError(
                f"{self.path} is truncated or damaged at frame {self.index}; export it again."
            )
        return cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)


def video_length(path: Path) -> tuple[int, float]:
    """The number of frames, and the frames a second."""
    with _opened(path) as capture:
        count, rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
    if not (count >= 1 and rate > 0):
        raise UserError(f"{path} states no length or frame rate; export it again as MP4.")
    return int(count), rate


@contextmanager
def _opened(path: Path) -> Iterator[cv2.VideoCapture]:
    # FFmpeg would also follow playlists and addresses.
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise UserError(f"{path} is not a video; use {', '.join(sorted(VIDEO_SUFFIXES))}.")
    try:
        # OpenCV takes names as UTF-8 whatever the locale, and crashes on any other.
        name = os.fsencode(path.resolve()).decode()
    except UnicodeError:
        raise UserError(f"The path {path} is not UTF-8; rename the video or its folder.") from None
    capture = cv2.VideoCapture(name)
    try:
        if not capture.isOpened():
            raise UserError(f"{path} is missing, truncated or unreadable; export it again as MP4.")
        pixels = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        if pixels > MAX_PIXELS:
            raise UserError(f"{path} has over {MAX_PIXELS:,} pixels a frame; scale it down.")
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        yield capture
    finally:
        capture.release()
