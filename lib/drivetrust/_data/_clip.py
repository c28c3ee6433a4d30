"""Clips, what a planner sees of one, and their geometry.

Paths are in metres in the ego frame: the car's own at the present, with x forward and y left.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from drivetrust._data._depth import Floats, ResizedDepth, Size, picture_size
from drivetrust._data._fields import naming_unknown_fields
from drivetrust._hashing import digest
from drivetrust._imaging import Geometry, ImageSource, Pixels, geometry_of

_LEFT_OUT: Any = None
_CHECKS_A_SECOND = 10
_NEAREST = 0.5  # m in front of the lens; nearer points would fly off the frame


def waypoint_times(count: int = 64, rate: float = 10.0) -> Floats:
    return np.arange(1, count + 1) / rate


@dataclass(frozen=True, eq=False)
class Calibration:
    intrinsics: Floats
    """3 × 3, for the source resolution."""
    ego_to_camera: Floats
    """4 × 4, into a camera frame with x right, y down and z forward."""


@dataclass(frozen=True, eq=False)
class EgoHistory:
    """Past poses, oldest first, ending with the present at time 0 and the origin."""

    times: Floats
    positions: Floats
    """n × 3."""
    rotations: Floats
    """n × 3 × 3."""


def planar_history(times: Floats, poses: Floats) -> EgoHistory:
    """From x, y and yaw on level ground in any fixed frame, of which the last is the present."""
    cos, sin = math.cos(poses[-1, 2]), math.sin(poses[-1, 2])
    positions = np.zeros((len(poses), 3))
    positions[:, :2] = (poses[:, :2] - poses[-1, :2]) @ np.array([[cos, -sin], [sin, cos]])
    yaws = poses[:, 2] - poses[-1, 2]
    rotations = np.tile(np.eye(3), (len(poses), 1, 1))
    rotations[:, 0, 0] = rotations[:, 1, 1] = np.cos(yaws)
    rotations[:, 1, 0], rotations[:, 0, 1] = np.sin(yaws), -np.sin(yaws)
    return EgoHistory(times, positions, rotations)


@dataclass(frozen=True, eq=False)
class Observation:
    """All that a planner is given. Times are seconds from the present."""

    frames: NDArray[np.uint8]
    """Cameras × frames × height × width × RGB, oldest frame first."""
    cameras: tuple[str, ...]
    frame_times: Floats
    future_times: Floats
    """When the planned waypoints are wanted."""
    history: EgoHistory | None = None
    calibration: tuple[Calibration, ...] | None = None
    command: str | None = None
    """The navigation command: `straight`, `left`, `right`, or the source's own words."""


@naming_unknown_fields
@dataclass(frozen=True, eq=False)
class Clip:
    """One moment of a drive. Build it with keywords, and give it to `clips`.

        Clip(frames=["1.jpg", "2.jpg"], scene="monday", history=past, truth=future)

    Only `frames` is required: paths, PIL images or uint8 arrays of height × width × RGB, oldest
    first, or a list of those for each camera. `history` and `truth` are n × 2 positions in metres,
    in the car's present frame (x forward, y left), by default ten a second. `history` ends with
    the present, at (0, 0), and `truth` starts one step later. Name the drive as `scene`, since
    intervals are clustered by it.

    A study checks these fields and gives the rest their defaults. The clips that it gives out have
    the types below.
    """

    id: str = ""
    dataset: str = ""
    scene: str = ""
    scene_unit: str = ""
    frames: tuple[tuple[ImageSource, ...], ...] = ()
    """Cameras × frames. Files are decoded only when they are needed."""
    cameras: tuple[str, ...] = ()
    frame_times: Floats = _LEFT_OUT
    """Seconds from the present; by default half a second apart, ending at 0."""
    future_times: Floats = _LEFT_OUT
    """When waypoints are wanted; by default ten a second, for all of `truth` or else for 6.4 s."""
    history: EgoHistory | None = None
    calibration: tuple[Calibration, ...] | None = None
    command: str | None = None
    truth: Floats | None = None
    """x and y at each of `future_times`."""
    columns: Mapping[str, str] = field(default_factory=dict)

    if TYPE_CHECKING:
        # The types above are those that a study gives out. It takes many more.
        def __init__(self, *fields: Any, **named: Any) -> None: ...

    def observe(self, frames: NDArray[np.uint8]) -> Observation:
        return Observation(
            frames,
            self.cameras,
            self.frame_times,
            self.future_times,
            self.history,
            self.calibration,
            self.command,
        )


