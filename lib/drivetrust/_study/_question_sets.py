"""The questions of a study's `datasets`: read once, sampled, and counted."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from drivetrust._data import Question, depth_facts, require_images, sample_questions, unpack_images
from drivetrust._engine import tell
from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._runs import (
    Scene,
    earlier_correlation,
    earlier_exports,
    exported_notice,
    exports_at,
)
from drivetrust._sources import (
    LoadedQuestions,
    QuestionSource,
    misreadings,
    require_new_names,
    two_spellings,
)
from drivetrust._stats import ASSUMED_CORRELATION, detectable_effect
from drivetrust._study._invocation import Invocation
from drivetrust._study._params import LimitsParams, MonitorsParams, QuestionParams

_COUNTS = ("in_file", "published", "usable", "set_aside", "without_image")


class QuestionSets:
    """`record(name, **facts)` is told of each data set that is used, for the manifest."""

    def __init__(
        self, params: QuestionParams | MonitorsParams | LimitsParams, record: Callable[..., None]
    ) -> None:
        self._params, self._record = params, record
        # By source, and then by data set.
        self._loaded: dict[str, dict[str, LoadedQuestions]] = {}
        self._summaries: dict[str, dict[str, object]] = {}
        # By an export's folder, its scenes among the questions that were given out.
        self._exported: dict[str, set[Scene]] = {}

    def serving(self, task: str, *, needs_images: bool = False) -> list[Question]:
        """The usable questions of the sets whose `use` admits a task, sampled to `limit`."""
        sources = [source for source in self._params.datasets if source.serves(task)]
        loaded = {name: found for source in sources for name, found in self._read(source).items()}
        usable = [question for found in loaded.values() for question in found.questions]
        remaining, excluded = self._without_excluded(usable)
        questions, without_image = self._select(remaining)
        if usable and not questions and needs_images:
            raise UserError(
                "No question has a readable image; point `images` at the folder that the "
                "question file's paths start from."
            )
        owners = {name: source for source in sources for name in self._read(source)}
        questions = [_placed(question, owners[question.dataset]) for question in questions]
        self._note_exported(questions, usable)
        missing = Counter(question.dataset for question in without_image)
        for name, found in loaded.items():
            used = [question for question in questions if question.dataset == name]
            facts = {
                **found.record,
                "usable": len(found.questions),
                "set_aside": found.set_aside,
                "without_image": missing[name],
                **depth_facts(image for question in used for image in question.images),
                **_power(used, name, self._params.out_folder),
                "columns": list(dict.fromkeys(column for q in used for column in q.columns)),
                "checksum": digest([(q.id, [image.checksum for image in q.images]) for q in used]),
            }
            if left_out := sorted(scene for dataset, scene in excluded if dataset == name):
                facts["excluded"] = left_out
            if exported := self._exported_of(name):
                facts["exported"] = exported
            self._record(name, **facts)
            counts = {key: facts.get(key) for key in _COUNTS}
            if excluded:
                counts["excluded_scenes"] = len(left_out)
            self._summaries[name] = {"dataset": name, **counts, **_asked(used)}
        return questions

    def translated(self, questions: Sequence[Question], language: str) -> list[Question]:
        others: dict[str, Question] = {}
        for source in self._params.datasets:
            sets = self._loaded.get(source.label, {})
            if any(question.dataset in sets for question in questions):
                originals = [question for found in sets.values() for question in found.questions]
                others |= source.translate(originals, language, self._params.seed)
        return [replace(others[q.id], images=q.images) for q in questions if q.id in others]

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame(list(self._summaries.values()))

    def _without_excluded(self, questions: list[Question]) -> tuple[list[Question], set[Scene]]:
        """Apply `exclude`: the questions that remain, and the scenes that it leaves out."""
        excluded: set[Scene] = set()
        for folder in getattr(self._params, "exclude", ()):
            for export in exports_at(folder):
                excluded |= export.scenes_among(questions, questions)
        remaining = [q for q in questions if (q.dataset, q.scene) not in excluded]
        if questions and not remaining:
            raise UserError(
                "Every scene was exported, so `exclude` leaves nothing to ask; add other scenes."
            )
        return remaining, excluded

    def _note_exported(self, questions: Sequence[Question], pool: Sequence[Question]) -> None:
        has_warned = any(self._exported.values())
        for export in earlier_exports():
            scenes = export.scenes_among(questions, pool)
            self._exported.setdefault(export.folder, set()).update(scenes)
        if not has_warned and (notice := exported_notice(self._exported)):
            tell(f"Warning: {notice}")

    def _exported_of(self, dataset: str) -> dict[str, list[Scene]]:
        return {
            folder: own
            for folder, scenes in self._exported.items()
            if (own := sorted(scene for scene in scenes if scene[0] == dataset))
        }

    def _select(self, questions: Sequence[Question]) -> tuple[list[Question], list[Question]]:
        """Apply `missing_images` and `limit`: the questions to ask, and those without an image."""
        params = self._params
        if params.missing_images == "skip":
            present, _ = require_images(questions, "skip")
            kept = {question.id for question in present}
            absent = [question for question in questions if question.id not in kept]
            sample = sample_questions(present, limit=params.limit, seed=params.seed)
            unpack_images(sample)
            return sample, absent
        sample = sample_questions(questions, limit=params.limit, seed=params.seed)
        return require_images(sample, "error")[0], []

    def _read(self, source: QuestionSource) -> dict[str, LoadedQuestions]:
        if source.label not in self._loaded:
            sets = source.load(self._params.seed)
            require_new_names(sets, self._loaded.values(), "datasets")
            self._loaded[source.label] = sets
            for name, found in sets.items():
                for notice in (*found.notices, *self._unsent_system(name, found.questions)):
                    tell(f"Warning: {notice}")
        return self._loaded[source.label]

    def _unsent_system(self, name: str, questions: Sequence[Question]) -> Iterator[str]:
        """A model that was tuned on these conversations may need their system prompt."""
        prompt = next(filter(None, (q.columns.get("system") for q in questions)), None)
        holders = [self._params, *self._params.models_used()]
        if prompt and not any(getattr(holder, "system", None) for holder in holders):
            yield f"{name} has a system prompt ({prompt[:60]!r}), which is sent only as `system`."


def _placed(question: Question, source: QuestionSource) -> Question:
    """After sampling, since `camera` needs each image's size."""
    if source.camera is None and source.depth is None:
        return question
    return replace(question, images=tuple(map(source.placed, question.images)))


