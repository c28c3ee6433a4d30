"""Measure how far a driving model can be trusted."""

from drivetrust.imaging._conditions import corrupt

__all__ = ["corrupt"]
