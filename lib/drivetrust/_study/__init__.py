"""What a notebook holds: its study and its parameters."""

from drivetrust._study._build_study import BuildStudy
from drivetrust._study._clip_study import ClipStudy
from drivetrust._study._inspect import inspect
from drivetrust._study._monitors_study import MonitorStudy
from drivetrust._study._notebooks import (
    NOTEBOOKS,
    notebook_file,
    packaged_workbench,
    short_name,
    workbench_of,
)
from drivetrust._study._params import FIGURES, Params, all_problems
from drivetrust._study._question_study import QuestionStudy
from drivetrust._study._resolve import ParamsFile, known_notebook, resolve
from drivetrust._study._study import DRY_RUN, INVOCATION, Study
from drivetrust._study._training_study import TrainingStudy

__all__ = [
    "DRY_RUN",
    "FIGURES",
    "INVOCATION",
    "NOTEBOOKS",
    "BuildStudy",
    "ClipStudy",
    "MonitorStudy",
    "Params",
    "ParamsFile",
    "QuestionStudy",
    "Study",
    "TrainingStudy",
    "all_problems",
    "inspect",
    "known_notebook",
    "notebook_file",
    "packaged_workbench",
    "resolve",
    "short_name",
    "workbench_of",
]
