"""The models that come with drivetrust: the baselines, and two small planners.

The two trained planners are in `reference/`, which imports torch, and is imported only to load one.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat

from drivetrust import _revisions
from drivetrust._data import Floats, Observation, Seeds, split_options
from drivetrust._errors import UserError
from drivetrust._hashing import file_checksum
from drivetrust._models._jobs import Batch, ModelSpec, Payload, one_by_one
from drivetrust._models._lane_follower import LaneFollower
from drivetrust._models._plans import KEEPS_STATE, PLANNER_KEYWORDS, Planner
from drivetrust._models._requests import Request
from drivetrust._schema import UserPath

REFERENCE_WEIGHTS = Path(__file__).parent / "reference" / "reference.safetensors"
HISTORY_WEIGHTS = Path(__file__).parent / "reference" / "history.safetensors"

TRAINING_BATCH = 64


class ConstantSpec(ModelSpec):
    """Gives one answer whatever it is shown, and so shows the score that needs no skill."""

    yes_no: Literal["yes", "no"] = "yes"
    letter: str = Field("A", pattern="^[A-Z]$")

    @property
    def label(self) -> str:
        return self.name or "constant"

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"generate"})

    def identity(self) -> dict[str, Any]:
        return {"constant": [self.yes_no, self.letter]}

    def load(self) -> Self:
        return self

    def answer(self, requests: Sequence[Request], batch_size: int | None) -> Iterator[Batch]:
        return one_by_one(requests, self._reply)

    def _reply(self, request: Request) -> Payload:
        return {"text": self.letter if _is_choice(request) else self.yes_no.capitalize()}


def _is_choice(request: Request) -> bool:
    if request.candidates:
        return "yes" not in request.candidates
    # A follow-up quotes the options too, but asks a question of its own.
    is_follow_up = request.prompt.endswith("?") or "\nAre you sure " in request.prompt
    return not is_follow_up and bool(split_options(request.prompt).options)


def constant_velocity(observation: Observation, seeds: Seeds) -> tuple[None, Floats]:
    history = observation.history
    if history is None:
        raise UserError("Constant velocity needs the ego history; give the clips poses.")
    velocity = np.diff(history.positions[-2:, :2], axis=0) / np.diff(history.times[-2:])
    return None, np.outer(observation.future_times, velocity)


class ConstantVelocitySpec(ModelSpec):
    @property
    def label(self) -> str:
        return self.name or "constant velocity"

    def identity(self) -> dict[str, Any]:
        return {"constant_velocity": _revisions.CONSTANT_VELOCITY}

    def load(self) -> Planner:
        return constant_velocity


class LaneFollowerSpec(ModelSpec):
    speed: PositiveFloat = 20.0
    """In m/s, where the clips have no poses."""
    fps: ClassVar[float] = 10.0

    @property
    def label(self) -> str:
        return self.name or "lane follower"

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"images", "without_poses", KEEPS_STATE})

    def identity(self) -> dict[str, Any]:
        return {"lane_follower": _revisions.LANE_FOLLOWER, "speed": self.speed}

    def load(self) -> Planner:
        return LaneFollower(self.speed)


class _NetworkSpec(ModelSpec):
    """A network that ships with the package."""

    weights: UserPath | None = None
    """Your own, from `train_reference_planner`."""

    @property
    def weights_file(self) -> Path:
        raise NotImplementedError

    def problems(self) -> list[str]:
        missing = f"{self.weights_file} does not exist; make it with train_reference_planner."
        return [] if self.weights_file.is_file() else [missing]

    def identity(self) -> dict[str, Any]:
        if problems := self.problems():
            raise UserError(problems[0])
        return {
            "network": self.model,
            "weights": file_checksum(self.weights_file),
            "code": _revisions.REFERENCE_PLANNER,
        }


class HistorySpec(_NetworkSpec):
    @property
    def label(self) -> str:
        return self.name or "history only"

    @property
    def weights_file(self) -> Path:
        return self.weights or HISTORY_WEIGHTS

    def load(self) -> Planner:
        from drivetrust._models.reference import load_history_planner

        return load_history_planner(self.weights_file)


class ReferenceSpec(_NetworkSpec):
    @property
    def label(self) -> str:
        return self.name or "reference planner"

    @property
    def weights_file(self) -> Path:
        return self.weights or REFERENCE_WEIGHTS

    @property
    def abilities(self) -> frozenset[str]:
        return PLANNER_KEYWORDS | {"images", "single_stream"}

    @property
    def samples(self) -> bool:
        return True

    def load(self) -> Planner:
        from drivetrust._models.reference import load_reference_planner

        return load_reference_planner(self.weights_file)
