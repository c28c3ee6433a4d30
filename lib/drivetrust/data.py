"""What is in a question file, before any model is asked."""

from drivetrust._sources import autotrust_counts, check_questions

__all__ = ["autotrust_counts", "check_questions"]
