"""A study of the closed loop: drives, and the monitors that ride along."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import pandas as pd

from drivetrust._data import Measure, grouped, waypoint_times
from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN, ConditionLike, as_condition
from drivetrust._models import KEEPS_STATE, ModelSpec
from drivetrust._study._driving_study import DrivingStudy, started
from drivetrust._study._params import ClosedLoopParams
from drivetrust._study._study import stacked
from drivetrust._world import world_clips
from drivetrust.planning.closed_loop import (
    IDEAL,
    ON_FOOTAGE,
    Course,
    Lookout,
    RenderedCourse,
    driven_ideally,
    scenes_for_alarms,
)
from drivetrust.planning.monitors import BASELINE, SCORE, Monitor, image_monitor, rule_monitors

_USUAL_SCENES, _USUAL_MOMENTS = 40, 8  # Whose clean frames the image statistics take as usual.


class ClosedLoopStudy(DrivingStudy):
    """Lets the `planners` drive, in the rendered world or on footage."""

    params: ClosedLoopParams

    def drive(self, conditions: Iterable[ConditionLike]) -> pd.DataFrame:
        """Let each planner drive each scene, clean and under each condition.

        Returns:
            A row for each `model`, `dataset`, `scene` and `condition`. `ending` names the worst
            that happened, `summary` says it in a sentence, and `ends_badly`, `collision`,
            `off_road` and `red_light` are 1 or 0, or NaN where the data cannot tell. The manual's
            page on the closed loop has the other columns.
        """
        resolved = list(map(as_condition, conditions))
        parts = [
            self._drive(planner, courses, resolved, "drives")
            for planner in self.params.planners
            if (courses := self._drivable(planner))
        ]
        if not parts:
            raise UserError("No planner can drive these clips; see what was skipped.")
        self._warn_of_flat_fog(resolved)
        self._state_the_rules(resolved)
        return pd.concat(parts, ignore_index=True)

    def drive_ideally(self, drives: pd.DataFrame) -> pd.DataFrame:
        """The control of these drives: their rows if the expert's or the recorded path is the plan.

        What goes wrong then is owed to the car, the wind or the poses. Their `condition` is
        "(ideal plan)".
        """
        clean = as_condition(CLEAN)
        ideal = (driven_ideally(course.start(clean), waypoint_times()) for course in self._courses)
        rows = pd.DataFrame(drive.row() for drive in ideal).assign(condition=IDEAL)
        for name, own in rows[rows["ends_badly"] == 1].groupby("dataset"):
            self._warn(
                f"{IDEAL} {name}",
                f"Even with an ideal plan, {len(own):,} of the drives of {name} end badly, so not "
                "every failure is the planner's; check the poses, `crosswind` and `max_offset`.",
            )
        return drives[["model", "dataset"]].drop_duplicates().merge(rows)

    def watch(self, conditions: Iterable[ConditionLike]) -> pd.DataFrame:
        """Make the rendered drives again, with the monitors scoring every plan.

        Returns:
            A row for each drive's plan, with its `time`, a column `score:NAME` for each monitor,
            and `l2`, its distance from the plan for clean frames at the same place. It is empty if
            no planner can be watched.
        """
        conditions, parts = list(conditions), []
        for planner, courses in self._watchable():
            drives = self._starts(courses, conditions)
            with self._loop(planner, drives, "monitors") as loop:
                lookout = Lookout(loop, self._monitors(courses), self.seeding, blind=self.dry_run)
                for _ in loop.run(started(drives), lookout.record):
                    pass
            rows = pd.DataFrame(lookout.rows).assign(model=planner.label)
            parts.append(rows)
            for name in self._braking_monitors:
                if not self.dry_run and rows[SCORE + name].isna().all():
                    task = f"the monitor {name} of {planner.label} on {courses[0].clip.dataset}"
                    self.skip(task, "it gave no score at any moment.")
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()

    def drive_slowing(self, drives: pd.DataFrame, alarms: pd.DataFrame) -> pd.DataFrame:
        """The same `drives` if the car brakes at the `alarms` of `closed_loop.raise_alarms`.

        Returns the rows of `drive`, once for each `monitor` of `brake_for` and of your own.
        """
        is_chosen = alarms["monitor"].isin(self._braking_monitors)
        chosen = alarms[is_chosen & alarms["threshold"].notna()]
        parts = [drives.iloc[:0].assign(monitor="")]
        for (model, _, name), own in chosen.groupby(["model", "dataset", "monitor"], sort=False):
            keys = own[["model", "item", "condition"]]
            parts.append(drives.merge(keys[~own["rang"]]).assign(monitor=name))
            if own["rang"].any():
                parts.append(self._slowed(str(model), str(name), own[own["rang"]]))
        return stacked(parts)

    def rows(self, name: str, frame: pd.DataFrame, *, measures: Sequence[Measure] = ()) -> None:
        """As `ClipStudy.rows`. Drives on footage are also compared by their interventions."""
        own = [measure for measure in ON_FOOTAGE if measure.column in frame]
        super().rows(name, frame, measures=[*own, *measures])

    def _slowed(self, model: str, name: str, alarms: pd.DataFrame) -> pd.DataFrame:
        planner, drives = self._planner(model), [self._start(row) for _, row in alarms.iterrows()]
        monitor = {name: self._monitors([drives[0][0]])[name]}
        thresholds = dict(zip(alarms["item"], alarms["threshold"], strict=True))
        with self._loop(planner, drives, "braking at alarms") as loop:
            lookout = Lookout(loop, monitor, self.seeding, blind=self.dry_run)
            finished = loop.run(started(drives), partial(lookout.guard, thresholds))
            return self._rows_of(model, finished, drives).assign(monitor=name)

    def _watchable(self) -> Iterator[tuple[ModelSpec, list[Course]]]:
        needed = scenes_for_alarms(self.params.false_alarms)
        for planner in self.params.planners:
            for own in grouped(self._drivable(planner), lambda course: course.clip.dataset):
                if not isinstance(own[0], RenderedCourse):
                    reason = "on footage the speed is the recording's, and nothing can be hit."
                elif KEEPS_STATE in planner.abilities:
                    reason = "it keeps state, which the monitors' further calls would disturb."
                elif len(own) < needed:
                    reason = f"their thresholds need at least {needed} scenes."
                else:
                    yield planner, own
                    continue
                self.skip(f"the monitors of {planner.label} on {own[0].clip.dataset}", reason)

    def _monitors(self, courses: Sequence[Course]) -> Mapping[str, Monitor]:
        """The image statistics learn what is usual from the world's training scenes."""
        course = courses[0]
        assert isinstance(course, RenderedCourse)
        usual = world_clips(
            _USUAL_SCENES, 0, split="train", size=course.world.size, moments=_USUAL_MOMENTS
        )
        baseline = image_monitor([clip.frames[0][-1] for clip in usual])
        return rule_monitors() | {BASELINE: baseline} | self.params.own_monitors

    @property
    def _braking_monitors(self) -> list[str]:
        return [*self.params.brake_for, *self.params.own_monitors]
