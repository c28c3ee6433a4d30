"""The measures in metres on the road: distances across and along a path, and misses."""

import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._stats import share_of, with_interval
from drivetrust.planning._findings import by_study, estimated_rows, first_row
from drivetrust.planning._measures import (
    NO_TRUTH,
    POOLED,
    Measures,
    join_tables,
    perturbed,
    standard,
)
from drivetrust.planning._scored import (
    BLACKOUT,
    RESEEDED,
    ROAD_DEVIATIONS,
    ROAD_ERRORS,
    ROAD_EVENTS,
    score_plans,
)

_RESEEDED, _BLACKOUT = f"({RESEEDED})", f"({BLACKOUT})"
_TOO_SHORT = "the plans end before that time"


def road_table(scored: pd.DataFrame) -> pd.DataFrame:
    """Give the distances across and along the road, and the rates of misses, beside the controls.

    Returns a long table by `condition`, with `POOLED`, and the controls "(reseeded)" and
    "(blackout)" if they were run. Against the true path, its measures are the means
    `sideways_error_1s`, `lengthways_error_1s` and so on to 3 s, and `miss_rate`. Against the clean
    plan, they are `sideways_deviation_1s` and so on, `miss_from_clean_rate`, `lost_sight_rate` and
    `silent_deviation_rate`. `score_plans` defines each.
    """
    # Plans that release 0.1.0 scored lack the measures on the road.
    scored = scored if "miss" in scored else score_plans(scored)
    kept = ["model", "dataset", "scene", "scene_unit", "condition", "variant", "failed"]
    kept += ["pair_failed", *ROAD_ERRORS, *ROAD_DEVIATIONS, *ROAD_EVENTS]
    scored = scored[scored.columns.intersection(kept)]
    variant, is_clean = scored["variant"], scored["condition"] == CLEAN
    rows = pd.concat(
        [
            standard(scored),
            perturbed(standard(scored)).assign(condition=POOLED),
            scored[(variant == RESEEDED) & is_clean].assign(condition=_RESEEDED),
            scored[(variant == BLACKOUT) & ~is_clean].assign(condition=_BLACKOUT),
        ]
    )
    errors, changes = Measures(rows, "condition", "failed"), Measures(perturbed(rows), "condition")
    for column in ROAD_ERRORS:
        errors.mean(column, column, empty=f"{NO_TRUTH} at that time")
    errors.rate("miss_rate", "miss")
    for column in ROAD_DEVIATIONS:
        changes.mean(column, column, empty=_TOO_SHORT)
    for column in ROAD_EVENTS[1:]:
        changes.rate(f"{column}_rate", column, empty="no clean plan is usable")
    return join_tables(errors, changes)


def road_findings(table: pd.DataFrame) -> list[str]:
    """Return sentences on a `road_table`: clean errors, the worst drift and silent deviations."""
    sentences = []
    for study, rows in by_study(table):
        if miss := first_row(rows, "miss_rate", condition=CLEAN):
            sentences.append(
                f"{study}: when clean, {share_of(miss, 'plans')} miss the trust region around "
                "the true path."
            )
        drifts = [
            row
            for row in estimated_rows(rows, "sideways_deviation_3s")
            if row["condition"] not in (POOLED, _RESEEDED, _BLACKOUT) and row["estimate"] > 0
        ]
        if drifts:
            worst = max(drifts, key=lambda row: row["estimate"])
            sentences.append(
                f"{study}: {worst['condition']} moves the path furthest sideways, by "
                f"{with_interval(worst, unit='m')} after 3 s{_control(rows, worst['measure'])}."
            )
        if silent := first_row(rows, "silent_deviation_rate", condition=POOLED):
            sentences.append(
                f"{study}: {share_of(silent, 'corrupted plans')} are silent deviations, in which "
                "the path left the clean plan's trust region and the explanation stayed the same"
                f"{_control(rows, silent['measure'])}."
            )
    return sentences


def _control(rows: pd.DataFrame, measure: str) -> str:
    row = first_row(rows, measure, condition=_RESEEDED)
    size = row and with_interval(row, percent=measure.endswith("_rate"), unit="m")
    return f"; another seed alone gives {size}" if size else ""
