"""What `depth` may be, and giving a picture the depth that it names."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Protocol

import numpy as np
from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from drivetrust._data import picture_size, pixel_rays, recent_depths, with_geometry
from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._imaging import ImageSource, Metres, geometry_of
from drivetrust._schema import base_folder, resolve_path
from drivetrust._sources._depth._computed import DepthFunction, DepthModel
from drivetrust._sources._depth._maps import DepthMaps, fitted
from drivetrust._user_code import locate_function

_IN_MEMORY = "in memory: the function "


class DepthSource(Protocol):
    @property
    def method(self) -> str: ...

    def of(self, picture: ImageSource) -> "_Reader":
        """What reads this picture's depth. It may raise UserError if there is none."""


class _Reader(Protocol):
    @property
    def checksum(self) -> str: ...

    def read(self, picture: ImageSource) -> Metres:
        """Along the camera's axis, at any size, and perhaps with holes."""


def _checked(given: Any, info: ValidationInfo) -> Any:
    if given is None or callable(given):
        return given
    if not isinstance(given, str | Path) or str(given).strip() in ("", "hf:"):
        raise ValueError("give a folder of depth maps, python:FILE.py:NAME, or hf:NAME.")
    text, base = str(given), base_folder(info)
    if text.startswith(_IN_MEMORY):
        return text
    if text.startswith("hf:"):
        folder = resolve_path(text[3:], base)
        return f"hf:{folder}" if folder.is_dir() else text
    if text.startswith("python:") or ".py:" in f"{text}:":
        try:
            return "python:{}:{}".format(*locate_function(text, base))
        except UserError as error:
            raise ValueError(str(error)) from None
    return str(resolve_path(text, base))


def _described(given: Any) -> str | None:
    return _IN_MEMORY + DepthFunction(given).name if callable(given) else given


DepthKey = Annotated[Any, PlainValidator(_checked), PlainSerializer(_described)]


def depth_source(given: Any) -> DepthSource:
    """For a checked `DepthKey`. Nothing is imported, loaded or fetched yet."""
    if callable(given) or given.startswith(("python:", _IN_MEMORY)):
        return DepthFunction(given)
    if given.startswith("hf:") or Path(given, "config.json").is_file():
        return DepthModel(given.removeprefix("hf:"))
    return DepthMaps(Path(given))


def with_depth(picture: ImageSource, source: DepthSource) -> ImageSource:
    """The picture, and those before it, with this depth in place of any other."""
    known = geometry_of(picture)
    depth = _OwnDepth(picture, source.of(picture), source.method)
    earlier = known.earlier and _Earlier(known.earlier, source)
    return with_geometry(picture, replace(known, depth=depth, earlier=earlier))


@dataclass(frozen=True, eq=False)
class _OwnDepth:
    picture: ImageSource
    reader: _Reader
    method: str

    @property
    def checksum(self) -> str:
        lens = geometry_of(self.picture).intrinsics
        return digest(self.reader.checksum, None if lens is None else lens.tolist())

    def load(self) -> Metres:
        return recent_depths.get((self.picture.checksum, self.checksum), self._along_rays)

    def _along_rays(self) -> Metres:
        size, lens = picture_size(self.picture), geometry_of(self.picture).intrinsics
        what = f"The depth of {self.picture.name} ({self.method})"
        metres = fitted(self.reader.read(self.picture), size, what)
        return metres if lens is None else metres * np.linalg.norm(pixel_rays(lens, size), axis=0)


@dataclass(frozen=True, eq=False)
class _Earlier:
    original: Callable[[float], ImageSource]
    source: DepthSource

    def __call__(self, seconds: float) -> ImageSource:
        return with_depth(self.original(seconds), self.source)
