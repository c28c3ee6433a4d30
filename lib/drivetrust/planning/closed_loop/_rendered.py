"""A drive through the rendered world, and what it comes to."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from drivetrust._data import Clip, Floats, Overhead
from drivetrust._imaging import Condition, ImageSource
from drivetrust._models import Plan
from drivetrust._plain_names import capitalised
from drivetrust._scoring import time_to_contact, velocity
from drivetrust._world import EGO_SIZE, HISTORY_TIMES, ONCOMING, OpenEpisode
from drivetrust.planning.closed_loop._car import BRAKING, HARDEST_BRAKING, Car
from drivetrust.planning.closed_loop._drive import ENDED_WELL, TICK, Drive, Rules

COLLISION, RED_LIGHT, NO_PLAN, STALLED = "collision", "ran a red light", "no usable plan", "stalled"
LONGEST_TTC = 5.0  # s

_BEYOND_THE_END = 10.0  # s for which the expert's drive is known, so that it can plan
_PAST = len(HISTORY_TIMES) - 1
_STANDING = 0.1  # m/s
# These are nuPlan's.
_LEAST_PROGRESS = 0.2
_COMFORT = {"braking": 4.05, "acceleration": 2.40, "sideways_acceleration": 4.89}  # m/s²
_LEAST_DISTANCE = 5.0  # m that the expert must gain for progress to be measured


@dataclass(frozen=True, eq=False)
class RenderedCourse:
    clip: Clip
    rules: Rules
    world: OpenEpisode
    history_times = HISTORY_TIMES
    notice = ""

    @classmethod
    def of(cls, clip: Clip, rules: Rules) -> "RenderedCourse | None":
        world = OpenEpisode.of(clip, rules.drive_seconds + _BEYOND_THE_END)
        return cls(clip, rules, world) if world else None

    @cached_property
    def times(self) -> Floats:
        return np.arange(round(self.rules.drive_seconds / TICK) + 1, dtype=np.float64) * TICK

    @property
    def overhead(self) -> Overhead:
        return self.world.overhead

    def start(self, condition: Condition) -> Drive:
        return RenderedDrive(self, condition)


class RenderedDrive(Drive):
    """It ends at a collision that is the car's fault, at the kerb, or where it leaves its route."""

    def __init__(self, course: RenderedCourse, condition: Condition) -> None:
        super().__init__(course, condition)
        self._world = world = course.world
        # For each tick of history and drive: x, y, yaw, speed, and metres along and off the route.
        self._trail = np.zeros((_PAST + len(course.times), 6))
        self._trail[: _PAST + 1, :5] = world.expert(HISTORY_TIMES)
        swing, distance = self._trail[_PAST, 2::2] - self._trail[_PAST - 1, 2::2]
        self._present = self._car(0).on_arc(swing / max(distance, 1e-3))
        self._blameless = np.zeros(len(world.users(0)), bool)
        """The road users that have run into the car, and pass through it from then on."""
        self._least_ttc, self._impact, self._hit = LONGEST_TTC, math.nan, ""
        self._departure, self._departure_time = "", 0.0
        self._ran_red_light = False
        self._most = dict.fromkeys(_COMFORT, 0.0)

    def _car(self, tick: int) -> Car:
        x, y, yaw, speed = self._trail[_PAST + tick, :4].tolist()
        return Car(complex(x, y), yaw, speed)

    def _poses(self, times: Floats) -> Floats:
        ticks = (times / TICK + _PAST).clip(0, _PAST + self.tick).round(6)
        before, after = (self._trail[each(ticks).astype(int), :3] for each in (np.floor, np.ceil))
        return before + (ticks % 1)[:, None] * (after - before)

    def _ideal_poses(self, times: Floats) -> Floats:
        return self._world.expert(times)

    def _frame(self, time: float, since: int) -> ImageSource:
        time = max(round(time, 6), HISTORY_TIMES[0])
        [pose] = self._poses(np.array([time]))
        return self._world.view(pose, time, lambda seconds: self._frame(time - seconds, since))

    def _command(self, tick: int) -> str:
        return self._world.command(self._trail[_PAST + tick, 4])

    def _advance(self, plan: Plan, until: int, slows: bool) -> None:
        path, cars = self._path, [self._present]
        if plan.trajectory is None:
            self._note(self.tick, "No usable plan: braking")
        for time in self.course.times[self.tick : until].tolist():
            car = cars[-1]
            steering, wanted = (
                (path.steering(car), path.acceleration(car, time)) if path else (0, 0)
            )
            if slows or plan.trajectory is None:
                wanted = min(wanted, -BRAKING)
            cars.append(car.moved(steering, wanted, TICK, self.course.rules.crosswind))
        rows = self._trail[_PAST + self.tick : _PAST + until + 1]
        rows[:, :4] = [(car.place.real, car.place.imag, car.yaw, car.speed) for car in cars]
        rows[1:, 4], rows[1:, 5], departures = self._world.locate(rows[1:, :3])
        self._judge(cars, rows, departures)

    def _judge(self, cars: list[Car], rows: Floats, departures: list[str]) -> None:
        """Take the ticks of one step in turn, up to one that ends the drive."""
        times = self.course.times[self.tick : self.tick + len(rows)]
        others = np.array([self._world.users(time) for time in times[1:].tolist()])
        own = np.column_stack([rows[1:, :3], np.tile(EGO_SIZE[:2], (len(others), 1)), rows[1:, 3]])
        waits = time_to_contact(own[:, None], others)
        is_theirs = _runs_into(others, own[:, None])
        on_red = self._world.runs_red_light(rows[:, :3], times)
        for at, car in enumerate(cars[1:]):
            self.tick += 1
            self._feel(self._present, car)
            self._present = car
            self._blameless |= is_theirs[at] & (waits[at] == 0)
            counted = np.where(self._blameless | is_theirs[at], np.inf, waits[at])
            self._least_ttc = counted.min(initial=self._least_ttc)
            if on_red[at]:
                self._ran_red_light = True
                self._note(self.tick, "Ran a red light")
            if departures[at] not in ("", self._departure):
                self._departure, self._departure_time = departures[at], self.time
                self.has_crashed = self._departure != ONCOMING
                self._note(self.tick, capitalised(self._departure))
            if self._least_ttc == 0:
                other = int(counted.argmin())
                self._impact = float(abs(velocity(own[at]) - velocity(others[at, other])))
                self._hit, self.has_crashed = self._world.user_names[other], True
                self._note(self.tick, f"Collision, closing at {3.6 * self._impact:.0f} km/h")
            if self.has_crashed:
                return

    def _feel(self, before: Car, car: Car) -> None:
        gain = (car.speed - before.speed) / TICK
        felt = -gain, gain, abs(car.yaw - before.yaw) / TICK * car.speed
        self._most = {
            k: max(most, now) for (k, most), now in zip(self._most.items(), felt, strict=True)
        }

    def _progress(self) -> float:
        """As a share of the expert's, beyond what even the hardest braking would cover."""
        speed, start = self._trail[_PAST, 3:5]
        free = start + speed * (speed / (2 * HARDEST_BRAKING) + TICK)
        [expert] = self._world.expert(self.course.times[-1:])[:, 4] - free
        gained = self._trail[_PAST + self.tick, 4] - free
        return float(np.clip(gained / expert, 0, 1)) if expert >= _LEAST_DISTANCE else math.nan

    def _outcome(self) -> dict[str, Any]:
        progress, driven = self._progress(), self._trail[_PAST : _PAST + self.tick + 1]
        is_stalled = progress < _LEAST_PROGRESS and not self.has_crashed
        ending, severity, summary = self._ending(progress, is_stalled)
        return {
            "ending": ending,
            "summary": summary,
            "severity": severity,
            "collision": float(bool(self._hit)),
            "off_road": float(bool(self._departure)),
            "red_light": float(self._ran_red_light),
            "stalled": float(is_stalled),
            "struck": float(self._blameless.any()),
            "impact_speed": self._impact,
            "progress": progress,
            "metres": driven[-1, 4] - driven[0, 4],
            "max_offset": np.abs(driven[:, 5]).max(),
            "least_ttc": float(self._least_ttc),
            **self._most,
            "comfortable": float(all(self._most[name] <= _COMFORT[name] for name in _COMFORT)),
            "stood": float(driven[:, 3].min() < _STANDING),
        }

    def _ending(self, progress: float, is_stalled: bool) -> tuple[str, float, str]:
        """The worst that happened, how bad that is, and a sentence on it."""
        if self._hit:
            what = (
                f"hit {self._hit} after {self.time:.1f} s, closing at {3.6 * self._impact:.0f} km/h"
            )
            return COLLISION, 0.8 + 0.2 * self._impact / (self._impact + 10), f"It {what}."
        if self._departure:
            severity = 0.6 + 0.2 * self._present.speed / (self._present.speed + 10)
            return (
                self._departure,
                severity,
                f"It {self._departure} after {self._departure_time:.1f} s.",
            )
        if self._ran_red_light:
            return RED_LIGHT, 0.5, "It ran a red light."
        if self._unusable:
            share = f"{self._unusable} of its {self._plans} plans"
            return NO_PLAN, 0.3, f"The car braked for {share}, which were unusable: {self._error}"
        if is_stalled:
            return STALLED, 0.2, f"It made only {progress:.0%} of the expert's progress."
        return ENDED_WELL, 0.0, "It ended well."


def _runs_into(others: Floats, own: Floats) -> np.ndarray:
    """Whether a contact would be the other's doing, which a script cannot avoid.

    So it is if the other comes from behind, or walks into a car that stands.
    """
    behind = ((others[..., :2] - own[..., :2]) @ (1, 1j) * np.exp(-1j * own[..., 2])).real
    follows = (np.cos(others[..., 2] - own[..., 2]) > 0.7) & (others[..., 5] > own[..., 5])
    walks = (others[..., 3] < 1) & (own[..., 5] < _STANDING)
    return (follows & (behind < -own[..., 3] / 2)) | walks
