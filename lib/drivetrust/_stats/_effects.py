"""Effect sizes and classical tests, as functions of arrays that give NaN where undefined."""

import numpy as np

from drivetrust._stats._estimates import ROUNDING
from drivetrust._stats._paired import two_sided_p


def correlation(x: np.ndarray, y: np.ndarray) -> float:
    """Pearson's r, which is the point-biserial r when `x` is 0 or 1."""
    if len(x) < 3:
        return np.nan
    covariance = (x - x.mean()) @ (y - y.mean()) / (len(x) - 1)
    return float(np.clip(covariance / (_spread(x) * _spread(y)), -1, 1))


def dense_ranks(values: np.ndarray) -> np.ndarray:
    """0 for the least value, 1 for the next and so on; NaN stays.

    Rank statistics take these, so that the data is sorted once and not in every resample.
    """
    return np.where(np.isnan(values), np.nan, np.unique(values, return_inverse=True)[1])


def rank_correlation(x_ranks: np.ndarray, y_ranks: np.ndarray) -> float:
    """Spearman's rho, from `dense_ranks`."""
    return correlation(_midranks(x_ranks.astype(int)), _midranks(y_ranks.astype(int)))


def correlation_of_means(level: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    return correlation(level_means(level, x), level_means(level, y))


def level_means(level: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean of `values` at each whole-numbered `level` that occurs."""
    codes = level.astype(int)
    counts = np.bincount(codes)
    return np.bincount(codes, values)[counts > 0] / counts[counts > 0]


def ratio_of_means(member: np.ndarray, values: np.ndarray) -> float:
    """The mean of the members' values over the mean of the others'."""
    means = level_means(member, values)
    return means[1] / means[0] if len(means) == 2 and means[0] else np.nan


def cohens_d(member: np.ndarray, values: np.ndarray) -> float:
    """The members' mean minus the others', in pooled standard deviations."""
    means = level_means(member, values)
    if len(means) < 2 or len(values) < 3:
        return np.nan
    residuals = values - means[member.astype(int)]
    pooled = np.sqrt(residuals @ residuals / (len(values) - 2))
    return (means[1] - means[0]) / pooled if pooled > ROUNDING * means.max() else np.nan


def unpaired_t(member: np.ndarray, values: np.ndarray) -> float:
    return cohens_d(member, values) * np.sqrt(member.sum() * (1 - member.mean()))


def unpaired_p(member: np.ndarray, values: np.ndarray) -> float:
    return float(two_sided_p(unpaired_t(member, values), len(values) - 2))


def cohens_d_of_pairs(values: np.ndarray, differences: np.ndarray) -> float:
    """Cohen's d between `values` and the partners that they exceed by `differences`."""
    member = np.repeat([1, 0], len(values))
    return cohens_d(member, np.concatenate([values, values - differences]))


def d_z(differences: np.ndarray) -> float:
    return differences.mean() / _spread(differences)


def paired_t(differences: np.ndarray) -> float:
    return d_z(differences) * np.sqrt(len(differences))


def paired_p(differences: np.ndarray) -> float:
    return float(two_sided_p(paired_t(differences), len(differences) - 1))


def wilcoxon_p(differences: np.ndarray) -> float:
    from scipy.stats import wilcoxon

    nonzero = differences[differences != 0]
    return wilcoxon(nonzero).pvalue if len(nonzero) else np.nan


def _spread(values: np.ndarray) -> float:
    spread = values.std(ddof=1) if len(values) > 1 else 0.0
    return spread if spread > ROUNDING * abs(values.mean()) else np.nan


def _midranks(ranks: np.ndarray) -> np.ndarray:
    counts = np.bincount(ranks)
    return (counts.cumsum() - counts / 2)[ranks]
