"""Rates, means and quantiles."""

import numpy as np
import pandas as pd

from drivetrust._errors import UserError
from drivetrust._stats._clusters import UPPER_TAIL, Clusters, Columns, partition, ratio

# A spread this small beside the values themselves is floating-point rounding.
ROUNDING = 1e-10
_REFINEMENTS = 30


def rate(frame: pd.DataFrame, value: str, *, by: Columns = ()) -> pd.DataFrame:
    """The share of rows where `value` is true, with a Wilson interval on the effective n."""
    clusters = partition(frame, value, by)
    [values] = clusters.values
    require_fractions(values, value)
    return clusters.table(clusters.mean(values), *rate_bounds(clusters, values))


def mean(frame: pd.DataFrame, value: str, *, by: Columns = ()) -> pd.DataFrame:
    """The mean over rows, with a t interval from the scene jackknife.

    Distances and other values that are never negative skew to the right, so a sample that
    misses their tail understates both mean and spread. For them the variance is taken to grow
    with the mean, much as in Wilson's interval, which also keeps the lower bound above zero.
    """
    clusters = partition(frame, value, by)
    [values] = clusters.values
    estimate = clusters.mean(values)
    constant = is_constant(clusters, values)
    margin = clusters.critical * np.sqrt(clusters.variance_of_mean(values))
    margin[constant] = np.nan
    note = np.where(constant, "no interval: every value is the same", "")
    lean = np.where(clusters.per_group(values < 0) == 0, ratio(margin**2, 2 * estimate), 0)
    centre, margin = estimate + lean, np.hypot(margin, lean)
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


def require_fractions(values: np.ndarray, column: str) -> None:
    outside = values[(values < 0) | (values > 1)]
    if len(outside):
        raise UserError(f"Column {column!r} holds {outside[0]:g}; it must lie between 0 and 1.")


def is_constant(clusters: Clusters, values: np.ndarray) -> np.ndarray:
    return clusters.row_variance(values) <= ROUNDING**2 * clusters.mean(values**2)


def effective_n(clusters: Clusters, values: np.ndarray) -> np.ndarray:
    """How many independent rows would give a mean as precise as these.

    Only scenes that hold the rarer outcome show how strongly it clusters. Without any, a scene
    counts as one observation, and each of them halves the weight of that worst case.
    """
    variance, worst = clusters.row_variance(values), clusters.effective_scenes
    measured = ratio(variance, clusters.variance_of_mean(values))
    deviations = (values - clusters.mean(values)[clusters.group]) ** 2
    rare = deviations >= (1 - ROUNDING) * variance[clusters.group]
    witnesses = clusters.over_cells(clusters.per_cell(rare) > 0)
    doubt = 0.5**witnesses * (1 - ratio(witnesses, clusters.scenes))
    blended = 1 / (doubt / np.minimum(worst, measured) + (1 - doubt) / measured)
    return np.where(is_constant(clusters, values), worst, blended)


def rate_bounds(clusters: Clusters, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return clustered_wilson(clusters, clusters.mean(values), effective_n(clusters, values))


def clustered_wilson(
    clusters: Clusters, share: np.ndarray, n: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval, with each bound at the effective n that its own rate would have.

    Where scenes differ by their odds, the correlation within them grows with p(1-p). A sample
    that misses the few bad scenes thus understates the errors and also their clustering.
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
    pull = critical**2 / n
    centre = (share + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1)
