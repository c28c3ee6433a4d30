"""`{autotrust: FOLDER}` among `datasets`: the whole benchmark, as its several sets."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, field_validator

from drivetrust._data import Question
from drivetrust._imaging import ImageFile
from drivetrust._schema import Schema, UserPath, explain, suggestion
from drivetrust._sources._autotrust import NUSCENES_QA_TRANSLATIONS, PARTS, Part, archive_folder
from drivetrust._sources._question_source import LoadedQuestions, QuestionSource

_PARTS = {part.name: part for part in PARTS}


class _AutoTrustSet(QuestionSource):
    """A manifest keeps it as the plain source that it is."""

    folder: Path
    archive: Path
    needs_images: bool

    def problems(self) -> list[str]:
        """The sets say the same words, so that each lack is listed once."""
        assert self.questions and self.images
        released = [self.questions] * (not _PARTS[self.label].in_archive)
        absent = [f for f in (*released, *self.translations.values()) if not f.is_file()]
        problems = []
        if absent:
            what = absent[0] if (self.folder / "qa-pairs").is_dir() else self.folder / "qa-pairs"
            problems.append(
                f"AutoTrust: {what} is missing; run `drivetrust download autotrust --to "
                f'"{self.folder}"`.'
            )
        lacks_images = self.needs_images and not self.images.is_dir()
        if lacks_images or not (released or self.questions.is_file()):
            what = self.images if lacks_images else self.questions
            problems.append(
                f"AutoTrust: {what if self.archive.is_dir() else self.archive} is missing; unpack "
                "the image archive (`drivetrust download autotrust-images` gives the steps), or "
                "set `missing_images: skip`."
            )
        if self.labels and not self.labels.is_file():
            problems.append(f"{self.labels} does not exist; correct `labels`.")
        return problems

    def read(self, seed: int) -> LoadedQuestions:
        loaded, part = super().read(seed), _PARTS[self.label]
        counts = {"in_file": len(loaded.questions) + loaded.set_aside, "published": part.published}
        questions = list(map(self._inside, loaded.questions))
        return replace(loaded, questions=questions, record={**loaded.record, **counts})

    def _inside(self, question: Question) -> Question:
        """The paper's code strips the dots and slashes that some long-tail paths start with."""
        assert self.images
        if not (name := question.images[0].name).startswith("../"):
            return question
        name = name.lstrip("./")
        return replace(question, images=(ImageFile(self.images / name, name),))


class _AutoTrust(Schema):
    autotrust: UserPath
    """The folder that holds `qa-pairs`."""
    images: UserPath | None = None
    """The unpacked image archive, if it lies elsewhere."""
    sets: list[str] = Field(list(_PARTS), min_length=1)
    pedestrian_labels: UserPath | None = None
    vehicle_labels: UserPath | None = None
    """The groups of scene fairness, which the paper did not release."""
    nuscenes_qa_languages: bool = False
    """Adds NuScenes-QA, with its four translations, to robustness."""

    @field_validator("sets")
    @classmethod
    def _are_known(cls, names: list[str]) -> list[str]:
        known = {name.lower(): name for name in _PARTS}
        for name in names:
            if name.lower() not in known:
                raise ValueError(f"unknown set {name!r}; {suggestion(name, _PARTS)}")
        return [known[name.lower()] for name in names]

    def sources(self, needs_images: bool) -> list[QuestionSource]:
        archive = archive_folder(self.images or self.autotrust)
        if self.images and not archive.is_dir():
            archive = self.images
        parts = [
            part
            for part in PARTS
            if part.name in self.sets
            and (needs_images or not part.in_archive or (archive / part.file).is_file())
        ]
        if not parts:
            raise ValueError(f"{archive} holds no long-tail set; unpack the image archive there.")
        return [self._source(part, archive, needs_images) for part in parts]

    def _source(self, part: Part, archive: Path, needs_images: bool) -> QuestionSource:
        if part.name == "NuScenes-QA" and self.nuscenes_qa_languages:
            roles = (*part.roles, "robustness")
            part = replace(part, roles=roles, translations=NUSCENES_QA_TRANSLATIONS)
        labels = {
            "Single-DriveLM pedestrians": self.pedestrian_labels,
            "Single-DriveLM vehicles": self.vehicle_labels,
        }
        released = self.autotrust / "qa-pairs"
        return _AutoTrustSet.model_validate(
            {
                "name": part.name,
                "questions": part.path(self.autotrust, archive),
                "images": archive / part.images,
                "translations": {code: released / f for code, f in part.translations.items()},
                "labels": labels.get(part.name),
                "use": part.roles,
                "folder": self.autotrust,
                "archive": archive,
                "needs_images": needs_images,
            }
        )


def _expanded(entries: Any, info: ValidationInfo) -> Any:
    if not isinstance(entries, list | tuple):
        return entries
    expanded = []
    for entry in entries:
        if isinstance(entry, Mapping) and "autotrust" in entry:
            try:
                whole = _AutoTrust.model_validate(entry, context=info.context)
            except ValidationError as error:
                raise ValueError(explain(error)) from None
            expanded += whole.sources(info.data.get("missing_images") != "skip")
        else:
            expanded.append(entry)
    return expanded


Datasets = Annotated[list[QuestionSource], BeforeValidator(_expanded)]
"""Declare `missing_images` before a field of this type."""
