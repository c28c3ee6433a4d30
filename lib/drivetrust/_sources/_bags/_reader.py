"""Opening a bag, choosing its topics, and reading their messages and times."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from drivetrust._errors import UserError, describe_error
from drivetrust._text import excerpt, printable

BAG_SUFFIXES = frozenset({".bag", ".mcap", ".db3"})
SECOND = 10**9
"""Times in a bag are whole nanoseconds."""
_DAY = 86_400 * SECOND
_SOUND_SHARE = 0.9


def missing_package() -> str | None:
    if find_spec("rosbags"):
        return None
    return "Reading a bag needs the package rosbags; run `pip install 'drivetrust[ros]'`."


@cache
def _typestore(ros1: bool) -> Any:
    """The standard messages. A bag's own definitions are not needed, and may be absent."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    if not ros1:
        return get_typestore(Stores.ROS2_HUMBLE)
    store = get_typestore(Stores.ROS1_NOETIC)
    definition = "geometry_msgs/TransformStamped[] transforms"
    store.register(get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))
    return store


class BagReader:
    """An open bag. Whatever is wrong with it is raised as a UserError."""

    def __init__(self, path: Path) -> None:
        if problem := missing_package():
            raise UserError(problem)
        from rosbags import rosbag1, rosbag2

        self.path, self._ros1 = path, path.suffix == ".bag" and path.is_file()
        if not path.exists():
            raise UserError(f"{path} does not exist; put it back, or correct its path.")
        size = "" if path.is_dir() else f"; it ends at byte {path.stat().st_size:,}"
        with self._explaining(f"in its header or index{size}"):
            self._reader = (rosbag1.Reader if self._ros1 else rosbag2.Reader)(path)
            self._reader.open()
            self.types: dict[str, str] = {}
            """By topic that has messages."""
            self.counts: dict[str, int] = {}
            for one in self._reader.connections:
                if one.msgcount:
                    self.types[one.topic] = one.msgtype
                    self.counts[one.topic] = self.counts.get(one.topic, 0) + one.msgcount

    def close(self) -> None:
        self._reader.close()

    def topics(self, types: Collection[str]) -> list[str]:
        return sorted(topic for topic, kind in self.types.items() if kind in types)

    def choose(self, found: Sequence[str], wanted: str | None, what: str, key: str) -> str:
        """The topic that `key` names as `wanted`, or else the only one that was found."""
        named = [t for t in found if not wanted or t.lstrip("/") == wanted.lstrip("/")]
        if len(named) == 1:
            return named[0]
        if not found:
            raise self.lacks(what)
        fault = f"has no {what} {wanted}" if wanted else f"has more than one {what}"
        raise UserError(f"{self.path} {fault}; set `{key}` to one of {self._listed(found)}.")

    def lacks(self, what: str) -> UserError:
        return UserError(
            f"{self.path} has no {what}; name another bag. Its topics are "
            f"{self._listed(sorted(self.types)) or 'none'}."
        )

    def _listed(self, topics: Sequence[str]) -> str:
        kinds = (f"{topic} ({self.types[topic].rpartition('/')[2]})" for topic in topics)
        return printable(excerpt(", ".join(kinds)))

    def messages(
        self, topics: Collection[str], start: int | None = None, stop: int | None = None
    ) -> Iterator[tuple[str, int, bytes]]:
        """Each message's topic, the time when it was logged, and its bytes."""
        connections = [one for one in self._reader.connections if one.topic in topics]
        place = "at its first message"
        messages = self._reader.messages(connections, start, stop) if connections else iter(())
        while True:
            with self._explaining(place):
                if not (message := next(messages, None)):
                    return
                topic, logged, content = message[0].topic, int(message[1]), bytes(message[2])
            yield topic, logged, content
            place = f"after {message_name(topic, logged)}"

    def parse(self, topic: str, logged: int, content: bytes) -> Any:
        store = _typestore(self._ros1)
        with self._explaining(f"in {message_name(topic, logged)}"):
            parse = store.deserialize_ros1 if self._ros1 else store.deserialize_cdr
            return parse(content, self.types[topic])

    @contextmanager
    def _explaining(self, place: str) -> Iterator[None]:
        try:
            yield
        # rosbags lets through the errors of struct, SQLite and each decompressor.
        except Exception as error:
            ros2 = "`mcap recover`" if self.path.suffix == ".mcap" else "`ros2 bag reindex`"
            raise UserError(
                f"{self.path} is truncated or damaged {printable(place)} "
                f"({printable(describe_error(error))}); copy it again, or mend it with "
                f"{'`rosbag reindex`' if self._ros1 else ros2}."
            ) from error


def message_name(topic: str, logged: int) -> str:
    return f"the message on {topic} at {logged / SECOND:.3f} s"


@dataclass
class Series:
    """What was taken from each message of a topic, with its two times."""

    topic: str
    values: list[Any] = field(default_factory=list)
    stamped: list[int] = field(default_factory=list)
    logged: list[int] = field(default_factory=list)

    def add(self, header: Any, logged: int, value: Any) -> None:
        self.values.append(value)
        self.stamped.append(header.stamp.sec * SECOND + header.stamp.nanosec)
        self.logged.append(logged)

    @property
    def has_sound_stamps(self) -> bool:
        return _in_order(self.stamped).mean() >= _SOUND_SHARE

    @property
    def delay(self) -> float:
        """Seconds from a typical message's stamp to its logging."""
        return float(np.median(np.array(self.logged, float) - self.stamped)) / SECOND

    def timed(self, by_stamps: bool) -> tuple[list[int], list[Any]]:
        """Rising times and their values, without the messages that are out of order."""
        times = self.stamped if by_stamps else self.logged
        kept = np.flatnonzero(_in_order(times))
        return [times[i] for i in kept], [self.values[i] for i in kept]


def _in_order(times: list[int]) -> np.ndarray:
    """Which times are later than all before them. One on another day, such as 0, is not."""
    from_middle = np.array(times, float) - sorted(times)[len(times) // 2]
    from_middle[np.abs(from_middle) > _DAY] = -np.inf
    return from_middle > np.maximum.accumulate(np.r_[-np.inf, from_middle[:-1]])
