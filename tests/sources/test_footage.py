import os
import sys

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from drivetrust._errors import UserError
from drivetrust._imaging import VideoFrame
from drivetrust._sources import clip_source, find_frames, find_videos
from drivetrust._sources._poses import read_track

RADIUS, SPEED = 40, 8


def clips_of(**entry):
    return clip_source({"name": "own", **entry}).load(0)


def left_circle():
    time = np.arange(0, 12, 0.05)
    yaw = 2.9 + SPEED * time / RADIUS
    x, y = 500 + RADIUS * np.sin(yaw), -70 - RADIUS * np.cos(yaw)
    return pd.DataFrame({"time": time, "x": x, "y": y, "yaw": np.angle(np.exp(1j * yaw))})


def write_video(path):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, (64, 48))
    for index in range(120):
        writer.write(np.full((48, 64, 3), (0, 0, 2 * index), np.uint8))
    writer.release()
    return path


@pytest.mark.parametrize(
    "save",
    [
        lambda poses, path: poses.to_csv(path, index=False),
        lambda poses, path: poses.to_csv(path, index=False, sep=";", decimal=","),
        lambda poses, path: poses.eval("x = x + 5e6").map("{:,.4f}".format).to_csv(path),
        lambda poses, path: poses[::-1].drop(columns="yaw").to_csv(path, index=False),
        lambda poses, path: poses.assign(yaw_deg=np.degrees(poses.pop("yaw"))).to_csv(path),
    ],
)
def test_a_left_circle_is_recovered_in_the_ego_frame(tmp_path, save):
    save(left_circle(), tmp_path / "poses.csv")
    clips = clips_of(video=write_video(tmp_path / "drive.mp4"), poses=tmp_path / "poses.csv")
    assert [clip.id for clip in clips] == [f"own/drive/0000{n}5" for n in range(1, 6)]
    angle = SPEED * clips[0].future_times / RADIUS
    for clip in clips:
        assert clip.truth[:, 0] == pytest.approx(RADIUS * np.sin(angle), abs=0.01)
        assert clip.truth[:, 1] == pytest.approx(RADIUS * (1 - np.cos(angle)), abs=0.01)
    reds = [source.load()[9, 9, 0] for source in clips[2].frames[0]]
    assert reds == pytest.approx([60, 70], abs=5)


def test_no_truth_is_invented_across_a_gap(tmp_path):
    left_circle().query("not 9 < time < 11").to_csv(tmp_path / "drive.csv")
    assert len(clips_of(video=write_video(tmp_path / "drive.mp4").parent, poses=tmp_path)) == 2


def test_the_dash_cam_seeks_to_the_very_frame(shared_data):
    path = shared_data / "dashcam/test_videos/solidWhiteRight.mp4"
    clips = clips_of(video=path)
    assert len(clips) == 9 and clips[0].truth is None and clips[0].history is None
    capture = cv2.VideoCapture(str(path))
    for _ in range(38):
        frame = capture.read()[1]
    assert np.array_equal(clips[1].frames[0][-1].load(), frame[..., ::-1])


def test_frames_are_ordered_by_number_and_each_folder_is_a_scene(tmp_path):
    for drive in ("b", "a"):
        (tmp_path / drive).mkdir()
        for name in ("f9.png", "f10.PNG", "f8.png", "._f8.png"):
            Image.new("RGB", (4, 4)).save(tmp_path / drive / name)
    clips = clips_of(frames=tmp_path, fps=2, every=0.5)
    assert [clip.scene for clip in clips] == ["a", "a", "b", "b"]
    assert [source.name for source in clips[1].frames[0]] == ["a/f9.png", "a/f10.PNG"]
    with pytest.raises(UserError, match="too few"):
        clips_of(frames=tmp_path, fps=30)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.assign(yaw=np.degrees(p.yaw)), "off the direction of travel"),
        (lambda p: p.assign(x=p.x.mask(p.index == 3)), "line 5 has '' for x"),
        (lambda p: p.assign(x="1,234"), "plain number"),
        (lambda p: pd.concat([p, p[:1]]), "repeats the time of line 2"),
        (lambda p: p.assign(x=p.x * 1000), "in metres"),
        (lambda p: p.assign(x=48 + p.x / 1e5, y=11 + p.y / 1e5), "latitude"),
        (lambda p: p[:1], "one pose"),
    ],
)
def test_a_doubtful_pose_table_is_refused_with_its_cause(tmp_path, change, message):
    change(left_circle()).to_csv(tmp_path / "poses.csv", index=False)
    with pytest.raises(UserError, match=message):
        read_track(tmp_path / "poses.csv")


def test_poses_on_another_clock_and_broken_videos_are_named(tmp_path):
    video = write_video(tmp_path / "drive.mp4")
    left_circle().eval("time = time + 1.7e9").to_csv(tmp_path / "poses.csv")
    with pytest.raises(UserError, match=r"does not say when it was recorded.*`time_offset`"):
        clips_of(video=video, poses=tmp_path / "poses.csv")
    with pytest.raises(UserError, match="at frame 500"):
        VideoFrame(video, 500).load()
    video.write_bytes(video.read_bytes()[:900])
    with pytest.raises(UserError, match="truncated"):
        find_videos(video)


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not Unicode")
def test_file_names_in_another_encoding_crash_nothing(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    Image.new("RGB", (8, 8)).save(folder / "0.png")
    (drive,) = find_frames(folder, 10)
    assert (drive.name, drive.frame(0).name) == ("caf?", "caf?/0.png")
    assert drive.frame(0).load().shape == (8, 8, 3)
    (drive,) = find_videos(write_video(tmp_path / "a.mp4").rename(folder / f"{folder.name}.mp4"))
    assert (drive.name, drive.frame(0).name) == ("caf?", "caf?.mp4, frame 0")
    assert drive.frame(0).load().shape == (48, 64, 3)


def test_the_noisiest_of_many_drives_gives_the_uncertainty(tmp_path):
    (tmp_path / "poses").mkdir()
    times, rng = np.arange(-5.0, 20), np.random.default_rng(0)
    for number, noise in enumerate([0.1, 2, 0.1, 0.2, 0.1]):
        (folder := tmp_path / "frames" / f"drive{number}").mkdir(parents=True)
        for frame in range(2):
            Image.new("RGB", (8, 8)).save(folder / f"{frame}.png")
        x, y = rng.normal(0, noise, (2, len(times)))
        poses = pd.DataFrame({"time": times, "x": 10 * times + x, "y": y})
        poses.to_csv(tmp_path / "poses" / f"drive{number}.csv", index=False)
    source = clip_source({"frames": tmp_path / "frames", "fps": 2, "poses": tmp_path / "poses"})
    stated = source.record(source.load(0))["truth_uncertainty_m"]
    assert stated == round(read_track(tmp_path / "poses" / "drive1.csv").uncertainty(6.4), 2)
