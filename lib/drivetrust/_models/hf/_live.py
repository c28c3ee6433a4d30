"""A transformers or peft model that is in the user's memory, perhaps in the middle of training."""

import copy
import sys
from collections.abc import Mapping
from functools import cached_property
from pathlib import PurePath
from typing import Any

from pydantic import Field, ValidationInfo, field_validator, model_validator

from drivetrust._errors import UserError, describe_error
from drivetrust._hashing import digest
from drivetrust._models._requests import Answerer
from drivetrust._models.hf._spec import HfSpec

_FOR_LOADING = (
    *("revision", "dtype", "device", "device_map", "quantization"),
    *("adapter", "adapter_revision", "processor_from", "interpreter"),
)


def network_of(model: object) -> Any:
    """The transformers model inside the wrappers of peft, DDP and torch.compile; or None."""
    torch = sys.modules.get("torch")
    if not (torch and "transformers" in sys.modules and isinstance(model, torch.nn.Module)):
        return None
    from accelerate.utils import extract_model_from_parallel
    from transformers import PreTrainedModel

    inner = extract_model_from_parallel(model, keep_torch_compile=False)
    peft = sys.modules.get("peft")
    if peft and isinstance(inner, peft.PeftModel):
        if inner.active_peft_config.is_prompt_learning:
            raise UserError("its adapter is a learnt prompt; give one such as LoRA.")
        inner = inner.get_base_model()
    return inner if isinstance(inner, PreTrainedModel) else None


class LiveSpec(HfSpec):
    """Used where it is and as it is, and identified by its weights."""

    network: Any = Field(exclude=True, repr=False)
    own_processor: Any = Field(exclude=True, repr=False)
    """A copy, since padding is set on it, and a data loader may be using the original."""

    @model_validator(mode="before")
    @classmethod
    def _take_objects(cls, values: Any) -> Any:
        for key in values.keys() & _FOR_LOADING:
            raise ValueError(f"a model in memory is used as it is; remove `{key}`.")
        network = network_of(values["model"])
        _require_whole_answerer(network)
        given = values.get("processor") or {}
        is_options = isinstance(given, Mapping)
        name = PurePath(network.name_or_path).name or type(network).__name__
        return {
            **values,
            "model": f"in memory:{name}",
            "network": network,
            "processor": given if is_options else {},
            "own_processor": _saved_processor(network, given) if is_options else _copied(given),
        }

    @field_validator("model")
    @classmethod
    def _resolve_folder(cls, model: str, info: ValidationInfo) -> str:
        return model

    def chosen_device(self) -> str:
        return str(self.network.device)

    def chosen_dtype(self) -> str:
        return str(self.network.dtype).removeprefix("torch.")

    def weights(self) -> dict[str, str]:
        from drivetrust._models.hf._network_checksums import network_checksum

        return {"in_memory": digest(network_checksum(self.network), self._processor_checksum)}

    def training_step(self) -> int | None:
        return self.step

    def chat_template(self) -> str:
        template = self.own_processor.chat_template or ""
        return template.get("default", "") if isinstance(template, dict) else template

    def processor_and_network(self) -> tuple[Any, Any]:
        from drivetrust._models.hf._loading import require_known_options

        require_known_options(self, self.own_processor)
        return self.own_processor, self.network

    def processor_and_shapes(self) -> tuple[Any, Any]:
        return self.own_processor, self.network

    def load(self) -> Answerer:
        from drivetrust._models.hf._borrowing import BorrowingAnswerer

        return BorrowingAnswerer(self)

    @cached_property
    def _processor_checksum(self) -> str:
        processor, tokenizer = self.own_processor, self.own_processor.tokenizer
        special = {k: v for k, v in tokenizer.special_tokens_map.items() if k != "pad_token"}
        settings = processor.to_json_string(), processor.chat_template
        return digest(settings, tokenizer.get_vocab(), special)


def _require_whole_answerer(network: Any) -> None:
    kind = type(network).__name__
    if not network.can_generate():
        raise ValueError(f"a {kind} writes no text; load it with AutoModelForImageTextToText.")
    # The marks of ZeRO-3, FSDP2 and FSDP, in which each process holds a part of each weight.
    marks = ("ds_id", "placements", "_fsdp_flattened", "_is_flat_param")
    if any(w.is_meta or any(hasattr(w, mark) for mark in marks) for w in network.parameters()):
        raise ValueError(
            f"the weights of this {kind} are sharded or offloaded; save it, and name the folder "
            "as hf:FOLDER."
        )


def _copied(processor: Any) -> Any:
    if not (hasattr(processor, "tokenizer") and hasattr(processor, "image_processor")):
        raise ValueError(
            f"`processor` is a {type(processor).__name__}, which does not take both images and "
            "text; give what AutoProcessor.from_pretrained returns."
        )
    return copy.deepcopy(processor)


def _saved_processor(network: Any, options: Mapping[str, Any]) -> Any:
    from transformers import AutoProcessor

    remedy = "give its processor as `processor`."
    if not network.name_or_path:
        raise ValueError(f"this model was loaded from no checkpoint; {remedy}")
    try:
        processor = AutoProcessor.from_pretrained(
            network.name_or_path, trust_remote_code=False, **options
        )
    except Exception as error:
        raise ValueError(
            f"{network.name_or_path} gives no processor ({describe_error(error)[:200]}); {remedy}"
        ) from None
    return _copied(processor)
