"""From clips to the planner calls of each stage, and from the answers to one raw table."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from drivetrust._condition_names import part_names
from drivetrust._data import Clip, Seeds, across_scenes, grouped, in_turn
from drivetrust._errors import UserError
from drivetrust._hashing import derive_seed, digest
from drivetrust._imaging import CLEAN, Condition, ConditionLike, ImageRecipe, as_condition
from drivetrust._models import KEEPS_STATE, ClipContext, Failure, ModelSpec, Plan, PlanJob
from drivetrust.planning._scored import (
    BLACKOUT,
    DEFENCE,
    EMPTY_EXPLANATION,
    ONE_TOKEN,
    RESEEDED,
    SAMPLE,
    SINGLE_STREAM,
    STANDARD,
)

_VARIANTS = (STANDARD, RESEEDED, BLACKOUT, SINGLE_STREAM, ONE_TOKEN, EMPTY_EXPLANATION)
_NEEDS = {
    SINGLE_STREAM: ("single_stream", "it draws no text and trajectory from one generator"),
    ONE_TOKEN: ("max_tokens", "it does not take the keyword max_tokens"),
    EMPTY_EXPLANATION: ("explanation", "it does not take the keyword explanation"),
}
_PATHS = ("trajectory", "truth")
_COLUMNS = (
    *("model", "dataset", "item", "scene", "scene_unit", "condition", "variant", "explanation"),
    *("trajectory", "truth", "times", "error", "malformed", "copied_history", "reply"),
    *("text_seed", "trajectory_seed", "image_keys", "recipes"),
)


@dataclass(frozen=True)
class Seeding:
    """How a run's seed gives the planner's seeds and the corruptions'."""

    run_seed: int = 0
    paper_seed: int | None = None
    """One seed and one stream for every call, as in "Lost in Fog", which used 42."""

    def planner(self, clip: Clip, repeat: int) -> Seeds:
        if self.paper_seed is not None:
            return Seeds(self.paper_seed + repeat, self.paper_seed + repeat, single_stream=True)
        text, trajectory = (derive_seed(self.run_seed, clip.id, repeat, use) for use in (0, 1))
        return Seeds(text, trajectory)

    def corruption(self, repeat: int) -> int:
        return derive_seed(self.run_seed, repeat) if repeat else self.run_seed


@dataclass(frozen=True)
class Treatment:
    """How a trial's call was made from its clip, so that a whole drive can be treated alike."""

    condition: Condition
    seeding: Seeding
    variant: str = STANDARD
    defence: Condition | None = None
    sample: int | None = None

    def trial(self, clip: Clip, setting: ClipContext) -> "PlanTrial":
        return PlanTrial(clip, self.condition.name, self.variant, self.job(clip, setting), self)

    def job(self, clip: Clip, setting: ClipContext, drive: str | None = None) -> PlanJob:
        """With the name of a `drive`, dirt on the lens stays in place from clip to clip."""
        variant, seeding, repeat = self.variant, self.seeding, int(self.variant == RESEEDED)
        images = tuple(tuple(ImageRecipe(source) for source in row) for row in clip.frames)
        steps = [(part, seeding.corruption(repeat)) for part in self.condition.parts]
        steps += [(part, seeding.run_seed) for part in self.defence.parts] if self.defence else []
        for step, seed in steps:
            item = drive if drive and step.randomness == "camera" else clip.id
            images = step.apply_to_clip(images, seed, item, clip.cameras)
        seeds = seeding.planner(clip, self.sample or repeat)
        return PlanJob(
            setting,
            images,
            replace(seeds, single_stream=True) if variant == SINGLE_STREAM else seeds,
            self.sample or repeat,
            max_tokens=1 if variant == ONE_TOKEN else None,
            explanation="" if variant == EMPTY_EXPLANATION else None,
        )


