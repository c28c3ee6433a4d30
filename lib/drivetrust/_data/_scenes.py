"""Where a question's images are, and which drive they come from."""

import re
from contextlib import suppress
from pathlib import Path, PurePosixPath

_ABSOLUTE = re.compile(r"[A-Za-z]:/|/")
_SCENE_IN_NAME = [
    ("drive log", re.compile(r"(n\d{3}(?:-\d{2,4}){6}[+-]\d{4})__CAM_")),  # nuScenes
    ("clip", re.compile(r"(?:^|/)([0-9a-f]{32})/\d+\.\w+$")),  # LingoQA
    ("clip", re.compile(r"(\d{4}-\d\d-\d\d--\d\d-\d\d-\d\d--\d{1,9}\w{0,20})/\d+\.\w+$")),  # CoVLA
]


def scene_of(image: str, *, scene: str = "", video: str = "") -> tuple[str, str]:
    """The group of frames that are not independent of this one, and what such a group is."""
    if scene:
        return scene, "scene"
    for unit, pattern in _SCENE_IN_NAME:
        if found := pattern.search(image):
            return found[1], unit
    return (video, "video") if video else (image, "image")


def locate_image(name: str, folder: Path) -> Path:
    """A path from another machine is looked for under the folder, longest ending first."""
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
