"""Paired comparisons, and their correction for multiplicity."""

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
)
from drivetrust._stats._estimates import effective_n, is_constant

Correction = Literal["holm", "bonferroni"]


def paired_difference(
    frame: pd.DataFrame,
    value: str,
    *,
    reference: object,
    column: str = "condition",
    by: Columns = (),
    on: Columns = "item",
) -> pd.DataFrame:
    """Each other level of `column` minus `reference`, over the items that they share.

    `p_adjusted` is Holm's, over all rows of the result. A level that shares no item with
    the reference has no row.
    """
    by = as_list(by)
    pairs = _pair(frame, value, reference, column, by, as_list(on))
    values = numbers(frame, value)
    binary = bool(np.isin(values[~np.isnan(values)], (0, 1)).all())
    return difference_test(pairs, value, [*by, column], binary=binary)


def difference_test(
    frame: pd.DataFrame, difference: str, by: Columns = (), *, binary: bool = False
) -> pd.DataFrame:
    """The mean of a column of paired differences, tested against zero."""
    clusters = partition(frame, difference, by)
    table, p = _compare_rates(clusters) if binary else _compare_means(clusters)
    p = np.where(np.isnan(clusters.critical), np.nan, p)
    return table.assign(p=p, p_adjusted=adjust(p))


def adjust(p: np.ndarray, correction: Correction = "holm") -> np.ndarray:
    """Family-wise p-values. Undefined tests do not count toward the family."""
    p = np.asarray(p, dtype=float)
    count = np.count_nonzero(~np.isnan(p))
    if correction == "bonferroni":
        return np.minimum(p * count, 1)
    order = np.argsort(p)[:count]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(count, 0, -1))
    return np.minimum(adjusted, 1)


def two_sided_p(t: np.ndarray | float, degrees_of_freedom: np.ndarray | float) -> np.ndarray:
    return 2 * special.stdtr(degrees_of_freedom, -np.abs(t))


def _pair(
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
    [differences] = clusters.values
    estimate = clusters.mean(differences)
    constant = is_constant(clusters, differences)
    error = np.where(constant, np.nan, np.sqrt(clusters.variance_of_mean(differences)))
    margin = clusters.critical * error
    # Equal differences have no spread to scale a t by; the sign test over scenes needs none.
    sign_test = np.where(estimate == 0, 1.0, 0.5 ** (clusters.scenes - 1))
    p = np.where(constant, sign_test, two_sided_p(estimate / error, clusters.degrees_of_freedom))
    note = np.where(constant, "no interval: every difference is the same", "")
    # An effect made of rare large changes is usually underestimated, along with its spread, so
    # the bound away from zero gains the Cornish-Fisher term for that skew. Without any effect
    # differences are symmetric, which is why the test and the other bound need none.
    totals = clusters.per_cell(differences - estimate[clusters.group])
    skew = ratio(clusters.over_cells(totals**3), clusters.over_cells(totals**2) ** 1.5)
    lean = np.where(skew * estimate > 0, error * skew * (2 * clusters.critical**2 + 1) / 6, 0)
    low, high = estimate - margin + np.minimum(lean, 0), estimate + margin + np.maximum(lean, 0)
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

    inside = np.stack([estimate, estimate])
    outside = np.array([[-1.0], [1.0]])
    for _ in range(50):
        middle = (inside + outside) / 2
        accepted = (estimate - middle) ** 2 <= clusters.critical**2 * variance_if(middle)
        inside, outside = np.where(accepted, middle, inside), np.where(accepted, outside, middle)
    t = np.where(estimate == 0, 0.0, ratio(estimate, np.sqrt((gained + lost) / n)))
    return clusters.table(estimate, *inside), two_sided_p(t, clusters.degrees_of_freedom)
