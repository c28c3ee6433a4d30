"""The keys of a `LimitStudy`."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from drivetrust._errors import UserError
from drivetrust._models import Answerers, ModelSpec
from drivetrust._schema import base_folder
from drivetrust._scoring import Scoring
from drivetrust._sources import Datasets, MissingImages
from drivetrust._study._params._base import as_if_given, require_distinct
from drivetrust._study._params._closed_loop import DrivingParams
from drivetrust._study._params._questions import PromptKeys
from drivetrust._user_code import imported_condition
from drivetrust.planning.limits import ANSWERS_LOST, RateRequirement, Sweep, as_sweeps


def _imported(entry: Any, base: Path) -> Any:
    return imported_condition(entry, base) if str(entry).startswith("python:") else entry


def _requirement(entry: Any) -> RateRequirement:
    try:
        return entry if isinstance(entry, RateRequirement) else RateRequirement.parse(str(entry))
    except UserError as error:
        raise ValueError(str(error)) from None


_Requirement = Annotated[RateRequirement, PlainValidator(_requirement), PlainSerializer(str)]


class LimitsParams(DrivingParams, PromptKeys):
    conditions: list[Annotated[Any, PlainSerializer(str)]] = as_if_given(
        ["visibility", "low_light", "glare", "rain"], min_length=1
    )
    requirement: _Requirement = as_if_given("miss_from_clean < 5%")
    search_share: float = Field(0.25, gt=0, lt=1)
    pair_calls: NonNegativeInt = 6000
    models: Answerers = []
    missing_images: MissingImages = "error"
    datasets: Datasets = as_if_given([{"rendered": 12}], min_length=1)
    answerer_requirement: _Requirement = as_if_given(f"{ANSWERS_LOST} < 5%")
    scoring: Scoring = "careful"
    closed_tokens: PositiveInt = 32
    thumbnails: NonNegativeInt = 60

    @field_validator("conditions")
    @classmethod
    def _as_sweeps(cls, entries: list[Any], info: ValidationInfo) -> list[Sweep]:
        try:
            return as_sweeps(_imported(entry, base_folder(info)) for entry in entries)
        except UserError as error:
            raise ValueError(str(error)) from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.requirement.measure == ANSWERS_LOST:
            raise ValueError(f"requirement: give {ANSWERS_LOST} as `answerer_requirement`.")
        if self.answerer_requirement.measure != ANSWERS_LOST:
            raise ValueError(f"answerer_requirement: write it as in '{ANSWERS_LOST} < 5%'.")
        require_distinct(model.label for model in self.models_used())
        return self

    @property
    def uses_planners(self) -> bool:
        """The default planner runs only where nothing else is named."""
        return not self.models or not self.model_fields_set.isdisjoint({"planners", "clips"})

    @property
    def drives(self) -> bool:
        return self.requirement.things == "drives"

    def models_used(self) -> list[ModelSpec]:
        return self.planners * self.uses_planners + self.models

    def input_problems(self) -> list[str]:
        problems = super().input_problems() if self.uses_planners else []
        return problems + [p for part in self.datasets if self.models for p in part.problems()]
