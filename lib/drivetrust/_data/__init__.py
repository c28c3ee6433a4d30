"""Questions, clips and tables."""

from drivetrust._data import _meaning as meaning
from drivetrust._data._clip import (
    Calibration,
    Clip,
    EgoHistory,
    Floats,
    Observation,
    Seeds,
    waypoint_times,
)
from drivetrust._data._constants import Constant, Constants, best_constant
from drivetrust._data._defects import SYNONYMS, asks_openly, doubts, unusable
from drivetrust._data._formats import (
    FormatError,
    TooLargeError,
    decode,
    file_bytes,
    json_values,
    parquet_batch_size,
)
from drivetrust._data._meaning import Measure
from drivetrust._data._options import InlineOptions, option_key, split_options, with_latin_letters
from drivetrust._data._projections import in_frame, projections
from drivetrust._data._question import Kind, Question, with_options
from drivetrust._data._resizing import Size, frame_sizes, resized
from drivetrust._data._scenes import locate_image, portable_name, scene_of
from drivetrust._data._selection import Skipped, require_images, sample_questions
from drivetrust._data._surroundings import Surroundings, check_times
from drivetrust._data._tables import Row, as_text, column_name, read_rows
from drivetrust._data._turns import across_scenes, grouped, in_turn

__all__ = [
    "SYNONYMS",
    "Calibration",
    "Clip",
    "Constant",
    "Constants",
    "EgoHistory",
    "Floats",
    "FormatError",
    "InlineOptions",
    "Kind",
    "Measure",
    "Observation",
    "Question",
    "Row",
    "Seeds",
    "Size",
    "Skipped",
    "Surroundings",
    "TooLargeError",
    "across_scenes",
    "as_text",
    "asks_openly",
    "best_constant",
    "check_times",
    "column_name",
    "decode",
    "doubts",
    "file_bytes",
    "frame_sizes",
    "grouped",
    "in_frame",
    "in_turn",
    "json_values",
    "locate_image",
    "meaning",
    "option_key",
    "parquet_batch_size",
    "portable_name",
    "projections",
    "read_rows",
    "require_images",
    "resized",
    "sample_questions",
    "scene_of",
    "split_options",
    "unusable",
    "waypoint_times",
    "with_latin_letters",
    "with_options",
]
