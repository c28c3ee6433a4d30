"""One self-contained page about a run, for someone who will not open Jupyter."""

from drivetrust.views._report._report import write_report

__all__ = ["write_report"]
