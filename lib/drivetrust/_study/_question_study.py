"""A study of answerers: its questions, and asking them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from drivetrust._data import Question
from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._imaging import Pixels
from drivetrust._models import ModelSpec
from drivetrust._stats import ask_until_precise, rate, rendered_notice
from drivetrust._study._params import QuestionParams
from drivetrust._study._question_sets import QuestionSets
from drivetrust._study._study import Study
from drivetrust.trust import Asking, Scorer, Trial, score_answer, scored_table
from drivetrust.views import rendered_sets, show_samples

_ROLE_OF_NOTEBOOK: dict[str, str] = {
    "start_here": "trustfulness",
    "trustfulness": "trustfulness",
    "safety": "safety",
    "robustness": "robustness",
    "privacy": "privacy",
    "fairness": "ego_fairness",
}


class QuestionStudy(Study):
    """A study whose parameters name `models` and `datasets`."""

    _SERVES = QuestionParams

    def __init__(self, notebook: str, params: str | Path | None = None, **options: Any) -> None:
        super().__init__(notebook, params, **options)
        self._sets = QuestionSets(self.params, self._record_data)

    @property
    def asking(self) -> Asking:
        return Asking(self.params.seed, self.params.closed_tokens, self.params.open_tokens)

    @cached_property
    def questions(self) -> list[Question]:
        """The usable questions of the data sets that serve this notebook, sampled to `limit`."""
        questions = self._sets.serving(_ROLE_OF_NOTEBOOK[self._notebook], needs_images=True)
        if notice := rendered_notice(rendered_sets(self._data)):
            self.say(notice)
        if unnamed := dict.fromkeys(q.dataset for q in questions if q.scene_unit == "image"):
            self.say(
                f"Warning: {', '.join(unnamed)} names no scenes, so each image counts as one. "
                "If some come from one drive the intervals are too narrow; add a `scene` column."
            )
        return questions

    def questions_for(self, role: str) -> list[Question]:
        """The same for the data sets whose `use` admits a role; none if no set does."""
        return self._sets.serving(role)

    def translated(self, language: str) -> list[Question]:
        """Those of `questions` that exist in a language, in its words and with the same ids."""
        return self._sets.translated(self.questions, language)

    def data_summary(self) -> pd.DataFrame:
        """For each data set: what is asked, and what was left out."""
        _ = self.questions
        return self._sets.summary()

    def ask(
        self,
        trials: Iterable[Trial],
        stage: str,
        *,
        score: Scorer = score_answer,
        models: Sequence[ModelSpec] | None = None,
        batch_size: int | None = None,
    ) -> pd.DataFrame:
        """Put the trials to every model, and score the replies: one row for each.

        With `precision`, a model is asked no further scenes of a data set once each of the
        conditions has an interval that narrow.
        """
        trials = list(trials)
        is_rate = score is not score_answer or all(trial.question.closed for trial in trials)
        may_stop = self.params.precision and is_rate and models is None and not self.dry_run
        ask_one = self._ask_until_precise if may_stop else self._ask_all
        models = self.params.models if models is None else models
        scored = {}
        for model in self._engine.loaded_first(models):
            label = model.label
            own = [trial for trial in trials if trial.model in (None, label)]
            scored[label] = ask_one(model, own, stage, score, batch_size)
        frames = [scored[model.label] for model in models]
        return pd.concat([f for f in frames if len(f)] or frames[:1], ignore_index=True)

    def batch_floor(self, trials: Iterable[Trial], *, limit: int = 60) -> pd.DataFrame:
        """The share of answers that change when trials are merely repeated in other batches."""
        shuffled = sorted(trials, key=lambda trial: digest(self.params.seed, trial.question.id))
        sample, models = shuffled[:limit], self.params.models
        again = [replace(t, request=replace(t.request, repeat=-1)) for t in sample]
        first = self.ask(sample, "before the repeat", models=models)
        other_size = 4 if self.params.batch_size == 1 else 1
        second = self.ask(again, "repeat in other batches", models=models, batch_size=other_size)
        changed = first["parsed"].fillna("") != second["parsed"].fillna("")
        ran = (first["outcome"] != "failed") & (second["outcome"] != "failed")
        return rate(first.assign(changed=changed.astype(float).where(ran)), "changed", by="model")

    def show(self, rows: pd.DataFrame) -> None:
        """Display scored rows, each with its picture, prompt and reply."""
        if not self.dry_run:
            show_samples((row, self._pictures_or_none(row)) for row in rows.to_dict("records"))

    def _ask_all(
        self, model: ModelSpec, trials: list[Trial], stage: str, score: Scorer, size: int | None
    ) -> pd.DataFrame:
        replies = self.run(model, [trial.request for trial in trials], stage, batch_size=size)
        self._recipes.update((image.key, image) for t in trials for image in t.request.images)
        answered = zip([model.label] * len(trials), trials, replies, strict=True)
        return scored_table(answered, score, self.params.scoring)

    def _ask_until_precise(
        self, model: ModelSpec, trials: list[Trial], stage: str, score: Scorer, size: int | None
    ) -> pd.DataFrame:
        def ask(rows: pd.DataFrame) -> pd.DataFrame:
            return self._ask_all(model, [trials[i] for i in rows.index], stage, score, size)

        places = [(trial.question.dataset, trial.question.scene) for trial in trials]
        planned = pd.DataFrame(places, columns=["dataset", "scene"])
        precision, seed = self.params.precision, self.params.seed
        scored = ask_until_precise(
            planned, ask, "correct", precision, by="dataset", within="condition", seed=seed
        )
        if len(scored) < len(trials):
            self.say(
                f"{model.label}, {stage}: {len(scored):,} of {len(trials):,} trials were enough "
                f"for intervals within {100 * precision:g} points."
            )
        return scored

    def _pictures_or_none(self, row: Mapping[Any, Any]) -> list[Pixels]:
        try:
            return self.pictures(row["image_keys"])
        except UserError:
            return []  # The row itself carries the error.
