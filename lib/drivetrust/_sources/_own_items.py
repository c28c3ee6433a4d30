"""Checks the questions and clips that users build, and fills in the fields that they leave out."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any, get_args

import numpy as np
from PIL import Image, ImageOps

from drivetrust._data import (
    Calibration,
    Clip,
    EgoHistory,
    Floats,
    ImageArray,
    Kind,
    Question,
    Row,
    as_text,
    column_name,
    grouped,
    locate_image,
    waypoint_times,
    with_frames,
)
from drivetrust._hashing import digest
from drivetrust._imaging import ImageFile, ImageSource, as_seen
from drivetrust._sources._poses import ClipShape, from_yaws, headings
from drivetrust._sources._question_file import with_ids
from drivetrust._sources._question_row import QuestionRow, read_row

_DEFAULT_SHAPE = ClipShape()
_DERIVED_ID = re.compile("[0-9a-f]{16}")
_FIELD_OF_COLUMN = {
    "image": "images",
    "question": "text",
    "answer": "answer",
    "id": "id",
    "scene": "scene",
}
_AT_THE_ORIGIN = 0.05  # m
_FASTER_THAN_ANY_CAR = 150  # m/s


class FieldError(Exception):
    """What is wrong with one field, and the remedy. The caller adds which item it is."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"`{field}` {problem}")


class Images:
    """Turns paths, PIL images and arrays into image sources. Equal pixels are held once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._arrays: dict[str, ImageArray] = {}

    def source(self, image: Any, field: str) -> ImageSource:
        if isinstance(image, str | os.PathLike):
            return self._file(os.fspath(image))
        if isinstance(image, Image.Image):
            image = _pixels_of(image, field)
        if isinstance(image, np.ndarray):
            if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
                raise FieldError(
                    field,
                    f"holds an array of {image.dtype} with the shape {image.shape}; give uint8 of "
                    "height × width × 3, in RGB",
                )
            held = ImageArray.of(image)
            return self._arrays.setdefault(held.checksum, held)
        if hasattr(type(image), "load") and hasattr(image, "name"):
            return image
        raise FieldError(
            field, f"holds a {type(image).__name__}; give a path, a PIL image or a uint8 array"
        )

    def _file(self, written: str) -> ImageFile:
        name = written.replace("\\", "/").removeprefix("./")
        path = Path(name).expanduser() if name[:2] == "~/" else locate_image(name, self.folder)
        # The user's code may have found the file from the working folder.
        if not path.is_file() and Path(name).is_file():
            path = Path(name).absolute()
        return ImageFile(path, name)


def _pixels_of(image: Image.Image, field: str) -> np.ndarray:
    """As its file would be decoded."""
    if image.mode.startswith(("I", "F")):
        raise FieldError(field, f"holds a PIL image of mode {image.mode}; give 8 bits, or its path")
    return as_seen(ImageOps.exif_transpose(image))  # A copy, since `as_seen` turns it in place.


def _is_several(value: object) -> bool:
    """Whether this is a list of images, or of such lists, and not one image."""
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 3)


def _listed(value: Any) -> list[Any]:
    return list(value) if _is_several(value) else [] if value is None else [value]


def _text(value: object, field: str) -> str:
    if not isinstance(value, str | int | float | np.generic | os.PathLike | None):
        raise FieldError(field, f"is a {type(value).__name__}; give text")
    return as_text(value)


def _columns(columns: object) -> dict[str, Any]:
    if not isinstance(columns, Mapping | None):
        raise FieldError("columns", f"is a {type(columns).__name__}; give {{name: value}}")
    return {column_name(as_text(name)): value for name, value in (columns or {}).items()}


def complete_question(
    given: Question, dataset: str, images: Images, video_frames: int
) -> QuestionRow:
    """Read a question as the row of a file that would hold it, so that the two cannot differ."""
    sources = tuple(images.source(image, "images") for image in _listed(given.images))
    if not sources:
        raise FieldError("images", "is missing; give paths, PIL images or uint8 arrays")
    if not (text := _text(given.text, "text")).strip():
        raise FieldError("text", "is missing; give the question's words")
    if given.kind and given.kind not in get_args(Kind):
        raise FieldError("kind", f"is {given.kind!r:.40}; use yes_no, choice or open, or none")
    cells = _columns(given.columns)
    for name in sorted(cells.keys() & _FIELD_OF_COLUMN):
        raise FieldError("columns", f"holds {name!r}; give that as `{_FIELD_OF_COLUMN[name]}`")
    # A question that a study gave out has a derived id. Any other id is the user's own.
    identity = _text(given.id, "id")
    is_derived = bool(given.kind and given.dataset and _DERIVED_ID.fullmatch(identity))
    declared = {"question_type": given.kind} if given.kind else {}
    fields = {
        "id": _text(given.source_id, "source_id") or ("" if is_derived else identity),
        "image": [source.name for source in sources],
        "question": text,
        "answer": _text(given.answer, "answer"),
        "scene": _text(given.scene, "scene"),
        **({"options": options} if (options := _options(given.options)) else {}),
    }
    read = read_row(Row(0, cells | fields | declared), dataset, images.folder)
    if read.reason:
        raise _unusable(read)
    draft, stem = read.draft, _text(given.stem, "stem")
    draft = replace(
        draft,
        id=identity if is_derived and given.dataset == dataset else "",
        stem=stem if stem and draft.options and draft.text.startswith(stem) else draft.stem,
        images=tuple(with_frames(sources, video_frames)),
        scene_unit=_text(given.scene_unit, "scene_unit") or draft.scene_unit,
        flags=(*(_text(flag, "flags") for flag in _listed(given.flags)), *draft.flags),
        columns={name: as_text(cells[name]) for name in draft.columns if name in cells},
    )
    return replace(read, draft=draft)


def _options(options: Any) -> list[str] | dict[str, str]:
    if isinstance(options, Mapping):
        if "".join(map(str, options)).upper() != ascii_uppercase[: len(options)]:
            raise FieldError("options", "has other keys than A, B, C, ...; give a list")
        return {letter: _text(text, "options") for letter, text in options.items()}
    if not isinstance(options, list | tuple | np.ndarray | None):
        raise FieldError("options", f"is a {type(options).__name__}; give a list of texts")
    texts = [] if options is None else [_text(text, "options") for text in options]
    if len(texts) > len(ascii_uppercase):
        raise FieldError("options", f"has {len(texts)} entries; give at most 26")
    return texts


def _unusable(read: QuestionRow) -> FieldError:
    """A file's row would be set aside; a program is better told at once."""
    question, reason = read.draft, str(read.reason)
    if reason == "the answer is blank":
        return FieldError("answer", 'is missing; give it, or set kind="open" if there is none')
    if reason == "the answer is not one of the options":
        offered = ", ".join(f"{letter} ({text:.30})" for letter, text in question.options.items())
        problem = f"is {question.answer!r:.40}, which is not among the options {offered}"
        return FieldError("answer", f"{problem}; give one's letter or text")
    field = next((name for name in ("answer", "option") if name in reason), "text")
    return FieldError(field.replace("option", "options"), f"cannot be scored: {reason}; correct it")


