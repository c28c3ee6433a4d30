"""An episode in which the car goes where it is steered, while the others keep to their scripts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drivetrust._data import Clip, Floats, Overhead
from drivetrust._imaging import Geometry, ImageSource, Pixels
from drivetrust._world._clips import Episode, present_frame, recent_frames
from drivetrust._world._expert import EGO_SIZE, START, STEP, drive
from drivetrust._world._render import RenderedDepth, RenderedImage
from drivetrust._world._scene import Pose, Size, calibration

OFF_ROAD, ONCOMING, OFF_ROUTE = "left the road", "crossed into the oncoming lane", "left its route"

_OUTLINE = np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j])
_CORNERS = (_OUTLINE.real * EGO_SIZE[0] + 1j * _OUTLINE.imag * EGO_SIZE[1]) / 2


@dataclass(frozen=True)
class _View(RenderedImage):
    label: str = ""
    since: float = 0.0
    earlier: Callable[[float], ImageSource] | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return f"{self.label} at {self.since + START:.1f} s"

    def load(self) -> Pixels:
        return recent_frames.get(self.checksum, super().load)

    @cached_property
    def geometry(self) -> Geometry:
        camera = calibration(self.size)
        lens = camera.intrinsics, camera.ego_to_camera
        return Geometry(*lens, RenderedDepth(self), self.label, self.since, self.earlier)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker renders it, and needs nothing of the drive."""
        return _View, (self.scene, self.size, self.label, self.since)


@dataclass(frozen=True, eq=False)
class OpenEpisode:
    """Times count from `start`, and places are in the world's frame."""

    episode: Episode
    start: float
    size: Size

    @classmethod
    def of(cls, clip: Clip, seconds: float) -> "OpenEpisode | None":
        """From a rendered clip on, with the expert's drive known for so long. None for others."""
        if (frame := present_frame(clip)) is None:
            return None
        distances, speeds = drive(frame.episode.situation, frame.time + seconds)
        times = START + STEP * np.arange(len(distances))
        longer = replace(frame.episode, times=times, distances=distances, speeds=speeds)
        return cls(longer, frame.time, frame.size)

    def view(
        self, pose: Floats, time: float, earlier: Callable[[float], ImageSource]
    ) -> ImageSource:
        now = round(self.start + time, 6)
        scene = self.episode.scene(now, Pose(*pose.tolist()))
        return _View(scene, self.size, self.episode.name, round(now - START, 6), earlier)

    def expert(self, times: Floats) -> Floats:
        """For each time, its x, y, yaw, speed, and distance along the route."""
        episode = self.episode
        speeds, distances = (
            np.interp(self.start + times, episode.times, of)
            for of in (episode.speeds, episode.distances)
        )
        return np.column_stack([episode.situation.route.poses_at(distances), speeds, distances])

    def command(self, distance: float) -> str:
        return self.episode.situation.command_at(distance)

    def users(self, time: float) -> Floats:
        """For each other road user: x, y, yaw, length, width and speed."""
        rows, time = [], self.start + time
        for user, script in self.episode.situation.users:
            pose = script.move(user.pose, time)
            rows.append((pose.x, pose.y, pose.yaw, *user.size[:2], script.speed_at(time)))
        return np.array(rows).reshape(-1, 6)

    @property
    def user_names(self) -> list[str]:
        kinds = (getattr(user, "kind", "pedestrian") for user, _ in self.episode.situation.users)
        return ["an SUV" if kind == "suv" else f"a {kind}" for kind in kinds]

    def locate(self, poses: Floats) -> tuple[Floats, Floats, list[str]]:
        """For each pose: how far the car is along the route and left of it, and its departure.

        It is in the oncoming lane once all its width is. From the start of a turn on, its route
        is one lane wide, so that going straight on leaves it.
        """
        situation = self.episode.situation
        road, route = situation.road, situation.route
        distances, left = route.locate(poses[:, :2])
        corners = poses[:, :1] + 1j * poses[:, 1:2] + np.exp(1j * poses[:, 2:]) * _CORNERS
        on_road = road.contains(np.stack([corners.real, corners.imag], -1)).all(axis=1)
        turned = (distances > route.bend[0]) & (abs(route.poses[-1, 2]) > math.pi / 4)
        # To the right there may be a second lane, and then the kerb.
        strayed = (left > (road.lane_width + EGO_SIZE[1]) / 2) | (left < -1.5 * road.lane_width)
        ways = [~on_road, turned & strayed, ~turned & (poses[:, 1] > EGO_SIZE[1] / 2)]
        return distances, left, np.select(ways, [OFF_ROAD, OFF_ROUTE, ONCOMING], "").tolist()

    def runs_red_light(self, poses: Floats, times: Floats) -> NDArray[np.bool_]:
        """For each pose but the first: whether the bumper has just crossed the line on red."""
        situation = self.episode.situation
        if situation.road.stop_line is None or not situation.signals:
            return np.zeros(len(poses) - 1, bool)
        beyond = poses[:, 0] + np.cos(poses[:, 2]) * EGO_SIZE[0] / 2 > situation.road.stop_line
        return beyond[1:] & ~beyond[:-1] & (self.start + times[1:] < situation.green_from)

    @property
    def overhead(self) -> Overhead:
        situation, (first, last) = self.episode.situation, self.episode.distances[[0, -1]]
        road, line = situation.road, situation.road.stop_line
        return Overhead(
            situation.route.poses_at(np.arange(first, last + 30))[:, :2],
            EGO_SIZE[:2],
            on_road=road.contains,
            users=lambda time: self.users(time)[:, :5],
            stop_line=None if line is None else np.array([(line, 0), (line, -road.half_width)]),
            is_red=(lambda t: situation.is_red(self.start + t)) if situation.signals else None,
        )
