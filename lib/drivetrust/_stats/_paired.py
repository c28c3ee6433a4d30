"""Paired differences: their interval and their test, clustered by scene."""

from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

from drivetrust._errors import UserError
from drivetrust._stats._clusters import (
    MINIMUM_SCENES,
    ROUNDING,
    UPPER_TAIL,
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
from drivetrust._stats._estimates import effective_n, mean_bounds
from drivetrust._stats._hypothesis_tests import Correction, adjust
from drivetrust._stats._resampling import MAXIMUM_BLOCKS

# The signs of up to this many scenes are flipped in every way; of more, in as many random ways.
_ENUMERATED = 13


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

    The test is a cluster-robust (CR2) t test, or an exact one over scenes where that does better.
    Values of 0 and 1 get Tango's interval, and others a t interval, both clustered by scene.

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
        reference, and `n` counts pairs), `p`, and `p_adjusted` by Holm's method over the rows of
        each `model`, or over all rows if `by` lacks that column.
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
    tail: float = UPPER_TAIL,
) -> pd.DataFrame:
    """Test the mean of a column of paired differences against zero, in each group of `by`.

    `binary` says that they are differences of values of 0 and 1, and `tail` is the confidence in
    each single bound. The result is that of `paired_difference`. Without a `correction`,
    `p_adjusted` is NaN, for a caller to fill.
    """
    clusters = replace(partition(frame, difference, by), tail=tail)
    [differences] = clusters.values
    estimate, p = clusters.mean(differences), _p_values(clusters, binary)
    low, high = _rate_bounds(clusters) if binary else mean_bounds(clusters, differences)
    # Whether zero is inside is for the test to say.
    rejected = p < 2 * (1 - tail)
    low = np.where(rejected & (estimate > 0), np.maximum(low, 0), np.minimum(low, 0))
    high = np.where(rejected & (estimate < 0), np.minimum(high, 0), np.maximum(high, 0))
    note = np.where(np.isnan(low), "no interval: every difference is the same", "")
    table = clusters.table(estimate, low, high, note).assign(p=p, p_adjusted=np.nan)
    return table.assign(p_adjusted=adjust_by_model(table, correction)) if correction else table


def adjust_by_model(table: pd.DataFrame, correction: Correction = "holm") -> pd.Series:
    """Correct `p` within each model, so that a further model changes no other's results."""
    return table["p"].groupby(families(table)).transform(adjust, correction)


def families(table: pd.DataFrame) -> np.ndarray:
    """Each row's family of tests, as a number: one for each model, or one for all."""
    return number_groups(table, list(table.columns.intersection(["model"])))[0]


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


def _p_values(clusters: Clusters, binary: bool) -> np.ndarray:
    p = np.full(len(clusters.keys), np.nan)
    for index, ([differences], scene) in enumerate(clusters.groups()):
        if clusters.scenes[index] >= MINIMUM_SCENES:
            turned = differences * (1 if differences.sum() >= 0 else -1)
            p[index] = _p_value(turned, scene, clusters.degrees_of_freedom[index], binary)
    return p


def _p_value(differences: np.ndarray, scene: np.ndarray, freedom: float, binary: bool) -> float:
    """For differences whose sum is not negative: the smaller of the exact and the t test's p.

    A t test is too ready where only a few scenes differ, and has no variance to go by where all
    differences are equal. The exact test then stands alone.
    """
    totals, n = np.bincount(scene, differences), len(differences)
    rounding = ROUNDING * np.abs(differences).sum()
    if totals.sum() <= rounding:
        return 1.0
    totals[np.abs(totals) <= rounding] = 0
    exact, moved = _sign_flip_p(totals), (totals > 0).sum()
    is_sparse = moved < MINIMUM_SCENES and moved <= len(totals) / 2
    if is_sparse or (not binary and np.ptp(differences) <= rounding / n):
        return exact
    share = np.bincount(scene) / n
    if binary:
        t, of_rows = _winsorized_t(totals, share), _mcnemar_p(differences)
    else:
        variance = ((totals - share * totals.sum()) ** 2 / (1 - share)).sum()
        t = totals.sum() / np.sqrt(variance + rounding**2)
        of_rows = float(two_sided_p(differences.mean() / differences.std(ddof=1) * n**0.5, n - 1))
    # Scenes that agree by chance must not give more evidence than independent rows would.
    return min(exact, max(float(two_sided_p(t, freedom)), of_rows))


