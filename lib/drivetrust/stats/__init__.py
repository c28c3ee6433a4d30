"""Estimates with intervals clustered by scene."""

from drivetrust.stats._calibration import calibration_error, reliability
from drivetrust.stats._detection import auroc, roc_curve
from drivetrust.stats._dose_response import dose_curve, fit_dose_response
from drivetrust.stats._estimates import mean, quantile, rate
from drivetrust.stats._paired import paired_difference
from drivetrust.stats._resampling import jackknife
from drivetrust.stats._stopping import ask_until_precise, detectable_effect, precision_reached

__all__ = [
    "ask_until_precise",
    "auroc",
    "calibration_error",
    "detectable_effect",
    "dose_curve",
    "fit_dose_response",
    "jackknife",
    "mean",
    "paired_difference",
    "precision_reached",
    "quantile",
    "rate",
    "reliability",
    "roc_curve",
]
