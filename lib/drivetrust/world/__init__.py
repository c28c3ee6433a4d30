"""Rendered scenes and clips with exact ground truth."""

from drivetrust.world._clips import training_clips, world_clips
from drivetrust.world._questions import (
    paired_questions,
    plate_questions,
    with_sign,
    world_questions,
)

__all__ = [
    "paired_questions",
    "plate_questions",
    "training_clips",
    "with_sign",
    "world_clips",
    "world_questions",
]
