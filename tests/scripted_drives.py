"""Drives and reels whose endings are written down, and runs that hold them."""

import io
from dataclasses import dataclass, replace

import av
import numpy as np

from drivetrust import ClipStudy, planning
from drivetrust._data import Calibration, Overhead, Reel, Shot
from drivetrust._imaging import ImageRecipe, as_condition
from small_runs import driver

SPEED, SIZE = 10.0, (160, 96)
CRASH = "Collision at 36 km/h"
TITLE = "In darkness it hits a parked car."
_LOOKING_AHEAD = np.array([[0, -1, 0, 0], [0, 0, -1, 1.5], [1, 0, 0, 0], [0, 0, 0, 1.0]])


@dataclass(frozen=True)
class Grey:
    """A frame of one shade."""

    shade: int
    size: tuple[int, int] = SIZE
    name = "grey"

    @property
    def checksum(self):
        return f"{self.shade} {self.size}"

    def load(self):
        return np.full((*self.size[::-1], 3), self.shade, np.uint8)


def shots(times, condition="clean", *, event="", said="Keep going", size=SIZE, left=0.0):
    """Straight along x. The frames grow lighter, and the plan ends so many metres to the `left`."""
    plan = np.linspace((1, 0), (25, left), 25)
    frames = (ImageRecipe(Grey(min(100 + number, 250), size)) for number in range(len(times)))
    pictures = (as_condition(condition).with_seed(frame, seed) for seed, frame in enumerate(frames))
    made = [
        Shot(time, picture, (SPEED * time, 0.0, 0.0), SPEED, plan, said)
        for time, picture in zip(times, pictures, strict=True)
    ]
    return [*made[:-1], replace(made[-1], event=event)]


def reel(item="scene", *, seconds=2.0, condition="dark", size=SIZE, said="Keep going", **changes):
    """The corrupted drive hits a parked car half way through the clean one."""
    times, (width, height) = np.arange(round(10 * seconds) + 1) / 10, size
    lens = np.array([[width, 0, width / 2], [0, width, height / 2], [0, 0, 1.0]])
    parked = np.array([(SPEED * seconds / 2 + 4.4, 0, 0, 4.4, 1.8)])
    crashing = times[: len(times) // 2 + 1]
    made = Reel(
        *("driver", "rendered", item, condition, TITLE),
        clean=shots(times, size=size),
        corrupted=shots(crashing, condition, event=CRASH, said=said, size=size, left=4.0),
        calibration=Calibration(lens, _LOOKING_AHEAD),
        overhead=Overhead(
            np.column_stack([SPEED * times, 0 * times]),
            on_road=lambda points: np.abs(points[..., 1]) < 3.5,
            users=lambda time: parked,
        ),
    )
    return replace(made, **changes)


def decoded(movie):
    """The times and pixels of an MP4's frames, from its path or its bytes."""
    with av.open(io.BytesIO(movie) if isinstance(movie, bytes) else str(movie)) as file:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in file.decode(video=0)]


def drive_run(
    out,
    *,
    scenes=8,
    crashes=range(3),
    failed=(),
    reels=None,
    name="driving",
    planner=driver,
    dark="dark",
    **keys,
):
    """In darkness the scenes `crashes` end badly, the later the worse. The worst has a video."""
    study = ClipStudy(name, out=out, planners=[planner], clips=[{"rendered": scenes}], **keys)
    plans = study.plan(planning.plan_trials(study.clips, [dark], study.seeding), "drives")
    number = plans["item"].factorize()[0]
    is_dark = (plans["condition"] == dark).to_numpy()
    hit, lost = (is_dark & np.isin(number, list(some)) for some in (crashes, failed))
    kept = ["model", "dataset", "item", "scene", "scene_unit", "condition", "explanation"]
    drives = plans[[*kept, "image_keys"]].assign(
        trial_kind="drive",
        trial_role=np.where(is_dark, "effect", "baseline"),
        ending=np.select([lost, hit], ["no usable plan", "collision"], "ended well"),
        summary=np.where(hit, "It hit a parked car at 36 km/h.", "It drove on."),
        severity=np.where(lost, 1, hit * (number + 1) / (scenes + 1)),
        ends_badly=(hit | lost) * 1.0,
        collision=hit * 1.0,
        off_road=0.0,
        red_light=np.where(number % 4, 0.0, np.nan),
        progress=np.where(hit | lost, 0.5, 1.0),
        failed=lost,
        error=np.where(lost, "ConnectionError", None),
        metres=np.where(hit, 10.0, 20.0),
        least_ttc=np.where(hit, 0.0, np.inf),
    )
    study.rows("drives", drives)
    worst = map(reel, drives.loc[hit, "item"].iloc[-1:])
    study._keep_videos(list(worst) if reels is None else reels)
    return study.finish()
