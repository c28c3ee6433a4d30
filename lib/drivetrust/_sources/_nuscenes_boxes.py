"""The annotated road users around nuScenes clips."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from drivetrust._data import Clip, Floats, Surroundings, check_times
from drivetrust._sources._nuscenes_tables import Record, fitting_together, read_table, table_folder

# A Renault Zoe. Its pose is the middle of the rear axle, 3.41 m behind the front radar.
_EGO = (4.084, 1.73, 1.37)
_ROAD_USERS = ("human.", "vehicle.", "animal")


def nuscenes_surroundings(
    root: Path, clips: Sequence[Clip], version: str | None = None
) -> dict[str, Surroundings]:
    """By clip. A scene without annotations, as in the test split, is left out."""
    folder = table_folder(root, version)
    with fitting_together("annotations", folder):
        return _read(folder, clips)


def _read(folder: Path, clips: Sequence[Clip]) -> dict[str, Surroundings]:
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
    """By scene, each road user's rows of time stamp, x, y, z, yaw, length and width."""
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
            width, length, _ = box["size"]
            of_scene[user].append(
                (sample["timestamp"], *box["translation"], _yaw(box["rotation"]), length, width)
            )
    return {
        scene: [np.array(sorted(rows), float) for rows in users.values()]
        for scene, users in found.items()
    }


def _around(clip: Clip, pose: Record, tracks: list[Floats]) -> Surroundings:
    """Boxes are annotated twice a second, and move in straight lines in between."""
    times = check_times(clip)
    stamps = pose["timestamp"] + 1e6 * times
    to_ego = Rotation.from_quat(pose["rotation"], scalar_first=True).inv()
    boxes = np.empty((len(times), len(tracks), 5))
    for index, track in enumerate(tracks):
        places = to_ego.apply(track[:, 1:4] - pose["translation"])[:, :2]
        yaws = np.unwrap(track[:, 4]) - _yaw(pose["rotation"])
        for part, values in enumerate([*places.T, yaws, *track[:, 5:].T]):
            boxes[:, index, part] = np.interp(stamps, track[:, 0], values, np.nan, np.nan)
    return Surroundings(times, boxes[:, ~np.isnan(boxes[..., 0]).all(axis=0)], _EGO)


def _yaw(quaternion: Sequence[float]) -> float:
    w, x, y, z = quaternion
    return float(np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z))
