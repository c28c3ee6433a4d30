"""Gives a physical condition's transform what it needs to know of one picture.

Whatever is given enters the cache key, and nothing else does: a new calibration leaves the replies
under low light alone.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._imaging._geometry import Geometry, geometry_of
from drivetrust._imaging._recipes import ImageRecipe, Transform
from drivetrust._imaging._rig import turned_geometry

Binding = Callable[[Transform, float, ImageRecipe], Transform]
"""From the transform, its level, and the picture so far."""


def with_depth(step: Transform, _: float, recipe: ImageRecipe) -> Transform:
    depth = _geometry_after(recipe).depth
    if depth is None:
        raise UserError(
            f"{step.name} needs the distance to each pixel, and {recipe.source.name} has none; "
            "give `depth` (metres for each pixel), or give its data set a `camera` (such as "
            "{height: 1.3, fov_deg: 60}), from which the distances on a flat road follow."
        )
    return replace(step, operand=depth)


def with_camera(step: Transform, _: float, recipe: ImageRecipe) -> Transform:
    geometry = _geometry_after(recipe)
    matrices = geometry.intrinsics, geometry.ego_to_camera
    # Rounded, so that another processor's last bits give the same key.
    written = [None if each is None else (each.round(9) + 0.0).tolist() for each in matrices]
    return _given(step, written, camera=Geometry(*matrices))


def with_turn(step: Transform, level: float, recipe: ImageRecipe, axis: str) -> Transform:
    moves = partial(turned_geometry, level=level, axis=axis)
    return replace(with_camera(step, level, recipe), moves=moves)


def with_time(step: Transform, _: float, recipe: ImageRecipe) -> Transform:
    time = round(float(_geometry_after(recipe).time), 6)
    return _given(step, time, time=time)


def with_earlier_frame(step: Transform, level: float, recipe: ImageRecipe) -> Transform:
    earlier = _geometry_after(recipe).earlier
    if earlier is None:
        raise UserError(
            f"{step.name} needs earlier frames, and {recipe.source.name} has none; use it on a "
            "recording or on rendered clips, or leave it out."
        )
    if any(not (before.operand and before.moves) for before in recipe.transforms):
        raise UserError(
            f"{step.name} would discard what was done to {recipe.source.name} before it; make it "
            f"part of the condition instead, as in {step.name}+dark."
        )
    return replace(step, operand=earlier(level), moves=partial(_before, seconds=level))


def _before(geometry: Geometry, seconds: float) -> Geometry:
    return geometry_of(geometry.earlier(seconds)) if geometry.earlier else geometry


def _geometry_after(recipe: ImageRecipe) -> Geometry:
    geometry = geometry_of(recipe.source)
    for step in recipe.transforms:
        geometry = step.moves(geometry) if step.moves else geometry
    return geometry


def _given(step: Transform, written: object, **keywords: object) -> Transform:
    function = partial(step.function, **keywords)
    return replace(step, function=function, fingerprint=digest(step.fingerprint, written))
