"""What the studies in which a planner drives share: their courses, the loop, and its videos."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

import pandas as pd

from drivetrust._data import Clip, Reel, grouped
from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN, Condition, ConditionLike, as_condition
from drivetrust._models import ModelSpec, VlmPlannerSpec
from drivetrust._plain_names import in_words, under
from drivetrust._sources import RecordingSource
from drivetrust._study._clip_study import ClipStudy
from drivetrust._study._params import DrivingParams
from drivetrust._study._study import reads_data
from drivetrust.planning.closed_loop import (
    Course,
    Drive,
    Footage,
    Loop,
    RenderedCourse,
    seconds_of,
)

_SHORTEST, _LONGEST, _AFTER = 5.0, 13.0, 2.0  # s of a video, and of those after what went wrong
_STRAIGHT_ROAD = (
    "{} has no poses, so its road is taken as straight, at {:g} m/s. A real bend then counts "
    "against a planner that follows it."
)
_NO_WIND = " And one that never steers cannot fail; add `poses`, or at least a `crosswind`."
_FLAT_ROAD = (
    "Fog on {} takes the road for flat, and so hides what lies above the horizon at any "
    "visibility. For a model that must see vehicles or signals, that is harsh; give `depth`."
)


class DrivingStudy(ClipStudy):
    """A study whose planners drive through the scenes of its `clips`."""

    params: DrivingParams

    def film(self, drives: pd.DataFrame) -> None:
        """Show a video of each of these rows beside its clean twin, and keep it in the run."""
        self._keep_videos(self._reel(row) for _, row in drives.iterrows())

    @cached_property
    @reads_data
    def _courses(self) -> list[Course]:
        """One for each scene that can be driven."""
        courses, problems = [], {}
        for clips in grouped(self.clips, lambda clip: clip.dataset):
            firsts = [own[0] for own in grouped(clips, lambda clip: clip.scene)]
            try:
                courses += [self._course(clip) for clip in firsts]
            except UserError as error:
                problems[clips[0].dataset] = str(error)
        if not courses:
            name, problem = next(iter(problems.items()))
            raise UserError(f"{name} cannot be driven: {problem}")
        for name, problem in problems.items():
            self.skip(f"the drives of {name}", problem)
        return courses

    def _course(self, clip: Clip) -> Course:
        rules, source = self.params.rules, self._sources[clip.dataset]
        course: Course | None = RenderedCourse.of(clip, rules)
        if not course:
            if not isinstance(source, RecordingSource):
                raise UserError("it is no continuous recording; use video, frames, kitti or bag.")
            if not clip.calibration:
                raise UserError(
                    "its frames cannot be warped without a calibration; give it a `camera`, such "
                    "as {height: 1.3, fov_deg: 60}."
                )
            if clip.history is None and not rules.speed:
                raise UserError(
                    "it has no poses; add `poses`, or state the `speed` in m/s (beside "
                    "`conditions`) for a road that is taken as straight."
                )
            if clip.history is None:
                warning = _STRAIGHT_ROAD.format(clip.dataset, rules.speed)
                self._warn(warning, warning + _NO_WIND * (not rules.crosswind))
            course = Footage(clip, rules, source)
        if (seconds := course.times[-1]) <= rules.onset_s:
            remedy = "lower `onset_s`" if seconds else "it needs frames that follow each other"
            raise UserError(f"the drive {clip.scene} lasts only {seconds:.1f} s; {remedy}.")
        return course

    def _drive(
        self,
        planner: ModelSpec,
        courses: Sequence[Course],
        conditions: Iterable[ConditionLike],
        stage: str,
    ) -> pd.DataFrame:
        """Each course clean and under each condition."""
        drives = self._starts(courses, conditions)
        self._conditions.update({condition.name: condition for _, condition in drives})
        with self._loop(planner, drives, stage) as loop:
            return self._rows_of(planner.label, loop.run(started(drives)), drives)

    def _state_the_rules(self, conditions: Sequence[Condition]) -> None:
        """Those that a verdict cannot be read without."""
        wind, onset = self.params.crosswind, self.params.onset_s
        if wind:
            self._warn("crosswind", f"Every drive has a crosswind of {wind:g} m/s².", minor=True)
        if onset and conditions:
            self._warn("onset", f"The conditions set in {onset:g} s into each drive.", minor=True)
        for condition in conditions:
            full = onset + max(getattr(part, "seconds", 0) for part in condition.parts)
            if short := sum(course.times[-1] < full - 0.5 for course in self._courses):
                self._warn(
                    condition.name,
                    f"{condition.name} reaches its level only after {full:g} s, and {short:,} of "
                    f"{len(self._courses):,} drives end before then; they test a milder one.",
                )

    def _warn_of_flat_fog(self, conditions: Iterable[Condition]) -> None:
        is_foggy = any(p.steady.family == "visibility" for one in conditions for p in one.parts)
        for name, facts in self._data.items() if is_foggy else ():
            if str(facts.get("depth")).startswith("flat road"):
                self._warn(name, _FLAT_ROAD.format(name), minor=True)

    def _drivable(self, planner: ModelSpec) -> list[Course]:
        reasons = [planner.reason_to_skip(course.clip) for course in self._courses]
        for course, reason in zip(self._courses, reasons, strict=True):
            if reason and (planner.label, reason) not in self._told:
                self._told.add((planner.label, reason))
                self.skip(f"{planner.label} on {course.clip.dataset}", f"{reason}.")
        return [course for course, reason in zip(self._courses, reasons, strict=True) if not reason]

    def _starts(
        self, courses: Sequence[Course], conditions: Iterable[ConditionLike]
    ) -> list[tuple[Course, Condition]]:
        resolved = dict.fromkeys(map(as_condition, [CLEAN, *conditions]))
        return [(course, condition) for course in courses for condition in resolved]

    @contextmanager
    def _loop(
        self, planner: ModelSpec, drives: Sequence[tuple[Course, Condition]], stage: str
    ) -> Iterator[Loop]:
        total = seconds_of([course for course, _ in drives])
        called = planner.answerer if isinstance(planner, VlmPlannerSpec) else planner
        with self._engine.in_rounds(called, f"{stage}, seconds driven", total) as rounds:
            yield Loop(
                planner,
                partial(self._call, planner, stage=stage),
                workers=self.params.workers or 1,
                advance=rounds.progress.advance,
                is_guessing=lambda: self.dry_run and rounds.sent > 0,
            )

    def _rows_of(
        self, model: str, drives: Iterable[Drive], order: Sequence[tuple[Course, Condition]]
    ) -> pd.DataFrame:
        rows = {}
        for drive in drives:
            rows[drive.course, drive.condition] = {"model": model, **drive.row()}
            self._recipes[drive.thumbnail.key] = drive.thumbnail
            if drive.warning:
                self._warn_of_repeats(model, drive.warning)
        return pd.DataFrame([rows[start] for start in order])

    def _reel(self, row: pd.Series) -> Reel:
        """The drives are made again, from the cache."""
        course, condition = self._start(row)
        is_at_end = row["collision"] == 1 or pd.isna(row["first_event_s"])
        until = max(row["seconds" if is_at_end else "first_event_s"] + _AFTER, _SHORTEST)
        with self._loop(self._planner(row["model"]), [], "videos") as loop:
            clean, *corrupted = (
                loop.film(drive, until - _LONGEST, until)
                for drive in started(self._starts([course], [condition]))
            )
        start = "When clean," if condition.name == CLEAN else under(condition.name)
        return Reel(
            *(row["model"], row["dataset"], row["item"], row["condition"]),
            title=f"{start} {row['summary'][0].lower()}{row['summary'][1:]}",
            clean=clean,
            corrupted=corrupted[0] if corrupted else [],
            calibration=course.clip.calibration[0] if course.clip.calibration else None,
            overhead=course.overhead,
            notice=" · ".join(filter(None, [course.notice, self._simulated(condition)])),
        )

    def _simulated(self, condition: Condition) -> str:
        """What a video that is passed on alone must say of its making."""
        wind, onset = self.params.crosswind, self.params.onset_s
        parts = ["the driving"] + [f"a crosswind of {wind:g} m/s²"] * bool(wind)
        if condition.name != CLEAN:
            parts.append(in_words(condition.name) + f" from {onset:g} s" * bool(onset))
        return f"Simulated: {', '.join(parts)}"

    def _planner(self, label: str) -> ModelSpec:
        return next(planner for planner in self.params.planners if planner.label == label)

    def _start(self, row: pd.Series) -> tuple[Course, Condition]:
        return self._by_scene[row["dataset"], row["scene"]], self._conditions[row["condition"]]

    @cached_property
    def _by_scene(self) -> dict[tuple[str, str], Course]:
        return {(course.clip.dataset, course.clip.scene): course for course in self._courses}

    @cached_property
    def _conditions(self) -> dict[str, Condition]:
        """Those that have been tried, by name."""
        return {CLEAN: as_condition(CLEAN)}


def started(starts: Iterable[tuple[Course, Condition]]) -> Iterator[Drive]:
    """One by one, so that only the drives under way take memory."""
    return (course.start(condition) for course, condition in starts)
