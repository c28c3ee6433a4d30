"""Material for building questions from nuScenes.

A `View` says what a key frame shows, by projecting its annotated boxes. NuScenes-QA and
NuScenes-MQA name key frames and no images, so their questions are joined to views.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from drivetrust._data import Question, read_rows
from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._imaging import ImageFile
from drivetrust._sources._nuscenes import (
    Record,
    explaining_bad_rows,
    read_table,
    require_known,
    table_folder,
)
from drivetrust._sources._poses import from_quaternions
from drivetrust._sources._question_row import read_row

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""

_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit])
_NEAREST_DEPTH = 0.1
_LEAST_HEIGHT = 1 / 15
_MOST_HIDDEN = 0.3
_LEAST_INSIDE = 0.7
_POORLY_VISIBLE = ("1", "2")  # Under 60%, over all six cameras.
_MARKUP = re.compile(r"</?(?:target|cam|cnt|obj|ans|dst|loc)>")


@dataclass(frozen=True)
class Sighting:
    """An annotated object whose box reaches into the picture."""

    category: str
    attribute: str
    distance: float
    """Metres from the camera to the box's centre."""
    box: Box
    clear: bool
    """Large enough, mostly inside the picture, and hidden by little that is annotated."""


@dataclass(frozen=True)
class View:
    """One camera at one key frame."""

    image: ImageFile
    camera: str
    sample_token: str
    scene: str
    """The drive log."""
    sightings: tuple[Sighting, ...] = ()
    """The nearest first."""


def read_views(
    root: Path,
    *,
    version: str | None = None,
    cameras: Sequence[str] = ("CAM_FRONT",),
    scenes: Sequence[str] = (),
) -> list[View]:
    """The annotated key frames, in order of time. No image is opened."""
    folder = table_folder(root, version)
    with explaining_bad_rows("annotations", folder):
        views = list(_views(root, folder, cameras, scenes))
    if not views:
        raise UserError(
            f"{folder} has no annotated key frame of {', '.join(cameras)}; use the mini or "
            "trainval split."
        )
    return views


def _views(
    root: Path, folder: Path, cameras: Sequence[str], names: Sequence[str]
) -> Iterator[View]:
    scenes, logs, kinds = (read_table(folder, name) for name in ("scene", "log", "sensor"))
    require_known(names, {scene["name"] for scene in scenes.values()}, f"{folder} has no scene")
    known = {kind["channel"] for kind in kinds.values() if kind["modality"] == "camera"}
    require_known(cameras, known, "nuScenes has no camera")
    samples = read_table(
        folder, "sample", lambda row: not names or scenes[row["scene_token"]]["name"] in names
    )
    sensors = read_table(
        folder, "calibrated_sensor", lambda row: kinds[row["sensor_token"]]["channel"] in cameras
    )
    images = read_table(
        folder,
        "sample_data",
        lambda row: (
            row["is_key_frame"]
            and row["calibrated_sensor_token"] in sensors
            and row["sample_token"] in samples
        ),
    )
    needed = {image["ego_pose_token"] for image in images.values()}
    poses = read_table(folder, "ego_pose", lambda row: row["token"] in needed)
    boxes = _boxes(folder, samples)
    for image in sorted(images.values(), key=lambda row: row["timestamp"]):
        token, sensor = image["sample_token"], sensors[image["calibrated_sensor_token"]]
        if token in boxes:
            yield View(
                ImageFile(root / image["filename"], image["filename"]),
                kinds[sensor["sensor_token"]]["channel"],
                token,
                logs[scenes[samples[token]["scene_token"]]["log_token"]]["logfile"],
                _sightings(boxes[token], image, poses[image["ego_pose_token"]], sensor),
            )


