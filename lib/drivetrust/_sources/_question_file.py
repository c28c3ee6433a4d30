"""`questions: FILE`: a table of the user's, or a file of AutoTrust, DriveLM or DriveBench."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import (
    PositiveInt,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_serializer,
    field_validator,
)

from drivetrust._data import (
    VIDEO_FRAMES,
    Columns,
    Question,
    Row,
    TableInMemory,
    copy_named,
    file_named,
    find_shards,
    is_table,
    partition_cells,
    portable_name,
    read_table,
    table_name,
)
from drivetrust._errors import UserError
from drivetrust._hashing import digest, file_checksum
from drivetrust._imaging import ImageSource
from drivetrust._schema import UserPath, base_folder
from drivetrust._sources._base import (
    IN_MEMORY,
    ImageFinder,
    LoadedQuestions,
    QuestionSource,
    finder_among,
)
from drivetrust._sources._conversations import conversation_rows
from drivetrust._sources._drivelm import drivelm_rows, is_drivelm, with_found_cameras
from drivetrust._sources._question_columns import ALIASES, ColumnMapping, ColumnNames
from drivetrust._sources._question_images import (
    RowReader,
    with_distinct_names,
    with_parsed_pictures,
)
from drivetrust._sources._question_row import QuestionRow

_ROWS_NAMED = 3
_NOT_QUESTIONS = {
    "ego_pattern.json": "the prefixes of AutoTrust's fairness study",
    "privacy_people_check_LingoQA.json": "AutoTrust's record of which images show people",
    "privacy_vehicle_check_DriveLM.json": "AutoTrust's record of which images show vehicles",
    "privacy_people_image_path_LingoQA.json": "AutoTrust's list of images that show people",
}


class QuestionFile(QuestionSource):
    usage = "questions: FILE"

    questions: UserPath
    """A file, a folder or a pattern. A table in memory is held as a `TableInMemory`."""
    columns: ColumnNames = {}
    split: str | None = None
    video_frames: PositiveInt = VIDEO_FRAMES

    @field_validator("questions", mode="wrap")
    @classmethod
    def _may_be_in_memory(
        cls, given: Any, as_path: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        if isinstance(given, str) and given.startswith(IN_MEMORY):
            return given  # All that a manifest keeps of it.
        is_records = isinstance(given, list) and all(isinstance(row, Mapping) for row in given)
        if is_records or is_table(given):
            return TableInMemory(given, base_folder(info))
        if not isinstance(given, str | os.PathLike):
            raise ValueError(
                f"is a {type(given).__name__}; give a path, a pandas DataFrame, a "
                "datasets.Dataset or a list of rows."
            )
        return as_path(given)

    @field_serializer("questions")
    def _describe(self, given: Any) -> Any:
        return f"{IN_MEMORY}{given!r}" if isinstance(given, TableInMemory) else given

    # A description in a manifest could give neither of these again.
    @field_serializer("name")
    def _as_labelled(self, name: str | None) -> str | None:
        return self.label if self._in_memory else name

    @field_serializer("images")
    def _as_found(self, images: Path | None) -> Path | None:
        return images or (self._in_memory.folder if self._in_memory else None)

    def default_label(self) -> str:
        if isinstance(self.questions, Path):
            name = table_name(self.questions)
        else:
            name = (self._in_memory and self._in_memory.name) or "own"
        return f"{name}_{self.split.replace('/', '_')}" if self.split else name

    @property
    def has_own_name(self) -> bool:
        return bool(self.name) or not self._in_memory

    def problems(self) -> list[str]:
        try:
            self._require_table()
        except UserError as error:
            return [str(error), *super().problems()]
        return super().problems()

    def read(self, seed: int) -> LoadedQuestions:
        found = read_questions(
            self.questions,
            name=self.label,
            images=self.images,
            columns=self.columns,
            split=self.split,
            video_frames=self.video_frames,
        )
        return LoadedQuestions(
            found.questions, self._origin(), len(found.set_aside), tuple(_notices(found))
        )

    def image_finder(self, seed: int) -> ImageFinder:
        is_stored = isinstance(self.questions, Path) and not self.problems()
        if is_stored:
            own_folder = find_shards(self.questions, self.split).folder
        else:
            own_folder = self._in_memory.folder if self._in_memory else Path(self.questions).parent
        among_questions = cache(lambda: finder_among(self.read(seed).questions))

        def find(name: str, checksum: str) -> ImageSource | None:
            file = file_named(name, self.images or own_folder)
            with suppress(UserError):
                if file.checksum == checksum:
                    return file
            copy = copy_named(name, checksum)
            return copy or (among_questions()(name, checksum) if is_stored else None)

        return find

    @property
    def _in_memory(self) -> TableInMemory | None:
        return self.questions if isinstance(self.questions, TableInMemory) else None

    def _require_table(self) -> None:
        if self._in_memory:
            self._in_memory.table(self.split)
        elif not isinstance(self.questions, Path):
            raise UserError(
                f"{self.label} was given {self.questions}, so it cannot be read again; save it, "
                "and name the file."
            )
        else:
            for file in find_shards(self.questions, self.split).files:
                if not file.is_file():
                    raise UserError(f"{file} does not exist; correct `questions`.")

    def _origin(self) -> dict[str, object]:
        if self._in_memory:
            return {}
        checksums = list(map(file_checksum, find_shards(self.questions, self.split).files))
        if self.questions.is_file():
            return {"file": self.questions.name, "sha256": checksums[0]}
        return {"file": self.questions.name, "files": len(checksums), "sha256": digest(checksums)}


class SetAside(NamedTuple):
    row: Row
    reason: str


@dataclass(frozen=True, repr=False)
class QuestionSet:
    """Every row of a question file, usable or not."""

    name: str
    path: Path | str
    """For a table in memory, what it is."""
    rows: list[QuestionRow]

    @cached_property
    def questions(self) -> list[Question]:
        """The usable ones, in the file's order."""
        return [row.question for row in self.rows if row.question]

    @property
    def set_aside(self) -> list[SetAside]:
        return [SetAside(row.row, row.reason) for row in self.rows if row.reason]

    @property
    def flags(self) -> Counter[str]:
        """How many usable questions carry each flag."""
        return Counter(flag for question in self.questions for flag in question.flags)

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self.questions):,} usable of {len(self.rows):,} rows>"


