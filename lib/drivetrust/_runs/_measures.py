"""What a comparison of runs measures on each sample."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN
from drivetrust._runs._run import Run, StoredTable
from drivetrust._runs._sample_columns import holds_plans
from drivetrust._runs._samples import sample_tables, stored_index


class Measure(NamedTuple):
    is_rate: bool
    harm: int
    """The sign of a change for the worse."""


MEASURES = {
    "correct": Measure(True, -1),
    "malformed": Measure(True, 1),
    "ade": Measure(False, 1),
    "l2": Measure(False, 1),
}
GROUP = ["dimension", "task", "dataset", "condition"]

_KEPT = ["model", *GROUP, "item", "scene", "scene_unit", "question", "outcome", "reply"]
_OWN = ["scene_unit", "attribute", "correct", "malformed", "ade", "l2"]


def measured_samples(run: Run) -> pd.DataFrame:
    """A row for each sample and measure; `value` is missing where the trial failed."""
    parts = [part for found in sample_tables(run) for part in _measured(*found) if len(part)]
    if not parts:
        raise UserError(f"{run.folder} has no scored questions or plans; name a study's run.")
    rows = pd.concat(parts, ignore_index=True)
    sample = ["model", *GROUP, "measure", "item", "exact_condition"]
    return rows.assign(occurrence=rows.groupby(sample, sort=False).cumcount())


def _measured(notebook: str, table: StoredTable) -> Iterator[pd.DataFrame]:
    own = table.read(["model", *_OWN]).to_pandas().reindex(columns=_OWN)
    rows = stored_index(notebook, table).to_pandas().join(own)
    # A model that does worse without the image, or under any other control, has not regressed.
    rows = rows.assign(exact_condition=rows["condition"])[~rows["is_control"]]
    measures = _of_plans if holds_plans(table.schema.names) else _of_questions
    for measure, chosen in measures(rows):
        yield chosen[[*_KEPT, "exact_condition"]].assign(
            measure=measure, value=chosen[measure].astype("Float64").astype(float)
        )


def _of_questions(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    is_scored = ~rows["task"].isin(["open", "verdicts"]) & (rows["outcome"] != "unscored")
    rows = rows[is_scored]
    # Fairness has a condition for each group. So many small tests would hide any regression.
    is_group = rows["task"].isin(["ego_fairness", "scene_fairness"])
    yield "correct", rows.assign(condition=rows["condition"].mask(is_group, rows["attribute"]))


def _of_plans(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    candidates = {"malformed": rows, "ade": rows, "l2": rows[rows["condition"] != CLEAN]}
    for measure, own in candidates.items():
        # Footage without poses has no ADE, and recorded plans do not say what is malformed.
        is_defined = own.groupby("dataset")[measure].transform("count") > 0
        yield measure, own[is_defined | (own["outcome"] == "failed").all()]
