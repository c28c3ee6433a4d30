"""Clips at another resolution, for corrupting them at the size that a planner works at."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from drivetrust._data._clip import Calibration, Clip
from drivetrust._hashing import digest
from drivetrust._imaging import ImageSource, Pixels

Size = tuple[int, int]
"""Width and height."""


@dataclass(frozen=True)
class ResizedImage:
    original: ImageSource
    size: Size

    @property
    def name(self) -> str:
        return self.original.name

    @property
    def checksum(self) -> str:
        return digest(self.original.checksum, self.size)

    def load(self) -> Pixels:
        return cv2.resize(self.original.load(), self.size, interpolation=cv2.INTER_AREA)


def frame_sizes(clips: list[Clip]) -> dict[str, Size]:
    """By scene, from one frame of each, which is decoded unless it knows its `size`."""
    one_each = {clip.scene: clip.frames[0][-1] for clip in reversed(clips)}
    return {scene: _size(source) for scene, source in one_each.items()}


def _size(source: ImageSource) -> Size:
    if known := getattr(source, "size", None):
        return known
    height, width = source.load().shape[:2]
    return width, height


def resized(clip: Clip, original: Size, size: Size) -> Clip:
    scale = np.diag([size[0] / original[0], size[1] / original[1], 1])
    frames = tuple(tuple(ResizedImage(source, size) for source in row) for row in clip.frames)
    calibration = clip.calibration and tuple(
        Calibration(scale @ camera.intrinsics, camera.ego_to_camera) for camera in clip.calibration
    )
    return replace(clip, frames=frames, calibration=calibration)
