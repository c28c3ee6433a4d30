"""The keys of the studies that ask questions, and of the one that builds them."""

from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from drivetrust._data import Kind
from drivetrust._models import AnswererEntry, ModelSpec
from drivetrust._schema import UserPath
from drivetrust._scoring import Scoring
from drivetrust._sources import Datasets, MissingImages, QuestionSource, question_source
from drivetrust._stats import MARGIN
from drivetrust._study._params._base import (
    Limit,
    Margin,
    ModelParams,
    as_if_given,
    require_distinct,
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


class QuestionParams(ModelParams):
    models: list[AnswererEntry] = as_if_given([_SMALL_MODEL], min_length=1)
    missing_images: MissingImages = "error"
    datasets: Datasets = as_if_given([{"rendered": 12}], min_length=1)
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


_FOLDERS_AND_FILES = ("nuscenes", "video", "images", "captions")


class BuildParams(ModelParams):
    nuscenes: UserPath | None = None
    version: str | None = None
    cameras: list[str] = Field(["CAM_FRONT"], min_length=1)
    scenes: list[str] = []
    nuscenes_qa: list[UserPath] = []
    video: UserPath | None = None
    every: PositiveFloat = 2.0
    images: UserPath | None = None
    captions: UserPath | None = None
    missing_images: MissingImages = "error"
    existing: Datasets = []
    front_only: bool = True
    make_closed: bool = True
    writer: AnswererEntry | None = None
    writer_tokens: PositiveInt = 256
    frame_limit: Limit = 24
    kinds: list[Kind] = Field(["yes_no", "choice", "open"], min_length=1)
    languages: list[Annotated[str, Field(pattern=r"^\w[\w -]{0,40}$")]] = []
    limit: Limit = None

    @model_validator(mode="after")
    def _have_what_they_need(self) -> Self:
        require_distinct(source.label for source in self.existing)
        for key in ("video", "images", "captions", "languages"):
            if getattr(self, key) and not self.writer:
                raise ValueError(f"`{key}` needs a model to write; name one as `writer`.")
        if self.nuscenes_qa and not self.nuscenes:
            raise ValueError("`nuscenes_qa` names no images; add `nuscenes: FOLDER`.")
        return self

    @property
    def sources(self) -> list[QuestionSource]:
        """`existing`; or rendered scenes, if there is nothing else to start from."""
        is_given = self.existing or any(getattr(self, key) for key in _FOLDERS_AND_FILES)
        return self.existing if is_given else [question_source({"rendered": 8})]

    def input_problems(self) -> list[str]:
        paths = [(key, getattr(self, key)) for key in _FOLDERS_AND_FILES]
        paths += [("nuscenes_qa", path) for path in self.nuscenes_qa]
        absent = [(key, path) for key, path in paths if path and not path.exists()]
        return [
            *(f"{path} does not exist; correct `{key}`." for key, path in absent),
            *(problem for source in self.existing for problem in source.problems()),
        ]
