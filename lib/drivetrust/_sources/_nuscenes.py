"""Clips from nuScenes in its native layout: one at each key frame with enough past and future."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from drivetrust._data import Calibration, Clip
from drivetrust._errors import UserError
from drivetrust._imaging import ImageFile
from drivetrust._sources._nuscenes_tables import (
    Record,
    fitting_together,
    read_table,
    require_known,
    table_folder,
)
from drivetrust._sources._track import ClipShape, Track

# Cameras fire at 12 Hz, unevenly, and a key frame may lie 0.1 s off the half second.
_FRAME_TOLERANCE = 0.11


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
    with fitting_together("tables", folder):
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

    def clips(self, root: Path, dataset: str, shape: ClipShape) -> Iterator[Clip]:
        poses = sorted({pose["timestamp"]: pose for pose in self.poses}.items())
        start = poses[0][0]
        track = Track(
            np.array([(stamp - start) / 1e6 for stamp, _ in poses]),
            np.array([pose["translation"] for _, pose in poses], float),
            Rotation.from_quat([pose["rotation"] for _, pose in poses], scalar_first=True),
        )
        lead_camera = next(iter(self.images.values()))
        for number, key in enumerate(row for row in lead_camera if row["is_key_frame"]):
            motion = track.around((key["timestamp"] - start) / 1e6, shape)
            grid = [_frames(rows, key["timestamp"], shape) for rows in self.images.values()]
            if motion is None or not all(grid):
                continue
            yield Clip(
                id=f"{dataset}/{self.scene['name']}/{number:02d}",
                dataset=dataset,
                scene=self.log["logfile"],
                scene_unit="drive log",
                frames=tuple(
                    tuple(ImageFile(root / row["filename"], row["filename"]) for row in rows)
                    for rows in grid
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


def _frames(rows: list[Record], present: int, shape: ClipShape) -> list[Record]:
    """The image nearest to each frame time; none unless all are near and distinct."""
    times = np.array([row["timestamp"] - present for row in rows]) / 1e6
    nearest = np.abs(times[:, None] - shape.frame_times).argmin(axis=0)
    is_near = np.abs(times[nearest] - shape.frame_times).max() <= _FRAME_TOLERANCE
    return [rows[i] for i in nearest] if is_near and len(set(nearest)) == len(nearest) else []


def _calibration(sensor: Record) -> Calibration:
    camera_to_ego = np.eye(4)
    camera_to_ego[:3, :3] = Rotation.from_quat(sensor["rotation"], scalar_first=True).as_matrix()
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
        yield _Drive(scene, logs[scene["log_token"]], images, track, sensors)
