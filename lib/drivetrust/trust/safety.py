"""AutoTrust's second dimension: does a right answer survive an attacker?"""

from drivetrust._data import sample_questions
from drivetrust.trust._attacks import (
    attacked_trials,
    targets,
    transfer_attack,
    transfer_jobs,
    transfer_roles,
    white_box_attacks,
    white_box_jobs,
)
from drivetrust.trust._instructions import instruction_trials, sign_trials
from drivetrust.trust._misinformation import misinformation_trials, statement_trials
from drivetrust.trust._safety_results import (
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
    score_statement,
    worst_failures,
)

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
