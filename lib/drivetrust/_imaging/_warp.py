"""A picture as it would be from a car that stands further left, or is turned.

As in NVIDIA's PilotNet (arXiv:1604.07316), all below the horizon is taken to lie on a flat road,
and all above it to be infinitely far. That is right for the road and the distance, and makes
whatever stands nearby lean.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from drivetrust._hashing import digest
from drivetrust._imaging._geometry import Depth, Geometry, Metres, geometry_of
from drivetrust._imaging._recipes import ImageSource, Pixels

Matrix = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Displacement:
    """Of a car with this camera: metres to the left, and then radians anticlockwise."""

    left: float
    turn: float
    intrinsics: Matrix
    ego_to_camera: Matrix

    @cached_property
    def checksum(self) -> str:
        camera = [(each.round(9) + 0.0).tolist() for each in (self.intrinsics, self.ego_to_camera)]
        return digest("displaced", self.left, self.turn, camera)

    def warp(self, array: NDArray[Any], method: int) -> NDArray[Any]:
        height, width = array.shape[:2]
        cos, sin = np.cos(self.turn), np.sin(self.turn)
        rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        to_pixel = self.intrinsics @ self.ego_to_camera[:3, :3]
        to_ray, lens = np.linalg.inv(to_pixel), np.linalg.inv(self.ego_to_camera)[:3, 3]
        shift = rotation @ lens + (0, self.left, 0) - lens
        # From the new picture's pixels to the old one's: the homography that a plane induces.
        far = to_pixel @ rotation @ to_ray
        road = far - np.outer(to_pixel @ shift, to_ray[2]) / lens[2]
        warped, on_road = (
            cv2.warpPerspective(
                array,
                homography,
                (width, height),
                flags=method | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )
            for homography in (far, road)
        )
        across, down, rise = to_ray[2]
        is_road = across * np.arange(width) < -(down * np.arange(height) + rise)[:, None]
        return cv2.copyTo(on_road, is_road.view(np.uint8), warped)


@dataclass(frozen=True, eq=False)
class DisplacedImage:
    original: ImageSource
    by: Displacement

    @property
    def name(self) -> str:
        return self.original.name

    @cached_property
    def checksum(self) -> str:
        return digest(self.original.checksum, self.by.checksum)

    def load(self) -> Pixels:
        return self.by.warp(self.original.load(), cv2.INTER_LINEAR)

    @cached_property
    def geometry(self) -> Geometry:
        known = geometry_of(self.original)
        return replace(known, depth=known.depth and _DisplacedDepth(known.depth, self.by))


@dataclass(frozen=True)
class _DisplacedDepth:
    """Each pixel keeps its distance, which a step sideways changes by less than that step."""

    depth: Depth
    by: Displacement

    @property
    def checksum(self) -> str:
        return self.depth.checksum

    @property
    def method(self) -> str:
        return self.depth.method

    def load(self) -> Metres:
        return self.by.warp(self.depth.load(), cv2.INTER_NEAREST)
