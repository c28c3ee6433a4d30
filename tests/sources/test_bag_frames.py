import io
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image

from drivetrust._errors import UserError
from drivetrust._sources import clip_source
from drivetrust._sources._bags import _frames
from drivetrust._sources._bags._reader import BagReader
from ros_bags import compressed, image, tiny_frames, write_bag

COLOUR = np.full((8, 12, 3), (200, 120, 40), np.uint8)
GREY = COLOUR[..., 1]


@pytest.fixture(autouse=True)
def _no_recent_frames():
    _frames._recent.clear()


def frames_of(path, messages):
    (recording,) = clip_source({"bag": write_bag(path, messages)}).recordings()
    return [recording.frame(index) for index in range(recording.count)]


def mosaic(pattern):
    cell = [COLOUR[0, 0, "rgb".index(letter)] for letter in pattern]
    return np.tile(np.reshape(cell, (2, 2)), (4, 6))


def deep(values, order):
    return (values.astype(int) * 256 + 7).astype(f"{order}u2").view(np.uint8)


def yuv(order):
    """BT.601 for `COLOUR`."""
    return [{"y": 132, "u": 81, "v": 169}[letter] for letter in order]


def planes(order):
    return np.vstack([np.tile(yuv("y"), (8, 12)), np.tile(yuv(order), (4, 6))])


RAW = {
    "rgb8": COLOUR,
    "bgr8": COLOUR[..., ::-1],
    "8UC3": COLOUR[..., ::-1],
    "rgba8": np.dstack([COLOUR, GREY]),
    "bgra8": np.dstack([COLOUR[..., ::-1], GREY]),
    "mono8": GREY,
    "mono16": deep(GREY, "<"),
    "rgb16": deep(COLOUR, ">"),
    **{f"bayer_{pattern}8": mosaic(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
    "bayer_grbg16": deep(mosaic("grbg"), "<"),
    "yuv422": np.tile(yuv("uyvy"), (8, 6)),
    "yuv422_yuy2": np.tile(yuv("yuyv"), (8, 6)),
    "nv12": planes("uv"),
    "nv21": planes("vu"),
}


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", RAW)
def test_raw_encodings_give_their_colour(tmp_path, encoding, padding):
    rows = np.pad(RAW[encoding].reshape(len(RAW[encoding]), -1), [(0, 0), (0, padding)])
    fields = {"width": 12, "height": 8, "is_bigendian": int(encoding == "rgb16")}
    (frame,) = frames_of(tmp_path / "a.bag", [image(0, rows, encoding=encoding, **fields)])
    expected = np.dstack([GREY] * 3) if "mono" in encoding else COLOUR
    pixels = frame.load()
    assert pixels.dtype == np.uint8 and pixels.flags.writeable
    assert pixels.astype(int) == pytest.approx(expected.astype(int), abs=2)


@pytest.mark.parametrize(
    ("form", "suffix", "pixels"),
    [
        ("rgb8; jpeg compressed bgr8", ".jpg", COLOUR[..., ::-1]),
        ("png", ".png", COLOUR[..., ::-1]),
        ("bayer_rggb8; png compressed ", ".png", mosaic("rggb")),
    ],
)
def test_compressed_pictures_give_their_colour(tmp_path, form, suffix, pixels):
    content = cv2.imencode(suffix, pixels)[1].tobytes()
    (frame,) = frames_of(tmp_path / "a.mcap", [compressed(0, content, form)])
    assert frame.load().astype(int) == pytest.approx(COLOUR.astype(int), abs=2)


def half_a_jpeg():
    file = io.BytesIO()
    Image.effect_noise((64, 64), 50).save(file, "JPEG")
    return file.getvalue()[:1000]


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (image(0, COLOUR, encoding="32FC1"), "has the encoding '32FC1'"),
        (image(0, COLOUR, height=9), "cannot hold 12 × 9 pixels of rgb8"),
        (image(0, COLOUR, encoding="nv12", width=11, height=4), "of a size that its encoding"),
        (compressed(0, b"\0\0\0\1g", "h264"), r"\(format 'h264'\) is unreadable"),
        (compressed(0, half_a_jpeg()), "is truncated"),
    ],
)
def test_an_unusable_picture_is_named(tmp_path, message, words):
    with pytest.raises(UserError, match=f"a.bag: the message on /front.* {words}.*`image_topic`"):
        frames_of(tmp_path / "a.bag", [message])


@pytest.mark.parametrize("suffix", [".bag", ".db3", ".mcap"])
def test_a_replay_reads_each_frame_about_once_and_keeps_few(tmp_path, monkeypatch, suffix):
    frames, seeks, read = frames_of(tmp_path / f"a{suffix}", tiny_frames(120)), [], []
    messages = BagReader.messages

    def counted(*arguments):
        seeks.append(arguments)
        for message in messages(*arguments):
            read.append(message)
            yield message

    monkeypatch.setattr(BagReader, "messages", counted)
    monkeypatch.setattr(_frames, "_KEPT_BYTES", 2000)
    for now in range(5, 120):
        assert [frames[n].load()[0, 0, 0] for n in (now - 5, now)] == [2 * now - 10, 2 * now]
    assert len(seeks) < 15 and len(read) < 130 and len(_frames._recent) < 15


@pytest.mark.parametrize("suffix", [".bag", ".db3", ".mcap"])
def test_threads_get_their_own_frames_in_any_order(tmp_path, suffix):
    frames = frames_of(tmp_path / f"a{suffix}", tiny_frames())
    order = np.random.default_rng(0).permutation(100)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: frames[n].load()[0, 0, 0], order)) == list(2 * order)


def test_frames_that_were_logged_together_are_told_apart(tmp_path):
    frames = frames_of(tmp_path / "a.db3", [(t // 0.3, *rest) for t, *rest in tiny_frames(9)])
    assert [frame.load()[0, 0, 0] for frame in frames] == list(range(0, 18, 2))


def test_a_checksum_follows_the_picture_and_not_the_file(tmp_path):
    path, messages = tmp_path / "a.bag", tiny_frames(3)
    before = frames_of(path, messages)
    path.unlink()
    after = frames_of(path, [*messages[:2], image(0.2, COLOUR)])
    assert [a.checksum == b.checksum for a, b in zip(before, after, strict=True)] == [1, 1, 0]
    assert np.array_equal(after[2].load(), COLOUR)
    _frames._cursor.cache_clear()
    with pytest.raises(UserError, match=r"a\.bag has changed at the message on /front"):
        before[2].load()
