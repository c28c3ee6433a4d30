"""`nuscenes: FOLDER`: clips and annotated road users from nuScenes in its native layout.

There is a clip at each key frame that has enough past and future.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from drivetrust._data import Boxes, Calibration, Clip, Film, Floats, Surroundings, check_times
from drivetrust._errors import UserError, describe_error
from drivetrust._imaging import ImageFile
from drivetrust._schema import UserPath, suggestion
from drivetrust._sources._base import ClipSource
from drivetrust._sources._poses import ClipShape, Track, from_quaternions

# Cameras fire at 12 Hz, unevenly, and a key frame may lie 0.1 s off the half second.
_FRAME_TOLERANCE = 0.11
_KEY_FRAME_INTERVAL = 0.5
# A Renault Zoe. Its pose is the middle of the rear axle, 3.41 m behind the front radar.
_EGO = (4.084, 1.73, 1.37)
_EMPTY_TABLE_BYTES = 8
_ROAD_USERS = ("human.", "vehicle.", "animal")

Record = dict[str, Any]
"""A row of one of the JSON tables."""


class NuScenes(ClipSource, ClipShape):
    usage = "nuscenes: FOLDER"

    nuscenes: UserPath
    version: str | None = None
    cameras: list[str] = Field(["CAM_FRONT"], min_length=1)
    scenes: list[str] = []

    def problems(self) -> list[str]:
        remedy = "correct `nuscenes`, or run `drivetrust download nuscenes-mini`"
        return [] if self.nuscenes.exists() else [f"{self.nuscenes} does not exist; {remedy}."]

    def read(self, seed: int) -> list[Clip]:
        return read_nuscenes(
            self.nuscenes,
            name=self.label,
            version=self.version,
            cameras=self.cameras,
            scenes=self.scenes,
            shape=self,
        )

    @property
    def interval(self) -> float:
        return _KEY_FRAME_INTERVAL

    def surroundings(self, clips: Sequence[Clip]) -> dict[str, Surroundings]:
        return nuscenes_surroundings(self.nuscenes, clips, self.version)


def read_nuscenes(
    root: Path,
    *,
    name: str = "nuscenes",
    version: str | None = None,
    cameras: Sequence[str] = ("CAM_FRONT",),
    scenes: Sequence[str] = (),
    shape: ClipShape | None = None,
) -> list[Clip]:
    """The present is the first camera's key frame. A scene, for intervals, is a drive log."""
    folder, shape = table_folder(root, version), shape or ClipShape()
    with explaining_bad_rows("tables", folder):
        drives = _drives(folder, tuple(cameras), scenes)
        clips = [clip for drive in drives for clip in drive.clips(root, name, shape)]
    if not clips:
        raise UserError(
            f"No key frame in {folder} has {shape.needs} and frames {shape.frame_step:g} s apart; "
            "lower `waypoints` or `history`, or set `frame_step: 0.5` if there are no sweeps."
        )
    return clips


@dataclass(frozen=True)
class _Drive:
    """One nuScenes scene of about 20 s."""

    scene: Record
    log: Record
    images: dict[str, list[Record]]
    """By camera, in order of time."""
    poses: list[Record]
    sensors: dict[str, Record]
    folder: Path

    def clips(self, root: Path, dataset: str, shape: ClipShape) -> Iterator[Clip]:
        poses = sorted({pose["timestamp"]: pose for pose in self.poses}.items())
        start = poses[0][0]
        track = Track(
            np.array([(stamp - start) / 1e6 for stamp, _ in poses]),
            np.array([pose["translation"] for _, pose in poses], float),
            from_quaternions([pose["rotation"] for _, pose in poses]),
        )
        # The tables list the sweeps also for those who downloaded only the key frames.
        at_hand = [
            [row for row in rows if row["is_key_frame"] or (root / row["filename"]).is_file()]
            for rows in self.images.values()
        ]
        films = [self._film(root, rows, start) for rows in at_hand]
        for number, key in enumerate(row for row in at_hand[0] if row["is_key_frame"]):
            motion = track.around((key["timestamp"] - start) / 1e6, shape)
            chosen = [_frames(rows, key["timestamp"], shape) for rows in at_hand]
            if motion is None or not all(chosen):
                continue
            grid = [[rows[at] for at in own] for rows, own in zip(at_hand, chosen, strict=True)]
            yield Clip(
                id=f"{dataset}/{self.scene['name']}/{number:02d}",
                dataset=dataset,
                scene=self.log["logfile"],
                scene_unit="drive log",
                frames=tuple(
                    tuple(map(film.frame, own)) for film, own in zip(films, chosen, strict=True)
                ),
                cameras=tuple(self.images),
                frame_times=np.array([row["timestamp"] - key["timestamp"] for row in grid[0]])
                / 1e6,
                future_times=shape.future_times,
                history=motion[0],
                calibration=tuple(
                    _calibration(self.sensors[rows[-1]["calibrated_sensor_token"]]) for rows in grid
                ),
                truth=motion[1],
                columns={
                    "nuscenes_scene": self.scene["name"],
                    "sample_token": key["sample_token"],
                    "location": self.log["location"],
                },
            )

    def _film(self, root: Path, rows: list[Record], start: int) -> Film:
        # Only these are kept, as a film lives for as long as its clips.
        names = [row["filename"] for row in rows]
        by_token = {pose["token"]: pose for pose in self.poses}
        poses = [by_token[row["ego_pose_token"]] for row in rows]
        places = np.array([[p["timestamp"], *p["translation"], *p["rotation"]] for p in poses])
        table, scene = self.folder / "sample_annotation.json", self.scene["token"]

        def boxes(index: int) -> Boxes:
            return partial(_boxes, table, scene, places[index])

        return Film(
            self.scene["name"],
            np.array([row["timestamp"] - start for row in rows]) / 1e6,
            lambda index: ImageFile(root / names[index], names[index]),
            _calibration(self.sensors[rows[0]["calibrated_sensor_token"]]) if rows else None,
            boxes if table.is_file() and table.stat().st_size > _EMPTY_TABLE_BYTES else None,
        )


