"""The kinds of planner that a user can name.

A planner's abilities are `images` (it looks at them), `without_poses`, `single_stream` (it can
draw text and trajectory from one generator), and the keywords `max_tokens` and `explanation`.
"""

import ast
import inspect
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator, ValidationInfo

from drivetrust import _revisions
from drivetrust._data import Floats, Observation, Seeds
from drivetrust._errors import UserError
from drivetrust._hashing import file_checksum
from drivetrust._models import _weights
from drivetrust._models._functions import FunctionSpec
from drivetrust._models._jobs import ModelSpec
from drivetrust._models._parse import Kinds, as_written, parse_model
from drivetrust._models._plans import Planner
from drivetrust._models._vlm_planner import VlmPlannerSpec
from drivetrust._models.alpamayo import AlpamayoSpec
from drivetrust._schema import UserPath

_KEYWORDS = frozenset({"max_tokens", "explanation"})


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
        return self.weights or _weights.HISTORY_WEIGHTS

    def load(self) -> Planner:
        from drivetrust._models.reference import load_history_planner

        return load_history_planner(self.weights_file)


class ReferenceSpec(_NetworkSpec):
    @property
    def label(self) -> str:
        return self.name or "reference planner"

    @property
    def weights_file(self) -> Path:
        return self.weights or _weights.REFERENCE_WEIGHTS

    @property
    def abilities(self) -> frozenset[str]:
        return _KEYWORDS | {"images", "single_stream"}

    @property
    def samples(self) -> bool:
        return True

    def load(self) -> Planner:
        from drivetrust._models.reference import load_reference_planner

        return load_reference_planner(self.weights_file)


class FunctionPlannerSpec(FunctionSpec):
    @cached_property
    def abilities(self) -> frozenset[str]:
        return self._keywords() | {"images", "without_poses", "single_stream"}

    @property
    def samples(self) -> bool:
        return True

    def load(self) -> Planner:
        return self.callable()

    def _keywords(self) -> frozenset[str]:
        # Read from the source where that is certain, since importing it may load weights.
        if self.file and (written := _written_arguments(self.file, self.function_name)):
            names = {argument.arg for argument in written.args + written.kwonlyargs}
            return _KEYWORDS if written.kwarg else _KEYWORDS & names
        parameters = inspect.signature(self.callable()).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        return _KEYWORDS if takes_any else _KEYWORDS.intersection(parameters)


def _written_arguments(file: Path, name: str) -> ast.arguments | None:
    try:
        body = ast.parse(file.read_bytes()).body
    except (SyntaxError, ValueError):
        return None
    found = [node for node in body if isinstance(node, ast.FunctionDef) and node.name == name]
    return found[-1].args if found and not found[-1].decorator_list else None


PLANNERS: Kinds = {
    "reference": ReferenceSpec,
    "baseline:constant_velocity": ConstantVelocitySpec,
    "baseline:history": HistorySpec,
    "alpamayo:": AlpamayoSpec,
    "vlm:": VlmPlannerSpec,
    "python:": FunctionPlannerSpec,
}


def _planner(entry: Any, info: ValidationInfo) -> ModelSpec:
    return parse_model(entry, PLANNERS, info.context)


PlannerEntry = Annotated[ModelSpec, PlainValidator(_planner), as_written]
