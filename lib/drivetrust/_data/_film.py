"""Giving pictures their geometry: the camera, the time, the depth and the frames before."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import numpy as np

from drivetrust._data._clip import Calibration, Clip
from drivetrust._data._depth import Boxes, FlatRoad, Floats, Size
from drivetrust._imaging import Geometry, ImageSource, Pixels, geometry_of

_JITTER = 0.005  # s by which a frame may be too young, so that 0.2 s is two frames at 10 Hz


@dataclass(frozen=True)
class _UsersPicture:
    original: ImageSource
    geometry: Geometry

    @property
    def name(self) -> str:
        return self.original.name

    @property
    def checksum(self) -> str:
        return self.original.checksum

    @property
    def size(self) -> Size | None:
        return getattr(self.original, "size", None)

    def load(self) -> Pixels:
        return self.original.load()


def with_geometry(source: ImageSource, geometry: Geometry) -> ImageSource:
    """A copy of the same type, so that a file is still checked, exported and shipped as a file."""
    kind: Any = type(source)
    if not (is_dataclass(source) and kind.__module__.startswith("drivetrust.")):
        return _UsersPicture(source, geometry)
    twin = object.__new__(kind)
    vars(twin).update(vars(source), geometry=geometry)
    return twin


def seen_by(
    camera: Calibration | None, source: ImageSource, known: Geometry, boxes: Boxes | None = None
) -> ImageSource:
    """The picture with what is known of it, its camera and, for want of a depth, the flat road."""
    if camera:
        lens = camera.intrinsics, camera.ego_to_camera
        depth = known.depth or FlatRoad(source, *lens, boxes)
        known = Geometry(*lens, depth, known.scene, known.time, known.earlier)
    return with_geometry(source, known)


@dataclass(frozen=True, eq=False)
class Film:
    """One camera's frames of one drive."""

    scene: str
    times: Floats
    picture: Callable[[int], ImageSource]
    calibration: Calibration | None = None
    boxes: Callable[[int], Boxes] | None = None
    """By frame. They are read only if the depth is wanted."""

    def frame(self, index: int) -> ImageSource:
        time, earlier = float(self.times[index]), _Earlier(self, index)
        known = Geometry(scene=self.scene, time=time, earlier=earlier)
        boxes = self.boxes(index) if self.boxes else None
        return seen_by(self.calibration, self.picture(index), known, boxes)


@dataclass(frozen=True, eq=False, slots=True)
class _Earlier:
    film: Film
    index: int

    def __call__(self, seconds: float) -> ImageSource:
        """The newest frame that is so old: a delay between two frames is rounded up."""
        times = self.film.times
        newest = np.searchsorted(times, times[self.index] - seconds + _JITTER, "right") - 1
        return self.film.frame(int(np.clip(newest, 0, self.index)))


def with_own_geometry(clip: Clip) -> Clip:
    """For a clip whose place in its drive is unknown, which is thus a short drive of its own."""

    def placed(source: ImageSource, camera: Calibration | None, time: float) -> ImageSource:
        known = geometry_of(source)
        if known.intrinsics is not None or (known.scene and not camera):
            return source
        known = known if known.scene else replace(known, scene=clip.id, time=time)
        return seen_by(camera, source, known)

    times = (clip.frame_times - clip.frame_times[0]).tolist()
    cameras = clip.calibration or [None] * len(clip.frames)
    frames = tuple(
        tuple(placed(source, camera, time) for source, time in zip(row, times, strict=True))
        for row, camera in zip(clip.frames, cameras, strict=True)
    )
    return replace(clip, frames=frames)


def depth_facts(sources: Iterable[ImageSource]) -> dict[str, str]:
    """For a manifest: `depth`, where these pictures' depth comes from, if they have any."""
    methods = {depth.method for source in sources if (depth := geometry_of(source).depth)}
    return {"depth": "; ".join(sorted(methods))} if methods else {}
