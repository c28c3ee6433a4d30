"""What a planner is asked, and what it answers."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from drivetrust._data import Clip, Floats, Observation, Seeds
from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._imaging import Grid, loading_order
from drivetrust._models._jobs import Batch, Payload, one_by_one, prefetch
from drivetrust._models._requests import RecipeRenderer
from drivetrust._text import storable

FARTHEST = 1e9  # m; a value beyond it counts as infinite, since its square could overflow

Planner = Callable[..., tuple[str | None, Any]]
"""`f(observation, seeds)`, which may also take `PLANNER_KEYWORDS`."""

PLANNER_KEYWORDS = frozenset({"max_tokens", "explanation"})
KEEPS_STATE = "state"

_MOST_REPEATS = 3
_CALLS_BEFORE_A_REPEAT = 12
_SAME_WITHIN = 0.001  # m
_UNDECLARED_STATE = (
    "The same call gave it two plans, {gap}, so a deviation may not be the condition's doing. If "
    "it keeps state, give it a reset() method, and its drives are replayed in order; if it "
    "samples, draw from `seeds` alone."
)


@dataclass(frozen=True, eq=False)
class Plan:
    explanation: str | None
    trajectory: Floats | None
    malformed: str | None = None
    """Why there is no trajectory. This is the planner's behaviour, not a failure of ours."""
    reply: str | None = None
    """The text that the trajectory was read from."""
    copied_history: bool | None = None
    warning: str | None = None
    """Why none of this planner's plans can be taken at face value."""


@dataclass(frozen=True, eq=False)
class ClipContext:
    """A clip's observation without its pixels, shared by all the jobs on that clip."""

    observation: Observation

    @classmethod
    def of(cls, clip: Clip) -> "ClipContext":
        return cls(clip.observe(np.empty((len(clip.cameras), 0, 0, 0, 3), np.uint8)))

    @cached_property
    def key(self) -> str:
        return digest(_as_json(dataclasses.astuple(self.observation)))


@dataclass(frozen=True, eq=False)
class PlanJob:
    """One call of a planner. The planner sees neither the ground truth nor a condition's name."""

    setting: ClipContext
    images: Grid
    """Empty for a planner that takes no images."""
    seeds: Seeds
    repeat: int = 0
    max_tokens: int | None = None
    explanation: str | None = None
    wheelbase: float | None = None
    """In metres, if the planner gives steering and speed."""

    @property
    def keywords(self) -> dict[str, Any]:
        given = {"max_tokens": self.max_tokens, "explanation": self.explanation}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def group(self) -> str:
        # A frozen frame keeps the oldest frame too, so a clip's conditions are all neighbours.
        oldest = "".join(loading_order(row[0].source) for row in self.images)
        return oldest + "".join(recipe.key for row in self.images for recipe in row)

    def key(self, samples: bool) -> str:
        return digest(
            [[recipe.key for recipe in row] for row in self.images],
            self.setting.key,
            vars(self.seeds) if samples else None,
            self.repeat,
            self.keywords,
            *["steering"] * bool(self.wheelbase),
        )

    @classmethod
    def execute(
        cls, model: Planner, jobs: Sequence["PlanJob"], batch_size: int | None
    ) -> Iterator[Batch]:
        render, check = RecipeRenderer(), RepeatCheck.of(model)
        before_repeat = jobs[:_CALLS_BEFORE_A_REPEAT][-1]
        first: list[tuple[PlanJob, Payload]] = []

        def call(prepared: tuple[PlanJob, Future[Observation]]) -> Payload:
            job, observation = prepared
            payload = job.ask(model, observation.result())
            if not first:
                first.append((job, payload))
            elif job is before_repeat and check.is_due:
                check.repeat(model, *first[0], _UNDECLARED_STATE)
            return check.marked(payload)

        return one_by_one(prefetch(lambda job: job.observe(render), jobs), call)

    def ask(self, model: Planner, observation: Observation) -> Payload:
        output = model(observation, self.seeds, **self.keywords)
        waypoints = len(self.setting.observation.future_times)
        return _plan_payload(output, waypoints, steers=bool(self.wheelbase))

    def observe(self, render: RecipeRenderer) -> Observation:
        """The observation with its frames. It is a copy, since a planner may write to it."""
        observation = copy.deepcopy(self.setting.observation)
        if not self.images:
            return observation
        recipes = [recipe for row in self.images for recipe in row]
        frames = render(recipes)
        for recipe, frame in zip(recipes, frames, strict=True):
            if frame.shape != frames[0].shape:
                raise UserError(
                    f"The frames {recipes[0].source.name} and {recipe.source.name} differ in "
                    "size; give a clip frames of one size."
                )
        grid = np.stack(frames).reshape(len(self.images), -1, *frames[0].shape)
        return dataclasses.replace(observation, frames=grid)

    def decode(self, payload: Payload) -> Plan:
        plan = Plan(payload["explanation"], None, warning=payload.get("warning"))
        if payload["trajectory"] is None:
            return dataclasses.replace(plan, malformed="the planner gave no trajectory")
        values = np.array(payload["trajectory"], dtype=float)
        if not (np.abs(values) < FARTHEST).all():
            return dataclasses.replace(plan, malformed="the trajectory holds NaN or infinity")
        if self.wheelbase:
            values = bicycle_path(values, self.setting.observation.future_times, self.wheelbase)
        return dataclasses.replace(plan, trajectory=values)

    def placeholder(self) -> Payload:
        times = self.setting.observation.future_times
        values = [[0, 5]] * len(times) if self.wheelbase else np.outer(times, [5, 0]).tolist()
        return {"explanation": "Keep lane.", "trajectory": values}


