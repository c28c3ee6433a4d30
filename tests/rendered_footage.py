"""Rendered drives saved as footage, and the two loops that can then be compared on them."""

import numpy as np
import pandas as pd
from PIL import Image

from drivetrust import ClosedLoopStudy
from drivetrust._imaging import DisplacedImage, Displacement
from drivetrust._world import OpenEpisode, world_clips

CAMERA = {"height": 1.5, "fov_deg": 64}
# Footage has no navigation command, and its car keeps the recorded speed, even at a red light.
ROLLING = ("following", "lane_keeping")


def view(world, pose, time):
    return world.view(np.array(pose), time, None)


def displaced_views(clip, left, turn):
    """The expert's view, that view warped, and the renderer's own from the displaced car."""
    world, [camera] = OpenEpisode.of(clip, 1), clip.calibration
    x, y, yaw = world.expert(np.zeros(1))[0, :3]
    recorded = view(world, (x, y, yaw), 0)
    true = view(world, (x - left * np.sin(yaw), y + left * np.cos(yaw), yaw + turn), 0)
    by = Displacement(left, turn, camera.intrinsics, camera.ego_to_camera)
    return recorded, DisplacedImage(recorded, by), true


def road_pixels(true):
    """Where the true view shows the ground, and not what stands on it."""
    camera, depth = true.geometry, true.geometry.depth.load()
    rows, columns = np.indices(depth.shape)
    rays = np.linalg.inv(camera.intrinsics) @ [columns.ravel(), rows.ravel(), np.ones(rows.size)]
    with np.errstate(invalid="ignore"):
        drop = depth * (rays[1] / np.linalg.norm(rays, axis=0)).reshape(depth.shape)
    return np.abs(drop - CAMERA["height"]) < 0.01


def error(picture, true, where=np.s_[:]):
    """The mean difference, in grey levels."""
    return np.abs(picture.load().astype(int) - true.load())[where].mean()


def save_as_footage(clips, folder, seconds):
    """The expert's drives, with the 1.5 s before them. Returns the entry for `clips`."""
    times = np.arange(-15, round(10 * seconds) + 1) / 10
    (folder / "poses").mkdir(parents=True)
    for clip in clips:
        world = OpenEpisode.of(clip, seconds)
        (frames := folder / "frames" / clip.scene).mkdir(parents=True)
        poses = world.expert(times)[:, :3]
        for number, (pose, time) in enumerate(zip(poses, times, strict=True)):
            picture = Image.fromarray(view(world, pose, time).load())
            picture.save(frames / f"{number}.png", compress_level=1)
        table = pd.DataFrame(poses, columns=["x", "y", "yaw"]).assign(time=times - times[0])
        table.to_csv(folder / "poses" / f"{clip.scene}.csv", index=False)
    paths = {"frames": folder / "frames", "poses": folder / "poses"}
    return {**paths, "fps": 10, "camera": CAMERA, "name": "rendered", "waypoints": 30}


def both_loops(planner, episodes, size, conditions, folder, seconds=10, **keys):
    """A row for each drive, with whether it `strays` 1 m in the true loop and in resimulation."""
    clips = world_clips(episodes, 0, size=size)
    clips = [clip for clip in clips if clip.columns["scenario"] in ROLLING]
    found = []
    for given in (clips, [save_as_footage(clips, folder, seconds)]):
        study = ClosedLoopStudy(
            "closed_loop", planners=[planner], clips=given, drive_seconds=seconds, **keys
        )
        drives = study.drive(conditions)
        found.append(drives.assign(strays=drives["max_offset"] > 1))
    return found[0].merge(found[1], on=["scene", "condition"], suffixes=("", "_resimulated"))