def with_question_ids(rows: list[QuestionRow], folder: Path) -> list[Question]:
    """The questions, with the ids and flags that a file of them would get."""
    return [
        replace(
            derived.draft,
            id=row.draft.id or derived.draft.id,
            flags=tuple(dict.fromkeys(derived.draft.flags)),
        )
        for own in grouped(rows, lambda row: row.draft.dataset)
        for row, derived in zip(own, with_ids(own, folder), strict=True)
    ]


def complete_clip(given: Clip, dataset: str, images: Images) -> Clip:
    """Check a clip's shapes, and give it the defaults of a video's clips."""
    frames = _frames(given.frames, images)
    cameras = tuple(_text(camera, "cameras") for camera in _listed(given.cameras))
    if not cameras:
        cameras = ("front", *(f"camera_{number}" for number in range(1, len(frames))))
    if len(cameras) != len(frames):
        problem = f"names {len(cameras)}, but `frames` has {len(frames)}"
        raise FieldError("cameras", f"{problem}; give `frames` a list for each camera")
    count = len(frames[0])
    frame_times = np.arange(1 - count, 1, dtype=np.float64) * _DEFAULT_SHAPE.frame_step
    if given.frame_times is not None:
        frame_times = _times(given.frame_times, "frame_times", count, "frame")
    truth = None if given.truth is None else _points(given.truth, "truth")[:, :2]
    future_times = waypoint_times(_DEFAULT_SHAPE.waypoints if truth is None else len(truth))
    if given.future_times is not None:
        wanted = None if truth is None else len(truth)
        future_times = _times(given.future_times, "future_times", wanted, "point of `truth`")
    if future_times[0] <= 0:
        raise FieldError("future_times", "starts at or before 0; give seconds after the present")
    if truth is not None and np.hypot(*truth[0]) > _FASTER_THAN_ANY_CAR * future_times[0]:
        problem = f"starts {np.hypot(*truth[0]):,.0f} m from the car"
        raise FieldError("truth", f"{problem}; give positions in the car's present frame")
    identity, scene = _text(given.id, "id"), _text(given.scene, "scene")
    return Clip(
        id=identity and f"{dataset}/{identity.removeprefix(f'{dataset}/')}",
        dataset=dataset,
        scene=scene,
        scene_unit=_text(given.scene_unit, "scene_unit") or ("scene" if scene else "clip"),
        frames=frames,
        cameras=cameras,
        frame_times=frame_times,
        future_times=future_times,
        history=None if given.history is None else _history(given.history),
        calibration=_calibration(given.calibration, len(cameras)),
        command=_text(given.command, "command") or None,
        truth=truth,
        columns={name: as_text(value) for name, value in _columns(given.columns).items()},
    )


