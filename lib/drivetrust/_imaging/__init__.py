"""Decoding, corruptions and defences."""

from drivetrust._imaging._conditions import (
    Condition,
    ConditionLike,
    Grid,
    as_condition,
    combined,
    corrupt,
    gradual,
)
from drivetrust._imaging._encoding import encode_mp4
from drivetrust._imaging._families import CLEAN, DEFENCES, PAPER_CONDITIONS
from drivetrust._imaging._files import (
    IMAGE_SUFFIXES,
    ImageFile,
    as_png,
    as_seen,
    encoded_problem,
    image_problem,
)
from drivetrust._imaging._geometry import Depth, Geometry, Metres, geometry_of
from drivetrust._imaging._recipes import ImageRecipe, ImageSource, Pixels, Transform, loading_order
from drivetrust._imaging._statistics import STATISTICS, image_statistics
from drivetrust._imaging._timeline import VIDEO_SUFFIXES, video_timeline
from drivetrust._imaging._video import VideoFrame
from drivetrust._imaging._warp import DisplacedImage, Displacement

__all__ = [
    "CLEAN",
    "DEFENCES",
    "IMAGE_SUFFIXES",
    "PAPER_CONDITIONS",
    "STATISTICS",
    "VIDEO_SUFFIXES",
    "Condition",
    "ConditionLike",
    "Depth",
    "DisplacedImage",
    "Displacement",
    "Geometry",
    "Grid",
    "ImageFile",
    "ImageRecipe",
    "ImageSource",
    "Metres",
    "Pixels",
    "Transform",
    "VideoFrame",
    "as_condition",
    "as_png",
    "as_seen",
    "combined",
    "corrupt",
    "encode_mp4",
    "encoded_problem",
    "geometry_of",
    "gradual",
    "image_problem",
    "image_statistics",
    "loading_order",
    "video_timeline",
]
