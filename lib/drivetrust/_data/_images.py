"""An item's images: where they lie, and which drive they come from."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Self

import numpy as np

from drivetrust._hashing import digest
from drivetrust._imaging import Pixels

_ABSOLUTE = re.compile(r"[A-Za-z]:/|/")
_SCENE_IN_NAME = [
    ("drive log", re.compile(r"(n\d{3}(?:-\d{2,4}){6}[+-]\d{4})__CAM_")),  # nuScenes
    ("clip", re.compile(r"(?:^|/)([0-9a-f]{32})/\d+\.\w+$")),  # LingoQA
    ("clip", re.compile(r"(\d{4}-\d\d-\d\d--\d\d-\d\d-\d\d--\d{1,9}\w{0,20})/\d+\.\w+$")),  # CoVLA
]


@dataclass(frozen=True)
class ImageArray:
    """An image in memory. Its checksum comes from its pixels, so replies are cached by content."""

    checksum: str
    pixels: Pixels = field(compare=False, repr=False)

    @classmethod
    def of(cls, pixels: Pixels) -> Self:
        """Takes a copy, so that the caller may go on to change the array."""
        own = np.array(pixels, order="C")
        return cls(digest(own.shape, hashlib.sha256(own.data).hexdigest()), own)

    @property
    def name(self) -> str:
        return f"image {self.checksum[:12]}"

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    def load(self) -> Pixels:
        return self.pixels.copy()


def scene_of(image: str, *, scene: str = "", video: str = "") -> tuple[str, str]:
    """An image's scene, which is the cluster for intervals, and its unit, such as `drive log`.

    A named `scene` comes first, then a drive in the image's name, then `video`, then the image.
    """
    if scene:
        return scene, "scene"
    for unit, pattern in _SCENE_IN_NAME:
        if found := pattern.search(image):
            return found[1], unit
    return (video, "video") if video else (image, "image")


def locate_image(name: str, folder: Path) -> Path:
    """An image's path. An absolute one that is missing is sought by its ending under `folder`."""
    path = folder / name
    if not _ABSOLUTE.match(name):
        return path
    parts = PurePosixPath(name).parts[1:][-32:]
    for candidate in [path, *(folder.joinpath(*parts[i:]) for i in range(len(parts)))]:
        with suppress(OSError):
            if candidate.is_file():
                return candidate
    return path


def portable_name(name: str, folder: Path | None) -> str:
    """An image's name without what changes when the data is moved."""
    if not _ABSOLUTE.match(name):
        return name
    inside = name.removeprefix(folder.as_posix() + "/") if folder else name
    return inside if inside != name else "/".join(name.split("/")[-2:])
