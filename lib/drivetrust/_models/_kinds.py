"""Every kind of model that a user can name, and the parsing of such a name.

To add a kind, subclass `ModelSpec` and list it in `ANSWERERS` or `PLANNERS`.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator, TypeAdapter, ValidationError, ValidationInfo

from drivetrust._errors import UserError
from drivetrust._models._function_planners import FunctionPlannerSpec
from drivetrust._models._functions import FunctionAnswererSpec
from drivetrust._models._jobs import ModelSpec, as_written
from drivetrust._models._packaged import (
    ConstantSpec,
    ConstantVelocitySpec,
    HistorySpec,
    LaneFollowerSpec,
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
from drivetrust._models.hf import HfSpec, LiveSpec, each_checkpoint, network_of, on_its_base
from drivetrust._schema import base_folder, explain, suggestion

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
    "lane_follower": LaneFollowerSpec,
    "baseline:constant_velocity": ConstantVelocitySpec,
    "baseline:history": HistorySpec,
    "alpamayo:": AlpamayoSpec,
    "vlm:": VlmPlannerSpec,
    "python:": FunctionPlannerSpec,
}


def parse_model(entry: Any, kinds: Kinds, context: Any = None) -> ModelSpec:
    """`entry` is a name, a function, a network, or a mapping with one of those under `model`."""
    if isinstance(entry, ModelSpec):
        return entry
    values = dict(entry) if isinstance(entry, Mapping) else {"model": entry}
    try:
        kind = _kind_of(values, kinds)
        if kind is HfSpec:
            values = on_its_base(values, (context or {}).get("base") or Path.cwd())
        return kind.model_validate(values, context=context)
    except UserError as error:
        raise ValueError(str(error)) from None


def _kind_of(values: Mapping[str, Any], kinds: Kinds) -> type[ModelSpec]:
    if "hf:" in kinds and network_of(values.get("model")) is not None:
        return LiveSpec
    if hasattr(values.get("processor"), "tokenizer"):
        raise ValueError(
            "only a transformers or peft model in memory takes a processor object; for hf:NAME "
            'give its options, such as {"do_image_splitting": False}.'
        )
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
    return BridgedHfSpec if spec is HfSpec and values.get("interpreter") else spec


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


def _with_patterns_expanded(entries: Any, info: ValidationInfo) -> Any:
    if not isinstance(entries, list | tuple):
        return entries
    return [each for entry in entries for each in each_checkpoint(entry, base_folder(info))]


AnswererEntry = Annotated[ModelSpec, PlainValidator(_answerer), as_written]
PlannerEntry = Annotated[ModelSpec, PlainValidator(_planner), as_written]
Answerers = Annotated[list[AnswererEntry], BeforeValidator(_with_patterns_expanded)]


def answerers(entries: Sequence[Any], processor: Any, where: str) -> list[ModelSpec]:
    """Parses what the key `models` holds. A `processor` is for those that can use it."""

    def can_use(model: Any) -> bool:
        is_checkpoint = isinstance(model, str) and model.startswith("hf:")
        return hasattr(model, "state_dict") or (is_checkpoint and isinstance(processor, Mapping))

    given = [dict(each) if isinstance(each, Mapping) else {"model": each} for each in entries]
    if processor is not None:
        # If none can, all get it, and the first says why not.
        for values in [each for each in given if can_use(each.get("model"))] or given:
            values.setdefault("processor", processor)
    try:
        return TypeAdapter(Answerers).validate_python(given)
    except ValidationError as error:
        raise UserError(f"{where}: models.{explain(error)}") from None
