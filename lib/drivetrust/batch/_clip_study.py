"""A study of planners: its clips, and running planners on them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import pandas as pd

from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust.batch._clip_params import ClipSource
from drivetrust.batch._study import Study
from drivetrust.data._clip import Clip
from drivetrust.data._resizing import frame_sizes, resized
from drivetrust.imaging._files import ImageFile, image_problem
from drivetrust.imaging._recipes import ImageRecipe
from drivetrust.models._jobs import Failure, ModelSpec
from drivetrust.models._plans import Plan, PlanJob
from drivetrust.models._vlm_planner import VlmPlannerSpec
from drivetrust.planning._trials import PlanTrial, obstacle, plans_table, sample_clips


class ClipStudy(Study):
    """A study whose parameters name `planners` and `clips`."""

    @cached_property
    def clips(self) -> list[Clip]:
        """The clips of all sources, sampled down to `limit`."""
        params = self.params
        found = [clip for source in params.clips for clip in source.read(params.seed)]
        sample = sample_clips(found, params.limit, params.seed)
        _require_frames(sample)
        return [clip for source in params.clips for clip in self._prepared(source, sample)]

    def data_summary(self) -> pd.DataFrame:
        """For each source of clips: how many there are, and their shape."""
        names = dict.fromkeys(clip.dataset for clip in self.clips)
        rows = [{"dataset": name, **self._data[name]} for name in names]
        return pd.DataFrame(rows).drop(columns="checksum")

    def plan(
        self, trials: Iterable[PlanTrial], stage: str, planners: Sequence[ModelSpec] | None = None
    ) -> pd.DataFrame:
        """Run every planner on the trials that it can take, and say why it skips the others."""
        trials = list(trials)
        planners = self.params.planners if planners is None else planners
        answered = {}
        for planner in self._engine.loaded_first(planners):
            reasons = [obstacle(planner, trial) for trial in trials]
            if skipped := "; ".join(dict.fromkeys(filter(None, reasons))):
                self.skip(f"{stage} with {planner.label}", f"{skipped}.")
            own = [trial for trial, reason in zip(trials, reasons, strict=True) if not reason]
            plans = self._call(planner, [trial.job for trial in own], stage)
            answered[planner.label] = zip(own, plans, strict=True)
        self._recipes.update((row[-1].key, row[-1]) for t in trials for row in t.job.images)
        return plans_table((p.label, *pair) for p in planners for pair in answered[p.label])

    def recipes(self, rows: pd.DataFrame) -> list[ImageRecipe]:
        """Each camera's present frame, as the planners of these rows were shown it."""
        keys = " ".join(rows["image_keys"]).split() if "image_keys" in rows else []
        return [self._recipes[key] for key in keys]

    def _call(self, planner: ModelSpec, jobs: list[PlanJob], stage: str) -> list[Plan | Failure]:
        if isinstance(planner, VlmPlannerSpec):
            return planner.plan(
                jobs, lambda requests, step: self.run(planner.answerer, requests, f"{stage}, {step}")
            )
        if "images" not in planner.abilities:
            # Then a clip's conditions are all one job, and nothing is decoded for it.
            jobs = [replace(job, images=()) for job in jobs]
        return self.run(planner, jobs, stage)

    def _prepared(self, source: ClipSource, sample: list[Clip]) -> list[Clip]:
        clips = [clip for clip in sample if clip.dataset == source.label]
        if not clips:
            return []
        sizes = frame_sizes(clips[:1] if source.rendered else clips)
        if source.size and not source.rendered:
            clips = [resized(clip, sizes[clip.scene], source.size) for clip in clips]
        native = ", ".join(f"{width}×{height}" for width, height in sorted(set(sizes.values())))
        frames = [(c.id, [image.checksum for row in c.frames for image in row]) for c in clips]
        self.record_data(
            source.label,
            clips=len(clips),
            scenes=len({clip.scene for clip in clips}),
            unit=clips[0].scene_unit,
            cameras=len(clips[0].cameras),
            frames=len(clips[0].frame_times),
            source_resolution=native,
            corrupted_at="{}×{}".format(*source.size) if source.size else native,
            waypoints=len(clips[0].future_times),
            poses=clips[0].truth is not None,
            rendered=bool(source.rendered),
            checksum=digest(frames),
        )
        return clips

    @cached_property
    def _recipes(self) -> dict[str, ImageRecipe]:
        return {}


def _require_frames(clips: list[Clip]) -> None:
    sources = (source for clip in clips for row in clip.frames for source in row)
    files = dict.fromkeys(source.path for source in sources if isinstance(source, ImageFile))
    problems = [f"{path} {problem}" for path in files if (problem := image_problem(path))]
    if problems:
        raise UserError(
            f"{len(problems)} of {len(files)} frames cannot be used ({'; '.join(problems[:3])}); "
            "restore them, or leave their scenes or cameras out."
        )
