"""Widgets for going from a run's summaries to the samples behind them."""

from drivetrust.views.inspector._inspector import Inspector as Inspector

__all__ = ()
