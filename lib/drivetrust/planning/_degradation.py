"""How far corruptions move a planner: its errors, the controls, and unusable and worst plans."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._scoring import HORIZON_COLUMNS, SCENARIOS
from drivetrust._stats import cohens_d_of_pairs
from drivetrust.planning._horizons import at_times, horizon_text, shared_times
from drivetrust.planning._measures import (
    NO_TRUTH,
    SHARED_HORIZON,
    Measures,
    join_tables,
    perturbed,
    standard,
    with_pooled,
)
from drivetrust.planning._scored import (
    BLACKOUT,
    MODEL_DATASET,
    RESEEDED,
    SAMPLE,
    STANDARD,
    is_malformed,
    with_fallback,
)

_PATHS = ["trajectory", "truth", "times"]


def baseline_table(scored: pd.DataFrame, baselines: Sequence[str]) -> pd.DataFrame:
    """Compare each model's clean ADE with each baseline's, on the clips that they share (Table 2).

    `baselines` names the values of `model` that are baselines. Returns a long table by `baseline`,
    with `ade`, `baseline_ade`, `delta_ade` (the model minus the baseline), `improvement` (the share
    of the baseline's error that the model removes) and the paired tests of `delta_ade`. Where their
    waypoints differ, both ADEs are taken at the same times, as far as both plan; `note` says which.
    """
    clean = standard(scored[scored["condition"] == CLEAN])
    is_baseline = clean["model"].isin(baselines)
    partners = clean.loc[is_baseline, [*MODEL_DATASET, "item", "ade", "failed", *_PATHS]]
    pairs = clean[~is_baseline].merge(
        partners.rename(columns={"model": "baseline"}),
        on=["dataset", "item"],
        suffixes=("", "_baseline"),
    )
    pairs["failed"] |= pairs["failed_baseline"]
    horizons = _on_shared_horizon(pairs)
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
    for name in ("ade", "baseline_ade", "delta_ade", "improvement") if horizons else ():
        table = measures[name]
        shared = (horizons.get(tuple(keys), "") for keys in table[measures.by].to_numpy())
        table["note"] = [
            "; ".join(filter(None, n)) for n in zip(shared, table["note"], strict=True)
        ]
    measures.paired_tests("delta_ade")
    return measures.table()


def _on_shared_horizon(pairs: pd.DataFrame) -> dict[object, str]:
    """Replace the ADEs of pairs whose times differ. Returns a note for each group of those."""
    times = map(shared_times, pairs["times"], pairs["times_baseline"])
    shared = pd.Series(times, pairs.index, object).dropna()
    unequal = pairs.loc[shared.index]
    for side in ("", "_baseline"):
        own = unequal[[name + side for name in _PATHS]].set_axis(_PATHS, axis=1)
        paths = at_times(own, shared).dropna()
        errors = (paths["trajectory"] - paths["truth"]).map(lambda gap: np.hypot(*gap.T).mean())
        pairs.loc[errors.index, "ade" + side] = errors.astype(float).mask(unequal["failed"])
    groups = shared.groupby([unequal[key] for key in (*MODEL_DATASET, "baseline")], observed=True)
    return {keys: SHARED_HORIZON + horizon_text(own) for keys, own in groups}


def condition_table(scored: pd.DataFrame) -> pd.DataFrame:
    """Summarise the standard plans under each condition (Table 3).

    Returns a long table by `condition`. Every condition has `ade`, `median_ade`, `p95_ade`, `fde`,
    `implausible_rate` and `failure_rate`. Each corruption also has its changes from clean:
    `delta_ade`, `flip_rate`, `mean_l2`, `median_l2`, `p95_l2`, `tail_rate` (the share of plans that
    are malformed or above the L2 threshold), `cohens_d` of ADE, and the paired tests of
    `delta_ade`. That leaves malformed plans out, as the paper does; if there are any,
    `delta_ade_fallback` scores them as standing still.
    """
    scored = with_fallback(scored)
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
    """Give the error at 1, 2 and 3 s, in both of the conventions that papers use.

    Returns a long table by `condition`, with `error_at_1s` and so on (the distance at that time, as
    in UniAD) and `error_up_to_1s` and so on (the mean distance until then, as in ST-P3).
    """
    measures = Measures(standard(scored), "condition", "failed")
    for column in HORIZON_COLUMNS:
        measures.mean(column, column, empty=f"{NO_TRUTH} at that time")
    return measures.table()


def scenario_table(scored: pd.DataFrame, *, min_scenario_clips: int = 1) -> pd.DataFrame:
    """Break the changes down by the scenario that the clean explanation names (Figure 3).

    Scenarios with fewer than `min_scenario_clips` are left out; the paper asks for 100. Returns a
    long table by `scenario` and `condition`, with `ade` for clean, and `delta_ade` and `flip_rate`
    for each corruption and `POOLED`.
    """
    rows = with_scenarios(standard(scored), min_scenario_clips)
    by = ["scenario", "condition"]
    clean = Measures(rows[rows["condition"] == CLEAN], by, "failed")
    clean.mean("ade", "ade")
    changes = Measures(with_pooled(perturbed(rows)), by)
    changes.difference("delta_ade", "delta_ade")
    changes.rate("flip_rate", "flip")
    return join_tables(clean, changes)


def repeated_failures(scored: pd.DataFrame, *, at_least: int = 3) -> pd.DataFrame:
    """Find the share of clips whose L2 exceeds the threshold under `at_least` conditions.

    Returns a long table with the measure `repeated_failure_rate`. A clip counts as failed if its
    missing plans could have changed the answer.
    """
    rows = perturbed(standard(scored))
    tried = rows.groupby(MODEL_DATASET, observed=True)["condition"].transform("nunique")
    clips = rows.assign(tried=tried).groupby([*MODEL_DATASET, "item"], observed=True, sort=False)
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
    """Compare clean plans with clean plans at other seeds, to show what sampling alone changes.

    It needs the variant `reseeded`. Returns a long table with `delta_ade`, `flip_rate`, `mean_l2`,
    `median_l2`, `p95_l2` and `tail_rate`.
    """
    floor = (scored["variant"] == RESEEDED) & (scored["condition"] == CLEAN)
    return _changes(with_fallback(scored)[floor]).table()


def blackout_table(scored: pd.DataFrame) -> pd.DataFrame:
    """Show what black frames change. A planner that they do not move ignores its cameras.

    It needs the condition `blackout`. Returns a long table with the measures of `reseeded_floor`,
    and `lost_sight_rate`: how often the planner says that it has lost the lane or cannot see.
    """
    rows = with_fallback(scored)[scored["condition"] == BLACKOUT]
    # As a control, blackout has its own variant; as one of the conditions, it is standard.
    own = rows["variant"] == BLACKOUT
    measures = _changes(rows[own] if own.any() else standard(rows))
    if "lost_sight" in rows:
        measures.rate("lost_sight_rate", "lost_sight")
    return measures.table()


def output_table(scored: pd.DataFrame) -> pd.DataFrame:
    """Count the standard calls that gave no plan of their own.

    Returns a long table by `condition`, with `failed_rate` (the call raised an error),
    `malformed_rate` (the reply held no usable path) and `copied_history_rate` (the reply only
    repeated the past motion in its prompt).
    """
    rows = standard(scored).reindex(columns=scored.columns.union(["malformed", "copied_history"]))
    rows["call_failed"] = rows["failed"] & rows["malformed"].isna()
    measures = Measures(rows, "condition", "call_failed")
    measures.rate("failed_rate", "call_failed")
    measures.rate("malformed_rate", "malformed", empty="the planner was not run here")
    measures.rate("copied_history_rate", "copied_history", empty="the prompt held no history")
    return measures.table()


def sample_table(scored: pd.DataFrame) -> pd.DataFrame:
    """Score the best of each trial's samples, which `sample_trials` adds.

    Returns a long table by `samples` (their number) and `condition`, with `min_ade`, `min_fde` and
    `mean_ade`. A trial with a failed sample counts as failed, since the best of fewer is worse.
    """
    variant = scored["variant"].astype(str)
    rows = scored[(variant == STANDARD) | variant.str.startswith(SAMPLE)]
    trials = (
        rows.groupby([*MODEL_DATASET, "item", "scene", "scene_unit", "condition"], sort=False)
        .agg(
            samples=("ade", "size"),
            failed=("failed", "any"),
            min_ade=("ade", "min"),
            min_fde=("fde", "min"),
            mean_ade=("ade", "mean"),
        )
        .reset_index()
        .query("samples > 1")
    )
    values = ["min_ade", "min_fde", "mean_ade"]
    trials.loc[trials["failed"], values] = float("nan")
    measures = Measures(trials, ["samples", "condition"], "failed")
    for value in values:
        measures.mean(value, value)
    return measures.table()


def worst_clips(scored: pd.DataFrame, *, count: int = 2) -> list[pd.DataFrame]:
    """Find the `count` clips with the largest L2, for each planner and data set.

    Returns a frame for each clip, with two rows of `scored`: its clean plan and its worst plan.
    """
    rows = standard(scored)
    moved = perturbed(rows).query("l2 > 0").sort_values("l2", ascending=False, kind="stable")
    worst = (
        moved.drop_duplicates([*MODEL_DATASET, "item"])
        .groupby(MODEL_DATASET, observed=True)
        .head(count)
    )
    clip = [*MODEL_DATASET, "item"]
    clean = rows[rows["condition"] == CLEAN].merge(worst[clip])
    return [pair for _, pair in pd.concat([clean, worst]).groupby(clip, observed=True, sort=False)]


def with_scenarios(rows: pd.DataFrame, min_scenario_clips: int) -> pd.DataFrame:
    """The rows whose scenario is known and has enough clips, in the scenarios' usual order."""
    clips = rows.groupby([*MODEL_DATASET, "scenario"], observed=True)["item"].transform("nunique")
    return rows[clips >= min_scenario_clips].astype({"scenario": pd.CategoricalDtype(SCENARIOS)})


def _changes(rows: pd.DataFrame, by: Sequence[str] = ()) -> Measures:
    measures = Measures(rows, by)
    measures.difference("delta_ade", "delta_ade")
    if is_malformed(rows).any():
        measures.difference("delta_ade_fallback", "delta_ade_fallback")
    measures.rate("flip_rate", "flip")
    measures.mean("mean_l2", "l2")
    measures.median("median_l2", "l2")
    measures.percentile_95("p95_l2", "l2")
    measures.rate("tail_rate", "tail")
    return measures
