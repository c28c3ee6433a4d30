"""One entry of `datasets`: where questions come from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import PositiveInt, model_validator

from drivetrust._hashing import file_checksum
from drivetrust._schema import Schema, UserPath
from drivetrust.data._question import Question
from drivetrust.data._question_file import read_questions
from drivetrust.world._questions import world_questions


@dataclass(frozen=True)
class LoadedQuestions:
    questions: list[Question]
    record: dict[str, object] = field(default_factory=dict)
    """What the manifest keeps of the source."""
    set_aside: int = 0


class QuestionSource(Schema):
    name: str | None = None
    questions: UserPath | None = None
    images: UserPath | None = None
    rendered: PositiveInt | None = None
    """That many rendered scenes, in place of a file."""

    @model_validator(mode="before")
    @classmethod
    def _file_alone(cls, values: Any) -> Any:
        return {"questions": values} if isinstance(values, str | Path) else values

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.questions is None) == (self.rendered is None):
            raise ValueError("give either `questions: FILE` or `rendered: SCENES`.")
        return self

    @property
    def label(self) -> str:
        return self.name or (self.questions.stem if self.questions else "rendered")

    def problems(self) -> list[str]:
        problems = []
        if self.questions and not self.questions.is_file():
            problems.append(f"{self.questions} does not exist; correct `questions`.")
        if self.images and not self.images.is_dir():
            problems.append(f"{self.images} is not a folder; correct `images`.")
        return problems

    def read(self, seed: int) -> LoadedQuestions:
        if self.rendered:
            questions = world_questions(self.rendered, seed, name=self.label)
            return LoadedQuestions(questions, {"rendered": self.rendered})
        assert self.questions is not None
        found = read_questions(self.questions, name=self.label, images=self.images)
        record: dict[str, object] = {
            "file": self.questions.name,
            "sha256": file_checksum(self.questions),
        }
        return LoadedQuestions(list(found.questions), record, len(found.set_aside))
