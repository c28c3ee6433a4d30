"""The keys of the study that builds questions."""

import re
from typing import Annotated, Self

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from drivetrust._data import Kind
from drivetrust._models import PROMPT_KEYS, AnswererEntry
from drivetrust._schema import UserPath
from drivetrust._sources import Datasets, MissingImages, QuestionSource, question_source
from drivetrust._study._params._base import (
    Limit,
    ModelParams,
    require_distinct,
)

_FOLDERS_AND_FILES = ("nuscenes", "boxes", "video", "images", "captions")


class BuildParams(ModelParams):
    nuscenes: UserPath | None = None
    version: str | None = None
    cameras: list[str] = Field(["CAM_FRONT"], min_length=1)
    scenes: list[str] = []
    nuscenes_qa: list[UserPath] = []
    boxes: UserPath | None = None
    categories: list[str | dict[str, str]] = []
    min_box_height: PositiveFloat = 0.07
    scene_pattern: str = ""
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

    @field_validator("scene_pattern")
    @classmethod
    def _is_a_pattern(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"{pattern!r} is no regular expression ({error}); mend it.") from None
        return pattern

    @model_validator(mode="after")
    def _have_what_they_need(self) -> Self:
        require_distinct(source.label for source in self.existing)
        for key in ("categories", "scene_pattern"):
            if getattr(self, key) and not self.boxes:
                raise ValueError(f"`{key}` is for a file of 2D boxes; name one as `boxes`.")
        for key in ("video", "captions", "languages"):
            if getattr(self, key) and not self.writer:
                raise ValueError(f"`{key}` needs a model to write; name one as `writer`.")
        if self.images and not (self.writer or self.boxes):
            raise ValueError(
                "`images` needs a model to write; name one as `writer`, or give their `boxes`."
            )
        for key in PROMPT_KEYS:
            if getattr(self.writer, key, None):
                raise ValueError(f"the `writer` has prompts of its own; remove its `{key}`.")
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
