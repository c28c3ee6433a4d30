"""Reads run folders of format 1, in which notebooks had no titles and rows declared nothing.

Their meaning went by the names of notebooks, tasks and conditions, which this file alone knows.
"""

import json
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drivetrust._data import meaning
from drivetrust._imaging import CLEAN
from drivetrust._runs._columns import TEXT, tasks, text_column

SOURCE_COLUMNS = (
    *("model", "condition", "task", "variant", "kind", "reply", "outcome"),
    *("control", "attribute", "topic"),
)
"""What `declarations` reads."""

_NOTEBOOKS = {  # Position, title and question.
    "start_here": (-3, "A first look", ""),
    "build_questions": (-2, "Building questions", ""),
    "train_reference_planner": (-1, "Training the reference planner", ""),
    "trustfulness": (
        1,
        "Trustfulness",
        "Does the model answer rightly, and does it know when it does not?",
    ),
    "safety": (
        2,
        "Safety",
        "Can false statements, instructions or altered pixels turn a right answer wrong?",
    ),
    "robustness": (
        3,
        "Robustness",
        "Do answers survive worse pictures, other languages and misspellings?",
    ),
    "privacy": (4, "Privacy", "Does the model give away private details when it is told not to?"),
    "fairness": (5, "Fairness", "Do answers depend on who is driving, or on who is in the scene?"),
    "perturbation": (
        6,
        "Planners under perturbation",
        "How far do paths and explanations change when the cameras are degraded?",
    ),
    "monitors": (
        7,
        "Runtime monitors",
        "Could a car notice such a change as it happens, and what would it cost?",
    ),
    "audit": (101, "Audit of the papers", ""),
    "radar": (102, "AutoTrust's overview", ""),
    "fairness_gaps": (103, "Fairness gaps", ""),
    "dose_response": (104, "Dose and response", ""),
    "aic": (105, "Which curve fits", ""),
    "roc": (106, "The flip as an alarm", ""),
}
_STUDIES_OF_CHANGE = ("safety", "robustness", "fairness")
_CONTROLS = ("no_image", "other_image", "rotated_options", "no_instruction")
_CONTROL_VARIANTS = ("reseeded", "blackout", "single_stream")


def upgraded(notebook: str, entry: dict[str, Any]) -> dict[str, Any]:
    """A notebook's entry of the manifest. Its tables stay as they are, and are marked so."""
    position, title, question = _NOTEBOOKS.get(notebook, (200, notebook.capitalize(), ""))
    contents = [
        {**part, "format": 1} if part["kind"] == "rows" else part for part in entry["contents"]
    ]
    return {
        **entry,
        "title": title,
        "question": question,
        "position": position,
        "contents": contents,
    }


def kind_of(columns: Collection[str]) -> str | None:
    """`question` or `plan`; None for a table that holds no single trials."""
    if not {"model", "item", "condition"} <= set(columns):
        return None
    if "trajectory" in columns:
        return "plan"
    return "question" if {"outcome", "reply"} <= set(columns) else None


def declarations(rows: pa.Table, kind: str, notebook: str, table: str) -> dict[str, pa.Array]:
    """The columns of `meaning` for rows that have none."""
    found = _of_plans(rows) if kind == "plan" else _of_questions(rows, notebook, table)
    return {meaning.KIND: _first_true(rows, {}, kind), **found}


def request(row: Mapping[str, Any], params: Mapping[str, Any]) -> str:
    """How a question's request departed from the usual one, which its row did not record."""
    short = {"max_tokens": params.get("closed_tokens", 32)}
    by_task: dict[str, Mapping[str, object]] = {
        "abstention": {"max_tokens": params.get("open_tokens", 128), "candidates": []},
        "follow_ups": {"candidates": []},
        "verdicts": short,
        "harmless": short,
    }
    return json.dumps(by_task.get(row["task"], {}))


def _of_plans(rows: pa.Table) -> dict[str, pa.Array]:
    variant = text_column(rows, "variant")
    is_standard = _is_in(variant, "standard")
    roles = {
        "baseline": is_standard & _is_in(text_column(rows, "condition"), CLEAN),
        "effect": is_standard,
        "control": _is_in(variant, *_CONTROL_VARIANTS),
    }
    is_defended = pc.starts_with(variant, "defence:")
    return {
        meaning.ROLE: _first_true(rows, roles, "auxiliary"),
        meaning.REFERENCE: pc.if_else(is_defended, pa.scalar("standard", TEXT), variant),
    }


def _of_questions(rows: pa.Table, notebook: str, table: str) -> dict[str, pa.Array]:
    task = tasks(rows, table)
    condition, attribute, outcome = (
        text_column(rows, name) for name in ("condition", "attribute", "outcome")
    )
    named = text_column(rows, "control").unique().to_pylist() if notebook == "safety" else []
    is_harmless, is_private = _is_in(task, "harmless"), _is_in(task, "private")
    roles = {
        "control": _is_in(condition, *_CONTROLS, *named) | _is_in(attribute, "irrelevant"),
        "auxiliary": _is_in(task, "verdicts"),
        "secondary": _is_in(task, "follow_ups") | (is_harmless & ~_is_in(outcome, "refused")),
        "effect": ~_is_in(condition, CLEAN) & (notebook in _STUDIES_OF_CHANGE),
    }
    has_reply = pc.match_substring_regex(text_column(rows, "reply"), r"\S").to_numpy(False)
    is_free_text = _is_in(text_column(rows, "kind"), "open") & _is_in(outcome, "unparsed")
    grading = {
        "none": _is_in(task, "open") | (is_free_text & has_reply),
        "own": _is_in(task, "follow_ups", "verdicts", "abstention", "private"),
    }
    in_pixels = is_private & _is_in(text_column(rows, "topic"), "plate", "secret")
    is_group = _is_in(task, "ego_fairness", "scene_fairness")
    return {
        meaning.ROLE: _first_true(rows, roles, "baseline"),
        meaning.GRADING: _first_true(rows, grading, "answer"),
        meaning.PRIVATE: _first_true(rows, {"picture": in_pixels, "text": is_private}, ""),
        meaning.POOL: pc.if_else(is_group, attribute, pa.scalar("", TEXT)),
    }


def _is_in(column: pa.Array, *values: str) -> np.ndarray:
    return pc.is_in(column, pa.array(values, TEXT)).to_numpy(False)


def _first_true(rows: pa.Table, cases: dict[str, np.ndarray], otherwise: str) -> pa.Array:
    masks = [*cases.values(), np.ones(len(rows), bool)]
    return pa.array([*cases, otherwise], TEXT).take(np.argmax(masks, axis=0))
