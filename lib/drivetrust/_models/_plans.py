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
from drivetrust._imaging import Grid
from drivetrust._models._jobs import Batch, Payload, one_by_one, prefetch
from drivetrust._models._requests import RecipeRenderer
from drivetrust._text import storable

FARTHEST = 1e9  # m; as good as infinite, and its square could overflow

Planner = Callable[..., tuple[str | None, Any]]
"""`f(observation, seeds)`, which may also take `PLANNER_KEYWORDS`."""

PLANNER_KEYWORDS = frozenset({"max_tokens", "explanation"})


@dataclass(frozen=True, eq=False)
class Plan:
    explanation: str | None
    trajectory: Floats | None
    malformed: str | None = None
    """Why there is no trajectory. This is the planner's behaviour, not a failure of ours."""
    reply: str | None = None
    """The text that the trajectory was read from."""
    copied_history: bool | None = None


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

    @property
    def keywords(self) -> dict[str, Any]:
        given = {"max_tokens": self.max_tokens, "explanation": self.explanation}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def group(self) -> str:
        # A frozen frame keeps the oldest frame too, so a clip's conditions are all neighbours.
        oldest = "".join(row[0].source.checksum for row in self.images)
        return oldest + "".join(recipe.key for row in self.images for recipe in row)

    def key(self, samples: bool) -> str:
        return digest(
            [[recipe.key for recipe in row] for row in self.images],
            self.setting.key,
            vars(self.seeds) if samples else None,
            self.repeat,
            self.keywords,
        )

    @classmethod
    def execute(
        cls, model: Planner, jobs: Sequence["PlanJob"], batch_size: int | None
    ) -> Iterator[Batch]:
        render = RecipeRenderer()

        def call(prepared: tuple[PlanJob, Future[Observation]]) -> Payload:
            job, observation = prepared
            output = model(observation.result(), job.seeds, **job.keywords)
            return _plan_payload(output, len(job.setting.observation.future_times))

        return one_by_one(prefetch(lambda job: job.observe(render), jobs), call)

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
        if payload["trajectory"] is None:
            return Plan(payload["explanation"], None, "the planner gave no trajectory")
        trajectory = np.array(payload["trajectory"], dtype=float)
        if not (np.abs(trajectory) < FARTHEST).all():
            return Plan(payload["explanation"], None, "the trajectory holds NaN or infinity")
        return Plan(payload["explanation"], trajectory)

    def placeholder(self) -> Payload:
        times = self.setting.observation.future_times
        return {"explanation": "Keep lane.", "trajectory": np.outer(times, [5, 0]).tolist()}


def _plan_payload(output: object, waypoints: int) -> Payload:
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
    remedy = f"return ({waypoints}, 2): x and y in metres at each of observation.future_times."
    try:
        points = np.array(values, float)
    except (TypeError, ValueError):
        raise UserError(f"The planner's trajectory is no array of numbers; {remedy}") from None
    if points.shape not in [(waypoints, 2), (waypoints, 3)]:
        raise UserError(f"The planner's trajectory has shape {points.shape}; {remedy}")
    return {"explanation": explanation, "trajectory": points[:, :2].tolist()}


def _as_json(value: object) -> object:
    if isinstance(value, np.ndarray):
        # Rounded, so that the last bits of another machine's sines do not miss the cache.
        return (value.round(9) + 0.0).tolist()
    return [_as_json(part) for part in value] if isinstance(value, tuple) else value
