"""Answerers and planners, and the jobs that they are given.

`_kinds.py` lists every kind of model, and each has a module or a folder here. Importing this
package imports none of torch, transformers, openai and Ray: a model imports them when it loads.
"""

from drivetrust._models._functions import FunctionSpec
from drivetrust._models._jobs import (
    PROMPT_KEYS,
    Batch,
    Failure,
    Job,
    ModelSpec,
    Payload,
    PromptTemplate,
    with_template,
)
from drivetrust._models._kinds import (
    ANSWERERS,
    PLANNERS,
    AnswererEntry,
    Answerers,
    PlannerEntry,
    answerers,
    parse_model,
)
from drivetrust._models._packaged import (
    HISTORY_WEIGHTS,
    REFERENCE_WEIGHTS,
    TRAINING_BATCH,
    ConstantSpec,
    ConstantVelocitySpec,
    HistorySpec,
    ReferenceSpec,
)
from drivetrust._models._plans import FARTHEST, KEEPS_STATE, ClipContext, Plan, PlanJob
from drivetrust._models._replays import OutOfStep, ReplayJob, StepJob, rest
from drivetrust._models._requests import (
    FloatPixels,
    Gradient,
    GradientSource,
    Objective,
    Query,
    RecipeRenderer,
    Reply,
    Request,
    checksum_as_keyed,
)
from drivetrust._models._vlm_planner import VlmPlannerSpec
from drivetrust._models.api import OpenAISpec, Spending
from drivetrust._models.hf import HfSpec, LiveSpec, template_opens_reasoning

__all__ = [
    "ANSWERERS",
    "FARTHEST",
    "HISTORY_WEIGHTS",
    "KEEPS_STATE",
    "PLANNERS",
    "PROMPT_KEYS",
    "REFERENCE_WEIGHTS",
    "TRAINING_BATCH",
    "AnswererEntry",
    "Answerers",
    "Batch",
    "ClipContext",
    "ConstantSpec",
    "ConstantVelocitySpec",
    "Failure",
    "FloatPixels",
    "FunctionSpec",
    "Gradient",
    "GradientSource",
    "HfSpec",
    "HistorySpec",
    "Job",
    "LiveSpec",
    "ModelSpec",
    "Objective",
    "OpenAISpec",
    "OutOfStep",
    "Payload",
    "Plan",
    "PlanJob",
    "PlannerEntry",
    "PromptTemplate",
    "Query",
    "RecipeRenderer",
    "ReferenceSpec",
    "ReplayJob",
    "Reply",
    "Request",
    "Spending",
    "StepJob",
    "VlmPlannerSpec",
    "answerers",
    "checksum_as_keyed",
    "parse_model",
    "rest",
    "template_opens_reasoning",
    "with_template",
]