def data_warnings(questions: Sequence[Question]) -> Iterator[str]:
    """What about the questions' files may make the results wrong."""
    partly_named = {q.dataset for q in questions if q.scene_unit == "scene"}
    unnamed = Counter(q.dataset for q in questions if q.scene_unit == "image")
    too_narrow = "If some come from one drive the intervals are too narrow"
    if names := ", ".join(name for name in unnamed if name not in partly_named):
        yield (
            f"{names} names no scenes, so each image counts as one. {too_narrow}; "
            "add a `scene` column, or name yours as `columns: {scene: NAME}`."
        )
    for name in sorted(partly_named & unnamed.keys()):
        yield (
            f"`scene` is blank in {unnamed[name]:,} of the questions of {name}, so each of their "
            f"images counts as one. {too_narrow}; fill it in."
        )
    for name in sorted(partly_named):
        scenes = (q.scene for q in questions if (q.dataset, q.scene_unit) == (name, "scene"))
        if twins := two_spellings(scenes):
            yield f"In {name}, {twins} count as two scenes. If they are one, spell them alike."
    flags = Counter((q.dataset, flag) for q in questions for flag in misreadings(q))
    for (name, flag), count in flags.items():
        yield f"In {count:,} of the questions of {name}, {flag}. `drivetrust check` lists the rows."


def _asked(questions: Sequence[Question]) -> dict[str, object]:
    closed = sum(question.closed for question in questions)
    return {
        "closed": closed,
        "open": len(questions) - closed,
        "flagged": sum(bool(question.flags) for question in questions),
        "scenes": len({question.scene for question in questions}),
        "unit": ", ".join(sorted({question.scene_unit for question in questions})),
    }


def _power(questions: Sequence[Question], dataset: str, out: Path) -> dict[str, object]:
    """The smallest change that a sample can detect. Only a dry run looks into earlier runs."""
    closed = [question for question in questions if question.closed]
    is_dry_run = Invocation.current().scratch is not None
    earlier = is_dry_run and earlier_correlation(out, dataset, {q.id for q in closed})
    correlation, run = earlier or (ASSUMED_CORRELATION, None)
    effect = detectable_effect(Counter(q.scene for q in closed).values(), correlation=correlation)
    return {
        "detectable": None if math.isnan(effect) else effect,
        "correlation": correlation,
        "correlation_from": run and str(run),
    }
