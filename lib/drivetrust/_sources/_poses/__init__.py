"""A drive's poses: read from what a device saved, cleaned into a track, and cut into clips."""

from drivetrust._sources._poses._files import POSE_SUFFIXES, TABLE_SUFFIXES, read_track
from drivetrust._sources._poses._headings import headings
from drivetrust._sources._poses._motion import ClipShape, Track, from_quaternions, from_yaws
from drivetrust._sources._poses._tracks import geodetic_track, planar_track

__all__ = [
    "POSE_SUFFIXES",
    "TABLE_SUFFIXES",
    "ClipShape",
    "Track",
    "from_quaternions",
    "from_yaws",
    "geodetic_track",
    "headings",
    "planar_track",
    "read_track",
]
