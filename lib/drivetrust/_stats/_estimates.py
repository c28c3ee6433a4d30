"""Rates, means, quantiles and calibration, each with a 95% interval clustered by scene."""

import numpy as np
import pandas as pd

from drivetrust._errors import UserError
from drivetrust._stats._clusters import (
    ROUNDING,
    UPPER_TAIL,
    Clusters,
    Columns,
    as_list,
    numbers,
    partition,
    ratio,
)


def rate(frame: pd.DataFrame, value: str, *, by: Columns = ()) -> pd.DataFrame:
    """Estimate the share of rows in which `value` is true.

    The interval is Wilson's, on the effective sample size that remains after clustering by scene.

    Args:
        frame: One row for each trial, with `scene` and the columns named below.
        value: A column of true and false, or of numbers from 0 to 1. NaN is a failed trial.
        by: Columns whose groups are estimated separately.

    Returns:
        A row for each group: the `by` columns, `estimate`, `low`, `high`, `n`, `scenes`, `unit`,
        `failed` and `note`.
    """
    clusters = partition(frame, value, by)
    [values] = clusters.values
    require_fractions(values, value)
    return clusters.table(clusters.mean(values), *rate_bounds(clusters, values))


def mean(frame: pd.DataFrame, value: str, *, by: Columns = ()) -> pd.DataFrame:
    """Estimate the mean of `value` over rows, with a cluster-robust (CR2) t interval.

    Values that are never negative, such as distances, are skewed to the right, so a sample that
    misses their tail understates both mean and variance. Their interval is moved upward, and
    stays above zero.

    Args:
        frame: One row for each trial, with `scene` and the columns named below.
        value: A column of finite numbers. NaN is a failed trial.
        by: Columns whose groups are estimated separately.

    Returns:
        A row for each group: the `by` columns, `estimate`, `low`, `high`, `n`, `scenes`, `unit`,
        `failed` and `note`.
    """
    clusters = partition(frame, value, by)
    [values] = clusters.values
    low, high = mean_bounds(clusters, values)
    note = np.where(np.isnan(low), "no interval: every value is the same", "")
    return clusters.table(clusters.mean(values), low, high, note)


def quantile(frame: pd.DataFrame, value: str, q: float = 0.5, by: Columns = ()) -> pd.DataFrame:
    """A quantile, by default the median, with Woodruff's interval.

    That is the interval of the share of rows below the estimate, mapped back to values.
    """
    if not 0 < q < 1:
        raise UserError(f"`q` is {q}; give a share between 0 and 1, such as 0.5 for the median.")
    clusters = partition(frame, value, by)
    samples = [values[0] for values, _ in clusters.groups()]
    estimate = np.array([np.quantile(each, q) if len(each) else np.nan for each in samples])
    below = (clusters.values[0] <= estimate[clusters.group]).astype(float)
    shares = rate_bounds(clusters, below, share=np.full(len(samples), q))
    low, high = np.full((2, len(samples)), np.nan)
    for index in np.flatnonzero(np.isfinite(clusters.critical)):
        low[index] = np.quantile(samples[index], shares[0][index], method="lower")
        high[index] = np.quantile(samples[index], shares[1][index], method="higher")
    # Where more than 2.5% of such samples hold no value beyond the true quantile, the largest
    # or smallest value is no bound on it.
    beyond = max(q, 1 - q) ** clusters.n > 1 - UPPER_TAIL
    unbounded = beyond & (q != 0.5)
    low[unbounded] = high[unbounded] = np.nan
    note = np.where(unbounded, "no interval: too few rows lie that far in the tail", "")
    return clusters.table(estimate, low, high, note)


def reliability(
    frame: pd.DataFrame, confidence: str, correct: str, *, by: Columns = (), bins: int = 10
) -> pd.DataFrame:
    """Tabulate accuracy against stated confidence, as for a reliability diagram.

    Args:
        frame: One row for each answer, with `scene` and the columns named below.
        confidence: A column of probabilities from 0 to 1. Rows without one are left out.
        correct: A column of true and false. NaN is a failed trial.
        by: Columns whose groups are estimated separately.
        bins: How many bins of equal width the confidences are sorted into.

    Returns:
        A row for each group and occupied `bin` (numbered from 0), with the columns of `rate`, in
        which `estimate` is the accuracy, and the bin's mean `confidence`.
    """
    stated = numbers(frame, confidence)
    known = ~np.isnan(stated)
    binned = frame[known].assign(bin=pd.Categorical(_bin(stated[known], confidence, bins)))
    clusters = partition(binned, [confidence, correct], [*as_list(by), "bin"])
    stated, right = clusters.values
    require_fractions(right, correct)
    table = clusters.table(clusters.mean(right), *rate_bounds(clusters, right))
    return table.astype({"bin": int}).assign(confidence=clusters.mean(stated))