def _boxes(table: Path, scene: str, pose: Floats) -> Floats:
    """The road users at a pose of the car: its time stamp, translation and quaternion."""
    stamp, to_ego, boxes = pose[0], from_quaternions(pose[4:]).inv(), []
    for track in _all_tracks(table.parent, table.stat().st_mtime_ns).get(scene, []):
        if abs(np.clip(stamp, *track[[0, -1], 0]) - stamp) <= _FRAME_TOLERANCE * 1e6:
            yaws = np.unwrap(track[:, 4]) - _yaw(pose[4:].tolist())
            columns = [*track.T[1:4], yaws, *track.T[5:]]
            box = np.array([np.interp(stamp, track[:, 0], values) for values in columns])
            boxes.append([*to_ego.apply(box[:3] - pose[1:4]), *box[3:]])
    return np.reshape(boxes, (-1, 7))


@lru_cache(maxsize=1)
def _all_tracks(folder: Path, _stamp: int) -> dict[str, list[Floats]]:
    with explaining_bad_rows("annotations", folder):
        samples = read_table(folder, "sample")
        return _tracks(folder, samples, {row["scene_token"] for row in samples.values()})


def _frames(rows: list[Record], present: int, shape: ClipShape) -> list[int]:
    """The indices of the distinct images nearest to the frame times; none unless all are near."""
    from scipy.optimize import linear_sum_assignment

    times = np.array([row["timestamp"] - present for row in rows]) / 1e6
    if not rows or (last := np.abs(times).argmin()) < shape.frames_per_camera - 1:
        return []
    # A sweep that lies midway between two frame times can be the nearest to both.
    _, earlier = linear_sum_assignment((shape.frame_times[:-1, None] - times[:last]) ** 2)
    chosen = [*earlier, last]
    is_near = np.abs(times[chosen] - shape.frame_times).max() <= _FRAME_TOLERANCE
    return list(map(int, chosen)) if is_near else []


def _calibration(sensor: Record) -> Calibration:
    camera_to_ego = np.eye(4)
    camera_to_ego[:3, :3] = from_quaternions(sensor["rotation"]).as_matrix()
    camera_to_ego[:3, 3] = sensor["translation"]
    ego_to_camera = np.linalg.inv(camera_to_ego).astype(np.float64)
    return Calibration(np.array(sensor["camera_intrinsic"], float), ego_to_camera)


def _drives(folder: Path, cameras: tuple[str, ...], names: Sequence[str]) -> Iterator[_Drive]:
    scenes = read_table(folder, "scene")
    require_known(names, {scene["name"] for scene in scenes.values()}, f"{folder} has no scene")
    scenes = {token: row for token, row in scenes.items() if not names or row["name"] in names}
    samples = read_table(folder, "sample", lambda row: row["scene_token"] in scenes)
    logs, kinds, sensors = (read_table(folder, t) for t in ("log", "sensor", "calibrated_sensor"))
    channel = {token: kinds[row["sensor_token"]]["channel"] for token, row in sensors.items()}
    # The lidar's rows are kept for their poses, at 20 Hz; its files are never opened.
    used = {token for token in sensors if channel[token] in (*cameras, "LIDAR_TOP")}
    records = read_table(
        folder,
        "sample_data",
        lambda row: row["calibrated_sensor_token"] in used and row["sample_token"] in samples,
    )
    needed = {row["ego_pose_token"] for row in records.values()}
    poses = read_table(folder, "ego_pose", lambda row: row["token"] in needed)
    known = {kind["channel"] for kind in kinds.values() if kind["modality"] == "camera"}
    require_known(cameras, known, "nuScenes has no camera")
    by_scene: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for row in sorted(records.values(), key=lambda row: row["timestamp"]):
        scene_token = samples[row["sample_token"]]["scene_token"]
        by_scene[scene_token][channel[row["calibrated_sensor_token"]]].append(row)
    for token, scene in sorted(scenes.items(), key=lambda pair: pair[1]["name"]):
        rows = by_scene[token]
        if absent := [camera for camera in cameras if not rows[camera]]:
            raise UserError(
                f"{scene['name']} in {folder} has no {absent[0]} records; take it out of `cameras`."
            )
        track = [poses[row["ego_pose_token"]] for each in rows.values() for row in each]
        images = {camera: rows[camera] for camera in cameras}
        yield _Drive(scene, logs[scene["log_token"]], images, track, sensors, folder)


