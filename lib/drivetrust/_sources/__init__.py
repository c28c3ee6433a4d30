"""Where questions and clips come from.

To add a format, subclass `QuestionObjects` or `ClipObjects` (see `_objects.py`) in a new file, and
name the class in one of the two lists below.
"""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, PlainValidator

from drivetrust._sources._autotrust import (
    QUESTION_TYPES,
    AutoTrust,
    autotrust_counts,
)
from drivetrust._sources._bags import Bag
from drivetrust._sources._base import (
    ClipSource,
    ImageFinder,
    LoadedQuestions,
    MissingImages,
    QuestionSource,
    Source,
    finder_among,
    require_new_names,
)
from drivetrust._sources._check import KIND_LABELS, check_questions, two_spellings
from drivetrust._sources._downloads import DOWNLOADS, STEPS
from drivetrust._sources._drivelm import OBJECT_TAG
from drivetrust._sources._entries import expand_sources, gather_objects, parse_source
from drivetrust._sources._footage import Frames, Video, find_frames, find_videos
from drivetrust._sources._kitti import Kitti
from drivetrust._sources._kitti_files import ego_to_lidar
from drivetrust._sources._nuscenes import NuScenes, nuscenes_surroundings, read_nuscenes
from drivetrust._sources._nuscenes_views import Sighting, View, read_sample_questions, read_views
from drivetrust._sources._own import OwnClips, OwnQuestions
from drivetrust._sources._physical_ai import (
    CAMERAS,
    FORWARD_CAMERAS,
    SHAPE,
    Camera,
    PhysicalAi,
    PhysicalAiClips,
)
from drivetrust._sources._poses import ClipShape, Track
from drivetrust._sources._question_columns import checked_names
from drivetrust._sources._question_file import QuestionFile, read_answered_rows, read_questions
from drivetrust._sources._question_row import QuestionRow, misreadings, read_row
from drivetrust._sources._recordings import Recording, RecordingSource
from drivetrust._sources._rendered import RenderedClips, RenderedQuestions

# An entry that is only a path takes the first format of its list.
QUESTION_FORMATS: list[type[Source]] = [
    QuestionFile,
    RenderedQuestions,
    AutoTrust,
    OwnQuestions,
]
CLIP_FORMATS: list[type[Source]] = [
    Video,
    Frames,
    NuScenes,
    Kitti,
    Bag,
    PhysicalAiClips,
    RenderedClips,
    OwnClips,
]


def question_source(entry: Any, context: Any = None) -> QuestionSource:
    """The source for one entry of `datasets`. A fault raises ValueError."""
    return parse_source(entry, QUESTION_FORMATS, context)


def clip_source(entry: Any, context: Any = None) -> ClipSource:
    """The source for one entry of `clips`. A fault raises ValueError."""
    return parse_source(entry, CLIP_FORMATS, context)


_as_entry = PlainSerializer(lambda source: source.model_dump())
_QuestionEntry = Annotated[
    QuestionSource,
    PlainValidator(lambda entry, info: question_source(entry, info.context)),
    _as_entry,
]
_ClipEntry = Annotated[
    ClipSource, PlainValidator(lambda entry, info: clip_source(entry, info.context)), _as_entry
]

Datasets = Annotated[
    list[_QuestionEntry], BeforeValidator(gather_objects), AfterValidator(expand_sources)
]
"""The type of the key `datasets`. Declare `missing_images` before a field of this type."""
Clips = Annotated[list[_ClipEntry], BeforeValidator(gather_objects), AfterValidator(expand_sources)]
"""The type of the key `clips`."""

__all__ = [
    "CAMERAS",
    "CLIP_FORMATS",
    "DOWNLOADS",
    "FORWARD_CAMERAS",
    "KIND_LABELS",
    "OBJECT_TAG",
    "QUESTION_FORMATS",
    "QUESTION_TYPES",
    "SHAPE",
    "STEPS",
    "Camera",
    "ClipShape",
    "ClipSource",
    "Clips",
    "Datasets",
    "ImageFinder",
    "LoadedQuestions",
    "MissingImages",
    "PhysicalAi",
    "QuestionRow",
    "QuestionSource",
    "Recording",
    "RecordingSource",
    "Sighting",
    "Track",
    "View",
    "autotrust_counts",
    "check_questions",
    "checked_names",
    "clip_source",
    "ego_to_lidar",
    "find_frames",
    "find_videos",
    "finder_among",
    "misreadings",
    "nuscenes_surroundings",
    "question_source",
    "read_answered_rows",
    "read_nuscenes",
    "read_questions",
    "read_row",
    "read_sample_questions",
    "read_views",
    "require_new_names",
    "two_spellings",
]
