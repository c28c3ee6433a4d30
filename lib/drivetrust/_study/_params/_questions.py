"""The parameters of the notebooks that ask questions."""

from pydantic import Field, NonNegativeInt, PositiveInt

from drivetrust._models import AnswererEntry
from drivetrust._scoring import Scoring
from drivetrust._sources import Datasets, MissingImages
from drivetrust._study._params._base import Limit, ModelParams, as_if_given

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
