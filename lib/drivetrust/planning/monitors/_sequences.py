"""Consecutive clips, a corruption that starts partway through them, and the split of scenes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from drivetrust._data import Clip
from drivetrust._hashing import derive_seed, digest
from drivetrust._imaging import (
    CLEAN,
    Condition,
    ConditionLike,
    Grid,
    ImageRecipe,
    as_condition,
    geometry_of,
)
from drivetrust.planning._trials import PlanTrial, Seeding, plan_trials

TRAIN, CALIBRATION, TEST = "train", "calibration", "test"
_SHARE_OF_EACH = 0.3  # for training and for calibration; the rest is for testing
_TIME_TOLERANCE = 0.25  # of the interval between clips; real cameras fire unevenly

Splits = Mapping[tuple[str, str], str]
"""By data set and scene."""


@dataclass(frozen=True, eq=False)
class ClipSequence:
    clips: tuple[Clip, ...]
    interval: float
    """Seconds from one clip to the next."""


@dataclass(frozen=True, eq=False)
class Step:
    """One moment of a sequence under one condition."""

    trial: PlanTrial
    past: tuple[PlanTrial, ...]
    """The earlier moments as the car met them, oldest first."""
    interval: float
    since_onset: float = 0.0
    family: str = ""
    split: str = ""

    @property
    def sequence(self) -> str:
        return (*self.past, self.trial)[0].clip.id


def split_scenes(clips: Iterable[Clip], seed: int) -> Splits:
    """Each data set's scenes at random: 30% to train on, 30% to calibrate on, and 40% to test."""
    scenes = sorted(
        {(clip.dataset, digest(seed, "split", clip.scene), clip.scene) for clip in clips}
    )
    splits: dict[tuple[str, str], str] = {}
    for dataset, group in groupby(scenes, key=lambda scene: scene[0]):
        names = [name for *_, name in group]
        each = int(_SHARE_OF_EACH * len(names))
        parts = [TRAIN] * each + [CALIBRATION] * each + [TEST] * (len(names) - 2 * each)
        splits |= {(dataset, name): part for name, part in zip(names, parts, strict=True)}
    return splits


def find_sequences(clips: Sequence[Clip], length: int, interval: float) -> list[ClipSequence]:
    """Disjoint runs of `length` consecutive clips, whose ids must be `RECORDING/NUMBER`."""
    found = []
    for _, group in groupby(clips, key=lambda clip: clip.id.rpartition("/")[0]):
        own = list(group)
        numbers = [int(clip.id.rpartition("/")[2]) for clip in own]
        gaps = [later - earlier for earlier, later in pairwise(numbers)]
        step, run = min(gaps, default=0), list[Clip]()
        for clip, gap in zip(own, [step, *gaps], strict=True):
            # Frames that come unevenly make the gaps differ by a frame or so.
            run = [*run, clip] if gap < 1.5 * step else [clip]
            if len(run) == length:
                found.append(ClipSequence(tuple(run), interval))
                run = []
    return found


def sequence_steps(
    sequences: Iterable[ClipSequence],
    conditions: Iterable[ConditionLike],
    splits: Splits,
    seeding: Seeding,
    *,
    onset: int = 1,
) -> list[Step]:
    """List the moments to watch: each sequence clean, and with each condition starting partway.

    Args:
        sequences: `MonitorStudy.sequences`, runs of consecutive clips.
        conditions: Corruptions, by name or as functions `f(image, rng)`. Clean is always added.
        splits: `MonitorStudy.splits`. Calibration scenes are only run clean.
        seeding: The study's `seeding`.
        onset: How many clean moments come first. They are not watched, and only serve as the past
            of the others. A sequence of one clip is corrupted throughout.

    Returns:
        A step for each sequence, condition and moment from the onset, for `MonitorStudy.watch`.
    """
    resolved = list(dict.fromkeys(map(as_condition, [CLEAN, *conditions])))
    steps = []
    for sequence in sequences:
        first, interval = sequence.clips[0], sequence.interval
        split, start = splits[first.dataset, first.scene], min(onset, len(sequence.clips) - 1)
        clean = plan_trials(sequence.clips, [], seeding)
        for condition in resolved[:1] if split == CALIBRATION else resolved:
            trials = clean[:start]
            for index, trial in enumerate(clean[start:]):
                since = index * interval
                images = _corrupted(trial, condition, clean, start, since, interval, seeding)
                job = replace(trial.job, images=images)
                present = replace(trial, condition=condition.name, job=job)
                steps.append(Step(present, tuple(trials), interval, since, condition.family, split))
                trials.append(present)
    return steps


def _corrupted(
    trial: PlanTrial,
    condition: Condition,
    clean: list[PlanTrial],
    start: int,
    since: float,
    interval: float,
    seeding: Seeding,
) -> Grid:
    """A frame looks the same in every clip that holds it, and is clean if it predates the onset."""
    clip, grid, seed, name = trial.clip, trial.job.images, seeding.run_seed, clean[0].clip.id
    onset = geometry_of(clean[start].clip.frames[0][-1]).time if start else 0.0

    def under(part: Condition, recipe: ImageRecipe, camera: str) -> ImageRecipe:
        return part.apply(recipe, seed, name, camera, derive_seed(recipe.source.name), onset)

    corrupted = grid
    for part in condition.parts:
        if part.name == "frozen_frame" and start:
            corrupted = tuple((row[-1],) * len(row) for row in clean[start - 1].job.images)
        elif part.function is None:
            corrupted = part.apply_to_clip(corrupted, seed, name, clip.cameras)
        else:
            rows = zip(clip.cameras, corrupted, strict=True)
            corrupted = tuple(
                tuple(under(part, one, camera) for one in row) for camera, row in rows
            )
    before = int((clip.frame_times + since < -_TIME_TOLERANCE * interval).sum()) if start else 0
    return tuple(was[:before] + now[before:] for was, now in zip(grid, corrupted, strict=True))
