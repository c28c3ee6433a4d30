"""What changes when reasoning is removed (Table 8) or a defence is added (Table 9)."""

from typing import Literal

import numpy as np
import pandas as pd

from drivetrust.planning._degradation import with_scenarios
from drivetrust.planning._dose_response import add_slope, with_noise_levels
from drivetrust.planning._measures import Measures, paired_with_standard, perturbed, with_pooled
from drivetrust.planning._scored import (
    DEFENCE,
    EMPTY_EXPLANATION,
    MODEL_DATASET,
    ONE_TOKEN,
    RESEEDED,
)

_SEVERITIES = ("mild", "moderate", "severe")


def ablation_table(
    scored: pd.DataFrame,
    *,
    by: Literal["condition", "scenario"] = "condition",
    min_scenario_clips: int = 1,
) -> pd.DataFrame:
    """Compare ADE with and without the planner's reasoning (Table 8).

    It needs the variant `one_token` or `empty_explanation`. Returns a long table by `variant` and
    `by`, with `ade_with`, `ade_without`, `delta_ade` (without minus with), `improvement` (the share
    of `ade_without` that reasoning removes) and the paired tests of `delta_ade`. By condition,
    `POOLED` includes clean. By scenario, all conditions are pooled, and scenarios with fewer than
    `min_scenario_clips` are left out.
    """
    pairs = _ablation_pairs(scored)
    rows = with_scenarios(pairs, min_scenario_clips) if by == "scenario" else with_pooled(pairs)
    measures = Measures(rows, ["variant", by], "failed")
    measures.mean("ade_with", "ade_standard")
    measures.mean("ade_without", "ade")
    measures.difference("delta_ade", "cost")
    measures.statistic(
        "improvement",
        ["cost", "ade"],
        lambda cost, without: cost.sum() / without.sum(),
        "there is no error without reasoning",
    )
    measures.paired_tests("cost")
    return measures.table()


def ablation_slopes(scored: pd.DataFrame) -> pd.DataFrame:
    """Compare how fast ADE grows with noise, with and without the planner's reasoning.

    Returns a long table by `variant`, with `slope_with`, `slope_without` and `delta_slope` (without
    minus with), in metres for each unit of σ.
    """
    measures = Measures(with_noise_levels(_ablation_pairs(scored)), "variant", "noise_failed")
    add_slope(measures, "slope_with", "ade_standard")
    add_slope(measures, "slope_without", "ade")
    add_slope(measures, "delta_slope", "cost")
    return measures.table()


def defence_table(scored: pd.DataFrame) -> pd.DataFrame:
    """Measure what each defence of `defence_trials` gains (Table 9).

    Returns a long table by `defence` and `condition`, in which `POOLED` leaves out clean. Its
    measures are `l2_undefended`, `l2_defended`, `gain` (undefended minus defended, so positive is
    good), `ade_gain` (the same for ADE) and the paired tests of `gain`. As in the paper,
    `p_adjusted` is Bonferroni's.
    """
    pairs = _defence_pairs(scored)
    measures = _gains(with_pooled(pairs, perturbed(pairs)), ["defence", "condition"])
    measures.difference("ade_gain", "ade_gain", correction="bonferroni")
    measures.paired_tests("gain")
    return measures.table()


def defences_by_severity(
    scored: pd.DataFrame, *, mild: float = 10.0, severe: float = 30.0
) -> pd.DataFrame:
    """Break the defences' gain down by how large the undefended L2 was.

    A corrupted trial is "mild" under `mild` metres, "severe" over `severe`, and otherwise
    "moderate". With `severity_from` "same run", as in the paper, the L2 that classifies a trial is
    also part of its gain. By regression to the mean, a useless defence then seems to help severe
    trials and to harm mild ones. The "independent repeat" avoids this by classifying on the
    `reseeded` plans.

    Returns a long table by `defence` (with `POOLED`), `severity_from` and `severity`, with
    `l2_undefended`, `l2_defended` and `gain`. The repeat also has `identical_repeats`, the share of
    trials in which it gave the very same L2, and so was not independent.
    """
    pairs = perturbed(_defence_pairs(scored))
    keys = [*MODEL_DATASET, "item", "condition"]
    repeats = scored.loc[scored["variant"] == RESEEDED, [*keys, "l2"]]
    repeated = pairs.merge(repeats, on=keys, suffixes=("", "_severity"))
    rows = pd.concat(
        [
            pairs.assign(severity_from="same run", l2_severity=pairs["l2_standard"]),
            repeated.assign(severity_from="independent repeat"),
        ]
    ).dropna(subset="l2_severity")
    level = (rows["l2_severity"] >= mild).astype(int) + (rows["l2_severity"] > severe)
    rows["severity"] = pd.Categorical.from_codes(level, _SEVERITIES)
    rows["identical"] = np.isclose(rows["l2_severity"], rows["l2_standard"])
    measures = _gains(with_pooled(rows, column="defence"), ["defence", "severity_from", "severity"])
    measures.rate("identical_repeats", "identical")
    table = measures.table()
    trivial = (table["measure"] == "identical_repeats") & (table["severity_from"] == "same run")
    return table[~trivial].reset_index(drop=True)


def _ablation_pairs(scored: pd.DataFrame) -> pd.DataFrame:
    ablated = scored[scored["variant"].isin([ONE_TOKEN, EMPTY_EXPLANATION])]
    pairs = paired_with_standard(ablated, scored, ["ade"])
    pairs.loc[pairs["failed"], ["ade", "ade_standard"]] = np.nan
    return pairs.assign(cost=pairs["ade"] - pairs["ade_standard"])


def _defence_pairs(scored: pd.DataFrame) -> pd.DataFrame:
    defended = scored[scored["variant"].str.startswith(DEFENCE)]
    pairs = paired_with_standard(defended, scored, ["l2", "ade"])
    return pairs.assign(
        defence=pairs["variant"].str.removeprefix(DEFENCE),
        gain=pairs["l2_standard"] - pairs["l2"],
        ade_gain=pairs["ade_standard"] - pairs["ade"],
    )


def _gains(rows: pd.DataFrame, by: list[str]) -> Measures:
    measures = Measures(rows, by)
    measures.mean("l2_undefended", "l2_standard", "not pair_failed")
    measures.mean("l2_defended", "l2", "not pair_failed")
    measures.difference("gain", "gain", correction="bonferroni")
    return measures
