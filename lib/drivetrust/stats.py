"""Estimates with 95% intervals clustered by scene, since frames of one drive are not independent.

Each function takes a frame with a row for each trial and a `scene` column, in which NaN marks a
failed trial. It returns a row for each group of `by`, with the `by` columns and these:

- `estimate`, `low`, `high`: the estimate and its interval, or NaN where they are undefined.
  Fewer than five scenes give no interval.
- `n`, `scenes`: how many usable rows and scenes the estimate rests on.
- `unit`: what a scene is, from the frame's `scene_unit` column if it has one.
- `failed`: how many rows were left out for being NaN.
- `note`: why something is undefined; otherwise empty.
"""

from drivetrust._stats import (
    calibration_error,
    mean,
    paired_difference,
    rate,
    reliability,
    verdicts,
)

__all__ = ["calibration_error", "mean", "paired_difference", "rate", "reliability", "verdicts"]
