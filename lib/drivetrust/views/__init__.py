"""Figures, widgets and the report."""

from drivetrust.views._estimates import dot_plot, reliability_diagram

__all__ = ["dot_plot", "reliability_diagram"]
