"""`python: FILE.py:NAME`: the user's own questions and clips, from a function or from memory."""

import json
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo, field_serializer, field_validator

from drivetrust._errors import USERS_MODULE, UserError, describe_error
from drivetrust._schema import base_folder
from drivetrust._sources._base import IN_MEMORY
from drivetrust._sources._objects import ClipObjects, ObjectSource, QuestionObjects
from drivetrust._user_code import import_function, locate_function


class _FromPython(ObjectSource):
    """Runs the user's code at most once, and not before the items are needed."""

    usage = "python: FILE.py:NAME"

    python: Any
    """`FILE.py:NAME`, a function that gives the items, or the items themselves."""
    arguments: dict[str, Any] = {}
    """Keywords for the function."""

    @field_validator("python")
    @classmethod
    def _gives_items(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, str | Path):
            if str(given).startswith(IN_MEMORY):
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
            return f"{IN_MEMORY}the function {_function_name(given)}"
        count = f"{len(given):,} " if isinstance(given, Sequence) else ""
        return f"{IN_MEMORY}{count}{self.item_type.__name__} objects"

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
    def image_folder(self) -> Path:
        is_file = isinstance(self.python, str) and not self._is_lost
        return self.images or (
            Path(self.python.rpartition(":")[0]).parent if is_file else Path.cwd()
        )

    @property
    def _remedy_for_none(self) -> str:
        if isinstance(self.python, Iterator):
            return "a generator can be used only once, so pass its function or a list"
        return "return or yield at least one"

    def origin(self) -> dict[str, object]:
        return {"python": self._describe(self.python)}

    def items(self) -> Iterator[Any]:
        given = self.python
        if isinstance(given, str):
            given = import_function(*locate_function(given, Path.cwd()))
        try:
            items = given(**self.arguments) if callable(given) else given
            yield from items if _is_collection(items) else [] if items is None else [items]
        except (Exception, SystemExit) as error:
            raise UserError(f"{self.label} failed: {_with_place(error, given)}") from error


class OwnQuestions(_FromPython, QuestionObjects):
    """As an entry of `datasets`."""


class OwnClips(_FromPython, ClipObjects):
    """As an entry of `clips`."""


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _is_description(value: object) -> bool:
    return isinstance(value, str) and value.startswith(IN_MEMORY)


def _plain(value: object) -> object:
    """An argument as a manifest can hold it: as it is, or else by its type."""
    if isinstance(value, Path):
        return str(value)
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return f"{IN_MEMORY}a {type(value).__name__}"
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
