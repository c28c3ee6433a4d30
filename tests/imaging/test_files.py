import cv2
import numpy as np
import pytest
from PIL import Image

from drivetrust._errors import UserError
from drivetrust._imaging import ImageFile, _files, image_problem


def load(path):
    assert image_problem(path) is None
    pixels = ImageFile(path, path.name).load()
    assert pixels.dtype == np.uint8
    return pixels


def test_orientation_puts_the_left_edge_on_top(tmp_path):
    pixels = np.zeros((20, 40, 3), np.uint8)
    pixels[:, :8] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif)
    seen = load(tmp_path / "a.jpg")
    assert seen.shape == (40, 20, 3)
    assert seen[:6].min() > 240 and seen[12:].max() < 15


@pytest.mark.parametrize("name", ["grey.png", "grey.tif", "grey.pgm", "rgb.png", "rgb.tif"])
def test_sixteen_bits_are_rescaled(tmp_path, name):
    values = np.array([[0, 32768, 65535]], np.uint16)
    cv2.imwrite(str(tmp_path / name), np.dstack([values] * 3) if "rgb" in name else values)
    assert load(tmp_path / name)[0].tolist() == [[0] * 3, [128] * 3, [255] * 3]


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "expected"),
    [
        ("L", 90, "png", (90, 90, 90)),
        ("1", 1, "png", (255, 255, 255)),
        ("F", 0.5, "tif", (128, 128, 128)),
        ("P", (10, 200, 30), "gif", (10, 200, 30)),
        ("RGBA", (255, 0, 0, 0), "png", (255, 255, 255)),
        ("LA", (0, 128), "png", (127, 127, 127)),
        ("CMYK", (0, 255, 255, 0), "jpg", (255, 0, 0)),
    ],
)
def test_every_mode_gives_what_a_person_sees(tmp_path, mode, colour, suffix, expected):
    Image.new(mode, (8, 8), colour).save(tmp_path / f"a.{suffix}")
    assert load(tmp_path / f"a.{suffix}")[4, 4] == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("mode", ["P", "I;16"])
def test_a_transparent_colour_is_white(tmp_path, mode):
    Image.new(mode, (4, 4), 0).save(tmp_path / "a.png", transparency=0)
    assert load(tmp_path / "a.png").min() == 255


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "webp"])
def test_a_truncated_file_is_named(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[:-600])
    assert "truncated" in image_problem(path)
    with pytest.raises(UserError, match="front is truncated"):
        ImageFile(path, "front").load()


def test_other_problems_are_told_apart(tmp_path, monkeypatch):
    path = tmp_path / "a.png"
    assert image_problem(path) == "is missing"
    with pytest.raises(UserError, match="front is missing"):
        _ = ImageFile(path, "front").checksum
    assert image_problem(tmp_path) == "is not a file"
    path.write_bytes(b"<html>")
    assert "unreadable" in image_problem(path)
    Image.new("1", (11_000, 10_000)).save(path)
    assert "million pixels" in image_problem(path)
    monkeypatch.setattr(_files, "MAX_FILE_BYTES", 100)
    assert "MiB" in image_problem(path)
