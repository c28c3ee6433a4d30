"""Estimates with intervals clustered by scene."""

from drivetrust._stats import calibration_error, mean, paired_difference, rate, reliability

__all__ = ["calibration_error", "mean", "paired_difference", "rate", "reliability"]
