"""The shape that every source of data has.

A format is a subclass of `QuestionSource` or `ClipSource`. Its fields are the keys of its entry
in a params file, and `read` gives its items; a study calls `load`, which checks them first. The
other methods have defaults. `_objects.py` has the subclasses from which most formats start.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from drivetrust._data import (
    Clip,
    Question,
    Size,
    Surroundings,
    as_text,
    frame_sizes,
    grouped,
    picture_size,
    read_rows,
    resized,
    seen_by,
)
from drivetrust._errors import UserError
from drivetrust._imaging import ImageSource, geometry_of
from drivetrust._schema import Schema, UserPath
from drivetrust._sources._camera import Camera
from drivetrust._sources._depth import DepthKey, DepthSource, depth_source, with_depth

MissingImages = Literal["error", "skip"]
ImageFinder = Callable[[str, str], ImageSource | None]
"""Gives the image that has a name and a checksum, or None."""

IN_MEMORY = "in memory: "
"""Starts what a manifest keeps in place of objects, or of a function that no file names."""

_Side = Annotated[int, Field(ge=16, le=8192)]
_LABEL_ALIASES = {"question_id": "id", "image_path": "image", "file_name": "image"}


class Source(Schema):
    """One entry of `datasets` or `clips`."""

    usage: ClassVar[str]
    """The key that chooses this format, with what it takes, such as `video: FILE`."""

    name: str | None = None
    """The user's name for the data set; `label` falls back on the format's own."""
    depth: DepthKey = None
    """The pictures' depth: a folder of maps, a function, or a model as `hf:NAME`."""

    @classmethod
    def key(cls) -> str:
        return cls.usage.partition(":")[0]

    @property
    def label(self) -> str:
        """The data set's name in tables."""
        return self.name or self.default_label()

    def default_label(self) -> str:
        return self.key()

    @property
    def has_own_name(self) -> bool:
        """False where `label` tells nothing, so that a namesake may simply be numbered."""
        return True

    def problems(self) -> list[str]:
        """What is missing, each with its remedy. This runs before any study, so it reads little."""
        return []

    def expand(self, missing_images: MissingImages) -> Sequence["Source"]:
        """The sources that this entry stands for; a benchmark may stand for several."""
        return [self]

    def _raise_problems(self) -> None:
        if problems := self.problems() + self._depth_problems():
            raise UserError(problems[0])

    def _depth_problems(self) -> list[str]:
        is_path = isinstance(self.depth, str) and Path(self.depth).is_absolute()
        if is_path and not Path(self.depth).is_dir():
            return [f"{self.depth} is not a folder; correct `depth`, or name a model as hf:NAME."]
        return []

    def _with_depth(self, picture: ImageSource) -> ImageSource:
        return picture if self.depth is None else with_depth(picture, self._depth)

    @cached_property
    def _depth(self) -> DepthSource:
        return depth_source(self.depth)


@dataclass(frozen=True)
class LoadedQuestions:
    questions: list[Question]
    record: dict[str, object] = field(default_factory=dict)
    """What the manifest keeps of the source, such as its file's checksum."""
    set_aside: int = 0
    """How many rows were not usable."""
    notices: tuple[str, ...] = ()
    """What the user should hear of when it is read."""


class QuestionSource(Source):
    """An entry of `datasets`."""

    images: UserPath | None = None
    """The folder that the paths of images start from."""
    translations: dict[str, UserPath] = {}
    """By language, a file of the same questions in other words, paired by id."""
    labels: UserPath | None = None
    """A table of further columns, matched by id or image."""
    use: list[str] | None = None
    """The tasks that this set serves; by default all that it can."""
    camera: Camera | None = None
    """The one that took the images, which gives them a calibration and so the flat road."""

    def read(self, seed: int) -> LoadedQuestions:
        """The usable questions, with `label` as their `dataset`."""
        raise NotImplementedError

    def load(self, seed: int) -> dict[str, LoadedQuestions]:
        """Check, read and add `labels`. By data set, since a user's objects may name several."""
        self._raise_problems()
        loaded = self.read(seed)
        questions = with_labels(loaded.questions, self.labels) if self.labels else loaded.questions
        sets = grouped(questions, lambda question: question.dataset)
        return {own[0].dataset: replace(loaded, questions=own) for own in sets}

    def problems(self) -> list[str]:
        problems = file_problems("labels", self.labels)
        problems += file_problems("translations", *self.translations.values())
        if self.images and not self.images.is_dir():
            problems.append(f"{self.images} is not a folder; correct `images`.")
        return problems

    def placed(self, image: ImageSource) -> ImageSource:
        """One of its images, which must be readable, with `camera` and `depth`."""
        known = geometry_of(image)
        if self.camera and known.intrinsics is None:
            image = seen_by(self.camera.calibration(picture_size(image), image.name), image, known)
        return self._with_depth(image)

    def placed_finder(self, seed: int) -> ImageFinder:
        """As `image_finder`, for images that physical conditions can be applied to again."""
        find = self.image_finder(seed)
        return lambda name, checksum: (image := find(name, checksum)) and self.placed(image)

    def serves(self, task: str) -> bool:
        return self.use is None or task in self.use

    def translate(self, questions: list[Question], language: str, seed: int) -> dict[str, Question]:
        """Those of this set's questions that exist in a language, in its words, by their ids."""
        # Imported here, since that module holds a subclass of this class.
        from drivetrust._sources._question_file import read_questions

        if path := self.translations.get(language):
            return as_translations(questions, read_questions(path).questions, str(path))
        return {}

    def image_finder(self, seed: int) -> ImageFinder:
        """Finds again the images that a finished run's rows name."""
        return finder_among(self.read(seed).questions)


