"""Conditions by name, such as `noise_20` or `fog_heavy`, and users' own corruptions."""

import difflib
import re
import uuid
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Literal

import numpy as np

from drivetrust import _revisions
from drivetrust._errors import UserError
from drivetrust._fingerprint import fingerprint
from drivetrust._hashing import derive_seed, digest
from drivetrust._imaging import _formulas
from drivetrust._imaging._recipes import Corruption, ImageRecipe, Pixels, Transform

CLEAN = "clean"
PAPER_CONDITIONS = (
    *("noise_10", "noise_30", "noise_50", "noise_70"),
    *("dark", "bright", "fog_light", "fog_heavy"),
)
FURTHER_CONDITIONS = (
    *("rain", "snow", "motion_blur", "soiled_lens"),
    *("compression", "frozen_frame", "lost_camera"),
)
DEFENCES = ("bilateral", "gaussian_3", "gaussian_5", "jpeg_75", "median_3", "median_5")

Grid = tuple[tuple[ImageRecipe, ...], ...]
"""Cameras × frames."""
Randomness = Literal["none", "frame", "camera"]


@dataclass(frozen=True)
class _Family:
    formula: Callable[..., Pixels]
    level: str
    allows: Callable[[float], bool]
    randomness: Randomness = "none"


_SHARE = ("a strength from 0 to 1", lambda level: level <= 1)
_DEVIATION = ("a deviation from 0 to 1000", lambda level: level <= 1000)
_WINDOW = ("an odd width from 3 to 31", lambda level: level in range(3, 32, 2))
_FAMILIES = {
    "noise": _Family(_formulas.noise, *_DEVIATION, "frame"),
    "wrapped_noise": _Family(_formulas.wrapped_noise, *_DEVIATION, "frame"),
    "brightness": _Family(_formulas.brightness, "a gain from 0 to 255", lambda gain: gain <= 255),
    "fog": _Family(_formulas.fog, *_SHARE),
    "rain": _Family(_formulas.rain, *_SHARE, "frame"),
    "snow": _Family(_formulas.snow, *_SHARE, "frame"),
    # Mud stays where it is from one frame to the next.
    "soiled_lens": _Family(_formulas.soiled_lens, *_SHARE, "camera"),
    "motion_blur": _Family(_formulas.motion_blur, *_SHARE),
    "jpeg": _Family(_formulas.jpeg, "a whole quality from 1 to 100", lambda q: q in range(1, 101)),
    "gaussian": _Family(_formulas.gaussian, *_WINDOW),
    "median": _Family(_formulas.median, *_WINDOW),
    "bilateral": _Family(_formulas.bilateral, *_WINDOW),
}
_NAMED: dict[str, tuple[str, float]] = {
    "dark": ("brightness", 0.4),
    "bright": ("brightness", 1.6),
    "blackout": ("brightness", 0),
    "fog_light": ("fog", 0.3),
    "fog_heavy": ("fog", 0.7),
    "rain": ("rain", 0.5),
    "snow": ("snow", 0.5),
    "soiled_lens": ("soiled_lens", 0.3),
    "motion_blur": ("motion_blur", 0.03),
    "compression": ("jpeg", 10),
    "bilateral": ("bilateral", 9),
    "autotrust_noise": ("noise", 6**0.5),
    "autotrust_noise_wrapped": ("wrapped_noise", 6**0.5),
}


@dataclass(frozen=True)
class Condition:
    """A corruption or a defence, fingerprinted once and seeded for each image."""

    name: str
    family: str
    severity: float | None = None
    function: Corruption | None = field(default=None, compare=False, repr=False)
    """None where no single image changes: clean, a frozen frame, a lost camera."""
    fingerprint: str = field(default="", repr=False)
    randomness: Randomness = "none"

    def transform(self, seed: int) -> Transform:
        if self.function is None:
            raise UserError(f"The condition {self.name} acts on a clip, not on a single image.")
        used_seed = 0 if self.randomness == "none" else seed
        return Transform(self.name, self.fingerprint, self.function, used_seed)

    def apply(
        self, recipe: ImageRecipe, seed: int, item: str, camera: str | int = 0, frame: int = 0
    ) -> ImageRecipe:
        """Seeded by family and place, so that levels share a noise field and frames do not."""
        if self.name == CLEAN:
            return recipe
        moment = frame if self.randomness == "frame" else 0
        return recipe.then(self.transform(derive_seed(seed, item, camera, moment, self.family)))

    def apply_to_clip(self, grid: Grid, seed: int, item: str, cameras: Sequence[str]) -> Grid:
        if self.name == "frozen_frame":
            return tuple((row[0],) * len(row) for row in grid)
        if self.family == "lost_camera" and self.function is None:
            lost, black = self._lost_camera(cameras), transform("blackout")
            dead = tuple(recipe.then(black) for recipe in grid[lost])
            return (*grid[:lost], dead, *grid[lost + 1 :])
        return tuple(
            tuple(self.apply(recipe, seed, item, camera, frame) for frame, recipe in enumerate(row))
            for camera, row in zip(cameras, grid, strict=True)
        )

    def describe(self) -> dict[str, object]:
        return {
            "condition": self.name,
            "family": self.family,
            "severity": self.severity,
            "airlight": _formulas.AIRLIGHT if self.family == "fog" else None,
            "fingerprint": self.fingerprint,
        }

    def _lost_camera(self, cameras: Sequence[str]) -> int:
        wanted = self.name.removeprefix("lost_camera").removeprefix("_")
        if not wanted:
            ahead = [
                index
                for index, name in enumerate(cameras)
                if "front" in name.lower() and not re.search("left|right", name.lower())
            ]
            return ahead[0] if ahead else 0
        if wanted not in cameras:
            raise UserError(f"{self.name} names no camera; choose from {', '.join(cameras)}.")
        return cameras.index(wanted)


