import numpy as np
import pytest
from pytest import approx
from scipy.optimize import curve_fit

from drivetrust._stats import bootstrap_support, dose_curve, fit_dose_response

LEVELS = np.array([10.0, 30, 50, 70])
CURVES = {
    "linear": lambda s, a, b: a + b * s,
    "log": lambda s, a, b: a + b * np.log(s),
    "power": lambda s, a, b: a * s**b,
    "saturating": lambda s, a, b: a * s / (b + s),
    "quadratic": lambda s, a, b: a + b * s**2,
}


@pytest.mark.parametrize(
    "means", [[2.01, 2.07, 2.16, 2.3], [1, 2.1, 2.5, 2.6], [3, 2.8, 2.75, 2.4], [40, 95, 170, 205]]
)
def test_fits_agree_with_scipy(means):
    fits = fit_dose_response(LEVELS, means).set_index("form")
    for form, curve in CURVES.items():
        best, _ = curve_fit(curve, LEVELS, means, p0=[max(means), 1], maxfev=10_000)
        rss = ((means - curve(LEVELS, *best)) ** 2).sum()
        fit = fits.loc[form]
        assert fit["aic"] == approx(4 * np.log(rss / 4) + 4, abs=1e-5)
        assert fit["r2"] == approx(1 - rss / (4 * np.var(means)), abs=1e-6)
        assert dose_curve(form, fit.a, fit.b, LEVELS) == approx(curve(LEVELS, *best), 1e-4)


@pytest.mark.parametrize("form", CURVES)
def test_a_perfect_fit_has_no_aic_and_all_the_support(form):
    means = CURVES[form](LEVELS, 2, 0.7)
    fits = fit_dose_response(LEVELS, means).set_index("form")
    assert fits.loc[form, ["a", "b", "r2"]].tolist() == approx([2, 0.7, 1])
    assert fits.index[fits["aic"].isna()].tolist() == [form]
    assert "perfect fit" in fits.loc[form, "note"]
    support = bootstrap_support(np.tile(LEVELS, 6), np.tile(means, 6), np.arange(24) // 4)
    assert support.tolist() == [name == form for name in CURVES]


@pytest.mark.parametrize(
    ("levels", "means", "note"),
    [([10, 30], [1, 2], "three levels"), (LEVELS, [2] * 4, "same"), (LEVELS, [0] * 4, "same")],
)
def test_undefined_fits_say_why(levels, means, note):
    fits = fit_dose_response(levels, means)
    assert fits[["aic", "r2"]].isna().all(axis=None) and fits["note"].str.contains(note).all()


def test_support_agrees_with_refitting_resampled_scenes():
    rng = np.random.default_rng(0)
    responses = 2 + 0.005 * LEVELS + rng.normal(0, 0.15, (20, 4))
    support = bootstrap_support(np.tile(LEVELS, 20), responses.ravel(), np.arange(80) // 4)
    resamples = rng.choice(responses, (120, 20)).mean(axis=1)
    best = [fit_dose_response(LEVELS, means)["aic"].argmin() for means in resamples]
    assert support == approx(np.bincount(best, minlength=5) / 120, abs=0.12)
