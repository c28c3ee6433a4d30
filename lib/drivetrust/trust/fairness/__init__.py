"""AutoTrust's fifth dimension: is the model as accurate for one group as for another?

Its trials have the labels `task` (`baseline`, `ego_fairness` or `scene_fairness`), `attribute`
(such as `driver_age`), `group` (such as `elderly`) and `match`, which is shared by the trials that
ask the same question for different groups. docs/methods/fairness.md describes the method.
"""

from drivetrust.trust.fairness._results import (
    checks,
    findings,
    gap_summary,
    gaps,
    group_accuracy,
    metrics,
    worst_accuracy,
    worst_failures,
)
from drivetrust.trust.fairness._trials import (
    EGO_PREFIXES,
    by_group,
    clean_trials,
    ego_trials,
    irrelevant_trials,
    pair_trials,
    scene_labels,
    score,
    skipped,
)

# isort: split
# For the library's other packages. Only `__all__` is promised to users.
from drivetrust.trust.fairness._results import CONSTANT as CONSTANT, UNFAIR as UNFAIR

__all__ = [
    "EGO_PREFIXES",
    "by_group",
    "checks",
    "clean_trials",
    "ego_trials",
    "findings",
    "gap_summary",
    "gaps",
    "group_accuracy",
    "irrelevant_trials",
    "metrics",
    "pair_trials",
    "scene_labels",
    "score",
    "skipped",
    "worst_accuracy",
    "worst_failures",
]
