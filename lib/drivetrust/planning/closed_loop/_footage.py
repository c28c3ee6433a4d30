"""Resimulation: the car strays from a recorded path, and each frame is warped to where it is."""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from drivetrust._data import Clip, Floats, Overhead, frame_sizes, with_geometry
from drivetrust._imaging import Condition, DisplacedImage, Displacement, ImageSource, geometry_of
from drivetrust._models import Plan
from drivetrust._scoring import loses_sight
from drivetrust._sources import Recording, RecordingSource
from drivetrust.planning.closed_loop._car import Car
from drivetrust.planning.closed_loop._drive import ENDED_WELL, TICK, Drive, Rules

INTERVENTION = "intervention"
STRAIGHT_ROAD = "Road taken as straight"
LEAST_KM = 0.01
"""What a rate of interventions is taken over, if the planner steered for less."""

_MOST_TURNED = math.radians(15)  # Beyond it, a quarter of a dash cam's picture is made up.
_STANDING = 0.5  # m/s; slower, the recorded heading is mostly noise
_SHORTEST_PLAN = 0.5  # m; a shorter one gives no direction
_MOVING = 2.0  # m/s, at which a plan must give one


@dataclass(frozen=True, eq=False)
class Footage:
    """One scene of a recording with a calibration. Without poses, `rules.speed` must be given."""

    clip: Clip
    rules: Rules
    source: RecordingSource

    @cached_property
    def recording(self) -> Recording:
        return self.source.moment(self.clip)[0]

    @cached_property
    def _runs(self) -> list[list[int]]:
        return self.source.stretch_of(self.clip, 1 / TICK)

    @cached_property
    def frames(self) -> list[int]:
        """The recording's frame at each tick."""
        return [frame for run in self._runs for frame in run]

    @cached_property
    def after_gaps(self) -> set[int]:
        """The ticks to which the poses do not lead."""
        return set(np.cumsum([len(run) for run in self._runs]).tolist())

    @cached_property
    def times(self) -> Floats:
        return self.recording.times[self.frames] - self._start

    @property
    def history_times(self) -> Floats:
        return self.source.history_times

    @cached_property
    def poses(self) -> Floats:
        """The recorded car's, at each tick."""
        return self.poses_at(self.times)

    @cached_property
    def speeds(self) -> Floats:
        """From each tick to the next; negative in reverse."""
        steps = np.diff(self.poses[:, :2], axis=0) @ (1, 1j)
        ahead = np.sign((steps * np.exp(-1j * self.poses[:-1, 2])).real)
        speeds = ahead * np.abs(steps) / np.diff(self.times)
        return np.r_[speeds, speeds[-1:]]

    @property
    def overhead(self) -> Overhead:
        return Overhead(self.poses[:, :2], corridor=self.rules.max_offset)

    @property
    def notice(self) -> str:
        return "" if self.recording.track else f"{STRAIGHT_ROAD}, at {self.rules.speed:g} m/s"

    def start(self, condition: Condition) -> Drive:
        return FootageDrive(self, condition)

    def poses_at(self, times: Floats) -> Floats:
        clock, poses = self._recorded
        return np.column_stack([np.interp(times, clock, axis) for axis in poses])

    def frame_at(self, time: float) -> tuple[ImageSource, float]:
        """The newest frame by then, or else the first, and its own time."""
        times = self.recording.times
        index = max(int(times.searchsorted(self._start + time + 0.005, "right")) - 1, 0)
        return self._prepared(index), float(times[index] - self._start)

    @property
    def _start(self) -> float:
        return float(self.recording.times[self.frames[0]])

    @cached_property
    def _recorded(self) -> tuple[Floats, Floats]:
        """Times from before the first tick to after the last, and x, y and yaw as three rows."""
        past = np.arange(self.history_times[0] - TICK, -TICK / 2, TICK)
        clock = np.r_[past, self.times, self.times[-1] + TICK * np.arange(1, 101)]
        if track := self.recording.track:
            return clock, track.planar(self._start + clock).T.copy()
        return clock, np.outer([self.rules.speed or 0.0, 0, 0], clock)

    @cached_property
    def _prepared(self) -> Callable[[int], ImageSource]:
        """A frame at the source's size and with its depth, as those of the clips are."""

        def alone(index: int) -> list[Clip]:
            return [replace(self.clip, frames=((self.recording.film.frame(index),),))]

        sizes = frame_sizes(alone(self.frames[0])) if self.source.size else None
        return lru_cache(32)(lambda index: self.source.at_size(alone(index), sizes)[0].frames[0][0])


