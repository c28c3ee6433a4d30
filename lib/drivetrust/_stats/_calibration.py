"""Whether stated confidence matches accuracy."""

import numpy as np
import pandas as pd

from drivetrust._errors import UserError
from drivetrust._stats._clusters import Columns, as_list, numbers, partition
from drivetrust._stats._estimates import rate_bounds, require_fractions


def reliability(
    frame: pd.DataFrame, confidence: str, correct: str, *, by: Columns = (), bins: int = 10
) -> pd.DataFrame:
    """Accuracy (`estimate`) beside mean `confidence`, in each occupied `bin` of equal width."""
    stated = numbers(frame, confidence)
    known = ~np.isnan(stated)
    binned = frame[known].assign(bin=pd.Categorical(_bin(stated[known], confidence, bins)))
    clusters = partition(binned, [confidence, correct], [*as_list(by), "bin"])
    stated, right = clusters.values
    require_fractions(right, correct)
    table = clusters.table(clusters.mean(right), *rate_bounds(clusters, right))
    return table.astype({"bin": int}).assign(confidence=clusters.mean(stated))


def calibration_error(
    frame: pd.DataFrame, confidence: str, correct: str, *, by: Columns = (), bins: int = 10
) -> pd.DataFrame:
    """The expected calibration error over bins of equal width.

    Noise alone makes it positive, so a symmetric interval would call a perfect model
    miscalibrated. `noise_floor` is what such a model would score on average with as much noise
    as these rows have, and the lower bound gives that much away.
    """
    clusters = partition(frame, [confidence, correct], by)
    stated, right = clusters.values
    require_fractions(right, correct)
    bin_of_row = _bin(stated, confidence, bins)
    estimate, floor, variance = np.zeros((3, len(clusters.keys)))
    signed = np.zeros(len(stated))
    for index in range(bins):
        inside = bin_of_row == index
        gaps = (right - stated) * inside
        gap = clusters.mean(gaps)
        # A bin whose few answers all happen to be right is no less noisy than its confidence says.
        chance = clusters.mean(stated * (1 - stated) * inside) / np.maximum(clusters.n, 1)
        bin_variance = np.maximum(clusters.variance_of_mean(gaps), chance)
        estimate += np.abs(gap)
        floor += np.sqrt(2 / np.pi * bin_variance)
        variance += bin_variance
        signed += gaps * np.sign(gap)[clusters.group]
    margin = clusters.critical * np.sqrt(np.maximum(variance, clusters.variance_of_mean(signed)))
    margin[margin == 0] = np.nan
    note = np.where(np.isnan(margin), "no interval: every value is the same", "")
    low, high = np.maximum(estimate - floor - margin, 0), np.minimum(estimate + margin, 1)
    floor[np.isnan(clusters.critical)] = np.nan
    return clusters.table(estimate, low, high, note).assign(noise_floor=floor)


def _bin(stated: np.ndarray, column: str, bins: int) -> np.ndarray:
    if bins < 1:
        raise UserError(f"`bins` is {bins}; it must be at least 1.")
    require_fractions(stated.round(6), column)
    return np.minimum((stated * bins).astype(int), bins - 1)
