"""What the networks read and write: frames, past motion, words and actions.

An explanation has one token for each word. A path is a series of actions, an acceleration and a
curvature for each 0.4 s, scaled to their usual size, which a unicycle model integrates.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drivetrust._data import EgoHistory, Floats, Observation, waypoint_times
from drivetrust._errors import UserError
from drivetrust._world import CLIP_SIZE, FRAME_TIMES, HISTORY_TIMES

COMMANDS = ("straight", "left", "right")
MOTION_FEATURES = 1 + 3 * (len(HISTORY_TIMES) - 1)

_TYPICAL_SPEED = 8.0
_TYPICAL_YAW = 0.1

START, END, UNKNOWN = range(3)
_MARKERS = ("<start>", "<end>", "<unknown>")

PATH_TIMES = waypoint_times()

_STEP = float(PATH_TIMES[0])
_STEPS_PER_ACTION = 4
_ACCELERATION_UNIT = 0.7
_CURVATURE_UNIT = 0.025
_SHORTEST_ARC = 0.05

ACTION_SIZE = 2 * len(PATH_TIMES) // _STEPS_PER_ACTION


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


@dataclass(frozen=True)
class Vocabulary:
    words: tuple[str, ...]

    @classmethod
    def of(cls, sentences: Iterable[str]) -> "Vocabulary":
        return cls((*_MARKERS, *sorted({word for text in sentences for word in _split(text)})))

    def encode(self, sentence: str) -> list[int]:
        return [START, *(self._tokens.get(word, UNKNOWN) for word in _split(sentence)), END]

    def decode(self, tokens: Iterable[int]) -> str:
        return " ".join(self.words[token] for token in tokens if token > UNKNOWN).capitalize()

    @cached_property
    def _tokens(self) -> dict[str, int]:
        return {word: token for token, word in enumerate(self.words)}


def _split(sentence: str) -> list[str]:
    return re.findall(r"\w+", sentence.lower())


def integrate(actions: Tensor, speed: Tensor) -> Tensor:
    """Waypoints (… × 64 × 2) from actions (… × 32) and the present speed (…). It never reverses."""
    accelerations, curvatures = actions.repeat_interleave(_STEPS_PER_ACTION, -1).chunk(2, -1)
    speeds = speed[..., None] + accelerations.cumsum(-1) * (_ACCELERATION_UNIT * _STEP)
    lengths = speeds.relu() * _STEP
    headings = (curvatures * lengths).cumsum(-1) * _CURVATURE_UNIT
    return torch.stack([lengths * headings.cos(), lengths * headings.sin()], -1).cumsum(-2)


def actions_of(paths: Tensor, speed: Tensor) -> Tensor:
    """The inverse of `integrate`, for paths (n × 64 × 2) that turn by less than a half circle."""
    steps = paths.diff(dim=1, prepend=torch.zeros_like(paths[:, :1]))
    lengths = steps.norm(dim=-1)
    ends = slice(_STEPS_PER_ACTION - 1, None, _STEPS_PER_ACTION)
    gains = (lengths[:, ends] / _STEP).diff(prepend=speed[:, None])
    headings = torch.atan2(steps[:, ends, 1], steps[:, ends, 0])
    turns = headings.diff(prepend=torch.zeros_like(headings[:, :1]))
    arcs = lengths.unflatten(1, (-1, _STEPS_PER_ACTION)).sum(-1)
    # A standing car has no direction of travel to take a curvature from.
    curvatures = torch.where(arcs > _SHORTEST_ARC, turns / arcs, 0.0)
    accelerations = gains / (_STEP * _STEPS_PER_ACTION)
    return torch.cat([accelerations / _ACCELERATION_UNIT, curvatures / _CURVATURE_UNIT], -1)
