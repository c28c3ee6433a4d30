"""The parameters of the notebooks that ask questions."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from drivetrust.batch._autotrust_source import Datasets
from drivetrust.batch._datasets import QuestionSource
from drivetrust.batch._params import Limit, ModelParams, require_distinct
from drivetrust.models._jobs import ModelSpec
from drivetrust.models._parse import AnswererEntry
from drivetrust.scoring._outcomes import Scoring

_SMALL_MODEL = {
    "model": "hf:HuggingFaceTB/SmolVLM-256M-Instruct",
    "processor": {"do_image_splitting": False},
}


class QuestionParams(ModelParams):
    models: list[AnswererEntry] = Field([_SMALL_MODEL], min_length=1, validate_default=True)
    missing_images: Literal["error", "skip"] = "error"
    datasets: Datasets = Field([{"rendered": 12}], min_length=1, validate_default=True)
    limit: Limit = None
    precision: float | None = Field(None, gt=0, lt=0.5)
    scoring: Scoring = "careful"
    closed_tokens: PositiveInt = 32
    open_tokens: PositiveInt = 128
    thumbnails: NonNegativeInt = 1000

    @field_validator("models", "datasets")
    @classmethod
    def _distinct(
        cls, entries: list[ModelSpec | QuestionSource]
    ) -> list[ModelSpec | QuestionSource]:
        require_distinct(entry.label for entry in entries)
        return entries

    def problems(self) -> list[str]:
        return super().problems() + [p for source in self.datasets for p in source.problems()]
