"""`python:` planners: a user's function, or an object that keeps state between its calls."""

import functools
import re
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from drivetrust._data import Clip, Floats, waypoint_times
from drivetrust._inputs import loader
from drivetrust._models._functions import FunctionSpec, RecordedFunction, declared_arguments
from drivetrust._models._plans import KEEPS_STATE, PLANNER_KEYWORDS, RepeatCheck
from drivetrust._models.bridge import RemoteFunction


class FunctionPlannerSpec(FunctionSpec):
    waypoints: int | None = Field(None, ge=1, le=1000)
    rate: float | None = Field(None, gt=0, le=100)
    """Waypoints a second. Like `waypoints`, it is the clip's by default."""
    output: Literal["path", "steering"] = "path"
    wheelbase: PositiveFloat = 2.7
    fps: PositiveFloat | None = None
    """How often a second a planner with state is called; by default on every frame."""

    @model_validator(mode="after")
    def _wheelbase_is_used(self) -> Self:
        if self.output == "path" and "wheelbase" in self.model_fields_set:
            raise ValueError("`wheelbase` turns steering into a path; add `output: steering`.")
        return self

    @functools.cached_property
    def abilities(self) -> frozenset[str]:
        names, takes_any = self.parameters()
        keywords = PLANNER_KEYWORDS if takes_any else PLANNER_KEYWORDS & names
        state = {KEEPS_STATE} if self._has_reset() else set()
        return keywords | state | {"images", "without_poses", "single_stream"}

    @property
    def samples(self) -> bool:
        return True

    @property
    def wheelbase_m(self) -> float | None:
        return self.wheelbase if self.output == "steering" else None

    def own_times(self, clip: Clip) -> Floats | None:
        if not (self.waypoints or self.rate):
            return None
        rate = self.rate or len(clip.future_times) / clip.future_times[-1]
        return waypoint_times(self.waypoints or int(clip.future_times[-1] * rate + 1e-6) or 1, rate)

    def problems(self) -> list[str]:
        problems = super().problems()
        if not problems and self.fps and KEEPS_STATE not in self.abilities:
            return [
                f"{self.label} has `fps` but no reset(); only a planner with state is replayed."
            ]
        return problems

    def load(self) -> "FunctionPlanner":
        return FunctionPlanner(self.recorded())

    def _has_reset(self) -> bool:
        # Not imported where the source rules it out, since importing may load weights.
        is_plain = self.file and declared_arguments(self.file, self.function_name)
        given_one = rf"\b{self.function_name}\.reset\b".encode()
        if self.file and is_plain and not re.search(given_one, self.file.read_bytes()):
            return False
        if not self.interpreter:
            return bool(loader.reset_of(self.named()))
        remote = self.callable()
        assert isinstance(remote, RemoteFunction)
        try:
            return remote.child.call("has_reset")
        finally:
            remote.close()


class FunctionPlanner:
    def __init__(self, function: RecordedFunction) -> None:
        self._function = function
        self.repeat_check = RepeatCheck()

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return self._function(*arguments, **keywords)

    def reset(self) -> None:
        self._function.record(loader.reset_of(self._function.function))

    def close(self) -> None:
        self._function.close()
