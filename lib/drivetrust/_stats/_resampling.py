"""The jackknife and the bootstrap over scenes, and the statistics of arrays that are resampled.

Each statistic returns NaN where it is undefined. The jackknife recomputes one up to 100 times for
each group, so the correlations are computed here: SciPy's take three to six times as long.
"""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from drivetrust._stats._clusters import (
    MINIMUM_SCENES,
    ROUNDING,
    UPPER_TAIL,
    Columns,
    bell_mccaffrey,
    partition,
    two_sided_p,
)

# More scenes than this are left out in random blocks, which keeps the cost linear in the rows.
MAXIMUM_BLOCKS = 100

Scale = Literal["linear", "log", "logit", "fisher"]
_SCALES: dict[str, tuple[Callable, Callable]] = {
    "linear": (np.asarray, np.asarray),
    "log": (np.log, np.exp),
    "logit": (special.logit, special.expit),
    "fisher": (np.arctanh, np.tanh),
}


def jackknife(
    frame: pd.DataFrame,
    columns: Columns,
    statistic: Callable[..., float | np.ndarray],
    by: Columns = (),
    *,
    scale: Scale = "linear",
    undefined: str = "the statistic is undefined for these rows",
) -> pd.DataFrame:
    """Estimate any smooth `statistic` in each group, with a t interval from the scene jackknife.

    The statistic is given one array for each of `columns`. The interval is symmetric on `scale`:
    "log" suits ratios, "logit" shares and "fisher" correlations. `p` tests the zero of that scale.
    Where the statistic returns NaN, the note is `undefined`.
    """
    clusters = partition(frame, columns, by)
    forward, back = _SCALES[scale]
    estimate, error, freedom = np.full((3, len(clusters.keys)), np.nan)
    with np.errstate(all="ignore"):
        for index, (values, scene) in enumerate(clusters.groups()):
            if len(scene):
                estimate[index] = statistic(*values)
            if np.isfinite(estimate[index]) and clusters.scenes[index] >= MINIMUM_SCENES:
                error[index], freedom[index] = _standard_error(
                    values, scene, lambda *kept: forward(statistic(*kept))
                )
        estimate[~np.isfinite(estimate)] = np.nan
        centre = forward(estimate)
        note = np.select(
            [np.isnan(estimate), ~np.isfinite(centre), ~np.isfinite(error), error == 0],
            [
                undefined,
                "no interval: the estimate is at the end of its range",
                "no interval: the estimate rests on a single scene",
                "no interval: every scene gives the same value",
            ],
            "",
        )
        error[note != ""] = np.nan
        margin = special.stdtrit(freedom, UPPER_TAIL) * error
        table = clusters.table(estimate, back(centre - margin), back(centre + margin), note)
        return table.assign(p=two_sided_p(centre / error, freedom))


def bootstrap_counts(scenes: int, draws: int, seed: int) -> Iterator[np.ndarray]:
    """How often each scene occurs, in each resample of the scenes."""
    rng = np.random.default_rng(seed)
    for _ in range(draws):
        yield np.bincount(rng.integers(scenes, size=scenes), minlength=scenes)


def correlation(x: np.ndarray, y: np.ndarray) -> float:
    """Pearson's r, which is the point-biserial r when `x` is 0 or 1."""
    if len(x) < 3:
        return np.nan
    covariance = (x - x.mean()) @ (y - y.mean()) / (len(x) - 1)
    return float(np.clip(covariance / (_standard_deviation(x) * _standard_deviation(y)), -1, 1))


def dense_ranks(values: np.ndarray) -> np.ndarray:
    """0 for the least value, 1 for the next and so on; NaN stays.

    Rank statistics take these, so that the data is sorted once and not in every resample.
    """
    return np.where(np.isnan(values), np.nan, np.unique(values, return_inverse=True)[1])


def rank_correlation(x_ranks: np.ndarray, y_ranks: np.ndarray) -> float:
    """Spearman's rho, from `dense_ranks`."""
    return correlation(_midranks(x_ranks.astype(int)), _midranks(y_ranks.astype(int)))


def correlation_of_means(level: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    """Pearson's r between the means of `x` and of `y` at each level."""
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


def cohens_d_of_pairs(values: np.ndarray, differences: np.ndarray) -> float:
    """Cohen's d between `values` and the partners that they exceed by `differences`."""
    member = np.repeat([1, 0], len(values))
    return cohens_d(member, np.concatenate([values, values - differences]))


def d_z(differences: np.ndarray) -> float:
    """Cohen's d_z: the mean of paired differences, in their standard deviations."""
    return differences.mean() / _standard_deviation(differences)


def _standard_error(
    values: np.ndarray, scene: np.ndarray, statistic: Callable[..., float]
) -> tuple[float, float]:
    """The jackknife's standard error, and its degrees of freedom."""
    block = np.random.default_rng(0).permutation(scene.max() + 1)[scene] % MAXIMUM_BLOCKS
    share = np.bincount(block) / len(block)
    whole = statistic(*values)
    shifts = [
        statistic(*values.compress(block != left_out, axis=1)) - whole
        for left_out in range(len(share))
    ]
    error = np.sqrt((len(share) - 1) * np.mean(np.square(shifts)))
    [freedom] = bell_mccaffrey(share, np.zeros(len(share), dtype=int), 1)
    return (0.0 if error <= ROUNDING * abs(whole) else error), freedom


def _standard_deviation(values: np.ndarray) -> float:
    """NaN where the values do not vary beyond rounding."""
    spread = values.std(ddof=1) if len(values) > 1 else 0.0
    return spread if spread > ROUNDING * abs(values.mean()) else np.nan


def _midranks(ranks: np.ndarray) -> np.ndarray:
    counts = np.bincount(ranks)
    return (counts.cumsum() - counts / 2)[ranks]
