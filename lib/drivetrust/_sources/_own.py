"""`python: FILE.py:NAME`: the user's own questions and clips, from a function or from memory."""

import json
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from pydantic import ValidationInfo, field_serializer, field_validator

from drivetrust._data import Clip, Question, Surroundings, locate_image
from drivetrust._errors import USERS_MODULE, UserError, describe_error
from drivetrust._imaging import ImageFile, ImageSource
from drivetrust._schema import UserPath, base_folder
from drivetrust._sources._base import (
    ClipSource,
    ImageFinder,
    LoadedQuestions,
    QuestionSource,
    Source,
    finder_among,
)
from drivetrust._sources._own_items import (
    FieldError,
    Images,
    complete_clip,
    complete_question,
    with_clip_ids,
    with_question_ids,
)
from drivetrust._user_code import import_function, locate_function
from drivetrust._world import rendered_surroundings

_IN_MEMORY = "in memory: "
"""Starts what a manifest keeps in place of objects, or of a function that no file names."""


class _OwnSource(Source):
    """Runs the user's code at most once, and not before the items are needed."""

    usage = "python: FILE.py:NAME"
    item_type: ClassVar[type[Question] | type[Clip]]

    python: Any
    """`FILE.py:NAME`, a function that gives the items, or the items themselves."""
    arguments: dict[str, Any] = {}
    """Keywords for the function."""
    images: UserPath | None = None
    """The folder that the paths of images start from; by default the file's, or the working one."""

    @field_validator("python")
    @classmethod
    def _gives_items(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, str | Path):
            if str(given).startswith(_IN_MEMORY):
                return given
            try:
                return "{}:{}".format(*locate_function(str(given), base_folder(info)))
            except UserError as error:
                raise ValueError(str(error)) from None
        if isinstance(given, cls.item_type):
            return [given]
        if not (callable(given) or _is_collection(given)):
            raise ValueError(
                f"give FILE.py:NAME, a function, or a list of drivetrust.{cls.item_type.__name__}."
            )
        return given

    @field_validator("arguments")
    @classmethod
    def _have_a_function(cls, arguments: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if arguments and _is_collection(info.data.get("python")):
            raise ValueError("they are for a function; remove them, or give one as `python`.")
        return arguments

    @field_serializer("python")
    def _describe(self, given: Any) -> str:
        if isinstance(given, str):
            return given
        if callable(given):
            return f"{_IN_MEMORY}the function {_function_name(given)}"
        count = f"{len(given):,} " if isinstance(given, Sequence) else ""
        return f"{_IN_MEMORY}{count}{self.item_type.__name__} objects"

    @field_serializer("arguments")
    def _without_objects(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {key: _plain(value) for key, value in arguments.items()}

    @field_serializer("name")
    def _as_labelled(self, name: str | None) -> str | None:
        # The label of what is in memory could not be found again from its description.
        return name if isinstance(self.python, str) else self.label

    def default_label(self) -> str:
        if isinstance(self.python, str):
            return self.python.rpartition(":")[2]
        if callable(self.python):
            return _function_name(self.python)
        first = self.python[0] if isinstance(self.python, Sequence) and self.python else None
        return str(getattr(first, "dataset", None) or "own")

    def problems(self) -> list[str]:
        if self._is_lost:
            return [
                f"{self.label} was given {self.python}, so it cannot be read again; "
                "name a function that gives it, as python:FILE.py:NAME."
            ]
        lost = [key for key, value in self.arguments.items() if _is_description(value)]
        return super().problems() + [
            f"The argument `{key}` of {self.label} was an object in memory, so it cannot be read "
            "again; pass text or numbers."
            for key in lost
        ]

    @property
    def _is_lost(self) -> bool:
        return _is_description(self.python)

    @property
    def _image_folder(self) -> Path:
        is_file = isinstance(self.python, str) and not self._is_lost
        return self.images or (
            Path(self.python.rpartition(":")[0]).parent if is_file else Path.cwd()
        )

    def _completed(self, complete: Callable[[Any, str, Images], Any]) -> list[Any]:
        """`complete(item, dataset, images)` of each item, with errors that name the item."""
        kind, images = self.item_type.__name__, Images(self._image_folder)
        completed = []
        numbers: dict[tuple[str, str], int] = {}
        # Each is completed as it arrives, since a generator may reuse one array for all its images.
        for number, item in enumerate(self._items(), 1):
            if not isinstance(item, self.item_type):
                raise UserError(
                    f"{self.label}: item {number} is a {type(item).__name__}; give each as a "
                    f"drivetrust.{kind}."
                )
            try:
                if not isinstance(item.dataset, str):
                    raise FieldError("dataset", "is not text; give a name, or leave it out")
                dataset = self.name or item.dataset or self.label
                first = numbers.setdefault((dataset, str(item.id)), number)
                if item.id not in ("", None) and first != number:
                    raise FieldError(
                        "id", f"is also that of item {first}; give each its own, or none"
                    )
                completed.append(complete(item, dataset, images))
            except FieldError as error:
                called = item.id or getattr(item, "text", "") or item.scene
                where = f"{kind.lower()} {number}" + (f" ({called!r:.60})" if called else "")
                raise UserError(f"{self.label}, {where}: {error}.") from None
        if not completed:
            remedy = "return or yield at least one"
            if isinstance(self.python, Iterator):
                remedy = "a generator can be used only once, so pass its function or a list"
            raise UserError(f"{self.label} gave no drivetrust.{kind}; {remedy}.")
        return completed

    def _items(self) -> Iterator[Any]:
        given = self.python
        if isinstance(given, str):
            given = import_function(*locate_function(given, Path.cwd()))
        try:
            items = given(**self.arguments) if callable(given) else given
            yield from items if _is_collection(items) else [] if items is None else [items]
        except (Exception, SystemExit) as error:
            raise UserError(f"{self.label} failed: {_with_place(error, given)}") from error


class OwnQuestions(_OwnSource, QuestionSource):
    item_type = Question

    @cached_property
    def _questions(self) -> list[Question]:
        return with_question_ids(self._completed(complete_question), self._image_folder)

    def read(self, seed: int) -> LoadedQuestions:
        record: dict[str, object] = {"entry": self.label, "python": self._describe(self.python)}
        if _any_rendered(self._questions):
            record["rendered"] = True
        return LoadedQuestions(self._questions, record)

    def image_finder(self, seed: int) -> ImageFinder:
        def find(name: str, checksum: str) -> ImageSource | None:
            # A file can be found without running the user's code.
            if (path := locate_image(name, self._image_folder)).is_file():
                return ImageFile(path, name)
            return None if self.problems() else self._by_checksum(name, checksum)

        return find

    @cached_property
    def _by_checksum(self) -> ImageFinder:
        return finder_among(self._questions)


class OwnClips(_OwnSource, ClipSource):
    item_type = Clip

    @cached_property
    def _clips(self) -> list[Clip]:
        return with_clip_ids(self._completed(complete_clip))

    def read(self, seed: int) -> list[Clip]:
        return self._clips

    @property
    def has_poses(self) -> bool:
        """True until the clips have been read."""
        return "_clips" not in vars(self) or any(clip.history for clip in self._clips)

    def surroundings(self, clips: Sequence[Clip]) -> dict[str, Surroundings]:
        return {clip.id: around for clip in clips if (around := rendered_surroundings(clip))}

    def record(self, clips: Sequence[Clip]) -> dict[str, object]:
        return {"rendered": _any_rendered(clips)}


def _any_rendered(items: Iterable[Question | Clip]) -> bool:
    """Items of the rendered world stay marked as such when a user passes them on."""
    return any(item.columns.get("source") == "rendered" for item in items)


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _is_description(value: object) -> bool:
    return isinstance(value, str) and value.startswith(_IN_MEMORY)


def _plain(value: object) -> object:
    """An argument as a manifest can hold it: as it is, or else by its type."""
    if isinstance(value, Path):
        return str(value)
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return f"{_IN_MEMORY}a {type(value).__name__}"
    return value


def _function_name(function: Callable[..., object]) -> str:
    named = getattr(function, "func", function)
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")


def _with_place(error: BaseException, given: object) -> str:
    """An error of the user's function or generator, after the line of theirs that raised it."""
    function = getattr(given, "func", given)
    code = getattr(function, "__code__", None) or getattr(function, "gi_code", None)
    places = [
        f"{Path(frame.f_code.co_filename).name}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if USERS_MODULE in frame.f_globals
        or (code and frame.f_code.co_filename == code.co_filename)
    ]
    described, place = describe_error(error), "".join(f" ({place})" for place in places[-1:])
    if isinstance(error, UserError):
        return described + place
    remedy = "mend it" if places else "check its `arguments`"
    return f"{described.removesuffix(place)}{place}; {remedy}."