def _boxes(folder: Path, samples: dict[str, Record]) -> dict[str, list[Record]]:
    """By sample, with the names of their category and attribute."""
    kinds, instances, attributes = (
        read_table(folder, t) for t in ("category", "instance", "attribute")
    )
    boxes = defaultdict(list)
    annotations = read_table(
        folder, "sample_annotation", lambda row: row["sample_token"] in samples
    )
    for box in annotations.values():
        box["category"] = kinds[instances[box["instance_token"]]["category_token"]]["name"]
        box["attribute"] = next((attributes[t]["name"] for t in box["attribute_tokens"]), "")
        boxes[box["sample_token"]].append(box)
    return boxes


def _sightings(
    boxes: list[Record], image: Record, pose: Record, sensor: Record
) -> tuple[Sighting, ...]:
    sizes = np.array([box["size"] for box in boxes], float)[:, [1, 0, 2]]  # Length first.
    turns = from_quaternions([box["rotation"] for box in boxes]).as_matrix()
    corners = (_CORNERS * sizes[:, None]) @ turns.transpose(0, 2, 1)
    corners += np.array([box["translation"] for box in boxes])[:, None]
    for frame in (pose, sensor):
        turn = from_quaternions(frame["rotation"]).as_matrix()
        corners = (corners - frame["translation"]) @ turn
    distances = np.linalg.norm(corners.mean(axis=1), axis=1)
    width, height = image["width"], image["height"]
    covered = np.zeros((height // 4 + 1, width // 4 + 1), bool)
    sightings = []
    for index in np.argsort(distances):
        if (whole := _projected(corners[index], np.array(sensor["camera_intrinsic"]))) is None:
            continue
        left, top, right, bottom = np.clip(whole, 0, [width, height] * 2).tolist()
        if right <= left or bottom <= top:
            continue
        inside = (right - left) * (bottom - top) / np.prod(whole[2:] - whole[:2])
        patch = covered[int(top / 4) : int(bottom / 4) + 1, int(left / 4) : int(right / 4) + 1]
        box = boxes[index]
        clear = (
            bottom - top >= _LEAST_HEIGHT * height
            and inside >= _LEAST_INSIDE
            and patch.mean() <= _MOST_HIDDEN
            and box["visibility_token"] not in _POORLY_VISIBLE
            and box["num_lidar_pts"] > 0
        )
        patch[:] = True
        place = left, top, right, bottom
        sightings.append(
            Sighting(box["category"], box["attribute"], float(distances[index]), place, bool(clear))
        )
    return tuple(sightings)


def _projected(corners: np.ndarray, intrinsics: np.ndarray) -> np.ndarray | None:
    """The bounds of the part that is in front of the camera; a bus alongside is partly behind."""
    ahead = corners[:, 2] >= _NEAREST_DEPTH
    if not ahead.any():
        return None
    start, end = corners[_EDGES[ahead[_EDGES[:, 0]] != ahead[_EDGES[:, 1]]].T]
    cuts = start + (end - start) * (_NEAREST_DEPTH - start[:, 2:]) / (end - start)[:, 2:]
    points = np.concatenate([corners[ahead], cuts]) @ intrinsics.T
    pixels = points[:, :2] / points[:, 2:]
    return np.concatenate([pixels.min(axis=0), pixels.max(axis=0)])


def read_sample_questions(path: Path, views: Sequence[View]) -> list[Question]:
    """The usable questions about key frames among `views`, each with its front image.

    They were written for all six cameras, which their column `cameras` says.
    """
    fronts = {view.sample_token: view for view in views if view.camera == "CAM_FRONT"}
    questions = []
    for row in read_rows(path, ("sample_token", "question", "answer")):
        if view := fronts.get(row.text("sample_token")):
            plain = {name: _MARKUP.sub("", row.text(name)) for name in ("question", "answer")}
            cells = {**row.cells, **plain, "scene": view.scene, "cameras": "all"}
            if question := read_row(row._replace(cells=cells), path.stem, None).question:
                identity = digest(path.stem, view.sample_token, plain)[:16]
                questions.append(replace(question, id=identity, images=(view.image,)))
    if not questions:
        raise UserError(
            f"{path} asks about none of the CAM_FRONT key frames in `nuscenes`; use the same "
            "split for both."
        )
    return questions
