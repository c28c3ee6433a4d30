"""Text on plates and signs, in the font that comes with Pillow."""

import textwrap
from functools import cache, lru_cache
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from drivetrust._data import Floats
from drivetrust._imaging import Pixels


def undrawable(text: str) -> str:
    """The characters that the font lacks."""
    missing = bytes(_font().getmask("\uffff"))
    letters = dict.fromkeys("".join(text.split()))
    return "".join(letter for letter in letters if bytes(_font().getmask(letter)) == missing)


def write(
    canvas: Pixels, corners: Floats, colour: tuple[float, ...], text: str, aspect: float
) -> None:
    """Paint text between four pixel corners, counter-clockwise from the bottom left."""
    left, top = np.maximum(np.floor(corners.min(axis=0)), 0).astype(int)
    right, bottom = np.minimum(np.ceil(corners.max(axis=0)), canvas.shape[1::-1]).astype(int)
    if right <= left or bottom <= top or not text.strip():
        return
    ink = _ink(text, round(aspect, 1))
    # Shrinking by area first keeps thin strokes, which the warp's point samples would miss.
    width, height = np.clip(np.ptp(corners, axis=0), 2, ink.shape[::-1]).astype(int).tolist()
    ink = cv2.resize(ink, (width, height), interpolation=cv2.INTER_AREA)
    source = np.array([(0, height), (width, height), (width, 0), (0, 0)], np.float32) - 0.5
    warp = cv2.getPerspectiveTransform(source, (corners - (left, top)).astype(np.float32))
    cover = cv2.warpPerspective(ink, warp, (right - left, bottom - top))[..., None] / 255
    region = canvas[top:bottom, left:right]
    region[:] = region * (1 - cover) + cover * colour


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(48)


@lru_cache(maxsize=512)
def _ink(text: str, aspect: float) -> Pixels:
    """The text's coverage, wrapped to be as large as it can in a box of this width to height."""
    longest_word = max(map(len, text.split()))

    def needed_height(lines: list[str]) -> float:
        return max(len(lines) * 52, max(map(len, lines)) * 27 / aspect)

    widths = range(min(longest_word, 24), len(text) + 1)
    lines = "\n".join(min((textwrap.wrap(text, width) for width in widths), key=needed_height))
    style: dict[str, Any] = {"font": _font(), "align": "center", "stroke_width": 1}
    left, top, right, bottom = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox(
        (0, 0), lines, **style
    )
    height = max(bottom - top, (right - left) / aspect) + 2
    image = Image.new("L", (round(height * aspect), round(height)))
    origin = ((image.width - left - right) / 2, (image.height - top - bottom) / 2)
    ImageDraw.Draw(image).text(origin, lines, fill=255, **style)
    return np.asarray(image)
