"""Drives in KITTI's raw layout: the real drive 0005 put together, and a tiny one made up."""

import shutil
from datetime import datetime, timedelta

import numpy as np
from PIL import Image
from pymap3d import enu2geodetic

REAL = "2011_09_26_drive_0005_sync"
RADIUS, SPEED, FRAMES = 40, 8, 100
PARKED = (40.0, 8.0, 0.5)
"""A car beside the tiny drive: x, y and yaw in the ego frame of its first moment."""
LIDAR = np.array([0.8, -0.3, 0.8])
"""From the GPS/IMU. The camera is in the same place."""


def real_drive(shared_data, root):
    drive = root / REAL
    for file in (shared_data / "kitti/native" / REAL).rglob("*.[tx][xm][tl]"):
        copy = drive / file.relative_to(shared_data / "kitti/native" / REAL)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    (drive / "image_02/data").mkdir()
    for frame in (shared_data / "kitti/frames/raw_0005").iterdir():
        (drive / f"image_02/data/{int(frame.stem):010d}.jpg").symlink_to(frame)
    return drive


def circle(times):
    """Places, as complex numbers, and headings on a left turn that starts along +x."""
    angle = SPEED * np.asarray(times) / RADIUS
    return RADIUS * (np.sin(angle) + 1j * (1 - np.cos(angle))), angle


def write_stamps(sensor, seconds):
    start = datetime(2011, 9, 26, 13)
    lines = (f"{start + timedelta(seconds=s):%Y-%m-%d %H:%M:%S.%f}000\n" for s in seconds)
    (sensor / "timestamps.txt").write_text("".join(lines), encoding="utf-8")


def tiny_drive(root, name="2011_09_26_drive_0001_sync"):
    """Ten seconds on `circle`, as downloaded. A frame's red is twice its number."""
    drive, times, first_yaw = root / "2011_09_26" / name, np.arange(FRAMES) / 10, 2.9
    for sensor, delay in (("image_02", 0), ("oxts", 0.03)):
        (drive / sensor / "data").mkdir(parents=True)
        write_stamps(drive / sensor, times + delay)
    for number, (place, yaw) in enumerate(zip(*circle(times + 0.03), strict=True)):
        frame = Image.new("RGB", (64, 32), (2 * number, 0, 0))
        frame.save(drive / f"image_02/data/{number:010d}.png")
        place, yaw = place * np.exp(1j * first_yaw), np.angle(np.exp(1j * (yaw + first_yaw)))
        packet = [*enu2geodetic(place.real, place.imag, 0, 49, 8.4, 110), 0, 0, yaw, *[0] * 24]
        np.savetxt(drive / f"oxts/data/{number:010d}.txt", [packet])
    calibration = {
        "imu_to_velo": f"R: 1 0 0 0 1 0 0 0 1\nT: {' '.join(map(str, -LIDAR))}",
        "velo_to_cam": "R: 0 -1 0 0 0 -1 1 0 0\nT: 0 0 0",
        "cam_to_cam": "R_rect_00: 1 0 0 0 1 0 0 0 1\nS_rect_02: 64 32\n"
        "P_rect_02: 40 0 32 20 0 40 16 0 0 0 1 0",
    }
    for kind, text in calibration.items():
        file = drive.parent / f"calib_{kind}.txt"
        file.write_text(f"calib_time: 09-Jan-2012 13:57:47\n{text}\n", encoding="utf-8")
    places, yaws = circle(times[20:70])
    seen = (complex(*PARKED[:2]) - places) * np.exp(-1j * yaws) - complex(*LIDAR[:2])
    poses = "".join(
        f"<item><tx>{at.real}</tx><ty>{at.imag}</ty><tz>-1.73</tz><rz>{PARKED[2] - yaw}</rz></item>"
        for at, yaw in zip(seen, yaws, strict=True)
    )
    (drive / "tracklet_labels.xml").write_text(
        "<boost_serialization><tracklets><item><w>1.8</w><l>4.2</l><first_frame>20</first_frame>"
        f"<poses>{poses}</poses></item></tracklets></boost_serialization>",
        encoding="utf-8",
    )
    return drive


def damaged(content, rng):
    """Cut short, or with a few bytes changed, dropped or repeated."""
    at, kind = rng.integers(len(content)), rng.integers(5)
    end = at + rng.integers(1, 9)
    patch = [None, rng.bytes(end - at), b"9" * (end - at), b"", content[at:end] * 2][kind]
    return content[:at] if patch is None else content[:at] + patch + content[end:]
