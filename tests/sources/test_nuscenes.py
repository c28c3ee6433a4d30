import json
import shutil

import numpy as np
import pytest

from drivetrust._data import frame_sizes, resized
from drivetrust._errors import UserError
from drivetrust._sources._nuscenes import read_nuscenes
from drivetrust._sources._poses import ClipShape


def test_the_real_scene_gives_the_key_frames_with_past_and_future(shared_data):
    clips = read_nuscenes(shared_data / "nuscenes")
    assert [clip.id for clip in clips][-1] == "nuscenes/scene-0103/26" and len(clips) in (23, 24)
    clip = clips[0]
    assert (clip.scene, clip.scene_unit) == ("n008-2018-08-01-15-16-36-0400", "drive log")
    assert clip.truth.shape == (64, 2) and clip.history.positions.shape == (16, 3)
    assert clip.history.positions[-1] == pytest.approx(0)
    assert clip.history.rotations[-1] == pytest.approx(np.eye(3))
    assert clip.history.positions[0, 0] < -10 and clip.truth[9, 0] == pytest.approx(8.7, abs=0.7)
    assert clip.frame_times == pytest.approx([-0.5, 0], abs=0.06)
    assert frame_sizes(clips) == {clip.scene: (1600, 900)}


def test_the_truth_agrees_with_plane_geometry_on_the_raw_poses(shared_data):
    root = shared_data / "nuscenes-poses-only"
    poses = json.loads((root / "v1.0-mini/ego_pose.json").read_bytes())
    poses.sort(key=lambda pose: pose["timestamp"])
    stamps = [pose["timestamp"] for pose in poses]
    places = [complex(*pose["translation"][:2]) for pose in poses]
    for clip in read_nuscenes(root):
        now = stamps.index(int(clip.frames[0][-1].name[-20:-4]))
        w, _, _, z = poses[now]["rotation"]
        future = np.interp(stamps[now] + 1e6 * clip.future_times, stamps, places)
        expected = (future - places[now]) * np.exp(-2j * np.arctan2(z, w))
        assert np.abs(clip.truth @ [1, 1j] - expected).max() < 0.1


def test_a_right_turn_has_negative_y_and_six_cameras_face_their_own_ways(shared_data):
    sides = ["FRONT", "FRONT_LEFT", "BACK_LEFT", "BACK", "BACK_RIGHT", "FRONT_RIGHT"]
    clips = read_nuscenes(shared_data / "nuscenes-poses-only", cameras=[f"CAM_{s}" for s in sides])
    ends = np.array([clip.truth[-1] for clip in clips])
    assert len(clips) > 20 and ends[:8, 1].max() < -10
    axes = np.array([camera.ego_to_camera[2, :2] for camera in clips[0].calibration])
    bearings = np.radians([0, 55, 110, 180, -110, -55])
    assert axes == pytest.approx(np.column_stack([np.cos(bearings), np.sin(bearings)]), abs=0.06)
    assert all(side in row[-1].name for side, row in zip(sides, clips[0].frames, strict=True))


def test_resizing_scales_the_intrinsics_with_the_pixels(shared_data):
    clip = read_nuscenes(shared_data / "nuscenes")[0]
    small = resized(clip, (1600, 900), (400, 225))
    assert small.frames[0][0].load().shape == (225, 400, 3)
    assert small.frames[0][0].checksum != clip.frames[0][0].checksum
    assert small.calibration[0].intrinsics[:2] * 4 == pytest.approx(
        clip.calibration[0].intrinsics[:2]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cameras": ["cam_front"]}, "did you mean 'CAM_FRONT'"),
        ({"cameras": ["CAM_BACK"]}, "no CAM_BACK records"),
        ({"scenes": ["scene-103"]}, "did you mean 'scene-0103'"),
        ({"version": "v1.0-trainval"}, "holds v1.0-mini"),
        ({"shape": ClipShape(frame_step=0.1)}, "no sweeps"),
        ({"shape": ClipShape(waypoints=400)}, "40 s of future"),
    ],
)
def test_a_wrong_option_gets_its_remedy(shared_data, options, message):
    with pytest.raises(UserError, match=message):
        read_nuscenes(shared_data / "nuscenes", **options)


@pytest.mark.parametrize(("text", "message"), [("[{", "ego_pose.json"), ("[]", "do not fit")])
def test_damaged_tables_are_named(shared_data, tmp_path, text, message):
    with pytest.raises(UserError, match="no nuScenes tables"):
        read_nuscenes(tmp_path)
    tables = tmp_path / "v1.0-mini"
    shutil.copytree(shared_data / "nuscenes/v1.0-mini", tables, copy_function=shutil.copyfile)
    (tables / "ego_pose.json").write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        read_nuscenes(tmp_path)
