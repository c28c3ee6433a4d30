"""Estimates with intervals clustered by scene."""

from drivetrust.stats._calibration import calibration_error, reliability
from drivetrust.stats._estimates import mean, quantile, rate
from drivetrust.stats._paired import paired_difference
from drivetrust.stats._resampling import jackknife

__all__ = [
    "calibration_error",
    "jackknife",
    "mean",
    "paired_difference",
    "quantile",
    "rate",
    "reliability",
]
