"""How well a score detects an event. A higher score means a louder alarm."""

import numpy as np
import pandas as pd

from drivetrust.stats._clusters import MINIMUM_SCENES, Columns, numbers, partition
from drivetrust.stats._effects import dense_ranks
from drivetrust.stats._resampling import bootstrap_counts, jackknife

ONE_CLASS = "the event occurs in every row or in none"
_FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)
_DRAWS = 400


def auroc(frame: pd.DataFrame, score: str, event: str, by: Columns = ()) -> pd.DataFrame:
    """The area under the ROC curve, ties counting half; `p` tests it against 0.5."""

    def area(ranks: np.ndarray, events: np.ndarray) -> float:
        false_positives, true_positives = _roc(ranks, events, 1.0)
        return float(np.trapezoid(true_positives, false_positives).round(14))

    ranked = _ranked(frame, score)
    return jackknife(ranked, ["_rank", event], area, by, scale="logit", undefined=ONE_CLASS)


def roc_curve(
    frame: pd.DataFrame, score: str, event: str, by: Columns = (), *, seed: int = 0
) -> pd.DataFrame:
    """Recall (`estimate`) at each `fpr` of a grid, with a pointwise scene-bootstrap band."""
    clusters = partition(_ranked(frame, score), ["_rank", event], by)
    curves = np.full((3, len(clusters.keys), len(_FALSE_POSITIVE_RATES)), np.nan)
    for index, ((ranks, events), scene) in enumerate(clusters.groups()):
        if not 0 < events.sum() < len(events):
            continue
        curves[0, index] = _recall_on_grid(ranks, events, 1.0)
        if clusters.scenes[index] >= MINIMUM_SCENES:
            draws = bootstrap_counts(clusters.scenes[index], _DRAWS, seed)
            recalls = np.array([_recall_on_grid(ranks, events, counts[scene]) for counts in draws])
            curves[1:, index] = np.quantile(recalls[~np.isnan(recalls[:, 0])], [0.025, 0.975], 0)
    estimate, low, high = curves
    note = np.where(np.isnan(estimate[:, 0]), ONE_CLASS, "")
    groups = clusters.table(estimate[:, 0], low[:, 0], high[:, 0], note)
    points = groups.loc[groups.index.repeat(len(_FALSE_POSITIVE_RATES))].reset_index(drop=True)
    points.insert(len(clusters.keys.columns), "fpr", np.tile(_FALSE_POSITIVE_RATES, len(groups)))
    return points.assign(estimate=estimate.ravel(), low=low.ravel(), high=high.ravel())


def _ranked(frame: pd.DataFrame, score: str) -> pd.DataFrame:
    return frame.assign(_rank=dense_ranks(-numbers(frame, score)))


def _roc(
    ranks: np.ndarray, events: np.ndarray, weights: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    step = ranks.astype(int) + 1  # step 0 is the threshold above every score
    negatives = np.bincount(step, (1 - events) * weights).cumsum()
    positives = np.bincount(step, events * weights).cumsum()
    if not (negatives[-1] and positives[-1]):
        return np.array([0.0, 1.0]), np.full(2, np.nan)
    return negatives / negatives[-1], positives / positives[-1]


def _recall_on_grid(
    ranks: np.ndarray, events: np.ndarray, weights: np.ndarray | float
) -> np.ndarray:
    return np.interp(_FALSE_POSITIVE_RATES, *_roc(ranks, events, weights))
