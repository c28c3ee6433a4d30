import re
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from drivetrust._sources import clip_source
from drivetrust._sources._poses import Track, from_yaws
from drivetrust._sources._recordings import Recording
from drivetrust._sources._turning import turning_warnings
from video_files import write_video

PANORAMA = cv2.resize(
    np.random.default_rng(0).integers(0, 256, (20, 240, 3), np.uint8), (1920, 160)
)


def slalom(time):
    return 0.5 * np.tanh(time - 6) - 0.3 * np.tanh(2 * (time - 11))


def view(yaw):
    """60° of the panorama, with a clock and a bonnet that stay put."""
    picture = np.roll(PANORAMA, round(yaw / np.pi * 960), axis=1)[:, :320].copy()
    picture[:16], picture[115:] = PANORAMA[:16, :320], PANORAMA[115:, :320]
    return picture


@dataclass
class Frame:
    checksum: str
    load: object


def recording(picture, heading, seconds=16):
    times = np.arange(0, seconds, 0.1)
    track = Track(times, np.zeros((len(times), 3)), from_yaws(heading(times)))

    def frame(index):
        return Frame(str(index), lambda: picture(times[index]))

    return Recording("a", Path("a"), times, frame, 10, track)


def suggested(warnings):
    [warning] = warnings
    return float(re.search(r"`time_offset: (\S+)`", warning)[1])


def test_the_offset_that_is_suggested_ends_the_warning(tmp_path):
    video = write_video(
        tmp_path / "a.mp4", range(160), rate=10, picture=lambda n: view(slalom(n / 10))
    )
    time = np.arange(0, 60, 0.1)
    yaw = slalom(time - 2.5)
    table = {"time": time, "x": np.cos(yaw).cumsum(), "y": np.sin(yaw).cumsum()}
    pd.DataFrame(table).to_csv(tmp_path / "a.csv")

    def warnings(**keys):
        return clip_source({"video": video, "poses": tmp_path, **keys}).recordings()[0].warnings

    assert suggested(warnings()) == pytest.approx(2.5, abs=0.15)
    assert suggested(warnings(time_offset=4)) == pytest.approx(2.5, abs=0.15)
    assert warnings(time_offset=suggested(warnings())) == ()


@pytest.mark.parametrize(
    ("heading", "message"),
    [
        (lambda time: -slalom(time), "turns left where the poses turn right"),
        (lambda time: slalom(time - 1), "1.0 s after the picture does. Check that both"),
        (lambda time: np.sin(2 * time), "does not turn when the poses do. Check the clocks"),
    ],
)
def test_wrong_poses_are_named(heading, message):
    [warning] = turning_warnings(recording(lambda time: view(slalom(time)), heading))
    assert message in warning


@pytest.mark.parametrize(
    ("picture", "heading"),
    [
        (lambda time: view(slalom(time)), lambda time: np.pi + slalom(time)),
        (lambda time: view(0.2 * time), lambda time: 0.2 * time),
        (lambda time: view(0), lambda time: np.random.default_rng(0).normal(0, 0.03, len(time))),
        (lambda time: np.full((48, 64, 3), int(10 * time), np.uint8), slalom),
        (
            lambda time: np.random.default_rng(round(time * 10)).integers(
                0, 9, (160, 320, 3), "u1"
            ),
            slalom,
        ),
    ],
    ids=["right", "circle", "straight", "blank", "dark noise"],
)
def test_right_or_undecidable_poses_get_no_warning(picture, heading):
    assert turning_warnings(recording(picture, heading)) == ()


def test_an_hour_is_sampled_at_its_turns_and_only_once():
    loaded = []

    def picture(time):
        loaded.append(time)
        return view(slalom(time - 2000))

    hour = recording(picture, lambda time: slalom(time - 2001.5), 3600)
    assert suggested(turning_warnings(hour, 0)) == pytest.approx(1.5, abs=0.15)
    assert len(loaded) <= 156
    loaded.clear()
    assert turning_warnings(hour) and not loaded


def test_real_drives_pass_as_given_and_not_when_mirrored_or_shifted(shared_data):
    kitti = shared_data / "kitti"
    entry = {"frames": kitti / "frames", "poses": kitti / "poses", "fps": 9.65}
    drives = clip_source(entry).recordings()
    assert [drive.warnings for drive in drives] == [()] * 5
    for drive in drives:
        is_straight = drive.name in ("odometry_06", "tracking_0001")
        mirrored = replace(drive.track, rotations=drive.track.rotations.inv())
        warnings = turning_warnings(replace(drive, track=mirrored))
        assert ["turns left where" in one for one in warnings] == ([] if is_straight else [True])
        for shift in (-2, -1, 1, 2):
            warnings = turning_warnings(replace(drive, track=drive.track.shifted(shift)), 0)
            assert not warnings if is_straight else abs(suggested(warnings) - shift) < 0.3
