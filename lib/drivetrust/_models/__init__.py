"""Answerers and planners."""

from drivetrust._models._constant import ConstantSpec
from drivetrust._models._functions import FunctionSpec
from drivetrust._models._gradients import FloatPixels, Gradient, GradientSource, Objective, Query
from drivetrust._models._jobs import Batch, Failure, Job, ModelSpec, Payload
from drivetrust._models._metered import MeteredSpec, Spending
from drivetrust._models._parse import ANSWERERS, AnswererEntry, parse_model
from drivetrust._models._planners import (
    PLANNERS,
    ConstantVelocitySpec,
    HistorySpec,
    PlannerEntry,
    ReferenceSpec,
)
from drivetrust._models._plans import FARTHEST, ClipContext, Plan, PlanJob
from drivetrust._models._requests import Reply, Request
from drivetrust._models._vlm_planner import VlmPlannerSpec
from drivetrust._models._weights import HISTORY_WEIGHTS, REFERENCE_WEIGHTS, TRAINING_BATCH
from drivetrust._models.api import OpenAISpec
from drivetrust._models.hf import HfSpec

__all__ = [
    "ANSWERERS",
    "FARTHEST",
    "HISTORY_WEIGHTS",
    "PLANNERS",
    "REFERENCE_WEIGHTS",
    "TRAINING_BATCH",
    "AnswererEntry",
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
    "MeteredSpec",
    "ModelSpec",
    "Objective",
    "OpenAISpec",
    "Payload",
    "Plan",
    "PlanJob",
    "PlannerEntry",
    "Query",
    "ReferenceSpec",
    "Reply",
    "Request",
    "Spending",
    "VlmPlannerSpec",
    "parse_model",
]
