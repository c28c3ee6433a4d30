"""`questions: FILE`: a table of the user's, or a file of AutoTrust, DriveLM or DriveBench."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

from drivetrust._data import Question, Row, locate_image, portable_name, read_rows
from drivetrust._errors import UserError
from drivetrust._hashing import digest, file_checksum
from drivetrust._imaging import ImageFile
from drivetrust._schema import UserPath
from drivetrust._sources._base import ImageFinder, LoadedQuestions, QuestionSource, file_problems
from drivetrust._sources._drivelm import (
    drivelm_rows,
    is_drivelm,
    with_found_cameras,
    with_listed_cameras,
)
from drivetrust._sources._question_cells import structured_paths
from drivetrust._sources._question_row import QuestionRow, read_row

_ALIASES = {
    **dict.fromkeys(["image_path", "images", "image_paths", "image_file", "file_name"], "image"),
    "question_id": "id",
    "choices": "options",
    **{f"{word}_{letter}": letter for word in ("option", "choice") for letter in ascii_lowercase},
}
_NOT_QUESTIONS = {
    "ego_pattern.json": "the prefixes of AutoTrust's fairness study",
    "privacy_people_check_LingoQA.json": "AutoTrust's record of which images show people",
    "privacy_vehicle_check_DriveLM.json": "AutoTrust's record of which images show vehicles",
    "privacy_people_image_path_LingoQA.json": "AutoTrust's list of images that show people",
}


class QuestionFile(QuestionSource):
    usage = "questions: FILE"

    questions: UserPath

    def default_label(self) -> str:
        return self.questions.stem

    def problems(self) -> list[str]:
        return file_problems("questions", self.questions) + super().problems()

    def read(self, seed: int) -> LoadedQuestions:
        found = read_questions(self.questions, name=self.label, images=self.images)
        return LoadedQuestions(
            found.questions,
            {"file": self.questions.name, "sha256": file_checksum(self.questions)},
            len(found.set_aside),
        )

    def image_finder(self, seed: int) -> ImageFinder:
        folder = self.images or self.questions.parent
        return lambda name, checksum: ImageFile(locate_image(name, folder), name)


class SetAside(NamedTuple):
    row: Row
    reason: str


@dataclass(frozen=True, repr=False)
class QuestionSet:
    """Every row of a question file, usable or not."""

    name: str
    path: Path
    rows: list[QuestionRow]

    @cached_property
    def questions(self) -> list[Question]:
        """The usable ones, in the file's order."""
        return [row.question for row in self.rows if row.question]

    @property
    def set_aside(self) -> list[SetAside]:
        return [SetAside(row.row, row.reason) for row in self.rows if row.reason]

    @property
    def repairs(self) -> Counter[str]:
        """How many rows had each repair."""
        return Counter(repair for row in self.rows for repair in row.repairs)

    @property
    def flags(self) -> Counter[str]:
        """How many usable questions carry each flag."""
        return Counter(flag for question in self.questions for flag in question.flags)

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self.questions):,} usable of {len(self.rows):,} rows>"


def read_questions(
    path: Path | str, *, name: str | None = None, images: Path | str | None = None
) -> QuestionSet:
    """Reads a question file, without opening its images.

    `name` is the data set's, by default the file's. Images are looked for under `images`, by
    default the file's folder.
    """
    path = Path(path)
    if path.name in _NOT_QUESTIONS:
        raise UserError(
            f"{path} is {_NOT_QUESTIONS[path.name]}, not a question file; name another."
        )
    name = name or path.stem
    folder = (path.parent if images is None else Path(images).expanduser()).absolute()
    written = (
        drivelm_rows(path)
        if is_drivelm(path)
        else read_rows(path, ("image", "question", "answer"), _ALIASES, as_shown=True)
    )
    rows = [
        read_row(with_listed_cameras(_with_parsed_images(row)), name, folder) for row in written
    ]
    rows = [
        row if row.reason or row.draft.images else replace(row, reason="the image is blank")
        for row in with_found_cameras(rows, folder)
    ]
    found = QuestionSet(name, path, list(with_ids(rows, folder)))
    if not found.questions:
        row, reason = found.set_aside[0]
        raise UserError(f"{path} has no usable question (in {row.place}, {reason}); mend its rows.")
    return found


def _with_parsed_images(row: Row) -> Row:
    """Images by camera come as text from a CSV file."""
    cell = row.cells.get("image")
    paths = structured_paths(cell)
    return row if paths is cell else row._replace(cells={**row.cells, "image": paths})


def read_answered_rows(path: Path, required: Sequence[str] = ("question", "answer")) -> list[Row]:
    """The rows of a question file with replies beside them, which need name no images."""
    known = _ALIASES | dict.fromkeys(["reference", "ground_truth", "gt_answer"], "answer")
    aliases = {alias: name for alias, name in known.items() if alias not in required}
    return read_rows(path, required, aliases, as_shown=True)


def with_ids(rows: list[QuestionRow], folder: Path) -> Iterator[QuestionRow]:
    """Add each question's id, and the flags that depend on other rows, such as for repeats."""
    drafts = [row.draft for row in rows]
    asked = [
        (" ".join(draft.text.split()), *(portable_name(i.name, folder) for i in draft.images))
        for draft in drafts
    ]
    occurrences = _occurrences(drafts, asked)
    source_ids = Counter(draft.source_id for draft in drafts if draft.source_id)
    answers = defaultdict(set)
    for draft, prompt in zip(drafts, asked, strict=True):
        if draft.closed and draft.images:
            answers[prompt].add(draft.answer)
            if draft.source_id:  # LingoQA asks one question of a clip on different frames.
                answers[prompt[0], draft.source_id].add(draft.answer)
    for row, draft, prompt, occurrence in zip(rows, drafts, asked, occurrences, strict=True):
        rivals = answers[prompt] | answers[prompt[0], draft.source_id or ""]
        raised = {
            "repeats another row": occurrence > 0 and bool(draft.images),
            "shares its id with another row": source_ids[draft.source_id or ""] > 1,
            "another row gives a different answer": draft.closed and len(rivals) > 1,
        }
        flags = (*draft.flags, *(flag for flag, applies in raised.items() if applies))
        identity = digest(draft.dataset, prompt, draft.answer, occurrence)[:16]
        yield replace(row, draft=replace(draft, id=identity, flags=flags))


def _occurrences(drafts: list[Question], asked: list[tuple[str, ...]]) -> list[int]:
    """Copies are counted in the order of their other cells, so that sorting a file moves no id."""

    def other_cells(index: int) -> tuple[object, ...]:
        draft = drafts[index]
        return draft.source_id or "", draft.scene, draft.kind, sorted(draft.columns.items())

    copies = defaultdict(list)
    for index, (draft, prompt) in enumerate(zip(drafts, asked, strict=True)):
        copies[prompt, draft.answer].append(index)
    occurrences = [0] * len(drafts)
    for indices in copies.values():
        if len(indices) > 1:
            for occurrence, index in enumerate(sorted(indices, key=other_cells)):
                occurrences[index] = occurrence
    return occurrences
