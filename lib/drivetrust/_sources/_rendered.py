"""`rendered: COUNT`: questions and clips from the rendered world, which needs no download."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import PositiveInt

from drivetrust._data import Clip, Question, Size, Surroundings
from drivetrust._sources._base import ClipSource, LoadedQuestions, QuestionSource, as_translations
from drivetrust._world import (
    LANGUAGES,
    MOMENT_INTERVAL,
    rendered_surroundings,
    world_clips,
    world_questions,
)


class RenderedQuestions(QuestionSource):
    usage = "rendered: SCENES"

    rendered: PositiveInt

    def read(self, seed: int) -> LoadedQuestions:
        questions = world_questions(self.rendered, seed, name=self.label)
        return LoadedQuestions(questions, {"rendered": self.rendered})

    def translate(self, questions: list[Question], language: str, seed: int) -> dict[str, Question]:
        if language not in LANGUAGES:
            return super().translate(questions, language, seed)
        translated = world_questions(self.rendered, seed, name=self.label, language=language)
        return as_translations(questions, translated, self.label)


class RenderedClips(ClipSource):
    """Episodes that are held out from the reference planner's training."""

    usage = "rendered: EPISODES"

    rendered: PositiveInt
    moments: PositiveInt = 1
    """How many consecutive clips each episode gives."""

    def read(self, seed: int) -> list[Clip]:
        size: dict[str, Any] = {"size": self.size} if self.size else {}
        return world_clips(self.rendered, seed, name=self.label, moments=self.moments, **size)

    @property
    def interval(self) -> float:
        return MOMENT_INTERVAL

    def consecutive_clips(self, seed: int, count: int) -> list[Clip]:
        longer = self.model_copy(update={"moments": max(self.moments, count)})
        return self.at_size(longer.read(seed))

    def at_size(self, clips: list[Clip], originals: Mapping[str, Size] | None = None) -> list[Clip]:
        return self._clips_with_depth(clips)  # They are rendered at that size.

    def surroundings(self, clips: Sequence[Clip]) -> dict[str, Surroundings]:
        return {clip.id: around for clip in clips if (around := rendered_surroundings(clip))}

    def record(self, clips: Sequence[Clip]) -> dict[str, object]:
        return {"rendered": True}