def nuscenes_surroundings(
    root: Path, clips: Sequence[Clip], version: str | None = None
) -> dict[str, Surroundings]:
    """The annotated road users, by clip id. A scene without annotations is left out."""
    folder = table_folder(root, version)
    with explaining_bad_rows("annotations", folder):
        return _read_surroundings(folder, clips)


def _read_surroundings(folder: Path, clips: Sequence[Clip]) -> dict[str, Surroundings]:
    samples = read_table(folder, "sample")
    scene_of = {clip.id: samples[clip.columns["sample_token"]]["scene_token"] for clip in clips}
    tracks = _tracks(folder, samples, set(scene_of.values()))
    names = {clip.frames[0][-1].name for clip in clips}
    images = read_table(folder, "sample_data", lambda row: row["filename"] in names).values()
    pose_of = {row["filename"]: row["ego_pose_token"] for row in images}
    needed = set(pose_of.values())
    poses = read_table(folder, "ego_pose", lambda row: row["token"] in needed)
    return {
        clip.id: _around(clip, poses[pose_of[clip.frames[0][-1].name]], tracks[scene_of[clip.id]])
        for clip in clips
        if scene_of[clip.id] in tracks
    }


def _tracks(folder: Path, samples: dict[str, Record], scenes: set[str]) -> dict[str, list[Floats]]:
    """By scene, each road user's rows of time stamp, x, y, z, yaw, length, width and height."""
    kinds, instances = read_table(folder, "category"), read_table(folder, "instance")
    boxes = read_table(
        folder,
        "sample_annotation",
        lambda row: samples.get(row["sample_token"], {}).get("scene_token") in scenes,
    )
    found: dict[str, dict[str, list[tuple[float, ...]]]] = defaultdict(lambda: defaultdict(list))
    for box in boxes.values():
        sample, user = samples[box["sample_token"]], box["instance_token"]
        of_scene = found[sample["scene_token"]]
        if kinds[instances[user]["category_token"]]["name"].startswith(_ROAD_USERS):
            (width, length, height), yaw = box["size"], _yaw(box["rotation"])
            of_scene[user].append(
                (sample["timestamp"], *box["translation"], yaw, length, width, height)
            )
    return {
        scene: [np.array(sorted(rows), float) for rows in users.values()]
        for scene, users in found.items()
    }


def _around(clip: Clip, pose: Record, tracks: list[Floats]) -> Surroundings:
    """Boxes are annotated twice a second, and move in straight lines in between."""
    times = check_times(clip)
    stamps = pose["timestamp"] + 1e6 * times
    to_ego = from_quaternions(pose["rotation"]).inv()
    boxes = np.empty((len(times), len(tracks), 5))
    for index, track in enumerate(tracks):
        places = to_ego.apply(track[:, 1:4] - pose["translation"])[:, :2]
        yaws = np.unwrap(track[:, 4]) - _yaw(pose["rotation"])
        for part, values in enumerate([*places.T, yaws, *track[:, 5:7].T]):
            boxes[:, index, part] = np.interp(stamps, track[:, 0], values, np.nan, np.nan)
    return Surroundings(times, boxes[:, ~np.isnan(boxes[..., 0]).all(axis=0)], _EGO)


def _yaw(quaternion: Sequence[float]) -> float:
    w, x, y, z = quaternion
    return float(np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z))


def table_folder(root: Path, version: str | None) -> Path:
    found = sorted(path.parent.name for path in root.glob("*/sample_data.json"))
    if not found:
        raise UserError(
            f"{root} holds no nuScenes tables; name the folder with v1.0-mini and samples in it."
        )
    if version not in found and (version or len(found) > 1):
        raise UserError(f"{root} holds {', '.join(found)}; choose one with `version`.")
    return root / (version or found[0])


def read_table(folder: Path, name: str, keep: Callable[[Record], bool] = bool) -> dict[str, Record]:
    """Rows by token. Filtered while parsing, since the full tables have millions."""
    path = folder / f"{name}.json"
    try:
        rows = json.loads(path.read_bytes(), object_hook=lambda row: row if keep(row) else None)
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(
            f"{path} cannot be read ({describe_error(error)}); unpack the nuScenes metadata again."
        ) from error
    return {row["token"]: row for row in rows if row}


def require_known(wanted: Sequence[str], known: set[str], complaint: str) -> None:
    for name in wanted:
        if name not in known:
            spelled = name.upper() if name.upper() in known else None
            remedy = f"did you mean {spelled!r}?" if spelled else suggestion(name, known)
            raise UserError(f"{complaint} {name!r}; {remedy}")


@contextmanager
def explaining_bad_rows(what: str, folder: Path) -> Iterator[None]:
    """Raise a UserError for a row that lacks a field, or refers to a row that is not there."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise UserError(
            f"The {what} in {folder} do not fit together ({describe_error(error)}); "
            "unpack the nuScenes metadata again."
        ) from error
