"""Corrections for multiplicity, the classical tests that the papers use, and a betting test."""

from typing import Literal

import numpy as np
from scipy import special

from drivetrust._stats._resampling import cohens_d, d_z

Correction = Literal["holm", "bonferroni"]
_BET_SIZES = np.array([0.1, 0.3, 0.6, 0.9, 0.99])


def adjust(p: np.ndarray, correction: Correction = "holm") -> np.ndarray:
    """Correct a family of p-values for multiplicity. NaN stays, and does not count as a test.

    Not by statsmodels, whose every call collects garbage: a quarter of a second beside torch.
    """
    p = np.array(p, dtype=float)
    count = np.count_nonzero(~np.isnan(p))
    rising = np.argsort(p)[:count]
    factors = {"holm": np.arange(count, 0, -1), "bonferroni": count}[correction]
    p[rising] = np.maximum.accumulate(p[rising] * factors).clip(max=1)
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