class ClipSource(Source):
    """An entry of `clips`."""

    size: tuple[_Side, _Side] | None = None
    """The width and height at which frames are corrupted; by default the source's own."""

    def read(self, seed: int) -> list[Clip]:
        """The clips, with `label` as their `dataset`. No frame needs to be decoded yet."""
        raise NotImplementedError

    def load(self, seed: int) -> list[Clip]:
        """Check, and read."""
        self._raise_problems()
        return self.read(seed)

    @property
    def has_poses(self) -> bool:
        """False where the clips are known to have no history."""
        return True

    @property
    def interval(self) -> float | None:
        """Seconds between consecutive clips of a recording; None if clips are not consecutive.

        The ids of consecutive clips must be the recording's name, a slash and a rising number.
        """
        return None

    def consecutive_clips(self, seed: int, count: int) -> list[Clip]:
        """Clips at `size`, among which to look for runs of `count`."""
        return self.at_size(self.load(seed))

    def steps(self, clip: Clip, clips: Sequence[Clip], fps: float | None) -> list[Clip]:
        """The moments of a clip's drive in order, for a planner with state. It is among them.

        `clips` are all that were read. A format with more frames than these gives `fps` moments a
        second, or one for each frame.
        """

        def drive(one: Clip) -> str:
            return one.id.rpartition("/")[0] if self.interval else one.scene

        return [one for one in clips if drive(one) == drive(clip)]

    @property
    def has_every_frame(self) -> bool:
        """Whether `steps` can give the moments between the clips."""
        return False

    def warnings(self) -> list[str]:
        """Once it is read: what may make its results wrong, in sentences."""
        return []

    def cautions(self) -> list[str]:
        """Once it is read: lesser warnings, such as on what was left out."""
        return []

    def notes(self) -> list[str]:
        """Once it is read: what else its results should be read with."""
        return []

    def at_size(self, clips: list[Clip], originals: Mapping[str, Size] | None = None) -> list[Clip]:
        """The clips with `depth`, and at `size`. Each scene's original size saves decoding."""
        clips = self._clips_with_depth(clips)
        if not self.size:
            return clips
        originals = originals or frame_sizes(clips)
        return [resized(clip, originals[clip.scene], self.size) for clip in clips]

    def _clips_with_depth(self, clips: list[Clip]) -> list[Clip]:
        if self.depth is None:
            return clips
        return [
            replace(clip, frames=tuple(tuple(map(self._with_depth, row)) for row in clip.frames))
            for clip in clips
        ]

    def surroundings(self, clips: Sequence[Clip]) -> dict[str, Surroundings]:
        """The other road users, by the id of each clip for which they are known."""
        return {}

    def record(self, clips: Sequence[Clip]) -> dict[str, object]:
        """What the manifest keeps of the source, besides the clips' counts and checksum."""
        return {"rendered": False}


def require_new_names(names: Iterable[str], earlier: Iterable[Container[str]], key: str) -> None:
    """Refuse a data set that an earlier entry has too. Users' objects may name their own."""
    for name, taken in product(names, earlier):
        if name in taken:
            raise UserError(f"{key}: two entries give a data set {name!r}; give one a `name`.")


def file_problems(key: str, *paths: Path | None) -> list[str]:
    """A problem for each of a key's paths that is not a file."""
    return [
        f"{path} {'is a folder' if path.is_dir() else 'does not exist'}; correct `{key}`."
        for path in paths
        if path and not path.is_file()
    ]


def finder_among(questions: Sequence[Question]) -> ImageFinder:
    """Finds the images of these questions by their checksums."""
    images = {image.checksum: image for question in questions for image in question.images}
    return lambda name, checksum: images.get(checksum)


def as_translations(
    questions: Sequence[Question], translated: Sequence[Question], where: str
) -> dict[str, Question]:
    """Each question in its translation's words, by its id. They are paired by `source_id`."""
    originals, others = _by_source_id(questions), _by_source_id(translated)
    pairs = [(originals[key], other) for key, other in others.items() if key in originals]
    if not pairs:
        raise UserError(f"{where} shares no id with its original; give both files an `id` column.")
    return {
        one.id: replace(
            one, text=other.text, stem=other.stem, options=other.options, answer=other.answer
        )
        for one, other in pairs
        if one.kind == other.kind
    }


def with_labels(questions: Sequence[Question], path: Path) -> list[Question]:
    """Adds a label file's columns, matched by `id`, or else by the image's file name."""
    rows = read_rows(path, (), _LABEL_ALIASES)
    key = next((name for name in ("id", "image") if name in rows[0].cells), None)
    if key is None:
        raise UserError(f"{path} has no column `id` or `image`; add one, to match its labels by.")
    labels: dict[str, dict[str, str]] = {}
    for row in rows:
        cells = {k: as_text(v) for k, v in row.cells.items() if k not in ("id", "image")}
        name = _file_name(row.text(key)) if key == "image" else row.text(key)
        if labels.setdefault(name, cells) != cells:
            raise UserError(f"{path}, {row.place}: {name!r} has other labels above; keep one row.")
    names = [q.source_id if key == "id" else _file_name(q.images[0].name) for q in questions]
    if labels.keys().isdisjoint(names):
        raise UserError(f"{path} labels none of the questions; check its column `{key}`.")
    return [
        replace(question, columns={**question.columns, **labels.get(name or "", {})})
        for question, name in zip(questions, names, strict=True)
    ]


def _by_source_id(questions: Sequence[Question]) -> dict[str, Question]:
    counts = Counter(question.source_id for question in questions)
    return {q.source_id: q for q in questions if q.source_id and counts[q.source_id] == 1}


def _file_name(image: str) -> str:
    return image.replace("\\", "/").rpartition("/")[2]
