"""What footage knows of its pictures: camera, time, earlier frames and the flat road."""

import json
import math
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image

from drivetrust import Clip, ClipStudy
from drivetrust._data import FlatRoad, depth_facts, picture_size
from drivetrust._imaging import ImageFile, geometry_of
from drivetrust._sources import clip_source, ego_to_lidar
from drivetrust._sources._camera import Camera
from kitti_drives import real_drive, tiny_drive
from video_files import numbered

CAMERA = {"height": 1.5, "fov_deg": 90}


def footage(folder, count=30, **keys):
    folder.mkdir()
    for number in range(count):
        Image.fromarray(numbered(number)).save(folder / f"{number}.png")
    return clip_source({"frames": folder, "fps": 10, **keys})


def test_a_frame_stays_a_file_and_knows_its_drive(tmp_path):
    frame = footage(tmp_path / "drive").load(0)[1].frames[0][-1]
    geometry = geometry_of(frame)
    assert frame == ImageFile(tmp_path / "drive/15.png", "drive/15.png")
    assert (geometry.scene, geometry.time, geometry.depth) == ("drive", 1.5, None)
    earlier = [geometry.earlier(seconds).path.stem for seconds in (0, 0.02, 0.2, 0.3, 60)]
    assert earlier == ["15", "14", "13", "12", "0"]


@pytest.mark.parametrize("pitch", [0, 10])
def test_the_flat_road_follows_the_camera(tmp_path, pitch):
    source = footage(tmp_path / "drive", camera={**CAMERA, "pitch_deg": pitch})
    metres = geometry_of(source.load(0)[0].frames[0][0]).depth.load()
    below = math.atan(20 / 40) + math.radians(pitch)
    assert metres.shape == (48, 80) and metres.dtype == np.float32
    assert metres[44, 40] == pytest.approx(1.5 / math.sin(below), rel=1e-5)
    horizon = math.floor(24 - 40 * math.tan(math.radians(pitch)))
    assert np.isinf(metres[:horizon]).all() and np.isfinite(metres[horizon + 1 :]).all()


def test_resized_steps_and_their_earlier_frames_have_geometry_at_their_size(tmp_path):
    source = footage(tmp_path / "drive", camera=CAMERA, size=(40, 24))
    clips = source.load(0)
    step = source.at_size(source.steps(clips[0], clips, None))[3]
    frame = geometry_of(step.frames[0][-1]).earlier(0.1)
    geometry = geometry_of(frame)
    assert geometry.time == pytest.approx(0.7) and frame.load().shape == (24, 40, 3)
    assert geometry.intrinsics == pytest.approx(step.calibration[0].intrinsics)
    assert geometry.depth.load()[22, 20] == pytest.approx(1.5 * math.sqrt(5), rel=0.05)


def test_a_box_stands_in_front_of_the_road_and_the_sky():
    camera = Camera(**CAMERA).calibration((80, 48), "")
    picture = type("Picture", (), {"size": (80, 48)})()
    # A van across the road, one behind the camera, and a wall that reaches past it on the left.
    boxes = [(11, 0, 1.5, math.pi / 2, 6, 2, 3), (-9, 0, 1, 0, 4, 2, 2), (0, 4, 1, 0, 12, 2, 2)]
    bare = FlatRoad(picture, camera.intrinsics, camera.ego_to_camera)
    boxed = FlatRoad(picture, camera.intrinsics, camera.ego_to_camera, lambda: np.array(boxes))
    metres = boxed.load()
    assert metres[[24, 20], [40, 50]] == pytest.approx([10, math.hypot(10, 1, 2.5)], rel=1e-4)
    assert metres[24, 10] == pytest.approx(5, rel=1e-4) and np.isinf(metres[17, 40])
    assert np.array_equal(metres[:, 54:], bare.load()[:, 54:]) and bare.checksum != boxed.checksum


def test_kittis_boxes_are_read_only_for_depth(tmp_path):
    drive = tiny_drive(tmp_path / "kitti")
    (drive / "tracklet_labels.xml").write_text("<", encoding="utf-8")
    frames = clip_source({"kitti": drive}).load(0)[0].frames[0]
    assert depth_facts(frames) == {"depth": "flat road with boxes"}
    (drive / "tracklet_labels.xml").unlink()
    frames = clip_source({"kitti": drive}).load(0)[0].frames[0]
    assert depth_facts(frames) == {"depth": "flat road"}


