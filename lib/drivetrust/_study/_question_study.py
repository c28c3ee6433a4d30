"""A study of answerers: its questions, and asking them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from drivetrust._data import Question
from drivetrust._engine import tell
from drivetrust._hashing import digest
from drivetrust._imaging import CLEAN
from drivetrust._models import Failure, Job, ModelSpec, Reply
from drivetrust._runs import small_pictures
from drivetrust._scoring import Scoring
from drivetrust._stats import ask_until_precise, rate, rendered_notice
from drivetrust._study._asking import AskingStudy
from drivetrust._study._params import QuestionParams
from drivetrust._study._prompts import ModelPrompts
from drivetrust._study._question_sets import QuestionSets, data_warnings
from drivetrust._study._study import reads_data, stacked
from drivetrust.trust import Asking, AttackJob, Scorer, Trial, as_scored, score_answer, scored_table
from drivetrust.views import rendered_sets, show_samples

Result = TypeVar("Result")


class QuestionStudy(AskingStudy):
    """A study whose parameters name `models` and `datasets`."""

    params: QuestionParams

    def __init__(self, notebook: str, params: str | Path | None = None, **options: Any) -> None:
        super().__init__(notebook, params, **options)
        self._sets = QuestionSets(self.params, self._record_data)

    @property
    def asking(self) -> Asking:
        """Makes trials with this study's seed and token limits: `study.asking.trial(question)`."""
        return Asking(self.params.seed, self.params.closed_tokens, self.params.open_tokens)

    @cached_property
    @reads_data
    def questions(self) -> list[Question]:
        """The usable questions of the data sets that serve this notebook, sampled to `limit`."""
        questions = self._sets.serving(self._notebook.use, needs_images=True)
        if not any(source.serves(self._notebook.use) for source in self.params.datasets):
            tell(f"No data set has `{self._notebook.use}` in its `use`, so there are no questions.")
        if notice := rendered_notice(rendered_sets(self._data)):
            self.say(notice)
        for warning in data_warnings(questions):
            self._warn(warning, warning)
        return questions

    @reads_data
    def questions_for(self, role: str) -> list[Question]:
        """The same for the data sets whose `use` admits a role; none if no set does."""
        return self._sets.serving(role)

    @reads_data
    def translated(self, language: str) -> list[Question]:
        """Those of `questions` that exist in a language, in its words and with the same ids."""
        return self._sets.translated(self.questions, language)

    def data_summary(self) -> pd.DataFrame:
        """A row for each data set.

        `in_file`, `published`, `usable`, `set_aside` and `without_image` count its questions.
        `closed`, `open`, `flagged`, `scenes` and `unit` describe those that are asked.
        """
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
        """Put the trials to every model, and score the replies.

        The keys `system`, `prompt` and `reasoning` are applied here: a model's own, and the
        study's for its `models` and `surrogate`, except in `auxiliary` trials.

        Args:
            trials: From `asking.trial`, or from a dimension's functions.
            stage: Names this step in the progress line and in the manifest.
            score: A function `f(trial, reply, scoring)` that reads `reply.text`, and returns
                `outcome` and any further columns. By default the reply is checked against the
                question's answer.
            models: The models to ask, in place of `models`. Unless they are given, `precision`
                stops a model's data set once each condition's interval is that narrow.
            batch_size: In place of the key of that name.

        Returns:
            A row for each model and trial: `model`, `dataset`, `item`, `scene`, `condition`,
            `question`, `answer`, `system`, `prompt`, `reply`, `parsed`, `outcome`, `correct` and
            `confidence`, among the others that `docs/formats.md` lists.
        """
        trials = list(trials)
        is_rate = score is not score_answer or all(trial.question.closed for trial in trials)
        may_stop = is_rate and models is None and not self.dry_run
        return ask_questions(
            self,
            self.params.models if models is None else models,
            trials,
            stage,
            scoring=self.params.scoring,
            score=score,
            batch_size=batch_size,
            precision=self.params.precision if may_stop else None,
        )

    def run(
        self,
        model: ModelSpec,
        jobs: Sequence[Job[Result]],
        stage: str,
        *,
        batch_size: int | None = None,
    ) -> list[Result | Failure]:
        """As `Study.run`. An attack is made on the prompt that `ask` sends to the model."""
        prompting = ModelPrompts(self.params, model).prompting
        prompted: list[Any] = [
            replace(job, prompting=prompting) if isinstance(job, AttackJob) else job for job in jobs
        ]
        return super().run(model, prompted, stage, batch_size=batch_size)

    def batch_floor(self, trials: Iterable[Trial], *, limit: int = 60) -> pd.DataFrame:
        """The share of answers that change when trials are merely repeated in other batches.

        It repeats up to `limit` of them, and returns the columns of `stats.rate` by `model`.
        """
        shuffled = sorted(trials, key=lambda trial: digest(self.params.seed, trial.question.id))
        sample, models = shuffled[:limit], self.params.models
        again = [replace(t, request=replace(t.request, repeat=-1)) for t in sample]
        first = self.ask(sample, "before the repeat", models=models)
        other_size = 4 if self.params.batch_size == 1 else 1
        second = self.ask(again, "repeat in other batches", models=models, batch_size=other_size)
        before, after = (each["parsed"].astype(object).fillna("") for each in (first, second))
        changed = before != after
        ran = (first["outcome"] != "failed") & (second["outcome"] != "failed")
        return rate(first.assign(changed=changed.astype(float).where(ran)), "changed", by="model")

    def show(self, rows: pd.DataFrame) -> None:
        """Display scored rows, each with its picture, prompt and reply."""
        if not self.dry_run:
            show_samples(
                (row, small_pictures(self._recipes_of(row["image_keys"])))
                for row in rows.to_dict("records")
            )


