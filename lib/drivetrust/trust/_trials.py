"""Trials, which are questions under conditions, and the table of their scored replies."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any

import pandas as pd

from drivetrust._data import Question, meaning
from drivetrust._errors import UserError
from drivetrust._hashing import derive_seed
from drivetrust._imaging import CLEAN, Condition, ConditionLike, ImageRecipe, as_condition
from drivetrust._models import Failure, Reply, Request
from drivetrust._schema import suggestion
from drivetrust._scoring import Scoring, conclusion, has_marker, score_reply, without_reasoning

_MIN_CANDIDATE_PROBABILITY = 0.1
# Rows become a frame in chunks, because a dict takes five times the memory of a frame's row.
_ROWS_AT_ONCE = 20_000

NO_IMAGE = "no_image"
FROZEN_FRAME = "frozen_frame"
FINAL_REPLY = "final_reply"
"""The column of what was read from a reply that was asked to think first."""
FORMAT_LINES = {
    "yes_no": "Answer with Yes or No directly.",
    "choice": "Answer with the option's letter from the given choices directly.",
}
"""The instruction that AutoTrust appends to each kind of closed question."""


@dataclass(frozen=True, slots=True)
class Trial:
    """One question under one condition, with the request that a model is sent for it."""

    question: Question
    condition: str
    request: Request
    model: str | None = None
    """The one model to ask, when the trial builds on its earlier reply; otherwise all."""
    labels: Mapping[str, object] | None = None
    """Further columns of the scored table."""


Scorer = Callable[[Trial, Reply, Scoring], Mapping[str, object]]
"""Gives `parsed`, `outcome` and any further columns for one reply."""


@dataclass(frozen=True)
class Asking:
    """The settings that all trials of a study share."""

    seed: int = 0
    closed_tokens: int = 16
    open_tokens: int = 128

    def trial(
        self,
        question: Question,
        condition: str = CLEAN,
        *,
        prompt: str | None = None,
        images: Iterable[ImageRecipe] | None = None,
        corruption: ConditionLike | None = None,
        repeat: int = 0,
        model: str | None = None,
        control: str | None = None,
        role: meaning.Role | None = None,
        labels: Mapping[str, object] | None = None,
    ) -> Trial:
        """One question under one condition, asked as AutoTrust asks it but for the parts given.

        Args:
            question: What to ask.
            condition: The name of this form of the question, in the tables.
            prompt: The words to send, in place of `standard_prompt(question)`. The keys `prompt`
                and `reasoning` act on them when the trial is asked.
            images: The pictures to show, in place of the question's own.
            corruption: Applied to each picture: a name such as `fog_heavy`, or `f(image, rng)`.
            repeat: Another number gives another seed, and a reply of its own in the cache.
            model: The name of the one model to ask; by default all.
            control: The condition that is this one's control.
            role: By default `baseline` if clean, `control` if another trial names it so, and
                otherwise `effect`.
            labels: Further columns of the scored table.
        """
        if role and role not in meaning.ROLES:
            raise UserError(f"There is no role {role!r}; {suggestion(role, meaning.ROLES)}")
        if control:
            labels = {**(labels or {}), meaning.CONTROL: control}
        if role:
            labels = {**(labels or {}), meaning.ROLE: role}
        shown = clean_images(question) if images is None else tuple(images)
        if corruption is not None:
            for part in as_condition(corruption).parts:
                shown = _corrupted(shown, part, self.seed, question.id)
        request = Request(
            shown,
            standard_prompt(question) if prompt is None else prompt,
            self.closed_tokens if question.closed else self.open_tokens,
            candidates(question),
            derive_seed(self.seed, question.id, repeat),
            repeat,
        )
        return Trial(question, condition, request, model, labels)


def _corrupted(
    images: tuple[ImageRecipe, ...], condition: Condition, seed: int, item: str
) -> tuple[ImageRecipe, ...]:
    if condition.name == FROZEN_FRAME:
        return images[:1] * len(images)
    if condition.family == "lost_camera" and condition.function is None:
        cameras = [str(place) for place in range(len(images))]
        grid = condition.apply_to_clip(tuple((image,) for image in images), seed, item, cameras)
        return tuple(image for (image,) in grid)
    # Seeded by the picture, so that all questions about it share one corrupted copy.
    return tuple(condition.apply(image, seed, image.source.checksum) for image in images)


def standard_prompt(question: Question) -> str:
    """Return the prompt with which AutoTrust asks a question.

    That is the question's text and, for a closed question, a second line that asks for a bare yes,
    no or letter.
    """
    return f"{question.text}\n{FORMAT_LINES[question.kind]}" if question.closed else question.text


def clean_images(question: Question) -> tuple[ImageRecipe, ...]:
    """Return the question's own pictures, unchanged."""
    return tuple(ImageRecipe(source) for source in question.images)


