"""`bag: PATH`: clips from a ROS 1 bag, a ROS 2 bag or an MCAP file. Each bag is one scene."""

from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from drivetrust._data import Calibration
from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._schema import UserPath
from drivetrust._sources._bags._calibration import (
    BagCamera,
    from_key,
    from_transforms,
    info_of,
    projection,
)
from drivetrust._sources._bags._frames import BagFrame, Stream, content_checksum
from drivetrust._sources._bags._poses import Motion
from drivetrust._sources._bags._reader import (
    BAG_SUFFIXES,
    SECOND,
    BagReader,
    Series,
    missing_package,
)
from drivetrust._sources._recordings import Recording, RecordingSource
from drivetrust._sources._turning import turning_warnings
from drivetrust._text import storable

_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_INFO = "sensor_msgs/msg/CameraInfo"
_LONGEST_DELAY = 1.0
"""Seconds by which one sensor's messages may plausibly take longer than another's."""


class Bag(RecordingSource):
    usage = "bag: PATH"

    bag: UserPath
    image_topic: str | None = None
    pose_topic: str | None = None
    camera: BagCamera | None = None
    """In place of what the bag says."""

    def default_label(self) -> str:
        return _name(self.bag)

    def scene_unit(self) -> str:
        return "bag"

    def problems(self) -> list[str]:
        problems = list(filter(None, [missing_package()]))
        if not self.bag.exists():
            problems.append(f"{self.bag} does not exist; correct `bag`.")
        elif not self._bags():
            problems.append(
                f"{self.bag} is not a bag and holds none; name a .bag, .mcap or .db3 file, a "
                "folder with metadata.yaml, or a folder of those."
            )
        return problems

    def recordings(self) -> list[Recording]:
        return [self._recording(path) for path in self._bags()]

    @property
    def has_poses(self) -> bool:
        with suppress(UserError):  # Reading the bags reports it.
            return not self._bags() or any(map(self._has_poses, self._bags()))
        return True

    def _has_poses(self, path: Path) -> bool:
        with closing(BagReader(path)) as bag:
            return bool(Motion(bag, self.pose_topic).poses.topic)

    def _bags(self) -> list[Path]:
        if _is_bag(self.bag):
            return [self.bag]
        return sorted(filter(_is_bag, self.bag.glob("[!.]*")))

    def _recording(self, path: Path) -> Recording:
        images, infos, motion, frame_id = self._scan(path)
        by_stamps, warnings = _clock(path, images, motion.poses)
        stamps, messages = images.timed(by_stamps)
        stream = Stream(path, images.topic, digest(messages))
        frames = [BagFrame(stream, *message) for message in messages]
        calibration, warning = self._calibration(frames[0], frame_id, infos, motion)
        drive = Recording(
            _name(path),
            path,
            np.array([(stamp - stamps[0]) / SECOND for stamp in stamps]),
            frames.__getitem__,
            track=motion.track(stamps[0], by_stamps) if motion.has_track else None,
            calibration=calibration,
        )
        warnings += filter(None, [warning, *turning_warnings(drive)])
        return replace(drive, warnings=tuple(warnings))

    def _scan(self, path: Path) -> tuple[Series, dict[str, Any], Motion, str]:
        """The pictures, each topic's first CameraInfo, the poses and the camera's frame."""
        with closing(BagReader(path)) as bag:
            camera = bag.choose(
                bag.topics(_IMAGES), self.image_topic, "camera topic", "image_topic"
            )
            images, motion = Series(camera), Motion(bag, self.pose_topic)
            infos, frame_id = {}, ""
            for message in bag.messages({camera, *motion.topics, *bag.topics([_INFO])}):
                topic, logged, content = message
                if topic == camera:
                    header = bag.parse(*message).header
                    images.add(header, logged, (logged, content_checksum(content)))
                    frame_id = header.frame_id
                elif topic in motion.topics:
                    motion.read(*message)
                elif topic not in infos:
                    infos[topic] = bag.parse(*message)
        if not images.values:
            raise UserError(f"{path} lists {camera} but gives none of its messages; reindex it.")
        return images, infos, motion, frame_id

    def _calibration(
        self, first: BagFrame, frame_id: str, infos: dict[str, Any], motion: Motion
    ) -> tuple[Calibration | None, str | None]:
        """The calibration, or else a warning."""
        height, width = first.load().shape[:2]
        topic, name, size = first.stream.topic, _name(first.stream.path), (width, height)
        info = info_of(topic, frame_id, infos)
        lens = projection(info, topic, size) if info else None
        if self.camera and (found := from_key(self.camera, lens, size, name)):
            return found, None
        if lens is None:
            lacking, keys = f"no calibrated CameraInfo for {topic}", "height: 1.3, fov_deg: 60"
        elif found := from_transforms(lens, motion.from_ego(frame_id or info.header.frame_id)):
            return found, None
        else:
            lacking, keys = "no transform that holds its camera above base_link", "height: 1.3"
        return None, (
            f"The bag {name} has {lacking}, so paths are not drawn on its frames; describe the "
            f"camera, as in `camera: {{{keys}}}`."
        )


def _clock(path: Path, images: Series, poses: Series) -> tuple[bool, list[str]]:
    """Whether to go by the stamps in the headers, and not by the log; and any warning."""
    both = [series for series in (images, poses) if series.values]
    by_log = "the times of logging are used, which lag behind the sensors'"
    for series in both:
        if not series.has_sound_stamps:
            return False, [
                f"In the bag {_name(path)}, {series.topic} has no rising stamps; {by_log}."
            ]
    if not poses.values or abs(apart := poses.delay - images.delay) <= _LONGEST_DELAY:
        return True, []
    said = f"In the bag {_name(path)}, the clocks of {images.topic} and {poses.topic}"
    one, other = (series.timed(True)[0] for series in both)
    if max(one[0], other[0]) >= min(one[-1], other[-1]):
        return False, [f"{said} lie {abs(apart):,.0f} s apart; {by_log}."]
    return True, [f"{said} may lie {abs(apart):.1f} s apart, and the true paths be off by as much."]


def _is_bag(path: Path) -> bool:
    return (path / "metadata.yaml").is_file() if path.is_dir() else path.suffix in BAG_SUFFIXES


def _name(path: Path) -> str:
    return storable(path.name if path.is_dir() else path.stem)
