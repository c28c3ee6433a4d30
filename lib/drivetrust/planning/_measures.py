"""Builds the long table that the analyses return, and selects and pairs the rows that they use."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._scoring import FLIP_KINDS
from drivetrust._stats import (
    Columns,
    Correction,
    Scale,
    adjust,
    as_list,
    d_z,
    difference_test,
    jackknife,
    mean,
    number_groups,
    paired_t_test,
    partition,
    quantile,
    rate,
    wilcoxon_p,
)
from drivetrust.planning._scored import MISSES, MODEL_DATASET, STANDARD

POOLED = "(pooled)"
NO_TRUTH = "no true path is known"
NO_EXPLANATIONS = "the planner gave no explanations"
SHARED_HORIZON = "compared on the horizon that both plan: "
UNCLUSTERED = "as in the paper: treats every row as independent"
_EQUAL_DIFFERENCES = "the differences do not vary"
_RESULT = ["estimate", "low", "high", "n", "scenes", "unit", "failed", "note", "p", "p_adjusted"]
_FROM_TEXT = {"flip", "jaccard", "hedging", "delta_hedging", *FLIP_KINDS}
_FROM_TEXT |= {"lost_sight", "silent_deviation"}
_WITH_MALFORMED = {"tail", "delta_ade_fallback", *MISSES}


class Measures:
    """Builds a long table: each method adds one measure, estimated in every group of the rows.

    In these rows NaN need not be a failure: a measure may not apply, like ADE without a true path.
    So failures are counted from the column `failures` (with None, no row is one), and each method
    takes the note for a group with no usable rows as `empty`. `given` restricts a measure to the
    rows in which that column is 1 or, as in "not flip", 0.
    """

    def __init__(self, rows: pd.DataFrame, by: Columns = (), failures: str | None = "pair_failed"):
        self.by = [*MODEL_DATASET, *as_list(by)]
        self.rows = rows.reset_index(drop=True)
        self._group, self._keys = number_groups(self.rows, self.by)
        self._failures = (
            self.rows[failures].astype(bool) if failures else pd.Series(False, self.rows.index)
        )
        self._tables: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self._tables[name]

    def add(self, name: str, table: pd.DataFrame, columns: Columns, empty: str = NO_TRUTH) -> None:
        """Add a table of `_stats` as the measure `name`; `columns` are those it was made from."""
        note = table["note"].mask(table["n"] == 0, empty)
        used = [column for column in as_list(columns) if column]
        for column in set(used) & _FROM_TEXT:
            known = np.bincount(self._group, self.rows[column].notna(), len(self._keys))
            note = note.mask(known == 0, NO_EXPLANATIONS)
        failures = self._failures
        if set(used) <= _FROM_TEXT | _WITH_MALFORMED:
            # A plan without a trajectory may still have these.
            failures = failures & self.rows[used].isna().any(axis=1)
        failed = np.bincount(self._group, failures, len(self._keys)).astype(int)
        note = note.mask(failed == np.bincount(self._group), "every plan failed")
        self._tables[name] = table.assign(measure=name, failed=failed, note=note)

    def mean(self, name: str, value: str, given: str = "", empty: str = NO_TRUTH) -> None:
        self._estimate(mean, name, value, given, empty)

    def rate(self, name: str, value: str, given: str = "", empty: str = NO_TRUTH) -> None:
        self._estimate(rate, name, value, given, empty)

    def median(self, name: str, value: str, given: str = "", empty: str = NO_TRUTH) -> None:
        self._estimate(quantile, name, value, given, empty)

    def percentile_95(self, name: str, value: str) -> None:
        self.add(name, quantile(self.rows, value, q=0.95, by=self.by), value)

    def statistic(
        self,
        name: str,
        columns: Columns,
        function: Callable[..., float],
        undefined: str,
        scale: Scale = "linear",
        empty: str = NO_TRUTH,
    ) -> None:
        """Add `function` of `columns` with a jackknife interval; `undefined` explains a NaN."""
        table = jackknife(self.rows, columns, function, self.by, scale=scale, undefined=undefined)
        self.add(name, table, columns, empty)

    def unclustered(
        self,
        name: str,
        columns: Columns,
        function: Callable[..., float],
        undefined: str,
        empty: str = NO_TRUTH,
    ) -> None:
        """Add one of the paper's test statistics, which has no interval and ignores scenes."""
        clusters = partition(self.rows, columns, self.by)
        values = np.array(
            [function(*each) if each.size else np.nan for each, _ in clusters.groups()]
        )
        blank = np.full(len(values), np.nan)
        note = np.where(np.isnan(values), undefined, UNCLUSTERED)
        self.add(
            f"{name}_unclustered",
            clusters.table(values, blank, blank).assign(note=note),
            columns,
            empty,
        )

    def difference(
        self,
        name: str,
        value: str,
        *,
        binary: bool = False,
        correction: Correction = "holm",
        empty: str = NO_TRUTH,
    ) -> None:
        """Add a mean paired difference. A study's groups are one family, pooled ones another."""
        table = difference_test(self.rows, value, self.by, binary=binary, correction=None)
        pooled = table[self.by].isin([POOLED]).any(axis=1)
        families = table["p"].groupby(
            [pooled, *(table[key] for key in MODEL_DATASET)], observed=True
        )
        adjusted = families.transform(lambda p: adjust(p, correction))
        self.add(name, table.assign(p_adjusted=adjusted), value, empty)

    def paired_tests(self, value: str) -> None:
        """Add d_z, the t test and Wilcoxon's test of a column of paired differences."""
        self.statistic("d_z", value, d_z, _EQUAL_DIFFERENCES)
        self.unclustered("t", value, lambda each: paired_t_test(each)[0], _EQUAL_DIFFERENCES)
        self.unclustered("p", value, lambda each: paired_t_test(each)[1], _EQUAL_DIFFERENCES)
        self.unclustered("wilcoxon_p", value, wilcoxon_p, _EQUAL_DIFFERENCES)

    def table(self) -> pd.DataFrame:
        stacked = pd.concat(self._tables.values()).sort_index(kind="stable")
        return stacked.reindex(columns=[*self.by, "measure", *_RESULT]).reset_index(drop=True)

    def _estimate(
        self, estimator: Callable[..., pd.DataFrame], name: str, value: str, given: str, empty: str
    ) -> None:
        rows, flag = self.rows, given.removeprefix("not ")
        if given:
            rows = rows.assign(**{value: rows[value].where(rows[flag] == int(flag == given))})
        self.add(name, estimator(rows, value, by=self.by), [value, flag], empty)


