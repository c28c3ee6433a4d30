import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from drivetrust._errors import UserError
from drivetrust._sources import clip_source
from drivetrust._sources._kitti_files import ego_to_lidar
from drivetrust.planning.monitors import with_consequences
from kitti_drives import PARKED, circle, damaged, real_drive, tiny_drive, write_stamps


@pytest.fixture
def drive(tmp_path):
    return tiny_drive(tmp_path / "kitti")


def read(folder, **keys):
    source = clip_source({"kitti": folder, **keys})
    clips = source.load(0)
    return clips, source.surroundings(clips)


def collides(clip, path, around):
    row = {"item": clip.id, "trajectory": path, "times": clip.future_times, "failed": False}
    return with_consequences(pd.DataFrame([row]), around)["collision"].item()


def pixel(calibration, point):
    u, v, depth = calibration.intrinsics @ (calibration.ego_to_camera @ [*point, 1])[:3]
    return u / depth, v / depth


def test_a_drive_gives_its_turn_its_frames_and_its_camera(drive):
    clips, _ = read(drive)
    assert [clip.id for clip in clips] == [f"kitti/{drive.name}/0000{n}5" for n in (2, 3)]
    for clip in clips:
        assert clip.truth @ [1, 1j] == pytest.approx(circle(clip.future_times)[0], abs=0.01)
    assert [frame.load()[0, 0, 0] for frame in clips[0].frames[0]] == [40, 50]
    # The road 10 m before a camera that is 1.73 m high, and 0.5 m left of camera 0.
    assert pixel(clips[0].calibration[0], (10.8, 0.2, 0)) == pytest.approx((32, 16 + 4 * 1.73))


def test_a_parked_car_stands_still_while_it_is_labelled(drive):
    (clip, _), around = read(drive)
    boxes, (place, yaw) = around[clip.id].boxes[:, 0], circle(2.5)
    expected = (complex(*PARKED[:2]) - place) * np.exp(-1j * yaw)
    box = [expected.real, expected.imag, PARKED[2] - yaw, 4.2, 1.8]
    assert boxes[:43] == pytest.approx(np.tile(box, (43, 1)), abs=0.02)
    assert np.isnan(boxes[44:, 0]).all()
    assert not collides(clip, clip.truth, around)
    assert collides(clip, np.outer(clip.future_times / 3, box[:2]), around)


@pytest.mark.parametrize(("left", "hit"), [(1.6, 0), (1.4, 1), (-2.0, 1), (-2.2, 0)])
def test_the_cars_body_lies_to_the_right_of_its_gps(drive, left, hit):
    (clip, _), around = read(drive)
    beside = replace(around[clip.id], boxes=np.tile([10, left, 0, 4, 1.8], (64, 1, 1)))
    assert collides(clip, np.outer(clip.future_times, [5, 0]), {clip.id: beside}) == hit


def test_days_are_searched_and_only_labelled_drives_have_surroundings(drive):
    root = drive.parents[1]
    (tiny_drive(root, "2011_09_26_drive_0002_sync") / "tracklet_labels.xml").unlink()
    tiny_drive(root, "2011_09_26_drive_0001_extract")
    for folder in (root, drive.parent):
        clips, around = read(folder)
        assert [clip.scene[-9:] for clip in clips] == ["0001_sync"] * 2 + ["0002_sync"] * 2
        assert list(around) == [clip.id for clip in clips[:2]]