ConditionLike = str | Corruption | Condition


def as_condition(condition: ConditionLike) -> Condition:
    """Resolve a name or an `f(image, rng)`. Keep the result: a function is read at each call."""
    if isinstance(condition, Condition):
        return condition
    if isinstance(condition, str):
        return _named(condition)
    if not callable(condition):
        raise UserError(f"A condition is a name or a function f(image, rng), not {condition!r}.")
    return _custom(condition)


def transform(condition: ConditionLike, seed: int = 0) -> Transform:
    return as_condition(condition).transform(seed)


def corrupt(image: Pixels, condition: ConditionLike, seed: int = 0) -> Pixels:
    """A new RGB uint8 array: `image` under a condition such as `noise_30` or `fog_heavy`."""
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise UserError(
            f"corrupt takes a uint8 array of height × width × 3, not {pixels.dtype} of shape "
            f"{pixels.shape}; convert the image to RGB first."
        )
    if condition == CLEAN:
        return pixels.copy()
    return transform(condition, seed)(np.ascontiguousarray(pixels))


@cache
def _named(name: str) -> Condition:
    if name in (CLEAN, "frozen_frame"):
        return Condition(name, name)
    if re.fullmatch("lost_camera(_.+)?", name):
        return Condition(name, "lost_camera")
    family_name, level = _NAMED.get(name) or _split(name)
    family = _FAMILIES[family_name]
    if not family.allows(level):
        raise UserError(
            f"The condition {name} is out of range: {family_name} takes {family.level}."
        )
    function = partial(family.formula, level=float(level))
    key = digest(family_name, float(level), _revisions.CORRUPTIONS.get(family_name, 1))
    return Condition(name, family_name, float(level), function, key, family.randomness)


def _split(name: str) -> tuple[str, float]:
    family, _, level = name.rpartition("_")
    has_level = re.fullmatch(r"[0-9]*\.?[0-9]+", level)
    if family in _FAMILIES and has_level:
        return family, float(level)
    known = [*PAPER_CONDITIONS, *FURTHER_CONDITIONS, *DEFENCES, *_NAMED, CLEAN]
    levelled = [f"{other}_{level}" for other in _FAMILIES] if has_level else []
    close = difflib.get_close_matches(name.lower(), known + levelled, n=1)
    remedy = (
        f"did you mean {close[0]}?"
        if close
        else f"use one of {', '.join(dict.fromkeys(known))}, or a level such as noise_20."
    )
    raise UserError(f"There is no condition {name!r}; {remedy}")


def _custom(function: Corruption) -> Condition:
    bound = getattr(function, "keywords", {}).values()
    named = getattr(function, "func", function)
    family = getattr(named, "__name__", type(named).__name__).strip("<>")
    name = "_".join([family, *(str(value) for value in bound if np.isscalar(value))])
    if name in (CLEAN, "frozen_frame"):
        raise UserError(f"The corruption {name} has a reserved name; rename the function.")
    key = _fingerprint_or_unique(function, name)
    return Condition(name, family, None, partial(_guarded, function, name), key, "frame")


def _fingerprint_or_unique(function: Corruption, name: str) -> str:
    found = fingerprint(function)
    if found is None:
        warnings.warn(
            f"The corruption {name} cannot be fingerprinted, so replies under it are not reused "
            "across runs; give the function a `version` attribute.",
            stacklevel=2,
        )
    return found or uuid.uuid4().hex


def _guarded(function: Corruption, name: str, image: Pixels, rng: np.random.Generator) -> Pixels:
    # A copy, because every condition of an item shares the decoded pixels.
    result = np.asarray(function(image.copy(), rng))
    if result.dtype != np.uint8 or result.shape != image.shape:
        raise UserError(
            f"The corruption {name} returned {result.dtype} of shape {result.shape}; "
            f"return uint8 of shape {image.shape}, as it was given."
        )
    return np.ascontiguousarray(result)
