"""Early stopping once a rate is precise enough, and the power of a planned comparison."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from scipy import special

from drivetrust._errors import UserError
from drivetrust._hashing import derive_seed
from drivetrust._stats._clusters import (
    ASSUMED_CORRELATION,
    MINIMUM_SCENES,
    UPPER_TAIL,
    Columns,
    as_list,
    bell_mccaffrey,
    number_groups,
    partition,
    require_columns,
)
from drivetrust._stats._estimates import rate_bounds, require_fractions

_FIRST_LOOK = 10  # scenes
_GROWTH = 1.25
# The level of the upper confidence bound on the variance, at which the interval must be narrow.
_VARIANCE_CONFIDENCE = 0.9
_POWER = 0.8


def ask_until_precise(
    planned: pd.DataFrame,
    ask: Callable[[pd.DataFrame], pd.DataFrame],
    value: str,
    precision: float,
    *,
    by: Columns = (),
    within: Columns = (),
    seed: int = 0,
) -> pd.DataFrame:
    """Call `ask` on batches of the planned rows until the rate of `value` is precise enough.

    This is sequential sampling, in which each batch is called a look. A group of `by`, such as a
    data set, stops when it runs out of scenes, or when the interval's half-width is within
    `precision` for each of its parts `within`, such as models and conditions. Returns all the
    scored rows that `ask` gave back.
    """
    if not 0 < precision < 0.5:
        raise UserError(f"`precision` is {precision}; give a half-width below 0.5, such as 0.03.")
    by = as_list(by)
    looks = _looks(planned, by, seed)
    group, keys = number_groups(planned, by)
    running = np.ones(len(keys), dtype=bool)
    scored = ask(planned[looks == 0])
    for look in range(1, looks.max(initial=0) + 1):
        table = _precision_reached(scored, value, precision, [*by, *as_list(within)])
        running &= ~_all_reached(table, keys)
        if not (running[group] & (looks >= look)).any():
            break
        scored = pd.concat([scored, ask(planned[running[group] & (looks == look)])])
    return scored.reset_index(drop=True)


def detectable_effect(
    scene_sizes: Iterable[int],
    *,
    disagreement: float = 0.2,
    correlation: float = ASSUMED_CORRELATION,
) -> float:
    """The smallest change in a rate that `paired_difference` detects with 80% power; NaN if none.

    It assumes the share of pairs that disagree (`disagreement`) and the `correlation` of the
    differences within a scene.
    """
    if not (0 < disagreement <= 1 and 0 <= correlation <= 1):
        raise UserError("`disagreement` and `correlation` must lie between 0 and 1.")
    sizes = np.array([size for size in scene_sizes if size > 0], dtype=float)
    if len(sizes) < MINIMUM_SCENES:
        return math.nan
    share = sizes / sizes.sum()
    # Variances are in units of one pair's: of each scene's mean, of the estimate, and what CR2
    # is expected to report.
    of_scene = correlation + (1 - correlation) / sizes
    true = share**2 @ of_scene
    reported = share**2 / (1 - share) @ (of_scene * (1 - 2 * share) + true)
    [freedom] = bell_mccaffrey(share, np.zeros(len(sizes), dtype=int), 1)
    critical = special.stdtrit(freedom, UPPER_TAIL)
    effects = np.geomspace(1e-5, 1, 5000)
    of_pair = np.maximum(disagreement, effects) - effects**2
    threshold = critical * np.sqrt(np.maximum(of_pair * reported, effects / (2 * sizes.sum())))
    noise = special.stdtrit(freedom, _POWER) * np.sqrt(of_pair * true)
    found = effects[effects >= threshold + noise]
    return float(found[0]) if len(found) else math.nan


def scene_correlation(frame: pd.DataFrame, value: str, by: Columns = ()) -> float:
    """The correlation of `value` within a scene, by an analysis of variance pooled over groups.

    It is NaN with too few scenes, with one row in each, or if the value never varies.
    """
    clusters = partition(frame, value, by)
    [values] = clusters.values
    residuals, sizes = values - clusters.mean(values)[clusters.group], clusters.per_cell()
    between = (clusters.per_cell(residuals) ** 2 / sizes).sum()
    degrees, rest = np.maximum(clusters.scenes - 1, 0).sum(), (sizes - 1).sum()
    if clusters.scenes.max(initial=0) < MINIMUM_SCENES or not rest or not residuals.any():
        return math.nan
    within = (residuals @ residuals - between) / rest
    of_scenes = (between - degrees * within) / (sizes @ (1 - clusters.share))
    return float(np.clip(of_scenes / (of_scenes + within), 0, 1))


def _looks(planned: pd.DataFrame, by: list[str], seed: int) -> np.ndarray:
    """The look, from 0, at which each row is asked: ten scenes of a group, then a quarter more.

    The order of scenes depends only on their names and the seed, so models and conditions share it
    and stay paired. Scenes are never split, and are drawn without regard to their size.
    """
    require_columns(planned, [*by, "scene"])
    group, _ = number_groups(planned, by)
    scene, names = pd.factorize(planned["scene"], sort=True, use_na_sentinel=False)
    places = np.argsort([derive_seed(seed, str(name)) for name in names], kind="stable").argsort()
    rank = pd.Series(places[scene]).groupby(group).rank(method="dense").to_numpy()
    totals = [_FIRST_LOOK]
    while totals[-1] < len(names):
        totals.append(math.ceil(totals[-1] * _GROWTH))
    return np.searchsorted(totals, rank)


def _precision_reached(
    frame: pd.DataFrame, value: str, precision: float, by: list[str]
) -> pd.DataFrame:
    """A row for each group of `by`, with whether its rate is precise enough to stop (`reached`).

    Stopping at the first narrow interval would favour samples that understate their variance.
    So the interval must be narrow at the variance's upper confidence bound.
    """
    clusters = partition(frame, value, by)
    [values] = clusters.values
    require_fractions(values, value)
    freedom = clusters.degrees_of_freedom
    inflation = freedom / special.chdtri(freedom, _VARIANCE_CONFIDENCE)
    low, high = rate_bounds(clusters, values, inflation=inflation)
    reached = (high - low <= 2 * precision) & (clusters.scenes >= _FIRST_LOOK)
    return clusters.keys.assign(reached=reached)


def _all_reached(table: pd.DataFrame, keys: pd.DataFrame) -> np.ndarray:
    """For each of `keys`, whether it has estimates and all of them have reached the precision."""
    group, _ = number_groups(pd.concat([keys, table[keys.columns]]), list(keys.columns))
    own, of_estimate = group[: len(keys)], group[len(keys) :]
    return np.isin(own, of_estimate) & ~np.isin(own, of_estimate[~table["reached"].to_numpy()])
