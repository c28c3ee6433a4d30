"""A camera that has turned on its mount, or whose frames arrive late."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from drivetrust._hashing import digest
from drivetrust._imaging._geometry import Depth, Geometry, Metres
from drivetrust._imaging._recipes import Pixels

Matrix = NDArray[np.float64]

_FIELD_OF_VIEW = 60  # degrees across, for a picture without intrinsics
_LOOKING_AHEAD = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])
# The ego frame's left, up and forward, in a camera's axes: right, down and forward.
_AXES = {"pitch": (-1, 0, 0), "yaw": (0, -1, 0), "roll": (0, 0, 1)}


def intrinsics_of(camera: Geometry, height: int, width: int) -> Matrix:
    if camera.intrinsics is not None:
        return camera.intrinsics
    focal = width / 2 / np.tan(np.radians(_FIELD_OF_VIEW / 2))
    return np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])


def orientation_of(camera: Geometry) -> Matrix:
    """The rotation from the ego frame to the camera's."""
    return _LOOKING_AHEAD if camera.ego_to_camera is None else camera.ego_to_camera[:3, :3]


def turned(image: Pixels, _: Generator, level: float, axis: str, camera: Geometry) -> Pixels:
    """After `level` degrees of pitch (down), yaw (to the left) or roll (right side down)."""
    return _warped(image, _rotation(axis, level), camera, cv2.INTER_LINEAR)


def turned_geometry(geometry: Geometry, level: float, axis: str) -> Geometry:
    """The truth for the conditions that follow. A planner keeps the calibration that it had."""
    rotation, pose = _rotation(axis, level), np.eye(4)
    pose[:3, :3] = rotation @ orientation_of(geometry)
    if geometry.ego_to_camera is not None:
        pose[:3, 3] = rotation @ geometry.ego_to_camera[:3, 3]
    lens = Geometry(geometry.intrinsics)
    depth = geometry.depth and _TurnedDepth(geometry.depth, level, axis, lens)
    return replace(geometry, ego_to_camera=pose, depth=depth)


def delayed(image: Pixels, _: Generator, earlier: Pixels, level: float) -> Pixels:
    return earlier


@dataclass(frozen=True)
class _TurnedDepth:
    """A rotation leaves the distance along each ray as it is, and only moves the rays."""

    depth: Depth
    level: float
    axis: str
    camera: Geometry

    @property
    def checksum(self) -> str:
        return digest(self.depth.checksum, self.level, self.axis)

    @property
    def method(self) -> str:
        return self.depth.method

    def load(self) -> Metres:
        rotation = _rotation(self.axis, self.level)
        # Between a car and the sky there is no distance to interpolate.
        return _warped(self.depth.load(), rotation, self.camera, cv2.INTER_NEAREST)


def _rotation(axis: str, degrees: float) -> Matrix:
    """From the camera's axes as they were to the turned ones."""
    return np.asarray(cv2.Rodrigues(-np.radians(degrees) * np.array(_AXES[axis]))[0], np.float64)


def _warped(array: NDArray[Any], rotation: Matrix, camera: Geometry, method: int) -> NDArray[Any]:
    height, width = array.shape[:2]
    intrinsics = intrinsics_of(camera, height, width)
    homography = intrinsics @ rotation @ np.linalg.inv(intrinsics)
    return cv2.warpPerspective(
        array, homography, (width, height), flags=method, borderMode=cv2.BORDER_REPLICATE
    )
