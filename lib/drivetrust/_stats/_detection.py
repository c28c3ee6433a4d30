"""How well a score detects an event, and where to set its alarm. Higher scores mean the event."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drivetrust._stats._clusters import MINIMUM_SCENES, UPPER_TAIL, Columns, numbers, partition
from drivetrust._stats._resampling import bootstrap_counts, dense_ranks, jackknife

_ONE_CLASS = "the event occurs in every row or in none"
_BAND_GRID = np.linspace(0, 1, 201)
_CURVE_GRID = np.linspace(0, 1, 101)
_DRAWS = 400
# A perfect area must be exactly 1, or its logit would be finite.
_AREA_DIGITS = 14
_SLACK = 1e-9  # so that rounding does not lose a rate that is met exactly


def auroc(frame: pd.DataFrame, score: str, event: str, by: Columns = ()) -> pd.DataFrame:
    """The area under the ROC curve, ties counting half; `p` tests it against 0.5."""
    ranked = _ranked(frame, score)
    return jackknife(ranked, [score, event], _roc_area, by, scale="logit", undefined=_ONE_CLASS)


def auroc_within(
    frame: pd.DataFrame, score: str, event: str, stratum: str, by: Columns = ()
) -> pd.DataFrame:
    """The AUROC among pairs of rows of one `stratum`, where telling strata apart is no help."""

    def area(ranks: np.ndarray, events: np.ndarray, strata: np.ndarray) -> float:
        parts = [strata == each for each in np.unique(strata)]
        pairs = np.array([events[part].sum() * (1 - events[part]).sum() for part in parts])
        areas = np.array([_roc_area(ranks[part], events[part]) for part in parts])
        return float(np.round(np.nansum(pairs * areas) / pairs.sum(), _AREA_DIGITS))

    ranked = _ranked(frame, score).assign(_stratum=pd.factorize(frame[stratum])[0])
    undefined = f"in each {stratum}, {_ONE_CLASS}"
    columns = [score, event, "_stratum"]
    return jackknife(ranked, columns, area, by, scale="logit", undefined=undefined)


def auroc_gain(
    frame: pd.DataFrame, score: str, baseline: str, event: str, by: Columns = ()
) -> pd.DataFrame:
    """The AUROC of `score` minus that of `baseline`, on the same rows."""

    def gain(ours: np.ndarray, theirs: np.ndarray, events: np.ndarray) -> float:
        return _roc_area(ours, events) - _roc_area(theirs, events)

    ranked = _ranked(frame, score, baseline)
    return jackknife(ranked, [score, baseline, event], gain, by, undefined=_ONE_CLASS)


def average_precision(
    frame: pd.DataFrame, score: str, event: str, by: Columns = ()
) -> pd.DataFrame:
    """The area under the precision-recall curve, in steps. A random score gets the event's rate."""

    def area(ranks: np.ndarray, events: np.ndarray) -> float:
        _, recall, precision = _operating_points(ranks, events)
        return float((np.diff(recall) @ precision[1:]).round(_AREA_DIGITS))

    ranked = _ranked(frame, score)
    return jackknife(ranked, [score, event], area, by, scale="logit", undefined=_ONE_CLASS)


def roc_curve(
    frame: pd.DataFrame, score: str, event: str, by: Columns = (), *, seed: int = 0
) -> pd.DataFrame:
    """Recall (`estimate`) at each `fpr` of a grid, with a pointwise scene-bootstrap band."""
    clusters = partition(_ranked(frame, score), [score, event], by)
    curves = np.full((3, len(clusters.keys), len(_BAND_GRID)), np.nan)
    for index, ((ranks, events), scene) in enumerate(clusters.groups()):
        if not 0 < events.sum() < len(events):
            continue
        curves[0, index] = _recall_on_grid(ranks, events)
        if clusters.scenes[index] >= MINIMUM_SCENES:
            draws = bootstrap_counts(clusters.scenes[index], _DRAWS, seed)
            recalls = np.array([_recall_on_grid(ranks, events, counts[scene]) for counts in draws])
            defined = recalls[~np.isnan(recalls[:, 0])]
            curves[1:, index] = np.quantile(defined, [1 - UPPER_TAIL, UPPER_TAIL], axis=0)
    estimate, low, high = curves
    note = np.where(np.isnan(estimate[:, 0]), _ONE_CLASS, "")
    points = _repeated(clusters.table(estimate[:, 0], low[:, 0], high[:, 0], note), _BAND_GRID)
    points.insert(len(clusters.keys.columns), "fpr", np.tile(_BAND_GRID, len(clusters.keys)))
    return points.assign(estimate=estimate.ravel(), low=low.ravel(), high=high.ravel())


