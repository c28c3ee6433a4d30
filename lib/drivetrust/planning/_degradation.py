"""How far corruptions move a planner: Tables 2 and 3, scenarios, and their controls."""

from collections.abc import Sequence

import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._scoring import HORIZON_COLUMNS, SCENARIOS
from drivetrust._stats import cohens_d_of_pairs
from drivetrust.planning._measures import (
    NO_TRUTH,
    Measures,
    and_pooled,
    join_tables,
    perturbed,
    standard,
)
from drivetrust.planning._scored import BLACKOUT, RESEEDED, STUDY


def baseline_table(scored: pd.DataFrame, baselines: Sequence[str]) -> pd.DataFrame:
    """Table 2: each other model's clean ADE against each baseline's, on the clips they share.

    `delta_ade` is the model minus the baseline, and `improvement` the share of the baseline's
    error that the model removes.
    """
    clean = standard(scored[scored["condition"] == CLEAN])
    is_baseline = clean["model"].isin(baselines)
    partners = clean.loc[is_baseline, [*STUDY, "item", "ade", "failed"]]
    pairs = clean[~is_baseline].merge(
        partners.rename(columns={"model": "baseline"}),
        on=["dataset", "item"],
        suffixes=("", "_baseline"),
    )
    pairs["failed"] |= pairs["failed_baseline"]
    pairs["delta_ade"] = pairs["ade"] - pairs["ade_baseline"]
    measures = Measures(pairs, "baseline", "failed")
    measures.mean("ade", "ade", "not failed")
    measures.mean("baseline_ade", "ade_baseline", "not failed")
    measures.difference("delta_ade", "delta_ade")
    measures.statistic(
        "improvement",
        ["ade", "ade_baseline"],
        lambda ours, theirs: 1 - ours.sum() / theirs.sum(),
        "the baseline makes no error",
    )
    measures.paired_tests("delta_ade")
    return measures.table()


def condition_table(scored: pd.DataFrame) -> pd.DataFrame:
    """Table 3, with medians, tails and failures beside the means."""
    errors = Measures(standard(scored), "condition", "failed")
    errors.mean("ade", "ade")
    errors.median("median_ade", "ade")
    errors.percentile_95("p95_ade", "ade")
    errors.mean("fde", "fde")
    errors.rate("implausible_rate", "implausible")
    errors.rate("failure_rate", "failed")
    changes = _changes(perturbed(standard(scored)), "condition")
    changes.statistic("cohens_d", ["ade", "delta_ade"], cohens_d_of_pairs, "ADE does not vary")
    changes.paired_tests("delta_ade")
    return join_tables(errors, changes)


def horizon_table(scored: pd.DataFrame) -> pd.DataFrame:
    """The error at 1, 2 and 3 s (UniAD's convention) and averaged up to then (ST-P3's)."""
    measures = Measures(standard(scored), "condition", "failed")
    for column in HORIZON_COLUMNS:
        measures.mean(column, column, empty=f"{NO_TRUTH} at that time")
    return measures.table()


def scenario_table(scored: pd.DataFrame, *, min_scenario_clips: int = 1) -> pd.DataFrame:
    """Figure 3: each scenario with `min_scenario_clips` or more (the paper asks for 100)."""
    rows = with_scenarios(standard(scored), min_scenario_clips)
    by = ["scenario", "condition"]
    clean = Measures(rows[rows["condition"] == CLEAN], by, "failed")
    clean.mean("ade", "ade")
    changes = Measures(and_pooled(perturbed(rows)), by)
    changes.difference("delta_ade", "delta_ade")
    changes.rate("flip_rate", "flip")
    return join_tables(clean, changes)


def with_scenarios(rows: pd.DataFrame, min_scenario_clips: int) -> pd.DataFrame:
    """The rows whose scenario is known and has enough clips, in the scenarios' usual order."""
    clips = rows.groupby([*STUDY, "scenario"], observed=True)["item"].transform("nunique")
    return rows[clips >= min_scenario_clips].astype({"scenario": pd.CategoricalDtype(SCENARIOS)})


def repeated_failures(scored: pd.DataFrame, *, at_least: int = 3) -> pd.DataFrame:
    """The share of clips that exceed the L2 threshold under `at_least` conditions.

    A clip counts as failed where its missing plans could have changed the answer.
    """
    rows = perturbed(standard(scored))
    tried = rows.groupby(STUDY, observed=True)["condition"].transform("nunique")
    clips = rows.assign(tried=tried).groupby([*STUDY, "item"], observed=True, sort=False)
    labels = rows.columns.intersection(["scene", "scene_unit"])
    counts = clips[[*labels, "tried"]].first()
    exceeded = clips["tail"].sum()
    possible = exceeded + counts["tried"] - clips["tail"].count()
    counts["pair_failed"] = (exceeded < at_least) & (possible >= at_least)
    undefined = counts["pair_failed"] | (counts["tried"] < at_least)
    counts["repeated"] = (exceeded >= at_least).astype(float).mask(undefined)
    measures = Measures(counts.reset_index())
    measures.rate("repeated_failure_rate", "repeated", empty=f"fewer than {at_least} conditions")
    return measures.table()


def reseeded_floor(scored: pd.DataFrame) -> pd.DataFrame:
    """Clean against clean with other seeds: what sampling alone does to flips and deviations."""
    floor = (scored["variant"] == RESEEDED) & (scored["condition"] == CLEAN)
    return _changes(scored[floor]).table()


def blackout_table(scored: pd.DataFrame) -> pd.DataFrame:
    """What losing every pixel changes. A planner that it leaves unmoved does not look."""
    rows = scored[scored["condition"] == BLACKOUT]
    # Run as a variant of its own, the control stays out of the pooled tables.
    own = rows["variant"] == BLACKOUT
    return _changes(rows[own] if own.any() else standard(rows)).table()


def _changes(rows: pd.DataFrame, by: Sequence[str] = ()) -> Measures:
    measures = Measures(rows, by)
    measures.difference("delta_ade", "delta_ade")
    measures.rate("flip_rate", "flip")
    measures.mean("mean_l2", "l2")
    measures.median("median_l2", "l2")
    measures.percentile_95("p95_l2", "l2")
    measures.rate("tail_rate", "tail")
    return measures
