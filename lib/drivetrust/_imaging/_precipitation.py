"""Rain and snow whose particles keep falling from one frame to the next.

A seed places the particles at time 0. Each falls at a steady speed, faster across the picture the
nearer it is, and comes back at the top. A higher level adds particles to those of a lower one.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from drivetrust._imaging._light import airlight, veiled
from drivetrust._imaging._recipes import Pixels

_EXPOSURE = 1 / 60  # seconds
_FOCAL_LENGTH = 1.5  # picture heights
_CANVAS_ROWS = 288
_MARGIN = 0.1  # of the picture, so that particles enter and leave it whole
_SUBPIXEL_BITS = 4


class _Layer(NamedTuple):
    most: int
    metres: float
    thickness: int
    opacity: int


_DROPS = (_Layer(900, 12, 1, 60), _Layer(350, 6, 1, 90), _Layer(80, 3, 1, 130))
_FLAKES = (_Layer(1500, 12, 1, 230), _Layer(350, 6, 2, 200), _Layer(60, 3, 4, 200))


def moving_rain(image: Pixels, rng: Generator, level: float, time: float) -> Pixels:
    return _falling(image, rng, level, time, _DROPS, speed=8, sway=0, haze=0.12)


def moving_snow(image: Pixels, rng: Generator, level: float, time: float) -> Pixels:
    return _falling(image, rng, level, time, _FLAKES, speed=1, sway=0.1, haze=0.2)


def _falling(
    image: Pixels,
    rng: Generator,
    level: float,
    time: float,
    layers: tuple[_Layer, ...],
    *,
    speed: float,
    sway: float,
    haze: float,
) -> Pixels:
    """`speed` is in metres a second, `sway` in metres, and `haze` stands for far particles."""
    height, width = image.shape[:2]
    scale = 1 if height <= _CANVAS_ROWS else 2
    rows = scale * _CANVAS_ROWS
    size = np.array([np.clip(round(rows * width / height), rows // 4, 4 * rows), rows])
    canvas = np.zeros(size[::-1], np.uint8)
    direction = np.array([rng.uniform(-0.3, 0.3), 1])
    for most, metres, thickness, opacity in layers:
        draws = rng.random((most, 4))[: round(most * level)]
        pixels_a_metre = rows * _FOCAL_LENGTH / (metres * (0.75 + 0.5 * draws[:, 2:3]))
        moved = speed * time * direction + np.outer(np.sin(2 * time + 7 * draws[:, 3]), [sway, 0])
        span = size * (1 + 2 * _MARGIN)
        heads = (draws[:, :2] * span + pixels_a_metre * moved) % span - _MARGIN * size
        tails = heads - pixels_a_metre * speed * _EXPOSURE * direction
        streaks: list[Pixels] = list(
            (np.stack([heads, tails], 1) * 2**_SUBPIXEL_BITS).astype(np.int32)
        )
        cv2.polylines(canvas, streaks, False, opacity, scale * thickness, shift=_SUBPIXEL_BITS)
    method = cv2.INTER_AREA if height < rows else cv2.INTER_LINEAR
    cover = cv2.resize(cv2.GaussianBlur(canvas, (3, 3), 0), (width, height), interpolation=method)
    clear = np.float32((1 - haze * level) / 255)
    # Particles scatter the light of the sky, so they are dim at night.
    luminance = min(1.0, 1.5 * airlight(image))
    return veiled(image, lambda strip: clear * (255 - cover[strip]), luminance)