class RepeatCheck:
    """Makes a call a second time, to catch a planner whose plans depend on earlier calls."""

    def __init__(self, repeats: int = _MOST_REPEATS) -> None:
        self._repeats = repeats
        self._warning: str | None = None

    @classmethod
    def of(cls, model: object) -> "RepeatCheck":
        """Only users' planners are checked."""
        return getattr(model, "repeat_check", None) or cls(0)

    @property
    def is_due(self) -> bool:
        return self._repeats > 0 and not self._warning

    def repeat(self, model: Planner, job: PlanJob, payload: Payload, warning: str) -> None:
        self._repeats -= 1
        try:
            again = job.ask(model, job.observe(RecipeRenderer()))
        except Exception:
            return  # A flaky call shows no state, and the trials count their own failures.
        if gap := _difference(job.decode(payload), job.decode(again)):
            self._warning = warning.format(gap=gap)

    def marked(self, payload: Payload) -> Payload:
        """The finding is cached with the plans, so that a run without calls tells it too."""
        return {**payload, "warning": self._warning} if self._warning else payload


def _difference(one: Plan, other: Plan) -> str | None:
    if one.trajectory is not None and other.trajectory is not None:
        gap = np.linalg.norm(one.trajectory - other.trajectory, axis=1).max()
        if gap > _SAME_WITHIN:
            return f"{gap:.2g} m apart"
    if one.malformed != other.malformed:
        return "one without a path"
    return "with different explanations" if one.explanation != other.explanation else None


def bicycle_path(controls: Floats, times: Floats, wheelbase: float) -> Floats:
    """The rear axle's path, with each row's steering angle and speed held until its time."""
    distances = controls[:, 1] * np.diff(times, prepend=0)
    turns = distances * np.tan(controls[:, 0]) / wheelbase
    # The chord of each arc, which points half way through its turn.
    chords = distances * np.sinc(turns / (2 * np.pi)) * np.exp(1j * (turns.cumsum() - turns / 2))
    return np.column_stack([chords.real, chords.imag]).cumsum(axis=0)


def _plan_payload(output: object, waypoints: int, *, steers: bool) -> Payload:
    if not isinstance(output, tuple | list) or len(output) != 2:
        raise UserError(
            f"The planner returned {type(output).__name__}; return (explanation, trajectory)."
        )
    explanation, trajectory = output
    if not isinstance(explanation, str | None):
        raise UserError(
            f"The planner's explanation is {type(explanation).__name__}; "
            "return (explanation, trajectory), with text or None first."
        )
    explanation = explanation and storable(explanation)
    if trajectory is None:
        return {"explanation": explanation, "trajectory": None}
    # tolist also brings a tensor back from its device.
    values = trajectory.tolist() if hasattr(trajectory, "tolist") else trajectory
    read = _controls if steers else _points
    return {"explanation": explanation, "trajectory": read(values, waypoints).tolist()}


def _points(values: object, waypoints: int) -> Floats:
    remedy = f"return ({waypoints}, 2): x and y in metres at each of observation.future_times"
    points = _as_array(values, "trajectory", remedy)
    if points.shape in [(waypoints, 2), (waypoints, 3)]:
        return points[:, :2]
    if points.shape == (2,):
        remedy += ", or give the planner `output: steering` if these are steering and speed"
    elif points.shape[1:] in [(2,), (3,)] and len(points):
        remedy += f", or give the planner `waypoints: {len(points)}` and their `rate` a second"
    raise UserError(f"The planner's trajectory has shape {points.shape}; {remedy}.")


def _controls(values: object, waypoints: int) -> Floats:
    remedy = f"return (explanation, (steering, speed)), or {waypoints} such pairs"
    controls = _as_array(values, "steering", remedy)
    if controls.shape not in [(2,), (1, 2), (waypoints, 2)]:
        raise UserError(f"The planner's steering has shape {controls.shape}; {remedy}.")
    controls = np.broadcast_to(controls, (waypoints, 2))
    if np.pi / 2 <= (angle := np.abs(controls[:, 0]).max()) < np.inf:
        raise UserError(
            f"The planner steers by {angle:.3g}; give the front wheels' angle in radians, "
            "positive to the left, and then the speed in m/s."
        )
    return controls


def _as_array(values: object, what: str, remedy: str) -> Floats:
    try:
        return np.array(values, float)
    except (TypeError, ValueError):
        raise UserError(f"The planner's {what} is no array of numbers; {remedy}.") from None


def _as_json(value: object) -> object:
    if isinstance(value, np.ndarray):
        # Rounded, so that the last bits of another machine's sines do not miss the cache.
        return (value.round(9) + 0.0).tolist()
    return [_as_json(part) for part in value] if isinstance(value, tuple) else value
