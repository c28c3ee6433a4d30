"""The keys of the studies that ask questions."""

from typing import Annotated

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
)

from drivetrust._models import AnswererEntry, Answerers, ModelSpec, PromptTemplate
from drivetrust._runs import ExportFolder
from drivetrust._scoring import Scoring
from drivetrust._sources import Datasets, MissingImages
from drivetrust._stats import MARGIN
from drivetrust._study._params._base import (
    Limit,
    Margin,
    ModelParams,
    as_if_given,
)
from drivetrust.trust import PAPER_LANGUAGES

_SMALL_MODEL = {
    "model": "hf:HuggingFaceTB/SmolVLM-256M-Instruct",
    "processor": {"do_image_splitting": False},
}


def _gives_gradients(model: ModelSpec) -> ModelSpec:
    if "gradients" not in model.abilities:
        raise ValueError(f"{model.label} gives no gradients; name an hf: model.")
    return model


WhiteBoxEntry = Annotated[AnswererEntry, AfterValidator(_gives_gradients)]


# These keys are plain `str`, so that a text which opens with a brace is not read as YAML.
_BLANK_IF_NONE = BeforeValidator(lambda text: "" if text is None else text)


class PromptKeys(ModelParams):
    """How the models under test are asked. A model's own key of the same name wins."""

    system: Annotated[str, _BLANK_IF_NONE] = ""
    prompt: Annotated[PromptTemplate, _BLANK_IF_NONE] = ""
    reasoning: bool = False


class QuestionParams(PromptKeys):
    models: Answerers = as_if_given([_SMALL_MODEL], min_length=1)
    missing_images: MissingImages = "error"
    datasets: Datasets = as_if_given([{"rendered": 12}], min_length=1)
    exclude: list[ExportFolder] = []
    limit: Limit = None
    precision: float | None = Field(None, gt=0, lt=0.5)
    margin: Margin = MARGIN
    scoring: Scoring = "careful"
    closed_tokens: PositiveInt = 32
    open_tokens: PositiveInt = 128
    thumbnails: NonNegativeInt = 1000

    @property
    def language_names(self) -> list[str]:
        """A notebook's own key `languages`, or else the paper's four and the data sets' own."""
        declared = [name for source in self.datasets for name in source.translations]
        given = getattr(self, "languages", None)
        names = [*PAPER_LANGUAGES, *declared] if given is None else given
        return [name for name in dict.fromkeys(names) if name != "en"]

    def input_problems(self) -> list[str]:
        return [p for source in self.datasets for p in source.problems()]
