import json
import shutil
from itertools import cycle, pairwise

import numpy as np
import pytest

from drivetrust._data import frame_sizes, resized
from drivetrust._errors import UserError
from drivetrust._models import PLANNERS, parse_model
from drivetrust._sources import SHAPE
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


def with_sweeps(real, root, *, on_disk):
    """The real scene, with sweeps on nuScenes' grid of 50 ms that skips 100, 100 and 50 ms."""
    shutil.copytree(real / "v1.0-mini", root / "v1.0-mini", copy_function=shutil.copyfile)
    shutil.copytree(real / "samples", root / "samples", copy_function=shutil.copyfile)
    table = root / "v1.0-mini/sample_data.json"
    rows = json.loads(table.read_bytes())
    keys = sorted((r for r in rows if "CAM_FRONT" in r["filename"]), key=lambda r: r["timestamp"])
    (root / "sweeps").mkdir()
    steps, rng = cycle([100_000, 100_000, 50_000]), np.random.default_rng(0)
    for key, following in pairwise(keys):
        stamp = key["timestamp"]
        while (stamp := stamp + next(steps)) < following["timestamp"] - 25_000:
            name, jittered = f"sweeps/{stamp}.jpg", stamp + int(rng.integers(-500, 500))
            sweep = {"token": name, "filename": name, "timestamp": jittered, "is_key_frame": False}
            rows.append(key | sweep)
            if on_disk:
                shutil.copyfile(root / key["filename"], root / name)
    table.write_text(json.dumps(rows), encoding="utf-8")
    return root


def test_alpamayo_can_plan_every_key_frame_among_uneven_sweeps(shared_data, tmp_path):
    root = with_sweeps(shared_data / "nuscenes", tmp_path / "swept", on_disk=True)
    clips = read_nuscenes(root, shape=ClipShape(frames_per_camera=4, frame_step=0.1))
    assert [c.id for c in clips] == [c.id for c in read_nuscenes(shared_data / "nuscenes")]
    entry = {"model": "alpamayo:1.5", "cameras": {"CAM_FRONT": "camera_front_wide_120fov"}}
    assert {parse_model(entry, PLANNERS).reason_to_skip(clip) for clip in clips} == {None}
    assert max(np.abs(clip.frame_times - SHAPE.frame_times).max() for clip in clips) > 0.045
    for clip in clips:
        assert np.diff(clip.frame_times).min() > 0.04
        assert clip.frames[0][-1].name.startswith("samples/")


def test_sweeps_that_were_not_downloaded_displace_no_key_frame(shared_data, tmp_path):
    def frames(root):
        return [[frame.name for frame in clip.frames[0]] for clip in read_nuscenes(root)]

    real = shared_data / "nuscenes"
    assert frames(with_sweeps(real, tmp_path / "all", on_disk=True)) != frames(real)
    assert frames(with_sweeps(real, tmp_path / "keys", on_disk=False)) == frames(real)
    with pytest.raises(UserError, match="no sweeps"):
        read_nuscenes(tmp_path / "keys", shape=ClipShape(frame_step=0.1))
