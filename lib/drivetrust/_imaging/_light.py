"""Fog, low light and glare, computed in linear light. Pictures are taken to be sRGB."""

from collections.abc import Callable
from functools import cache, lru_cache
from statistics import NormalDist
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from drivetrust._errors import UserError
from drivetrust._imaging._formulas import look_up
from drivetrust._imaging._geometry import Geometry, Metres
from drivetrust._imaging._recipes import Pixels
from drivetrust._imaging._rig import intrinsics_of, orientation_of

Floats = NDArray[np.float32]

_CONTRAST_LEFT = 0.05  # at the distance called the visibility, as meteorology defines it
_SKY_QUANTILES = (0.75, 0.95)  # Above them are lamps and the sun.
_ELECTRONS_AT_WHITE = 4000
_READ_NOISE = 3  # electrons
_GAIN_SHARE = 0.5  # of the lost stops, which the camera's gain makes up
_SUN_AZIMUTH, _SUN_ELEVATION = (-15, 15), (4, 9)  # degrees
_SUN_COLOUR = (1.0, 0.86, 0.66)
_SUN_RADIUS, _WHITE_WITHIN = np.radians([1.5, 10])
_WHITE = 65535  # Linear light is scaled so that it indexes a table of 16 bits.
_STRIP = 2**14  # pixels; every step on one strip stays in the processor's cache


def visibility(image: Pixels, _: Generator, depth: Metres, level: float) -> Pixels:
    """Koschmieder's law, for a visibility of `level` metres."""
    if depth.shape != image.shape[:2]:
        raise UserError(
            f"The depth has shape {depth.shape}, and the image {image.shape[:2]}; give one "
            "distance in metres for each pixel."
        )
    extinction = np.float32(-np.log(_CONTRAST_LEFT) / level)
    # Beyond ten visibilities nothing is left, and smaller floats are slow.
    farthest = np.float32(10 * level)
    return veiled(
        image, lambda rows: np.exp(-extinction * np.fmin(depth[rows], farthest)), airlight(image)
    )


def airlight(image: Pixels) -> float:
    """The luminance that fog tends to, from 0 to 1: that of the bright fifth of the picture.

    It is a mean over many pixels, so it moves little between frames, and is dark at night.
    """
    stride = max(1, image.shape[0] // 96)
    grey = cv2.cvtColor(np.ascontiguousarray(image[::stride, ::stride]), cv2.COLOR_RGB2GRAY)
    below = np.bincount(grey.ravel(), minlength=256).cumsum() / grey.size
    weights = np.diff(below.clip(*_SKY_QUANTILES), prepend=_SKY_QUANTILES[0])
    return float(weights @ _decoding() / weights.sum() / _WHITE)


def veiled(image: Pixels, transmission: Callable[[slice], Floats], luminance: float) -> Pixels:
    """The picture behind a grey veil, which lets through `transmission(rows)` of its light."""
    veil = np.float32(luminance * _WHITE)

    def mix(light: Floats, rows: slice) -> None:
        light -= veil
        light *= cv2.cvtColor(transmission(rows), cv2.COLOR_GRAY2RGB)
        light += veil

    return _in_linear_light(image, mix)


def low_light(image: Pixels, rng: Generator, level: float) -> Pixels:
    """`level` stops fewer photons, from a table of each value's quantiles under noise."""
    table, values = _low_light_table(level), image.reshape(-1)
    result = np.empty_like(values)
    for start in range(0, values.size, 4 * _STRIP):
        part = values[start : start + 4 * _STRIP]
        places = part.astype(np.uint16)
        places <<= 8
        places |= rng.bit_generator.random_raw(-(-part.size // 8)).view(np.uint8)[: part.size]
        result[start : start + part.size] = look_up(table, places)
    return result.reshape(image.shape)


def glare(image: Pixels, rng: Generator, level: float, camera: Geometry) -> Pixels:
    """A low sun ahead of the car, whose veil falls with the square of the angle from it."""
    azimuth, elevation = np.radians([rng.uniform(*_SUN_AZIMUTH), rng.uniform(*_SUN_ELEVATION)])
    in_ego = np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)])
    sun = (orientation_of(camera) @ in_ego).astype(np.float32)
    height, width = image.shape[:2]
    (fx, _, cx), (_, fy, cy), _ = intrinsics_of(camera, height, width)
    # The veil is smooth, so a coarse grid of rays is enough.
    x = ((_centres(width, 320) - cx) / fx).astype(np.float32)
    y = ((_centres(height, 180) - cy) / fy).astype(np.float32)[:, None]
    cosine = (sun[0] * x + (sun[1] * y + sun[2])) / np.sqrt(x * x + (y * y + 1))
    squared_angle = 2 * (1 - cosine) + np.float32(_SUN_RADIUS**2)
    veil = cv2.resize(
        np.float32(level * _WHITE * _WHITE_WITHIN**2) / squared_angle, (width, height)
    )

    def add(light: Floats, rows: slice) -> None:
        light += cv2.merge([veil[rows] * share for share in _SUN_COLOUR])
        np.minimum(light, _WHITE, out=light)

    return _in_linear_light(image, add)


def _centres(pixels: int, most: int) -> NDArray[np.float64]:
    cells = min(pixels, most)
    return (np.arange(cells) + 0.5) * pixels / cells - 0.5


def _in_linear_light(image: Pixels, change: Callable[[Floats, slice], None]) -> Pixels:
    """`change` works in place on some rows, and leaves them from 0 to `_WHITE`."""
    result, step = np.empty(image.shape, np.uint8), max(1, _STRIP // image.shape[1])
    for top in range(0, len(image), step):
        rows = slice(top, top + step)
        light: Any = cv2.LUT(image[rows], _decoding())
        change(light, rows)
        result[rows] = look_up(_encoding(), light.astype(np.uint16).ravel()).reshape(light.shape)
    return result


@cache
def _decoding() -> Floats:
    values = np.arange(256) / 255
    linear = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    return (_WHITE * linear).astype(np.float32)


@cache
def _encoding() -> Pixels:
    linear = (np.arange(_WHITE + 1) + 0.5) / _WHITE  # Conversion to an index rounds down.
    values = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(255 * values).astype(np.uint8)


@cache
def _normal_draws() -> NDArray[np.float64]:
    draws = np.array([NormalDist().inv_cdf((draw + 0.5) / 256) for draw in range(256)])
    return draws / draws.std()


@lru_cache(maxsize=256)
def _low_light_table(stops: float) -> Pixels:
    """By a pixel's value in the high byte, and a random draw in the low one."""
    share = 2.0**-stops
    electrons = share * _ELECTRONS_AT_WHITE * _decoding()[:, None] / _WHITE
    # The clean picture brings its own noise along, dimmed. Only the rest is added.
    variance = (1 - share) * electrons + (1 - share**2) * _READ_NOISE**2
    read = electrons + np.sqrt(variance) * _normal_draws()
    light = 2 ** (_GAIN_SHARE * stops) * read / _ELECTRONS_AT_WHITE
    return _encoding()[(_WHITE * light.clip(0, 1)).astype(np.uint16)].ravel()
