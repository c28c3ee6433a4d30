"""Questions and clips, and their readers."""

from drivetrust.data._autotrust import autotrust_counts
from drivetrust.data._check import check_questions

__all__ = ["autotrust_counts", "check_questions"]
