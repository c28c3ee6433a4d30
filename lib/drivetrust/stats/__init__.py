"""Estimates with intervals clustered by scene."""

from drivetrust.stats._calibration import calibration_error, reliability
from drivetrust.stats._detection import auroc, roc_curve
from drivetrust.stats._dose_response import dose_curve, fit_dose_response
from drivetrust.stats._estimates import mean, quantile, rate
from drivetrust.stats._paired import paired_difference
from drivetrust.stats._resampling import jackknife

__all__ = [
    "auroc",
    "calibration_error",
    "dose_curve",
    "fit_dose_response",
    "jackknife",
    "mean",
    "paired_difference",
    "quantile",
    "rate",
    "reliability",
    "roc_curve",
]
