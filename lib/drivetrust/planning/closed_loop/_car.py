"""A kinematic bicycle model, and the controller that makes it follow a plan.

Places are complex numbers, x + iy, in a frame that is fixed to the ground.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from drivetrust._data import Floats

HARDEST_BRAKING = 7.0  # m/s², on a dry road
BRAKING = 3.0  # m/s², at an alarm or without a plan
_ACCELERATION = 3.0  # m/s²
_GRIP = 7.0  # m/s², sideways
_WHEELBASE = 2.7  # m
_LOCK = 0.6  # radians
_STEERING_RATE = 0.7  # radians a second
_LOOKAHEAD = 0.5  # s; a longer one cuts corners, for which the planner would be blamed
_LEAST_LOOKAHEAD = 2.0  # m
_LEAST_AIM = 0.5  # m; a nearer point gives no direction


class Car(NamedTuple):
    place: complex
    yaw: float
    speed: float
    steering: float = 0.0

    @property
    def curvature(self) -> float:
        return math.tan(self.steering) / _WHEELBASE

    def on_arc(self, curvature: float) -> "Car":
        return self._replace(steering=_clipped(math.atan(curvature * _WHEELBASE), _LOCK))

    def seen(self, point: complex) -> complex:
        """Ahead and to the left."""
        return (point - self.place) * cmath.exp(-1j * self.yaw)

    def moved(self, steering: float, acceleration: float, seconds: float, wind: float) -> "Car":
        """Within what a car can do. It never reverses. `wind` pushes it to the left, in m/s²."""
        lock = min(_LOCK, math.atan2(_GRIP * _WHEELBASE, self.speed**2))
        turn = _clipped(_clipped(steering, lock) - self.steering, _STEERING_RATE * seconds)
        steered = self._replace(steering=self.steering + turn)
        acceleration = max(-HARDEST_BRAKING, min(acceleration, _ACCELERATION))
        speed = max(self.speed + acceleration * seconds, 0.0)
        distance = (self.speed + speed) / 2 * seconds
        # Wind cannot turn a standing car, and would turn a creeping one on the spot.
        swing = distance * (steered.curvature + wind / max(self.speed, 5.0) ** 2)
        place = self.place + distance * cmath.exp(1j * (self.yaw + swing / 2))
        return Car(place, self.yaw + swing, speed, steered.steering)


class Path:
    """A plan, fixed to the ground where it was made."""

    def __init__(self, car: Car, now: float, waypoints: Floats, times: Floats) -> None:
        self.points = car.place + cmath.exp(1j * car.yaw) * np.r_[0, waypoints @ (1, 1j)]
        self._times = now + np.r_[0, times]

    def ahead_of(self, car: Car, now: float) -> Floats:
        """What is left of it, in the car's frame."""
        seen = (self.points[self._times > now] - car.place) * cmath.exp(-1j * car.yaw)
        return np.column_stack([seen.real, seen.imag])

    def steering(self, car: Car) -> float:
        """Pure pursuit: the arc through the point of the path that lies a lookahead away."""
        reach = max(_LOOKAHEAD * car.speed, _LEAST_LOOKAHEAD)
        distances = np.abs(self.points - car.place)
        nearest = int(distances.argmin())
        beyond = nearest + int((distances[nearest:] >= reach).argmax())
        aim = self.points[beyond if distances[beyond] >= reach else -1]
        if beyond > nearest:
            share = (reach - distances[beyond - 1]) / (distances[beyond] - distances[beyond - 1])
            aim += (1 - share) * (self.points[beyond - 1] - aim)
        seen = car.seen(complex(aim))
        if seen.real <= 0 or abs(seen) < _LEAST_AIM:
            return 0.0
        return math.atan(2 * _WHEELBASE * seen.imag / abs(seen) ** 2)

    def acceleration(self, car: Car, now: float) -> float:
        """The steady one that brings the car to where the plan has it a lookahead from now."""
        seen = car.seen(self._at(now + _LOOKAHEAD))
        if seen.real <= 0:
            return -HARDEST_BRAKING
        bearing = cmath.phase(seen)
        distance = abs(seen) * (bearing / math.sin(bearing) if bearing else 1)
        if 2 * distance < car.speed * _LOOKAHEAD:  # It stops before then.
            return -(car.speed**2) / (2 * distance)
        return 2 * (distance - car.speed * _LOOKAHEAD) / _LOOKAHEAD**2

    def _at(self, time: float) -> complex:
        """Beyond its end, a plan goes on as it ended."""
        after = min(int(self._times.searchsorted(time)), len(self._times) - 1)
        (since, until), (start, end) = (
            each[after - 1 : after + 1].tolist() for each in (self._times, self.points)
        )
        return start + (end - start) * (time - since) / (until - since)


def _clipped(value: float, most: float) -> float:
    return max(-most, min(value, most))
