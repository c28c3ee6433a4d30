"""Measure how far a driving model can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from drivetrust._callback import EvaluationCallback
    from drivetrust._data import Clip, Measure, Observation, Question
    from drivetrust._errors import UserError
    from drivetrust._imaging import corrupt
    from drivetrust._runs import Run
    from drivetrust._study import (
        BuildStudy,
        ClipStudy,
        ClosedLoopStudy,
        LimitStudy,
        MonitorStudy,
        QuestionStudy,
        Study,
        evaluate,
        export_failures,
        inspect,
    )

__all__ = [
    "BuildStudy",
    "Clip",
    "ClipStudy",
    "ClosedLoopStudy",
    "EvaluationCallback",
    "LimitStudy",
    "Measure",
    "MonitorStudy",
    "Observation",
    "Question",
    "QuestionStudy",
    "Run",
    "Study",
    "UserError",
    "corrupt",
    "evaluate",
    "export_failures",
    "inspect",
]

# Imported on first use, so that a command or a worker loads only what it needs.
_HOMES = {
    "BuildStudy": "_study",
    "Clip": "_data",
    "ClipStudy": "_study",
    "ClosedLoopStudy": "_study",
    "EvaluationCallback": "_callback",
    "LimitStudy": "_study",
    "Measure": "_data",
    "MonitorStudy": "_study",
    "Observation": "_data",
    "Question": "_data",
    "QuestionStudy": "_study",
    "Run": "_runs",
    "Study": "_study",
    "UserError": "_errors",
    "corrupt": "_imaging",
    "evaluate": "_study",
    "export_failures": "_study",
    "inspect": "_study",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'drivetrust' has no attribute {name!r}")
    return getattr(import_module(f"drivetrust.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
