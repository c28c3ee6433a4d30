"""A request's images as data URLs, in ever smaller forms for a server that limits their size.

No form is JPEG or scaled down, which would smooth away the very noise and attacks under study.
"""

import base64
import io
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from drivetrust._imaging import Pixels, as_png

_MOST_BITS_DROPPED = 3
# What an image must keep of the bits that a value takes without loss. Noise of a deviation of 10
# takes 5.5 and dwarfs the rounding; a faint attack, which rounding could erase, takes fewer.
_FEWEST_BITS_KEPT = 4


@dataclass(frozen=True)
class Encoding:
    urls: list[str]
    rounding_error: int = 0
    """The most by which a value has changed."""

    @property
    def sizes(self) -> tuple[int, int]:
        """The two that servers limit: of the largest image, and of all."""
        return max(map(len, self.urls), default=0), sum(map(len, self.urls))


class Images:
    """Encodes each form once, when it is first needed. Several threads share it."""

    def __init__(self, images: Sequence[Pixels]) -> None:
        self._made = [Encoding([_data_url("png", as_png(pixels)) for pixels in images])]
        self._rest = _smaller_forms(images)
        self._lock = threading.Lock()

    def form(self, number: int) -> Encoding | None:
        """PNG, then lossless WebP, then with strong noise rounded; None after the smallest."""
        with self._lock:
            while len(self._made) <= number and (smaller := next(self._rest, None)):
                self._made.append(smaller)
            return self._made[number] if number < len(self._made) else None


def _smaller_forms(images: Sequence[Pixels]) -> Iterator[Encoding]:
    if not images:
        return
    files = [_as_webp(pixels) for pixels in images]
    yield Encoding([_data_url("webp", file) for file in files])
    bits = [8 * len(file) / pixels.size for file, pixels in zip(files, images, strict=True)]
    for dropped in range(1, _MOST_BITS_DROPPED + 1):
        noisy = [n for n, needed in enumerate(bits) if needed - dropped >= _FEWEST_BITS_KEPT]
        if not noisy:
            return
        step = 2**dropped
        for n in noisy:
            # Halves go to the even multiple, so the mean stays.
            rounded = np.rint(images[n] / np.float32(step)) * step
            files[n] = _as_webp(rounded.clip(0, 255).astype(np.uint8))
        yield Encoding([_data_url("webp", file) for file in files], step // 2)


def _as_webp(pixels: Pixels) -> bytes:
    encoded = io.BytesIO()
    # Without loss, `quality` and `method` set only the effort.
    Image.fromarray(pixels).save(encoded, "WEBP", lossless=True, quality=25, method=3)
    return encoded.getvalue()


def _data_url(kind: str, file: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file).decode()}"
