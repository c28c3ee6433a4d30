"""From any observation to the fixed inputs of the networks."""

import cv2
import numpy as np
from numpy.typing import NDArray

from drivetrust._data import EgoHistory, Floats, Observation
from drivetrust._errors import UserError
from drivetrust._world import CLIP_SIZE, FRAME_TIMES, HISTORY_TIMES

COMMANDS = ("straight", "left", "right")
MOTION_FEATURES = 1 + 3 * (len(HISTORY_TIMES) - 1)

_TYPICAL_SPEED = 8.0
_TYPICAL_YAW = 0.1


def stacked_frames(observation: Observation) -> NDArray[np.uint8]:
    """Height × width × 6: the front camera's frames nearest to those of a rendered clip."""
    frames = observation.frames[_front_camera(observation.cameras)]
    nearest = np.abs(np.subtract.outer(FRAME_TIMES, observation.frame_times)).argmin(axis=1)
    return cv2.merge(
        [cv2.resize(frames[index], CLIP_SIZE, interpolation=cv2.INTER_AREA) for index in nearest]
    )


def _front_camera(cameras: tuple[str, ...]) -> int:
    """The first whose name says that it looks straight ahead; failing that, the first."""
    for index, name in enumerate(map(str.lower, cameras)):
        if "front" in name and not any(word in name for word in ("left", "right", "tele")):
            return index
    return 0


def command_index(command: str | None) -> int:
    """Anything that names neither side means straight on."""
    words = (command or "").lower()
    return next((index for index, name in enumerate(COMMANDS) if index and name in words), 0)


def past_motion(history: EgoHistory | None) -> tuple[float, NDArray[np.float32]]:
    """The present speed, and the features of the last 1.5 s."""
    if history is None or len(history.times) < 2:
        raise UserError(
            "This planner starts from the ego's motion, and the clip has no history: "
            "give the footage a table of poses, or choose another planner."
        )
    yaws = np.unwrap(np.arctan2(history.rotations[::-1, 1, 0], history.rotations[::-1, 0, 0]))
    poses = resample(history.times, np.c_[history.positions[:, :2], yaws[::-1]], HISTORY_TIMES)
    speeds = np.hypot(*np.diff(poses[:, :2], axis=0).T) / np.diff(HISTORY_TIMES)
    speed = float(speeds[-1])
    parts = ([speed / _TYPICAL_SPEED], speeds - speed, poses[:-1, 1], poses[:-1, 2] / _TYPICAL_YAW)
    return speed, np.concatenate(parts).astype(np.float32)


def resample(times: Floats, values: Floats, wanted: Floats) -> Floats:
    """Rows of `values` at other times: linear between them, and at a steady rate beyond them."""
    after = np.searchsorted(times, wanted).clip(1, len(times) - 1)
    share = (wanted - times[after - 1]) / (times[after] - times[after - 1])
    return values[after - 1] + share[:, None] * (values[after] - values[after - 1])
