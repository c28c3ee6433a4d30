"""A study of answerers: its questions, and asking them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust.batch._datasets import LoadedQuestions, QuestionSource, Role
from drivetrust.batch._study import Study
from drivetrust.data._question import Question
from drivetrust.data._selection import require_images, sample_questions
from drivetrust.imaging._recipes import ImageRecipe, Pixels
from drivetrust.models._jobs import ModelSpec
from drivetrust.stats import ask_until_precise, detectable_effect, rate
from drivetrust.trust._trials import Asking, Scorer, Trial, score_answer, scored_table
from drivetrust.views._samples import show_samples
from drivetrust.views._style import add_caption

_COUNTS = ("in_file", "published", "usable", "set_aside", "without_image")
_ROLE_OF_NOTEBOOK: dict[str, Role] = {
    "start_here": "trustfulness",
    "trustfulness": "trustfulness",
    "safety": "safety",
    "robustness": "robustness",
    "privacy": "privacy",
    "fairness": "ego_fairness",
}


class QuestionStudy(Study):
    """A study whose parameters name `models` and `datasets`."""

    def __init__(self, notebook: str, params: str | Path | None = None, **options: Any) -> None:
        super().__init__(notebook, params, **options)
        self._loaded: dict[str, LoadedQuestions] = {}
        self._used: dict[str, list[Question]] = {}
        self._recipes: dict[str, ImageRecipe] = {}

    @property
    def asking(self) -> Asking:
        return Asking(self.params.seed, self.params.closed_tokens, self.params.open_tokens)

    @cached_property
    def questions(self) -> list[Question]:
        """The usable questions of the data sets that serve this notebook, sampled to `limit`."""
        questions = self.questions_for(_ROLE_OF_NOTEBOOK.get(self.notebook))
        if rendered := self._rendered():
            self.say(rendered)
        if unnamed := dict.fromkeys(q.dataset for q in questions if q.scene_unit == "image"):
            self.say(
                f"Warning: {', '.join(unnamed)} names no scenes, so each image counts as one. "
                "If some come from one drive the intervals are too narrow; add a `scene` column."
            )
        return questions

    def questions_for(self, role: Role | None) -> list[Question]:
        """The same for the data sets whose `use` admits a role; none if no set does."""
        loaded = {s.label: self._read(s) for s in self.params.datasets if s.serves(role)}
        usable = [question for found in loaded.values() for question in found.questions]
        questions, without_image = self._select(usable)
        if usable and not questions and role == _ROLE_OF_NOTEBOOK.get(self.notebook):
            raise UserError(
                "No question has a readable image; point `images` at the folder that the "
                "question file's paths start from."
            )
        missing = Counter(question.dataset for question in without_image)
        for name, found in loaded.items():
            used = self._used[name] = [q for q in questions if q.dataset == name]
            self._record_data(
                name,
                **found.record,
                usable=len(found.questions),
                set_aside=found.set_aside,
                without_image=missing[name],
                detectable=_detectable(used),
                checksum=digest([(q.id, [image.checksum for image in q.images]) for q in used]),
            )
        return questions

    def translated(self, language: str) -> list[Question]:
        """Those of `questions` that exist in a language, in its words and with the same ids."""
        others: dict[str, Question] = {}
        for source in self.params.datasets:
            if any(question.dataset == source.label for question in self.questions):
                others |= source.translate(self._read(source).questions, language, self.params.seed)
        return [others[question.id] for question in self.questions if question.id in others]

    def _select(self, questions: Sequence[Question]) -> tuple[list[Question], list[Question]]:
        """Apply `missing_images` and `limit`: the questions to ask, and those without an image."""
        params = self.params
        if params.missing_images == "skip":
            present, _ = require_images(questions, "skip")
            kept = {question.id for question in present}
            absent = [question for question in questions if question.id not in kept]
            return sample_questions(present, params.limit, params.seed), absent
        sample = sample_questions(questions, params.limit, params.seed)
        return require_images(sample, "error")[0], []

    def data_summary(self) -> pd.DataFrame:
        """For each data set: what is asked, and what was left out."""
        _ = self.questions
        rows = []
        for name, used in self._used.items():
            record = self._data[name]
            closed = sum(question.closed for question in used)
            rows.append(
                {
                    "dataset": name,
                    **{key: record.get(key) for key in _COUNTS},
                    "closed": closed,
                    "open": len(used) - closed,
                    "flagged": sum(bool(question.flags) for question in used),
                    "scenes": len({question.scene for question in used}),
                    "unit": ", ".join(sorted({question.scene_unit for question in used})),
                }
            )
        return pd.DataFrame(rows)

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

    def batch_floor(self, trials: Iterable[Trial], most: int = 60) -> pd.DataFrame:
        """The share of answers that change when trials are merely repeated in other batches."""
        shuffled = sorted(trials, key=lambda trial: digest(self.params.seed, trial.question.id))
        sample, models = shuffled[:most], self.params.models
        again = [replace(t, request=replace(t.request, repeat=-1)) for t in sample]
        first = self.ask(sample, "batching floor", models=models)
        other_size = 4 if self.params.batch_size == 1 else 1
        second = self.ask(again, "batching floor, repeat", models=models, batch_size=other_size)
        changed = first["parsed"].fillna("") != second["parsed"].fillna("")
        ran = (first["outcome"] != "failed") & (second["outcome"] != "failed")
        return rate(first.assign(changed=changed.astype(float).where(ran)), "changed", "model")

    def show(self, rows: pd.DataFrame) -> None:
        """Display scored rows, each with its picture, prompt and reply."""
        if not self.dry_run:
            show_samples((row, self._pictures_or_none(row)) for row in rows.to_dict("records"))

    def rows(self, name: str, frame: pd.DataFrame) -> None:
        """Keep a scored table, with thumbnails of its failures first and then of the rest."""
        super().rows(name, frame)
        if "image_keys" in frame:
            shown, is_right = frame["image_keys"], frame["outcome"] == "correct"
            ordered = pd.concat([shown[~is_right], shown[is_right]]).dropna()
            keys = dict.fromkeys(" ".join(ordered.unique()).split())
            wanted = islice((key for key in keys if key in self._recipes), self.params.thumbnails)
            self._keep_thumbnails(self._recipes[key] for key in wanted)

    def figure(self, name: str, figure: Figure) -> None:
        """Show and keep a figure, whose caption then says which data sets are rendered."""
        if rendered := self._rendered():
            add_caption(figure, f"{figure.get_supxlabel()}\n{rendered}".strip())
        super().figure(name, figure)

    def pictures(self, image_keys: str) -> list[Pixels]:
        """The pixels that a scored row's model was shown."""
        return [self._recipes[key].render() for key in image_keys.split()]

    def _rendered(self) -> str:
        names = [s.label for s in self.params.datasets if s.rendered and s.label in self._used]
        return (
            f"Data set {', '.join(map(repr, names))}: rendered scenes, not real roads."
            if names
            else ""
        )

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

    def _read(self, source: QuestionSource) -> LoadedQuestions:
        if source.label not in self._loaded:
            if problems := source.problems():
                raise UserError(problems[0])
            self._loaded[source.label] = source.read(self.params.seed)
        return self._loaded[source.label]


def _detectable(questions: Sequence[Question]) -> float | None:
    effect = detectable_effect(Counter(q.scene for q in questions if q.closed).values())
    return None if math.isnan(effect) else effect
