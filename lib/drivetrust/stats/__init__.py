"""Estimates with intervals clustered by scene."""

from drivetrust.stats._calibration import calibration_error, reliability
from drivetrust.stats._estimates import mean, rate
from drivetrust.stats._paired import paired_difference

__all__ = ["calibration_error", "mean", "paired_difference", "rate", "reliability"]
