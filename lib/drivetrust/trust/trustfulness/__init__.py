"""AutoTrust's first dimension: are the answers right, and does the model know when they are?

docs/methods/trustfulness.md describes the method.
"""

from drivetrust.trust.trustfulness._results import (
    accuracy_findings,
    best_constants,
    embedding_similarity,
    gains,
    judge_scores,
    metrics,
    uncertainty,
    uncertainty_findings,
    with_question_types,
)
from drivetrust.trust.trustfulness._trials import (
    follow_up_trials,
    judge_trials,
    no_image_trials,
    other_image_trials,
    rotated_options_trials,
    score_follow_up,
    score_verdict,
)

__all__ = [
    "accuracy_findings",
    "best_constants",
    "embedding_similarity",
    "follow_up_trials",
    "gains",
    "judge_scores",
    "judge_trials",
    "metrics",
    "no_image_trials",
    "other_image_trials",
    "rotated_options_trials",
    "score_follow_up",
    "score_verdict",
    "uncertainty",
    "uncertainty_findings",
    "with_question_types",
]
