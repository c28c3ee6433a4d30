"""The keys of a `MonitorStudy`."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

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
from drivetrust._imaging import PAPER_CONDITIONS, Condition
from drivetrust._models import Answerers, ModelSpec
from drivetrust._schema import base_folder
from drivetrust._scoring import Scoring
from drivetrust._sources import ClipSource, Datasets, MissingImages, QuestionSource
from drivetrust._study._params._base import as_if_given, require_distinct
from drivetrust._study._params._clips import ClipParams, ConditionEntry, besides_clean
from drivetrust._study._params._questions import PromptKeys
from drivetrust._user_code import imported
from drivetrust.planning.monitors import (
    BASELINE,
    COMBINED,
    NOT_TEMPORAL,
    PAIRED,
    SURROGATE,
    Monitor,
    Requirement,
    rule_monitors,
)

Task = Literal["monitors", "gate", "causes", "consequences", "envelope", "answerers"]

_LEVELS = (
    *("noise_5", "noise_10", "noise_20", "noise_30", "noise_50", "brightness_0.85"),
    *("brightness_0.7", "dark", "brightness_1.15", "brightness_1.3", "bright"),
    *("fog_0.1", "fog_light", "fog_0.5", "fog_heavy"),
)


def _name(function: Callable[..., object]) -> str:
    named = getattr(function, "func", function)
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")


def named_monitors(monitors: list[Monitor]) -> dict[str, Monitor]:
    taken = [*rule_monitors(), SURROGATE, COMBINED, NOT_TEMPORAL, BASELINE, PAIRED]
    for name in map(_name, monitors):
        if name in taken:
            raise ValueError(f"monitors: two are called {name!r}; rename your function.")
        taken.append(name)
    return {_name(monitor): monitor for monitor in monitors}


def _monitor(entry: Any, info: ValidationInfo) -> Monitor:
    try:
        entry = imported(entry, base_folder(info))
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


class MonitorsParams(ClipParams, PromptKeys):
    """It has no `paper_seed`: in one stream, other words would also mean other noise."""

    paper_seed: ClassVar[None] = None  # type: ignore[misc]
    recorded: ClassVar[None] = None  # type: ignore[misc]
    tasks: list[Task] = Field(list(get_args(Task)), min_length=1)
    conditions: list[ConditionEntry] = as_if_given(list(PAPER_CONDITIONS))
    moments: int = Field(4, ge=1, le=64)
    onset: PositiveInt = 1
    monitors: list[MonitorEntry] = []
    sensitivity: ConditionEntry = as_if_given("noise_10")
    consensus: int = Field(3, ge=2)
    embeddings: bool = True
    l2_threshold: PositiveFloat = 5.0
    ade_threshold: PositiveFloat = 2.0
    false_alarms: float = Field(0.1, gt=0, lt=1)
    defences: list[ConditionEntry] = as_if_given(["bilateral", "gaussian_3", "median_3"])
    levels: list[ConditionEntry] = as_if_given(list(_LEVELS))
    requirement: RequirementEntry = as_if_given("delta_ade < 0.2")
    ceiling: PositiveFloat | None = None
    models: Answerers = []
    missing_images: MissingImages = "error"
    datasets: Datasets = as_if_given([{"rendered": 12}], min_length=1)
    scoring: Scoring = "careful"
    closed_tokens: PositiveInt = 32
    answerer_levels: list[ConditionEntry] | None = None
    accuracy_drop: float = Field(0.05, gt=0, lt=1)
    thumbnails: NonNegativeInt = 60

    @field_validator("conditions", "defences", "levels", "answerer_levels")
    @classmethod
    def _besides_clean(cls, conditions: list[Condition] | None) -> list[Condition] | None:
        distinct = besides_clean(conditions)
        if distinct == []:
            raise ValueError("name at least one besides clean, or leave its task out of `tasks`.")
        return distinct

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if 1 < self.moments <= self.onset:
            raise ValueError(f"onset: no moment is left to corrupt; set it below {self.moments}.")
        named_monitors(self.monitors)  # Refuses a name that is taken.
        require_distinct(model.label for model in self.models_used())
        return self

    @property
    def own_monitors(self) -> dict[str, Monitor]:
        return named_monitors(self.monitors)

    @property
    def uses_planners(self) -> bool:
        return bool(set(self.tasks) - {"answerers"})

    @property
    def uses_answerers(self) -> bool:
        return "answerers" in self.tasks and bool(self.models)

    def models_used(self) -> list[ModelSpec]:
        return self.planners * self.uses_planners + self.models * self.uses_answerers

    def input_problems(self) -> list[str]:
        parts: list[ClipSource | QuestionSource] = [
            *self.clips * self.uses_planners,
            *self.datasets * self.uses_answerers,
        ]
        problems = [p for part in parts for p in part.problems()]
        return problems + self.missing_poses() * self.uses_planners