def test_missing_frames_shift_neither_times_nor_tracklets(drive):
    whole, before = read(drive)
    for number in range(10):
        (drive / f"image_02/data/{number:010d}.png").unlink()
    clips, after = read(drive)
    assert [f.name for f in clips[0].frames[0]] == [f.name for f in whole[0].frames[0]]
    assert after[clips[0].id].boxes[:43] == pytest.approx(before[whole[0].id].boxes[:43])


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("oxts/timestamps.txt", "13:00:00.23", "13:00:0x.23", r"timestamps.txt, line 3 has"),
        ("oxts/timestamps.txt", "13:00:00.23", "12:00:00.23", r"line 3: the time jumps by -3599"),
        ("image_02/timestamps.txt", "\n", "\n\n", "line 2 has '' for the time of file 1"),
        ("oxts/data/0000000007.txt", " ", ",", "0000000007.txt: could not convert"),
        ("oxts/data/0000000007.txt", "e+01", "e+02", "0000000007.txt does not start with a place"),
        ("../calib_cam_to_cam.txt", "P_rect_02", "P2", "has no line for P_rect_02"),
        ("../calib_cam_to_cam.txt", "64 32", "1242 375", "is 64 × 32, .* for 1242 × 375"),
        ("../calib_velo_to_cam.txt", "T: 0 0", "T: 0", "line 3 has 2 usable numbers in place of 3"),
        ("../calib_velo_to_cam.txt", "-1", "-2", "R is not a rotation"),
        ("tracklet_labels.xml", "</poses>", "", r"xml cannot be read .*line 1, column"),
        ("tracklet_labels.xml", "<w>1.8</w>", "", "tracklet 1, `w` has 0 usable numbers"),
    ],
)
def test_a_damaged_file_is_named_with_the_place(drive, file, old, new, message):
    path = drive / file
    path.write_text(path.read_text("utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(UserError, match=message):
        read(drive)


def test_what_was_not_downloaded_is_named(drive):
    with pytest.raises(UserError, match="no image_00; set `image_folder` to one of image_02"):
        read(drive, image_folder="image_00")
    with pytest.raises(UserError, match="holds no synced and rectified drive"):
        read(drive / "image_02")
    (drive.parent / "calib_cam_to_cam.txt").unlink()
    with pytest.raises(UserError, match="that day's calibration archive"):
        read(drive)
    shutil.rmtree(drive / "image_02/data")
    with pytest.raises(UserError, match="data holds 0 numbered files"):
        read(drive)


def test_damage_at_random_is_read_or_explained(drive):
    rng, refused = np.random.default_rng(0), 0
    files = [*sorted(drive.parent.glob("*.txt")), *sorted(drive.glob("*/timestamps.txt"))]
    files += [drive / "oxts/data/0000000030.txt", drive / "tracklet_labels.xml"]
    for file in files * 20:
        content = file.read_bytes()
        file.write_bytes(damaged(content, rng))
        try:
            assert all(np.isfinite(clip.truth).all() for clip in read(drive)[0])
        except UserError as error:
            assert str(drive.parent) in str(error)
            refused += 1
        file.write_bytes(content)
    assert refused > 50


def test_the_real_drive_gives_the_true_paths_of_its_pose_table(shared_data, tmp_path):
    drive, table = real_drive(shared_data, tmp_path), shared_data / "kitti/poses/raw_0005.csv"
    for sensor in ("image_02", "oxts"):
        write_stamps(drive / sensor, pd.read_csv(table)["time"])
    entry = {"frames": shared_data / "kitti/frames/raw_0005", "poses": table, "fps": 9.65}
    expected = {c.id[-6:]: c.truth for c in clip_source({**entry, "every": 0.1}).load(0)}
    clips, _ = read(drive, every=0.1)
    assert [clip.id[-6:] for clip in clips] == list(expected) and len(clips) > 70
    assert max(np.hypot(*(clip.truth - expected[clip.id[-6:]]).T).max() for clip in clips) < 0.1


def test_no_real_path_collides_but_one_into_any_road_user_does(shared_data, tmp_path):
    clips, around = read(real_drive(shared_data, tmp_path), every=0.1)
    assert len(around) == len(clips) > 70
    assert not any(collides(clip, clip.truth, around) for clip in clips)
    clip = clips[-1]
    targets = [box for box in around[clip.id].boxes[49] if not np.isnan(box[0])]
    assert len(targets) > 5 and any(box[3] == pytest.approx(1.785, abs=1e-3) for box in targets)
    for box in targets:
        assert collides(clip, np.outer(clip.future_times / 5, box[:2]), around)


def test_the_real_road_as_the_lidar_saw_it_lies_at_zero(shared_data, tmp_path):
    drive = real_drive(shared_data, tmp_path)
    scans = sorted((shared_data / "kitti/native" / drive.name).glob("velodyne_points/data/*"))
    points = np.concatenate([np.fromfile(scan, "<f4").reshape(-1, 4) for scan in scans])
    points[:, 3] = 1
    x, y, z, _ = np.linalg.inv(ego_to_lidar(drive)) @ points.T
    assert np.median(z[(x > 5) & (x < 9) & (np.abs(y) < 1)]) == pytest.approx(0, abs=0.1)
    (camera,) = read(drive)[0][0].calibration
    assert np.linalg.inv(camera.ego_to_camera)[2, 3] == pytest.approx(1.65, abs=0.03)
