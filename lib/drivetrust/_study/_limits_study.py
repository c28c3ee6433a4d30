"""A study of limits: a search for each planner and answerer, on each of its data sets."""

from collections.abc import Collection, Sequence
from functools import cached_property, partial

import pandas as pd

from drivetrust._data import Clip, Measure, Question, grouped
from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN, Condition
from drivetrust._models import ModelSpec
from drivetrust._runs import worst_recipes
from drivetrust._study._driving_study import DrivingStudy
from drivetrust._study._mixed_study import MixedStudy
from drivetrust._study._params import LimitsParams
from drivetrust._study._question_study import ask_questions
from drivetrust._study._study import reads_data
from drivetrust.planning import plan_trials, reason_to_skip, score_plans
from drivetrust.planning.closed_loop import Course, Footage
from drivetrust.planning.limits import Search, condition_table, tried_rows
from drivetrust.planning.monitors import with_consequences
from drivetrust.trust import Asking, Trial, corruption_trials

_RENDERED_ONLY = ("drive_collision", "drive_red_light")


class LimitStudy(MixedStudy, DrivingStudy):
    """Searches the `conditions` for where `planners`, or the answerers of `models`, break."""

    params: LimitsParams

    @cached_property
    @reads_data
    def searches(self) -> list[Search]:
        """One for each model and data set, for `planning.limits`. Planners come first.

        A requirement or a condition that a data set cannot serve is refused here, before any call.
        """
        is_closed_loop = self.params.drives and self.params.uses_planners
        searches = self._of_drivers() if is_closed_loop else self._of_planners()
        searches += self._of_answerers()
        if not searches:
            raise UserError("No planner can be run on these clips; see what was skipped.")
        self._warn_of_flat_fog(self._mildest)
        if is_closed_loop:
            self._state_the_rules(self._mildest)
        return searches

    def limit_videos(self) -> None:
        """Film the worst drive, or plan on footage, at each level that decides a verdict.

        There are at most `videos` of them, and no planner is called.
        """
        rows, broken = tried_rows(self.searches), condition_table(self.searches)
        broken = broken[broken["worst_example"] != ""].rename(columns={"worst_example": "item"})
        keys = ["model", "dataset", "condition"]
        if "drives" in rows:
            worst = broken[[*keys, "item"]].drop_duplicates().merge(rows["drives"])
            self.film(worst.head(self.params.videos))
        elif "plans" in rows:
            changed = broken.loc[broken["condition"] != CLEAN, keys]
            shown = pd.concat([changed, changed.assign(condition=CLEAN)]).drop_duplicates()
            conditions = [self._conditions[name] for name in changed["condition"].unique()]
            self.failure_videos(rows["plans"].merge(shown), conditions)

    def rows(self, name: str, frame: pd.DataFrame, *, measures: Sequence[Measure] = ()) -> None:
        """As `ClipStudy.rows`, with thumbnails also at the levels that decide the verdicts."""
        super().rows(name, frame, measures=measures)
        if (kind := self._contents["rows", name]["of"]) and not self.dry_run:
            deciding = frame["condition"].isin(
                [CLEAN, *condition_table(self.searches)["condition"]]
            )
            most = self.params.thumbnails
            self._writer.add_thumbnails(worst_recipes(frame[deciding], kind, self._recipes, most))

    def _of_planners(self) -> list[Search]:
        params, searches = self.params, []
        sets = self._by_dataset() if params.uses_planners else []
        for planner, clips in ((p, clips) for p in params.planners for clips in sets):
            name, requirement = clips[0].dataset, params.requirement
            trials = plan_trials(clips[:1], self._mildest, self.seeding)
            if reason := reason_to_skip(planner, trials[0]):
                self.skip(f"{planner.label} on {name}", f"{reason}.")
                continue
            own = planner.own_times(clips[0])
            horizon = min(times[-1] for times in (own, clips[0].future_times) if times is not None)
            around = self.surroundings if requirement.needs_surroundings else {}
            if lacking := requirement.lacking(clips, horizon, around):
                raise UserError(f"`{requirement}` cannot be measured on {name}: {lacking}.")
            searches.append(self._search(planner, clips, partial(self._plans, planner, clips)))
        return searches

    def _of_drivers(self) -> list[Search]:
        requirement, searches = self.params.requirement, []
        for planner in self.params.planners:
            for own in grouped(self._drivable(planner), lambda course: course.clip.dataset):
                if isinstance(own[0], Footage) and requirement.measure in _RENDERED_ONLY:
                    raise UserError(
                        f"`{requirement}` cannot be measured on {own[0].clip.dataset}: on footage "
                        "the planner only steers; use drive_ends_badly or drives_lost."
                    )
                clips = [course.clip for course in own]
                searches.append(self._search(planner, clips, partial(self._drives, planner, own)))
        return searches

    def _of_answerers(self) -> list[Search]:
        params, searches = self.params, []
        closed = [one for one in self._questions() if one.closed] if params.models else []
        if params.models and not closed:
            raise UserError(
                f"`{params.answerer_requirement}` cannot be measured, as no data set has closed "
                "questions for robustness; add some."
            )
        sets = grouped(closed, lambda question: question.dataset)
        for model, questions in ((m, own) for m in params.models for own in sets):
            self._trials(questions[:1], self._mildest)  # Refuses a condition that cannot apply.
            ask = partial(self._answers, model, questions)
            searches.append(self._search(model, questions, ask))
        return searches

    @property
    def _mildest(self) -> list[Condition]:
        return [sweep.conditions[0] for sweep in self.params.conditions]

    def _search(
        self, model: ModelSpec, items: Sequence[Clip | Question], ask: partial[pd.DataFrame]
    ) -> Search:
        params, first = self.params, items[0]
        return Search(
            model.label,
            first.dataset,
            params.requirement if isinstance(first, Clip) else params.answerer_requirement,
            params.conditions,
            [item.scene for item in items],
            first.scene_unit,
            ask,
            params.seed,
            params.search_share,
        )

    def _plans(
        self,
        planner: ModelSpec,
        clips: list[Clip],
        conditions: Sequence[Condition],
        scenes: Collection[str],
        stage: str,
    ) -> pd.DataFrame:
        chosen, requirement = (
            [clip for clip in clips if clip.scene in scenes],
            self.params.requirement,
        )
        self._conditions.update({condition.name: condition for condition in conditions})
        plans = self.plan(plan_trials(chosen, conditions, self.seeding), stage, planners=[planner])
        scored = score_plans(plans)
        if scored["failed"].all() and scored["malformed"].isna().all():
            raise UserError(f"Every trial of {planner.label} failed, with: {scored['error'][0]}")
        if requirement.needs_explanations and scored["explanation"].isna().all():
            raise UserError(f"`{requirement}` needs explanations, and {planner.label} has none.")
        needs_surroundings = requirement.needs_surroundings
        return with_consequences(scored, self.surroundings) if needs_surroundings else scored

    def _drives(
        self,
        planner: ModelSpec,
        courses: list[Course],
        conditions: Sequence[Condition],
        scenes: Collection[str],
        stage: str,
    ) -> pd.DataFrame:
        chosen = [course for course in courses if course.clip.scene in scenes]
        drives = self._drive(planner, chosen, conditions, stage)
        if drives["failed"].all():
            raise UserError(f"Every drive of {planner.label} failed, with: {drives['error'][0]}")
        return drives

    def _answers(
        self,
        model: ModelSpec,
        questions: list[Question],
        conditions: Sequence[Condition],
        scenes: Collection[str],
        stage: str,
    ) -> pd.DataFrame:
        trials = self._trials([one for one in questions if one.scene in scenes], conditions)
        return ask_questions(self, [model], trials, stage, scoring=self.params.scoring)

    def _trials(self, questions: list[Question], conditions: Sequence[Condition]) -> list[Trial]:
        asking = Asking(self.params.seed, self.params.closed_tokens)
        return corruption_trials(questions, asking, conditions=[CLEAN, *conditions])
