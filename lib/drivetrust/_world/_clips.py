"""Rendered clips, with the expert's path and reason as their ground truth.

An episode is one drive of the expert, and a clip is one moment of an episode.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drivetrust._data import (
    Clip,
    Floats,
    RecentArrays,
    Surroundings,
    check_times,
    planar_history,
    waypoint_times,
)
from drivetrust._errors import UserError
from drivetrust._hashing import derive_seed, digest
from drivetrust._imaging import Geometry, Pixels
from drivetrust._world._expert import (
    EGO_SIZE,
    START,
    STEP,
    WORDING_SHARES,
    WORDINGS,
    Situation,
    drive,
    reason,
)
from drivetrust._world._render import RenderedDepth, RenderedImage
from drivetrust._world._scene import Pose, Scene, Size, calibration
from drivetrust._world._situations import SCENARIOS, draw_situation

MOMENT_INTERVAL = 0.5
"""Seconds between consecutive clips of an episode, and between a clip's two frames."""

CLIP_SIZE = (160, 96)
FRAME_TIMES = (-MOMENT_INTERVAL, 0.0)
HISTORY_TIMES = np.arange(-15, 1) / 10

_TRAINING_MOMENTS = 12

_SPLITS = ("train", "test")

# A thousand frames at `CLIP_SIZE`, since every stage of a search asks for the same ones.
recent_frames = RecentArrays(48 * 2**20)


@dataclass(frozen=True, eq=False)
class Episode:
    """One drive, with everything about it. Other road users do not react to the ego."""

    name: str
    scenario: str
    situation: Situation
    scenery: int
    wording: int
    times: Floats
    distances: Floats
    speeds: Floats

    def poses(self, times: ArrayLike) -> Floats:
        """The expert's x, y and yaw in the world."""
        return self.situation.route.poses_at(self._sample(self.distances, times))

    def scene(self, time: float, ego: Pose | None = None) -> Scene:
        """With the ego where the expert has it, unless it is given."""
        situation = self.situation
        state = "red" if situation.is_red(time) else "green"
        return Scene(
            situation.road,
            ego or Pose(*self.poses(time).tolist()),
            tuple(one.at(time) for one in (situation.lead, *situation.traffic) if one),
            tuple(one.at(time) for one in (situation.crosser, *situation.walkers) if one),
            tuple(replace(signal, state=state) for signal in situation.signals),
            scenery=self.scenery,
        )

    def reason(self, time: float) -> str:
        distance, speed = (float(self._sample(of, time)) for of in (self.distances, self.speeds))
        return WORDINGS[reason(self.situation, time, distance, speed)][self.wording]

    def command(self, time: float) -> str:
        return self.situation.command_at(float(self._sample(self.distances, time)))

    def _sample(self, values: Floats, times: ArrayLike) -> Floats:
        wanted, first, last = np.asarray(times, float), self.times[0], self.times[-1]
        if wanted.min() < first - STEP / 2 or wanted.max() > last + STEP / 2:
            raise ValueError(f"episode {self.name} runs only from {first:.1f} to {last:.1f} s")
        return np.interp(wanted, self.times, values)


def draw_episode(index: int, seed: int, split: str, until: float) -> Episode:
    """Episode number `index`, up to time `until`. Successive indices cycle the scenarios."""
    if split not in _SPLITS:
        raise UserError(f"The rendered world has no split {split!r}: use 'train' or 'test'.")
    rng = np.random.default_rng(int(digest("episode", split, seed, index), 16))
    scenario = tuple(SCENARIOS)[index % len(SCENARIOS)]
    situation = draw_situation(scenario, rng)
    # Even sceneries for training and odd ones for testing: no two seeds can share an episode.
    scenery = 2 * int(rng.integers(2**30)) + _SPLITS.index(split)
    wording = int(rng.choice(len(WORDING_SHARES), p=WORDING_SHARES))
    distances, speeds = drive(situation, until)
    times = START + STEP * np.arange(len(distances))
    name = f"{split}-{seed}-{index:04d}"
    return Episode(name, scenario, situation, scenery, wording, times, distances, speeds)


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
        return recent_frames.get(self.checksum, lambda: self._image().load())

    @property
    def scene(self) -> Scene:
        return self.episode.scene(self.time)

    @cached_property
    def geometry(self) -> Geometry:
        camera, since = calibration(self.size), max(self.time - FRAME_TIMES[0], 0.0)
        lens = camera.intrinsics, camera.ego_to_camera
        return Geometry(*lens, RenderedDepth(self), self.episode.name, since, self._earlier)

    def _earlier(self, seconds: float) -> "EpisodeFrame":
        """An episode begins a second before its first clip's first frame."""
        return replace(self, time=max(round(self.time - seconds, 6), START))

    def _image(self) -> RenderedImage:
        return RenderedImage(self.scene, self.size)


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
    """A list of `count` rendered clips to train on, each from a different episode drawn by `seed`.

    About half show the start of their episode, and the rest a moment up to 5.5 s later. A clip's
    `truth` is the expert's path, and `columns["reason"]` its explanation. Frames are rendered only
    when loaded. No study's rendered clips share an episode with these, whatever the seeds.
    """
    rng = np.random.default_rng(derive_seed("training moments", seed))
    clips = []
    for index in range(count):
        moment = 0 if rng.random() < 0.5 else int(rng.integers(1, _TRAINING_MOMENTS))
        episode = draw_episode(index, seed, "train", _end(moment))
        clips.append(_clip(episode, moment, "rendered", CLIP_SIZE))
    return clips


def present_frame(clip: Clip) -> EpisodeFrame | None:
    """A rendered clip's latest frame, which knows its episode and time; None for other clips."""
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
        history=planar_history(HISTORY_TIMES.copy(), episode.poses(now + HISTORY_TIMES)),
        calibration=(calibration(size),),
        command=episode.command(now),
        truth=ego.to_local(episode.poses(now + future_times)[:, :2]),
        columns={"scenario": episode.scenario, "reason": episode.reason(now), "source": "rendered"},
    )


def rendered_surroundings(clip: Clip) -> Surroundings | None:
    """A rendered clip's road, signals and other road users; None for other clips."""
    frame = present_frame(clip)
    if frame is None:
        return None
    situation, times = frame.episode.situation, check_times(clip)
    ego = Pose(*frame.episode.poses(frame.time).tolist())
    boxes = np.empty((len(times), len(situation.users), 5))
    for index, (user, script) in enumerate(situation.users):
        poses = [script.move(user.pose, frame.time + time) for time in times.tolist()]
        boxes[:, index, :2] = ego.to_local([(pose.x, pose.y) for pose in poses])
        boxes[:, index, 2:] = user.pose.yaw - ego.yaw, *user.size[:2]

    def past_red_light(bumper: Floats) -> NDArray[np.bool_]:
        line = situation.road.stop_line
        if line is None or not situation.signals:
            return np.zeros(len(times), bool)
        beyond = ego.to_world(np.vstack([(EGO_SIZE[0] / 2, 0), bumper]))[:, 0] > line
        return beyond[1:] & ~beyond[:-1] & (frame.time + times < situation.green_from)

    return Surroundings(
        times,
        boxes,
        (*EGO_SIZE[:2], 0.0),
        lambda points: situation.road.contains(ego.to_world(points)),
        past_red_light,
    )