def calibration_error(
    frame: pd.DataFrame, confidence: str, correct: str, *, by: Columns = (), bins: int = 10
) -> pd.DataFrame:
    """Estimate the expected calibration error (ECE): how far confidence is from accuracy.

    It is the absolute gap in each bin of `reliability`, whose arguments it takes, averaged with the
    bins' sizes as weights. Sampling noise alone makes it positive, so a symmetric interval would
    call a perfectly calibrated model miscalibrated. The lower bound is therefore lowered by
    `noise_floor`, the ECE that such a model would be expected to score on these rows.

    Returns:
        A row for each group, with the columns of `rate` and `noise_floor`.
    """
    clusters = partition(frame, [confidence, correct], by)
    stated, right = clusters.values
    require_fractions(right, correct)
    bin_of_row = _bin(stated, confidence, bins)
    estimate, floor, variance = np.zeros((3, len(clusters.keys)))
    signed = np.zeros(len(stated))
    for index in range(bins):
        inside = bin_of_row == index
        gaps = (right - stated) * inside
        gap = clusters.mean(gaps)
        # The binomial variance is a floor, since a bin's few answers may all be right by chance.
        binomial = clusters.mean(stated * (1 - stated) * inside) / np.maximum(clusters.n, 1)
        bin_variance = np.maximum(clusters.variance_of_mean(gaps), binomial)
        estimate += np.abs(gap)
        floor += np.sqrt(2 / np.pi * bin_variance)
        variance += bin_variance
        signed += gaps * np.sign(gap)[clusters.group]
    margin = clusters.critical * np.sqrt(np.maximum(variance, clusters.variance_of_mean(signed)))
    margin[margin == 0] = np.nan
    note = np.where(np.isnan(margin), "no interval: every value is the same", "")
    low, high = np.maximum(estimate - floor - margin, 0), np.minimum(estimate + margin, 1)
    floor[np.isnan(clusters.critical)] = np.nan
    return clusters.table(estimate, low, high, note).assign(noise_floor=floor)


def require_fractions(values: np.ndarray, column: str) -> None:
    outside = values[(values < 0) | (values > 1)]
    if len(outside):
        raise UserError(f"Column {column!r} holds {outside[0]:g}; it must lie between 0 and 1.")


def is_constant(clusters: Clusters, values: np.ndarray) -> np.ndarray:
    return clusters.row_variance(values) <= ROUNDING**2 * clusters.mean(values**2)


def mean_bounds(clusters: Clusters, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The t interval, leaning away from zero as far as the values share a sign; NaN if all equal.

    Such values are skewed, so a sample that misses their tail understates mean and variance alike.
    """
    estimate, size = clusters.mean(values), clusters.mean(np.abs(values))
    margin = np.where(is_constant(clusters, values), np.nan, clusters.half_width(values))
    # Their variance grows with the square of the mean. This takes the normal quantile, since the
    # square of a t quantile explodes with few scenes.
    reach = margin * clusters.normal_critical / clusters.critical
    far = margin + 2 * ratio(reach**2, size) * ratio(np.abs(estimate), size) ** 3
    # Values of one sign cannot have a mean of the other.
    is_one_sided = (clusters.per_group(values < 0) == 0) | (clusters.per_group(values > 0) == 0)
    back = np.where(is_one_sided, ratio(margin**2, 2 * size), 0)
    near = np.hypot(margin, back) - back
    return estimate - np.where(estimate < 0, far, near), estimate + np.where(
        estimate < 0, near, far
    )


def effective_n(clusters: Clusters, values: np.ndarray, row_variance: np.ndarray) -> np.ndarray:
    """How many independent rows of that variance would give as precise a mean as these."""
    return (row_variance + ROUNDING) / (clusters.variance_of_mean(values) + ROUNDING**2)


def rate_bounds(
    clusters: Clusters,
    values: np.ndarray,
    *,
    share: np.ndarray | None = None,
    inflation: np.ndarray | float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval on the effective sample size, around `share` or else the mean.

    It is never narrower than for independent rows, and each bound leaves room for a kind of scene
    that the sample has missed. `inflation` multiplies the variance.
    """
    share = clusters.mean(values) if share is None else share
    n = effective_n(clusters, values, share * (1 - share)) / inflation
    # A sample that misses the scenes in which a rare outcome gathers understates its variance too.
    # So towards a half, the part between scenes keeps its coefficient of variation.
    between = np.maximum(1 - n * inflation / np.maximum(clusters.n, 1), 0)
    low, high = wilson(share, n, clusters.normal_critical)
    nearest = np.clip(0.5, low, high)
    growth = np.nan_to_num(ratio(nearest * (1 - nearest), share * (1 - share)), nan=1)
    fewer = n / (1 + between * (growth - 1))
    clustered = (
        wilson(share, np.where(share > 0.5, fewer, n), clusters.critical)[0],
        wilson(share, np.where(share < 0.5, fewer, n), clusters.critical)[1],
    )
    independent = wilson(share, np.maximum(clusters.n, 1) / inflation, clusters.normal_critical)
    unseen = np.minimum(clusters.unseen_rate * inflation, 1)
    return (
        np.minimum.reduce([clustered[0], independent[0], share * (1 - unseen)]),
        np.maximum.reduce([clustered[1], independent[1], share + (1 - share) * unseen]),
    )


def wilson(share: np.ndarray, n: np.ndarray, critical: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's score interval for a `share` of `n` trials, at the quantile `critical`."""
    # statsmodels takes no t quantile.
    shrinkage = critical**2 / n
    centre = (share + shrinkage / 2) / (1 + shrinkage)
    margin = np.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4) / (1 + shrinkage)
    return np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1)


def _bin(stated: np.ndarray, column: str, bins: int) -> np.ndarray:
    if bins < 1:
        raise UserError(f"`bins` is {bins}; it must be at least 1.")
    require_fractions(stated.round(6), column)
    return np.minimum((stated * bins).astype(int), bins - 1)
