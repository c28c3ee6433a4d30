"""ADE as a function of the noise level: a regression line, and a comparison of five curves."""

import numpy as np
import pandas as pd

from drivetrust._stats import (
    MINIMUM_SCENES,
    TOO_FEW_LEVELS,
    bootstrap_support,
    correlation,
    dense_ranks,
    fit_dose_response,
    level_means,
    partition,
)
from drivetrust.planning._measures import NO_TRUTH, Measures, standard
from drivetrust.planning._scored import MODEL_DATASET

_NO_NOISE = f"no noise condition was run, or {NO_TRUTH}"


def dose_response(scored: pd.DataFrame) -> pd.DataFrame:
    """Fit a line through the mean ADE of each condition `noise_<σ>`, leaving out clean.

    Returns a long table with `slope` (metres for each unit of σ), `r2` and `p_unclustered`. The
    slope's interval and `p` come from the scene jackknife, whereas `p_unclustered`, as in the
    paper, treats the few means as independent points.
    """
    measures = Measures(with_noise_levels(standard(scored)), (), "noise_failed")
    add_slope(measures, "slope", "ade")
    columns = ["level", "sigma", "ade"]
    no_fit = f"{TOO_FEW_LEVELS}, or the same response at every level"
    measures.unclustered("r2", columns, lambda *each: _regression(*each)[0], no_fit, _NO_NOISE)
    no_p = f"{no_fit}, or a perfect fit"
    measures.unclustered("p", columns, lambda *each: _regression(*each)[1], no_p, _NO_NOISE)
    table = measures.table()
    table.loc[(table["measure"] == "r2_unclustered") & table["estimate"].notna(), "note"] = ""
    return table.replace({"measure": {"r2_unclustered": "r2"}})


def dose_response_fits(scored: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """Fit five curves to the mean ADE at each noise level, and compare them by AIC.

    The forms are `linear` (a+bσ), `log` (a+b·lnσ), `power` (aσ^b), `saturating` (aσ/(b+σ)) and
    `quadratic` (a+bσ²). `seed` is that of the bootstrap.

    Returns a row for each `model`, `dataset` and `form`, with `a`, `b`, `r2`, `aic`, `delta_aic`
    (the excess over the linear form's), `note`, `support` (the share of bootstrap resamples of the
    scenes in which the form has the lowest AIC), `n`, `scenes` and `unit`.
    """
    rows = with_noise_levels(standard(scored))
    clusters = partition(rows, ["level", "sigma", "ade"], MODEL_DATASET)
    tables = []
    for index, ((level, sigma, response), scene) in enumerate(clusters.groups()):
        fits = fit_dose_response(level_means(level, sigma), level_means(level, response))
        if not len(scene):
            fits["note"] = _NO_NOISE
        elif clusters.scenes[index] < MINIMUM_SCENES:
            few = f"no support: fewer than {MINIMUM_SCENES} scenes"
            fits["note"] = fits["note"].replace("", few)
        fits = fits.assign(
            support=bootstrap_support(sigma, response, scene, seed),
            n=len(scene),
            scenes=clusters.scenes[index],
            unit=clusters.unit[index],
        )
        tables.append(clusters.keys.iloc[[index]].merge(fits, how="cross"))
    return pd.concat(tables, ignore_index=True) if tables else clusters.keys


def noise_sigmas(conditions: pd.Series) -> pd.Series:
    """The σ in a name such as `noise_30`; NaN for any other condition."""
    names = conditions.astype(str).str.lower()
    sigma = names.str.extract(r"^noise_([0-9]{1,6}(?:\.[0-9]{1,6})?)$", expand=False).astype(float)
    return sigma.where(sigma > 0)


def with_noise_levels(rows: pd.DataFrame) -> pd.DataFrame:
    """Add `sigma` and its rank `level`, which are NaN outside the noise conditions."""
    sigma = noise_sigmas(rows["condition"])
    return rows.assign(
        sigma=sigma,
        level=dense_ranks(sigma.to_numpy()),
        noise_failed=rows["failed"] & sigma.notna(),
    )


def add_slope(measures: Measures, name: str, value: str) -> None:
    columns = ["level", "sigma", value]
    measures.statistic(name, columns, _slope, "fewer than two levels", empty=_NO_NOISE)


def _slope(level: np.ndarray, sigma: np.ndarray, response: np.ndarray) -> float:
    doses, means = level_means(level, sigma), level_means(level, response)
    if len(doses) < 2:
        return np.nan
    # Not `linregress`, whose rounding errors would give a flat response a significant slope.
    rise = (means - means.mean()).round(12)
    return (doses - doses.mean()) @ rise / (len(doses) * doses.var())


def _regression(level: np.ndarray, sigma: np.ndarray, response: np.ndarray) -> tuple[float, float]:
    """R² and the p-value of the line through the levels' means. A perfect fit has no p-value."""
    from scipy.stats import linregress

    doses, means = level_means(level, sigma), level_means(level, response)
    if np.isnan(correlation(doses, means)):
        return np.nan, np.nan
    line = linregress(doses, means)
    return line.rvalue**2, line.pvalue if line.rvalue**2 < 1 - 1e-14 else np.nan