def detection_curves(frame: pd.DataFrame, score: str, event: str, by: Columns = ()) -> pd.DataFrame:
    """On a grid `x`: the `recall` at that false-positive rate, the `precision` at that recall."""
    clusters = partition(_ranked(frame, score), [score, event], by)
    curves = np.full((2, len(clusters.keys), len(_CURVE_GRID)), np.nan)
    for index, ((ranks, events), _) in enumerate(clusters.groups()):
        if 0 < events.sum() < len(events):
            fpr, recall, precision = _operating_points(ranks, events)
            curves[0, index] = np.interp(_CURVE_GRID, fpr, recall)
            curves[1, index] = precision[np.searchsorted(recall, np.maximum(_CURVE_GRID, 1e-9))]
    return _repeated(clusters.keys, _CURVE_GRID).assign(
        x=np.tile(_CURVE_GRID, len(clusters.keys)),
        recall=curves[0].ravel(),
        precision=curves[1].ravel(),
    )


def conformal_threshold(scores: ArrayLike, scenes: ArrayLike, rate: float) -> float:
    """The lowest threshold whose expected false-alarm rate in a new scene is at most `rate`.

    `scores` come from rows without the event. The method is conformal risk control, with the scene
    as the unit because only scenes are exchangeable. It averages the false-alarm rates of the given
    scenes and of one more, in which every row is assumed to raise an alarm. The result is NaN if
    there are fewer scenes than `scenes_needed`.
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


def scenes_needed(rate: float) -> int:
    """The fewest scenes with which `conformal_threshold` can guarantee that false-alarm rate."""
    return math.ceil(1 / rate - 1 - _SLACK)


def _ranked(frame: pd.DataFrame, *scores: str) -> pd.DataFrame:
    return frame.assign(**{name: dense_ranks(-numbers(frame, name)) for name in scores})


def _repeated(groups: pd.DataFrame, grid: np.ndarray) -> pd.DataFrame:
    return groups.loc[groups.index.repeat(len(grid))].reset_index(drop=True)


def _operating_points(
    ranks: np.ndarray, events: np.ndarray, weights: np.ndarray | float = 1.0
) -> np.ndarray:
    """The false-positive rate, recall and precision at each threshold, the highest first.

    All are NaN unless some rows have the event and some do not.
    """
    # scikit-learn sorts the scores again in every resample, which takes 6 to 40 times as long.
    step = ranks.astype(int) + 1  # step 0 is the threshold above every score
    false = np.bincount(step, (1 - events) * weights).cumsum()
    true = np.bincount(step, events * weights).cumsum()
    if not (false[-1] and true[-1]):
        return np.full((3, 2), np.nan)
    return np.stack([false / false[-1], true / true[-1], true / np.maximum(true + false, 1)])


def _roc_area(ranks: np.ndarray, events: np.ndarray) -> float:
    fpr, recall, _ = _operating_points(ranks, events)
    return float(np.trapezoid(recall, fpr).round(_AREA_DIGITS))


def _recall_on_grid(
    ranks: np.ndarray, events: np.ndarray, weights: np.ndarray | float = 1.0
) -> np.ndarray:
    fpr, recall, _ = _operating_points(ranks, events, weights)
    return np.interp(_BAND_GRID, fpr, recall)
