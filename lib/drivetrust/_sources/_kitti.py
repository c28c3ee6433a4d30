"""`kitti: FOLDER`: clips and annotated road users from KITTI's synced and rectified raw drives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

import numpy as np

from drivetrust._data import Boxes, Clip, Floats, Surroundings, check_times
from drivetrust._errors import UserError
from drivetrust._hashing import file_checksum
from drivetrust._imaging import IMAGE_SUFFIXES, ImageFile
from drivetrust._schema import UserPath
from drivetrust._sources._kitti_files import (
    Tracklet,
    ego_to_lidar,
    read_calibration,
    read_oxts,
    read_tracklets,
    seconds,
    stamped_files,
)
from drivetrust._sources._recordings import Recording, RecordingSource
from drivetrust._text import storable

# A Passat estate. Its GPS/IMU sits by the rear axle, to the left of the middle.
_EGO = (4.77, 1.82, 1.4)
_EGO_LEFT = -0.32
_TRACKLETS = "tracklet_labels.xml"


class Kitti(RecordingSource):
    usage = "kitti: FOLDER"

    kitti: UserPath
    image_folder: Literal["image_00", "image_01", "image_02", "image_03"] = "image_02"
    """Grey left and right, then colour left and right."""

    def problems(self) -> list[str]:
        if not self.kitti.is_dir():
            return [f"{self.kitti} is not a folder; correct `kitti`."]
        if not self._drives():
            return [
                f"{self.kitti} holds no synced and rectified drive of KITTI's raw data; name a "
                "folder such as 2011_09_26_drive_0005_sync, with oxts in it, or one of the two "
                "above it."
            ]
        return []

    def recordings(self) -> list[Recording]:
        return [_recording(drive, self.image_folder) for drive in self._drives()]

    def surroundings(self, clips: Sequence[Clip]) -> dict[str, Surroundings]:
        """A drive without tracklets is left out."""
        moments = {clip: self.moment(clip) for clip in clips}
        traffic = {
            drive: _Traffic.of(drive, self.image_folder)
            for drive in dict.fromkeys(drive for drive, _ in moments.values())
            if (drive.path / _TRACKLETS).exists()
        }
        return {
            clip.id: traffic[drive].around(now, check_times(clip))
            for clip, (drive, now) in moments.items()
            if drive in traffic
        }

    def _drives(self) -> list[Path]:
        found = (oxts.parent for up in ("", "*/", "*/*/") for oxts in self.kitti.glob(f"{up}oxts"))
        # The `_extract` drives are the same ones before rectification.
        return sorted(
            drive
            for drive in found
            if not drive.name.endswith("_extract") and "__MACOSX" not in drive.parts
        )


def _recording(drive: Path, camera: str) -> Recording:
    if not (drive / camera).is_dir():
        others = ", ".join(sorted(folder.name for folder in drive.glob("image_0[0-3]")))
        remedy = f"set `image_folder` to one of {others}" if others else "unpack it again"
        raise UserError(f"{drive} has no {camera}; {remedy}.")
    name, files = storable(drive.name), stamped_files(drive / camera, IMAGE_SUFFIXES)
    images = [ImageFile(file, f"{name}/{camera}/data/{file.name}") for file in files.values()]
    calibration, size = read_calibration(drive, camera)
    if (found := images[0].stored_size()) != size:
        raise UserError(
            f"{images[0].path} is {found[0]} × {found[1]}, and its calibration is for {size[0]} × "
            f"{size[1]}; use the rectified frames as they came, with the calibration of their day."
        )
    start = min(files)

    def boxes(index: int) -> Boxes:
        return partial(_boxes, drive, int(images[index].path.stem))

    return Recording(
        name,
        drive,
        seconds(files, start),
        images.__getitem__,
        track=read_oxts(drive, start),
        calibration=calibration,
        boxes=boxes if (drive / _TRACKLETS).exists() else None,
    )


def _boxes(drive: Path, number: int) -> Floats:
    from_lidar, boxes = np.linalg.inv(ego_to_lidar(drive)), []
    for one in _tracklets(drive / _TRACKLETS, file_checksum(drive / _TRACKLETS)):
        for x, y, z, yaw in one.poses[one.frames == number]:
            middle = from_lidar[:3] @ (x, y, z + one.height / 2, 1)
            cos, sin = from_lidar[:2, :2] @ (np.cos(yaw), np.sin(yaw))
            boxes.append([*middle, np.arctan2(sin, cos), one.length, one.width, one.height])
    return np.reshape(boxes, (-1, 7))


@lru_cache(maxsize=64)
def _tracklets(path: Path, _checksum: str) -> list[Tracklet]:
    return read_tracklets(path)


@dataclass(frozen=True, eq=False)
class _Traffic:
    """A drive's road users on its map."""

    times: Floats
    """Of each frame."""
    to_map: Floats
    """The car's pose at each frame, 4 × 4."""
    users: list[tuple[np.ndarray, Floats, tuple[float, float]]]
    """For each its frames, its place and heading in those as 4 × 2, and its length and width."""

    @classmethod
    def of(cls, drive: Recording, camera: str) -> "_Traffic":
        to_map, from_lidar = _poses(drive), np.linalg.inv(ego_to_lidar(drive.path))
        files = stamped_files(drive.path / camera, IMAGE_SUFFIXES).values()
        numbers, users = [int(file.stem) for file in files], []
        for tracklet in read_tracklets(drive.path / _TRACKLETS):
            _, frames, rows = np.intersect1d(numbers, tracklet.frames, return_indices=True)
            x, y, z, yaw = tracklet.poses[rows].T
            zero = np.zeros(len(rows))
            seen = np.transpose([[x, y, z, zero + 1], [np.cos(yaw), np.sin(yaw), zero, zero]])
            if len(rows):
                on_map = to_map[frames] @ from_lidar @ seen
                users.append((frames, on_map, (tracklet.length, tracklet.width)))
        return cls(drive.times, to_map, users)

    def around(self, now: int, ahead: Floats) -> Surroundings:
        to_ego, times = np.linalg.inv(self.to_map[now]), self.times[now] + ahead
        boxes = np.empty((len(times), len(self.users), 5))
        for index, (frames, on_map, size) in enumerate(self.users):
            (x, y), (cos, sin) = (to_ego @ on_map)[:, :2].T
            for part, values in enumerate([x, y, np.unwrap(np.arctan2(sin, cos), period=np.pi)]):
                boxes[:, index, part] = np.interp(times, self.times[frames], values, np.nan, np.nan)
            boxes[:, index, 3:] = size
        known = ~np.isnan(boxes[..., 0]).all(axis=0)
        return Surroundings(ahead, boxes[:, known], _EGO, ego_left=_EGO_LEFT)


def _poses(drive: Recording) -> Floats:
    from scipy.spatial.transform import Slerp

    track = drive.track
    assert track
    times = drive.times.clip(*track.times[[0, -1]])
    poses = np.tile(np.eye(4), (len(times), 1, 1))
    poses[:, :3, :3] = Slerp(track.times, track.rotations)(times).as_matrix()
    poses[:, :3, 3] = track.positions_at(times)
    return poses