def _sign_flip_p(totals: np.ndarray) -> float:
    """Fisher's randomization test: how often flipping whole scenes' signs gives as large a sum."""
    unanimous = 2 * 0.5 ** float((totals > 0).sum())
    if totals.min() >= 0:
        return unanimous
    blocks = np.bincount(np.arange(len(totals)) % MAXIMUM_BLOCKS, totals)
    flipped = _flips(len(blocks)) @ blocks
    return min(max(2 * float(np.mean(flipped <= ROUNDING * totals.sum())), unanimous), 1.0)


@lru_cache(maxsize=8)
def _flips(scenes: int) -> np.ndarray:
    """A row for each way to flip: 1 for each scene that is. The first flips none."""
    if scenes <= _ENUMERATED:
        return np.array(list(product([0.0, 1.0], repeat=scenes)))
    flips = np.random.default_rng(0).choice([0.0, 1.0], (2**_ENUMERATED, scenes))
    flips[0] = 0
    return flips


def _mcnemar_p(differences: np.ndarray) -> float:
    """McNemar's mid-p test, which ignores scenes."""
    up, down = (differences > 0).sum(), (differences < 0).sum()
    below = special.bdtr(down - 1, up + down, 0.5) if down else 0.0
    return float(special.bdtr(down, up + down, 0.5) + below)


def _winsorized_t(totals: np.ndarray, share: np.ndarray) -> float:
    """The largest CR2 t statistic that the scenes' counts, or any smaller counts, would give.

    The plain statistic falls when a scene that is already the worst gets worse still, since the
    variance then grows faster than the mean. Cutting such scenes back prevents that, and is
    paid for with one degree of freedom in the variance. That is at least half the variance of a
    Poisson count, or scenes cut back to one level would have none.
    """
    from scipy.optimize import minimize_scalar

    def negative_t(total: float) -> float:
        # With this total, the variance is least if all residuals are cut at one level.
        residuals = (totals - share * total) / (1 - share)
        order = np.argsort(residuals)
        residuals, weights = residuals[order], 1 - share[order]
        sums = np.cumsum(weights * residuals) + residuals * (weights.sum() - np.cumsum(weights))
        level = np.interp(0, sums, residuals) if residuals[0] < 0 else 0.0
        variance = weights @ np.minimum(residuals, level) ** 2 * len(totals) / (len(totals) - 1)
        return -total / np.sqrt(max(variance, total / 2))

    whole = totals.sum()
    if negative_t(whole) <= negative_t(whole * (1 - 1e-6)):
        return -negative_t(whole)
    return -minimize_scalar(negative_t, bounds=(0, whole), method="bounded").fun


def _rate_bounds(clusters: Clusters) -> tuple[np.ndarray, np.ndarray]:
    """Tango's score interval on the effective number of pairs, with the floors of `rate_bounds`.

    A t interval would shrink to nothing when few pairs disagree.
    """
    [differences] = clusters.values
    gained, lost = clusters.mean(differences > 0), clusters.mean(differences < 0)
    estimate = gained - lost
    n = effective_n(clusters, differences, clusters.row_variance(differences))
    scale = np.maximum(clusters.critical**2 / n, ratio(clusters.normal_critical**2, clusters.n))

    def variance_if(true: np.ndarray) -> np.ndarray:
        linear = (2 - estimate) * true - gained - lost
        root = np.sqrt(np.maximum(linear**2 + 8 * lost * true * (1 - true), 0))
        return (root - linear) / 2 + true * (1 - true)

    # Bisect for the two true differences at which the score test begins to reject.
    inside = np.stack([estimate, estimate])
    outside = np.array([[-1.0], [1.0]])
    for _ in range(50):
        middle = (inside + outside) / 2
        accepted = (estimate - middle) ** 2 <= scale * variance_if(middle)
        inside, outside = np.where(accepted, middle, inside), np.where(accepted, outside, middle)
    unseen = clusters.unseen_rate
    low = np.minimum(inside[0], gained * (1 - unseen) - unseen)
    return low, np.maximum(inside[1], unseen - lost * (1 - unseen))
