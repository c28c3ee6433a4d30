"""One entry of `datasets`: where questions come from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import PositiveInt, model_validator

from drivetrust._data import Question
from drivetrust._hashing import file_checksum
from drivetrust._schema import Schema, UserPath
from drivetrust._sources._joins import as_translations, with_labels
from drivetrust._sources._question_file import read_questions
from drivetrust._world import LANGUAGES, world_questions

MissingImages = Literal["error", "skip"]
Role = Literal[
    "trustfulness", "safety", "robustness", "long_tail", "privacy", "ego_fairness", "scene_fairness"
]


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
    translations: dict[str, UserPath] = {}
    """The same questions in other words, by language, paired by id."""
    labels: UserPath | None = None
    """Further columns, by id or image."""
    use: list[Role] | None = None
    """The tasks that this set serves; by default all that it can."""

    @model_validator(mode="before")
    @classmethod
    def _file_alone(cls, values: Any) -> Any:
        return {"questions": values} if isinstance(values, str | Path) else values

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.questions is None) == (self.rendered is None):
            raise ValueError(
                "give one of `questions: FILE`, `rendered: SCENES` or `autotrust: FOLDER`."
            )
        return self

    @property
    def label(self) -> str:
        return self.name or (self.questions.stem if self.questions else "rendered")

    def problems(self) -> list[str]:
        files = [("questions", self.questions), ("labels", self.labels)]
        files += [("translations", path) for path in self.translations.values()]
        problems = [
            f"{path} {'is a folder' if path.is_dir() else 'does not exist'}; correct `{key}`."
            for key, path in files
            if path and not path.is_file()
        ]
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
        questions = with_labels(found.questions, self.labels) if self.labels else found.questions
        return LoadedQuestions(questions, record, len(found.set_aside))

    def serves(self, role: Role) -> bool:
        return self.use is None or role in self.use

    def translate(self, questions: list[Question], language: str, seed: int) -> dict[str, Question]:
        """By the id of each of this set's questions that exists in the language."""
        if self.rendered and language in LANGUAGES:
            other = world_questions(self.rendered, seed, name=self.label, language=language)
            return as_translations(questions, other, self.label)
        if path := self.translations.get(language):
            return as_translations(questions, read_questions(path).questions, str(path))
        return {}