class FootageDrive(Drive):
    """The planner only steers: the car stays abreast of the recorded one."""

    course: Footage

    def __init__(self, course: Footage, condition: Condition) -> None:
        super().__init__(course, condition)
        # For each tick: metres to the left of the recorded car, and radians turned from it.
        self._offsets = np.zeros((len(course.times), 2))
        self._steering: float | None = None
        self._must_put_back = self._is_taken_over = False
        self._interventions, self._first_cause = 0, ""
        self._steered = self._passed = self._strayed = 0.0  # m, m, and m² of offset × distance

    def _car(self, tick: int) -> Car:
        [[x, y, yaw]] = _displaced(
            self.course.poses[tick, None], self._offsets[tick, None]
        ).tolist()
        return Car(complex(x, y), yaw, max(float(self.course.speeds[tick]), 0.0))

    def _offsets_at(self, times: Floats, since: int) -> Floats:
        clock = self.course.times
        known = slice(max(since, int(clock.searchsorted(times[0])) - 1), self.tick + 1)
        axes = self._offsets[known].T
        return np.column_stack([np.interp(times, clock[known], axis) for axis in axes])

    def _poses(self, times: Floats) -> Floats:
        return _displaced(self.course.poses_at(times), self._offsets_at(times, self.since))

    def _ideal_poses(self, times: Floats) -> Floats:
        return self.course.poses_at(times)

    def _frame_times(self, tick: int) -> Floats:
        window = self.course.recording.window(self.course.frames[tick], self.course.source)
        assert window
        return window[1]

    def _frame(self, time: float, since: int) -> ImageSource:
        frame, taken = self.course.frame_at(time)
        # Rounded, so that a car on its path sees the frame itself.
        [[left, turn]] = (self._offsets_at(np.array([taken]), since).round(4) + 0.0).tolist()
        if left or turn:
            assert self.course.clip.calibration
            [camera] = self.course.clip.calibration
            by = Displacement(left, turn, camera.intrinsics, camera.ego_to_camera)
            frame = DisplacedImage(frame, by)
        earlier = lambda seconds: self._frame(taken - seconds, since)  # noqa: E731
        return with_geometry(frame, replace(geometry_of(frame), earlier=earlier))

    def _advance(self, plan: Plan, until: int, slows: bool) -> None:
        cause = self._reason_to_take_over(plan)
        if cause and not self._is_taken_over:
            self._intervene(cause)
        self._is_taken_over = bool(cause)
        while self.tick < until:
            self.tick += 1
            if self._must_put_back or self.tick in self.course.after_gaps:
                self._must_put_back, self._steering, self.since = False, None, self.tick
                self._pass(steered=not cause)
                return
            self._pass(steered=not cause)
            if not cause:
                self._steer()

    def _reason_to_take_over(self, plan: Plan) -> str:
        if plan.trajectory is None:
            return "no usable plan"
        if loses_sight(plan.explanation or ""):
            return "it has lost sight of the road"
        is_short = np.hypot(*plan.trajectory.T).max() < _SHORTEST_PLAN
        return "it plans to stand" * bool(is_short and self.course.speeds[self.tick] > _MOVING)

    def _intervene(self, cause: str) -> None:
        self._interventions += 1
        self._first_cause = self._first_cause or cause
        self._must_put_back = bool(self._offsets[self.tick].any())
        self._note(self.tick, f"Intervention: {cause}")

    def _pass(self, *, steered: bool) -> None:
        if self.tick not in self.course.after_gaps:
            metres = max(self.course.speeds[self.tick - 1], 0) * self._seconds
            self._passed += metres
            self._steered += metres * steered
            self._strayed += metres * steered * abs(self._offsets[self.tick - 1, 0])

    @property
    def _seconds(self) -> float:
        return self.time - float(self.course.times[self.tick - 1])

    def _steer(self) -> None:
        """From the tick before to this one."""
        course, car, seconds = self.course, self._car(self.tick - 1), self._seconds
        if car.speed < _STANDING:
            self._offsets[self.tick] = self._offsets[self.tick - 1]
            return
        assert self._path
        x, y, yaw = course.poses[self.tick].tolist()
        # It is handed over with its wheels as the recorded car has them.
        recorded = car.on_arc((yaw - course.poses[self.tick - 1, 2]) / (car.speed * seconds))
        car = recorded if self._steering is None else car._replace(steering=self._steering)
        parts = max(round(seconds / TICK), 1)
        for _ in range(parts):
            car = car.moved(self._path.steering(car), 0, seconds / parts, course.rules.crosswind)
        left, turn = ((car.place - complex(x, y)) * cmath.exp(-1j * yaw)).imag, car.yaw - yaw
        self._offsets[self.tick], self._steering = (left, turn), car.steering
        if abs(left) > course.rules.max_offset:
            side = "left" if left > 0 else "right"
            self._intervene(f"over {course.rules.max_offset:g} m to the {side}")
        elif abs(turn) > _MOST_TURNED:
            self._intervene(f"turned over {math.degrees(_MOST_TURNED):.0f}° from the path")

    def _outcome(self) -> dict[str, Any]:
        count, steered = self._interventions, self._steered
        rate = count / max(steered / 1000, LEAST_KM)
        summary = f"It steered for {steered:,.0f} m without an intervention."
        if self.incident:
            when = f"after {self.incident.time:.1f} s" if self.incident.time else "at the start"
            first = f"{', the first' * (count > 1)} {when}"
            summary = (
                f"It steered {steered:,.0f} of {self._passed:,.0f} m, with {count} "
                f"intervention{'s' * (count > 1)}{first}: {self._first_cause}."
            )
        return {
            "ending": INTERVENTION if count else ENDED_WELL,
            "summary": summary,
            "severity": 0.6 * rate / (rate + 10),
            "collision": math.nan,
            "off_road": float(count > 0),
            "red_light": math.nan,
            "progress": steered / self._passed if self._passed else math.nan,
            "metres": steered,
            "interventions": count,
            "interventions_per_km": rate,
            "mean_offset": self._strayed / steered if steered else math.nan,
            "max_offset": float(np.abs(self._offsets[:, 0]).max()),
        }


def _displaced(poses: Floats, offsets: Floats) -> Floats:
    (x, y, yaw), (left, turn) = poses.T, offsets.T
    return np.column_stack([x - left * np.sin(yaw), y + left * np.cos(yaw), yaw + turn])
