"""Frames of a video. Decoders stay open between frames, so that reading in order is cheap."""

import atexit
import os
import threading
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import cv2
import numpy as np

from drivetrust._errors import UserError
from drivetrust._hashing import digest, file_checksum
from drivetrust._imaging._recipes import Pixels
from drivetrust._imaging._timeline import Timeline, opened, stamp_of, video_timeline
from drivetrust._text import storable

if TYPE_CHECKING:
    import av

_DECODERS = 4
_IDLE_TURNS = 256  # of other decoders, as when a later stage has begun the video again
_THREADS = 4  # Each holds frames of its own.
_KEPT_FRAMES = 64
_KEPT_BYTES = 400 * 2**20  # half a second of 4K at 60 frames a second
_ASKED_FRAMES, _ASKED_BYTES = 4096, 2**30  # 170 frames of 1080p
_NEAR = 32  # frames that are decoded in passing, rather than sought past

# Codes of ITU-T H.273.
_BT709 = 1
_WIDE_GAMUTS = frozenset({8, 9, 10, 11, 12, 22})
_HDR_CURVES = frozenset({16, 18})

_Place = tuple[Timeline, int]
_Frame = TypeVar("_Frame")


@dataclass(frozen=True)
class VideoFrame:
    path: Path
    index: int
    """Among the frames that a player shows."""

    @property
    def name(self) -> str:
        return f"{storable(self.path.name)}, frame {self.index}"

    @property
    def checksum(self) -> str:
        # Release 0.1.0 found a frame by the stated rate, which is right only in a plain video.
        way = () if video_timeline(self.path).is_plain else ("by timestamp",)
        return digest(file_checksum(self.path), self.index, *way)

    @property
    def order(self) -> str:
        """Sorts by file and then by time, the order in which frames are cheapest to load."""
        return f"{file_checksum(self.path)}{self.index:09d}"

    def load(self) -> Pixels:
        return _reader(os.getpid()).load(video_timeline(self.path), self.index)


@dataclass(eq=False)
class _Decoder:
    video: Timeline
    frames: Generator[tuple[int, "av.VideoFrame"], None, None]
    position: int
    """The index of the frame that it gave last."""
    idle_turns: int = 0

    def reaches(self, video: Timeline, index: int) -> bool:
        """Whether going on to a frame is about as quick as seeking it."""
        if video is not self.video or index <= self.position:
            return False
        near = min(self.position + _NEAR, index)
        return video.key_before(near) == video.key_before(index)


