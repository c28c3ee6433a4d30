"""What is known of a picture besides its pixels, for the conditions that are physical."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from drivetrust._imaging._recipes import ImageSource

Metres = NDArray[np.float32]
"""Height × width: how far each pixel's surface is from the lens, along its ray. Sky is infinite."""


class Depth(Protocol):
    """A picklable way to the depth of one clean picture."""

    @property
    def checksum(self) -> str:
        """With the picture's own, it changes whenever the depth does. Found without computing."""

    @property
    def method(self) -> str:
        """Where it comes from, in a few words for the run's record."""

    def load(self) -> Metres:
        """At the picture's size."""


@dataclass(frozen=True, eq=False)
class Geometry:
    """An image source may have one, as its attribute `geometry`."""

    intrinsics: NDArray[np.float64] | None = None
    """3 × 3, at the picture's size."""
    ego_to_camera: NDArray[np.float64] | None = None
    depth: Depth | None = None
    scene: str = ""
    """Names the drive, if the picture is a frame of one."""
    time: float = 0.0
    """Seconds since that scene's first frame."""
    earlier: Callable[[float], ImageSource] | None = None
    """Gives the same camera's frame of so many seconds before, or else its first."""


def geometry_of(source: ImageSource) -> Geometry:
    return getattr(source, "geometry", None) or Geometry()
