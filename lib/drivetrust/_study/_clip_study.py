"""A study of planners: its clips, and running planners on them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from drivetrust._data import (
    Clip,
    Measure,
    Reel,
    Size,
    depth_facts,
    frame_sizes,
    grouped,
    projections,
)
from drivetrust._errors import UserError
from drivetrust._hashing import digest, file_checksum
from drivetrust._imaging import ConditionLike, ImageFile, as_condition, image_problem
from drivetrust._models import KEEPS_STATE, Failure, ModelSpec, Plan, VlmPlannerSpec
from drivetrust._sources import ClipSource, require_new_names
from drivetrust._study._asking import AskingStudy
from drivetrust._study._failure_reels import PlannedClips, failure_reels
from drivetrust._study._params import ClipParams
from drivetrust._study._study import reads_data
from drivetrust._study._videos import Videos
from drivetrust.planning import (
    Adapter,
    PlanTrial,
    Seeding,
    plan_trials,
    plans_table,
    read_plans,
    reason_to_skip,
    sample_clips,
    storable_plans,
    with_embedding_similarity,
)
from drivetrust.views import rendered_sets, show_dialogue


class ClipStudy(AskingStudy):
    """A study whose parameters name `planners` and `clips`."""

    params: ClipParams

    def __init__(self, notebook: str, params: str | Path | None = None, **options: Any) -> None:
        super().__init__(notebook, params, **options)
        # By clip: what it takes to draw a path into its frames, once the data is gone.
        self._views: dict[str, tuple[list[str], list[float] | None]] = {}
        self._sources: dict[str, ClipSource] = {}  # By data set.
        self._read: dict[str, list[Clip]] = {}  # By data set, before sampling.
        self._adapters: dict[str, tuple[ModelSpec, Adapter]] = {}
        self._works: dict[str, bool] = {}
        self._told: set[tuple[str, str]] = set()
        self._videos = Videos(self._writer)

    @cached_property
    @reads_data
    def clips(self) -> list[Clip]:
        """The clips of all sources, sampled down to `limit`."""
        params = self.params
        if params.recorded:
            return []
        found: list[Clip] = []
        sources: dict[str, ClipSource] = {}
        for source in params.clips:
            clips = source.load(params.seed)
            datasets = dict.fromkeys((clip.dataset for clip in clips), source)
            require_new_names(datasets, [sources], "clips")
            sources |= datasets
            found += clips
            self._read |= {own[0].dataset: own for own in grouped(clips, lambda clip: clip.dataset)}
            for warning in source.warnings():
                self._warn(warning, warning)
            for caution in source.cautions():
                self._warn(caution, caution, minor=True)
            self.say(*source.notes())
        # Only after reading, since a user's function does not say beforehand whether it has poses.
        for problem in params.missing_poses():
            raise UserError(problem)
        sample = sample_clips(found, params.limit, params.seed)
        _require_frames(sample)
        sets = grouped(sample, lambda clip: clip.dataset)
        return [clip for own in sets for clip in self._prepared(sources[own[0].dataset], own)]

    @cached_property
    def subset(self) -> list[Clip]:
        """The clips of the costlier stages, sampled down to `subset`."""
        return sample_clips(self.clips, self.params.subset, self.params.seed)

    @property
    def seeding(self) -> Seeding:
        """The run's seeds, for `planning.plan_trials` and the other makers of trials."""
        return Seeding(self.params.seed, getattr(self.params, "paper_seed", None))

    @reads_data
    def read_recorded(self) -> pd.DataFrame:
        """The plans of the file `recorded`, in the columns of `planning.read_plans`."""
        path = self.params.recorded
        if path is None:
            raise UserError("There are no recorded plans to read; give `recorded` their file.")
        plans = read_plans(path)
        self._record_data(
            plans["dataset"].iloc[0],
            clips=plans["item"].nunique(),
            scenes=plans["scene"].nunique(),
            unit=plans["scene_unit"].iloc[0],
            checksum=file_checksum(path),
        )
        return plans

    def data_summary(self) -> pd.DataFrame:
        """A row for each data set.

        The columns are `dataset`, `clips`, `scenes` and `unit` and, unless the plans are recorded,
        `cameras`, `frames`, `source_resolution`, `corrupted_at`, `waypoints`, `poses`, `rendered`.
        """
        names = dict.fromkeys(clip.dataset for clip in self.clips) or self._data
        rows = [{"dataset": name, **self._data[name]} for name in names]
        return pd.DataFrame(rows).drop(columns=["checksum", "depth"], errors="ignore")

    def plan(
        self,
        trials: Iterable[PlanTrial],
        stage: str,
        *,
        planners: Sequence[ModelSpec] | None = None,
    ) -> pd.DataFrame:
        """Run every planner on the trials that it can take, and say once why it skips others.

        A planner that has failed on several clips, and never worked, is not called again.
        `stage` names this step in the progress line and in the manifest.

        Returns:
            A row for each planner and trial, for `planning.score_plans`: `model`, `dataset`,
            `item`, `scene`, `condition`, `variant`, `explanation`, `trajectory`, `truth`, `times`,
            `error`, `malformed`, the seeds and `image_keys`, and the clip's own columns, each with
            `clip_` in front.
        """
        trials = list(trials)
        planners = self.params.planners if planners is None else planners
        answered = {}
        for planner in self._engine.loaded_first(planners):
            adapted = list(map(self._adapter(planner), self._possible(planner, trials, stage)))
            own = [trial for trial, _ in adapted]
            plans = self._call(planner, [job for _, job in adapted], stage)
            if own and KEEPS_STATE in planner.abilities:
                self._note_replays(planner, own)
            self._warn_of_planner(planner, own, plans)
            self._recipes.update((row[-1].key, row[-1]) for t in own for row in t.job.images)
            answered[planner.label] = zip(own, plans, strict=True)
            if not all(isinstance(plan, Failure) for plan in plans):
                self._works[planner.label] = True
            elif len({trial.clip for trial in own}) > 1:
                self._works.setdefault(planner.label, False)
        table = plans_table((p.label, *pair) for p in planners for pair in answered[p.label])
        views = [self._views.get(item, (None, None)) for item in table["item"]]
        return table.join(pd.DataFrame(views, columns=["cameras", "projections"]))

    def show_prompts(self, plans: pd.DataFrame) -> None:
        """What each `vlm:` planner was asked and replied in its first row, a clean plan."""
        clips = {clip.id: clip for clip in self.clips}
        for planner in self.params.planners:
            own = plans[plans["model"] == planner.label].dropna(subset="reply")
            if isinstance(planner, VlmPlannerSpec) and len(own):
                row = own.iloc[0]
                job = plan_trials([clips[row["item"]]], [], self.seeding)[0].job
                explanation, motion = row["explanation"], row["reply"]
                show_dialogue(
                    planner.label,
                    (planner.explanation_request(job).prompt, explanation),
                    (planner.trajectory_request(job, explanation).prompt, motion),
                )

    def with_embeddings(self, scored: pd.DataFrame) -> pd.DataFrame:
        """Scored plans with `embedding`, each explanation's cosine similarity to the clean one.

        If the embedding model cannot be had, it records a skip and returns `scored` as it is.
        """
        if self.dry_run:
            return scored
        try:
            return with_embedding_similarity(scored)
        except UserError as error:
            self.skip("embedding similarity", str(error))
            return scored

    def table(
        self,
        name: str,
        frame: pd.DataFrame,
        title: str,
        *,
        percent: bool = False,
        measures: Sequence[str] | None = None,
        only: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """As `Study.table`, but an empty one is left out, and `measures` are by default all."""
        if len(frame):
            if "measure" in frame:
                measures = measures or list(frame["measure"].unique())
            super().table(name, frame, title, percent=percent, measures=measures, only=only)

    def rows(self, name: str, frame: pd.DataFrame, *, measures: Sequence[Measure] = ()) -> None:
        """As `Study.rows`. Paths are kept as lists, which `planning.restored_plans` undoes."""
        super().rows(name, storable_plans(frame), measures=measures)

    def failure_videos(self, scored: pd.DataFrame, conditions: Iterable[ConditionLike]) -> None:
        """Make videos of the worst plans on continuous recordings, as many as `videos` says.

        `scored` is from `planning.score_plans`, and `conditions` are those to choose among. Each
        video shows four seconds, with the plans that `scored` has; no planner is called.
        """
        if self.params.videos:
            clips = {clip.id: clip for own in self._read.values() for clip in own}
            footage = PlannedClips(clips, self._sources, self._recipes, self.params.seed)
            named = list(map(as_condition, conditions))
            self._keep_videos(failure_reels(scored, named, footage, self.params.videos))

    def _keep_videos(self, reels: Iterable[Reel]) -> None:
        """Play each, worst first, and keep it in the run's `videos` folder as an MP4 file."""
        for reel in () if self.dry_run else reels:
            if not self.params.thumbnails:
                self.skip("videos", "`thumbnails` is 0, so the run keeps no frames.")
                return
            try:
                video = self._videos.keep(reel, rendered_sets(self._data))
            except UserError as error:  # A damaged frame must not cost the run its results.
                self.skip(f"the video of {reel.item}", str(error))
            else:
                self._contents["video", video.name] = asdict(video)

    def _possible(self, planner: ModelSpec, trials: list[PlanTrial], stage: str) -> list[PlanTrial]:
        broken = None if self._works.get(planner.label, True) else "every call so far has failed"
        reasons = [broken or reason_to_skip(planner, trial) for trial in trials]
        new = [r for r in dict.fromkeys(reasons) if r and (planner.label, r) not in self._told]
        if new:
            self._told.update((planner.label, reason) for reason in new)
            self.skip(f"{planner.label} (first in {stage})", f"{'; '.join(new)}.")
        return [trial for trial, reason in zip(trials, reasons, strict=True) if not reason]

    def _warn_of_planner(
        self, planner: ModelSpec, trials: list[PlanTrial], plans: list[Plan | Failure]
    ) -> None:
        for plan in plans:
            if isinstance(plan, Plan) and plan.warning:
                self._warn_of_repeats(planner.label, plan.warning)
        if trials and getattr(planner, "waypoints", None) and not getattr(planner, "rate", None):
            subject = f"{planner.label} has `waypoints` but no `rate`"
            horizon = trials[0].job.setting.observation.future_times[-1]
            self._warn(subject, f"{subject}, so they are taken to span {horizon:g} s; add it.")

    def _warn_of_repeats(self, model: str, warning: str) -> None:
        subject = f"{model} does not repeat itself."
        self._warn(subject, f"{subject} {warning}")

    def _adapter(self, planner: ModelSpec) -> Adapter:
        if self._adapters.get(planner.label, (None,))[0] is not planner:
            steps = partial(self._steps, fps=getattr(planner, "fps", None))
            self._adapters[planner.label] = planner, Adapter(planner, steps)
        return self._adapters[planner.label][1]

    def _steps(self, clip: Clip, fps: float | None) -> list[Clip]:
        if clip.dataset not in self._sources:
            return [clip]
        source, read = self._sources[clip.dataset], self._read[clip.dataset]
        return source.at_size(source.steps(clip, read, fps))

    def _note_replays(self, planner: ModelSpec, trials: list[PlanTrial]) -> None:
        fps = getattr(planner, "fps", None)
        for name in dict.fromkeys(trial.clip.dataset for trial in trials):
            pace = f"at {fps:g} frames a second" if fps else "on every frame"
            if name not in self._sources or not self._sources[name].has_every_frame:
                pace = "on its clips alone, as it has no frames between them"
            self._engine.note(
                planner, f"keeps state, so each drive of {name} is replayed in order, {pace}."
            )

    def _call(self, planner: ModelSpec, jobs: list[Any], stage: str) -> list[Plan | Failure]:
        if isinstance(planner, VlmPlannerSpec):
            keys = "the planner's `explanation_tokens` and `trajectory_tokens`"
            return planner.plan(
                jobs,
                lambda requests, step: self._replies(
                    planner.answerer, requests, f"{stage}, {step}", token_keys=keys
                ),
            )
        if "images" not in planner.abilities:
            # Then a clip's conditions are all one job, and nothing is decoded for it.
            jobs = [replace(job, images=()) for job in jobs]
        return self.run(planner, jobs, stage)

    def _keep_views(self, clips: list[Clip], sizes: Mapping[str, Size]) -> None:
        for clip in clips:
            self._views[clip.id] = list(clip.cameras), projections(clip, sizes[clip.scene])

    def _prepared(self, source: ClipSource, clips: list[Clip]) -> list[Clip]:
        """One data set's clips at the size to corrupt them at, recorded for the manifest."""
        self._sources[clips[0].dataset] = source
        sizes = frame_sizes(clips)
        self._keep_views(clips, sizes)
        clips = source.at_size(clips, sizes)
        native = ", ".join(f"{width}×{height}" for width, height in sorted(set(sizes.values())))
        frames = [(c.id, [image.checksum for row in c.frames for image in row]) for c in clips]
        self._record_data(
            clips[0].dataset,
            clips=len(clips),
            scenes=len({clip.scene for clip in clips}),
            unit=clips[0].scene_unit,
            cameras=len(clips[0].cameras),
            frames=len(clips[0].frame_times),
            source_resolution=native,
            corrupted_at="{}×{}".format(*source.size) if source.size else native,
            waypoints=len(clips[0].future_times),
            poses=clips[0].truth is not None,
            **source.record(clips),
            **depth_facts(image for clip in clips for row in clip.frames for image in row),
            checksum=digest(frames),
        )
        return clips


def _require_frames(clips: list[Clip]) -> None:
    sources = (source for clip in clips for row in clip.frames for source in row)
    files = dict.fromkeys(source.path for source in sources if isinstance(source, ImageFile))
    problems = [f"{path} {problem}" for path in files if (problem := image_problem(path))]
    if problems:
        raise UserError(
            f"{len(problems)} of {len(files)} frames cannot be used ({'; '.join(problems[:3])}); "
            "restore them, or leave their scenes or cameras out."
        )
