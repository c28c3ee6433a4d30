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
from drivetrust.planning._findings import (
    ablation_findings,
    baseline_findings,
    data_findings,
    defence_findings,
    degradation_findings,
    dose_findings,
    flip_findings,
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
from drivetrust.planning._measures import POOLED
from drivetrust.planning._noise_response import dose_response, dose_response_fits
from drivetrust.planning._outputs import output_table, sample_table, worst_clips
from drivetrust.planning._recorded import read_plans
from drivetrust.planning._scored import score_plans
from drivetrust.planning._trials import defence_trials, plan_trials, restored_plans, sample_trials

# isort: split
# For the library's other packages. Only `__all__` is promised to users.
from drivetrust.planning._analyze import analysis_text as analysis_text
from drivetrust.planning._noise_response import noise_sigmas as noise_sigmas
from drivetrust.planning._scored import (
    L2_THRESHOLD as L2_THRESHOLD,
    STANDARD as STANDARD,
    STUDY as STUDY,
    with_embedding_similarity as with_embedding_similarity,
)
from drivetrust.planning._trials import (
    PlanTrial as PlanTrial,
    Seeding as Seeding,
    plans_table as plans_table,
    reason_to_skip as reason_to_skip,
    sample_clips as sample_clips,
    storable_plans as storable_plans,
)

__all__ = [
    "POOLED",
    "ablation_findings",
    "ablation_slopes",
    "ablation_table",
    "across_conditions",
    "alarm_curves",
    "alarm_table",
    "analyze",
    "baseline_findings",
    "baseline_table",
    "blackout_table",
    "condition_table",
    "data_findings",
    "defence_findings",
    "defence_table",
    "defence_trials",
    "defences_by_severity",
    "degradation_findings",
    "deviation_by_flip",
    "dose_findings",
    "dose_response",
    "dose_response_fits",
    "flip_findings",
    "flip_kinds",
    "hedging_table",
    "horizon_table",
    "output_table",
    "plan_trials",
    "read_plans",
    "repeated_failures",
    "reseeded_floor",
    "restored_plans",
    "sample_table",
    "sample_trials",
    "scenario_table",
    "score_plans",
    "seeding_table",
    "similarity_correlations",
    "worst_clips",
]