def test_kittis_boxes_lie_where_its_lidar_sees_them(shared_data, tmp_path):
    drive = real_drive(shared_data, tmp_path)
    geometry = geometry_of(clip_source({"kitti": drive}).recordings()[0].film.frame(80))
    scan = shared_data / "kitti/native" / drive.name / "velodyne_points/data/0000000080.bin"
    points = np.fromfile(scan, np.float32).reshape(-1, 4)
    points[:, 3] = 1
    seen = points @ (geometry.ego_to_camera @ np.linalg.inv(ego_to_lidar(drive)))[:3].T
    seen = seen[seen[:, 2] > 1]
    u, v, _ = np.rint(seen @ geometry.intrinsics.T / seen[:, 2:]).astype(int).T
    inside = (u >= 0) & (u < 1242) & (v >= 0) & (v < 375)
    boxed = geometry.depth
    bare = FlatRoad(boxed.picture, boxed.intrinsics, boxed.ego_to_camera)
    with_boxes, without = (depth.load()[v[inside], u[inside]] for depth in (boxed, bare))
    errors = np.abs([with_boxes, without] - np.linalg.norm(seen[inside], axis=1))
    boxed_error, bare_error = np.median(errors[:, with_boxes < without], axis=1)
    assert (with_boxes < without).sum() > 200 and boxed_error < bare_error / 4


def test_nuscenes_boxes_are_those_of_its_surroundings(shared_data):
    source = clip_source({"nuscenes": shared_data / "nuscenes"})
    earlier, clip = source.load(0)[:2]
    geometry = geometry_of(clip.frames[0][-1])
    assert geometry.earlier(0.4) == earlier.frames[0][-1] and geometry.scene == "scene-0103"
    boxes, soon = geometry.depth.boxes(), source.surroundings([clip])[clip.id].boxes[0]
    gaps = np.linalg.norm(boxes[:, None, :2] - soon[:, :2], axis=2)
    assert len(boxes) > 5 and np.median(np.nanmin(gaps, axis=1)) < 0.3
    assert np.median(np.abs(boxes[:, 2] - boxes[:, 6] / 2)) < 0.5
    assert np.isfinite(geometry.depth.load()[:470]).any()


@dataclass(frozen=True, slots=True)
class Own:
    name = checksum = "own"

    def load(self):
        return numbered(0)


def test_a_users_clip_is_a_drive_of_its_own():
    camera = Camera(**CAMERA).calibration((80, 48), "")
    given = Clip(frames=[numbered(1), Own()], calibration=[camera])
    [clip] = clip_source([given]).load(0)
    first, second = map(geometry_of, clip.frames[0])
    assert (first.time, second.time, second.scene, second.earlier) == (0, 0.5, clip.id, None)
    assert np.array_equal(first.depth.load(), second.depth.load())
    assert clip.frames[0][1].checksum == "own"


def test_a_turned_photograph_has_its_upright_size(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(numbered(0)).save(tmp_path / "a.jpg", exif=exif)
    file = ImageFile(tmp_path / "a.jpg", "a.jpg")
    assert picture_size(file) == file.load().shape[1::-1] == (48, 80)


def test_a_study_records_which_depth_it_has(tmp_path):
    footage(tmp_path / "road"), footage(tmp_path / "bare")
    clips = [
        {"rendered": 1},
        {"frames": "road", "fps": 10, "camera": CAMERA, "size": [40, 24]},
        {"frames": "bare", "fps": 10},
    ]
    params = tmp_path / "study.yaml"
    params.write_text(json.dumps({"planners": ["lane_follower"], "clips": clips}), "utf-8")
    study = ClipStudy("perturbation", params, out=tmp_path / "out")
    assert len(study.clips) == 7
    recorded = {name: facts.get("depth") for name, facts in study._data.items()}
    assert recorded == {"rendered": "rendered", "road": "flat road", "bare": None}
