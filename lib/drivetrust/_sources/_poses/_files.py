"""A drive's poses, from the file that a device or a user saved."""

from dataclasses import replace
from pathlib import Path

from drivetrust._data import FormatError, file_bytes, reading
from drivetrust._sources._poses._gps_logs import is_gpx, is_nmea, read_gpx, read_nmea
from drivetrust._sources._poses._motion import Track
from drivetrust._sources._poses._tables import read_pose_table

_NMEA_SUFFIXES = frozenset({".nmea", ".nma", ".nme"})
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl"})
POSE_SUFFIXES = _NMEA_SUFFIXES | TABLE_SUFFIXES | {".gpx", ".log", ".txt", ".gps", ".ubx"}
"""Those looked for in a folder. A file that is named directly may have any."""


def read_track(path: Path) -> Track:
    """Read GPX, NMEA, or a table of times with x and y or with latitude and longitude."""
    with reading(path):
        data, suffix = file_bytes(path), path.suffix.lower()
        if data.startswith(b"\x1f\x8b"):
            raise FormatError("is compressed; unpack it")
        if suffix == ".gpx" or is_gpx(data):
            log = read_gpx(data, path)
        elif suffix in _NMEA_SUFFIXES or is_nmea(data):
            log = read_nmea(data)
        else:
            del data
            log = read_pose_table(path)
    track = log.track(path)
    return replace(track, notes=tuple(f"{path.name}: {note}" for note in track.notes))
