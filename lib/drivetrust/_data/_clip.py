"""Clips, and what a planner sees of one. Paths are metres in the ego frame: x forward, y left."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from drivetrust._imaging import ImageSource

Floats = NDArray[np.float64]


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


@dataclass(frozen=True, eq=False)
class Clip:
    """One moment of a drive. It refers to its frames and holds no pixels."""

    id: str
    dataset: str
    scene: str
    scene_unit: str
    frames: tuple[tuple[ImageSource, ...], ...]
    """Cameras × frames."""
    cameras: tuple[str, ...]
    frame_times: Floats
    future_times: Floats
    history: EgoHistory | None = None
    calibration: tuple[Calibration, ...] | None = None
    command: str | None = None
    truth: Floats | None = None
    """x and y at each of `future_times`."""
    columns: Mapping[str, str] = field(default_factory=dict)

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
