"""Paired comparisons, corrections for multiplicity, classical tests, and a betting test."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from drivetrust._errors import UserError
from drivetrust._stats._clusters import (
    Clusters,
    Columns,
    as_list,
    number_groups,
    numbers,
    partition,
    ratio,
    require_columns,
    two_sided_p,
)
from drivetrust._stats._estimates import effective_n, is_constant
from drivetrust._stats._resampling import cohens_d, d_z

Correction = Literal["holm", "bonferroni"]
_BET_SIZES = np.array([0.1, 0.3, 0.6, 0.9, 0.99])


def paired_difference(
    frame: pd.DataFrame,
    value: str,
    *,
    reference: object,
    column: str = "condition",
    by: Columns = (),
    on: Columns = "item",
) -> pd.DataFrame:
    """Compare each level of `column` with `reference`, on the items that both were tried on.

    Values of 0 and 1 get Tango's interval and McNemar's test; others get a paired t interval and
    test. Both are clustered by scene.

    Args:
        frame: One row for each trial, with `scene` and the columns named below.
        value: The column to compare. A pair with NaN on either side counts as failed.
        reference: The level of `column` that is subtracted, such as "clean".
        column: The column whose levels are compared.
        by: Columns whose groups are compared separately, such as "model".
        on: The columns that identify a pair. Each may occur once in a group and level.

    Returns:
        A row for each group and level that shares an item with the reference: the `by` columns,
        `column`, the columns that `drivetrust.stats` describes (`estimate` is the level minus the
        reference, and `n` counts pairs), `p`, and `p_adjusted` by Holm's method over all rows.
    """
    by = as_list(by)
    pairs = _differences(frame, value, reference, column, by, as_list(on))
    values = numbers(frame, value)
    binary = bool(np.isin(values[~np.isnan(values)], (0, 1)).all())
    return difference_test(pairs, value, [*by, column], binary=binary)


def difference_test(
    frame: pd.DataFrame,
    difference: str,
    by: Columns = (),
    *,
    binary: bool = False,
    correction: Correction | None = "holm",
) -> pd.DataFrame:
    """Test the mean of a column of paired differences against zero, in each group of `by`.

    `binary` says that they are differences of values of 0 and 1. The result is that of
    `paired_difference`. Without a `correction`, `p_adjusted` is NaN, for a caller to fill.
    """
    clusters = partition(frame, difference, by)
    table, p = _compare_rates(clusters) if binary else _compare_means(clusters)
    p = np.where(np.isnan(clusters.critical), np.nan, p)
    return table.assign(p=p, p_adjusted=adjust(p, correction) if correction else np.nan)


def adjust(p: np.ndarray, correction: Correction = "holm") -> np.ndarray:
    """Correct a family of p-values for multiplicity. NaN stays, and does not count as a test."""
    p = np.array(p, dtype=float)
    defined = ~np.isnan(p)
    if defined.sum() > 1:
        from statsmodels.stats.multitest import multipletests

        p[defined] = multipletests(p[defined], method=correction)[1]
    return p


def paired_t_test(differences: np.ndarray) -> tuple[float, float]:
    """The paired t statistic and its p-value, ignoring scenes."""
    from statsmodels.stats.weightstats import DescrStatsW

    if np.isnan(d_z(differences)):
        return np.nan, np.nan
    t, p, _ = DescrStatsW(differences).ttest_mean()
    return t, p


def unpaired_t_test(member: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """Student's t and its p-value for the members against the others, ignoring scenes."""
    from statsmodels.stats.weightstats import ttest_ind

    if np.isnan(cohens_d(member, values)):
        return np.nan, np.nan
    t, p, _ = ttest_ind(values[member == 1], values[member == 0])
    return t, p


def wilcoxon_p(differences: np.ndarray) -> float:
    """The p-value of Wilcoxon's signed-rank test, ignoring scenes and zero differences."""
    from scipy.stats import wilcoxon

    nonzero = differences[differences != 0]
    return wilcoxon(nonzero).pvalue if len(nonzero) else np.nan


def p_mean_below(values: np.ndarray, limit: float, ceiling: float) -> float:
    """The p-value of "the mean is `limit` or more", for independent values up to `ceiling`.

    This is a betting test, also called an e-value test. A gambler bets a fixed share of her wealth
    on each value falling below the limit. If the true mean is at or above the limit, her expected
    wealth cannot grow, so by Markov's inequality it grows by a factor of 1/p with probability at
    most p. The wealth is averaged over several sizes of bet. Unlike a t test, this is valid for a
    small sample that happens to miss the rare, large values.
    """
    returns = (limit - values) / (ceiling - limit)
    log_wealth = np.log1p(np.outer(_BET_SIZES, returns)).sum(axis=1)
    return float(np.exp(min(np.log(len(_BET_SIZES)) - special.logsumexp(log_wealth), 0)))