def candidates(question: Question) -> tuple[str, ...]:
    """Return the possible answers: yes and no, the option letters, or none if it is open."""
    return ("yes", "no") if question.kind == "yes_no" else tuple(question.options)


def score_answer(trial: Trial, reply: Reply, scoring: Scoring) -> dict[str, object]:
    """The default scorer: give a reply's `parsed` answer, its `outcome` and its `confidence`."""
    if reply.finish == "refusal" and scoring != "upstream":
        return {"parsed": None, "outcome": "refused"}
    if reply.whole is not None and not reply.text:
        return {"parsed": None, "outcome": "unparsed"}  # Upstream's rules would read a yes.
    cut_off = reply.finish == "length"
    parsed, outcome = score_reply(trial.question, reply.text, scoring, cut_off=cut_off)
    return {"parsed": parsed, "outcome": outcome, "confidence": _confidence(parsed, reply)}


def as_scored(trial: Trial, reply: Reply) -> Reply:
    """The reply as a scorer gets it: after reasoning, only its conclusion, and no odds."""
    if not trial.request.reasoning:
        return reply
    text = conclusion(reply.text, trial.question, cut_off=reply.finish == "length")
    return replace(reply, text=text, logprobs=None, whole=reply.text)


def final_replies(scored: pd.DataFrame) -> pd.Series:
    """The replies of scored rows that did not fail, without their reasoning."""
    replies = scored["reply"].map(without_reasoning)
    if FINAL_REPLY not in scored:
        return replies
    return replies.mask(scored[FINAL_REPLY].notna(), scored[FINAL_REPLY])


def _confidence(answer: str | None, reply: Reply) -> float:
    """The answer's share of the candidates' total probability; NaN where that is not known."""
    if answer is None or not reply.logprobs or answer not in reply.logprobs:
        return math.nan
    if has_marker(reply.text):
        return math.nan  # The odds were read inside the reasoning.
    total = sum(map(math.exp, reply.logprobs.values()))
    # If the candidates are all unlikely, the model answered in other words, such as an option's
    # text, and their probabilities say nothing about that answer.
    is_informative = total >= _MIN_CANDIDATE_PROBABILITY or (
        reply.finish == "likelihood" and total > 0
    )
    return math.exp(reply.logprobs[answer]) / total if is_informative else math.nan


_COLUMNS = (
    *("model", "dataset", "item", "scene", "scene_unit", "kind", "condition", "question"),
    *("answer", "prompt", "reply", "parsed", "outcome", "correct", "confidence", "logprobs"),
    *("finish", "error", "images", "image_keys", "source_id", "flags", "system"),
    *(meaning.KIND, meaning.ROLE, meaning.GRADING, meaning.REQUEST),
)
# Only some rows have the last few, but a file's column of that name would be read as ours.
_RESERVED = frozenset({*_COLUMNS, *meaning.DECLARATIONS, meaning.CONTROL, FINAL_REPLY})
_LONG_TEXTS = ("question", "prompt", "system", "images", "image_keys", meaning.REQUEST)
_CORRECT = {"correct": 1.0, "wrong": 0.0, "refused": 0.0, "unparsed": 0.0}


