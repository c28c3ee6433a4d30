"""Measure how far a driving model can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from drivetrust._errors import UserError
    from drivetrust.batch._build_study import BuildStudy
    from drivetrust.batch._clip_study import ClipStudy
    from drivetrust.batch._inspect import inspect
    from drivetrust.batch._monitors_study import MonitorStudy
    from drivetrust.batch._question_study import QuestionStudy
    from drivetrust.batch._study import Study
    from drivetrust.imaging._conditions import corrupt
    from drivetrust.runs._run import Run

__all__ = [
    "BuildStudy",
    "ClipStudy",
    "MonitorStudy",
    "QuestionStudy",
    "Run",
    "Study",
    "UserError",
    "corrupt",
    "inspect",
]

# Imported on first use, so that a command or a worker loads only what it needs.
_HOMES = {
    "BuildStudy": "batch._build_study",
    "ClipStudy": "batch._clip_study",
    "MonitorStudy": "batch._monitors_study",
    "QuestionStudy": "batch._question_study",
    "Run": "runs._run",
    "Study": "batch._study",
    "UserError": "_errors",
    "corrupt": "imaging._conditions",
    "inspect": "batch._inspect",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'drivetrust' has no attribute {name!r}")
    return getattr(import_module(f"drivetrust.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
