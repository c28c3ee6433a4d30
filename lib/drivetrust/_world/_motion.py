"""How things move in the rendered world: other road users by script, the ego along a route."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from drivetrust._data import Floats
from drivetrust._world._scene import Pedestrian, Pose, Vehicle

_STRIDE_LENGTH = 1.4
_BEND_POINTS = 200
_FAR = 1e5


@dataclass(frozen=True)
class Script:
    """Straight ahead at a steady speed, then, from `brakes_at`, slowing to a halt."""

    speed: float = 0.0
    brakes_at: float = math.inf
    deceleration: float = 2.0

    def speed_at(self, time: float) -> float:
        return max(0.0, self.speed - self.deceleration * max(0.0, time - self.brakes_at))

    def distance_at(self, time: float) -> float:
        """From the place at time 0, had it not braked by then."""
        if time <= self.brakes_at:
            return self.speed * time
        braking = (self.speed**2 - self.speed_at(time) ** 2) / (2 * self.deceleration)
        return self.speed * self.brakes_at + braking

    def move(self, pose: Pose, time: float) -> Pose:
        distance = self.distance_at(time)
        return Pose(
            pose.x + distance * math.cos(pose.yaw), pose.y + distance * math.sin(pose.yaw), pose.yaw
        )


@dataclass(frozen=True)
class Traffic:
    vehicle: Vehicle
    script: Script = Script()

    def at(self, time: float) -> Vehicle:
        pose = self.script.move(self.vehicle.pose, time)
        return replace(self.vehicle, pose=pose, braking=time >= self.script.brakes_at)


@dataclass(frozen=True)
class Walker:
    pedestrian: Pedestrian
    script: Script = Script()

    def at(self, time: float) -> Pedestrian:
        phase = math.tau * self.script.distance_at(time) / _STRIDE_LENGTH
        stride = math.sin(phase) * min(1.0, self.script.speed_at(time))
        pose = self.script.move(self.pedestrian.pose, time)
        return replace(self.pedestrian, pose=pose, stride=stride)


@dataclass(frozen=True, eq=False)
class Route:
    """A line that runs along +x, where distance along it equals x, and has at most one bend."""

    distances: Floats
    poses: Floats
    """x, y and yaw at each distance."""

    @classmethod
    def straight(cls, y: float) -> "Route":
        return cls._around(np.array([[0.0, y, 0.0]]))

    @classmethod
    def shifting(cls, y: float, start: float, length: float, shift: float, back: bool) -> "Route":
        """Moves `shift` metres to the left over `length` metres, and `back` over as many again."""
        progress = np.linspace(0, 2 if back else 1, _BEND_POINTS)
        out = 1 - np.abs(1 - progress)
        # The quintic of least jerk, whose curvature is zero at both ends.
        offset = shift * out**3 * (10 - 15 * out + 6 * out**2)
        slope = shift / length * 30 * out**2 * (1 - out) ** 2 * np.sign(1 - progress)
        return cls._around(np.c_[start + length * progress, y + offset, np.arctan(slope)])

    @classmethod
    def turning(cls, y: float, exit_x: float, length: float, side: int) -> "Route":
        """A quarter turn, to the left if `side` is 1, that ends on the line x = `exit_x`."""
        progress = np.linspace(0, 1, _BEND_POINTS)
        yaw = side * math.pi / 2 * progress**2 * (3 - 2 * progress)
        steps = np.exp(0.5j * (yaw[1:] + yaw[:-1])) * length / (_BEND_POINTS - 1)
        points = np.r_[0, np.cumsum(steps)]
        return cls._around(np.c_[points.real - points.real[-1] + exit_x, points.imag + y, yaw])

    @classmethod
    def _around(cls, bend: Floats) -> "Route":
        yaw = bend[-1, 2]
        onward = _FAR * np.array([math.cos(yaw), math.sin(yaw), 0])
        poses = np.vstack([bend[0] - (_FAR, 0, 0), bend, bend[-1] + onward])
        lengths = np.hypot(*np.diff(poses[:, :2], axis=0).T)
        return cls(poses[0, 0] + np.r_[0, np.cumsum(lengths)], poses)

    @property
    def bend(self) -> tuple[float, float]:
        """The distances at which it begins and ends."""
        return float(self.distances[1]), float(self.distances[-2])

    def poses_at(self, distances: ArrayLike) -> Floats:
        along = np.asarray(distances, float)
        return np.stack([np.interp(along, self.distances, part) for part in self.poses.T], axis=-1)

    def locate(self, points: Floats) -> tuple[Floats, Floats]:
        """For each point, the distance along the line to its nearest place, and how far left."""
        line = self.poses[:, 0] + 1j * self.poses[:, 1]
        lengths = np.diff(self.distances)
        seen = (points[:, :1] + 1j * points[:, 1:] - line[:-1]) * lengths / np.diff(line)
        along = seen.real.clip(0, lengths)
        nearest = np.arange(len(points)), np.abs(seen - along).argmin(axis=1)
        return self.distances[nearest[1]] + along[nearest], seen.imag[nearest]