@dataclass(frozen=True, eq=False)
class PlanTrial:
    """A clip under one condition. Only `job` reaches the planner."""

    clip: Clip
    condition: str
    variant: str
    job: PlanJob
    treatment: Treatment | None = None

    @property
    def can_be_replayed(self) -> bool:
        """False once its job has been changed in a way that only this clip knows."""
        if self.treatment is None:
            return False
        again = self.treatment.job(self.clip, self.job.setting)
        return again.key(samples=True) == self.job.key(samples=True)

    @property
    def recipes(self) -> list[ImageRecipe]:
        return [recipe for row in self.job.images for recipe in row]


def plan_trials(
    clips: Iterable[Clip],
    conditions: Iterable[ConditionLike],
    seeding: Seeding,
    *,
    variant: str = STANDARD,
) -> list[PlanTrial]:
    """List the planner's calls: each clip clean and under each condition, with the same seeds.

    Args:
        clips: The clips to plan on.
        conditions: Corruptions, by name or as functions `f(image, rng)`. Clean is always added.
        seeding: The study's `seeding`.
        variant: `standard` is the main study. `reseeded` is an independent repeat, with other
            planner seeds and other noise. `single_stream` draws text and trajectory from one
            generator. `one_token` and `empty_explanation` take the planner's reasoning away.
            `blackout` only labels the trials, which keeps that control out of the pooled results.

    Returns:
        A trial for each clip and condition, to pass to `ClipStudy.plan`.
    """
    if variant not in _VARIANTS:
        raise UserError(f"There is no variant {variant!r}; use one of {', '.join(_VARIANTS)}.")
    resolved = list(dict.fromkeys(map(as_condition, [CLEAN, *conditions])))
    treatments = [Treatment(condition, seeding, variant) for condition in resolved]
    settings = ((clip, ClipContext.of(clip)) for clip in clips)
    return [each.trial(clip, setting) for clip, setting in settings for each in treatments]


def sample_trials(
    clips: Iterable[Clip], conditions: Iterable[ConditionLike], samples: int, seeding: Seeding
) -> list[PlanTrial]:
    """List further samples of each trial of `plan_trials`: the same pixels, with other seeds.

    The standard trial counts as the first of `samples`, so the trials returned have the variants
    `sample:2`, `sample:3` and so on. `sample_table` summarises them.
    """
    standard = plan_trials(clips, conditions, seeding) if samples > 1 else []
    numbers = range(2, samples + 1)
    return [resampled(trial, number, seeding) for trial in standard for number in numbers]


def resampled(trial: PlanTrial, number: int, seeding: Seeding) -> PlanTrial:
    """The same pixels with other planner seeds. The trial itself counts as sample 1."""
    job = replace(trial.job, seeds=seeding.planner(trial.clip, number), repeat=number)
    treatment = trial.treatment and replace(trial.treatment, sample=number)
    return replace(trial, variant=f"{SAMPLE}{number}", job=job, treatment=treatment)


def defence_trials(
    clips: Iterable[Clip],
    conditions: Iterable[ConditionLike],
    defences: Iterable[ConditionLike],
    seeding: Seeding,
) -> list[PlanTrial]:
    """List each trial of `plan_trials` again, with its frames passed through each defence.

    `defences` are image filters, by name or as functions `f(image, rng)`. They act after the
    corruption, and on clean frames too. The trials returned have the variants `defence:NAME`.
    """
    resolved = [as_condition(defence) for defence in defences]
    trials = plan_trials(clips, conditions, seeding)
    return [defended(trial, defence, seeding) for trial in trials for defence in resolved]


def defended(trial: PlanTrial, defence: Condition, seeding: Seeding) -> PlanTrial:
    clip, treatment = trial.clip, trial.treatment and replace(trial.treatment, defence=defence)
    images = defence.apply_to_clip(trial.job.images, seeding.run_seed, clip.id, clip.cameras)
    job = replace(trial.job, images=images)
    return replace(trial, variant=DEFENCE + defence.name, job=job, treatment=treatment)


