"""Clips of the rendered world, with the expert's path and reason as their truth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drivetrust._data import Clip, EgoHistory, waypoint_times
from drivetrust._errors import UserError
from drivetrust._hashing import derive_seed
from drivetrust._imaging import Pixels
from drivetrust._world._episodes import Episode, draw_episode
from drivetrust._world._render import RenderedImage
from drivetrust._world._scene import Pose, Size, calibration

MOMENT_INTERVAL = 0.5
"""Seconds between consecutive clips of an episode, and between a clip's two frames."""

CLIP_SIZE = (160, 96)
FRAME_TIMES = (-MOMENT_INTERVAL, 0.0)
HISTORY_TIMES = np.arange(-15, 1) / 10

_TRAINING_MOMENTS = 12


@dataclass(frozen=True, eq=False)
class EpisodeFrame:
    """The front camera's image at one time of an episode, rendered when it is asked for."""

    episode: Episode
    time: float
    size: Size

    @property
    def name(self) -> str:
        return f"{self.episode.name} at {self.time:.1f} s"

    @cached_property
    def checksum(self) -> str:
        return self._image().checksum

    def load(self) -> Pixels:
        return self._image().load()

    def _image(self) -> RenderedImage:
        return RenderedImage(self.episode.scene(self.time), self.size)


def world_clips(
    count: int,
    seed: int,
    *,
    name: str = "rendered",
    split: str = "test",
    size: Size = CLIP_SIZE,
    moments: int = 1,
) -> list[Clip]:
    """`moments` consecutive clips, half a second apart, from each of `count` episodes.

    A clip is the same whatever `count` and `moments`. The splits `train` and `test` share no
    episode, whatever their seeds.
    """
    if count < 1 or moments < 1:
        raise UserError(
            f"Rendered clips '{name}': ask for at least one episode and one moment, "
            f"not {count} and {moments}."
        )
    episodes = (draw_episode(index, seed, split, _end(moments - 1)) for index in range(count))
    return [_clip(one, moment, name, size) for one in episodes for moment in range(moments)]


def training_clips(count: int, *, seed: int) -> list[Clip]:
    """One clip from each of `count` training episodes: half at the first moment, half later."""
    rng = np.random.default_rng(derive_seed("training moments", seed))
    clips = []
    for index in range(count):
        moment = 0 if rng.random() < 0.5 else int(rng.integers(1, _TRAINING_MOMENTS))
        episode = draw_episode(index, seed, "train", _end(moment))
        clips.append(_clip(episode, moment, "rendered", CLIP_SIZE))
    return clips


def present_frame(clip: Clip) -> EpisodeFrame | None:
    """The way from a rendered clip to its episode and its time in it; None for other clips."""
    frame = clip.frames[0][-1]
    return frame if isinstance(frame, EpisodeFrame) else None


def _end(moment: int) -> float:
    return moment * MOMENT_INTERVAL + waypoint_times()[-1]


def _clip(episode: Episode, moment: int, dataset: str, size: Size) -> Clip:
    now, future_times = moment * MOMENT_INTERVAL, waypoint_times()
    ego = Pose(*episode.poses(now).tolist())
    return Clip(
        id=f"{dataset}/{episode.name}/{moment:02d}",
        dataset=dataset,
        scene=episode.name,
        scene_unit="episode",
        frames=(tuple(EpisodeFrame(episode, now + offset, size) for offset in FRAME_TIMES),),
        cameras=("front",),
        frame_times=np.array(FRAME_TIMES),
        future_times=future_times,
        history=_history(episode, now, ego),
        calibration=(calibration(size),),
        command=episode.command(now),
        truth=ego.to_local(episode.poses(now + future_times)[:, :2]),
        columns={"scenario": episode.scenario, "reason": episode.reason(now), "source": "rendered"},
    )


def _history(episode: Episode, now: float, ego: Pose) -> EgoHistory:
    poses = episode.poses(now + HISTORY_TIMES)
    positions = np.zeros((len(poses), 3))
    positions[:, :2] = ego.to_local(poses[:, :2])
    yaws = poses[:, 2] - ego.yaw
    rotations = np.tile(np.eye(3), (len(poses), 1, 1))
    rotations[:, 0, 0] = rotations[:, 1, 1] = np.cos(yaws)
    rotations[:, 1, 0], rotations[:, 0, 1] = np.sin(yaws), -np.sin(yaws)
    return EgoHistory(HISTORY_TIMES.copy(), positions, rotations)
