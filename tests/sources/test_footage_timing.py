"""Which frames and poses a clip gets: timestamps, clocks, offsets and stretches."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from drivetrust._errors import UserError
from drivetrust._sources import _footage, clip_source
from drivetrust._sources._poses import read_track
from video_files import number_of, numbered, write_video

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)
SHORT = {"history": 2, "waypoints": 10}


def clips_of(**entry):
    return clip_source({"name": "own", **entry}).load(0)


def speeding_up(path, seconds=60, first=0):
    """At 0.1 m/s², so that a clip's true path tells its time."""
    time = np.arange(0, seconds + 0.01, 0.1)
    table = pd.DataFrame({"time": first + time, "x": 5 * time + 0.05 * time**2, "y": 0, "yaw": 0})
    table.to_csv(path, index=False)
    return path


def offset_of(clip):
    """The seconds into `speeding_up` at which the clip's video, of 10 frames a second, began."""
    return (clip.truth[9, 0] - 5.05) / 0.1 - int(clip.id[-6:]) / 10


def filmed(path, stamp=None, **tags):
    tags |= {"creation_time": stamp} if stamp else {}
    return write_video(path, range(101), rate=10, metadata=tags)


@pytest.fixture
def log(tmp_path, monkeypatch):
    """Gives a minute of poses whose first fix is at a clock time."""

    def starting(start):
        path = speeding_up(tmp_path / "log.csv")
        track = replace(read_track(path), start=start)
        monkeypatch.setattr(_footage, "read_track", lambda path: track)
        return path

    return starting


@pytest.mark.parametrize(
    ("name", "settings", "count"),
    [
        ("trimmed.mp4", {"ticks": range(-90, 510)}, 17),
        ("a.mkv", {"ticks": range(600), "audio": 22}, 20),
    ],
)
def test_a_trimmed_video_or_longer_audio_gives_no_clip_past_the_end(
    tmp_path, name, settings, count
):
    clips = clips_of(video=write_video(tmp_path / name, **settings))
    shown = [number_of(clip.frames[0][-1]) + settings["ticks"][0] for clip in clips]
    assert shown == [15 + 30 * number for number in range(count)]


def test_a_variable_rate_gives_frames_by_their_timestamps(tmp_path):
    clips = clips_of(video=write_video(tmp_path / "a.mp4", [*range(300), *range(300, 600, 2)]))
    assert len(clips) == 20
    for number, clip in enumerate(clips):
        times = np.array([number_of(frame) / 30 for frame in clip.frames[0]])
        assert times == pytest.approx([number, number + 0.5], abs=0.11)
        assert clip.frame_times == pytest.approx(times - times[-1])


def test_a_tiny_interval_gives_a_clip_at_each_frame_of_a_variable_rate(tmp_path):
    video = write_video(tmp_path / "a.mp4", [*range(10), *range(10, 30, 2)])
    assert len(clips_of(video=video, frames_per_camera=1, every=1e-15)) == 20


@pytest.mark.parametrize(
    ("name", "count", "hidden"),
    [
        ("steady.mp4", 20, 0),
        ("trimmed.mp4", 17, 3),
        ("long_audio.mkv", 20, 0),
        ("variable.mp4", 20, 0),
    ],
)
def test_videos_that_ffmpeg_edited_show_their_own_times(shared_data, name, count, hidden):
    path = shared_data.parent / "faults" / "video" / name
    if not path.exists():
        pytest.skip("needs the videos beside the real data")
    # A frame's grey level is ten times its time.
    times = [clip.frames[0][-1].load().mean() / 10 for clip in clips_of(video=path)]
    assert times == pytest.approx(hidden + 0.5 + np.arange(count), abs=0.25)


@pytest.mark.parametrize(
    ("start", "tags"),
    [
        (NOON, {"creation_time": "2024-05-01T12:00:20Z"}),
        (NOON.replace(tzinfo=None), {"creation_time": "2024-05-01T12:00:20Z"}),
        (
            NOON,
            {
                "com.apple.quicktime.creationdate": "2024-05-01T14:00:20+0200",
                "creation_time": "2025-01-01T00:00:00Z",
            },
        ),
        (
            datetime(2024, 5, 1, 14),
            {"com.apple.quicktime.creationdate": "2024-05-01T14:00:20+0200"},
        ),
    ],
)
def test_clock_times_are_aligned_by_the_recording_time(tmp_path, log, start, tags):
    clips = clips_of(video=filmed(tmp_path / "a.mov", **tags), poses=log(start), **SHORT)
    assert list(map(offset_of, clips)) == pytest.approx([20] * 10)


@pytest.mark.parametrize("offset", [0, 7.5, -3])
def test_time_offset_replaces_the_recording_time(tmp_path, log, offset):
    video = filmed(tmp_path / "a.mp4", "2024-05-01T12:00:20Z")
    clips = clips_of(video=video, poses=log(NOON), time_offset=offset, **SHORT)
    assert offset_of(clips[-1]) == pytest.approx(offset)


