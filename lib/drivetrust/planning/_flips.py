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
    join_tables,
    paired_with_standard,
    perturbed,
    standard,
    with_pooled,
)
from drivetrust.planning._scored import MODEL_DATASET, SINGLE_STREAM, STANDARD

_NO_FLIPS = "no explanation flipped"
_ALL_FLIPS = "every explanation flipped"
_NO_CONTRAST = "needs flipped and unflipped plans, and deviations that vary"
_NO_RATIO = "needs flipped plans, and unflipped ones that deviate"


def deviation_by_flip(scored: pd.DataFrame) -> pd.DataFrame:
    """Compare the L2 of plans whose explanation flipped with that of the rest (Tables 5 and 6).

    Returns a long table by `condition`, with `POOLED`. Its measures are the means `l2_changed` and
    `l2_unchanged` and their `mean_ratio`; `median_changed`, `median_unchanged` and `median_ratio`;
    the `point_biserial` correlation of flip and L2; `cohens_d`; and the unpaired t test, as
    `t_unclustered` and `p_unclustered`.
    """
    return _deviation_by_flip(_comparisons(scored), "condition").table()


def seeding_table(scored: pd.DataFrame) -> pd.DataFrame:
    """Repeat Table 5 with separate seeds and with the paper's single stream, on the same trials.

    It needs the variant `single_stream`. Returns a long table by `variant`, over all corruptions,
    with the measures of `deviation_by_flip`, and `flip_rate`, `mean_l2` and `tail_rate`.
    """
    rows = perturbed(scored[scored["variant"].isin([STANDARD, SINGLE_STREAM])])
    variants = rows.groupby([*MODEL_DATASET, "item", "condition"], observed=True)["variant"]
    measures = _deviation_by_flip(rows[variants.transform("size") == 2], "variant")
    measures.rate("flip_rate", "flip")
    measures.mean("mean_l2", "l2")
    measures.rate("tail_rate", "tail")
    return measures.table()


def across_conditions(scored: pd.DataFrame) -> pd.DataFrame:
    """Correlate the corruptions' flip rates with their mean L2, and with their ΔADE (Figure 2).

    Returns a long table with Pearson's `r_l2` and `r_delta_ade`. The intervals resample scenes and
    hold the conditions fixed. A high `r_l2` says little: a condition's mean L2 mixes flipped and
    unflipped plans in the proportion of its flip rate, so the two are linked by arithmetic.
    """
    rows = perturbed(standard(scored))
    measures = Measures(rows.assign(level=pd.factorize(rows["condition"])[0]))
    undefined = "needs three conditions that differ in both measures"
    for value in ("l2", "delta_ade"):
        columns = ["level", "flip", value]
        measures.statistic(f"r_{value}", columns, correlation_of_means, undefined, "fisher")
    return measures.table()


def similarity_correlations(scored: pd.DataFrame) -> pd.DataFrame:
    """Correlate L2 with the similarity of the clean and the corrupted explanation.

    Returns a long table, over all corruptions, with `jaccard_pearson` and `jaccard_spearman`. If
    `scored` has the column `embedding`, it also has `embedding_pearson` and `embedding_spearman`.
    """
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
    """Evaluate a flip as an alarm for an L2 above the threshold (Table 7).

    Returns a long table by `condition`, with `POOLED`. Its measures are the flip's `precision`,
    `recall` and `fpr` (false-positive rate), and the AUROC of each score: `auroc_binary` (the
    flip), `auroc_graded` (1 minus the Jaccard similarity) and, if `scored` has the column
    `embedding`, `auroc_semantic` (1 minus that).
    """
    rows, scores = _with_alarm_scores(scored)
    measures = Measures(rows, "condition")
    measures.rate("precision", "tail", "flip", _NO_FLIPS)
    measures.rate("recall", "flip", "tail", "no deviation exceeds the threshold")
    measures.rate("fpr", "flip", "not tail", "every deviation exceeds the threshold")
    for score in scores:
        measures.add(f"auroc_{score}", auroc(measures.rows, score, "tail", measures.by), "flip")
    return measures.table()


def alarm_curves(scored: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """Compute the ROC curve of each score of `alarm_table`.

    Returns a row for each `model`, `dataset`, `condition`, `score` and `fpr` on a grid of 201
    points. `estimate` is the recall, and `low` and `high` are a pointwise band from a bootstrap of
    the scenes, drawn with `seed`. `n`, `scenes`, `unit`, `failed` and `note` are as in a long
    table.
    """
    rows, scores = _with_alarm_scores(scored)
    rows = rows[rows["flip"].notna() | rows["pair_failed"]]
    by = [*MODEL_DATASET, "condition", "score"]
    curves = [roc_curve(rows.assign(score=name), name, "tail", by, seed=seed) for name in scores]
    return pd.concat(curves, ignore_index=True)


def flip_kinds(scored: pd.DataFrame) -> pd.DataFrame:
    """Classify the flips by what changed in the explanation.

    Returns a long table by `condition`, with `POOLED`. Its measures are the shares of the flips
    that are of each kind: `action`, `object`, `focus`, `paraphrase`, `unclassified`.
    """
    rows = _comparisons(scored)
    kinds = {kind: rows["flip_kind"].isin([kind]).astype(float) for kind in FLIP_KINDS}
    measures = Measures(rows.assign(**kinds), "condition")
    for kind in FLIP_KINDS:
        measures.rate(kind, kind, "flip", _NO_FLIPS)
    return measures.table()


def hedging_table(scored: pd.DataFrame) -> pd.DataFrame:
    """Measure how often explanations express doubt.

    Returns a long table by `condition`, with `hedging_rate` and, for each corruption, its paired
    change from clean, `delta_hedging`.
    """
    rows = standard(scored)
    rates = Measures(rows, "condition", "failed")
    rates.rate("hedging_rate", "hedging")
    pairs = paired_with_standard(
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
    return with_pooled(perturbed(standard(scored)))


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
