"""What a drive is, in the rendered world or on footage: what its planner sees, and its record."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from drivetrust._data import Clip, Floats, Overhead, Shot, meaning, planar_history
from drivetrust._imaging import CLEAN, Condition, Grid, ImageRecipe, ImageSource, geometry_of
from drivetrust._models import Failure, Plan
from drivetrust.planning.closed_loop._car import Car, Path

TICK = 0.1
"""Seconds between two moves of the car."""
ENDED_WELL = "ended well"
_SLACK = 1e-6


@dataclass(frozen=True)
class Rules:
    """The keys that every study of drives has, and its seed."""

    drive_seconds: float = 10.0
    replan_rate: float | None = None
    onset_s: float = 0.0
    speed: float | None = None
    max_offset: float = 1.0
    crosswind: float = 0.0
    seed: int = 0


class Course(Protocol):
    """One scene, which any number of drives can start on."""

    @property
    def clip(self) -> Clip:
        """One of its clips, for its names, its camera and its times."""

    @property
    def rules(self) -> Rules: ...

    @property
    def times(self) -> Floats:
        """Of its ticks, from 0."""

    @property
    def history_times(self) -> Floats: ...

    @property
    def overhead(self) -> Overhead: ...

    @property
    def notice(self) -> str:
        """What its results rest on, in a few words; or nothing."""

    def start(self, condition: Condition) -> "Drive": ...


@dataclass(frozen=True, eq=False)
class Incident:
    """The first thing that went wrong."""

    time: float
    explanation: str | None
    picture: ImageRecipe


class Drive:
    """One planner on one course under one condition. It keeps a few numbers for each tick."""

    def __init__(self, course: Course, condition: Condition) -> None:
        self.course, self.condition = course, condition
        self.tick = 0
        self.since = 0
        """The tick at which the car was last put back, and its planner is reset."""
        self.has_crashed = False
        self.incident: Incident | None = None
        self.warning: str | None = None
        """Why its planner's plans cannot be taken at face value."""
        self._path: Path | None = None
        self._explanation: str | None = None
        self._plans = self._unusable = 0
        self._error: str | None = None
        self._has_plan = self._has_failed = self._is_malformed = False
        self._events: dict[int, str] = {}

    @property
    def time(self) -> float:
        return float(self.course.times[self.tick])

    @property
    def is_over(self) -> bool:
        return self.has_crashed or self.tick == len(self.course.times) - 1

    def moment(self, tick: int) -> Clip:
        """What the planner is told at a tick since `since`, without the frames."""
        course, times = self.course, self.course.history_times
        return replace(
            course.clip,
            id=f"{self.item}/{tick:06d}",
            frames=(),
            frame_times=self._frame_times(tick),
            history=planar_history(times, self._poses(course.times[tick] + times)),
            command=self._command(tick),
            truth=None,
        )

    def frames(self, tick: int, *, clean: bool = False) -> Grid:
        times = (self.course.times[tick] + self._frame_times(tick)).tolist()
        return (tuple(self._picture(time, self.since, clean=clean) for time in times),)

    @property
    def item(self) -> str:
        return f"{self.course.clip.dataset}/{self.course.clip.scene}"

    def follow(self, answer: Plan | Failure, times: Floats, ticks: int, *, slows: bool) -> None:
        """Move on by up to so many ticks, along a plan with waypoints at `times`."""
        plan = Plan(None, None) if isinstance(answer, Failure) else answer
        self._plans, self._has_plan = self._plans + 1, plan.trajectory is not None
        self._explanation, self.warning = plan.explanation, self.warning or plan.warning
        if plan.trajectory is None:
            self._unusable += 1
            self._has_failed |= isinstance(answer, Failure)
            self._is_malformed |= isinstance(answer, Plan)
            error = answer.error if isinstance(answer, Failure) else plan.malformed
            self._error = self._error or error
        else:
            self._path = Path(self._car(self.tick), self.time, plan.trajectory, times)
        self._advance(plan, min(self.tick + ticks, len(self.course.times) - 1), slows)

    def shots(self, first: int) -> Iterator[Shot]:
        """From a tick of the last step up to the present, which only a finished drive includes."""
        for tick in range(first, self.tick + self.is_over):
            car, time = self._car(tick), float(self.course.times[tick])
            yield Shot(
                time,
                self._picture(time, 0),
                (car.place.real, car.place.imag, car.yaw),
                car.speed,
                self._path.ahead_of(car, time) if self._path and self._has_plan else None,
                self._explanation,
                self._event(tick),
            )

    def row(self) -> dict[str, Any]:
        clip, incident, outcome = self.course.clip, self.incident, self._outcome()
        return {
            "dataset": clip.dataset,
            "item": self.item,
            "scene": clip.scene,
            "scene_unit": clip.scene_unit,
            "condition": self.condition.name,
            "ends_badly": float(outcome["ending"] != ENDED_WELL),
            **outcome,
            "first_event_s": round(incident.time, 3) if incident else np.nan,
            "seconds": round(self.time, 3),
            "plans": self._plans,
            "unusable_plans": self._unusable,
            "malformed": float(self._is_malformed),
            "failed": self._has_failed,
            "error": self._error,
            "explanation": incident.explanation if incident else self._explanation,
            "image_keys": self.thumbnail.key,
            "notice": self.course.notice,
            **{f"clip_{k}": value for k, value in clip.columns.items() if k != "reason"},
            meaning.KIND: "drive",
            meaning.ROLE: "baseline" if self.condition.name == CLEAN else "effect",
        }

    @property
    def thumbnail(self) -> ImageRecipe:
        return self.incident.picture if self.incident else self._picture(self.time, 0)

    def ideal_path(self, times: Floats) -> Floats:
        """Where the expert, or the recorded car, is at these times from now, in the car's frame."""
        car, poses = self._car(self.tick), self._ideal_poses(self.time + times)
        seen = (poses[:, :2] @ (1, 1j) - car.place) * np.exp(-1j * car.yaw)
        return np.column_stack([seen.real, seen.imag])

    def _note(self, tick: int, event: str) -> None:
        """Something has gone wrong, in a few words for a video."""
        self._events[tick] = event
        if not self.incident:
            time = float(self.course.times[tick])
            self.incident = Incident(time, self._explanation, self._picture(time, 0))

    def _event(self, tick: int) -> str:
        return self._events.get(tick, "")

    def _picture(self, time: float, since: int, *, clean: bool = False) -> ImageRecipe:
        """A frame is seeded by its time, so it is the same as the present and as the past."""
        rules, cameras = self.course.rules, self.course.clip.cameras
        if clean or (rules.onset_s and time < rules.onset_s - _SLACK):
            return ImageRecipe(self._frame(time, since))
        if any(part.name == "frozen_frame" for part in self.condition.parts):
            time, since = min(time, rules.onset_s), 0
        recipe = ImageRecipe(self._frame(time, since))
        for part in self.condition.parts:
            if part.function is None:
                [[recipe]] = part.apply_to_clip(((recipe,),), rules.seed, self.item, cameras)
            else:
                onset = geometry_of(recipe.source).time - time + rules.onset_s
                recipe = part.apply(
                    recipe, rules.seed, self.item, cameras[0], round(1000 * time), onset
                )
        return recipe

    def _car(self, tick: int) -> Car:
        raise NotImplementedError

    def _poses(self, times: Floats) -> Floats:
        """The car's x, y and yaw at past times, as its planner is to remember them."""
        raise NotImplementedError

    def _ideal_poses(self, times: Floats) -> Floats:
        raise NotImplementedError

    def _frame(self, time: float, since: int) -> ImageSource:
        """The clean one. Before the tick `since`, the car is taken to have been on its path."""
        raise NotImplementedError

    def _frame_times(self, tick: int) -> Floats:
        return self.course.clip.frame_times

    def _command(self, tick: int) -> str | None:
        return None

    def _advance(self, plan: Plan, until: int, slows: bool) -> None:
        """Move `tick` on to `until`, or less far if something happens."""
        raise NotImplementedError

    def _outcome(self) -> dict[str, Any]:
        """The columns that depend on the kind of course, with `ending`."""
        raise NotImplementedError
