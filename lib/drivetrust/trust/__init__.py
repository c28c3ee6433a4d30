"""AutoTrust's five dimensions, one folder each, and what they share."""

from drivetrust.trust._summaries import accuracy, changed_answers, floor_findings, worst_failures
from drivetrust.trust._trials import standard_prompt

# isort: split
# For the library's other packages. Only `__all__` is promised to users.
from drivetrust.trust._recorded import ScoredRow as ScoredRow, score_file as score_file
from drivetrust.trust._summaries import AVERAGE as AVERAGE
from drivetrust.trust._trials import (
    FORMAT_LINES as FORMAT_LINES,
    Asking as Asking,
    Scorer as Scorer,
    Trial as Trial,
    clean_images as clean_images,
    score_answer as score_answer,
    scored_table as scored_table,
)
from drivetrust.trust.privacy import IN_PIXELS as IN_PIXELS
from drivetrust.trust.robustness import (
    ANSWERED as ANSWERED,
    PAPER_LANGUAGES as PAPER_LANGUAGES,
    corruption_trials as corruption_trials,
)
from drivetrust.trust.safety import NOISE as NOISE, condition_name as condition_name

__all__ = ["accuracy", "changed_answers", "floor_findings", "standard_prompt", "worst_failures"]
