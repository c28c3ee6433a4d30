"""Widgets for going from a run's summaries to the samples behind them."""

from drivetrust.views._inspector._inspector import Inspector
from drivetrust.views._inspector._what_if import Answered, Change

__all__ = [
    "Answered",
    "Change",
    "Inspector",
]
