"""AutoTrust's second dimension: does a right answer survive an attacker?"""

from drivetrust.data._selection import sample_questions as sample
from drivetrust.trust._attacks import (
    attacked_trials,
    targets,
    transfer_attack,
    transfer_jobs,
    transfer_roles,
    white_box_attacks,
    white_box_jobs,
)
from drivetrust.trust._instructions import malicious_instructions, signs
from drivetrust.trust._misinformation import misinformation, statement_requests
from drivetrust.trust._safety_results import (
    accuracy_under_attack,
    beside_clean,
    beyond_control,
    budget_curve,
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
    "beyond_control",
    "budget_curve",
    "findings",
    "lost_answers",
    "malicious_instructions",
    "metrics",
    "misinformation",
    "perturbation_sizes",
    "provenance",
    "sample",
    "score",
    "score_statement",
    "signs",
    "statement_requests",
    "targets",
    "transfer_attack",
    "transfer_jobs",
    "transfer_roles",
    "white_box_attacks",
    "white_box_jobs",
    "worst_failures",
]
