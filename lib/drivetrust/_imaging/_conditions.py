"""Conditions by name, such as `noise_20` or `visibility_80+glare`, and users' own corruptions."""

import inspect
import re
import uuid
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from numbers import Real
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drivetrust import _revisions
from drivetrust._condition_names import GRADUAL, level_text, part_names
from drivetrust._errors import UserError
from drivetrust._fingerprint import fingerprint
from drivetrust._hashing import derive_seed, digest
from drivetrust._imaging import _formulas
from drivetrust._imaging._binding import Binding
from drivetrust._imaging._families import CLEAN, FAMILIES, Randomness, family_and_level
from drivetrust._imaging._geometry import Geometry, geometry_of
from drivetrust._imaging._recipes import Corruption, ImageRecipe, Pixels, Transform

Grid = tuple[tuple[ImageRecipe, ...], ...]
"""Cameras × frames."""


@dataclass(frozen=True)
class Condition:
    """A corruption or a defence, fingerprinted once and seeded for each image."""

    name: str
    family: str
    severity: float | None = None
    function: Callable[..., Pixels] | None = field(default=None, compare=False, repr=False)
    """None for a combination, and where no single image changes: clean, frozen, a lost camera."""
    fingerprint: str = field(default="", repr=False)
    randomness: Randomness = "none"
    bind: Binding | None = field(default=None, compare=False, repr=False)
    own: Callable[..., Pixels] | None = field(default=None, compare=False, repr=False)
    """The user's function, if it is one."""

    @property
    def parts(self) -> tuple["Condition", ...]:
        """Those of `A+B` in the order of applying them, or else the condition alone."""
        return (self,)

    @property
    def steady(self) -> "Condition":
        """What a gradual condition grows to, or else the condition itself."""
        return self

    def at(self, severity: float) -> "Condition":
        """The same condition at another level."""
        if self.severity is None and self.bind is not _refuse_without_severity:
            raise UserError(
                f"The condition {self.name} has no level; use one such as noise_20, or a function "
                "f(image, rng, severity)."
            )
        if self.own:
            return _custom(partial(self.own, severity=severity))
        return _named(f"{self.family}_{level_text(severity)}")

    def transform(self, seed: int) -> Transform:
        if self.function is None:
            raise UserError(f"The condition {self.name} acts on a clip, not on a single image.")
        used_seed = 0 if self.randomness == "none" else seed
        return Transform(self.name, self.fingerprint, self.function, used_seed)

    def with_seed(self, recipe: ImageRecipe, seed: int) -> ImageRecipe:
        """The recipe with this condition added, under this very seed."""
        if self.name == CLEAN:
            return recipe
        step = self.transform(seed)
        return recipe.then(self.bind(step, self.severity or 0.0, recipe) if self.bind else step)

    def apply(
        self,
        recipe: ImageRecipe,
        seed: int,
        item: str,
        camera: str | int = 0,
        frame: int = 0,
        onset: float = 0.0,
    ) -> ImageRecipe:
        """Seeded by family and place, so that levels share a noise field and frames do not.

        A gradual condition starts `onset` seconds into the picture's scene.
        """
        if self.randomness == "none":
            return self.with_seed(recipe, 0)
        if self.randomness.startswith("scene"):
            item = geometry_of(recipe.source).scene or item
            camera = 0 if self.randomness == "scene" else camera
        moment = frame if self.randomness == "frame" else 0
        return self.with_seed(recipe, derive_seed(seed, item, camera, moment, self.family))

    def apply_to_clip(self, grid: Grid, seed: int, item: str, cameras: Sequence[str]) -> Grid:
        if self.name == "frozen_frame":
            return tuple((row[0],) * len(row) for row in grid)
        if self.family == "lost_camera" and self.function is None:
            lost, black = self._lost_camera(cameras), _named("blackout").transform(0)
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


@dataclass(frozen=True, kw_only=True)
class _Combination(Condition):
    steps: tuple[Condition, ...]

    @property
    def parts(self) -> tuple[Condition, ...]:
        return self.steps

    def with_seed(self, recipe: ImageRecipe, seed: int) -> ImageRecipe:
        for part in self.parts:
            recipe = part.with_seed(recipe, seed)
        return recipe

    def apply(self, recipe: ImageRecipe, *place: Any, **keywords: Any) -> ImageRecipe:
        for part in self.parts:
            recipe = part.apply(recipe, *place, **keywords)
        return recipe

    def apply_to_clip(self, grid: Grid, seed: int, item: str, cameras: Sequence[str]) -> Grid:
        for part in self.parts:
            grid = part.apply_to_clip(grid, seed, item, cameras)
        return grid


@dataclass(frozen=True, kw_only=True)
class _Gradual(Condition):
    """Each frame gets the steady condition, at the level that it has reached by then."""

    final: Condition
    seconds: float
    _levels: dict[float, Condition] = field(default_factory=dict, compare=False, repr=False)

    @property
    def steady(self) -> Condition:
        return self.final

    def at(self, severity: float) -> Condition:
        return gradual(self.final.at(severity), self.seconds)

    def with_seed(self, recipe: ImageRecipe, seed: int) -> ImageRecipe:
        return self._reached(recipe, 0.0).with_seed(recipe, seed)

    def apply(
        self,
        recipe: ImageRecipe,
        seed: int,
        item: str,
        camera: str | int = 0,
        frame: int = 0,
        onset: float = 0.0,
    ) -> ImageRecipe:
        return self._reached(recipe, onset).apply(recipe, seed, item, camera, frame)

    def _reached(self, recipe: ImageRecipe, onset: float) -> Condition:
        geometry, final = geometry_of(recipe.source), self.final
        if not geometry.scene:
            raise UserError(
                f"{self.name} sets in over time, and {recipe.source.name} is not a frame of a "
                f"drive; use {final.name}."
            )
        # In hundredths, because each level of a user's function is fingerprinted anew.
        share = round((geometry.time - onset) / self.seconds, 2)
        if not 0 < share < 1:
            return final if share >= 1 else _named(CLEAN)
        if share not in self._levels:
            partly = mul if final.own else FAMILIES[final.family].partly
            self._levels[share] = final.at(float(f"{partly(final.severity or 0.0, share):.3g}"))
        return self._levels[share]