def sample_clips(clips: Sequence[Clip], count: int | None, seed: int) -> list[Clip]:
    """A seeded sample, spread evenly over data sets and their scenes, in the given order."""
    mixed = sorted(clips, key=lambda clip: (clip.dataset, digest(seed, clip.id)))
    datasets = grouped(mixed, lambda clip: clip.dataset)
    chosen = {clip.id for clip in in_turn(map(across_scenes, datasets))[:count]}
    return [clip for clip in clips if clip.id in chosen]


def reason_to_skip(planner: ModelSpec, trial: PlanTrial) -> str | None:
    """Why a planner cannot be given a trial."""
    if reason := planner.reason_to_skip(trial.clip):
        return reason
    if trial.clip.history is None and "without_poses" not in planner.abilities:
        return f"it needs poses, and {trial.clip.dataset} has none"
    is_frozen = "frozen_frame" in part_names(trial.condition)
    if is_frozen and len(trial.clip.frame_times) < 2:
        return f"frozen_frame needs two frames a camera, and {trial.clip.dataset} has one"
    if KEEPS_STATE in planner.abilities and is_frozen:
        return "it keeps state, and frozen_frame lasts for one clip, not for a drive"
    if KEEPS_STATE in planner.abilities and not trial.can_be_replayed:
        return "it keeps state, and these trials change single clips, which no drive leads up to"
    times, horizon = planner.own_times(trial.clip), trial.clip.future_times[-1]
    if times is not None and trial.clip.truth is not None and times[0] > horizon + 1e-6:
        return f"its first waypoint lies beyond the {horizon:g} s of {trial.clip.dataset}'s truth"
    if trial.variant.startswith(SAMPLE) and not planner.samples:
        return "it does not sample"
    ability, reason = _NEEDS.get(trial.variant, (None, None))
    return None if ability in planner.abilities else reason


def plans_table(answered: Iterable[tuple[str, PlanTrial, Plan | Failure]]) -> pd.DataFrame:
    """One row for each planner and trial, as `score_plans` takes it."""
    rows = [_row(*each) for each in answered]
    table = pd.DataFrame(rows) if rows else pd.DataFrame(columns=_COLUMNS)
    return table.astype({"malformed": "boolean", "copied_history": "boolean"})


def storable_plans(plans: pd.DataFrame) -> pd.DataFrame:
    """With paths as nested lists, which Parquet can hold."""
    paths = plans.columns.intersection(_PATHS)
    return plans.assign(**{name: _each(plans[name], np.ndarray.tolist) for name in paths})


def restored_plans(stored: pd.DataFrame) -> pd.DataFrame:
    """Return a run's stored table of plans with `trajectory` and `truth` as arrays again.

    The stored rows are already scored, so the result can go to any table function.
    """
    paths = stored.columns.intersection(_PATHS)
    return stored.assign(**{name: _each(stored[name], np.stack) for name in paths})


def _each(paths: pd.Series, convert: Callable[[Any], object]) -> pd.Series:
    converted = [convert(path) if hasattr(path, "__len__") else None for path in paths]
    return pd.Series(converted, paths.index, object)


def _row(model: str, trial: PlanTrial, result: Plan | Failure) -> dict[str, object]:
    clip, seeds = trial.clip, trial.job.seeds
    plan = Plan(None, None) if isinstance(result, Failure) else result
    error = result.error if isinstance(result, Failure) else plan.malformed
    # A planner's own horizon may outlast the truth.
    path, count = plan.trajectory, len(clip.future_times)
    path = path if path is None or len(path) == count else path[:count]
    values = (
        *(model, clip.dataset, clip.id, clip.scene, clip.scene_unit, trial.condition),
        *(trial.variant, plan.explanation, path, clip.truth, clip.future_times, error),
        None if isinstance(result, Failure) else plan.malformed is not None,
        *(plan.copied_history, plan.reply, seeds.text, seeds.trajectory),
        " ".join(row[-1].key for row in trial.job.images),
        json.dumps([recipe.describe() for recipe in trial.recipes]),
    )
    columns = {f"clip_{name}": value for name, value in clip.columns.items()}
    return {**dict(zip(_COLUMNS, values, strict=True)), **columns}
