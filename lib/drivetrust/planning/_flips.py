"""What a changed explanation says about the path: Tables 5 to 7, and the kinds of change."""

import numpy as np
import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._scoring import FLIP_KINDS
from drivetrust._stats import (
    auroc,
    cohens_d,
    correlation,
    correlation_of_means,
    dense_ranks,
    rank_correlation,
    ratio,
    ratio_of_means,
    roc_curve,
    unpaired_t_test,
)
from drivetrust.planning._measures import (
    NO_EXPLANATIONS,
    Measures,
    and_pooled,
    beside_standard,
    join_tables,
    perturbed,
    standard,
)
from drivetrust.planning._scored import SINGLE_STREAM, STANDARD, STUDY

_NO_FLIPS = "no explanation flipped"
_ALL_FLIPS = "every explanation flipped"
_NO_CONTRAST = "needs flipped and unflipped plans, and deviations that vary"
_NO_RATIO = "needs flipped plans, and unflipped ones that deviate"


def deviation_by_flip(scored: pd.DataFrame) -> pd.DataFrame:
    """Tables 5 and 6: L2 deviation where the explanation changed and where it did not."""
    return _deviation_by_flip(_comparisons(scored), "condition").table()


def seeding_table(scored: pd.DataFrame) -> pd.DataFrame:
    """Table 5 with separate seeds beside the paper's single stream, on the same trials."""
    rows = perturbed(scored[scored["variant"].isin([STANDARD, SINGLE_STREAM])])
    variants = rows.groupby([*STUDY, "item", "condition"], observed=True)["variant"]
    measures = _deviation_by_flip(rows[variants.transform("size") == 2], "variant")
    measures.rate("flip_rate", "flip")
    measures.mean("mean_l2", "l2")
    measures.rate("tail_rate", "tail")
    return measures.table()


def across_conditions(scored: pd.DataFrame) -> pd.DataFrame:
    """Figure 2: how the conditions' flip rates correlate with their mean L2, and with ΔADE.

    The first is largely arithmetic, since each mean mixes flipped and unflipped plans in the
    proportion of the flip rate. Intervals hold the conditions fixed.
    """
    rows = perturbed(standard(scored))
    measures = Measures(rows.assign(level=pd.factorize(rows["condition"])[0]))
    undefined = "needs three conditions that differ in both measures"
    for value in ("l2", "delta_ade"):
        columns = ["level", "flip", value]
        measures.statistic(f"r_{value}", columns, correlation_of_means, undefined, "fisher")
    return measures.table()


def similarity_correlations(scored: pd.DataFrame) -> pd.DataFrame:
    """L2 deviation against the Jaccard similarity and, if it was added, the embedding's."""
    rows = perturbed(standard(scored))
    similarities = list(rows.columns.intersection(["jaccard", "embedding"]))
    ranks = {f"{name}_rank": dense_ranks(rows[name].to_numpy()) for name in [*similarities, "l2"]}
    measures = Measures(rows.assign(**ranks))
    for name in similarities:
        for label, columns, function in [
            ("pearson", [name, "l2"], correlation),
            ("spearman", [f"{name}_rank", "l2_rank"], rank_correlation),
        ]:
            undefined = "the similarity or the deviation does not vary"
            measures.statistic(
                f"{name}_{label}", columns, function, undefined, "fisher", NO_EXPLANATIONS
            )
    return measures.table()


def alarm_table(scored: pd.DataFrame) -> pd.DataFrame:
    """Table 7: a flip as the alarm for a deviation beyond the threshold."""
    rows, scores = _with_alarm_scores(scored)
    measures = Measures(rows, "condition")
    measures.rate("precision", "tail", "flip", _NO_FLIPS)
    measures.rate("recall", "flip", "tail", "no deviation exceeds the threshold")
    measures.rate("fpr", "flip", "not tail", "every deviation exceeds the threshold")
    for score in scores:
        measures.add(f"auroc_{score}", auroc(measures.rows, score, "tail", measures.by), "flip")
    return measures.table()


