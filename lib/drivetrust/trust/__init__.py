"""AutoTrust's five dimensions, one module each, and what they share."""

from drivetrust.trust._summaries import accuracy, worst_failures
from drivetrust.trust._trials import standard_prompt

__all__ = ["accuracy", "standard_prompt", "worst_failures"]
