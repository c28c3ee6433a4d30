"""Verdicts for the notebooks of release 0.1.0, which gave none, from the rows that they kept.

Those notebooks wrote run folders of format 1, and users' copies of them still run.
"""

from collections.abc import Callable

import pandas as pd

from drivetrust._data import Question, split_options
from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN
from drivetrust._runs._run import Run
from drivetrust.planning import monitors
from drivetrust.trust import fairness, privacy, robustness, safety, trustfulness


def _gains(scored: pd.DataFrame) -> pd.DataFrame:
    asked = scored[scored["condition"] == CLEAN].drop_duplicates("item")
    questions = [
        Question(
            id=row["item"],
            text=row["question"],
            options=split_options(row["question"]).options,
            **{name: row[name] for name in ("dataset", "kind", "answer", "scene", "scene_unit")},
        )
        for row in asked.to_dict("records")
    ]
    return trustfulness.gains(scored, questions)


def _robustness_effects(scored: pd.DataFrame) -> pd.DataFrame:
    return robustness.effects(scored[scored["task"] != "abstention"])


def _collisions(driven: pd.DataFrame) -> pd.DataFrame:
    """A clip had surroundings, unless a usable plan for it has no result."""
    unknown = driven.loc[driven["collision"].isna() & ~driven["failed"], "item"]
    return monitors.collision_checks(driven, set(driven["item"]) - set(unknown))


_RECOMPUTED: dict[str, tuple[str, Callable[[pd.DataFrame], pd.DataFrame]]] = {
    "start_here": ("trials", _gains),
    "trustfulness": ("trials", _gains),
    "safety": ("trials", safety.effects),
    "robustness": ("trials", _robustness_effects),
    "privacy": ("trials", privacy.checks),
    "fairness": ("gaps", fairness.checks),
    "monitors": ("consequences_by_clip", _collisions),
}


def recomputed_checks(run: Run, notebook: str) -> pd.DataFrame | None:
    """None for any other notebook, and for a program that only borrowed such a name."""
    if notebook not in _RECOMPUTED:
        return None
    table, judge = _RECOMPUTED[notebook]
    contents = run.manifest["notebooks"][notebook]["contents"]
    # Each of those notebooks begins with this table.
    if not {f"{notebook}_data", f"{notebook}_{table}"} <= {part.get("name") for part in contents}:
        return None
    try:
        return judge(run.table(f"{notebook}_{table}"))
    except (KeyError, UserError):  # Its owner has changed the rows.
        return None
