"""Asks one sample of a finished run again: exactly as it was asked, or with a change."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

from PIL import Image

from drivetrust._data import Clip, Question, meaning, split_options
from drivetrust._engine import same_model
from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN, Condition, Grid, ImageRecipe, as_condition
from drivetrust._inputs import InputsChangedError
from drivetrust._models import ANSWERERS, KEEPS_STATE, PLANNERS, PROMPT_KEYS, ModelSpec, parse_model
from drivetrust._runs import Run, Sample, built_in_corruption, plan_outcomes
from drivetrust._study._clip_study import ClipStudy
from drivetrust._study._names import present_record
from drivetrust._study._question_study import QuestionStudy
from drivetrust._study._run_pictures import RunPictures, as_list, moved
from drivetrust.planning import (
    L2_THRESHOLD,
    reference_variant,
    score_plans,
    storable_plans,
    trial_of_variant,
    undefended,
)
from drivetrust.views import Answered, Change

_FOR_QUESTIONS = ("seed", "scoring", "closed_tokens", "open_tokens")
_FOR_CLIPS = ("seed", "clips", "limit", "paper_seed")
_STUDY = "what if"
_SEEDS = ("text_seed", "trajectory_seed")


class Replay:
    """Finds a run's models again from its manifest.

    It loads no model until it is asked, and holds one at a time.
    """

    def __init__(self, run: Run, pictures: RunPictures, models: Sequence[Any] = ()) -> None:
        self._run, self._pictures, self._models = run, pictures, list(models)
        self._study: tuple[tuple[str, str], Any] | None = None
        self._sequences: dict[str, list[Clip]] = {}

    def ask_again(self, sample: Sample, clean: Sample | None, change: Change) -> Answered:
        try:
            return self._ask(sample, clean, change)
        except InputsChangedError:
            self._study = None  # A study keeps to one version of its model, and a new one need not.
            return self._ask(sample, clean, change)

    def _ask(self, sample: Sample, clean: Sample | None, change: Change) -> Answered:
        study = self._study_of(sample)
        if sample["is_clip"]:
            rows, [model] = self._plans(study, sample, change), study.params.planners
        else:
            rows, [model] = self._answers(study, sample, clean, change), study.params.models
        pictures = {
            key: Image.fromarray(pixels)
            for row in rows
            for key, pixels in zip(
                row["image_keys"].split(), study.pictures(row["image_keys"]), strict=True
            )
        }
        shared = {"dimension": _STUDY, "is_clip": sample["is_clip"]}
        *reference, asked = (
            {**row, **shared, "task": row["variant"] if sample["is_clip"] else ""} for row in rows
        )
        cautions = _departures(asked, sample, change)
        recorded = self._run.manifest["models"].get(model.label, {})
        # The run itself may have changed an object's attributes, as its first reset() does.
        was = filter(None, map(recorded.get, ("identity", "identity_after")))
        records = [recorded | {"identity": identity} for identity in was]
        if records and not any(map(partial(same_model, present_record(model)), records)):
            cautions.append(f"{model.label} has changed since the run.")
        return Answered(asked, next(iter(reference), None), pictures, " ".join(cautions))

    def _answers(
        self, study: QuestionStudy, sample: Sample, clean: Sample | None, change: Change
    ) -> list[Sample]:
        """The rows for the clean pictures, where they differ, and for the chosen ones."""
        question, asking = self._question(sample, clean), study.asking
        prompt = sample["prompt"] if change.prompt is None else change.prompt
        ask = partial(asking.trial, question, prompt=prompt)
        if isinstance(change.pixels, str):
            chosen = ask(change.pixels, corruption=change.pixels)
        else:
            shown = change.pixels or sample
            chosen = ask(
                shown["condition"], images=self._pictures.of_question(shown, question, asking)
            )
        trials = [chosen] if chosen.request.group == ask().request.group else [ask(), chosen]
        settings = json.loads(sample[meaning.REQUEST])
        settings["candidates"] = tuple(settings.get("candidates", chosen.request.candidates))
        trials = [replace(trial, request=replace(trial.request, **settings)) for trial in trials]
        return [_read_like(sample, row) for row in study.ask(trials, _STUDY).to_dict("records")]

    def _question(self, sample: Sample, clean: Sample | None) -> Question:
        sources = self._pictures.originals(clean or sample)
        if sources is None:
            raise moved(sample)
        stem, options, _ = split_options(sample["question"])
        is_choice = sample["kind"] == "choice"
        return Question(
            id=sample["item"],
            dataset=sample["dataset"],
            kind=sample["kind"],
            text=sample["question"],
            stem=stem if is_choice else sample["question"],
            options=options if is_choice else {},
            answer=sample["answer"],
            images=tuple(sources),
            scene=sample["scene"],
            scene_unit=sample["scene_unit"],
        )

    def _plans(self, study: ClipStudy, sample: Sample, change: Change) -> list[Sample]:
        """The rows of the plan that it is compared with, if that is another, and of the plan."""
        clip, others = self._clip(study, sample)
        find = partial(self._pictures.condition, sample)

        def frames_of(row: Sample) -> Grid | Condition:
            # A planner with state needs the condition itself, for the frames before these.
            if not row.get("recipes") or KEEPS_STATE in study.params.planners[0].abilities:
                return find(row["condition"])
            return undefended(self._pictures.of_plan(row, clip, others), row["task"])

        pixels: Grid | Condition
        if isinstance(change.pixels, str):
            name, pixels = change.pixels, as_condition(change.pixels)
            own = built_in_corruption(sample)
            if own and own.family == pixels.family and isinstance(was := frames_of(sample), tuple):
                pixels = _at_severity(was, pixels)
        else:
            name, pixels = (
                (change.pixels or sample)["condition"],
                frames_of(change.pixels or sample),
            )
        variant = change.variant or sample["task"]
        is_own_clean = (name, variant) == (CLEAN, sample["task"]) and sample["condition"] == CLEAN
        against = sample[meaning.REFERENCE] if is_own_clean else reference_variant(variant)
        forms = {(CLEAN, against or variant): as_condition(CLEAN), (name, variant): pixels}
        trials = [
            trial_of_variant(clip, *form, shown, study.seeding, find)
            for form, shown in forms.items()
        ]
        plans = study.plan(trials, _STUDY)
        if len(plans) < len(trials):
            raise UserError(
                f"{sample['model']} cannot be given {name} as {variant}; choose another."
            )
        scored = score_plans(
            plans, l2_threshold=self._params(sample).get("l2_threshold", L2_THRESHOLD)
        )
        rows = storable_plans(scored).assign(outcome=plan_outcomes(scored)).to_dict("records")
        view = {name: sample.get(name) for name in ("cameras", "projections")}
        return [row | view for row in rows]

    def _clip(self, study: ClipStudy, sample: Sample) -> tuple[Clip, list[Clip]]:
        """The sample's clip, and those of the sequences that the run drove through."""
        notebook, params = sample["dimension"], self._params(sample)
        if notebook not in self._sequences:
            moments = params.get("moments", 1)
            sources = [each for each in study.params.clips if each.interval and moments > 1]
            self._sequences[notebook] = [
                clip
                for source in sources
                for clip in source.consecutive_clips(params["seed"], moments)
            ]
        others = self._sequences[notebook]
        for clip in [*study.clips, *others]:
            if clip.id == sample["item"]:
                return clip, others
        raise UserError(
            f"{sample['dataset']} does not give this clip now, so it cannot be asked again."
        )

    def _study_of(self, sample: Sample) -> Any:
        wanted = sample["dimension"], sample["model"]
        if self._study and self._study[0] == wanted:
            return self._study[1]
        params, model = self._params(sample), self._model(sample)
        if self._study:
            self._study[1]._engine.unload()
        # Neither study is ever finished. Outside the run, it may ask a model that has changed.
        out = self._run.folder / _STUDY
        study: ClipStudy | QuestionStudy
        if sample["is_clip"]:
            kept = {name: params[name] for name in _FOR_CLIPS if name in params}
            study = ClipStudy(_STUDY, out=out, planners=[model], **kept)
        else:
            kept = {name: params[name] for name in _FOR_QUESTIONS if name in params}
            # A row holds what was sent, to which the model's prompts must not be added again.
            unset = dict.fromkeys(model.model_fields_set.intersection(PROMPT_KEYS))
            study = QuestionStudy(_STUDY, out=out, models=[model.model_copy(update=unset)], **kept)
        self._study = wanted, study
        return study

    def _model(self, sample: Sample) -> ModelSpec:
        entry = self._run.manifest["notebooks"][sample["dimension"]]
        params, kinds = entry["params"], PLANNERS if sample["is_clip"] else ANSWERERS
        if params.get("recorded"):
            raise UserError("These plans were read from a file, so there is no planner to ask.")
        values = (each for value in params.values() for each in as_list(value))
        # Any key may hold a model, such as a judge or a baseline.
        written = [value for value in values if isinstance(value, dict) and "model" in value]
        bases = [Path(entry["params_file"]).parent] if entry["params_file"] else []
        for model in [*self._models, *written]:
            for base in [*bases, Path.cwd()]:
                with suppress(ValueError):
                    spec = parse_model(model, kinds, {"base": base})
                    if spec.label == sample["model"] and not spec.problems():
                        return spec
        raise UserError(
            f"The model {sample['model']} is not at hand; give it as inspect(run, models=[...]), "
            "under that name."
        )

    def _params(self, sample: Sample) -> dict[str, Any]:
        return self._run.manifest["notebooks"][sample["dimension"]]["params"]


