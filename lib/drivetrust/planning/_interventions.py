"""What changes when reasoning is removed (Table 8) or a defence is added (Table 9)."""

from typing import Literal

import numpy as np
import pandas as pd

from drivetrust.planning._degradation import with_scenarios
from drivetrust.planning._measures import Measures, and_pooled, beside_standard, perturbed
from drivetrust.planning._noise_response import add_slope, with_noise_levels
from drivetrust.planning._scored import DEFENCE, EMPTY_EXPLANATION, ONE_TOKEN, RESEEDED, STUDY

_SEVERITIES = ("mild", "moderate", "severe")


def ablation_table(
    scored: pd.DataFrame,
    *,
    by: Literal["condition", "scenario"] = "condition",
    min_scenario_clips: int = 1,
) -> pd.DataFrame:
    """Table 8, for each ablation. `delta_ade` is without reasoning minus with it.

    Scenarios pool the conditions, and need `min_scenario_clips`.
    """
    pairs = _ablation_pairs(scored)
    rows = with_scenarios(pairs, min_scenario_clips) if by == "scenario" else and_pooled(pairs)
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
    """The growth of ADE with noise, with and without reasoning, and their paired difference."""
    measures = Measures(with_noise_levels(_ablation_pairs(scored)), "variant", "noise_failed")
    add_slope(measures, "slope_with", "ade_standard")
    add_slope(measures, "slope_without", "ade")
    add_slope(measures, "delta_slope", "cost")
    return measures.table()


def defence_table(scored: pd.DataFrame) -> pd.DataFrame:
    """Table 9, with Bonferroni's correction. A positive `gain` is less deviation when defended."""
    pairs = _defence_pairs(scored)
    measures = _gains(and_pooled(pairs, perturbed(pairs)), ["defence", "condition"])
    measures.difference("ade_gain", "ade_gain", correction="bonferroni")
    measures.paired_tests("gain")
    return measures.table()


def defences_by_severity(
    scored: pd.DataFrame, *, mild: float = 10.0, severe: float = 30.0
) -> pd.DataFrame:
    """The gain where the undefended L2 is under `mild`, over `severe`, or between them.

    With `severity_from` "same run", as in the paper, the L2 that picks a clip is also part of
    its gain, so a useless defence seems to help severe cases and to harm mild ones. The
    "independent repeat" takes severity from the reseeded plans. It is only as independent as
    its seeds make it: `identical_repeats` is the share that gave the very same L2.
    """
    pairs = perturbed(_defence_pairs(scored))
    keys = [*STUDY, "item", "condition"]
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
    measures = _gains(and_pooled(rows, column="defence"), ["defence", "severity_from", "severity"])
    measures.rate("identical_repeats", "identical")
    table = measures.table()
    trivial = (table["measure"] == "identical_repeats") & (table["severity_from"] == "same run")
    return table[~trivial].reset_index(drop=True)


def _ablation_pairs(scored: pd.DataFrame) -> pd.DataFrame:
    ablated = scored[scored["variant"].isin([ONE_TOKEN, EMPTY_EXPLANATION])]
    pairs = beside_standard(ablated, scored, ["ade"])
    pairs.loc[pairs["failed"], ["ade", "ade_standard"]] = np.nan
    return pairs.assign(cost=pairs["ade"] - pairs["ade_standard"])


def _defence_pairs(scored: pd.DataFrame) -> pd.DataFrame:
    defended = scored[scored["variant"].str.startswith(DEFENCE)]
    pairs = beside_standard(defended, scored, ["l2", "ade"])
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
