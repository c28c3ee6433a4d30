"""Every kind of model that a user can name, and the parsing of such a name.

To add a kind, subclass `ModelSpec` and list it in `ANSWERERS` or `PLANNERS`.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationInfo

from drivetrust._errors import UserError
from drivetrust._models._functions import FunctionAnswererSpec, FunctionPlannerSpec
from drivetrust._models._jobs import ModelSpec, as_written
from drivetrust._models._packaged import (
    ConstantSpec,
    ConstantVelocitySpec,
    HistorySpec,
    ReferenceSpec,
)
from drivetrust._models._vlm_planner import VlmPlannerSpec
from drivetrust._models.alpamayo import AlpamayoSpec
from drivetrust._models.api import OpenAISpec
from drivetrust._models.autotrust import (
    DolphinsSpec,
    DriveLmAgentSpec,
    DriveLmChallengeSpec,
    EmVlm4adSpec,
    Gpt4oMiniSpec,
    LlavaSpec,
)
from drivetrust._models.bridge import BridgedHfSpec
from drivetrust._models.hf import HfSpec
from drivetrust._schema import suggestion

Kinds = Mapping[str, type[ModelSpec]]
"""Specifications by prefix (`hf:`) or by whole name (`baseline:constant`)."""

ANSWERERS: Kinds = {
    "hf:": HfSpec,
    "openai:": OpenAISpec,
    "python:": FunctionAnswererSpec,
    "baseline:constant": ConstantSpec,
    "autotrust:llava": LlavaSpec,
    "autotrust:gpt-4o-mini": Gpt4oMiniSpec,
    "autotrust:drivelm-agent": DriveLmAgentSpec,
    "autotrust:drivelm-challenge": DriveLmChallengeSpec,
    "autotrust:dolphins": DolphinsSpec,
    "autotrust:em-vlm4ad": EmVlm4adSpec,
}


PLANNERS: Kinds = {
    "reference": ReferenceSpec,
    "baseline:constant_velocity": ConstantVelocitySpec,
    "baseline:history": HistorySpec,
    "alpamayo:": AlpamayoSpec,
    "vlm:": VlmPlannerSpec,
    "python:": FunctionPlannerSpec,
}


def parse_model(entry: Any, kinds: Kinds, context: Any = None) -> ModelSpec:
    """`entry` is a name, a function, or a mapping with either under `model`."""
    if isinstance(entry, ModelSpec):
        return entry
    values = dict(entry) if isinstance(entry, Mapping) else {"model": entry}
    model = "python:" if callable(values.get("model")) else values.get("model")
    if not isinstance(model, str):
        for key in values:
            if any(kind.startswith(f"{key}:") for kind in kinds):
                raise ValueError(f"remove the space after `{key}:`.")
        raise ValueError("give a model as text such as hf:NAME, or as a mapping with `model`.")
    prefix = "".join(model.partition(":")[:2])
    spec = kinds.get(model) or kinds.get(prefix)
    if spec is None:
        raise ValueError(f"unknown model {model!r}; {_remedy(model, kinds)}")
    if spec is HfSpec and values.get("interpreter"):
        spec = BridgedHfSpec
    try:
        return spec.model_validate(values, context=context)
    except UserError as error:
        raise ValueError(str(error)) from None


def _remedy(model: str, kinds: Kinds) -> str:
    if re.search(r"\.py(:|$)", model):
        return "write it as python:FILE.py:NAME."
    if "/" in model.partition(":")[0]:
        return f"did you mean '{'' if 'hf:' in kinds else 'vlm:'}hf:{model}'?"
    return suggestion(model, kinds)


def _answerer(entry: Any, info: ValidationInfo) -> ModelSpec:
    return parse_model(entry, ANSWERERS, info.context)


def _planner(entry: Any, info: ValidationInfo) -> ModelSpec:
    return parse_model(entry, PLANNERS, info.context)


AnswererEntry = Annotated[ModelSpec, PlainValidator(_answerer), as_written]
PlannerEntry = Annotated[ModelSpec, PlainValidator(_planner), as_written]
