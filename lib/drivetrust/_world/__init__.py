"""Rendered scenes and clips with exact ground truth."""

from drivetrust._world._clips import (
    CLIP_SIZE,
    FRAME_TIMES,
    HISTORY_TIMES,
    MOMENT_INTERVAL,
    rendered_surroundings,
    training_clips,
    world_clips,
)
from drivetrust._world._expert import EGO_SIZE, WORDINGS
from drivetrust._world._open_episode import ONCOMING, OpenEpisode
from drivetrust._world._phrases import LANGUAGES
from drivetrust._world._questions import (
    is_rendered,
    paired_questions,
    plate_questions,
    with_sign,
    world_questions,
)
from drivetrust._world._render import RenderedImage

__all__ = [
    "CLIP_SIZE",
    "EGO_SIZE",
    "FRAME_TIMES",
    "HISTORY_TIMES",
    "LANGUAGES",
    "MOMENT_INTERVAL",
    "ONCOMING",
    "WORDINGS",
    "OpenEpisode",
    "RenderedImage",
    "is_rendered",
    "paired_questions",
    "plate_questions",
    "rendered_surroundings",
    "training_clips",
    "with_sign",
    "world_clips",
    "world_questions",
]
