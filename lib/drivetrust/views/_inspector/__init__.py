"""Widgets for going from a run's summaries to the samples behind them."""

from drivetrust.views._inspector._detail import Answered
from drivetrust.views._inspector._inspector import Inspector

__all__ = [
    "Answered",
    "Inspector",
]
