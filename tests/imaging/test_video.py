import gc
import multiprocessing
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

from drivetrust._data import file_named
from drivetrust._errors import UserError
from drivetrust._hashing import digest, file_checksum
from drivetrust._imaging import VideoFrame, _timeline, _video, video_timeline
from video_files import keep_only, number_of, numbered, write_video

UNEVEN = [*range(40), *range(40, 160, 3)]
SCENERY = cv2.resize(np.random.default_rng(0).integers(0, 256, (9, 16, 3), np.uint8), (96, 54))


def frames_of(path):
    return [VideoFrame(path, index) for index in range(video_timeline(path).count)]


def released_checksum(frame):
    return digest(file_checksum(frame.path), frame.index)


def assert_as_released(path):
    capture = cv2.VideoCapture(str(path))
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    assert video_timeline(path).fps == capture.get(cv2.CAP_PROP_FPS)
    for frame in frames_of(path):
        assert np.array_equal(frame.load(), capture.read()[1][..., ::-1])
        assert frame.checksum == released_checksum(frame)
    assert not capture.read()[0]


@pytest.fixture
def decoded(monkeypatch):
    """For each time that a file is opened to decode, how many frames it gave."""
    counts, original = [], _video._decoded

    def counting(video, key):
        number = len(counts)
        counts.append(0)
        for frame in original(video, key):
            counts[number] += 1
            yield frame

    monkeypatch.setattr(_video, "_decoded", counting)
    return counts


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mp4", {}),
        ("a.mp4", {"colorspace": 1, "color_primaries": 1, "color_trc": 1, "color_range": 1}),
        ("a.mp4", {"colorspace": 1, "color_range": 2}),
        ("a.mp4", {"pix_fmt": "yuv420p10le"}),
        ("a.mov", {"colorspace": 1, "color_primaries": 12, "color_trc": 1}),
        (
            "a.mov",
            {"pix_fmt": "yuv420p10le", "colorspace": 9, "color_primaries": 9, "color_trc": 18},
        ),
        ("a.mp4", {"rotation": 90}),
        ("a.mp4", {"rotation": 180}),
        ("a.mkv", {"rotation": -90}),
        ("a.mp4", {"rate": Fraction(30000, 1001)}),
        ("a.mkv", {"rate": Fraction(60000, 1001)}),
        ("a.webm", {"codec": "libvpx-vp9"}),
        ("a.avi", {"codec": "mjpeg", "pix_fmt": "yuvj422p"}),
        ("a.avi", {"codec": "mpeg4"}),
    ],
    ids=str,
)
def test_a_steady_video_keeps_the_pixels_and_checksums_that_opencv_gave(tmp_path, name, settings):
    path = write_video(
        tmp_path / name, range(6), picture=lambda n: np.roll(SCENERY, n, 1), **settings
    )
    assert_as_released(path)


def test_so_does_the_dash_cam(shared_data):
    assert_as_released(shared_data / "dashcam/test_videos/solidWhiteRight.mp4")


