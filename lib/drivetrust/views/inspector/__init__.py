"""Widgets for going from a run's summaries to the samples behind them."""

from drivetrust.views.inspector._inspector import Inspector

__all__ = ["Inspector"]
