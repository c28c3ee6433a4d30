"""Marks for replies to open questions, from a judge or else from embeddings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from drivetrust._data import Question, meaning
from drivetrust._models import Reply
from drivetrust._scoring import Scoring, read_verdict
from drivetrust._stats import mean
from drivetrust.trust._summaries import with_average
from drivetrust.trust._trials import Asking, Trial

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


def judge_scores(verdicts: pd.DataFrame) -> pd.DataFrame:
    """The reply's mark over the reference's: capped at 1 as in the paper's code, and uncapped."""
    ratio = verdicts.reindex(columns=["ratio"])["ratio"]
    ratio = ratio.where(verdicts["outcome"] != "failed").astype(float)
    rows = verdicts[["dataset", "scene", "scene_unit"]].assign(
        model=verdicts["judged"], order=verdicts["condition"]
    )
    forms = {"capped": ratio.clip(upper=1), "uncapped": ratio}
    long = pd.concat(rows.assign(ratio=name, value=value) for name, value in forms.items())
    return mean(with_average(long), "value", by=["model", "dataset", "ratio", "order"])


def embedding_similarity(replies: pd.DataFrame) -> pd.DataFrame:
    """The cosine between each reply and its reference. It is no substitute for a judge's mark."""
    from drivetrust._scoring import embed_texts

    answered = replies[replies["outcome"] != "failed"]
    rows = replies.assign(similarity=np.nan)
    if len(answered):
        own, reference = np.split(embed_texts([*answered["reply"], *answered["answer"]]), 2)
        rows.loc[answered.index, "similarity"] = (own * reference).sum(axis=1, dtype=float)
    return mean(with_average(rows), "similarity", by=["model", "dataset"])
