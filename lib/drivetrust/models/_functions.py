"""Models that are Python functions."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image
from pydantic import Field, ValidationInfo, model_validator

from drivetrust._errors import UserError
from drivetrust._fingerprint import fingerprint, fingerprint_file
from drivetrust._schema import base_folder
from drivetrust._user_code import import_function, locate
from drivetrust.models._jobs import Batch, ModelSpec, Payload, one_by_one
from drivetrust.models._requests import Renderer, Request


class FunctionSpec(ModelSpec):
    """A user's function, given as the object or as `python:FILE.py:NAME`."""

    arguments: dict[str, Any] = {}
    """Keywords passed on every call."""
    version: str | None = None
    """Change it when something outside the source changes the replies, such as weights."""
    function: Callable[..., Any] | None = Field(None, exclude=True)
    file: Path | None = Field(None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _find_function(cls, values: Any, info: ValidationInfo) -> Any:
        given = values["model"]
        if callable(given):
            named = given.func if isinstance(given, functools.partial) else given
            name = getattr(named, "__name__", type(named).__name__)
            return {**values, "model": f"python:{name}", "function": given}
        file, name = locate(given, base_folder(info))
        return {**values, "model": f"python:{file.as_posix()}:{name}", "file": file}

    @property
    def label(self) -> str:
        return self.name or self.model.rpartition(":")[2]

    def identity(self) -> dict[str, Any] | None:
        if self.file:
            code = fingerprint_file(self.file, self.model.rpartition(":")[2], self.arguments)
        else:
            code = fingerprint(self.callable(), self.version)
        return {"function": code, "version": self.version} if code else None

    def callable(self) -> Callable[..., Any]:
        function = self.function
        if function is None:
            assert self.file is not None
            function = import_function(self.file, self.model.rpartition(":")[2])
        return functools.partial(function, **self.arguments) if self.arguments else function


class FunctionAnswererSpec(FunctionSpec):
    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"generate"})

    def load(self) -> "FunctionAnswerer":
        return FunctionAnswerer(self.callable())


class FunctionAnswerer:
    def __init__(self, function: Callable[[list[Image.Image], str], str]) -> None:
        self._function = function

    def answer(self, requests: Sequence[Request], batch_size: int | None) -> Iterator[Batch]:
        render = Renderer()

        def ask(request: Request) -> Payload:
            # Fresh Pillow images each time, since the function may draw on them.
            images = [Image.fromarray(pixels) for pixels in render(request.images)]
            text = self._function(images, request.prompt)
            if not isinstance(text, str):
                raise UserError(f"The answerer returned {type(text).__name__}; return a str.")
            return {"text": text}

        return one_by_one(requests, ask)
