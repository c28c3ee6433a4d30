"""Corruptions and defences: pure functions of an RGB image, a generator and a level.

Each draws the same random numbers at every level, so that under one seed a stronger level is
more of the same damage. Weather is sized by the image, so that it looks alike at any resolution.
"""

from functools import cache, lru_cache
from statistics import NormalDist
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from drivetrust._imaging._recipes import Pixels

AIRLIGHT = 230
"""The grey that fog tends to."""
_MUD = (72, 58, 44)
_DRAWS = 2**16
# Small enough that every step on one chunk stays in the processor's cache.
_CHUNK = 2**16


def noise(image: Pixels, rng: Generator, level: float) -> Pixels:
    """Gaussian noise of deviation `level`, rounded and clipped, from a table of its quantiles."""
    offsets = _noise_offsets(level)
    values = image.reshape(-1)
    noisy = np.empty_like(values)
    for start in range(0, values.size, _CHUNK):
        part = values[start : start + _CHUNK]
        draws = rng.bit_generator.random_raw(-(-part.size // 4)).view(np.uint16)[: part.size]
        sums = look_up(offsets, draws)
        sums += part
        noisy[start : start + _CHUNK] = sums.clip(np.int16(0), np.int16(255), out=sums)
    return noisy.reshape(image.shape)


def look_up(table: NDArray[Any], places: NDArray[np.uint16]) -> NDArray[Any]:
    """A row of entries from a table of 65,536."""
    try:
        return cv2.LUT(places[None], table)[0]
    except cv2.error:
        return table.take(places, mode="wrap")  # OpenCV takes 16-bit places only from 4.13.


def wrapped_noise(image: Pixels, rng: Generator, level: float) -> Pixels:
    """Noise as AutoTrust's script added it: cast to bytes first, so that -1 becomes +255."""
    offsets = rng.normal(0, level, image.shape).astype(np.int64).astype(np.uint8)
    return cv2.add(image, offsets)


def brightness(image: Pixels, _: Generator, level: float) -> Pixels:
    return _affine(image, level, 0)


def fog(image: Pixels, _: Generator, level: float) -> Pixels:
    return _affine(image, 1 - level, level * AIRLIGHT)


def rain(image: Pixels, rng: Generator, level: float) -> Pixels:
    """Slanted streaks over a duller picture."""
    slant = rng.uniform(-0.3, 0.3)
    drops = rng.uniform([-0.05, -0.08, 0.03], [1.05, 1, 0.09], (1500, 3))[: round(1500 * level)]
    canvas = _canvas(image)
    height, width = canvas.shape
    for x, y, length in drops * (width, height, height):
        end = (round(x + slant * length), round(y + length))
        cv2.line(canvas, (round(x), round(y)), end, 130, 1, cv2.LINE_AA)
    return _overlay(_affine(image, 1 - 0.4 * level, 35 * level), canvas, (215, 220, 230))


def snow(image: Pixels, rng: Generator, level: float) -> Pixels:
    """Flakes, most of them far and small, over a paler picture."""
    flakes = rng.random((3000, 3))[: round(3000 * level)]
    canvas = _canvas(image)
    height, width = canvas.shape
    for x, y, nearness in flakes * (width, height, 1):
        cv2.circle(canvas, (round(x), round(y)), round(1 + 5 * nearness**6), 235, -1, cv2.LINE_AA)
    soft = cv2.GaussianBlur(canvas, (0, 0), 0.9)
    return _overlay(_affine(image, 1 - 0.35 * level, 80 * level), soft, (250, 250, 255))


def soiled_lens(image: Pixels, rng: Generator, level: float) -> Pixels:
    """Mud out of focus, over the share `level` of the lens."""
    depth = sum(
        cv2.resize(rng.normal(0, weight, cells), (256, 144), interpolation=cv2.INTER_CUBIC)
        for weight, cells in [(1.0, (6, 10)), (0.35, (18, 32))]
    )
    covered = np.where(depth > np.quantile(depth, 1 - level), 240, 0).astype(np.uint8)
    return _overlay(image, cv2.GaussianBlur(covered, (0, 0), 2.5), _MUD)


def motion_blur(image: Pixels, _: Generator, level: float) -> Pixels:
    """A sideways smear over the share `level` of the width."""
    half = max(level * image.shape[1], 1) / 2
    reach = int(np.ceil(half))
    weights = np.clip(half + 0.5 - np.abs(np.arange(-reach, reach + 1)), 0, 1)
    return cv2.filter2D(image, -1, weights[None] / weights.sum())


def jpeg(image: Pixels, _: Generator, level: float) -> Pixels:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(level)]
    encoded = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), quality)[1]
    return cv2.cvtColor(cv2.imdecode(encoded, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)


def gaussian(image: Pixels, _: Generator, level: float) -> Pixels:
    return cv2.GaussianBlur(image, (int(level), int(level)), 0)


def median(image: Pixels, _: Generator, level: float) -> Pixels:
    return cv2.medianBlur(image, int(level))


def bilateral(image: Pixels, _: Generator, level: float) -> Pixels:
    return cv2.bilateralFilter(image, int(level), sigmaColor=75, sigmaSpace=75)


@cache
def _normal_quantiles() -> NDArray[np.float64]:
    quantile = NormalDist().inv_cdf
    return np.array([quantile((draw + 0.5) / _DRAWS) for draw in range(_DRAWS)])


@lru_cache(maxsize=64)
def _noise_offsets(deviation: float) -> NDArray[np.int16]:
    return np.rint(deviation * _normal_quantiles()).clip(-255, 255).astype(np.int16)


def _affine(image: Pixels, gain: float, offset: float) -> Pixels:
    # The nudge makes exact halves round up on every processor, whatever its float32 arithmetic.
    return cv2.convertScaleAbs(image, alpha=gain, beta=offset + 1e-4)


def _canvas(image: Pixels) -> Pixels:
    height, width = image.shape[:2]
    return np.zeros((540, np.clip(round(540 * width / height), 135, 2160)), np.uint8)


def _overlay(image: Pixels, opacity: Pixels, colour: tuple[int, int, int]) -> Pixels:
    height, width = image.shape[:2]
    method = cv2.INTER_AREA if height < opacity.shape[0] else cv2.INTER_LINEAR
    weight = cv2.resize(opacity, (width, height), interpolation=method) / np.float32(255)
    return cv2.blendLinear(image, np.full(image.shape, colour, np.uint8), 1 - weight, weight)
