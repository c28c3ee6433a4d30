"""The shortest way to a new format: a source that only yields `Question` or `Clip` objects.

These classes check each item, derive its other fields, and find its images again.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

from pydantic import PositiveInt

from drivetrust._data import (
    VIDEO_FRAMES,
    Clip,
    Question,
    Surroundings,
    locate_image,
    with_own_geometry,
)
from drivetrust._errors import UserError
from drivetrust._hashing import file_checksum
from drivetrust._imaging import ImageFile, ImageSource
from drivetrust._schema import UserPath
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
from drivetrust._world import rendered_surroundings


class ObjectSource(Source):
    """Calls `items` at most once, and not before the items are needed."""

    item_type: ClassVar[type[Question] | type[Clip]]

    images: UserPath | None = None
    """The folder that the paths of images start from; by default the data's own."""

    def items(self) -> Iterable[Any]:
        """The questions or clips, built as a user builds them. Raise UserError for bad data."""
        raise NotImplementedError

    def problems(self) -> list[str]:
        is_missing = self._path and not self._path.exists()
        missing = [f"{self._path} does not exist; correct `{self.key()}`."] if is_missing else []
        return missing + super().problems()

    def origin(self) -> dict[str, object]:
        """What the manifest keeps of where the questions came from."""
        if self._path and self._path.is_file():
            return {"file": self._path.name, "sha256": file_checksum(self._path)}
        return {}

    @property
    def image_folder(self) -> Path:
        path = self._path or Path.cwd()
        return self.images or (path if path.is_dir() else path.parent)

    @property
    def _path(self) -> Path | None:
        """The file or folder that the format's key names."""
        value = getattr(self, self.key())
        return value if isinstance(value, Path) else None

    @property
    def _remedy_for_none(self) -> str:
        return f"check `{self.key()}`"

    def _completed(self, complete: Callable[[Any, str, Images], Any]) -> list[Any]:
        """`complete(item, dataset, images)` of each item, with errors that name the item."""
        kind, images = self.item_type.__name__, Images(self.image_folder)
        completed = []
        numbers: dict[tuple[str, str], int] = {}
        # Each is completed as it arrives, since a generator may reuse one array for all its images.
        for number, item in enumerate(self.items(), 1):
            if not isinstance(item, self.item_type):
                raise UserError(
                    f"{self.label}: item {number} is a {type(item).__name__}; give each as a "
                    f"drivetrust.{kind}."
                )
            identity = "" if item.id is None else str(item.id)
            try:
                if not isinstance(item.dataset, str):
                    raise FieldError("dataset", "is not text; give a name, or leave it out")
                dataset = self.name or item.dataset or self.label
                first = numbers.setdefault((dataset, identity), number)
                if identity and first != number:
                    raise FieldError(
                        "id", f"is also that of item {first}; give each its own, or none"
                    )
                completed.append(complete(item, dataset, images))
            except FieldError as error:
                called = identity or getattr(item, "text", "") or item.scene
                where = f"{kind.lower()} {number}" + (f" ({called!r:.60})" if called else "")
                raise UserError(f"{self.label}, {where}: {error}.") from None
        if not completed:
            raise UserError(f"{self.label} gave no drivetrust.{kind}; {self._remedy_for_none}.")
        return completed


class QuestionObjects(ObjectSource, QuestionSource):
    item_type = Question

    video_frames: PositiveInt = VIDEO_FRAMES

    @cached_property
    def _questions(self) -> list[Question]:
        complete = partial(complete_question, video_frames=self.video_frames)
        return with_question_ids(self._completed(complete), self.image_folder)

    def read(self, seed: int) -> LoadedQuestions:
        record: dict[str, object] = {"entry": self.label, **self.origin()}
        if _any_rendered(self._questions):
            record["rendered"] = True
        return LoadedQuestions(self._questions, record)

    def image_finder(self, seed: int) -> ImageFinder:
        def find(name: str, checksum: str) -> ImageSource | None:
            # A file can be found without reading the items.
            if (path := locate_image(name, self.image_folder)).is_file():
                return ImageFile(path, name)
            return None if self.problems() else self._by_checksum(name, checksum)

        return find

    @cached_property
    def _by_checksum(self) -> ImageFinder:
        return finder_among(self._questions)


class ClipObjects(ObjectSource, ClipSource):
    item_type = Clip

    @cached_property
    def _clips(self) -> list[Clip]:
        return list(map(with_own_geometry, with_clip_ids(self._completed(complete_clip))))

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
