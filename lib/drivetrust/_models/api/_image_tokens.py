"""The tokens that an image is billed as, by the formulas in the providers' guides to vision."""

import math
import re
from collections.abc import Callable
from functools import partial

from drivetrust._errors import UserError
from drivetrust._imaging import ImageFile, ImageSource

_Size = tuple[int, int]
_Limits = tuple[float, float]
"""The longest side, and the most patches."""

_GUESS = 1100
_sizes: dict[str, _Size] = {}


def billed_tokens(model: str, detail: str | None, source: ImageSource) -> int:
    """A guess if the model has no known formula, or the image cannot be read."""
    # The name may follow a router's `openai/`, a fine-tune's `ft:` or Bedrock's `anthropic.`.
    named = (f for name, f in _FORMULAS.items() if re.search(rf"(^|[/:.])({name})\b", model))
    formula = next(named, None)
    try:
        return formula(_size(source), detail or "auto") if formula else _GUESS
    except UserError:
        return _GUESS


def _size(source: ImageSource) -> _Size:
    """Either way up, which no formula minds. Only a source that cannot tell it is decoded."""
    if known := getattr(source, "size", None):
        return known
    checksum = source.checksum
    if checksum not in _sizes:
        if isinstance(source, ImageFile):
            _sizes[checksum] = source.stored_size()
        else:
            height, width, _ = source.load().shape
            _sizes[checksum] = width, height
    return _sizes[checksum]


def _shrunk(size: _Size, factor: float) -> _Size:
    # The margin keeps a side that should be whole from being rounded down.
    width, height = (max(1, int(side * min(factor, 1) + 1e-6)) for side in size)
    return width, height


def _squares(size: _Size, side: int) -> int:
    return math.ceil(size[0] / side) * math.ceil(size[1] / side)


def _openai_tiles(base: int, each: int, size: _Size, detail: str) -> int:
    if detail == "low":
        return base
    size = _shrunk(size, 2048 / max(size))
    return base + each * _squares(_shrunk(size, 768 / min(size)), 512)


def _openai_patches(multiplier: float, limits: dict[str, _Limits], size: _Size, detail: str) -> int:
    longest, most = limits.get(detail, limits["auto"])
    size = _shrunk(size, longest / max(size))
    if _squares(size, 32) > most:
        factor = 32 * math.sqrt(most / math.prod(size))
        across = (side * factor / 32 for side in size)
        size = _shrunk(size, factor * min(math.floor(count) / count for count in across))
    return math.ceil(_squares(size, 32) * multiplier)


def _claude(longest: int, most: int, size: _Size, detail: str) -> int:
    """An image that is scaled down to `most` may cost a few tokens less."""
    return min(_squares(_shrunk(size, longest / max(size)), 28), most)


def _gemini_tiles(size: _Size, detail: str) -> int:
    return 258 * (1 if max(size) <= 384 else _squares(size, max(1, int(min(size) / 1.5))))


_LOW, _HIGH, _ORIGINAL = (512, math.inf), (2048, 2500), (6000, 10_000)
_WHOLE, _WIDE, _NARROW = (65_535, math.inf), (2048, 6144), (2048, 1536)

# The first pattern that matches applies.
_FORMULAS: dict[str, Callable[[_Size, str], int]] = {
    "gpt-6": partial(_openai_patches, 1.2, {"low": _LOW, "high": (65_535, 2500), "auto": _WHOLE}),
    r"gpt-5\.6": partial(_openai_patches, 1.2, {"low": _LOW, "high": _HIGH, "auto": _WHOLE}),
    r"gpt-5\.5": partial(_openai_patches, 1.2, {"low": _LOW, "high": _HIGH, "auto": _ORIGINAL}),
    r"gpt-5\.4": partial(
        _openai_patches, 1.2, {"low": _WIDE, "original": _ORIGINAL, "auto": _HIGH}
    ),
    r"gpt-5\.2": partial(_openai_patches, 1.2, {"auto": _WIDE}),
    "gpt-5-mini": partial(_openai_patches, 1.2, {"auto": _NARROW}),
    "gpt-5-nano": partial(_openai_patches, 1.5, {"auto": _NARROW}),
    r"gpt-4\.1-mini": partial(_openai_patches, 1.62, {"auto": _WIDE}),
    r"gpt-4\.1-nano": partial(_openai_patches, 2.46, {"auto": _NARROW}),
    "o4-mini": partial(_openai_patches, 1.72, {"auto": _NARROW}),
    r"gpt-5\.1|gpt-5(?!\.)": partial(_openai_tiles, 70, 140),
    "gpt-4o-mini": partial(_openai_tiles, 2833, 5667),
    r"gpt-4o|gpt-4\.1": partial(_openai_tiles, 85, 170),
    "o1|o3": partial(_openai_tiles, 75, 150),
    r"claude-3|claude-[a-z]+-4(?![-.][7-9]\b)": partial(_claude, 1568, 1568),
    "claude": partial(_claude, 2576, 4784),
    "gemini-2": _gemini_tiles,
    "gemini-3": lambda size, detail: 1120,
}
