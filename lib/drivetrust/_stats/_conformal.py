"""Alarm thresholds with a guaranteed false-alarm rate."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_SLACK = 1e-9  # so that rounding does not lose a rate that is met exactly


def scenes_needed(rate: float) -> int:
    return math.ceil(1 / rate - 1 - _SLACK)


def conformal_threshold(scores: ArrayLike, scenes: ArrayLike, rate: float) -> float:
    """The lowest score that a fresh scene's rows are expected to exceed at most at `rate`.

    This is conformal risk control with the scene as the unit, since its rows are not
    exchangeable with those of others: the unseen scene is reckoned to raise nothing but false
    alarms. NaN if there are too few scenes to allow for that.
    """
    values = np.asarray(scores, float)
    known = ~np.isnan(values)
    scene, names = pd.factorize(np.asarray(scenes)[known])
    if len(names) < max(scenes_needed(rate), 1):
        return math.nan
    order = np.argsort(-values[known])
    alarmed = np.cumsum(1 / np.bincount(scene)[scene[order]])
    allowed = np.searchsorted(alarmed, rate * (len(names) + 1) - 1 + _SLACK, side="right")
    return float(values[known][order][min(allowed, len(order) - 1)])
