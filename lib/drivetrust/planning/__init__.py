"""The perturbation study of "Lost in Fog": how far corrupted frames move a planner.

`plan_trials` lists the planner's calls, `ClipStudy.plan` makes them (or `read_plans` reads recorded
ones), and `score_plans` scores each plan. The table functions summarise the scored plans, and the
`*_findings` functions put those tables into sentences. "Table 3" and the like are the paper's.

ADE is a plan's mean distance from the true path, and FDE its final distance. L2 is its deviation
from the clean plan of the same clip: the Frobenius norm over all waypoints. All are in metres. A
flip is a change of the explanation, and a miss is a plan outside Waymo's trust region. The standard
plans are those of the main study, without controls, ablations or defences.

Unless it says otherwise, a table function takes the result of `score_plans`, and returns a **long
table**, with a row for each group and measure:

- `model`, `dataset`, and the further keys that the function names. In the key `condition`, `POOLED`
  stands for several conditions together. Data sets are never pooled.
- `measure`: what the row estimates. Each function names its measures.
- `estimate`, `low`, `high`: the estimate and its 95% interval, clustered by scene; NaN if
  undefined.
- `n`, `scenes`, `unit`: the rows and the scenes that it rests on, and what counts as a scene.
- `failed`: how many rows were lost to a failed plan.
- `note`: why something is undefined, or a caveat; otherwise empty.
- `p`: for a paired difference, slope, effect size or correlation, the test against 0; for a ratio
  of means, against 1; for an AUROC, against 0.5.
- `p_adjusted`: for a paired difference, `p` corrected by Holm's method over that measure's groups
  of one model and data set. Pooled groups are a family of their own.

The **paired tests** are four measures of a paired difference: Cohen's `d_z`, and `t_unclustered`,
`p_unclustered` and `wilcoxon_p_unclustered`. A measure that ends in `_unclustered` is computed as
in the paper, as if all rows were independent, and has no interval.
"""

from drivetrust.planning._analyze import analyze
from drivetrust.planning._degradation import (
    baseline_table,
    blackout_table,
    condition_table,
    horizon_table,
    output_table,
    repeated_failures,
    reseeded_floor,
    sample_table,
    scenario_table,
    worst_clips,
)
from drivetrust.planning._dose_response import dose_response, dose_response_fits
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
from drivetrust.planning._recorded import read_plans
from drivetrust.planning._road import road_findings, road_table
from drivetrust.planning._scored import score_plans
from drivetrust.planning._trials import defence_trials, plan_trials, restored_plans, sample_trials
from drivetrust.planning._verdicts import check_findings, checks

# isort: split
# For the library's other packages. Only `__all__` is promised to users.
from drivetrust.planning._adapting import Adapter as Adapter
from drivetrust.planning._again import (
    reference_variant as reference_variant,
    trial_of_variant as trial_of_variant,
    undefended as undefended,
)
from drivetrust.planning._analyze import analysis_text as analysis_text
from drivetrust.planning._dose_response import noise_sigmas as noise_sigmas
from drivetrust.planning._findings import (
    stretch_notices as stretch_notices,
)
from drivetrust.planning._horizons import (
    at_times as at_times,
    horizon_text as horizon_text,
    shared_times as shared_times,
)
from drivetrust.planning._scored import (
    L2_THRESHOLD as L2_THRESHOLD,
    MISSES as MISSES,
    MODEL_DATASET as MODEL_DATASET,
    STANDARD as STANDARD,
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
from drivetrust.planning._verdicts import (
    PLANS_THAT_DEVIATE as PLANS_THAT_DEVIATE,
    PLANS_THAT_MISS as PLANS_THAT_MISS,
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
    "check_findings",
    "checks",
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
    "road_findings",
    "road_table",
    "sample_table",
    "sample_trials",
    "scenario_table",
    "score_plans",
    "seeding_table",
    "similarity_correlations",
    "worst_clips",
]
