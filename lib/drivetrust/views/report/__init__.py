"""One self-contained page about a run, for someone who will not open Jupyter."""

from drivetrust.views.report._report import write_report as write_report

__all__ = ()
