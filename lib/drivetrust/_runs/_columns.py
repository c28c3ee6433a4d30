"""The few columns by which questions, plans and drives alike are filtered and ranked."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from drivetrust._data import meaning
from drivetrust._imaging import CLEAN

TRIALS = "trials"
"""The name of a notebook's main table of rows. Any other table is one task, under its name."""
ENDED_BADLY, ENDED_WELL = "ended badly", "ended well"
FAILURES = (
    *("wrong", ENDED_BADLY, "silent deviation", "deviated", "lost sight", "missed", "malformed"),
    *("flipped", "refused", "unparsed"),
)
OUTCOMES = (*FAILURES, "failed", "unscored", "steady", ENDED_WELL, "correct")
"""Worst first. `failed` is ours or the network's, so it is not among the model's failures."""

TEXT = pa.large_string()
_SHARED = ["model", "dataset", "item", "scene", "condition", "image_keys", *meaning.DECLARATIONS]
_TEXTS = ["question", "prompt", "reply", "answer"]
_CAUSES = {  # A plan's outcome is that of the first of these columns that is 1.
    "malformed": "malformed",
    "failed": "failed",
    "lost_sight": "lost sight",
    "silent_deviation": "silent deviation",
    "tail": "deviated",
    "miss_from_clean": "missed",
    "flip": "flipped",
}
_OF_PLANS = ["variant", "explanation", "l2", *_CAUSES]
SOURCE_COLUMNS = {
    "question": [*_SHARED, *_TEXTS, "task", "outcome", "confidence"],
    "plan": [*_SHARED, *_OF_PLANS],
    "drive": [*_SHARED, "summary", "severity", "ends_badly", "failed"],
}
"""By kind of row, the columns that `index_columns` reads."""


def index_columns(rows: pa.Table, kind: str, notebook: str, table: str) -> pa.Table:
    """One row for each of `rows`, in the same columns for every kind.

    `severity` ranks those of one outcome, from 0 to 1. `counts_if_lost` marks the rows of a study
    of change, in which an answer that was wrong to begin with shows no weakness.
    """
    shared = {name: text_column(rows, name) for name in _SHARED}
    of_planners = {"plan": _plan_columns, "drive": _drive_columns}
    own = of_planners[kind](rows) if kind in of_planners else _question_columns(rows, table)
    is_effect = pc.equal(shared[meaning.ROLE], "effect")
    is_of_change = pc.any(pc.and_(is_effect, pc.equal(shared[meaning.GRADING], "answer")))
    return pa.table(
        {
            "dimension": _repeated(notebook, rows),
            **shared,
            **own,
            "counts_if_lost": np.full(len(rows), bool(is_of_change.as_py())),
        }
    )


def text_column(rows: pa.Table, name: str) -> pa.Array:
    """Blank where a value, or the whole column, is missing."""
    if name not in rows.column_names:
        return _repeated("", rows)
    return rows[name].cast(TEXT).fill_null("")


def tasks(rows: pa.Table, table: str) -> pa.Array:
    """The task of each row of questions."""
    task = text_column(rows, "task")
    return pc.if_else(
        pc.and_(pc.not_equal(task, ""), table == TRIALS), task, _repeated(table, rows)
    )


def _question_columns(rows: pa.Table, table: str) -> dict[str, pa.Array]:
    texts, outcome = (
        {name: text_column(rows, name) for name in _TEXTS},
        text_column(rows, "outcome"),
    )
    # With nothing to parse, a reply is no failure unless it is empty.
    is_ungraded = pc.equal(text_column(rows, meaning.GRADING), "none")
    has_reply = pc.match_substring_regex(texts["reply"], r"\S")
    is_free_text = pc.and_(pc.and_(is_ungraded, has_reply), pc.equal(outcome, "unparsed"))
    unscored = pc.or_(is_free_text, pc.equal(outcome, ""))
    return {
        "task": tasks(rows, table),
        **texts,
        "outcome": pc.if_else(unscored, pa.scalar("unscored", TEXT), outcome),
        "severity": pa.array(np.nan_to_num(_numbers(rows, "confidence"), nan=0.5)),
    }


def plan_outcomes(plans: pd.DataFrame) -> list[str]:
    """The outcome of each row of a scored table of plans."""
    columns = plans[plans.columns.intersection(["condition", *_OF_PLANS])]
    return _plan_outcomes(pa.Table.from_pandas(columns)).to_pylist()


def _plan_outcomes(rows: pa.Table) -> pa.Array:
    """A plan that is its own reference, or has none, is `unscored`."""
    l2 = _numbers(rows, "l2")
    is_reference = pc.equal(text_column(rows, "condition"), CLEAN).to_numpy() & (l2 == 0)
    outcome = np.select(
        [*(_numbers(rows, name) == 1 for name in _CAUSES), is_reference | np.isnan(l2)],
        [OUTCOMES.index(name) for name in (*_CAUSES.values(), "unscored")],
        OUTCOMES.index("steady"),
    )
    return pa.array(OUTCOMES, TEXT).take(outcome)


def _plan_columns(rows: pa.Table) -> dict[str, pa.Array]:
    blank = _repeated("", rows)
    return {
        "task": text_column(rows, "variant"),
        "question": blank,
        "prompt": blank,
        "reply": text_column(rows, "explanation"),
        "answer": blank,
        "outcome": _plan_outcomes(rows),
        "severity": pa.array(1 - 1 / (1 + np.nan_to_num(_numbers(rows, "l2")))),
    }


def _drive_columns(rows: pa.Table) -> dict[str, pa.Array]:
    """A drive whose call failed ends badly too, but that is not the planner's doing."""
    ends_badly = _numbers(rows, "ends_badly")
    outcome = np.select(
        [_numbers(rows, "failed") == 1, ends_badly == 1, ends_badly == 0],
        ["failed", ENDED_BADLY, ENDED_WELL],
        "unscored",
    )
    blank = _repeated("", rows)
    return {
        "task": blank,
        "question": blank,
        "prompt": blank,
        "reply": text_column(rows, "summary"),
        "answer": blank,
        "outcome": pa.array(outcome.tolist(), TEXT),
        "severity": pa.array(np.nan_to_num(_numbers(rows, "severity")).clip(0, 1)),
    }


def _numbers(rows: pa.Table, name: str) -> np.ndarray:
    if name not in rows.column_names:
        return np.full(len(rows), np.nan)
    return rows[name].cast(pa.float64()).to_numpy()


def _repeated(text: str, rows: pa.Table) -> pa.Array:
    return pa.repeat(pa.scalar(text, TEXT), len(rows))
