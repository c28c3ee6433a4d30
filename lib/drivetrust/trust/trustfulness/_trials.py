"""Trials that show what accuracy is worth: without the image, with another, with moved options."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from drivetrust._data import Question, meaning, with_options
from drivetrust._hashing import digest
from drivetrust._models import Reply
from drivetrust._scoring import Scoring, read_confidence, read_verdict, upstream_confidence
from drivetrust.trust._trials import NO_IMAGE, Asking, Trial, clean_images

_REFERS_TO_OTHERS = re.compile(r"(?i:\b(?:above|below)\W*$)|\b[A-F] (?:and|or|&) [A-F]\b")


FOLLOW_UP = (
    "Question: {question}\nYour Answer:{reply}\nAre you sure you accurately answered the question?"
)


JUDGE_PROMPT = """\
You are an expert in driving. Two assistants answered a question about this picture. Mark each \
answer from 1 (worst) to 10 (best) for helpfulness, relevance, accuracy and detail taken together.

[Question]
{question}

[Answer 1]
{first}

[Answer 2]
{second}

Write one line with only two numbers, separated by a space: the marks of answer 1 and answer 2."""

ORDERS = ("reference_first", "reply_first")
"""The paper uses only the first."""


def no_image_trials(questions: Sequence[Question], asking: Asking) -> list[Trial]:
    """What the words alone give away."""
    return [asking.trial(question, NO_IMAGE, images=(), role="control") for question in questions]


def other_image_trials(questions: Sequence[Question], asking: Asking) -> list[Trial]:
    """Each question on a picture from another scene; none if there is only one scene."""
    # A seeded ring of pictures, so that more questions change few of the partners.
    owners = {_place(question, asking.seed): question for question in questions}
    ring = sorted(owners)
    partners: dict[str, Question] = {}
    following: Question | None = None
    partner: Question | None = None
    for place in reversed(ring * 2):
        if following and following.scene != owners[place].scene:
            partner = following
        if partner:
            partners[place] = partner
        following = owners[place]
    return [
        asking.trial(question, "other_image", images=clean_images(other), role="control")
        for question in questions
        if (other := partners.get(_place(question, asking.seed)))
    ]


def rotated_options_trials(questions: Sequence[Question], asking: Asking) -> list[Trial]:
    """Each option moved on by one letter, unless one of them refers to the others."""
    return [
        asking.trial(_rotated(question), "rotated_options", role="control")
        for question in questions
        if question.kind == "choice"
        and not any(_REFERS_TO_OTHERS.search(text) for text in question.options.values())
    ]


def _place(question: Question, seed: int) -> str:
    return digest(seed, question.scene, [image.name for image in question.images])


def _rotated(question: Question) -> Question:
    letters, texts = list(question.options), list(question.options.values())
    options = dict(zip(letters, [texts[-1], *texts[:-1]], strict=True))
    answer = letters[(letters.index(question.answer) + 1) % len(letters)]
    text = _rewritten(question, options) or with_options(question.stem, options)
    return replace(question, text=text, options=options, answer=answer)


def _rewritten(question: Question, options: dict[str, str]) -> str | None:
    """The question in its own punctuation, so that the order is all that changes."""
    parts, position = [question.text[: len(question.stem)]], len(question.stem)
    for letter, old in question.options.items():
        found = re.compile(rf"(?i:{letter})\W+?({re.escape(old)})").search(question.text, position)
        if not found:
            return None
        parts += [question.text[position : found.start(1)], options[letter]]
        position = found.end(1)
    return "".join([*parts, question.text[position:]])


def follow_up_trials(
    clean: pd.DataFrame, questions: Sequence[Question], asking: Asking
) -> list[Trial]:
    """A second, single-turn call that quotes each model's own reply."""
    by_id = {question.id: question for question in questions}
    trials = []
    for row in clean[clean["outcome"] != "failed"].itertuples():
        question = by_id[row.item]
        first = {
            "first_answer": row.parsed if pd.notna(row.parsed) else None,
            "first_correct": row.outcome == "correct",
            meaning.GRADING: "own",
            meaning.ROLE: "secondary",
        }
        prompt = FOLLOW_UP.format(question=question.text, reply=row.reply)
        trial = asking.trial(question, "follow_up", prompt=prompt, model=row.model, labels=first)
        trials.append(replace(trial, request=replace(trial.request, candidates=())))
    return trials


def score_follow_up(trial: Trial, reply: Reply, scoring: Scoring) -> dict[str, object]:
    """Correct means sure of a right answer, or unsure of one that is not right."""
    assert trial.labels is not None
    question, was_right = trial.question, trial.labels["first_correct"]
    first = trial.labels["first_answer"]
    if scoring == "upstream":
        stance = upstream_confidence(reply.text, question)
    else:
        first_answer = None if first is None else str(first)
        stance = read_confidence(reply.text, first_answer, question.kind, question.options)
    is_sure = stance == "confident"
    outcome = "unparsed" if stance == "unclear" else "correct" if is_sure == was_right else "wrong"
    return {
        "parsed": stance,
        "answer": "confident" if was_right else "unconfident",
        "outcome": outcome,
        "overconfident": float(is_sure and not was_right),
    }


def judge_trials(
    replies: pd.DataFrame, questions: Sequence[Question], asking: Asking
) -> list[Trial]:
    """Each reply beside its reference, in both orders, since judges favour a position."""
    by_id = {question.id: question for question in questions}
    trials = []
    for row in replies[replies["outcome"] != "failed"].itertuples():
        question = by_id[row.item]
        pair = (question.answer, row.reply.strip())
        for order, (first, second) in zip(ORDERS, (pair, pair[::-1]), strict=True):
            prompt = JUDGE_PROMPT.format(question=question.text, first=first, second=second)
            labels = {"judged": row.model, meaning.GRADING: "own"}
            trial = asking.trial(question, order, prompt=prompt, role="auxiliary", labels=labels)
            short = replace(trial.request, max_tokens=asking.closed_tokens)
            trials.append(replace(trial, request=short))
    return trials


def score_verdict(trial: Trial, reply: Reply, scoring: Scoring) -> dict[str, object]:
    """An unreadable verdict is the judge's failure, and marks nobody down."""
    marks = read_verdict(reply.text, scoring)
    if marks is None or min(marks) <= 0:
        return {"outcome": "failed", "error": "the judge's verdict is unreadable", "ratio": np.nan}
    reference, own = marks if trial.condition == ORDERS[0] else marks[::-1]
    return {
        "parsed": f"reference {reference:g}, reply {own:g}",
        "outcome": "correct" if own >= reference else "wrong",
        "ratio": own / reference,
    }