def test_plain_seconds_ignore_the_recording_time_and_count_on_their_own_column(tmp_path):
    entry = {"video": filmed(tmp_path / "a.mp4", "2024-05-01T12:00:20Z"), **SHORT}
    assert offset_of(
        clips_of(**entry, poses=speeding_up(tmp_path / "a.csv", first=-4))[0]
    ) == pytest.approx(4)
    entry["poses"] = speeding_up(tmp_path / "b.csv", first=500)
    assert offset_of(clips_of(**entry, time_offset=512)[0]) == pytest.approx(12)
    with pytest.raises(
        UserError, match=r"start 490\.0 s after it ends.* 500 if both began together"
    ):
        clips_of(**entry)


@pytest.mark.parametrize(
    ("stamp", "message"),
    [
        ("2024-05-01T14:00:20Z", r"end 1:59:20 before it starts.* 2 h apart.* it is 20\.0\.$"),
        ("2024-05-01T07:00:20Z", r"start 4:59:30 after it ends.* 5 h apart.* it is 20\.0\.$"),
        ("2024-05-01T12:01:01Z", r"end 1\.0 s before it starts.* stamped the end.* it is 51\.0\.$"),
        ("2024-05-03T12:30:00Z", r"end 2 days, 0:29:00 before .*: 0 if both began together\.$"),
        (None, "does not say when it was recorded.* 2024-05-01 12:01:00.*set `time_offset`"),
    ],
)
def test_poses_that_miss_the_video_say_by_how_much_and_what_to_set(tmp_path, log, stamp, message):
    with pytest.raises(UserError, match=message):
        clips_of(video=filmed(tmp_path / "a.mp4", stamp), poses=log(NOON))


def test_a_folder_of_frames_needs_time_offset_for_clock_times(tmp_path, log):
    for index in range(8):
        Image.fromarray(numbered(index)).save(tmp_path / f"{index}.png")
    entry = {"frames": tmp_path, "fps": 10, "poses": log(NOON), **SHORT}
    with pytest.raises(UserError, match="does not say when it was recorded"):
        clips_of(**entry)
    assert offset_of(clips_of(**entry, time_offset=9)[0]) == pytest.approx(9)


def test_one_log_serves_several_videos_that_each_have_a_place_in_it(tmp_path, log):
    filmed(tmp_path / "1.mp4", "2024-05-01T12:00:05Z")
    filmed(tmp_path / "b.mp4", "2024-05-01T12:00:30Z")
    entry = {"video": tmp_path, "poses": log(NOON), "every": 20, **SHORT}
    assert list(map(offset_of, clips_of(**entry))) == pytest.approx([5, 30])
    assert list(map(offset_of, clips_of(**entry, time_offset={1: 8}))) == pytest.approx([8, 30])
    with pytest.raises(UserError, match="one table for 2 drives"):
        clips_of(**entry, time_offset=8)
    with pytest.raises(UserError, match=r"no drive is called 'b\.mp4'; use one of 1, b"):
        clips_of(**entry, time_offset={"b.mp4": 8})
    with pytest.raises(ValueError, match="add `poses`"):
        clips_of(video=tmp_path, time_offset=0)


def test_notes_beside_a_table_are_not_taken_for_poses(tmp_path):
    filmed(tmp_path / "a.mp4")
    speeding_up(tmp_path / "a.csv")
    (tmp_path / "a.txt").write_text("It rained.")
    assert offset_of(clips_of(video=tmp_path, poses=tmp_path, **SHORT)[0]) == pytest.approx(
        0, abs=1e-6
    )


def test_a_short_drive_is_left_out_with_advice_that_works(tmp_path):
    for name, seconds in [("long", 20), ("short", 9)]:
        filmed(tmp_path / f"{name}.mp4")
        speeding_up(tmp_path / f"{name}.csv", seconds)
    source = clip_source({"video": tmp_path, "poses": tmp_path, "every": 3})
    assert {clip.scene for clip in source.load(0)} == {"long"}
    [sentence] = source._cut.unusable
    assert "short.mp4" in sentence and "lower `every`" in sentence
    assert {clip.scene for clip in clips_of(video=tmp_path, poses=tmp_path)} == {"long", "short"}


def test_so_is_one_of_kittis(shared_data):
    kitti = shared_data / "kitti"
    source = clip_source(
        {"frames": kitti / "frames", "poses": kitti / "poses", "fps": 9.65, "every": 3}
    )
    assert len({clip.scene for clip in source.load(0)}) == 4
    [sentence] = source._cut.unusable
    assert "tracking_0001" in sentence and "lower `every`" in sentence


@pytest.mark.parametrize(
    ("stretch", "sizes"), [(3, {0: 3, 3: 3, 6: 4}), (3.6, {0: 4, 3.6: 3, 7.2: 3}), (60, {0: 10})]
)
def test_stretches_serve_as_scenes_and_a_short_remainder_joins_the_last(tmp_path, stretch, sizes):
    video = filmed(tmp_path / "a.mp4")
    whole, cut = clips_of(video=video), clips_of(video=video, stretch=stretch)
    assert [clip.scene for clip in cut] == [
        f"a from {start} s" for start, size in sizes.items() for _ in range(size)
    ]
    assert [(clip.id, clip.frames) for clip in cut] == [(clip.id, clip.frames) for clip in whole]
    assert (whole[0].scene_unit, cut[0].scene_unit) == ("video", "stretch")