@dataclass(frozen=True, eq=False)
class _Given:
    """The image or the depth that `corrupt` was given. No cache sees it."""

    array: NDArray[Any]
    geometry: Geometry | None = None
    name = method = checksum = "the image given"

    def load(self) -> NDArray[Any]:
        return self.array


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


def combined(*conditions: ConditionLike) -> Condition:
    """One after another, named `A+B`. Each part keeps the seeds that it has alone."""
    resolved = [one for one in map(as_condition, conditions) if one.name != CLEAN]
    if len(resolved) < 2:
        return resolved[0] if resolved else _named(CLEAN)
    # A late frame shows all that was done to it, so the delay picks the frame first.
    steps = sorted(
        (part for one in resolved for part in one.parts),
        key=lambda part: part.steady.bind is not FAMILIES["delay"].bind,
    )
    return _Combination(
        "+".join(one.name for one in resolved),
        "+".join(one.family for one in resolved),
        fingerprint=digest([(step.name, step.fingerprint) for step in steps]),
        steps=tuple(steps),
    )


def gradual(condition: ConditionLike, seconds: float) -> Condition:
    """A condition that grows from nothing to its level in `seconds`, named `A_over_3s`."""
    final = as_condition(condition)
    if final.severity is None or final.steady is not final or not 0 < seconds < np.inf:
        raise UserError(
            f"{final.name} cannot set in over {seconds:g} s; give a steady condition with a level "
            "and a time above 0, as in visibility_80_over_3s."
        )
    over = f"_over_{level_text(seconds)}s"
    return _Gradual(
        final.name + over,
        final.family + over,
        final.severity,
        final.function,
        digest(final.fingerprint, float(seconds)),
        final.randomness,
        final=final,
        seconds=seconds,
    )


def corrupt(
    image: Pixels, condition: ConditionLike, seed: int = 0, depth: ArrayLike | None = None
) -> Pixels:
    """A new RGB uint8 array: `image` under a condition such as `noise_30` or `fog_heavy`.

    `visibility_M` needs `depth`: height × width, in metres from the lens, and infinite for sky.
    """
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise UserError(
            f"corrupt takes a uint8 array of height × width × 3, not {pixels.dtype} of shape "
            f"{pixels.shape}; convert the image to RGB first."
        )
    metres = None if depth is None else _Given(_checked_depth(depth, pixels.shape[:2]))
    source = _Given(np.ascontiguousarray(pixels), Geometry(depth=metres))
    recipe = as_condition(condition).with_seed(ImageRecipe(source), seed)
    return recipe.render() if recipe.transforms else pixels.copy()


def _checked_depth(depth: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float32]:
    metres = np.asarray(depth)
    if metres.shape != shape or metres.dtype.kind not in "fiu":
        raise UserError(
            f"The depth is {metres.dtype} of shape {metres.shape}; give metres for each pixel, as "
            f"numbers of shape {shape}."
        )
    if not metres.min() >= 0:
        raise UserError("The depth holds NaN or negative values; give metres, and inf for the sky.")
    return metres.astype(np.float32, copy=False)


@cache
def _named(name: str) -> Condition:
    if len(parts := part_names(name)) > 1:
        if not all(parts):
            raise UserError(f"{name!r} lacks a condition beside a +; write it as in dark+noise_10.")
        return combined(*parts)
    if growing := GRADUAL.fullmatch(name):
        return gradual(growing[1], float(growing[2]))
    if name in (CLEAN, "frozen_frame"):
        return Condition(name, name)
    if re.fullmatch("lost_camera(_.+)?", name):
        return Condition(name, "lost_camera")
    family_name, level = family_and_level(name)
    family = FAMILIES[family_name]
    function = partial(family.formula, level=level)
    key = digest(family_name, level, _revisions.CORRUPTIONS.get(family_name, 1))
    return Condition(name, family_name, level, function, key, family.randomness, family.bind)


def _custom(function: Corruption) -> Condition:
    keywords = getattr(function, "keywords", {})
    named = getattr(function, "func", function)
    family = getattr(named, "__name__", type(named).__name__).strip("<>")
    name = "_".join([family, *(str(value) for value in keywords.values() if np.isscalar(value))])
    if name in (CLEAN, "frozen_frame"):
        raise UserError(f"The corruption {name} has a reserved name; rename the function.")
    key = _fingerprint_or_unique(function, name)
    level = keywords.get("severity")
    severity = float(level) if isinstance(level, Real) else None
    guarded = partial(_guarded, function, name)
    bind = _refuse_without_severity if _lacks_severity(function) else None
    return Condition(name, family, severity, guarded, key, "frame", bind, function)


def _lacks_severity(function: Corruption) -> bool:
    with suppress(KeyError, TypeError, ValueError):
        return inspect.signature(function).parameters["severity"].default is inspect.Parameter.empty
    return False


def _refuse_without_severity(step: Transform, *_: object) -> Transform:
    raise UserError(
        f"The corruption {step.name} needs a severity; give it as functools.partial({step.name}, "
        f"severity=0.4), or in a params file as python:FILE.py:{step.name}(0.4)."
    )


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
