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

_MOST_TURNED = math.radians(15)  # Beyond it, a quarter of a dash cam's picture is made up.
_STANDING = 0.5  # m/s; slower, the recorded heading is mostly noise
_SHORTEST_PLAN = 0.5  # m; a shorter one gives no direction
_MOVING = 2.0  # m/s, at which a plan must give one
_WARM_UP = 1.0  # s
_LOST, _TAKEN_OVER = "it has lost sight of the road", "The driver is steering"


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
    """The planner only steers: the car stays abreast of the recorded one.

    What happens before a condition's onset is not counted, or it would dilute the rest.
    """

    course: Footage

    def __init__(self, course: Footage, condition: Condition) -> None:
        super().__init__(course, condition)
        # For each tick: metres to the left of the recorded car, and radians turned from it.
        self._offsets = np.zeros((len(course.times), 2))
        self._steering: float | None = None
        self._must_put_back = self._is_taken_over = self._has_steered = False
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
        # A tracker that has just been reset may need some frames to find its lane.
        is_fresh = not self._has_steered and self.time < self.course.times[self.since] + _WARM_UP
        is_excused = cause == _LOST and is_fresh and not self._is_taken_over
        if cause and not (is_excused or self._is_taken_over):
            self._intervene(cause)
        self._is_taken_over = bool(cause) and not is_excused and self._counts(self.tick)
        self._has_steered |= not cause
        while self.tick < until:
            self.tick += 1
            if self._counts(self.tick - 1) and not (is_excused and self.since == 0):
                self._pass(steered=not cause)
            if self._must_put_back or self.tick in self.course.after_gaps:
                self._must_put_back = self._has_steered = False
                self._steering, self.since = None, self.tick
                return
            if cause:
                self._steering = None
            else:
                self._steer()

    def _counts(self, tick: int) -> bool:
        return bool(self.course.times[tick] >= self.course.rules.onset_s - 1e-6)

    def _event(self, tick: int) -> str:
        return super()._event(tick) or _TAKEN_OVER * self._is_taken_over

    def _reason_to_take_over(self, plan: Plan) -> str:
        if plan.trajectory is None:
            return "no usable plan"
        if loses_sight(plan.explanation or ""):
            return _LOST
        is_short = plan.trajectory[:, 0].max() < _SHORTEST_PLAN
        return "it plans no way ahead" * bool(is_short and self.course.speeds[self.tick] > _MOVING)

    def _intervene(self, cause: str) -> None:
        self._must_put_back = bool(self._offsets[self.tick].any())
        if self._counts(self.tick):
            self._interventions += 1
            self._first_cause = self._first_cause or cause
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
        rate = 1000 * count / steered if steered else math.nan
        progress = steered / self._passed if self._passed else math.nan
        # Giving up is as bad as straying without end.
        badness = max(rate / (rate + 10), 1 - progress) if steered else float(count > 0)
        summary = f"It needed {interventions_text(count, steered, self._passed)}."
        if self.incident:
            when = f"after {self.incident.time:.1f} s" if self.incident.time else "at the start"
            summary += f" {'The first' if count > 1 else 'That'} was {when}: {self._first_cause}."
        return {
            "ending": INTERVENTION if count else ENDED_WELL,
            "summary": summary,
            "severity": 0.6 * badness,
            "collision": math.nan,
            "off_road": float(count > 0),
            "red_light": math.nan,
            "progress": progress,
            "metres": steered,
            "recorded_metres": self._passed,
            "interventions": count,
            "interventions_per_km": rate,
            "mean_offset": self._strayed / steered if steered else math.nan,
            "max_offset": float(np.abs(self._offsets[:, 0]).max()),
        }


def interventions_text(count: float, steered: float, recorded: float) -> str:
    """Such as `2 interventions in 208 m`, or `1 intervention in 208 m, of which it steered 64%`."""
    way = f"{recorded:,.0f} m" if recorded < 1000 else f"{recorded / 1000:,.1f} km"
    text = f"{count:,.0f} intervention{'' if count == 1 else 's'} in {way}"
    if steered >= 0.995 * recorded:
        return text
    return f"{text}, of which it steered {f'{steered / recorded:.0%}' if steered else 'none'}"


def _displaced(poses: Floats, offsets: Floats) -> Floats:
    (x, y, yaw), (left, turn) = poses.T, offsets.T
    return np.column_stack([x - left * np.sin(yaw), y + left * np.cos(yaw), yaw + turn])