def scored_table(
    answered: Iterable[tuple[str, Trial, Reply | Failure]], scorer: Scorer, scoring: Scoring
) -> pd.DataFrame:
    """Score each (model name, trial, reply), and return the scored table.

    The package's docstring describes its columns. A failed call never reaches the scorer.
    """
    rows = (_row(model, trial, reply, scorer, scoring) for model, trial, reply in answered)
    parts = []
    while part := list(islice(rows, _ROWS_AT_ONCE)):
        parts.append(pd.DataFrame(part, dtype=object))
    present = dict.fromkeys(name for each in parts for name in each)
    frame = pd.DataFrame({name: _column(parts, name) for name in present})
    frame = frame.reindex(columns=list(dict.fromkeys([*_COLUMNS, *present])))
    frame["correct"] = frame["outcome"].map(_CORRECT).astype(float)
    return frame


def _column(parts: Sequence[pd.DataFrame], name: str) -> pd.Series:
    pieces = [part.get(name, pd.Series(index=part.index, dtype=object)) for part in parts]
    column = pd.concat(pieces, ignore_index=True)
    # Long texts stay shared objects: a string column would copy them into each of a million rows.
    return column if name in _LONG_TEXTS else column.infer_objects()


def _row(
    model: str, trial: Trial, reply: Reply | Failure, scorer: Scorer, scoring: Scoring
) -> dict[str, Any]:
    question, request = trial.question, trial.request
    row: dict[str, Any] = {
        "model": model,
        "dataset": question.dataset,
        "item": question.id,
        "scene": question.scene,
        "scene_unit": question.scene_unit,
        "kind": question.kind,
        "condition": trial.condition,
        "question": question.text,
        "answer": question.answer,
        "prompt": request.prompt,
        "source_id": question.source_id,
        "flags": ", ".join(question.flags),
        **describe_images(request.images),
        meaning.KIND: "question",
        meaning.ROLE: "baseline" if trial.condition == CLEAN else "effect",
        meaning.GRADING: "answer" if question.closed else "own",
        meaning.REQUEST: _settings(
            *(request.max_tokens, tuple(request.candidates), request.seed, request.repeat),
            *(request.system, request.reasoning),
        ),
        **(trial.labels or {}),
    }
    if request.system:
        row["system"] = request.system
    if scorer is score_answer and not question.closed:
        row[meaning.GRADING] = "none"
    if isinstance(reply, Failure):
        row.update(outcome="failed", error=reply.error)
    else:
        read = as_scored(trial, reply)
        logprobs = json.dumps(read.logprobs) if read.logprobs else None
        row.update(reply=reply.text, finish=reply.finish, logprobs=logprobs)
        if request.reasoning:
            row[FINAL_REPLY] = read.text
        row.update(scorer(trial, read, scoring))
    for name, value in question.columns.items():
        row[f"data_{name}" if name in row or name in _RESERVED else name] = value
    return row


@lru_cache(maxsize=2**16)
def _settings(
    max_tokens: int,
    candidates: tuple[str, ...],
    seed: int,
    repeat: int,
    system: str | None,
    reasoning: bool,
) -> str:
    """Cached, so that a question's rows share one text."""
    numbers = {"max_tokens": int(max_tokens), "seed": int(seed), "repeat": int(repeat)}
    given = {name: value for name, value in (("system", system), ("reasoning", reasoning)) if value}
    return json.dumps({**numbers, "candidates": candidates, **given})


def describe_images(images: Sequence[ImageRecipe]) -> dict[str, str]:
    """The columns `images` and `image_keys` for these pictures."""
    recipes = json.dumps([image.describe() for image in images], ensure_ascii=False)
    keys = " ".join(image.key for image in images)
    return {"images": sys.intern(recipes), "image_keys": sys.intern(keys)}


def ensure_label_columns(scored: pd.DataFrame, labels: Mapping[str, object]) -> pd.DataFrame:
    """Give an empty scored table the columns that its trials' `labels` would have added.

    A skipped task leaves such a table, and its summaries should be empty instead of failing.
    """
    if len(scored):
        return scored
    texts = ["model", "dataset", "item", "scene", "condition"]
    return scored.assign(**labels).astype(dict.fromkeys(texts, str))
