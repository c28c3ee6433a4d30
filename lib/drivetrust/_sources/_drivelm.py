"""DriveLM's and DriveBench's own files, whose questions concern six cameras."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from drivetrust._data import Row, as_text, read_json
from drivetrust._errors import UserError, describe_error
from drivetrust._imaging import ImageFile
from drivetrust._sources._question_row import QuestionRow

CAMERAS = (
    *("CAM_FRONT", "CAM_FRONT_LEFT", "CAM_FRONT_RIGHT"),
    *("CAM_BACK", "CAM_BACK_LEFT", "CAM_BACK_RIGHT"),
)
OBJECT_TAG = re.compile(r"<c\d+, ?(CAM_[A-Z_]+), ?(-?\d+(?:\.\d+)?), ?(-?\d+(?:\.\d+)?)>")
"""An object by its camera and centre: in pixels in DriveLM, and as fractions in DriveBench."""

_KEY_FRAMES = re.compile(rb'"key_frames"\s*:\s*\{')


def is_drivelm(path: Path) -> bool:
    if path.suffix.lower() != ".json" or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return bool(_KEY_FRAMES.search(file.read(65536).replace(b"\0", b"")))
    except OSError:
        return False  # The ordinary reader says why.


def drivelm_rows(path: Path) -> list[Row]:
    """One row for each question of each key frame of each scene."""
    documents = read_json(path)
    try:
        records = [record for scenes in documents for record in _records(scenes)]
    except (AttributeError, KeyError, TypeError) as error:
        raise UserError(
            f"{path} is not laid out as DriveLM's files are ({describe_error(error)}); every key "
            "frame needs `image_paths` and `QA`, and every question `Q`."
        ) from error
    if not any(record["answer"] for record in records):
        raise UserError(
            f"{path} holds no answers, as DriveLM withholds those of its validation split; "
            "use v1_1_train_nus.json."
        )
    return [Row(number, record, "question") for number, record in enumerate(records, 1)]


def with_listed_cameras(row: Row) -> Row:
    """Images that are given by camera become a list, in the order of `CAMERAS`."""
    paths = row.cells.get("image")
    if not (isinstance(paths, dict) and paths and paths.keys() <= set(CAMERAS)):
        return row
    cameras = [camera for camera in CAMERAS if paths.get(camera)]
    listed = {"image": [paths[camera] for camera in cameras], "cameras": " ".join(cameras)}
    return row._replace(cells={**row.cells, **listed})


def with_found_cameras(rows: list[QuestionRow], folder: Path) -> list[QuestionRow]:
    """Drop leading folders from the cameras' paths until the files are found under `folder`.

    The files' paths start in their makers' checkouts, and `images` may be the nuScenes folder.
    """
    first = next((row.draft.images[0] for row in rows if _has_cameras(row)), None)
    parts = PurePosixPath(first.name).parts if first else ()
    surplus = next((n for n in range(len(parts)) if _is_file(folder.joinpath(*parts[n:]))), 0)
    if not surplus:
        return rows

    def moved(row: QuestionRow) -> QuestionRow:
        images = tuple(
            ImageFile(folder.joinpath(*PurePosixPath(image.name).parts[surplus:]), image.name)
            for image in row.draft.images
        )
        return replace(row, draft=replace(row.draft, images=images))

    return [moved(row) if _has_cameras(row) else row for row in rows]


def _has_cameras(row: QuestionRow) -> bool:
    return bool(row.draft.images) and row.draft.columns.get("cameras", "").startswith("CAM_")


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def _records(scenes: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for scene_token, scene in scenes.items():
        for frame_token, frame in scene["key_frames"].items():
            objects = frame.get("key_object_infos") or {}
            pairs = [(task, *each) for task, own in frame["QA"].items() for each in enumerate(own)]
            for task, number, pair in pairs:
                question, answer = as_text(pair["Q"]), as_text(pair.get("A"))
                tags = [tag[0] for tag in OBJECT_TAG.finditer(f"{question} {answer}")]
                named = {t: objects[t].get("Visual_description") for t in tags if t in objects}
                yield {
                    "id": f"{frame_token}_{task}_{number}",
                    "image": frame["image_paths"],
                    "question": question,
                    "answer": answer,
                    "question_type": task,
                    "scene_token": scene_token,
                    "frame_token": frame_token,
                    "objects": named or None,
                }
