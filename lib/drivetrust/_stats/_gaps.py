"""The gap between the best and the worst group, and how wide chance alone would make it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np
import pandas as pd
from scipy import special

from drivetrust._stats._clusters import (
    MINIMUM_SCENES,
    ROUNDING,
    UPPER_TAIL,
    Columns,
    as_list,
    number_groups,
    numbers,
    partition,
    require_columns,
)
from drivetrust._stats._estimates import require_fractions

ONE_GROUP = "only one group"
_CELLS_AT_ONCE = 2_000_000


def group_gap(
    frame: pd.DataFrame,
    value: str,
    by: Columns = (),
    *,
    on: str | None = None,
    seed: int = 0,
    permutations: int = 1999,
) -> pd.DataFrame:
    """The highest minus the lowest rate over the column `group`, with a permutation test.

    `on` names the items of a paired design; an item that failed in any group is left out of all.
    The interval holds for all pairs of groups at once, so it errs on the wide side.

    Returns the columns of `rate`, the number of `groups`, the `best` and `worst` of them, `p`, and
    the mean and 95th percentile of the gap under shuffled labels (`null_mean`, `null_high`).
    """
    by = as_list(by)
    require_columns(frame, [*by, "group", *([on] if on else [])])
    values = numbers(frame, value)
    require_fractions(values, value)
    if on:
        values = np.where(complete_items(frame, value, [*by, on]), values, np.nan)
    codes, names = pd.factorize(frame["group"].to_numpy(object))
    frame = frame.assign(**{value: values, "_level": codes})
    clusters = partition(frame, [value, "_level"], by)
    rows = []
    for (rates, levels), scene in clusters.groups():
        present, level = np.unique(levels.astype(int), return_inverse=True)
        table = _SceneTotals.of(rates, level, scene)
        is_paired = bool(on) and bool((table.counts == table.counts[:, :1]).all())
        rows.append(_gap_row(table, names[present], is_paired, seed, permutations))
    further = ["groups", "best", "worst", "null_mean", "null_high", "p"]
    found = pd.DataFrame(rows, columns=["estimate", "low", "high", "note", *further])
    estimate, low, high = found[["estimate", "low", "high"]].to_numpy(float).T
    result = clusters.table(estimate, low, high, found["note"].to_numpy(object))
    if on:
        is_first = ~frame.duplicated([*by, on]).to_numpy()[~np.isnan(values)]
        result["n"] = clusters.per_group(is_first).astype(int)
    return pd.concat([result, found[further]], axis=1)


def complete_items(frame: pd.DataFrame, value: str, item: list[str]) -> np.ndarray:
    """For each row, whether none of its item's rows failed."""
    number, items = number_groups(frame, item)
    return np.bincount(number, np.isnan(numbers(frame, value)), len(items))[number] == 0


def expected_gap(controls: np.ndarray, groups: int) -> float:
    """The mean gap among `groups` of the control rates, over all ways to choose them."""
    if not 2 <= groups <= len(controls):
        return np.nan
    tops = np.array([comb(rank, groups - 1) for rank in range(len(controls))])
    return float(np.sort(controls) @ (tops - tops[::-1]) / comb(len(controls), groups))


def beyond_controls(gap: float, controls: np.ndarray, groups: int) -> float:
    """The chance of such a gap among groups that vary as the controls do: Tukey's range test."""
    if groups < 2 or len(controls) < 2 or np.isnan(gap):
        return np.nan
    spread = controls.std(ddof=1)
    if spread <= ROUNDING:
        return float(gap <= ROUNDING)
    from scipy.stats import studentized_range  # It takes a second, and few notebooks need it.

    return float(studentized_range.sf(gap / spread, groups, len(controls) - 1))


@dataclass(frozen=True)
class _SceneTotals:
    """Sums and counts of the values, with a row for each scene and a column for each group."""

    sums: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, rates: np.ndarray, level: np.ndarray, scene: np.ndarray) -> "_SceneTotals":
        shape = scene.max(initial=-1) + 1, level.max(initial=-1) + 1
        sums, counts = np.zeros(shape), np.zeros(shape)
        np.add.at(sums, (scene, level), rates)
        np.add.at(counts, (scene, level), 1)
        return cls(sums, counts)

    @cached_property
    def rates(self) -> np.ndarray:
        return self.sums.sum(axis=0) / self.counts.sum(axis=0)

    @cached_property
    def overall(self) -> float:
        return self.sums.sum() / self.counts.sum()


