"""Which scenes have been given out for training, and finding them again among questions.

An export keeps its record in its folder, and a copy in the cache's ledger, where every later study
looks. Scenes are known by their pictures, since neither their names nor a data set's are unique.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ValidationError

from drivetrust._data import ImageArray, Question, grouped
from drivetrust._engine import tell
from drivetrust._errors import UserError
from drivetrust._hashing import derive_seed, digest
from drivetrust._imaging import ImageSource
from drivetrust._paths import cache_folder, write_atomically
from drivetrust._schema import UserPath
from drivetrust._world import is_rendered

EXPORT_RECORD = "export.json"

Scene = tuple[str, str]
"""A data set, and a scene of it."""


def is_held_out(scene: str, share: float, seed: int) -> bool:
    """By the scene's name alone, so that no other scene, result or data set's name can move it."""
    return derive_seed(seed, "hold out", scene) < share * 2**31


class ExportRecord(BaseModel):
    format_version: Literal[1] = 1
    folder: str
    run: str
    seed: int
    hold_out: float
    exported: dict[str, list[str]]
    """By scene, the checksums of its pictures: of their files, and of their pixels. A scene that
    is here only because its pictures went out by another way has none."""
    held_out: dict[str, list[str]]
    from_memory: bool
    """Some pictures had no file, so a file has to be decoded to be recognised."""
    replaced: list["ExportRecord"] = []
    """The earlier exports to this folder, since replacing one does not undo the training on it."""

    def save(self, folder: Path) -> None:
        """In the ledger first, so that no export is ever unknown to it."""
        for each in self.with_replaced():
            name = f"{Path(each.folder).name[:40]}-{digest(each.folder, each.exported)}.json"
            write_atomically(_ledger() / name, each.model_dump_json(indent=1).encode())
        write_atomically(folder / EXPORT_RECORD, self.model_dump_json(indent=1).encode())

    def with_replaced(self) -> list["ExportRecord"]:
        return [self.model_copy(update={"replaced": []}), *self.replaced]

    def scenes_among(self, questions: Sequence[Question], pool: Sequence[Question]) -> set[Scene]:
        """The questions' scenes that were exported. `pool` holds the rest of their data sets.

        A scene was, if it has an exported picture. So was one that only has an exported name, if
        some picture of its data set stood under the same scene's name in the export's run.
        """
        found = {(q.dataset, q.scene) for q in questions if self._shows(q, self._pictures)}
        named = {(q.dataset, q.scene) for q in questions if q.scene in self.exported} - found
        known = self.held_out | self.exported
        for own in grouped(pool, lambda question: question.dataset):
            doubtful = {scene for scene in named if scene[0] == own[0].dataset}
            if doubtful and any(self._shows(q, {*known[q.scene]}) for q in own if q.scene in known):
                found |= doubtful
        return found

    def scenes_with(self, pictures: Mapping[str, set[str]]) -> set[str]:
        """The same for a run's scenes, from the checksums of each one's pictures."""
        known = self.held_out | self.exported
        is_same_data = any(own.intersection(known.get(name, ())) for name, own in pictures.items())
        return {
            name
            for name, own in pictures.items()
            if own & self._pictures or (is_same_data and name in self.exported)
        }

    @cached_property
    def _pictures(self) -> set[str]:
        return {checksum for checksums in self.exported.values() for checksum in checksums}

    def _shows(self, question: Question, checksums: set[str]) -> bool:
        decode = self.from_memory and not is_rendered(question)
        for image in question.images:
            with suppress(UserError):  # A missing image is reported where it is needed.
                if image.checksum in checksums or (decode and pixel_checksum(image) in checksums):
                    return True
        return False


_PIXEL_CHECKSUMS: dict[str, str] = {}


def pixel_checksum(image: ImageSource) -> str:
    """The checksum that a picture would have if it were given as an array."""
    if image.checksum not in _PIXEL_CHECKSUMS:
        _PIXEL_CHECKSUMS[image.checksum] = ImageArray.of(image.load()).checksum
    return _PIXEL_CHECKSUMS[image.checksum]


def exports_at(folder: Path) -> list[ExportRecord]:
    """The export in a folder with those that it replaced, and any other that was written there."""
    own = []
    with suppress(OSError, ValidationError):
        own = _read(folder / EXPORT_RECORD)
    return own + [
        each for each in earlier_exports() if each.folder == str(folder) and each not in own
    ]


def _read(file: Path) -> list[ExportRecord]:
    return ExportRecord.model_validate_json(file.read_bytes()).with_replaced()


def _holds_an_export(folder: Path) -> Path:
    if not exports_at(folder):
        raise ValueError(
            f"{folder} has no readable {EXPORT_RECORD}; name a folder that `drivetrust export` "
            "wrote."
        )
    return folder


ExportFolder = Annotated[UserPath, AfterValidator(_holds_an_export)]
"""The type of an entry of the key `exclude`."""


def earlier_exports() -> Iterator[ExportRecord]:
    """Those in this cache's ledger."""
    for file in sorted(_ledger().glob("*.json")):
        try:
            yield from _read(file)
        except (OSError, ValidationError):
            tell(f"Warning: {file} cannot be read, so its export goes unnoticed; delete it.")


def exported_in(entries: Sequence[Mapping[str, Any]]) -> dict[str, set[Scene]]:
    """By an export's folder, its scenes that these notebooks of a manifest were scored on."""
    found: dict[str, set[Scene]] = {}
    for facts in (facts for entry in entries for facts in entry["data"].values()):
        for folder, scenes in facts.get("exported", {}).items():
            found.setdefault(folder, set()).update(map(tuple, scenes))
    return found


def exported_notice(exported: Mapping[str, set[Scene]]) -> str:
    """The warning for scenes as `exported_in` gives them; blank if there are none."""
    if not (scenes := set().union(*exported.values())):
        return ""
    folders = [folder for folder, own in exported.items() if own]
    count = "1 scored scene was" if len(scenes) == 1 else f"{len(scenes):,} scored scenes were"
    return (
        f"{count} exported for training, so a model that was trained on the export will look "
        f"better than it is. To score only the other scenes, set `exclude: [{', '.join(folders)}]`."
    )


def _ledger() -> Path:
    return cache_folder() / "exports"
