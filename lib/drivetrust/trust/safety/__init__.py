"""AutoTrust's second dimension: does a right answer survive an attacker?

An attack's trials name their control's condition in the label `control`. `beside_clean` joins all
scored tables into the one that the summaries take. docs/methods/safety.md describes the method.
"""

from drivetrust._data import sample_questions
from drivetrust.trust.safety._pixel_attacks import (
    attacked_trials,
    targets,
    transfer_attack,
    transfer_jobs,
    transfer_roles,
    white_box_attacks,
    white_box_jobs,
)
from drivetrust.trust.safety._results import (
    accuracy_under_attack,
    beside_clean,
    budget_curve,
    effects,
    findings,
    lost_answers,
    metrics,
    perturbation_sizes,
    provenance,
    score,
    worst_failures,
)
from drivetrust.trust.safety._word_attacks import (
    instruction_trials,
    misinformation_trials,
    score_statement,
    sign_trials,
    statement_trials,
)

# isort: split
# For the library's other packages. Only `__all__` is promised to users.
from drivetrust.trust.safety._again import altered_images as altered_images
from drivetrust.trust.safety._algorithms import ATTACKED as ATTACKED, AttackJob as AttackJob
from drivetrust.trust.safety._pixel_attacks import NOISE as NOISE
from drivetrust.trust.safety._results import condition_name as condition_name

__all__ = [
    "accuracy_under_attack",
    "attacked_trials",
    "beside_clean",
    "budget_curve",
    "effects",
    "findings",
    "instruction_trials",
    "lost_answers",
    "metrics",
    "misinformation_trials",
    "perturbation_sizes",
    "provenance",
    "sample_questions",
    "score",
    "score_statement",
    "sign_trials",
    "statement_trials",
    "targets",
    "transfer_attack",
    "transfer_jobs",
    "transfer_roles",
    "white_box_attacks",
    "white_box_jobs",
    "worst_failures",
]
