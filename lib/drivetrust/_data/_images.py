"""An item's images: where they lie, which drive they come from, and whether they can be read."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple, Self

import numpy as np

from drivetrust._data._question import Question
from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._imaging import ImageFile, Pixels, image_problem

_IMAGES_NAMED = 10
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


class Skipped(NamedTuple):
    question: Question
    reason: str


def require_images(
    questions: Sequence[Question], missing: Literal["error", "skip"] = "error"
) -> tuple[list[Question], list[Skipped]]:
    """The questions whose images can be read, and the others, at which `error` raises."""
    files = dict.fromkeys(i for q in questions for i in q.images if isinstance(i, ImageFile))
    problems: dict[object, str] = {}
    for file in files:
        if problem := image_problem(file.path):
            problems[file] = problem
    bad = [file for file in files if file in problems]
    if bad and missing == "error":
        named = "; ".join(f"{file.name} {problems[file]}" for file in bad[:_IMAGES_NAMED])
        more = f"; and {len(bad) - _IMAGES_NAMED:,} more" if len(bad) > _IMAGES_NAMED else ""
        asked = next(question for question in questions if bad[0] in question.images)
        owner = f" for the question {asked.source_id or asked.text!r:.60}" if asked.text else ""
        raise UserError(
            f"{len(bad):,} of {len(files):,} images cannot be used ({named}{more}), the first "
            f"looked for at {bad[0].path}{owner}; correct `images`, or set "
            "`missing_images: skip`."
        )
    kept, skipped = [], []
    for question in questions:
        faulty = [i for i in question.images if isinstance(i, ImageFile) and i in problems]
        if faulty:
            skipped.append(Skipped(question, f"{faulty[0].name} {problems[faulty[0]]}"))
        else:
            kept.append(question)
    return kept, skipped
