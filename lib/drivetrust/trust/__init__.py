"""AutoTrust's five dimensions, one module each, and what they share."""

from drivetrust.trust._changes import changed_answers, floor_findings
from drivetrust.trust._summaries import accuracy, worst_failures
from drivetrust.trust._trials import standard_prompt

__all__ = ["accuracy", "changed_answers", "floor_findings", "standard_prompt", "worst_failures"]
