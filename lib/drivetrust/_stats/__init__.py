"""Estimates, intervals and tests, clustered by scene, and how they are put into words."""

from drivetrust._stats._betting import p_mean_below
from drivetrust._stats._calibration import calibration_error, reliability
from drivetrust._stats._clusters import (
    MINIMUM_SCENES,
    Columns,
    as_list,
    number_groups,
    partition,
    ratio,
    require_columns,
)
from drivetrust._stats._conformal import conformal_threshold, scenes_needed
from drivetrust._stats._detection import (
    auroc,
    auroc_gain,
    average_precision,
    detection_curves,
    roc_curve,
)
from drivetrust._stats._dose_response import (
    FORMS,
    TOO_FEW_LEVELS,
    bootstrap_support,
    dose_curve,
    fit_dose_response,
)
from drivetrust._stats._effects import cohens_d_of_pairs, correlation, dense_ranks, level_means
from drivetrust._stats._estimates import ROUNDING, mean, quantile, rate, wilson
from drivetrust._stats._gaps import beyond_controls, complete_items, expected_gap, group_gap
from drivetrust._stats._paired import (
    Correction,
    adjust,
    difference_test,
    paired_difference,
    two_sided_p,
)
from drivetrust._stats._resampling import Scale, jackknife
from drivetrust._stats._stopping import ask_until_precise, detectable_effect
from drivetrust._stats._wording import (
    SIGNIFICANCE,
    UNDEFINED,
    Estimate,
    direction,
    in_cell,
    in_points,
    number,
    rendered_notice,
    span,
    with_interval,
)

__all__ = [
    "FORMS",
    "MINIMUM_SCENES",
    "ROUNDING",
    "SIGNIFICANCE",
    "TOO_FEW_LEVELS",
    "UNDEFINED",
    "Columns",
    "Correction",
    "Estimate",
    "Scale",
    "adjust",
    "as_list",
    "ask_until_precise",
    "auroc",
    "auroc_gain",
    "average_precision",
    "beyond_controls",
    "bootstrap_support",
    "calibration_error",
    "cohens_d_of_pairs",
    "complete_items",
    "conformal_threshold",
    "correlation",
    "dense_ranks",
    "detectable_effect",
    "detection_curves",
    "difference_test",
    "direction",
    "dose_curve",
    "expected_gap",
    "fit_dose_response",
    "group_gap",
    "in_cell",
    "in_points",
    "jackknife",
    "level_means",
    "mean",
    "number",
    "number_groups",
    "p_mean_below",
    "paired_difference",
    "partition",
    "quantile",
    "rate",
    "ratio",
    "reliability",
    "rendered_notice",
    "require_columns",
    "roc_curve",
    "scenes_needed",
    "span",
    "two_sided_p",
    "wilson",
    "with_interval",
]