class _Reader:
    """A few open decoders, and the frames that they gave last, for a clip's earlier frames.

    Where those lie further back than is kept, a second decoder comes to follow the first. Frames
    that were asked for are kept longer, for later stages and thumbnails. Those are kept as pixels,
    since a decoder holds on to as much memory as its frames have ever taken at once.
    """

    def __init__(self) -> None:
        from av.video.reformatter import VideoReformatter

        self._lock = threading.Lock()
        self._decoders: list[_Decoder] = []
        self._kept: dict[_Place, av.VideoFrame] = {}
        self._asked: dict[_Place, Pixels] = {}
        # Shared, since it takes a second to prepare for HDR.
        self._reformatter = VideoReformatter()
        atexit.register(self._close, 0)

    def load(self, video: Timeline, index: int) -> Pixels:
        with self._lock:
            if (pixels := self._asked.pop((video, index), None)) is None:
                frame = self._frame(video, index)
                most = min(_ASKED_FRAMES, _ASKED_BYTES // (frame.width * frame.height * 3))
                # Into the oldest's array: memory freed in one thread is not reused by the next.
                pixels = self._as_seen(frame, into=_make_room(self._asked, most))
            self._asked[video, index] = pixels
            return pixels.copy()

    def _frame(self, video: Timeline, index: int) -> "av.VideoFrame":
        if (video, index) not in self._kept and 0 <= index < video.count:
            self._decode(video, index)
        if (frame := self._kept.get((video, index))) is None:
            raise UserError(
                f"{video.path} is truncated or damaged at frame {index}; export it again."
            )
        return frame

    def _decode(self, video: Timeline, index: int) -> None:
        if able := [one for one in self._decoders if one.reaches(video, index)]:
            decoder = max(able, key=lambda one: one.position)
            self._decoders.remove(decoder)
        else:
            self._close(_DECODERS - 1)
            decoder = _Decoder(video, _frames(video, video.key_before(index)), -1)
        decoder.idle_turns = 0
        for other in self._decoders:
            other.idle_turns += 1
        self._close(sum(other.idle_turns < _IDLE_TURNS for other in self._decoders))
        for position, frame in decoder.frames:
            decoder.position = position
            size = frame.width * frame.height * frame.format.padded_bits_per_pixel // 8
            self._kept.pop((video, position), None)
            _make_room(self._kept, min(_KEPT_FRAMES, _KEPT_BYTES // size))
            self._kept[video, position] = frame
            if position >= index:
                break
        if index <= decoder.position < video.count - 1:
            self._decoders.append(decoder)
        else:
            decoder.frames.close()

    def _close(self, spared: int) -> None:
        """The longest idle first."""
        while len(self._decoders) > spared:
            self._decoders.pop(0).frames.close()

    def _as_seen(self, frame: "av.VideoFrame", into: Pixels | None) -> Pixels:
        """Upright, for an ordinary screen, and bit for bit as OpenCV 5 converts a frame."""
        is_wide, is_hdr = frame.color_primaries in _WIDE_GAMUTS, frame.color_trc in _HDR_CURVES
        primaries = _BT709 if is_wide else frame.color_primaries
        curve = _BT709 if is_hdr else frame.color_trc
        converted = self._reformatter.reformat(
            frame,
            format="bgr24",
            interpolation="BICUBIC",
            dst_color_primaries=primaries if is_wide or is_hdr else None,
            dst_color_trc=curve if is_wide or is_hdr else None,
        )
        upright = np.rot90(converted.to_ndarray(), round(frame.rotation / 90))
        return cv2.cvtColor(upright, cv2.COLOR_BGR2RGB, into)


def _make_room(frames: dict[_Place, _Frame], most: int) -> _Frame | None:
    """For one more, by dropping the oldest. Returns the last that was dropped."""
    dropped = None
    while frames and len(frames) >= most:
        dropped = frames.pop(next(iter(frames)))
    return dropped


@cache
def _reader(process: int) -> _Reader:
    """A forked process needs its own: it would share its parent's place in each file."""
    return _Reader()


def _frames(video: Timeline, key: int) -> Generator[tuple[int, "av.VideoFrame"], None, None]:
    """The frames from a key frame on, with their indices. Those that are damaged are left out."""
    if video.stamps is None:
        yield from enumerate(_decoded(video, key))
        return
    # Frames that are shown before the key frame may depend on what was sought past.
    last = video.keys[key, 0] - 1
    for frame in _decoded(video, key):
        stamp = stamp_of(frame)
        # Of two frames with one stamp, as at a cut, the first counts.
        if stamp is not None and stamp > last:
            index = int(np.searchsorted(video.stamps, stamp))
            if index < video.count and video.stamps[index] == stamp:
                last = stamp
                yield index, frame


def _decoded(video: Timeline, key: int) -> Iterator["av.VideoFrame"]:
    import av

    with opened(video.path) as (file, stream):
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = _THREADS
        shown, early = video.keys[key].tolist()
        if key:
            file.seek(early, stream=stream)
        has_begun = False
        for packet in file.demux(stream):
            has_begun = has_begun or (packet.is_keyframe and stamp_of(packet) == shown)
            # An empty packet would end the decoder; only the last, which has no time, should.
            if has_begun and (packet.size or packet.dts is None):
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    if video.stamps is None:
                        return  # The count is lost.
