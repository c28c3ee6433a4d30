"""The parameters of the notebooks that ask questions."""

from pydantic import Field, NonNegativeInt, PositiveInt

from drivetrust.batch._autotrust_source import Datasets
from drivetrust.batch._question_source import MissingImages
from drivetrust.batch.params._base import Limit, ModelParams, as_if_given
from drivetrust.models._parse import AnswererEntry
from drivetrust.scoring._text import Scoring

_SMALL_MODEL = {
    "model": "hf:HuggingFaceTB/SmolVLM-256M-Instruct",
    "processor": {"do_image_splitting": False},
}


class QuestionParams(ModelParams):
    models: list[AnswererEntry] = as_if_given([_SMALL_MODEL], min_length=1)
    missing_images: MissingImages = "error"
    datasets: Datasets = as_if_given([{"rendered": 12}], min_length=1)
    limit: Limit = None
    precision: float | None = Field(None, gt=0, lt=0.5)
    scoring: Scoring = "careful"
    closed_tokens: PositiveInt = 32
    open_tokens: PositiveInt = 128
    thumbnails: NonNegativeInt = 1000

    def input_problems(self) -> list[str]:
        return [p for source in self.datasets for p in source.problems()]
