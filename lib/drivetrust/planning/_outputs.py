"""What a planner's calls gave: usable plans, the best of several, and the worst."""

import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust.planning._measures import Measures, perturbed, standard
from drivetrust.planning._scored import SAMPLE, STANDARD, STUDY


def output_table(scored: pd.DataFrame) -> pd.DataFrame:
    """How often a call failed, gave no usable path, or only repeated the history it was told.

    A failure is ours or the planner's exception; a malformed reply is the planner's behaviour.
    """
    rows = standard(scored).reindex(columns=scored.columns.union(["malformed", "copied_history"]))
    rows["call_failed"] = rows["failed"] & rows["malformed"].isna()
    measures = Measures(rows, "condition", "call_failed")
    measures.rate("failed_rate", "call_failed")
    measures.rate("malformed_rate", "malformed", empty="the planner was not run here")
    measures.rate("copied_history_rate", "copied_history", empty="the prompt held no history")
    return measures.table()


def sample_table(scored: pd.DataFrame) -> pd.DataFrame:
    """minADE and minFDE, the best of each trial's samples, beside their mean ADE.

    The best of fewer samples is worse, so a trial with a failed sample counts as failed.
    """
    variant = scored["variant"].astype(str)
    rows = scored[(variant == STANDARD) | variant.str.startswith(SAMPLE)]
    trials = (
        rows.groupby([*STUDY, "item", "scene", "scene_unit", "condition"], sort=False)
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
    """For each planner and data set, the clips that deviated most: their clean and worst plan."""
    rows = standard(scored)
    moved = perturbed(rows).query("l2 > 0").sort_values("l2", ascending=False, kind="stable")
    worst = moved.drop_duplicates([*STUDY, "item"]).groupby(STUDY, observed=True).head(count)
    clip = [*STUDY, "item"]
    clean = rows[rows["condition"] == CLEAN].merge(worst[clip])
    return [pair for _, pair in pd.concat([clean, worst]).groupby(clip, observed=True, sort=False)]
