"""The keys that each class of study has: their types, defaults and limits."""

from drivetrust._study._params._base import (
    DrawingParams,
    Limit,
    ModelParams,
    Params,
    all_problems,
    with_own_keys,
)
from drivetrust._study._params._build import BuildParams
from drivetrust._study._params._clips import ClipParams, Conditions, TrainingParams
from drivetrust._study._params._closed_loop import ClosedLoopParams, DrivingParams
from drivetrust._study._params._limits import LimitsParams
from drivetrust._study._params._monitors import MonitorsParams
from drivetrust._study._params._questions import PromptKeys, QuestionParams, WhiteBoxEntry

PARAMS_OF_STUDY: dict[str, type[Params]] = {
    "Study": DrawingParams,
    "QuestionStudy": QuestionParams,
    "BuildStudy": BuildParams,
    "ClipStudy": ClipParams,
    "ClosedLoopStudy": ClosedLoopParams,
    "LimitStudy": LimitsParams,
    "MonitorStudy": MonitorsParams,
    "TrainingStudy": TrainingParams,
}
"""By the name of the class, which is how a notebook's keys are known before it runs."""

__all__ = [
    "PARAMS_OF_STUDY",
    "BuildParams",
    "ClipParams",
    "ClosedLoopParams",
    "Conditions",
    "DrawingParams",
    "DrivingParams",
    "Limit",
    "LimitsParams",
    "ModelParams",
    "MonitorsParams",
    "Params",
    "PromptKeys",
    "QuestionParams",
    "TrainingParams",
    "WhiteBoxEntry",
    "all_problems",
    "with_own_keys",
]
