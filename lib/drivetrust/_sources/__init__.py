"""Where questions and clips come from: a reader for each format."""

from drivetrust._sources._autotrust import LANGUAGE_NAMES, QUESTION_TYPES, autotrust_counts
from drivetrust._sources._autotrust_source import Datasets
from drivetrust._sources._check import KIND_LABELS, check_questions
from drivetrust._sources._clip_source import ClipSource
from drivetrust._sources._downloads import DOWNLOADS, STEPS
from drivetrust._sources._drivelm import OBJECT_TAG
from drivetrust._sources._footage import find_frames, find_videos
from drivetrust._sources._nuscenes_boxes import nuscenes_surroundings
from drivetrust._sources._nuscenes_qa import read_sample_questions
from drivetrust._sources._nuscenes_views import Sighting, View, read_views
from drivetrust._sources._physical_ai import CAMERAS, FORWARD_CAMERAS, SHAPE, Camera
from drivetrust._sources._question_file import read_answered_rows
from drivetrust._sources._question_row import QuestionRow, read_row
from drivetrust._sources._question_source import (
    LoadedQuestions,
    MissingImages,
    QuestionSource,
    Role,
)

__all__ = [
    "CAMERAS",
    "DOWNLOADS",
    "FORWARD_CAMERAS",
    "KIND_LABELS",
    "LANGUAGE_NAMES",
    "OBJECT_TAG",
    "QUESTION_TYPES",
    "SHAPE",
    "STEPS",
    "Camera",
    "ClipSource",
    "Datasets",
    "LoadedQuestions",
    "MissingImages",
    "QuestionRow",
    "QuestionSource",
    "Role",
    "Sighting",
    "View",
    "autotrust_counts",
    "check_questions",
    "find_frames",
    "find_videos",
    "nuscenes_surroundings",
    "read_answered_rows",
    "read_row",
    "read_sample_questions",
    "read_views",
]
