"""The text files of a KITTI raw drive: timestamps, GPS/IMU packets, calibration and tracklets."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from drivetrust._data import Calibration, Floats, Size
from drivetrust._errors import UserError
from drivetrust._sources._poses import Track

_IMU_HEIGHT = 0.93
"""Metres above the road, from KITTI's drawing of its car."""
_CAR_HEIGHT = 1.5
_CAMERAS = "calib_cam_to_cam.txt"
_LONGEST_PAUSE = 3600
_PACKET = np.array([90, 180, 10_000, 7, 7, 7])
"""Bounds on latitude, longitude, altitude, roll, pitch and yaw, with which a packet starts."""
_PACKET_LENGTH = 30
_AGAIN = "unpack KITTI's archive again"


@dataclass(frozen=True, eq=False)
class Tracklet:
    """A road user, as the lidar saw it in consecutive frames."""

    frames: np.ndarray
    poses: Floats
    """For each frame x, y and z of the middle of its underside, and yaw."""
    length: float
    width: float
    height: float


def stamped_files(sensor: Path, suffixes: Container[str]) -> dict[datetime, Path]:
    """A sensor's files by their times, in order. A file's number is its line of timestamps.txt."""
    files = {
        int(file.stem): file
        for file in sorted(sensor.glob("data/*"))
        if file.suffix.lower() in suffixes and file.stem.isdecimal()
    }
    if len(files) < 2:
        raise UserError(f"{sensor / 'data'} holds {len(files)} numbered files; {_AGAIN}.")
    path = sensor / "timestamps.txt"
    lines, stamped, last = _lines(path), {}, None
    for number, file in sorted(files.items()):
        place, text = f"{path}, line {number + 1}", "".join(lines[number : number + 1]).strip()
        try:
            stamp = datetime.fromisoformat(text).replace(tzinfo=None)
        except ValueError:
            raise UserError(
                f"{place} has {text[:40]!r} for the time of file {number}, not one such as "
                f"2011-09-26 13:04:32.345808896; {_AGAIN}."
            ) from None
        if last and not 0 <= (step := (stamp - last).total_seconds()) <= _LONGEST_PAUSE:
            raise UserError(f"{place}: the time jumps by {step:+g} s; {_AGAIN}.")
        stamped[stamp], last = file, stamp
    return stamped


def read_oxts(drive: Path, start: datetime) -> Track:
    """The GPS/IMU's poses, east, north and up, in seconds from `start`."""
    from pymap3d import geodetic2enu
    from scipy.spatial.transform import Rotation

    files = stamped_files(drive / "oxts", {".txt"})
    packets = np.array([_packet(file) for file in files.values()])
    positions = np.column_stack(geodetic2enu(*packets[:, :3].T, *packets[0, :3]))
    return Track(seconds(files, start), positions, Rotation.from_euler("xyz", packets[:, 3:]))


def seconds(stamps: Iterable[datetime], start: datetime) -> Floats:
    return np.array([(stamp - start).total_seconds() for stamp in stamps])


def _packet(path: Path) -> Floats:
    packet = _numbers(" ".join(_lines(path)), _PACKET_LENGTH, str(path))[: len(_PACKET)]
    if (np.abs(packet) > _PACKET).any():
        raise UserError(f"{path} does not start with a place on Earth and three angles; {_AGAIN}.")
    return packet


def read_calibration(drive: Path, camera: str) -> tuple[Calibration, Size]:
    """A rectified camera, such as image_02, and the size of its frames."""
    folder, number = _calibration_folder(drive), camera[-2:]
    path = folder / _CAMERAS
    projection = _entry(path, f"P_rect_{number}", 12).reshape(3, 4)
    intrinsics, rectify = projection[:, :3], np.eye(4)
    if np.linalg.det(intrinsics) < 1:
        raise UserError(f"{path}: P_rect_{number} is no camera's projection; {_AGAIN}.")
    # Each projection starts from the rectified frame of camera 0.
    rectify[:3, :3] = _rotation(path, "R_rect_00")
    rectify[:3, 3] = np.linalg.solve(intrinsics, projection[:, 3])
    to_camera = rectify @ _rigid(folder / "calib_velo_to_cam.txt") @ ego_to_lidar(drive)
    width, height = _entry(path, f"S_rect_{number}", 2)
    return Calibration(intrinsics, to_camera), (round(width), round(height))


def ego_to_lidar(drive: Path) -> Floats:
    """The ego frame has the axes of the GPS/IMU, and lies on the road beneath it."""
    to_imu = np.eye(4)
    to_imu[2, 3] = -_IMU_HEIGHT
    return _rigid(_calibration_folder(drive) / "calib_imu_to_velo.txt") @ to_imu


def _calibration_folder(drive: Path) -> Path:
    for folder in (drive, drive.parent):
        if (folder / _CAMERAS).is_file():
            return folder
    raise UserError(
        f"Neither {drive} nor the folder above it has {_CAMERAS}; put the three files of that "
        "day's calibration archive into one of them."
    )


def _rigid(path: Path) -> Floats:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = _rotation(path, "R"), _entry(path, "T", 3)
    return matrix


def _rotation(path: Path, key: str) -> Floats:
    matrix = _entry(path, key, 9).reshape(3, 3)
    if not np.allclose(matrix @ matrix.T, np.eye(3), atol=1e-2) or np.linalg.det(matrix) < 0:
        raise UserError(f"{path}: {key} is not a rotation; {_AGAIN}.")
    return matrix


def _entry(path: Path, key: str, count: int) -> Floats:
    for number, line in enumerate(_lines(path), 1):
        name, _, values = line.partition(":")
        if name.strip() == key:
            return _numbers(values, count, f"{path}, line {number}")
    raise UserError(f"{path} has no line for {key}; {_AGAIN}.")


def read_tracklets(path: Path) -> list[Tracklet]:
    try:
        listed = ElementTree.parse(path).find("tracklets")
    except (OSError, ElementTree.ParseError, LookupError, ValueError) as error:
        raise UserError(f"{path} cannot be read ({error}); {_AGAIN}.") from error
    if listed is None:
        raise UserError(f"{path} has no element `tracklets`; {_AGAIN}.")
    found = []
    for number, item in enumerate(listed.findall("item"), 1):
        place = f"{path}, tracklet {number}"
        first, length, width = _fields(item, ["first_frame", "l", "w"], place)
        # Collisions are judged without it.
        [height] = _fields(item, ["h"], place) if item.findtext("h") else [_CAR_HEIGHT]
        poses = [
            _fields(one, ["tx", "ty", "tz", "rz"], place) for one in item.findall("poses/item")
        ]
        frames = int(first) + np.arange(len(poses))
        found.append(Tracklet(frames, np.reshape(poses, (-1, 4)), length, width, height))
    return found


def _fields(element: ElementTree.Element, names: list[str], place: str) -> list[float]:
    return [_numbers(element.findtext(name, ""), 1, f"{place}, `{name}`")[0] for name in names]


def _numbers(text: str, count: int, place: str) -> Floats:
    try:
        values = np.array(text.split(), float)
    except ValueError as error:
        raise UserError(f"{place}: {error!s:.80}; {_AGAIN}.") from None
    if (usable := (np.abs(values) < 1e9).sum()) != count or len(values) != count:
        raise UserError(f"{place} has {usable} usable numbers in place of {count}; {_AGAIN}.")
    return values


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8-sig", "replace").splitlines()
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}); {_AGAIN}.") from error