def with_clip_ids(clips: list[Clip]) -> list[Clip]:
    """Derive missing ids from content, since seeds follow ids and must not depend on order."""
    seen: Counter[str] = Counter()
    identified = []
    for clip in clips:
        names = [source.name for row in clip.frames for source in row]
        paths = [clip.truth, clip.history.positions if clip.history else None]
        points = [None if path is None else path.tolist() for path in paths]
        content = digest(clip.dataset, clip.scene, names, points, clip.command)
        identity = clip.id or f"{clip.dataset}/{digest(content, seen[content])[:16]}"
        seen[content] += 1
        identified.append(replace(clip, id=identity, scene=clip.scene or identity))
    return identified


def _frames(given: Any, images: Images) -> tuple[tuple[ImageSource, ...], ...]:
    rows = _listed(given)
    if not any(map(_is_several, rows)):
        rows = [rows]
    frames = tuple(tuple(images.source(one, "frames") for one in _listed(row)) for row in rows)
    if not all(frames):
        raise FieldError("frames", "is missing; give paths, PIL images or arrays, oldest first")
    if len({len(row) for row in frames}) > 1:
        raise FieldError("frames", "has more for one camera than another; give each as many")
    sources = [source for row in frames for source in row]
    for source in sources:
        if isinstance(source, ImageFile) and not source.path.is_file():
            raise FieldError("frames", f"names {source.path}, which is missing; correct the path")
    if len({source.size for source in sources if isinstance(source, ImageArray)}) > 1:
        raise FieldError("frames", "holds images of different sizes; resize them to one")
    return frames


def _numbers(
    value: Any, field: str, shapes: Sequence[tuple[int | None, ...]], remedy: str
) -> Floats:
    """A finite array with one of the shapes, in which None stands for any length."""
    try:
        numbers = np.array(value, np.float64)
    except (TypeError, ValueError):
        raise FieldError(field, f"is not an array of numbers; give {remedy}") from None
    fits = (
        len(shape) == numbers.ndim
        and all(wanted in (None, found) for wanted, found in zip(shape, numbers.shape, strict=True))
        for shape in shapes
    )
    if not (numbers.size and any(fits)):
        raise FieldError(field, f"has the shape {numbers.shape}; give {remedy}")
    if not np.isfinite(numbers).all():
        raise FieldError(field, "holds NaN or infinity; mend it, or leave the clip out")
    return numbers


def _points(value: Any, field: str) -> Floats:
    return _numbers(value, field, [(None, 2), (None, 3)], "n × 2 metres, x forward and y left")


def _times(value: Any, field: str, count: int | None, each: str) -> Floats:
    remedy = "seconds from the present" + (f", one for each {each} ({count})" if count else "")
    times = _numbers(value, field, [(count,)], remedy)
    if (np.diff(times) <= 0).any():
        raise FieldError(field, "does not rise; give the earliest first")
    return times


def _parts(value: Any, field: str, names: Sequence[str]) -> list[Any]:
    """The values of a mapping, or the attributes of an object; None where one is absent."""
    if not isinstance(value, Mapping):
        return [getattr(value, name, None) for name in names]
    for key in value.keys() - set(names):
        raise FieldError(field, f"has the unknown key {key!r}; use {', '.join(names)}")
    return [value.get(name) for name in names]


def _history(given: Any) -> EgoHistory:
    if not isinstance(given, EgoHistory | Mapping):
        given = {"positions": given}
    times, positions, rotations = _parts(given, "history", ("times", "positions", "rotations"))
    points = _points(positions, "history")
    count = len(points)
    if count < 2 or np.abs(points[-1]).max() > _AT_THE_ORIGIN:
        raise FieldError(
            "history",
            "must lead to (0, 0); give two or more positions in the car's present frame, oldest "
            "first, ending with the present one",
        )
    if times is None:
        times = np.arange(1 - count, 1) / _DEFAULT_SHAPE.rate
    times = _times(times, "history.times", count, "position")
    if abs(times[-1]) > 1e-6:
        raise FieldError("history.times", "does not end at 0; give seconds from the present")
    if rotations is None:
        yaws = headings(times, points[:, :2])
        rotations = from_yaws(yaws - yaws[-1]).as_matrix()
    rotations = _numbers(rotations, "history.rotations", [(count, 3, 3)], f"{count} × 3 × 3")
    return EgoHistory(times, np.pad(points, [(0, 0), (0, 3 - points.shape[1])]), rotations)


def _calibration(given: Any, cameras: int) -> tuple[Calibration, ...] | None:
    found = []
    for camera in _listed(given):
        intrinsics, pose = _parts(camera, "calibration", ("intrinsics", "ego_to_camera"))
        found.append(
            Calibration(
                _numbers(intrinsics, "calibration.intrinsics", [(3, 3)], "3 × 3"),
                _numbers(pose, "calibration.ego_to_camera", [(4, 4)], "4 × 4"),
            )
        )
    if found and len(found) != cameras:
        raise FieldError("calibration", f"has {len(found)} entries; give one for each camera")
    return tuple(found) or None