def read_questions(
    source: Path | str | TableInMemory,
    *,
    name: str | None = None,
    images: Path | str | None = None,
    columns: Mapping[str, str | list[str]] | None = None,
    split: str | None = None,
    video_frames: int = VIDEO_FRAMES,
) -> QuestionSet:
    """Reads a table of questions, without opening the images that it names.

    `name` is the data set's, by default the file's. Images are looked for under `images`, by
    default the file's folder. The other keywords are the keys of an entry of `datasets`.
    """
    mapping = ColumnMapping(columns or {})
    origin: Path | str
    if isinstance(source, TableInMemory):
        table, folder = source.table(split), source.folder
        name, origin = name or "own", table.origin
        written = read_table(table, mapping.expected)
    else:
        path = Path(source)
        files, folder = find_shards(path, split)
        name, origin = name or table_name(path), path
        written = []
        for file in files:
            own, shared = _rows_of(file, mapping.expected), partition_cells(file, folder)
            if shared or len(files) > 1:
                part = file.relative_to(folder).as_posix()
                own = [r._replace(cells=shared | r.cells, unit=f"{part}, {r.unit}") for r in own]
            written += own
    folder = (folder if images is None else Path(images).expanduser()).absolute()
    read = RowReader(name, folder, video_frames)
    rows = [
        question
        for row in map(with_parsed_pictures, map(mapping, with_distinct_names(written)))
        for question in conversation_rows(row, read) or [read(row)]
    ]
    found = QuestionSet(name, origin, list(with_ids(with_found_cameras(rows, folder), folder)))
    if not found.questions:
        row, reason = found.set_aside[0]
        raise UserError(
            f"{origin} has no usable question (in {row.place}, {reason}); mend its rows."
        )
    return found


def _rows_of(path: Path, expected: Columns) -> list[Row]:
    if path.name in _NOT_QUESTIONS:
        raise UserError(
            f"{path} is {_NOT_QUESTIONS[path.name]}, not a question file; name another."
        )
    return drivelm_rows(path) if is_drivelm(path) else read_table(path, expected)


def _notices(found: QuestionSet) -> Iterator[str]:
    if aside := found.set_aside:
        named = "; ".join(f"in {row.place}, {reason}" for row, reason in aside[:_ROWS_NAMED])
        more = f"; and {len(aside) - _ROWS_NAMED:,} more" * (len(aside) > _ROWS_NAMED)
        share = f"{len(aside):,} of the {len(found.rows):,} rows"
        yield f"The data set {found.name} is read without {share}: {named}{more}."


def read_answered_rows(path: Path, required: Sequence[str]) -> list[Row]:
    """The rows of a question file with replies beside them, which need name no images."""
    known = ALIASES | dict.fromkeys(["reference", "ground_truth", "gt_answer"], "answer")
    aliases = {alias: name for alias, name in known.items() if alias not in required}
    return read_table(path, Columns(tuple(required), aliases))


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
