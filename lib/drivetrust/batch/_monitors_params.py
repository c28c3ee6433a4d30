"""The parameters of the monitors notebook."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    Field,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from drivetrust._errors import UserError
from drivetrust._schema import base_folder
from drivetrust._user_code import import_function, locate
from drivetrust.batch._clip_params import ClipParams, ConditionEntry
from drivetrust.batch._params import require_distinct
from drivetrust.batch._question_params import QuestionParams
from drivetrust.imaging._conditions import CLEAN, PAPER_CONDITIONS, Condition
from drivetrust.models._jobs import ModelSpec
from drivetrust.models._parse import AnswererEntry
from drivetrust.planning.monitors._alarms import BASELINE, COMBINED, PAIRED, SURROGATE
from drivetrust.planning.monitors._envelope import Requirement
from drivetrust.planning.monitors._moment import Monitor
from drivetrust.planning.monitors._rules import rule_monitors

Task = Literal["monitors", "gate", "causes", "consequences", "envelope", "answerers"]

_LEVELS = (
    *("noise_5", "noise_10", "noise_20", "noise_30", "noise_50", "brightness_0.85"),
    *("brightness_0.7", "dark", "brightness_1.15", "brightness_1.3", "bright"),
    *("fog_0.1", "fog_light", "fog_0.5", "fog_heavy"),
)


def _name(function: Callable[..., object]) -> str:
    named = getattr(function, "func", function)
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")


def _monitor(entry: Any, info: ValidationInfo) -> Monitor:
    try:
        if isinstance(entry, str) and entry.startswith("python:"):
            entry = import_function(*locate(entry, base_folder(info)))
    except UserError as error:
        raise ValueError(str(error)) from None
    if not callable(entry):
        raise ValueError(f"{entry!r} is no monitor; give a function, or python:FILE.py:NAME.")
    return entry


def _requirement(entry: Any) -> Requirement:
    try:
        return entry if isinstance(entry, Requirement) else Requirement.parse(str(entry))
    except UserError as error:
        raise ValueError(str(error)) from None


MonitorEntry = Annotated[Monitor, PlainValidator(_monitor), PlainSerializer(_name)]
RequirementEntry = Annotated[Requirement, PlainValidator(_requirement), PlainSerializer(str)]


def _parsed(default: object) -> Any:
    return Field(default, validate_default=True)


class MonitorsParams(ClipParams, QuestionParams):
    tasks: list[Task] = Field(list(get_args(Task)), min_length=1)
    conditions: list[ConditionEntry] = _parsed(list(PAPER_CONDITIONS))
    moments: int = Field(4, ge=1, le=64)
    onset: PositiveInt = 1
    monitors: list[MonitorEntry] = []
    probe: ConditionEntry = _parsed("noise_10")
    consensus: int = Field(3, ge=2)
    embeddings: bool = True
    threshold: PositiveFloat = 5.0
    harm: PositiveFloat = 2.0
    false_alarms: float = Field(0.1, gt=0, lt=1)
    filters: list[ConditionEntry] = _parsed(["bilateral", "gaussian_3", "median_3"])
    levels: list[ConditionEntry] = _parsed(list(_LEVELS))
    requirement: RequirementEntry = _parsed("delta_ade < 0.2")
    ceiling: PositiveFloat | None = None
    models: list[AnswererEntry] = []
    answerer_levels: list[ConditionEntry] | None = None
    accuracy_drop: float = Field(0.05, gt=0, lt=1)
    thumbnails: NonNegativeInt = 60

    @field_validator("planners", "clips", "models", "datasets")
    @classmethod
    def _distinct(cls, entries: list[Any]) -> list[Any]:
        require_distinct(entry.label for entry in entries)
        return entries

    @field_validator("conditions", "filters", "levels", "answerer_levels")
    @classmethod
    def _besides_clean(cls, conditions: list[Condition] | None) -> list[Condition] | None:
        if conditions is None:
            return None
        distinct = [one for one in dict.fromkeys(conditions) if one.name != CLEAN]
        if not distinct:
            raise ValueError("name at least one besides clean, or leave its task out of `tasks`.")
        if len({one.name for one in distinct}) < len(distinct):
            raise ValueError("two functions have the same name; give each its own.")
        return distinct

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if 1 < self.moments <= self.onset:
            raise ValueError(f"onset: no moment is left to corrupt; set it below {self.moments}.")
        names = [*rule_monitors(), SURROGATE, COMBINED, BASELINE, PAIRED]
        for name in map(_name, self.monitors):
            if name in names:
                raise ValueError(f"monitors: two are called {name!r}; rename your function.")
            names.append(name)
        require_distinct(model.label for model in self.models_used())
        return self

    @property
    def own_monitors(self) -> dict[str, Monitor]:
        return {_name(monitor): monitor for monitor in self.monitors}

    @property
    def uses_planners(self) -> bool:
        return bool(set(self.tasks) - {"answerers"})

    @property
    def uses_answerers(self) -> bool:
        return "answerers" in self.tasks and bool(self.models)

    def models_used(self) -> list[ModelSpec]:
        return self.planners * self.uses_planners + self.models * self.uses_answerers

    def problems(self) -> list[str]:
        sources = [*self.clips * self.uses_planners, *self.datasets * self.uses_answerers]
        problems = [p for part in [*self.models_used(), *sources] for p in part.problems()]  # type: ignore[attr-defined]
        return problems + self.missing_poses() * self.uses_planners
