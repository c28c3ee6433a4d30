"""The car's track in a bag, and where its sensors are mounted."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from drivetrust._data import Floats
from drivetrust._errors import UserError
from drivetrust._sources._bags._reader import SECOND, BagReader, Series
from drivetrust._sources._poses import Track, geodetic_track, planar_track

_ODOMETRY, _FIX = "nav_msgs/msg/Odometry", "sensor_msgs/msg/NavSatFix"
_POSES = ("geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")
_TF = "tf2_msgs/msg/TFMessage"
_BASES = ("base_footprint", "base_link")
"""The car's own frames, after REP 105 and 120. The first lies on the ground."""
_FEWEST = 10
"""A topic with fewer poses holds goals or starting points."""
_MOUNTS_WITHIN = 10 * SECOND
_CLOCK_YEARS = range(2000, 2200)


def bag_track(path: Path, topic: str | None = None) -> Track:
    """A bag's poses, in seconds from the first."""
    with closing(BagReader(path)) as bag:
        motion = Motion(bag, topic)
        for message in bag.messages(motion.topics):
            motion.read(*message)
    poses = motion.poses
    if not motion.has_track:
        raise bag.lacks("odometry, poses, GPS fixes or moving base_link")
    by_stamps = poses.has_sound_stamps
    first = poses.timed(by_stamps)[0][0]
    # Stamps may count from a simulator's or a computer's start, while the log has the date.
    candidates = (first / SECOND, first / SECOND + poses.delay * by_stamps)
    dates = (datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds) for seconds in candidates)
    start = next((date for date in dates if date.year in _CLOCK_YEARS), None)
    return replace(motion.track(first, by_stamps), start=start)


class Motion:
    """Gathers poses and transforms from the messages of its `topics`."""

    def __init__(self, bag: BagReader, wanted: str | None) -> None:
        self._bag, self._wanted = bag, wanted
        transforms = bag.topics([_TF])
        kinds = [bag.topics(types) for types in ([_ODOMETRY], _POSES, [_FIX])]
        kinds.append([topic for topic in transforms if not topic.endswith("static")])
        frequent = ([topic for topic in kind if bag.counts[topic] >= _FEWEST] for kind in kinds)
        found = [t for kind in kinds for t in kind] if wanted else next(filter(None, frequent), [])
        topic = bag.choose(found, wanted, "topic of poses", "pose_topic") if found or wanted else ""
        self.poses, self.topics = Series(topic), {topic, *transforms}
        self._posed = ""
        """The frame whose poses these are, if they name it."""
        self._parents: dict[str, tuple[str, Floats]] = {}
        self._first_logged: dict[str, int] = {}

    def read(self, topic: str, logged: int, content: bytes) -> None:
        kind, is_early = self._bag.types[topic], topic.endswith("static")
        is_early |= logged < self._first_logged.setdefault(topic, logged) + _MOUNTS_WITHIN
        if topic != self.poses.topic and not is_early:
            return
        message = self._bag.parse(topic, logged, content)
        if kind == _TF:
            for link in message.transforms:
                self._read_transform(link, logged, is_pose=topic == self.poses.topic)
        elif kind == _FIX:
            place = north, east = message.latitude, message.longitude
            if message.status.status >= 0 and any(place) and abs(north) <= 90 and abs(east) <= 360:
                self.poses.add(message.header, logged, place)
        else:
            pose = getattr(message.pose, "pose", message.pose)
            self._posed = getattr(message, "child_frame_id", "")
            if values := _values(pose.position, pose.orientation):
                self.poses.add(message.header, logged, values)

    def _read_transform(self, link: Any, logged: int, *, is_pose: bool) -> None:
        parent, child = link.header.frame_id.lstrip("/"), link.child_frame_id.lstrip("/")
        if not (values := _values(link.transform.translation, link.transform.rotation)):
            return
        if child not in self._parents:
            self._parents[child] = parent, _matrices([values])[0]
        if is_pose and child in _BASES and parent not in _BASES and self._posed in ("", child):
            self._posed = child
            self.poses.add(link.header, logged, values)

    def from_ego(self, frame: str) -> Floats | None:
        """The transform from the car's frame into another; None if the bag does not link them."""
        root, pose = self._in_root(frame)
        for base in _BASES:
            base_root, base_pose = self._in_root(base)
            if base_root == root:
                return np.linalg.inv(pose) @ base_pose
        return None

    def _in_root(self, frame: str) -> tuple[str, Floats]:
        frame, pose, seen = frame.lstrip("/"), np.eye(4), set()
        while frame in self._parents and frame not in seen:
            seen.add(frame)
            frame, step = self._parents[frame]
            pose = step @ pose
        return frame, pose

    @property
    def has_track(self) -> bool:
        """Transforms that nobody asked for may hold no pose of the car; other topics must."""
        is_a_guess = not self._wanted and self._bag.types.get(self.poses.topic, _TF) == _TF
        if not (self.poses.values or is_a_guess):
            raise UserError(
                f"{self._bag.path}: {self.poses.topic} holds no usable pose; choose another topic "
                "with `pose_topic`."
            )
        return bool(self.poses.values)

    def track(self, origin: int, by_stamps: bool) -> Track:
        """In seconds from `origin`."""
        stamps, values = self.poses.timed(by_stamps)
        times = np.array([(stamp - origin) / SECOND for stamp in stamps])
        try:
            return self._track(times, values, [f"{stamp / SECOND:.3f} s" for stamp in stamps])
        except UserError as error:
            fault = str(error).partition(";")[0]  # Its remedy is for a table.
            raise UserError(
                f"{self._bag.path}, {self.poses.topic}: {fault}; choose another topic with "
                "`pose_topic`."
            ) from error

    def _track(self, times: Floats, values: list[Any], places: list[str]) -> Track:
        if self._bag.types[self.poses.topic] == _FIX:
            latitudes, longitudes = np.transpose(values)
            return geodetic_track(times, latitudes, longitudes, places=places)
        poses, mount = _matrices(values), self.from_ego(self._posed)
        if mount is not None:
            poses = poses @ mount
        points, yaws = poses[:, :2, 3], np.arctan2(poses[:, 1, 0], poses[:, 0, 0])
        # Odometry from GPS alone leaves the orientation at its default.
        return planar_track(times, points, yaws if np.ptp(yaws) else None, places=places)


def _values(place: Any, turn: Any) -> tuple[float, ...] | None:
    """A position and a quaternion; None if they are not usable. A zero quaternion is unset."""
    quaternion = (turn.x, turn.y, turn.z, turn.w)
    is_unset = all(abs(part) < 1e-6 for part in quaternion)
    values = (place.x, place.y, place.z, *((0, 0, 0, 1) if is_unset else quaternion))
    return values if all(abs(value) < 1e8 for value in values) else None


def _matrices(values: list[tuple[float, ...]]) -> Floats:
    from scipy.spatial.transform import Rotation

    rows, poses = np.array(values, float), np.tile(np.eye(4), (len(values), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = Rotation.from_quat(rows[:, 3:]).as_matrix(), rows[:, :3]
    return poses