@dataclass(frozen=True)
class Seeds:
    """A planner's seeds, which a clip shares across its conditions."""

    text: int
    trajectory: int
    single_stream: bool = False
    """Seed one generator from `text` and draw both from it, as "Lost in Fog" did."""


@dataclass(frozen=True, eq=False)
class Surroundings:
    """What lies around the car in the seconds to come, for judging a path. No planner sees it.

    It is in the clip's ego frame. A box is x, y, yaw, length and width.
    """

    times: Floats
    boxes: Floats
    """Times × road users × 5; NaN where one is not known."""
    ego: tuple[float, float, float]
    """The car's length and width, and how far its middle lies ahead of its pose."""
    on_road: Callable[[Floats], NDArray[np.bool_]] | None = None
    """For ground points (… × 2)."""
    past_red_light: Callable[[Floats], NDArray[np.bool_]] | None = None
    """For the bumper's place at each time: whether it has just crossed a line on red."""
    ego_left: float = 0.0
    """How far the car's middle lies to the left of its pose."""


def check_times(clip: Clip) -> Floats:
    """When to test for collisions: so often that no path with few waypoints jumps over a car."""
    count = int(round(clip.future_times[-1] * _CHECKS_A_SECOND, 6))
    return waypoint_times(max(count, 1), _CHECKS_A_SECOND)


def projections(clip: Clip, size: Size) -> list[float] | None:
    """Each camera's 3 × 3 homography from the road to fractions of its frame, flattened."""
    if clip.calibration is None:
        return None
    to_fractions = np.diag([1 / size[0], 1 / size[1], 1])
    maps = [to_fractions @ c.intrinsics @ c.ego_to_camera[:3, [0, 1, 3]] for c in clip.calibration]
    return np.ravel(maps).tolist()


def in_frame(path: Floats, projection: Floats) -> Floats:
    """A path on flat ground as fractions of a frame's width and height; NaN behind the camera."""
    points = np.column_stack([path, np.ones(len(path))]) @ projection.T
    return points[:, :2] / np.where(points[:, 2:] > _NEAREST, points[:, 2:], np.nan)


@dataclass(frozen=True)
class ResizedImage:
    original: ImageSource
    size: Size
    original_size: Size

    @property
    def name(self) -> str:
        return self.original.name

    @property
    def checksum(self) -> str:
        return digest(self.original.checksum, self.size)

    def load(self) -> Pixels:
        return cv2.resize(self.original.load(), self.size, interpolation=cv2.INTER_AREA)

    @cached_property
    def geometry(self) -> Geometry:
        known, scale = geometry_of(self.original), _scale(self.original_size, self.size)
        return replace(
            known,
            intrinsics=None if known.intrinsics is None else scale @ known.intrinsics,
            depth=known.depth and ResizedDepth(self.original, known.depth, self.size),
            earlier=known.earlier and self._earlier,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Without `geometry`, which follows from what the original has after its journey."""
        return ResizedImage, (self.original, self.size, self.original_size)

    def _earlier(self, seconds: float) -> ImageSource:
        earlier = geometry_of(self.original).earlier
        assert earlier
        return replace(self, original=earlier(seconds))


def _scale(original: Size, size: Size) -> Floats:
    return np.diag([size[0] / original[0], size[1] / original[1], 1])


def frame_sizes(clips: list[Clip]) -> dict[str, Size]:
    """Each scene's frame size, from one of its frames."""
    one_each = {clip.scene: clip.frames[0][-1] for clip in reversed(clips)}
    return {scene: picture_size(source) for scene, source in one_each.items()}


def resized(clip: Clip, original: Size, size: Size) -> Clip:
    """The clip with its frames and intrinsics at another resolution."""
    scale = _scale(original, size)
    frames = tuple(tuple(ResizedImage(one, size, original) for one in row) for row in clip.frames)
    calibration = clip.calibration and tuple(
        Calibration(scale @ camera.intrinsics, camera.ego_to_camera) for camera in clip.calibration
    )
    return replace(clip, frames=frames, calibration=calibration)
