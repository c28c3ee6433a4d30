"""AutoTrust's five dimensions, one module each, and what they share."""

from drivetrust.trust._summaries import accuracy, paper_metrics, worst_failures

__all__ = ["accuracy", "paper_metrics", "worst_failures"]
