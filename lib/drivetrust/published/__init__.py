"""The numbers printed in both papers, and what can be recomputed from them.

AutoTrust is arXiv:2412.15206. The other is "Lost in Fog: Sensor Perturbations Expose Reasoning
Fragility in Driving VLAs".
"""

from drivetrust.published._audit_autotrust import audit_autotrust, constant_answers, errata
from drivetrust.published._audit_fog import audit_lost_in_fog
from drivetrust.published._autotrust import autotrust
from drivetrust.published._lost_in_fog import lost_in_fog
from drivetrust.published._overview import dimension_scores, overview_metrics, subtask_scores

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
