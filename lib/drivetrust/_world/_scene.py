"""One instant of the rendered world, as plain data.

Lengths are metres and angles radians. The main road runs along x for ever, with its centre line at
y = 0 and y to the left; traffic keeps right. A yaw of 0 faces +x and grows counter-clockwise.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drivetrust._data import Calibration, Floats

Size = tuple[int, int]
"""Width and height in pixels."""

Colour = tuple[int, int, int]

COLOURS: dict[str, Colour] = {
    "red": (200, 28, 32),
    "blue": (30, 80, 200),
    "green": (30, 145, 65),
    "yellow": (245, 208, 30),
    "white": (240, 240, 238),
    "black": (30, 30, 34),
}
SKIN_TONES: dict[str, Colour] = {
    "light": (242, 206, 180),
    "medium": (190, 136, 94),
    "dark": (98, 62, 42),
}
VEHICLE_SIZES = {
    "car": (4.4, 1.8, 1.42),
    "suv": (4.7, 1.9, 1.78),
    "van": (5.2, 2.0, 2.25),
    "truck": (7.5, 2.4, 3.3),
    "bus": (11.0, 2.5, 3.1),
}
"""Length, width and height."""
PEDESTRIAN_HEIGHTS = {"adult": 1.76, "child": 1.2}

CAMERA_HEIGHT = 1.5
FIELD_OF_VIEW = math.radians(64)
"""Horizontal; about that of nuScenes' front camera."""

PAVEMENT_WIDTH = 3.5
ZEBRA_WIDTH = 3.0
KERB_RADIUS = 4.0


@dataclass(frozen=True)
class Pose:
    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    def to_world(self, points: ArrayLike) -> Floats:
        """Ground points (… × 2) given forward and left of this pose."""
        return np.asarray(points, float) @ self._rotation().T + (self.x, self.y)

    def to_local(self, points: ArrayLike) -> Floats:
        return (np.asarray(points, float) - (self.x, self.y)) @ self._rotation()

    def _rotation(self) -> Floats:
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return np.array([[cos, -sin], [sin, cos]])


@dataclass(frozen=True)
class Road:
    lanes: int = 1
    """In each direction."""
    lane_width: float = 3.5
    crossroads: float | None = None
    """The x of a crossing road's centre line. It has one lane each way, and rounded kerbs."""
    stop_line: float | None = None
    """The x of a line across the lanes that lead towards +x."""
    zebra: float | None = None
    """The x of the middle of a zebra crossing."""

    @property
    def half_width(self) -> float:
        return self.lanes * self.lane_width

    def lane_centre(self, lane: int) -> float:
        """Lanes 0, 1, … lead towards +x, counted from the centre line; -1, -2, … are oncoming."""
        return -(lane + 0.5) * self.lane_width

    def contains(self, points: ArrayLike) -> NDArray[np.bool_]:
        """Whether each ground point (… × 2) is on the roadway, of which pavements are no part."""
        x, y = np.moveaxis(np.asarray(points, float), -1, 0)
        beyond_main = np.abs(y) - self.half_width
        if self.crossroads is None:
            return beyond_main <= 0
        beyond_side = np.abs(x - self.crossroads) - self.lane_width
        in_corner = (np.maximum(beyond_main, beyond_side) < KERB_RADIUS) & (
            np.hypot(KERB_RADIUS - beyond_main, KERB_RADIUS - beyond_side) >= KERB_RADIUS
        )
        return (beyond_main <= 0) | (beyond_side <= 0) | in_corner


@dataclass(frozen=True)
class Vehicle:
    pose: Pose
    """Of the middle of its footprint."""
    kind: str = "car"
    colour: str = "white"
    braking: bool = False
    plate: str = ""

    @property
    def size(self) -> tuple[float, float, float]:
        return VEHICLE_SIZES[self.kind]


@dataclass(frozen=True)
class Pedestrian:
    pose: Pose
    clothing: str = "red"
    age: str = "adult"
    skin: str = "medium"
    stride: float = 0.0
    """How far the legs are swung, from -1 to 1; 0 is standing."""

    @property
    def size(self) -> tuple[float, float, float]:
        return 0.5, 0.5, PEDESTRIAN_HEIGHTS[self.age]


@dataclass(frozen=True)
class Signal:
    pose: Pose
    """The foot of its pole, and the yaw of the traffic that it governs."""
    state: str = "red"
    """`red`, `yellow` or `green`."""
    reach: float = 3.0
    """How far left of the pole the lamps hang over the road."""


@dataclass(frozen=True)
class Sign:
    pose: Pose
    """The foot of its post, and the yaw of the traffic that reads it."""
    kind: Literal["stop", "speed_limit", "board"] = "stop"
    text: str = ""
    """A speed limit's number, or a board's words."""


@dataclass(frozen=True)
class Scene:
    road: Road
    ego: Pose
    """The point on the ground below the camera, which looks level along the yaw."""
    vehicles: tuple[Vehicle, ...] = ()
    pedestrians: tuple[Pedestrian, ...] = ()
    signals: tuple[Signal, ...] = ()
    signs: tuple[Sign, ...] = ()
    scenery: int = 0
    """Seeds the buildings, trees and sky, which stay in place as the ego moves."""


def calibration(size: Size) -> Calibration:
    """The front camera's, with pixel centres at whole coordinates."""
    width, height = size
    focal = width / 2 / math.tan(FIELD_OF_VIEW / 2)
    intrinsics = [[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]]
    ego_to_camera = [[0, -1, 0, 0], [0, 0, -1, CAMERA_HEIGHT], [1, 0, 0, 0], [0, 0, 0, 1]]
    return Calibration(np.array(intrinsics, float), np.array(ego_to_camera, float))
