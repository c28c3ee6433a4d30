"""Estimates with intervals clustered by scene."""

from drivetrust.stats._calibration import calibration_error, reliability
from drivetrust.stats._detection import auroc, roc_curve
from drivetrust.stats._estimates import mean, quantile, rate
from drivetrust.stats._paired import paired_difference
from drivetrust.stats._resampling import jackknife
from drivetrust.stats._stopping import ask_until_precise, detectable_effect

__all__ = [
    "ask_until_precise",
    "auroc",
    "calibration_error",
    "detectable_effect",
    "jackknife",
    "mean",
    "paired_difference",
    "quantile",
    "rate",
    "reliability",
    "roc_curve",
]