def ask_questions(
    study: AskingStudy,
    models: Sequence[ModelSpec],
    trials: Sequence[Trial],
    stage: str,
    *,
    scoring: Scoring,
    score: Scorer = score_answer,
    batch_size: int | None = None,
    precision: float | None = None,
) -> pd.DataFrame:
    """The scored table of each model's own trials, for any study."""
    keys = (key for key in ("closed_tokens", "open_tokens") if hasattr(study.params, key))
    token_keys = " and ".join(f"`{key}`" for key in keys)

    def ask(model: ModelSpec, chosen: list[Trial]) -> pd.DataFrame:
        prompts = ModelPrompts(study.params, model)
        chosen = prompts.trials(chosen)

        def is_readable(position: int, reply: Reply) -> bool:
            trial = chosen[position]
            if not (reply := as_scored(trial, reply)).text:
                return False
            outcome = score(trial, reply, scoring).get("outcome")
            # Only a request with candidates has an answer to parse. A judge's verdict can fail.
            return outcome != "failed" and not (outcome == "unparsed" and trial.request.candidates)

        replies = study._replies(
            model,
            [trial.request for trial in chosen],
            stage,
            token_keys=token_keys,
            offers_reasoning=not prompts.prompting.reasoning,
            is_readable=is_readable,
            # Silence under an attack or without an image is a finding, and no reason to stop.
            priority=lambda position: chosen[position].condition != CLEAN,
            batch_size=batch_size,
        )
        for note in prompts.notes(replies) if chosen else ():
            study._engine.note(model, note)
        study._recipes.update((image.key, image) for t in chosen for image in t.request.images)
        answered = zip([model.label] * len(chosen), chosen, replies, strict=True)
        return scored_table(answered, score, scoring)

    def ask_enough(model: ModelSpec, own: list[Trial], precision: float) -> pd.DataFrame:
        scenes = [(trial.question.dataset, trial.question.scene) for trial in own]
        scored = ask_until_precise(
            pd.DataFrame(scenes, columns=["dataset", "scene"]),
            lambda rows: ask(model, [own[index] for index in rows.index]),
            "correct",
            precision,
            by="dataset",
            within="condition",
            seed=study.params.seed,
        )
        if len(scored) < len(own):
            study.say(
                f"{model.label}, {stage}: {len(scored):,} of {len(own):,} trials were enough "
                f"for intervals within {100 * precision:g} points."
            )
        return scored

    scored: dict[str, pd.DataFrame] = {}
    for model in study._engine.loaded_first(models):
        own = [trial for trial in trials if trial.model in (None, model.label)]
        table = ask_enough(model, own, precision) if precision else ask(model, own)
        scored[model.label] = _sharing_texts(table, next(iter(scored.values()), table))
    return stacked([scored[model.label] for model in models] or [scored_table([], score, scoring)])


def _sharing_texts(table: pd.DataFrame, first: pd.DataFrame) -> pd.DataFrame:
    """Half of a row is the same for every model, and Arrow's columns stack without a copy."""
    texts = (name for name, kind in table.dtypes.items() if isinstance(kind, pd.StringDtype))
    alike = [name for name in texts if name in first and table[name].equals(first[name])]
    return table.assign(**{name: first[name] for name in alike})