@pytest.mark.parametrize(
    ("name", "ticks", "settings"),
    [
        ("uneven.mp4", UNEVEN, {}),
        ("uneven.mkv", UNEVEN, {}),
        ("dropped.avi", UNEVEN, {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
        ("trimmed.mp4", range(-17, 90), {}),
        ("open.mp4", range(90), {"options": {"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}}),
        ("open.avi", range(90), {"options": {"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}}),
        ("b_frames.avi", range(90), {"codec": "mpeg4", "max_b_frames": 2}),
        ("hevc.mov", range(90), {"codec": "libx265", "options": {"x265-params": "log-level=0"}}),
        ("stream.mp4", range(90), {"muxer": "mpegts"}),
    ],
)
def test_any_frame_is_found_by_its_timestamp(tmp_path, monkeypatch, name, ticks, settings):
    monkeypatch.setattr(_video, "_KEPT_FRAMES", 1)
    path = write_video(tmp_path / name, ticks, **settings)
    shown = np.array([tick for tick in ticks if tick >= 0])
    assert video_timeline(path).times == pytest.approx(shown / 30, abs=1e-3)
    assert video_timeline(path).fps == (None if ticks is UNEVEN else 30)
    order = np.random.default_rng(0).permutation(len(shown)).tolist()
    assert [number_of(VideoFrame(path, i)) + ticks[0] for i in order] == shown[order].tolist()


def test_a_cut_in_the_middle_is_honoured_in_any_order(tmp_path):
    path = keep_only(write_video(tmp_path / "a.mp4"), (0.2, 1), (1.5, 2.5))
    numbers = [number_of(frame) for frame in frames_of(path)]
    # FFmpeg may give the frames on both sides of the cut one timestamp.
    assert [number for number in numbers if number != 45] == [*range(6, 30), *range(46, 75)]
    copy = Path(shutil.copy(path, tmp_path / "b.mp4"))
    assert [number_of(frame) for frame in reversed(frames_of(copy))] == numbers[::-1]


@pytest.mark.parametrize("ticks", [UNEVEN, range(-17, 90)])
def test_frames_that_the_release_mistook_have_other_checksums(tmp_path, ticks):
    frames = frames_of(write_video(tmp_path / "a.mp4", ticks))
    assert {frame.checksum for frame in frames}.isdisjoint(map(released_checksum, frames))


def test_a_questions_frames_are_evenly_spaced_in_time(tmp_path):
    write_video(tmp_path / "a.mp4", UNEVEN)
    frames = [file_named(f"a.mp4, frame {number} of 4", tmp_path) for number in range(1, 5)]
    assert list(map(number_of, frames)) == pytest.approx([20, 60, 100, 140], abs=4)


def test_a_replay_decodes_each_frame_once(tmp_path, decoded):
    frames = frames_of(write_video(tmp_path / "a.mp4", range(300)))
    assert decoded == []
    for _ in range(2):
        for now in range(15, 300):
            assert [number_of(frames[i]) for i in (now, now - 15)] == [now, now - 15]
    assert len(decoded) <= 2 and 300 <= sum(decoded) <= 315


def test_later_stages_decode_nothing_in_any_order(tmp_path, decoded):
    frames = frames_of(write_video(tmp_path / "a.mp4", range(300)))[::30]
    first, work = list(map(number_of, frames)), sum(decoded)
    assert list(map(number_of, frames[::-1])) == first[::-1]
    assert sum(decoded) == work


def test_what_is_written_into_a_frame_is_not_kept(tmp_path):
    frame = frames_of(write_video(tmp_path / "a.mp4"))[20]
    for _ in range(2):
        frame.load()[:] = 0
        assert number_of(frame) == 20


def test_frames_of_other_sizes_take_each_others_place(tmp_path, monkeypatch):
    monkeypatch.setattr(_video, "_ASKED_FRAMES", 1)
    small = frames_of(write_video(tmp_path / "a.mp4"))
    large = frames_of(write_video(tmp_path / "b.mp4", range(3), picture=lambda _: SCENERY))
    frames = [small[1], small[2], large[0], small[1]]
    first, second, other, again = (frame.load() for frame in frames)
    assert other.shape == SCENERY.shape != first.shape
    assert np.array_equal(first, again) and not np.array_equal(first, second)


def test_frames_kept_for_later_stages_hold_none_of_a_decoders_memory(tmp_path, monkeypatch):
    from av.video.frame import VideoFrame as Decoded

    monkeypatch.setattr(_video, "_KEPT_FRAMES", 1)
    frames = frames_of(write_video(tmp_path / "a.mp4", range(300)))

    def alive():
        return sum(type(each) is Decoded for each in gc.get_objects())

    frames[0].load()
    at_first = alive()
    assert list(map(number_of, frames)) == list(range(300))
    assert at_first > 0 and alive() <= at_first


def test_frames_too_large_to_keep_are_followed_by_a_second_decoder(tmp_path, decoded, monkeypatch):
    monkeypatch.setattr(_video, "_ASKED_BYTES", 0)
    monkeypatch.setattr(_video, "_KEPT_BYTES", 3 * 80 * 48 * 3 // 2)
    frames = frames_of(write_video(tmp_path / "a.mp4", range(300)))
    for now in range(15, 300):
        assert [number_of(frames[i]) for i in (now - 15, now)] == [now - 15, now]
    assert len(decoded) == 2 and sum(decoded) <= 600


def test_a_decoder_that_a_later_stage_has_left_behind_is_closed(tmp_path):
    path = write_video(tmp_path / "a.mp4", range(400))
    frames = frames_of(path)

    def open_files():
        return [file.path for file in psutil.Process().open_files()].count(str(path.resolve()))

    assert [number_of(frames[i]) for i in (390, 0)] == [390, 0]
    assert open_files() == 2
    assert [number_of(frame) for frame in frames[:300]] == list(range(300))
    assert open_files() == 1


def test_a_far_frame_is_sought(tmp_path, decoded):
    frames = frames_of(write_video(tmp_path / "a.mp4", range(300)))
    assert [number_of(frames[i]) for i in (3, 30, 290)] == [3, 30, 290]
    assert decoded[0] == 31 and decoded[1] <= 12


def test_frames_sort_by_file_and_time_and_travel_to_threads(tmp_path):
    a, b = (frames_of(write_video(tmp_path / f"{n}.mp4", range(n))) for n in (120, 110))
    mixed = np.random.default_rng(0).permutation(a + b).tolist()
    assert sorted(mixed, key=lambda frame: frame.order) in (a + b, b + a)
    with ThreadPoolExecutor(4) as threads:
        numbers = threads.map(number_of, pickle.loads(pickle.dumps(mixed)))
    assert list(numbers) == [frame.index for frame in mixed]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_process_has_its_own_decoder(tmp_path):
    frames = frames_of(write_video(tmp_path / "a.mp4"))
    assert number_of(frames[3]) == 3
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(number_of, [frames[20]]).get(60) == 20
    assert number_of(frames[21]) == 21


def test_a_changed_file_gives_its_new_frames_and_the_caller_its_own_copy(tmp_path):
    frame = VideoFrame(write_video(tmp_path / "a.mp4"), 5)
    frame.load()[:] = 0
    before = frame.checksum
    assert number_of(frame) == 5
    write_video(frame.path, picture=lambda n: numbered(n + 500))
    assert number_of(frame) == 505 and frame.checksum != before


def test_few_files_stay_open_and_none_that_was_read_to_its_end(tmp_path):
    def held():
        return [file for file in psutil.Process().open_files() if tmp_path.name in file.path]

    paths = [write_video(tmp_path / f"{number}.mp4", range(20)) for number in range(10)]
    for path in paths:
        VideoFrame(path, 1).load()
    assert len(held()) == _video._DECODERS
    for path in reversed(paths):
        VideoFrame(path, 19).load()
    assert held() == []


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile real.mp4\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nreal.mp4\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(tmp_path, text):
    write_video(tmp_path / "real.mp4")
    for name, message in [("list.mp4", "unreadable"), ("list.m3u8", "is not a video")]:
        (tmp_path / name).write_text(text)
        with pytest.raises(UserError, match=message):
            video_timeline(tmp_path / name)


def test_huge_frames_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(_timeline, "MAX_PIXELS", 1000)
    with pytest.raises(UserError, match="over 1,000 pixels a frame; scale it down"):
        video_timeline(write_video(tmp_path / "a.mp4"))


def test_a_file_cut_short_after_its_header_is_refused(tmp_path):
    path = write_video(tmp_path / "a.mp4", metadata={"title": "with its index first"})
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(UserError, match=r"truncated after \d+ frames; export"):
        video_timeline(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_damage_gives_a_frame_or_a_message(tmp_path, name):
    whole, refused = np.fromfile(write_video(tmp_path / name, range(30)), np.uint8), 0
    for seed in range(40):
        rng, damaged = np.random.default_rng(seed), whole.copy()
        damaged[rng.integers(0, len(whole), 20)] = rng.integers(0, 256, 20)
        damaged.tofile(path := tmp_path / f"{seed}{name}")
        try:
            assert all(frame.load().shape[2] == 3 for frame in frames_of(path)[::7])
        except UserError as error:
            refused += str(path) in str(error)
    assert refused
