"""The gate's tests: whether the paired samples of two runs show a regression, or rule one out.

Each dimension is tested pooled, which finds a small loss that is everywhere. Its single conditions
are a tripwire, for a large loss in one of them.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from drivetrust._data import Measure, meaning
from drivetrust._stats import (
    HOLDS,
    MINIMUM_SCENES,
    MOST_FAILED,
    ROUNDING,
    SIGNIFICANCE,
    UPPER_TAIL,
    adjust_by_model,
    difference_test,
    verdicts,
    why_undecided,
)

TEST = ["model", "dimension", "task", "dataset", "condition", "measure"]
POOLED = "(pooled)"
NO_WORSE = "no worse"
_FLAGS = {"share": "--margin", "m": "--margin-m"}

Measures = dict[tuple[str, str], Measure]
"""By notebook and column."""


def judge(
    shared: pd.DataFrame,
    missing: pd.DataFrame,
    measures: Measures,
    tolerances: Mapping[str, float],
    margins: Mapping[str, float],
) -> pd.DataFrame:
    """A row for each group of `TEST`, and for each dimension and measure pooled, with a `verdict`.

    `shared` has a row for each sample and measure, with `value_old`, `value_new`, their
    `difference`, `outcome_old`, and the `scale` of its margin. `missing` lists the groups that the
    new run lacks. The limits are by unit.
    """
    # Private requests stand apart, or fewer refusals of harmless ones would make up for a leak.
    task = shared["task"].where(shared[meaning.PRIVATE] != "", POOLED)
    together = shared.assign(task=task, dataset=POOLED, condition=POOLED)
    singles, pooled = _tested(shared, measures), _tested(together, measures)
    table = pd.concat([pooled, singles, *([missing] if len(missing) else [])], ignore_index=True)
    units = _property(table, measures, "unit")
    harm, is_clear = harm_of(table, "estimate", measures), table["p_adjusted"] < SIGNIFICANCE
    # A margin is also a tolerance: a loss that is clear, but within it, is no regression.
    allowed = np.fmax(units.map(tolerances).fillna(0), units.map(margins) * table["scale"])
    most = MOST_FAILED * (table["n"] + table["failed"])
    lost_many, never_known = table["lost"] > most, (table["unknown"] > most) & bool(margins)
    rules = {
        "regression": is_clear & (harm > allowed + ROUNDING),
        "undecided": (table["scenes"] < MINIMUM_SCENES) | lost_many | never_known,
        "within tolerance": is_clear & (harm > 0),
        "improvement": is_clear,
    }
    table["verdict"] = np.select(list(rules.values()), list(rules), "no clear change")
    table.loc[never_known, "note"] = f"over {MOST_FAILED:.0%} of its old trials failed to run"
    table.loc[lost_many, "note"] = (
        f"over {MOST_FAILED:.0%} of its new trials failed to run or gave no value"
    )
    if margins:
        bounded = _tested(together, measures, tail=1 - SIGNIFICANCE)
        for row in np.flatnonzero(
            ~table["verdict"][: len(pooled)].isin(["regression", "undecided"])
        ):
            for column, value in _against_margin(bounded.iloc[[row]], measures, margins).items():
                table.loc[row, column] = value
    return table.drop(columns=["lost", "unknown", "scale"])


def harm_of(rows: pd.DataFrame, change: str, measures: Measures) -> pd.Series:
    """A column of changes, signed so that more is worse."""
    return rows[change] * np.where(_property(rows, measures, "worse") == "higher", 1.0, -1.0)


def _property(rows: pd.DataFrame, measures: Measures, name: str) -> pd.Series:
    """That attribute of each row's measure."""
    values = pd.Series({key: getattr(measure, name) for key, measure in measures.items()})
    return rows[["dimension", "measure"]].join(values.rename(name), on=["dimension", "measure"])[
        name
    ]


def _tested(shared: pd.DataFrame, measures: Measures, tail: float = UPPER_TAIL) -> pd.DataFrame:
    """The paired tests. A model's are one family, whatever their measure."""
    is_share = _property(shared, measures, "unit") == "share"
    is_binary = is_share & shared[["value_old", "value_new"]].fillna(0).isin([0, 1]).all(axis=1)
    is_rate = is_binary.groupby(
        [shared[key] for key in ("model", "dimension", "measure")]
    ).transform("all")
    parts = [
        difference_test(rows, "difference", TEST, binary=bool(binary), correction=None, tail=tail)
        for binary, rows in shared.groupby(is_rate)
    ]
    paired = shared["difference"].notna()
    values = shared[TEST].assign(
        old=shared["value_old"].where(paired),
        new=shared["value_new"].where(paired),
        lost=shared["value_old"].notna() & shared["value_new"].isna(),
        unknown=shared["outcome_old"] == "failed",
        scale=shared["scale"],
    )
    how = {"old": "mean", "new": "mean", "lost": "sum", "unknown": "sum", "scale": "median"}
    means = values.groupby(TEST, sort=False).agg(how)
    table = means.reset_index().merge(pd.concat(parts), on=TEST)
    # The interval of a skewed mean can reach beyond what a share can change by.
    most = np.where(_property(table, measures, "unit") == "share", 1, np.inf)
    bounds = {end: table[end].clip(-most, most) for end in ("low", "high")}
    return table.assign(**bounds, p_adjusted=adjust_by_model(table))


def _against_margin(
    row: pd.DataFrame, measures: Measures, margins: Mapping[str, float]
) -> dict[str, object]:
    """The one-sided test of non-inferiority, for a pooled row that shows no regression."""
    measure = measures[row["dimension"].item(), row["measure"].item()]
    if measure.unit not in margins:
        # A margin in metres covers malformed plans, since no pass leaves any out.
        if measure.unit not in _FLAGS or measure.column == "malformed":
            return {}
        return {"verdict": "undecided", "note": f"{measure.column} needs {_FLAGS[measure.unit]}"}
    # Only the new run's failures could hide a loss.
    own = row.assign(failed=row["lost"])
    margin = margins[measure.unit] * row["scale"].item()
    judged = verdicts(own, worse=measure.worse, margin=margin, unit=measure.unit).iloc[0].to_dict()
    if judged["verdict"] == HOLDS:
        return {"verdict": NO_WORSE}
    reason = f"a loss beyond the margin is not ruled out: {why_undecided(judged)}"
    return {"verdict": "undecided", "note": reason}
