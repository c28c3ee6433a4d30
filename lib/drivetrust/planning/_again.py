"""The trial behind a stored plan, made again from its variant and its frames."""

from collections.abc import Callable
from dataclasses import replace

from drivetrust._condition_names import part_names
from drivetrust._data import Clip
from drivetrust._errors import UserError
from drivetrust._imaging import Condition, Grid, ImageRecipe
from drivetrust.planning._scored import DEFENCE, SAMPLE, STANDARD
from drivetrust.planning._trials import (
    _VARIANTS,
    PlanTrial,
    Seeding,
    defended,
    plan_trials,
    resampled,
)


def trial_of_variant(
    clip: Clip,
    condition: str,
    variant: str,
    pixels: Grid | Condition,
    seeding: Seeding,
    find_defence: Callable[[str], Condition],
) -> PlanTrial:
    """A variant's seeds, keywords and defence, on these frames or under this corruption."""
    is_derived = variant.startswith((DEFENCE, SAMPLE))
    if not is_derived and variant not in _VARIANTS:
        raise UserError(
            f"The run does not record what the variant {variant} gave the planner, so it cannot be "
            "asked again; choose another variant."
        )
    conditions = [pixels] if isinstance(pixels, Condition) else []
    *_, trial = plan_trials(
        [clip], conditions, seeding, variant=STANDARD if is_derived else variant
    )
    if not isinstance(pixels, Condition):
        trial = replace(trial, job=replace(trial.job, images=pixels))
    if variant.startswith(SAMPLE):
        trial = resampled(trial, int(variant.removeprefix(SAMPLE)), seeding)
    elif is_derived:
        trial = defended(trial, find_defence(variant.removeprefix(DEFENCE)), seeding)
    return replace(trial, condition=condition, variant=variant)


def undefended(frames: Grid, variant: str) -> Grid:
    """A variant's frames as they were before its defence, if it has one."""
    if not variant.startswith(DEFENCE):
        return frames
    steps = len(part_names(variant))
    return tuple(tuple(ImageRecipe(f.source, f.transforms[:-steps]) for f in row) for row in frames)


def reference_variant(variant: str) -> str:
    """The variant whose clean plan a corrupted plan of this one is compared with."""
    return STANDARD if variant.startswith(DEFENCE) else variant
