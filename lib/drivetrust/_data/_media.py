"""A question's images: a video's frames as such, and whether they all can be read."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from drivetrust._data._embedded import Embedded, unpack, unpacked_image, unpacked_videos
from drivetrust._data._images import locate_image
from drivetrust._data._question import Question
from drivetrust._errors import UserError
from drivetrust._imaging import (
    VIDEO_SUFFIXES,
    ImageFile,
    ImageSource,
    Pixels,
    VideoFrame,
    video_timeline,
)

VIDEO_FRAMES = 8
"""How many frames stand for a video, unless the user says."""
_VIDEO_ENDINGS = tuple(VIDEO_SUFFIXES)
_IMAGES_NAMED = 10
_FRAME_NAME = re.compile(r"(.+), frame (\d+) of (\d+)")


@dataclass(frozen=True)
class SpacedFrame:
    """The middle of one of a video's `count` equal parts. Making one does not open the video."""

    video: ImageFile | Embedded
    number: int
    count: int

    @property
    def name(self) -> str:
        return f"{self.video.name}, frame {self.number} of {self.count}"

    @property
    def checksum(self) -> str:
        return self._frame().checksum

    def problem(self) -> str | None:
        if not self.video.path.is_file():
            return "is missing"
        try:
            self._frame()
        except UserError:
            return "is truncated, or not a video"
        return None

    def load(self) -> Pixels:
        return self._frame().load()

    def _frame(self) -> VideoFrame:
        video, odd, parts = video_timeline(self.video.path), 2 * self.number - 1, 2 * self.count
        if video.fps:
            return VideoFrame(self.video.path, odd * video.count // parts)
        index = video.times.searchsorted(video.times[-1] * odd / parts, "right") - 1
        return VideoFrame(self.video.path, int(index))


_FROM_FILES = ImageFile, Embedded, SpacedFrame


def is_video(file: object) -> bool:
    """Of a path, by its ending."""
    if isinstance(file, Embedded):
        return file.is_video
    name = file.name if isinstance(file, ImageFile) else file
    return isinstance(name, str) and name.strip(' "').lower().endswith(_VIDEO_ENDINGS)


def with_frames(sources: Iterable[ImageSource], count: int) -> Iterator[ImageSource]:
    """The sources, with `count` evenly spaced frames in place of each video."""
    for source in sources:
        if isinstance(source, ImageFile | Embedded) and is_video(source):
            yield from (SpacedFrame(source, number + 1, count) for number in range(count))
        else:
            yield source


def file_named(name: str, folder: Path) -> ImageFile | SpacedFrame:
    """The image, or the video's frame, that a run's rows call by this name."""
    if (frame := _FRAME_NAME.fullmatch(name)) and is_video(frame[1]):
        video = ImageFile(locate_image(frame[1], folder), frame[1])
        return SpacedFrame(video, int(frame[2]), int(frame[3]))
    return ImageFile(locate_image(name, folder), name)


def copy_named(name: str, checksum: str) -> ImageSource | None:
    """The same for what was embedded in a table, if the cache still has it."""
    if not (named := _FRAME_NAME.fullmatch(name)):
        return unpacked_image(name, checksum)
    number, count = int(named[2]), int(named[3])
    frames = (SpacedFrame(video, number, count) for video in unpacked_videos(named[1]))
    return next((one for one in frames if not one.problem() and one.checksum == checksum), None)


class Skipped(NamedTuple):
    question: Question
    reason: str


def require_images(
    questions: Sequence[Question], missing: Literal["error", "skip"] = "error"
) -> tuple[list[Question], list[Skipped]]:
    """The questions whose images can be read, and the others, at which `error` raises.

    With `error` they are about to be asked, so embedded images are also made ready.
    """
    files = {_file(i): i for q in questions for i in q.images if isinstance(i, _FROM_FILES)}
    unpack(file for file in files if isinstance(file, Embedded) and file.is_video)
    problems = {file: problem for file, image in files.items() if (problem := image.problem())}
    kept, skipped = [], []
    for question in questions:
        own = (_file(image) for image in question.images if isinstance(image, _FROM_FILES))
        if faulty := [file for file in own if file in problems]:
            skipped.append(Skipped(question, f"{faulty[0].name} {problems[faulty[0]]}"))
        else:
            kept.append(question)
    if missing == "error":
        if skipped:
            raise _unusable(problems, len(files), skipped[0].question)
        unpack_images(kept)
    return kept, skipped


def unpack_images(questions: Iterable[Question]) -> None:
    """Make embedded images quick to load in any order. One by one, each would cost a pass."""
    unpack(image for q in questions for image in q.images if isinstance(image, Embedded))


def _file(image: ImageSource) -> ImageSource:
    return image.video if isinstance(image, SpacedFrame) else image


def _unusable(problems: dict[ImageSource, str], total: int, asked: Question) -> UserError:
    bad = list(problems)
    named = "; ".join(f"{file.name} {problems[file]}" for file in bad[:_IMAGES_NAMED])
    more = f"; and {len(bad) - _IMAGES_NAMED:,} more" if len(bad) > _IMAGES_NAMED else ""
    owner = f" for the question {asked.source_id or asked.text!r:.60}" if asked.text else ""
    first = bad[0]
    if isinstance(first, Embedded) and first.table:
        where, remedy = f"in {first.table.place(first.position)},", "replace it"
    else:
        where, remedy = f"looked for at {getattr(first, 'path', first.name)}", "correct `images`"
    return UserError(
        f"{len(bad):,} of {total:,} images cannot be used ({named}{more}), the first "
        f"{where}{owner}; {remedy}, or set `missing_images: skip`."
    )