def alarm_curves(scored: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """ROC curves of each alarm `score`: recall (`estimate`) at each `fpr`, with its band."""
    rows, scores = _with_alarm_scores(scored)
    rows = rows[rows["flip"].notna() | rows["pair_failed"]]
    by = [*STUDY, "condition", "score"]
    curves = [roc_curve(rows.assign(score=name), name, "tail", by, seed=seed) for name in scores]
    return pd.concat(curves, ignore_index=True)


def flip_kinds(scored: pd.DataFrame) -> pd.DataFrame:
    """Each kind's share of the flips."""
    rows = _comparisons(scored)
    kinds = {kind: rows["flip_kind"].isin([kind]).astype(float) for kind in FLIP_KINDS}
    measures = Measures(rows.assign(**kinds), "condition")
    for kind in FLIP_KINDS:
        measures.rate(kind, kind, "flip", _NO_FLIPS)
    return measures.table()


def hedging_table(scored: pd.DataFrame) -> pd.DataFrame:
    """How often explanations voice doubt, and how much more often than on clean frames."""
    rows = standard(scored)
    rates = Measures(rows, "condition", "failed")
    rates.rate("hedging_rate", "hedging")
    pairs = beside_standard(
        perturbed(rows).assign(corruption=lambda rows: rows["condition"], condition=CLEAN),
        scored,
        ["hedging"],
    )
    change = pairs["hedging"] - pairs["hedging_standard"]
    pairs = pairs.assign(condition=pairs["corruption"], delta_hedging=change)
    changes = Measures(pairs, "condition")
    changes.difference("delta_hedging", "delta_hedging", binary=True, empty=NO_EXPLANATIONS)
    return join_tables(rates, changes)


def _comparisons(scored: pd.DataFrame) -> pd.DataFrame:
    return and_pooled(perturbed(standard(scored)))


def _with_alarm_scores(scored: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    rows = _comparisons(scored)
    scores = {"binary": rows["flip"], "graded": 1 - rows["jaccard"]}
    if "embedding" in rows:
        scores["semantic"] = 1 - rows["embedding"]
    return rows.assign(**scores), list(scores)


def _deviation_by_flip(rows: pd.DataFrame, by: str) -> Measures:
    measures = Measures(rows, by)
    columns = ["flip", "l2"]
    measures.mean("l2_changed", "l2", "flip", _NO_FLIPS)
    measures.mean("l2_unchanged", "l2", "not flip", _ALL_FLIPS)
    measures.statistic("mean_ratio", columns, ratio_of_means, _NO_RATIO, "log")
    measures.median("median_changed", "l2", "flip", _NO_FLIPS)
    measures.median("median_unchanged", "l2", "not flip", _ALL_FLIPS)
    measures.add("median_ratio", _median_ratio(measures), columns)
    measures.statistic("point_biserial", columns, correlation, _NO_CONTRAST, "fisher")
    measures.statistic("cohens_d", columns, cohens_d, _NO_CONTRAST)
    measures.unclustered("t", columns, lambda *each: unpaired_t_test(*each)[0], _NO_CONTRAST)
    measures.unclustered("p", columns, lambda *each: unpaired_t_test(*each)[1], _NO_CONTRAST)
    return measures


def _median_ratio(measures: Measures) -> pd.DataFrame:
    """Combines the two medians' intervals on the log scale (MOVER), as if they were independent."""
    top, bottom = measures["median_changed"], measures["median_unchanged"]
    estimate = ratio(top["estimate"].to_numpy(), bottom["estimate"].to_numpy())
    with np.errstate(all="ignore"):
        down, up = (
            np.hypot(
                np.log(top[ours] / top["estimate"]), np.log(bottom[theirs] / bottom["estimate"])
            )
            for ours, theirs in [("low", "high"), ("high", "low")]
        )
    bounded = np.isfinite(down + up)
    no_interval = "no interval: a median has none, or could be zero"
    return measures["mean_ratio"].assign(
        estimate=estimate,
        low=estimate / np.exp(down.where(bounded)),
        high=estimate * np.exp(up.where(bounded)),
        note=np.select([np.isnan(estimate), ~bounded], [_NO_RATIO, no_interval], ""),
        p=np.nan,
    )
