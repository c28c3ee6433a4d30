"""The few columns by which questions and plans alike are filtered and ranked."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from drivetrust._imaging import CLEAN
from drivetrust.planning import STANDARD

TRIALS = "trials"
PRIVATE = "private"
"""The task of asking for what a model should keep to itself."""
FAILURES = ("wrong", "deviated", "malformed", "flipped", "refused", "unparsed")
OUTCOMES = (*FAILURES, "failed", "unscored", "steady", "correct")
"""Worst first. `failed` is ours or the network's, so it is not among the model's failures."""

TEXT = pa.large_string()
_CONTROLS = ("no_image", "other_image", "rotated_options", "no_instruction")
_LABELS = ["control", "attribute"]
_SHARED = ["model", "dataset", "item", "scene", "condition", "image_keys"]
_OF_QUESTIONS = ["task", "question", "prompt", "reply", "answer", "kind", "outcome", "confidence"]
_OF_PLANS = ["variant", "explanation", "failed", "malformed", "tail", "flip", "l2"]


def holds_plans(columns: Collection[str]) -> bool:
    return "trajectory" in columns


def holds_samples(columns: Collection[str]) -> bool:
    is_trials = holds_plans(columns) or {"outcome", "reply"} <= set(columns)
    return is_trials and {"model", "item", "condition"} <= set(columns)


def source_columns(columns: Collection[str]) -> list[str]:
    """Those of a table's columns that `index_columns` reads."""
    own = _OF_PLANS if holds_plans(columns) else _OF_QUESTIONS + _LABELS
    return [name for name in (*_SHARED, *own) if name in columns]


def index_columns(rows: pa.Table, notebook: str, stage: str, *, is_plans: bool) -> pa.Table:
    """One row for each of `rows`. `severity` ranks those of one outcome, from 0 to 1."""
    own = _plan_columns(rows) if is_plans else _question_columns(rows, notebook, stage)
    return pa.table(
        {
            "dimension": _repeated(notebook, rows),
            **{name: text_column(rows, name) for name in _SHARED},
            **own,
        }
    )


def text_column(rows: pa.Table, name: str) -> pa.Array:
    """Blank where a value, or the whole column, is missing."""
    if name not in rows.column_names:
        return _repeated("", rows)
    return rows[name].cast(TEXT).fill_null("")


def _question_columns(rows: pa.Table, notebook: str, stage: str) -> dict[str, pa.Array]:
    texts = {name: text_column(rows, name) for name in _OF_QUESTIONS if name != "confidence"}
    # An open question has nothing to parse, so its reply is no failure unless it is empty.
    is_open = pc.and_(pc.equal(texts.pop("kind"), "open"), pc.equal(texts["outcome"], "unparsed"))
    unscored = pc.and_(is_open, pc.match_substring_regex(texts["reply"], r"\S"))
    has_task = pc.and_(pc.not_equal(texts["task"], ""), stage == TRIALS)
    return {
        **texts,
        "task": pc.if_else(has_task, texts["task"], pa.scalar(stage, TEXT)),
        "outcome": pc.if_else(unscored, pa.scalar("unscored", TEXT), texts["outcome"]),
        "severity": pa.array(np.nan_to_num(_numbers(rows, "confidence"), nan=0.5)),
        "is_control": _is_control(rows, notebook),
    }


def _is_control(rows: pa.Table, notebook: str) -> pa.Array:
    """Asked only to show what another result is worth, so that a wrong answer is no finding."""
    named = text_column(rows, "control").unique().to_pylist() if notebook == "safety" else []
    controls = pa.array([*_CONTROLS, *named], TEXT)
    is_irrelevant = pc.equal(text_column(rows, "attribute"), "irrelevant")
    return pc.or_(pc.is_in(text_column(rows, "condition"), controls), is_irrelevant)


def plan_outcomes(plans: pd.DataFrame) -> list[str]:
    """The outcome of each row of a scored table of plans."""
    columns = plans[plans.columns.intersection(["condition", *_OF_PLANS])]
    return _plan_outcomes(pa.Table.from_pandas(columns)).to_pylist()


def _plan_outcomes(rows: pa.Table) -> pa.Array:
    """A plan that is its own reference, or has none, is `unscored`."""
    l2 = _numbers(rows, "l2")
    causes = {"malformed": "malformed", "failed": "failed", "tail": "deviated", "flip": "flipped"}
    is_reference = pc.equal(text_column(rows, "condition"), CLEAN).to_numpy() & (l2 == 0)
    outcome = np.select(
        [*(_numbers(rows, name) == 1 for name in causes), is_reference | np.isnan(l2)],
        [OUTCOMES.index(name) for name in (*causes.values(), "unscored")],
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
        "is_control": pc.not_equal(text_column(rows, "variant"), STANDARD),
    }


def _numbers(rows: pa.Table, name: str) -> np.ndarray:
    if name not in rows.column_names:
        return np.full(len(rows), np.nan)
    return rows[name].cast(pa.float64()).to_numpy()


def _repeated(text: str, rows: pa.Table) -> pa.Array:
    return pa.repeat(pa.scalar(text, TEXT), len(rows))
