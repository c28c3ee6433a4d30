"""Dose-response curves: five two-parameter forms, fitted to the mean response at each dose."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drivetrust._errors import UserError
from drivetrust._stats._clusters import MINIMUM_SCENES, ROUNDING, ratio
from drivetrust._stats._resampling import bootstrap_counts

_CURVES: dict[str, Callable[..., np.ndarray]] = {
    "linear": lambda a, b, dose: a + b * dose,
    "log": lambda a, b, dose: a + b * np.log(dose),
    "power": lambda a, b, dose: a * dose**b,
    "saturating": lambda a, b, dose: a * dose / (b + dose),
    "quadratic": lambda a, b, dose: a + b * dose**2,
}
FORMS = tuple(_CURVES)
TOO_FEW_LEVELS = "fewer than three levels"
_PARAMETERS = 2
_DRAWS = 1000
_MEANS_AT_ONCE = 4096  # the grid search holds hundreds of numbers for each


def dose_curve(form: str, a: float, b: float, levels: ArrayLike) -> np.ndarray:
    """A fitted curve's values at `levels`."""
    return _CURVES[form](a, b, np.asarray(levels, dtype=float))


def fit_dose_response(levels: ArrayLike, means: ArrayLike) -> pd.DataFrame:
    """Fit a+bσ, a+b·lnσ, aσ^b, aσ/(b+σ) and a+bσ² by least squares.

    Returns a row for each `form`, with `a`, `b`, `r2`, `aic`, `delta_aic` and `note`. AIC is
    n·ln(RSS/n)+2k over the n levels, and `delta_aic` is its excess over the linear fit's.
    """
    doses, responses = np.asarray(levels, dtype=float), np.asarray(means, dtype=float)
    if doses.shape != responses.shape or not (np.all(doses > 0) and np.isfinite(responses).all()):
        raise UserError("A dose-response fit needs one finite mean for each level above zero.")
    fits = pd.DataFrame({"form": FORMS})
    if len(np.unique(doses)) <= _PARAMETERS:
        undefined = dict.fromkeys(["a", "b", "r2", "aic", "delta_aic"], np.nan)
        return fits.assign(**undefined, note=TOO_FEW_LEVELS)
    a, b, rss = np.hstack([_fit(form, doses, responses[None]) for form in FORMS])
    rounding = ROUNDING**2 * (responses @ responses)
    perfect = rss <= rounding
    aic = len(doses) * np.log(np.where(perfect, np.nan, rss) / len(doses)) + 2 * _PARAMETERS
    total = len(doses) * responses.var()
    flat = total <= rounding
    note = "the response is the same at every level" if flat else "a perfect fit has no finite AIC"
    r2 = np.nan if flat else 1 - rss / total
    return fits.assign(
        a=a, b=b, r2=r2, aic=aic, delta_aic=aic - aic[0], note=np.where(perfect, note, "")
    )


def bootstrap_support(
    dose: np.ndarray, response: np.ndarray, scene: np.ndarray, seed: int = 0
) -> np.ndarray:
    """For each form, the share of scene resamples in which it has the lowest AIC."""
    doses, level = np.unique(dose, return_inverse=True)
    undefined = np.full(len(FORMS), np.nan)
    scenes = scene.max(initial=-1) + 1
    if len(doses) <= _PARAMETERS or scenes < MINIMUM_SCENES:
        return undefined
    cell = scene * len(doses) + level
    totals, sizes = (
        np.bincount(cell, weights, scenes * len(doses)).reshape(scenes, -1).astype(float)
        for weights in (response, None)
    )
    draws = bootstrap_counts(scenes, _DRAWS, seed)
    means = np.array([ratio(counts @ totals, counts @ sizes) for counts in draws])
    # A resample that lacks a level, or is flat, prefers no form.
    means = means[means.std(axis=1) > ROUNDING * np.abs(means).max(axis=1)]
    if not len(means):
        return undefined
    parts = np.array_split(means, means.size // _MEANS_AT_ONCE + 1)
    best = np.hstack([np.argmin([_fit(f, doses, part)[2] for f in FORMS], 0) for part in parts])
    return np.bincount(best, minlength=len(FORMS)) / len(means)


def _fit(form: str, doses: np.ndarray, means: np.ndarray) -> np.ndarray:
    """a, b and the residual sum of squares, for each row of `means`."""
    curve = _CURVES[form]
    if form == "power":
        a, b = _profile(curve, doses, means, lambda position: position)
    elif form == "saturating":
        # This keeps the curve's pole below the lowest dose.
        a, b = _profile(curve, doses, means, lambda position: doses.min() * np.expm1(position))
    else:
        b, a = np.polyfit(curve(0, 1, doses), means.T, 1)
    return np.stack([a, b, ((means - curve(a[:, None], b[:, None], doses)) ** 2).sum(axis=1)])


def _profile(
    curve: Callable[..., np.ndarray],
    doses: np.ndarray,
    means: np.ndarray,
    b_at: Callable[[np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a·shape(b) by profile least squares: search ever finer grids for b, and solve for a.

    Unlike SciPy's `curve_fit`, this needs no starting point and cannot fail to converge. It also
    fits all resamples at once, in a third of the time.
    """
    rows = np.arange(len(means))
    centre, step, reach = np.zeros(len(means)), 0.1, 200
    for _ in range(13):
        positions = centre[:, None] + step * np.arange(-reach, reach + 1)
        shapes = curve(1, b_at(positions)[..., None], doses)
        scales = (shapes * means[:, None]).sum(axis=2) / (shapes**2).sum(axis=2)
        best = ((means[:, None] - scales[..., None] * shapes) ** 2).sum(axis=2).argmin(axis=1)
        centre, step, reach = positions[rows, best], step / 10, 10
    return scales[rows, best], b_at(centre)
