"""Opening a video, and finding when each frame is shown without decoding it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from drivetrust._errors import UserError
from drivetrust._imaging._files import MAX_PIXELS

if TYPE_CHECKING:
    from av import Packet, VideoFrame
    from av.container import InputContainer
    from av.video import VideoStream

VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm"})

# FFmpeg tells a format by content, and would also follow playlists and addresses.
_ONLY_THIS_FILE = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,asf",
    "protocol_whitelist": "file",
}
_JITTER = 0.005  # s off the beat that still count as steady; Matroska rounds to 0.001
_UNREADABLE = "is missing, truncated or unreadable; export it again as MP4."


@dataclass(frozen=True, eq=False)
class Timeline:
    """The frames that a player shows, in its order. A changed file has another timeline."""

    path: Path
    times: NDArray[np.float64]
    """Seconds from the first frame."""
    fps: float | None
    """Only where the frames come at this steady rate."""
    recorded: datetime | None
    """The recording time that the file states. Naive if it names no zone."""
    is_plain: bool
    """Whether frame i is the i-th stored, and is shown at i over the file's stated rate."""
    stamps: NDArray[np.int64] | None
    """Each frame's timestamp in the file; None where frames can only be counted from the start."""
    keys: NDArray[np.int64]
    """For each key frame, when it is shown, and a timestamp from which reading reaches it."""

    @property
    def count(self) -> int:
        return len(self.times)

    def key_before(self, index: int) -> int:
        """The row of `keys` from which a frame can be decoded."""
        if self.stamps is None:
            return 0
        return int(np.searchsorted(self.keys[:, 0], self.stamps[index], "right")) - 1


def video_timeline(path: Path) -> Timeline:
    """Read again only when the file has changed."""
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise UserError(f"{path} is not a video; use {', '.join(sorted(VIDEO_SUFFIXES))}.")
    if not path.is_file():
        raise UserError(f"{path} {_UNREADABLE}")
    status = path.stat()
    return _timeline(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@contextmanager
def opened(path: Path) -> Iterator[tuple["InputContainer", "VideoStream"]]:
    """The file and its first video stream. `path` is absolute, so that it is no address."""
    import av

    try:
        with av.open(
            str(path), container_options=_ONLY_THIS_FILE, metadata_errors="replace"
        ) as file:
            cover = av.stream.Disposition.attached_pic
            stream = next((one for one in file.streams.video if cover not in one.disposition), None)
            if stream is None or stream.codec_context is None:
                raise UserError(f"{path} has no picture that can be read; export it again as MP4.")
            if stream.width * stream.height > MAX_PIXELS:
                raise UserError(f"{path} has over {MAX_PIXELS:,} pixels a frame; scale it down.")
            # A later frame may be larger than the header says.
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            yield file, stream
    except av.FFmpegError as error:
        raise UserError(f"{path} {_UNREADABLE}") from error


@lru_cache(maxsize=100_000)
def _timeline(path: Path, *version: int) -> Timeline:
    with opened(path) as (file, stream):
        shown, keys, stored = _scan(path, file, stream)
        if not shown or not stream.time_base:
            raise UserError(f"{path} {_UNREADABLE}")
        stamps = np.unique(shown)
        times = (stamps - stamps[0]) * float(stream.time_base)
        stated = float(stream.average_rate or stream.guessed_rate or 0)
        rates = (stated, float(stream.guessed_rate or 0))
        fps = next((rate for rate in rates if rate and _is_steady(times, rate)), None)
        # AVI keeps only the order of decoding, which B-frames make another than that of showing.
        is_unordered = (
            file.format.name == "avi"
            and stream.codec_context.has_b_frames
            and np.array_equal(shown, stamps)
        )
        return Timeline(
            path=path,
            times=np.arange(len(times)) / fps if fps else times,
            fps=fps,
            recorded=_recorded({**stream.metadata, **file.metadata}),
            is_plain=fps == stated and len(stamps) == stored,
            stamps=None if is_unordered else stamps,
            keys=np.unique(keys, axis=0),
        )


def stamp_of(part: "Packet | VideoFrame") -> int | None:
    return part.dts if part.pts is None else part.pts


def _scan(
    path: Path, file: "InputContainer", stream: "VideoStream"
) -> tuple[list[int], list[tuple[int, int]], int]:
    """The stamps of the frames that are shown, the rows of `keys`, and how many are stored."""
    shown: list[int] = []
    keys: list[tuple[int, int]] = []
    stored, is_cut = 0, False
    for packet in file.demux(stream):
        if not packet.size:
            continue
        stored, is_cut = stored + 1, packet.is_corrupt
        if (stamp := stamp_of(packet)) is None:
            continue
        # An edit list hides frames, whose stamps may then be those of others.
        if packet.is_keyframe and not (keys and packet.is_discard):
            keys.append((stamp, stamp if packet.dts is None else min(stamp, packet.dts)))
        if keys and stamp >= keys[0][0] and not packet.is_discard:
            shown.append(stamp)
    if is_cut or stored < sum(entry.size > 0 for entry in stream.index_entries):
        raise UserError(f"{path} is truncated after {stored:,} frames; export it again.")
    return shown, keys, stored


def _is_steady(times: NDArray[np.float64], fps: float) -> bool:
    return np.abs(times - np.arange(len(times)) / fps).max() <= min(_JITTER, 0.25 / fps)


def _recorded(metadata: Mapping[str, str]) -> datetime | None:
    tags = {name.lower(): value for name, value in metadata.items()}
    # Apple's own tag has the local zone, and outlasts an export, which renews the other.
    for name in ("com.apple.quicktime.creationdate", "creation_time"):
        with suppress(KeyError, ValueError):
            return datetime.fromisoformat(tags[name])
    return None
