"""Precision and recall of a score, and the difference between two scores' AUROC."""

import numpy as np
import pandas as pd

from drivetrust.stats._clusters import Columns, numbers, partition
from drivetrust.stats._detection import ONE_CLASS
from drivetrust.stats._effects import dense_ranks
from drivetrust.stats._resampling import jackknife

_GRID = np.linspace(0, 1, 101)


def average_precision(
    frame: pd.DataFrame, score: str, event: str, by: Columns = ()
) -> pd.DataFrame:
    """The area under the precision-recall curve, in steps. By chance it is the event's rate."""

    def area(ranks: np.ndarray, events: np.ndarray) -> float:
        if not 0 < events.sum() < len(events):
            return np.nan
        _, recall, precision = _operating_points(ranks, events)
        return float((np.diff(recall, prepend=0) @ precision).round(14))

    ranked = _ranked(frame, score)
    return jackknife(ranked, [score, event], area, by, scale="logit", undefined=ONE_CLASS)


def auroc_gain(
    frame: pd.DataFrame, score: str, baseline: str, event: str, by: Columns = ()
) -> pd.DataFrame:
    """The AUROC of `score` minus that of `baseline`, on the same rows."""

    def area(ranks: np.ndarray, events: np.ndarray) -> float:
        false_alarms, recall, _ = _operating_points(ranks, events)
        return float(np.trapezoid(np.r_[0, recall], np.r_[0, false_alarms]))

    def gain(ours: np.ndarray, theirs: np.ndarray, events: np.ndarray) -> float:
        return area(ours, events) - area(theirs, events)

    ranked = _ranked(frame, score, baseline)
    return jackknife(ranked, [score, baseline, event], gain, by, undefined=ONE_CLASS)


def detection_curves(frame: pd.DataFrame, score: str, event: str, by: Columns = ()) -> pd.DataFrame:
    """On a grid `x`: the `recall` at that false-positive rate, the `precision` at that recall."""
    clusters = partition(_ranked(frame, score), [score, event], by)
    curves = np.full((2, len(clusters.keys), len(_GRID)), np.nan)
    for index, ((ranks, events), _) in enumerate(clusters.groups()):
        if 0 < events.sum() < len(events):
            false_alarms, recall, precision = _operating_points(ranks, events)
            curves[0, index] = np.interp(_GRID, np.r_[0, false_alarms], np.r_[0, recall])
            curves[1, index] = precision[np.searchsorted(recall, np.maximum(_GRID, 1e-9))]
    points = clusters.keys.loc[clusters.keys.index.repeat(len(_GRID))].reset_index(drop=True)
    return points.assign(
        x=np.tile(_GRID, len(clusters.keys)), recall=curves[0].ravel(), precision=curves[1].ravel()
    )


def _ranked(frame: pd.DataFrame, *scores: str) -> pd.DataFrame:
    return frame.assign(**{name: dense_ranks(-numbers(frame, name)) for name in scores})


def _operating_points(
    ranks: np.ndarray, events: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The false-positive rate, recall and precision at each distinct score, loudest first."""
    step = ranks.astype(int)
    counts = np.bincount(step)
    raised, caught = counts[counts > 0].cumsum(), np.bincount(step, events)[counts > 0].cumsum()
    return (raised - caught) / (raised[-1] - caught[-1]), caught / caught[-1], caught / raised