def _differences(
    frame: pd.DataFrame, value: str, reference: object, column: str, by: list[str], on: list[str]
) -> pd.DataFrame:
    """The rows that have a partner at `reference`, with `value` replaced by the difference."""
    require_columns(frame, [*by, *on, column, "scene"])
    values = numbers(frame, value)
    is_reference = frame[column].isin([reference]).to_numpy()
    if len(frame) and not is_reference.any():
        levels = ", ".join(map(str, frame[column].unique()[:20]))
        raise UserError(f"No row has {column} {reference!r} to compare with; there are {levels}.")
    item, items = number_groups(frame, [*by, *on])
    repeated = pd.DataFrame({"item": item, "level": pd.factorize(frame[column])[0]}).duplicated()
    if repeated.any():
        row = frame.iloc[repeated.argmax()]
        where = ", ".join(f"{name} {row[name]}" for name in [*by, *on, column])
        raise UserError(f"Several rows have {where}; add what tells them apart to `by` or `on`.")
    partner_of_item = np.full(len(items), -1)
    partner_of_item[item[is_reference]] = np.flatnonzero(is_reference)
    partner = partner_of_item[item]
    kept = ~is_reference & (partner >= 0)
    labels = frame.loc[kept, frame.columns.isin([*by, column, "scene", "scene_unit"])]
    return labels.assign(**{value: values[kept] - values[partner[kept]]})


def _compare_means(clusters: Clusters) -> tuple[pd.DataFrame, np.ndarray]:
    """The paired t test and interval, with the variance from the scene jackknife."""
    [differences] = clusters.values
    estimate = clusters.mean(differences)
    constant = is_constant(clusters, differences)
    error = np.where(constant, np.nan, np.sqrt(clusters.variance_of_mean(differences)))
    margin = clusters.critical * error
    # Equal differences have no variance for a t test, so they get a sign test over scenes.
    sign_test = np.where(estimate == 0, 1.0, 0.5 ** (clusters.scenes - 1))
    p = np.where(constant, sign_test, two_sided_p(estimate / error, clusters.degrees_of_freedom))
    note = np.where(constant, "no interval: every difference is the same", "")
    # A sample usually underestimates an effect made of rare large changes, so the bound away
    # from zero is widened by the Cornish-Fisher term for skew. With no effect the differences
    # are symmetric, so the test and the other bound need no such term.
    totals = clusters.per_cell(differences - estimate[clusters.group])
    skew = ratio(clusters.over_cells(totals**3), clusters.over_cells(totals**2) ** 1.5)
    skew_term = np.where(skew * estimate > 0, error * skew * (2 * clusters.critical**2 + 1) / 6, 0)
    low, high = (
        estimate - margin + np.minimum(skew_term, 0),
        estimate + margin + np.maximum(skew_term, 0),
    )
    return clusters.table(estimate, low, high, note), p


def _compare_rates(clusters: Clusters) -> tuple[pd.DataFrame, np.ndarray]:
    """McNemar's test and Tango's score interval, on the effective number of pairs.

    A t interval would shrink to nothing when few pairs disagree.
    """
    [differences] = clusters.values
    gained, lost = clusters.mean(differences > 0), clusters.mean(differences < 0)
    estimate = clusters.mean(differences)
    n = effective_n(clusters, differences)

    def variance_if(true: np.ndarray) -> np.ndarray:
        linear = (2 - estimate) * true - gained - lost
        root = np.sqrt(np.maximum(linear**2 + 8 * lost * true * (1 - true), 0))
        return ((root - linear) / 2 + true * (1 - true)) / n

    # Bisect for the two true differences at which the score test begins to reject.
    inside = np.stack([estimate, estimate])
    outside = np.array([[-1.0], [1.0]])
    for _ in range(50):
        middle = (inside + outside) / 2
        accepted = (estimate - middle) ** 2 <= clusters.critical**2 * variance_if(middle)
        inside, outside = np.where(accepted, middle, inside), np.where(accepted, outside, middle)
    t = np.where(estimate == 0, 0.0, ratio(estimate, np.sqrt((gained + lost) / n)))
    return clusters.table(estimate, *inside), two_sided_p(t, clusters.degrees_of_freedom)
