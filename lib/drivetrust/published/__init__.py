"""The numbers printed in both papers, and what can be recomputed from them.

AutoTrust is arXiv:2412.15206. The other is "Lost in Fog: Sensor Perturbations Expose Reasoning
Fragility in Driving VLAs".
"""

from drivetrust.published._audit_autotrust import audit_autotrust, constant_answers, errata
from drivetrust.published._audit_fog import audit_lost_in_fog
from drivetrust.published._autotrust import (
    autotrust,
    dimension_scores,
    overview_metrics,
    subtask_scores,
)
from drivetrust.published._lost_in_fog import lost_in_fog

# isort: split
# For the library's other packages. Only `__all__` is promised to users.
from drivetrust.published._audit_fog import (
    balanced_accuracies as balanced_accuracies,
    unrounded_fits as unrounded_fits,
)
from drivetrust.published._autotrust import (
    CELL as CELL,
    DIMENSIONS as DIMENSIONS,
    averaged as averaged,
    in_figures as in_figures,
    released_answers as released_answers,
    results as results,
)
from drivetrust.published._lost_in_fog import (
    ALPAMAYO_RUN as ALPAMAYO_RUN,
    clips as clips,
    run_tables as run_tables,
    table as table,
)
from drivetrust.published._printed import MEASURED as MEASURED, PUBLISHED as PUBLISHED

__all__ = [
    "audit_autotrust",
    "audit_lost_in_fog",
    "autotrust",
    "constant_answers",
    "dimension_scores",
    "errata",
    "lost_in_fog",
    "overview_metrics",
    "subtask_scores",
]
