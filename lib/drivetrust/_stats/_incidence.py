"""Events for each unit of exposure, such as interventions for each kilometre, pooled over scenes.

Few events say little however well the scenes agree, so the intervals never claim more than a
Poisson count could: with no event at all, the rate is only known to be under 3.7 in all exposure.
"""

import numpy as np
import pandas as pd
from scipy import special

from drivetrust._stats._clusters import UPPER_TAIL, Columns, partition, ratio, two_sided_p

_UNSEEN = -np.log(1 - UPPER_TAIL)


def incidence(frame: pd.DataFrame, events: str, exposure: str, by: Columns = ()) -> pd.DataFrame:
    """Garwood's interval, on counts that are scaled down if the scenes disagree beyond chance."""
    clusters = partition(frame, [events, exposure], by)
    estimate, low, high = np.full((3, len(clusters.keys)), np.nan)
    for index, (values, scene) in enumerate(clusters.groups()):
        estimate[index], errors = _pooled(values, scene)
        count, total = values.sum(axis=1)
        reach = clusters.critical[index] / clusters.normal_critical[index]
        if np.isfinite(estimate[index] + reach):
            dispersion = max(1.0, (reach * total) ** 2 * (errors @ errors) / max(count, 1))
            shapes = count / dispersion + np.array([0, 1])
            bounds = special.gammaincinv(shapes, [1 - UPPER_TAIL, UPPER_TAIL]) * dispersion / total
            low[index], high[index] = np.nan_to_num(bounds)
    return clusters.table(estimate, low, high)


def incidence_difference(
    frame: pd.DataFrame, own: tuple[str, str], reference: tuple[str, str], by: Columns = ()
) -> pd.DataFrame:
    """One rate minus that of its paired columns, each as events and exposure, with `p`.

    It is a t interval over scenes, widened by the events that could have gone unseen.
    """
    clusters = partition(frame, [*own, *reference], by)
    estimate, error = np.full((2, len(clusters.keys)), np.nan)
    for index, (values, scene) in enumerate(clusters.groups()):
        (after, ours), (before, theirs) = _pooled(values[:2], scene), _pooled(values[2:], scene)
        if np.isfinite(after - before):
            unseen = _UNSEEN / values[1::2].sum(axis=1).min() / clusters.critical[index]
            estimate[index] = after - before
            error[index] = np.hypot(np.linalg.norm(ours - theirs), unseen)
    width = clusters.critical * error
    p = two_sided_p(estimate / error, clusters.degrees_of_freedom)
    return clusters.table(estimate, estimate - width, estimate + width).assign(p=p)


def _pooled(values: np.ndarray, scene: np.ndarray) -> tuple[float, np.ndarray]:
    """The rate, and each scene's part in its standard error, by the jackknife."""
    counts, exposures = (np.bincount(scene, each) for each in values)
    if not exposures.sum() > 0:
        return np.nan, np.zeros(len(counts))
    rate = counts.sum() / exposures.sum()
    without = ratio(counts.sum() - counts, exposures.sum() - exposures)
    return rate, np.nan_to_num(rate - without) * np.sqrt(1 - 1 / len(counts))
