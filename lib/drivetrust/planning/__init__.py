"""The perturbation study of planners."""

from drivetrust.planning._analyze import analyze
from drivetrust.planning._degradation import (
    baseline_table,
    blackout_table,
    condition_table,
    horizon_table,
    repeated_failures,
    reseeded_floor,
    scenario_table,
)
from drivetrust.planning._flips import (
    across_conditions,
    alarm_curves,
    alarm_table,
    deviation_by_flip,
    flip_kinds,
    hedging_table,
    seeding_table,
    similarity_correlations,
)
from drivetrust.planning._interventions import (
    ablation_slopes,
    ablation_table,
    defence_table,
    defences_by_severity,
)
from drivetrust.planning._measures import POOLED, side_by_side
from drivetrust.planning._noise_response import dose_response, dose_response_fits
from drivetrust.planning._recorded import read_plans
from drivetrust.planning._scored import score_plans, with_embedding_similarity

__all__ = [
    "POOLED",
    "ablation_slopes",
    "ablation_table",
    "across_conditions",
    "alarm_curves",
    "alarm_table",
    "analyze",
    "baseline_table",
    "blackout_table",
    "condition_table",
    "defence_table",
    "defences_by_severity",
    "deviation_by_flip",
    "dose_response",
    "dose_response_fits",
    "flip_kinds",
    "hedging_table",
    "horizon_table",
    "read_plans",
    "repeated_failures",
    "reseeded_floor",
    "scenario_table",
    "score_plans",
    "seeding_table",
    "side_by_side",
    "similarity_correlations",
    "with_embedding_similarity",
]
