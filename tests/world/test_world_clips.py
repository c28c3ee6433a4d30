import pickle

import numpy as np
import pytest

from drivetrust._errors import UserError
from drivetrust._world import world_clips
from drivetrust._world._clips import present_frame


def content(clip):
    checksums = [frame.checksum for frame in clip.frames[0]]
    return clip.id, checksums, clip.truth.tolist(), clip.history.positions.tolist(), clip.columns


def test_a_clip_has_two_frames_a_history_and_a_future():
    clip = world_clips(1, 0, size=(80, 48))[0]
    earlier, now = (frame.load() for frame in clip.frames[0])
    assert now.shape == (48, 80, 3)
    assert (earlier != now).any()
    assert clip.truth.shape == (64, 2)
    assert clip.history.times == pytest.approx(np.linspace(-1.5, 0, 16))
    assert clip.history.positions[-1] == pytest.approx(0)
    assert clip.history.rotations[-1] == pytest.approx(np.eye(3))
    assert set(clip.columns) == {"scenario", "reason", "source"}


def test_a_clip_is_the_same_however_many_are_asked_for():
    few, many = world_clips(10, 3), world_clips(15, 3, moments=4)
    assert len({clip.id for clip in many}) == 60
    assert [content(clip) for clip in few] == [content(clip) for clip in many[:40:4]]


def test_a_clip_survives_pickling():
    clip = world_clips(1, 0)[0]
    assert content(pickle.loads(pickle.dumps(clip))) == content(clip)


@pytest.mark.parametrize(("split", "parity"), [("train", 0), ("test", 1)])
def test_the_splits_have_their_own_sceneries_under_any_seed(split, parity):
    clips = [clip for seed in (-1, 0, 2**40) for clip in world_clips(10, seed, split=split)]
    assert {present_frame(clip).episode.scenery % 2 for clip in clips} == {parity}


def test_left_is_positive_and_follows_the_command():
    for clip in world_clips(100, 0):
        if clip.command != "straight":
            assert clip.truth[-1, 1] * {"left": 1, "right": -1}[clip.command] > 1


def test_a_later_moment_continues_the_earlier_ones_path():
    clips = world_clips(5, 0, moments=9)[-9:]
    first, later = clips[0], clips[-1]
    assert first.columns["scenario"] == "turn_right"
    assert present_frame(later).time == 4.0
    # Half a second before the later moment is waypoint 34 of the first.
    chord = np.linalg.norm(first.truth[39] - first.truth[34])
    assert np.linalg.norm(later.history.positions[-6]) == pytest.approx(chord)
    step = later.history.positions[1] - later.history.positions[0]
    forward = later.history.rotations[0][:, 0]
    assert step / np.linalg.norm(step) == pytest.approx(forward, abs=0.05)
    assert forward[1] > 0.1


@pytest.mark.parametrize("options", [{"count": 0}, {"moments": 0}, {"split": "validation"}])
def test_impossible_requests_are_refused(options):
    with pytest.raises(UserError):
        world_clips(**{"count": 1, "seed": 0, **options})
