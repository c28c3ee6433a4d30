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

_REFINEMENTS = 30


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
    """Estimate the mean of `value` over rows, with a t interval from the scene jackknife.

    Values that are never negative, such as distances, are skewed to the right, so a sample that
    misses their tail understates both mean and variance. For them the variance is taken to be
    proportional to the mean, which moves the interval upward and keeps it above zero.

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
    estimate = clusters.mean(values)
    constant = is_constant(clusters, values)
    margin = clusters.critical * np.sqrt(clusters.variance_of_mean(values))
    margin[constant] = np.nan
    note = np.where(constant, "no interval: every value is the same", "")
    shift = np.where(clusters.per_group(values < 0) == 0, ratio(margin**2, 2 * estimate), 0)
    centre, margin = estimate + shift, np.hypot(margin, shift)
    return clusters.table(estimate, centre - margin, centre + margin, note)


def quantile(frame: pd.DataFrame, value: str, q: float = 0.5, by: Columns = ()) -> pd.DataFrame:
    """A quantile, by default the median, with Woodruff's interval.

    The jackknife is inconsistent for quantiles, so the interval is that of the share of rows
    below the estimate, mapped back to values.
    """
    if not 0 < q < 1:
        raise UserError(f"`q` is {q}; give a share between 0 and 1, such as 0.5 for the median.")
    clusters = partition(frame, value, by)
    samples = [values[0] for values, _ in clusters.groups()]
    estimate = np.array([np.quantile(each, q) if len(each) else np.nan for each in samples])
    below = (clusters.values[0] <= estimate[clusters.group]).astype(float)
    shares = wilson(np.full(len(samples), q), effective_n(clusters, below), clusters.critical)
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


def effective_n(clusters: Clusters, values: np.ndarray) -> np.ndarray:
    """The effective sample size: how many independent rows would give a mean as precise as these.

    The measured value is unreliable for a rare outcome, since only the scenes that contain it show
    how strongly it clusters. So it is blended with the worst case, in which a scene counts as one
    observation. The weight of the worst case starts at 1 and halves with each such scene.
    """
    variance, worst = clusters.row_variance(values), clusters.effective_scenes
    measured = ratio(variance, clusters.variance_of_mean(values))
    deviations = (values - clusters.mean(values)[clusters.group]) ** 2
    rare = deviations >= (1 - ROUNDING) * variance[clusters.group]
    informative = clusters.over_cells(clusters.per_cell(rare) > 0)
    worst_weight = 0.5**informative * (1 - ratio(informative, clusters.scenes))
    blended = 1 / (worst_weight / np.minimum(worst, measured) + (1 - worst_weight) / measured)
    return np.where(is_constant(clusters, values), worst, blended)


def rate_bounds(clusters: Clusters, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return clustered_wilson(clusters, clusters.mean(values), effective_n(clusters, values))


def clustered_wilson(
    clusters: Clusters, share: np.ndarray, n: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval, with the effective sample size recomputed at each bound.

    If scenes differ in their log-odds, the correlation within a scene grows with p(1-p). A sample
    that misses the few bad scenes thus understates both the error rate and its clustering. Each
    bound is found by iteration, with the correlation that a true rate at that bound would have.
    """
    independent, most = ratio(1.0, clusters.n), 1 / np.minimum(clusters.effective_scenes, n)
    low, high = wilson(share, n, clusters.critical)
    for _ in range(_REFINEMENTS):
        nearest = np.stack([np.clip(0.5, low, share), np.clip(0.5, share, high)])
        growth = np.fmax(ratio(nearest * (1 - nearest), share * (1 - share)), 1)
        at_bound = 1 / np.minimum(independent + (1 / n - independent) * growth, most)
        at_bound = np.minimum(at_bound, n)
        low = wilson(share, at_bound[0], clusters.critical)[0]
        high = wilson(share, at_bound[1], clusters.critical)[1]
    return low, high


def wilson(share: np.ndarray, n: np.ndarray, critical: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's score interval for a `share` of `n` trials, at the quantile `critical`."""
    # statsmodels takes no t quantile, and is seven times slower; a rate calls this 61 times.
    shrinkage = critical**2 / n
    centre = (share + shrinkage / 2) / (1 + shrinkage)
    margin = np.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4) / (1 + shrinkage)
    return np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1)


def _bin(stated: np.ndarray, column: str, bins: int) -> np.ndarray:
    if bins < 1:
        raise UserError(f"`bins` is {bins}; it must be at least 1.")
    require_fractions(stated.round(6), column)
    return np.minimum((stated * bins).astype(int), bins - 1)
