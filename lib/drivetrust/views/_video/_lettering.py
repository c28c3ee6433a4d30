"""Text on a video's frame. Whatever it holds, it stays inside its box."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Literal

import cv2
import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageColor, ImageDraw, ImageFont

from drivetrust._imaging import Pixels
from drivetrust._text import printable
from drivetrust.views._names import one_line
from drivetrust.views._theme import INK, fallback_fonts

_MOST_CHARACTERS = 400  # more than any box holds


def rgb(colour: str) -> tuple[int, ...]:
    return ImageColor.getrgb(colour)


def line_height(size: int) -> int:
    return round(size * 1.3)


def as_written(text: str) -> str:
    """All of a text that a frame can show."""
    return printable(one_line(text))[:_MOST_CHARACTERS]


def write(
    canvas: Pixels,
    text: str,
    corner: tuple[int, int],
    width: int,
    size: int,
    *,
    lines: int = 1,
    colour: str = INK,
    bold: bool = False,
    align: Literal["left", "center", "right"] = "left",
) -> None:
    """In a box with this top left corner. What does not fit ends in an ellipsis."""
    if not (text := as_written(text)):
        return
    cover = _cover(text, width, size, lines, bold, align)
    x, y = corner
    box = canvas[y : y + len(cover), x : x + width]
    ink = cv2.add(np.zeros_like(box), (*rgb(colour), 0))
    box[:] = cv2.blendLinear(ink, box, cover, 1 - cover)


@lru_cache(maxsize=32)
def _cover(text: str, width: int, size: int, lines: int, bold: bool, align: str) -> np.ndarray:
    """How much of each pixel the letters cover. Most texts stay for many frames."""
    font, step = _font(_font_file(text, bold), size), line_height(size)
    image = Image.new("L", (width, lines * step))
    for number, line in enumerate(_wrapped(text, font, width, lines)):
        spare = width - font.getlength(line)
        start = spare * {"left": 0, "center": 0.5, "right": 1}[align]
        ImageDraw.Draw(image).text((start, number * step + size), line, 255, font, anchor="ls")
    return np.asarray(image, np.float32) / 255


def _wrapped(text: str, font: ImageFont.FreeTypeFont, width: int, lines: int) -> Iterator[str]:
    for remaining in reversed(range(lines)):
        if font.getlength(text) <= width:
            yield text
            return
        end = "" if remaining else "…"
        fits, too_long = 1, len(text)
        while too_long - fits > 1:
            middle = (fits + too_long) // 2
            if font.getlength(text[:middle] + end) <= width:
                fits = middle
            else:
                too_long = middle
        # Chinese has no spaces to break at, and neither has a long name.
        space = text.rfind(" ", fits // 2, fits + 1)
        cut = space if space > 0 else fits
        yield text[:cut] + end
        text = text[cut:].lstrip()


def _font_file(text: str, bold: bool) -> str:
    """Of the figures' fonts, the first that lacks the fewest of these letters."""
    codes = set(map(ord, text))
    return min(_font_files(bold), key=lambda file: len(codes - _letters_in(file)))


@cache
def _font_files(bold: bool) -> list[str]:
    weight = "bold" if bold else "normal"
    wanted = (
        font_manager.FontProperties(family=[name], style="normal", weight=weight, stretch="normal")
        for name in ("DejaVu Sans", *fallback_fonts())
    )
    return [str(font_manager.findfont(each)) for each in wanted]


@cache
def _letters_in(file: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(file).get_charmap())


@cache
def _font(file: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size)
