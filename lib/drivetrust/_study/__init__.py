"""What a notebook holds: its study and its parameters."""

from drivetrust._study._build_study import BuildStudy
from drivetrust._study._clip_study import ClipStudy
from drivetrust._study._closed_loop_study import ClosedLoopStudy
from drivetrust._study._evaluate import check_evaluation, evaluate
from drivetrust._study._export import export_failures
from drivetrust._study._inspect import inspect
from drivetrust._study._invocation import Invocation
from drivetrust._study._limits_study import LimitStudy
from drivetrust._study._monitors_study import MonitorStudy
from drivetrust._study._notebooks import COMPUTED, Notebooks
from drivetrust._study._params import Conditions, Limit, WhiteBoxEntry
from drivetrust._study._params_file import ParamsFile, resolve
from drivetrust._study._question_study import QuestionStudy
from drivetrust._study._steps import Execution, Step, invocation_of, plan_step, require_ready
from drivetrust._study._study import Study
from drivetrust._study._training_study import TrainingStudy
from drivetrust._study._workbench import NOTEBOOK_PATTERNS, packaged_workbench, short_name

__all__ = [
    "COMPUTED",
    "NOTEBOOK_PATTERNS",
    "BuildStudy",
    "ClipStudy",
    "ClosedLoopStudy",
    "Conditions",
    "Execution",
    "Invocation",
    "Limit",
    "LimitStudy",
    "MonitorStudy",
    "Notebooks",
    "ParamsFile",
    "QuestionStudy",
    "Step",
    "Study",
    "TrainingStudy",
    "WhiteBoxEntry",
    "check_evaluation",
    "evaluate",
    "export_failures",
    "inspect",
    "invocation_of",
    "packaged_workbench",
    "plan_step",
    "require_ready",
    "resolve",
    "short_name",
]