def _gap_row(
    table: _SceneTotals, names: np.ndarray, paired: bool, seed: int, permutations: int
) -> dict[str, object]:
    if len(names) < 2:
        return {"groups": len(names), "note": ONE_GROUP}
    found: dict[str, object] = {"estimate": np.ptp(table.rates), "groups": len(names), "note": ""}
    if np.ptp(table.rates) > ROUNDING:
        found.update(best=names[table.rates.argmax()], worst=names[table.rates.argmin()])
    if np.count_nonzero(table.counts, axis=0).min() < MINIMUM_SCENES:
        found["note"] = f"no interval: a group has fewer than {MINIMUM_SCENES} scenes"
    else:
        found["low"], found["high"] = _gap_interval(table, paired)
    gaps, scores = np.concatenate(list(_permutation_statistics(table, seed, permutations)), axis=1)
    found.update(null_mean=gaps[1:].mean(), null_high=np.quantile(gaps[1:], 0.95))
    if len(table.counts) >= MINIMUM_SCENES:
        found["p"] = np.mean(scores >= scores[0] - ROUNDING)
    return found


def _gap_interval(table: _SceneTotals, paired: bool) -> tuple[float, float]:
    """From Bonferroni intervals, by the scene jackknife, for the differences of all pairs."""
    sums, counts = table.sums, table.counts
    n, scenes = counts.sum(axis=0), len(counts)
    shifts = (sums.sum(axis=0) - sums) / (n - counts) - table.rates
    first, second = np.triu_indices(len(n), 1)
    variance = ((shifts[:, first] - shifts[:, second]) ** 2).sum(axis=0) * (scenes - 1) / scenes
    # Groups can agree by luck, so the variance has a floor: that of one changed answer, or of one
    # changed scene if nothing varies at all. Unpaired groups add their binomial variance.
    floor = 1 / np.where(variance > ROUNDING**2, np.minimum(n[first], n[second]), scenes) ** 2
    if not paired:
        floor = floor + table.overall * (1 - table.overall) * (1 / n[first] + 1 / n[second])
    freedom = np.count_nonzero(counts, axis=0).min() - 1
    critical = special.stdtrit(freedom, 1 - (1 - UPPER_TAIL) / len(first))
    margin = critical * np.sqrt(np.maximum(variance, floor))
    difference = np.abs(table.rates[first] - table.rates[second])
    return max((difference - margin).max(), 0.0), min((difference + margin).max(), 1.0)


def _permutation_statistics(
    table: _SceneTotals, seed: int, permutations: int
) -> Iterator[np.ndarray]:
    """Gaps and test statistics: first as observed, then under shuffled labels.

    The rows of one scene and group move together. They trade labels within their scene, which
    keeps any pairing; scenes that hold a single group trade labels among themselves.
    """
    scene, level = np.nonzero(table.counts)
    is_mixed = np.count_nonzero(table.counts, axis=1) > 1
    stratum = np.where(is_mixed[scene], scene, -1)
    order = np.argsort(stratum, kind="stable")
    scene, level, stratum = scene[order], level[order], stratum[order]
    sums, counts = table.sums[scene, level], table.counts[scene, level]
    cells = np.stack([sums, counts, _cell_variances(sums, counts, table.overall)])
    membership = np.eye(table.counts.shape[1])[level]
    yield _gap_and_max_z(cells[:, None] @ membership)
    rng, step = np.random.default_rng(seed), max(_CELLS_AT_ONCE // len(level), 1)
    for done in range(0, permutations, step):
        keys = stratum + rng.random((min(step, permutations - done), len(level)))
        yield _gap_and_max_z(cells[:, keys.argsort(axis=1)] @ membership)


def _cell_variances(sums: np.ndarray, counts: np.ndarray, rate: float) -> np.ndarray:
    """The variance of each cell's sum, with one correlation within cells, whatever the labels."""
    of_row, pairs = max(rate * (1 - rate), ROUNDING), counts * (counts - 1)
    excess = ((sums - rate * counts) ** 2).sum() - of_row * counts.sum()
    return of_row * counts + np.clip(excess / max(pairs.sum(), 1), 0, of_row) * pairs


def _gap_and_max_z(totals: np.ndarray) -> np.ndarray:
    """The gap, and the test statistic: the largest difference of two groups in standard errors.

    With groups of equal size, both rank the permutations alike. With unequal groups, the gap alone
    would mistake a small group's noise for a bias.
    """
    sums, counts, variances = totals
    rates, noise = sums / counts, variances / counts**2
    scores = np.zeros(len(rates))
    for group in range(rates.shape[1]):
        apart = (rates - rates[:, [group]]) / np.sqrt(noise + noise[:, [group]])
        scores = np.maximum(scores, apart.max(axis=1))
    return np.stack([np.ptp(rates, axis=1), scores])
