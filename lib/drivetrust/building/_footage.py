"""The frames that a writer is shown."""

from collections.abc import Sequence
from pathlib import Path

from drivetrust._data import across_scenes, locate_image, read_rows, scene_of
from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._imaging import ImageFile
from drivetrust._sources import find_frames, find_videos
from drivetrust.building._written import Frame

_ALIASES = {
    **dict.fromkeys(["image_path", "file_name"], "image"),
    **dict.fromkeys(["rich_caption", "plain_caption", "description"], "caption"),
}


def video_frames(path: Path, every: float) -> list[Frame]:
    """A frame `every` so many seconds of a video, or of each in a folder."""
    return [
        Frame(video.frame(index), video.name)
        for video in find_videos(path)
        for index in range(0, video.count, max(round(every * video.fps), 1))
    ]


def folder_frames(folder: Path) -> list[Frame]:
    """The images of a folder, or of its folders, each of which is then a scene."""
    return [
        Frame(image, _scene(image.name) or (drive.name if drive.path != folder else ""))
        for drive in find_frames(folder, fps=1)
        for image in map(drive.frame, range(drive.count))
    ]


def captioned_frames(path: Path, images: Path | None) -> list[Frame]:
    """From a table with `image`, `caption` and optionally `scene`."""
    frames = []
    for row in read_rows(path, ("image", "caption"), _ALIASES):
        name = row.text("image").replace("\\", "/")
        if not (name and row.text("caption")):
            raise UserError(f"{path}, {row.place}: the image or caption is blank; fill it in.")
        image = ImageFile(locate_image(name, images or path.parent), name)
        frames.append(Frame(image, row.text("scene") or _scene(name), row.text("caption")))
    return frames


def spread(frames: Sequence[Frame], most: int | None, seed: int) -> list[Frame]:
    """A seeded sample that takes from the scenes in turn, in the order given."""
    mixed = sorted(dict.fromkeys(frames), key=lambda frame: digest(seed, frame.image.name))
    drawn = set(across_scenes(mixed)[:most])
    return [frame for frame in dict.fromkeys(frames) if frame in drawn]


def _scene(name: str) -> str:
    scene, unit = scene_of(name)
    return "" if unit == "image" else scene
