"""Trials as one planner takes them: at its own waypoints and, if it keeps state, in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate

from drivetrust._data import Clip
from drivetrust._hashing import digest
from drivetrust._models import KEEPS_STATE, ClipContext, ModelSpec, PlanJob, ReplayJob
from drivetrust.planning._horizons import path_at
from drivetrust.planning._trials import PlanTrial, Treatment

Steps = Callable[[Clip], Sequence[Clip]]
"""Gives the moments of a clip's drive in order, with the clip among them."""


class Adapter:
    """Adapts trials to a planner. It keeps the drives that it has read, so keep it for a study."""

    def __init__(self, planner: ModelSpec, steps: Steps) -> None:
        self._planner, self._steps = planner, steps
        self._clips: dict[Clip, tuple[Clip, ClipContext]] = {}
        self._places: dict[str, tuple[_Drive, int]] = {}

    def __call__(self, trial: PlanTrial) -> tuple[PlanTrial, PlanJob | ReplayJob]:
        """The trial as its row will describe it, and the job that answers it."""
        planner, clip, job = self._planner, trial.clip, trial.job
        if planner.own_times(clip) is not None:
            if clip not in self._clips:
                self._clips[clip] = _at_own_times(clip, planner)
            clip, setting = self._clips[clip]
            job = replace(job, setting=setting)
        if KEEPS_STATE in planner.abilities:
            assert trial.treatment
            drive, position = self._place(trial.clip)
            replayed = ReplayJob(_Replay(drive, trial.treatment, planner.wheelbase_m), position)
            return replace(trial, clip=clip, job=replayed.call), replayed
        if planner.wheelbase_m:
            job = replace(job, wheelbase=planner.wheelbase_m)
        return trial if job is trial.job else replace(trial, clip=clip, job=job), job

    def _place(self, clip: Clip) -> tuple["_Drive", int]:
        if clip.id not in self._places:
            clips = list(self._steps(clip))
            drive = _Drive(clips, [_at_own_times(step, self._planner)[1] for step in clips])
            self._places |= {step.id: (drive, position) for position, step in enumerate(clips)}
        return self._places[clip.id]


@dataclass(frozen=True, eq=False)
class _Drive:
    clips: list[Clip]
    settings: list[ClipContext]
    keys_by_treatment: dict[Treatment, list[str]] = field(default_factory=dict)

    @cached_property
    def keys(self) -> list[str]:
        """For each moment, a digest of it and of all before it. Ids count, as seeds follow them."""
        moments = (
            digest(clip.id, setting.key, [frame.checksum for row in clip.frames for frame in row])
            for clip, setting in zip(self.clips, self.settings, strict=True)
        )
        return list(accumulate(moments, digest))


@dataclass(frozen=True)
class _Replay:
    drive: _Drive
    treatment: Treatment
    wheelbase: float | None

    def call(self, position: int) -> PlanJob:
        clips = self.drive.clips
        job = self.treatment.job(clips[position], self.drive.settings[position], clips[0].id)
        return replace(job, wheelbase=self.wheelbase)

    def drive_key(self, position: int) -> str:
        drive, treatment = self.drive, self.treatment
        parts = [
            *treatment.condition.parts,
            *(treatment.defence.parts if treatment.defence else ()),
        ]
        if not any(part.bind or part.steady is not part for part in parts):
            return drive.keys[position]
        # These read each frame's depth, past or time, which the last call alone does not tell.
        if treatment not in drive.keys_by_treatment:
            calls = (self.call(at).key(samples=False) for at in range(len(drive.clips)))
            start = digest([part.fingerprint for part in parts])
            chain = accumulate(map(digest, drive.keys, calls), digest, initial=start)
            drive.keys_by_treatment[treatment] = list(chain)[1:]
        return drive.keys_by_treatment[treatment][position]


def _at_own_times(clip: Clip, planner: ModelSpec) -> tuple[Clip, ClipContext]:
    """The planner is asked for all its waypoints, and scored on those that the truth covers."""
    times = planner.own_times(clip)
    if times is None:
        return clip, ClipContext.of(clip)
    asked = replace(clip, future_times=times)
    if clip.truth is None:
        return asked, ClipContext.of(asked)
    scored = times[times <= clip.future_times[-1] + 1e-6]
    truth = path_at(clip.truth, clip.future_times, scored)
    return replace(clip, future_times=scored, truth=truth), ClipContext.of(asked)
