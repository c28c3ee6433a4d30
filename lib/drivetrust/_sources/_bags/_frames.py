"""A bag's frames, which are read only when they are needed."""

import hashlib
import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from drivetrust._errors import UserError
from drivetrust._imaging import Pixels
from drivetrust._sources._bags._pixels import decode
from drivetrust._sources._bags._reader import SECOND, BagReader, message_name
from drivetrust._text import storable

_KEPT_BYTES = 2**28
_LONGEST_SKIP = SECOND // 4
"""Up to so far ahead, reading on is quicker than seeking."""
_WINDOW = 10 * SECOND
"""How far one seek reaches. An MCAP file prepares every chunk within it."""

_lock = threading.Lock()
_recent: OrderedDict[str, Any] = OrderedDict()
"""The latest messages by checksum, since a frame comes again as the past of later clips."""


def content_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@dataclass(frozen=True)
class Stream:
    """A camera's topic in a bag."""

    path: Path
    topic: str
    version: str
    """Differs once the bag is written anew, so that the old file is not read on."""


@dataclass(frozen=True)
class BagFrame:
    stream: Stream
    logged: int
    checksum: str
    """Of its message."""

    @property
    def name(self) -> str:
        return storable(
            f"{self.stream.path.name}, {self.stream.topic} at {self.logged / SECOND:.3f} s"
        )

    @property
    def order(self) -> str:
        """Sorts frames as they are quickest to read."""
        return f"{self.stream.path} {self.logged:020d}"

    def load(self) -> Pixels:
        try:
            return decode(self._message())
        except ValueError as problem:
            raise UserError(
                f"{self.stream.path}: {message_name(self.stream.topic, self.logged)} {problem}; "
                "choose another `image_topic`, or convert this one to bgr8, JPEG or PNG."
            ) from problem

    def _message(self) -> Any:
        with _lock:
            # A forked process must not share the place in a file with its parent.
            message = _recent.pop(self.checksum, None) or _cursor(self.stream, os.getpid()).read(
                self
            )
            _recent[self.checksum] = message
            while len(_recent) > max(min(_KEPT_BYTES // (len(message.data) + 1), 256), 1):
                _recent.popitem(last=False)
            return message


class _Cursor:
    """Reads on from the last frame where it can."""

    def __init__(self, stream: Stream) -> None:
        self._bag = BagReader(stream.path)
        weakref.finalize(self, self._bag.close)
        self._messages: Iterator[tuple[str, int, bytes]] = iter(())
        self._at = self._stop = 0

    def read(self, frame: BagFrame) -> Any:
        topic, wanted = frame.stream.topic, frame.logged
        if not self._at < wanted < min(self._at + _LONGEST_SKIP, self._stop):
            self._stop = wanted + _WINDOW
            self._messages = self._bag.messages([topic], wanted, self._stop)
        self._at = self._stop  # So that the next frame seeks, should this one fail.
        for _, logged, content in self._messages:
            if logged == wanted and content_checksum(content) == frame.checksum:
                self._at = wanted
                return self._bag.parse(topic, logged, content)
        raise UserError(
            f"{frame.stream.path} has changed at {message_name(topic, wanted)}; put it back, or "
            "start the study again."
        )


@lru_cache(maxsize=4)
def _cursor(stream: Stream, process: int) -> _Cursor:
    return _Cursor(stream)