def _read_like(sample: Sample, row: Sample) -> Sample:
    """A study's own scorer is not at hand, but its reading of the very same reply is."""
    if row["outcome"] == "failed":
        return row
    is_same = (row["reply"], row["finish"]) == (sample["reply"], sample.get("finish"))
    if is_same and row["prompt"] == sample["prompt"]:
        kept = ("outcome", "parsed", "refused", meaning.PRIVATE)
        return row | {name: sample.get(name) for name in kept}
    if row["kind"] != "open" and sample[meaning.GRADING] == "answer":
        return row
    return row | {"outcome": "unscored", "parsed": None}


def _at_severity(frames: Grid, condition: Condition) -> Grid:
    """Frames that were clean stay so, and the others keep their seeds."""

    def changed(was: ImageRecipe) -> ImageRecipe:
        seeds = (step.seed for step in was.transforms)
        return reduce(condition.with_seed, seeds, ImageRecipe(was.source))

    return tuple(tuple(map(changed, row)) for row in frames)


def _departures(asked: Sample, sample: Sample, change: Change) -> list[str]:
    """Where the request is not the run's, though nobody changed it."""
    if isinstance(change.pixels, str) or change.variant:
        return []
    found, shown = [], change.pixels or sample
    has_other_variant = sample["is_clip"] and shown["task"] != sample["task"]
    if asked["image_keys"] != shown["image_keys"] and not has_other_variant:
        found.append(
            f"These may not be the run's pixels: what makes {shown['condition']} has changed "
            "since, or cannot be fingerprinted."
        )
    if any(asked.get(name) != sample.get(name) for name in _SEEDS):
        found.append("These are not the run's seeds, which its notebook chose itself.")
    return found
