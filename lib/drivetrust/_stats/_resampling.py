"""Resampling of whole scenes, for statistics that have no closed form."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from drivetrust._stats._clusters import (
    MINIMUM_SCENES,
    UPPER_TAIL,
    Columns,
    partition,
    satterthwaite,
)
from drivetrust._stats._estimates import ROUNDING
from drivetrust._stats._paired import two_sided_p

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
    """Any smooth `statistic`, given one array for each of `columns`, with a t interval.

    The interval is symmetric on `scale`: "log" suits ratios, "logit" shares and "fisher"
    correlations. `p` tests the zero of that scale. Where the statistic returns NaN, the note is
    `undefined`.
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


def _standard_error(
    values: np.ndarray, scene: np.ndarray, statistic: Callable[..., float]
) -> tuple[float, float]:
    block = np.random.default_rng(0).permutation(scene.max() + 1)[scene] % MAXIMUM_BLOCKS
    share = np.bincount(block) / len(block)
    whole = statistic(*values)
    shifts = [
        statistic(*values.compress(block != left_out, axis=1)) - whole
        for left_out in range(len(share))
    ]
    error = np.sqrt((len(share) - 1) * np.mean(np.square(shifts)))
    [freedom] = satterthwaite(share, np.zeros(len(share), dtype=int), 1)
    return (0.0 if error <= ROUNDING * abs(whole) else error), freedom


def bootstrap_counts(scenes: int, draws: int, seed: int) -> Iterator[np.ndarray]:
    """How often each scene occurs, in each resample of the scenes."""
    rng = np.random.default_rng(seed)
    for _ in range(draws):
        yield np.bincount(rng.integers(scenes, size=scenes), minlength=scenes)
