"""`inspect`: the inspector, joined to a run's models and data, which views know nothing of."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

from drivetrust._data import Question, meaning, split_options
from drivetrust._engine import same_model
from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN, ImageSource
from drivetrust._inputs import InputsChangedError
from drivetrust._models import ANSWERERS, PLANNERS, ModelSpec, parse_model
from drivetrust._runs import Run, Sample, plan_outcomes
from drivetrust._sources import ImageFinder, finder_among, question_source
from drivetrust._study._clip_study import ClipStudy
from drivetrust._study._names import present_record
from drivetrust._study._question_study import QuestionStudy
from drivetrust._world import paired_questions, plate_questions
from drivetrust.planning import L2_THRESHOLD, plan_trials, score_plans, storable_plans
from drivetrust.views import Answered, Inspector

_FOR_QUESTIONS = ("seed", "scoring", "closed_tokens", "open_tokens")
_FOR_CLIPS = ("seed", "clips", "limit", "paper_seed")
_STUDY = "what if"


def inspect(run: Run | str | Path, *, models: Sequence[Any] = ()) -> Inspector:
    """Browse a run's samples, as the last line of a notebook cell.

    "What if" finds models and data from the run's parameters. `models` supplies those that it
    cannot find, such as functions defined in a notebook, under the names that the run gave them.
    """
    opened = Run(run.folder if isinstance(run, Run) else run)
    replay = Replay(opened, models)
    return Inspector(opened, ask_again=replay.ask_again, originals=replay.originals)


class Replay:
    """Finds a run's models and data again from its manifest, to ask one sample anew.

    It reads no data and loads no model until it is asked, and holds one model at a time.
    """

    def __init__(self, run: Run, models: Sequence[Any] = ()) -> None:
        self._run, self._models = run, list(models)
        self._finders: dict[tuple[str, str], ImageFinder] = {}
        self._study: tuple[tuple[str, str], Any] | None = None

    def originals(self, sample: Sample) -> list[ImageSource] | None:
        """A question's images before any transform, if they are still what they were."""
        found = []
        for image in json.loads(sample["images"]):
            try:
                source = self._source(sample, image["image"], image["checksum"])
                if source is None or source.checksum != image["checksum"]:
                    return None
            except (UserError, OSError):
                return None
            found.append(source)
        return found

    def ask_again(
        self, sample: Sample, clean: Sample | None, prompt: str, condition: str
    ) -> Answered:
        try:
            return self._ask(sample, clean, prompt, condition)
        except InputsChangedError:
            self._study = None  # A study keeps to one version of its model, and a new one need not.
            return self._ask(sample, clean, prompt, condition)

    def _ask(self, sample: Sample, clean: Sample | None, prompt: str, condition: str) -> Answered:
        study = self._study_of(sample)
        if sample["is_clip"]:
            rows, [model] = self._plans(study, sample, condition), study.params.planners
        else:
            rows = self._answers(study, sample, clean, prompt, condition)
            [model] = study.params.models
        pictures = {
            key: Image.fromarray(pixels)
            for row in rows
            for key, pixels in zip(
                row["image_keys"].split(), study.pictures(row["image_keys"]), strict=True
            )
        }
        shared = {"dimension": _STUDY, "task": "", "is_clip": sample["is_clip"]}
        *reference, changed = ({**row, **shared} for row in rows)
        recorded = self._run.manifest["models"].get(model.label, {})
        has_changed = recorded.get("identity") and not same_model(recorded, present_record(model))
        caution = f"{model.label} has changed since the run." if has_changed else ""
        return Answered(changed, next(iter(reference), None), pictures, caution)

    def _answers(
        self, study: QuestionStudy, sample: Sample, clean: Sample | None, prompt: str, name: str
    ) -> list[Sample]:
        sources = self.originals(clean or sample)
        if sources is None:
            raise UserError(
                f"The images of {sample['dataset']} have moved or changed since the run; put them "
                "back to ask again."
            )
        stem, options, _ = split_options(sample["question"])
        is_choice = sample["kind"] == "choice"
        question = Question(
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
        trials = [
            study.asking.trial(question, condition, prompt=prompt, corruption=condition)
            for condition in dict.fromkeys([CLEAN, name])
        ]
        rows = study.ask(trials, "what if").to_dict("records")
        is_graded = question.closed and sample[meaning.GRADING] == "answer"
        ungraded = {"outcome": "unscored", "parsed": None}
        return [r if is_graded or r["outcome"] == "failed" else r | ungraded for r in rows]

    def _plans(self, study: ClipStudy, sample: Sample, condition: str) -> list[Sample]:
        clips = [clip for clip in study.clips if clip.id == sample["item"]]
        if not clips:
            raise UserError(
                f"{sample['dataset']} does not give this clip now, so it cannot be asked again."
            )
        plans = study.plan(plan_trials(clips, [condition], study.seeding), "what if")
        scored = score_plans(
            plans, l2_threshold=self._params(sample).get("l2_threshold", L2_THRESHOLD)
        )
        return storable_plans(scored).assign(outcome=plan_outcomes(scored)).to_dict("records")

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
            study = QuestionStudy(_STUDY, out=out, models=[model], **kept)
        self._study = wanted, study
        return study

    def _model(self, sample: Sample) -> ModelSpec:
        entry = self._run.manifest["notebooks"][sample["dimension"]]
        params, kinds = entry["params"], PLANNERS if sample["is_clip"] else ANSWERERS
        values = (each for v in params.values() for each in (v if isinstance(v, list) else [v]))
        # Any key may hold a model, such as a judge or a baseline.
        written = [value for value in values if isinstance(value, dict) and "model" in value]
        bases = [Path(entry["params_file"]).parent] if entry["params_file"] else []
        for model in [*self._models, *([] if params.get("recorded") else written)]:
            for base in [*bases, Path.cwd()]:
                with suppress(ValueError):
                    spec = parse_model(model, kinds, {"base": base})
                    if spec.label == sample["model"] and not spec.problems():
                        return spec
        raise UserError(
            f"The model {sample['model']} is not at hand; give it as inspect(run, models=[...]), "
            "under that name."
        )

    def _source(self, sample: Sample, name: str, checksum: str) -> ImageSource | None:
        place = sample["dimension"], sample["dataset"]
        if place not in self._finders:
            entry = self._run.manifest["notebooks"][sample["dimension"]]
            self._finders[place] = _image_finder(entry, sample["dataset"])
        return self._finders[place](name, checksum)

    def _params(self, sample: Sample) -> dict[str, Any]:
        return self._run.manifest["notebooks"][sample["dimension"]]["params"]


def _image_finder(entry: dict[str, Any], dataset: str) -> ImageFinder:
    """Finds the images of a data set, from a notebook's entry in the manifest."""
    params, seed = entry["params"], entry["params"]["seed"]
    label = entry["data"].get(dataset, {}).get("entry", dataset)
    try:
        sources = [question_source(written) for written in params["datasets"]]
    except ValueError as error:
        raise UserError(f"The run's `datasets` cannot be read again: {error}") from None
    for source in sources:
        if source.label == label:
            return source.image_finder(seed)
    # No entry names the scenes that a study renders for itself.
    questions = plate_questions(params.get("plates", 0), seed)
    return finder_among(questions + paired_questions(params.get("pairs", 0), seed))
