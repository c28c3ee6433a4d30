"""Measures depth against the lidar scans of a KITTI raw drive.

    python benchmarks/depth.py DRIVE [DEPTH ...]

DRIVE is a synced drive with tracklets and some scans in velodyne_points. The flat road is measured
with and without boxes, and so is each DEPTH, which is a value of the key `depth`.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from drivetrust import Clip
from drivetrust._imaging import geometry_of
from drivetrust._sources import clip_source, ego_to_lidar

VISIBILITY = 80
LANE, ON_PLANE = 2.0, 0.1  # m to each side, and from the fitted plane


def lidar_points(scan, drive, geometry, shape):
    """In the picture: row and column, distance from the lens, and place in the ego frame."""
    points = np.fromfile(scan, np.float32).reshape(-1, 4)
    points[:, 3] = 1
    ego = points @ np.linalg.inv(ego_to_lidar(drive)).T
    seen = ego @ geometry.ego_to_camera[:3].T
    ego, seen = ego[seen[:, 2] > 1], seen[seen[:, 2] > 1]
    pixels = np.rint(seen @ geometry.intrinsics.T / seen[:, 2:]).astype(int)[:, [1, 0]]
    inside = ((pixels >= 0) & (pixels < shape)).all(axis=1)
    return tuple(pixels[inside].T), np.linalg.norm(seen[inside], axis=1), ego[inside, :3]


def is_road(ego):
    """Near the plane that the lidar itself finds ahead, so that no depth chooses its own points."""
    rng, design = np.random.default_rng(0), np.c_[ego[:, :2], np.ones(len(ego))]
    ahead = np.flatnonzero((np.abs(ego[:, 1]) < LANE) & (ego[:, 0] < 20))
    triples = (rng.choice(ahead, 3, replace=False) for _ in range(200))
    planes = (np.linalg.lstsq(design[three], ego[three, 2])[0] for three in triples)
    near = (np.abs(design @ plane - ego[:, 2]) < ON_PLANE for plane in planes)
    inliers = ahead[max(near, key=lambda one: one[ahead].sum())[ahead]]
    plane = np.linalg.lstsq(design[inliers], ego[inliers, 2])[0]
    return np.abs(design @ plane - ego[:, 2]) < ON_PLANE


def errors(points):
    ratio = points["metres"] / points["lidar"]
    contrast = 0.05 ** (points[["metres", "lidar"]] / VISIBILITY)
    return pd.Series(
        {
            "points": len(points),
            "median error %": 100 * (ratio - 1).abs().median(),
            "median ratio": ratio.median(),
            "within 25% %": 100 * ratio.between(0.8, 1.25).mean(),
            "as sky %": 100 * np.isinf(ratio).mean(),
            "contrast error": (contrast["metres"] - contrast["lidar"]).abs().mean(),
        }
    )


def main(drive, *others):
    drive = Path(drive)
    [recording] = clip_source({"kitti": drive}).recordings()
    frames = {int(f.path.stem): f for f in map(recording.film.frame, range(recording.count))}
    sources = [clip_source({"kitti": drive, "depth": one}) for one in others]
    tables = []
    for scan in sorted(drive.glob("velodyne_points/data/*.bin")):
        frame = frames[int(scan.stem)]
        geometry = geometry_of(frame)
        depths = [replace(geometry.depth, boxes=None), geometry.depth]
        clips = [source.at_size([Clip(frames=[[frame]])])[0] for source in sources]
        depths += [geometry_of(clip.frames[0][0]).depth for clip in clips]
        maps = {depth.method: depth.load() for depth in depths}
        bare, boxed = list(maps.values())[:2]
        pixels, lidar, ego = lidar_points(scan, drive, geometry, bare.shape)
        parts = {"road": is_road(ego), "in boxes": (boxed < bare)[pixels], "all": lidar > 0}
        for method, metres in maps.items():
            table = pd.DataFrame({"metres": metres[pixels], "lidar": lidar})
            labels = {"depth": method, "scan": int(scan.stem)}
            tables += [table[own].assign(where=part, **labels) for part, own in parts.items()]
    points = pd.concat(tables)
    for by in (["where", "depth"], ["where", "depth", "scan"]):
        print(points.groupby(by, sort=False).apply(errors).round(2).to_string(), end="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