def standard(scored: pd.DataFrame) -> pd.DataFrame:
    return scored[scored["variant"] == STANDARD]


def perturbed(scored: pd.DataFrame) -> pd.DataFrame:
    return scored[scored["condition"] != CLEAN]


def with_pooled(
    rows: pd.DataFrame, pool: pd.DataFrame | None = None, column: str = "condition"
) -> pd.DataFrame:
    """`rows`, and then `pool` (by default the same rows) again with POOLED in `column`."""
    return pd.concat([rows, (rows if pool is None else pool).assign(**{column: POOLED})])


def paired_with_standard(
    rows: pd.DataFrame, scored: pd.DataFrame, values: list[str]
) -> pd.DataFrame:
    """Join each row to the standard plan of its trial, whose `values` end in `_standard`."""
    keys = [*MODEL_DATASET, "item", "condition"]
    partners = standard(scored)[[*keys, *values, "failed", "pair_failed"]]
    pairs = rows.merge(partners, on=keys, suffixes=("", "_standard"))
    return pairs.assign(
        failed=pairs["failed"] | pairs["failed_standard"],
        pair_failed=pairs["pair_failed"] | pairs["pair_failed_standard"],
    )


def join_tables(*parts: Measures) -> pd.DataFrame:
    """Several collections as one table, with each group's measures together."""
    table = pd.concat([part.table() for part in parts], ignore_index=True)
    group, _ = number_groups(table, parts[0].by)
    return table.iloc[np.argsort(group, kind="stable")].reset_index(drop=True)
