"""A checkpoint in memory: its prompts and inputs, and the loading of its processor and network.

A checkpoint that would load wrongly, as with missing weights or a misspelt option, is refused.
"""

import copy
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from drivetrust._errors import UserError, describe_error
from drivetrust._imaging import Pixels
from drivetrust._models.hf._checkpoints import has_processor
from drivetrust._models.hf._prompts import Prompter
from drivetrust._models.hf._spec import HfSpec
from drivetrust._schema import suggestion

_TOKEN_SETTINGS = (
    *("bos_token_id", "eos_token_id", "pad_token_id"),
    *("decoder_start_token_id", "forced_bos_token_id"),
)
# These take exactly one image, beside the text and not at a place in it.
_ONE_IMAGE_ARCHITECTURES = frozenset({"blip", "blip-2", "instructblip"})
_GREY = np.full((224, 224, 3), 128, dtype=np.uint8)


class Checkpoint:
    def __init__(self, spec: HfSpec) -> None:
        self.spec = spec
        self.processor, self.network = spec.processor_and_network()
        config = self.network.config
        self.takes_one_image = config.model_type in _ONE_IMAGE_ARCHITECTURES
        # BLIP's decoder attends to the question's padding.
        self.pads_safely = config.model_type != "blip"
        self.tokenizer = self.processor.tokenizer
        self.tokenizer.padding_side = "right" if config.is_encoder_decoder else "left"
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        # A checkpoint's own sampling settings and penalties would act without being recorded.
        shipped = self.network.generation_config
        self.network.generation_config = transformers.GenerationConfig(
            **{name: getattr(shipped, name, None) for name in _TOKEN_SETTINGS}
        )
        ends = self.tokenizer.eos_token_id if shipped.eos_token_id is None else shipped.eos_token_id
        if config.model_type == "blip":
            ends = config.text_config.sep_token_id
        self.end_tokens = frozenset(ends if isinstance(ends, list) else [ends]) - {None}
        self.network.generation_config.pad_token_id = self.tokenizer.pad_token_id
        self.image_token = str(getattr(self.processor, "image_token", None) or "")
        image_text = "" if self.takes_one_image else self._marked_image()
        self.prompter = Prompter(spec, self.processor, self.image_token, image_text)
        self.text = self.prompter.text
        self.tiling = spec.tiling_options

    @property
    def device(self) -> Any:
        """Where inputs go. Weights that were moved off the accelerator have no device."""
        device = self.network.device
        return torch.device(self.spec.chosen_device()) if device.type == "meta" else device

    def token_ids(self, text: str) -> list[int]:
        """The tokens of a text, in which each image is still a single placeholder."""
        return self.tokenizer(text, add_special_tokens=self._lacks_bos(text))["input_ids"]

    def inputs(self, texts: Sequence[str], images: Sequence[Sequence[Pixels]]) -> Any:
        """The network's inputs for some texts, each with its images, on the CPU."""
        if self.takes_one_image:
            if (most := max(map(len, images))) > 1:
                raise UserError(f"{self.spec.label} takes one image, not {most}; list only one.")
            images = [own or [_GREY] for own in images]
        pictures = [[Image.fromarray(pixels) for pixels in own] for own in images]
        return self.processor(
            text=list(texts),
            images=pictures if any(pictures) else None,
            padding=len(texts) > 1,
            add_special_tokens=self._lacks_bos(texts[0]),
            return_tensors="pt",
            **self.tiling,
        )

    def on_device(self, inputs: Any) -> Any:
        return inputs.to(device=self.device, dtype=self.network.dtype)

    def _marked_image(self) -> str:
        """The text that stands for one image. Qwen needs marker tokens around it."""
        names = ("vision_start_token_id", "vision_end_token_id")
        marks = [getattr(self.network.config, name, None) for name in names]
        if None in marks:
            return self.image_token
        return self.image_token.join(self.tokenizer.convert_ids_to_tokens(marks))

    def _lacks_bos(self, text: str) -> bool:
        return not (self.tokenizer.bos_token and text.startswith(self.tokenizer.bos_token))


def load_network(spec: HfSpec) -> tuple[Any, Any]:
    """The processor and the network."""
    if problems := spec.package_problems():
        raise UserError(problems[0])
    source: dict[str, Any] = {"trust_remote_code": spec.trust_remote_code}
    if not spec.is_folder:
        source["revision"] = spec.weights()["revision"]
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    origin, revision = spec.processor_source()
    try:
        processor = transformers.AutoProcessor.from_pretrained(
            origin, **{**source, "revision": revision}, **spec.processor
        )
        config = transformers.AutoConfig.from_pretrained(spec.target, **source)
        network, report = network_loader(config).from_pretrained(
            spec.target, **source, **_placement(spec), output_loading_info=True
        )
        if not (spec.device_map or spec.quantization):
            network = network.to(spec.chosen_device())
    except Exception as error:
        if revision is None and not has_processor(Path(origin)):
            raise UserError(
                f"{origin} was saved without its processor; name the model that it was trained "
                "from as `processor_from`."
            ) from error
        raise UserError(f"{spec.model} cannot be loaded: {_cause(error)}") from error
    if missing := report["missing_keys"]:
        raise UserError(
            f"{spec.model} lacks {len(missing)} of its architecture's weights, such as "
            f"{min(missing)}, which would be random; name a checkpoint in transformers' format."
        )
    require_known_options(spec, processor)
    _require_query_tokens(spec, processor, config)
    if spec.quantization == "4bit":
        _avoid_faulty_cpu_kernels(network)
    if spec.adapter:
        network = _adapted(spec, network)
    return processor, network.eval().requires_grad_(False)


def network_loader(config: Any) -> Any:
    # The general loader would take BLIP's question answerer for its captioner.
    if "BlipForQuestionAnswering" in (config.architectures or ()):
        return transformers.AutoModelForVisualQuestionAnswering
    return transformers.AutoModelForImageTextToText


def _placement(spec: HfSpec) -> dict[str, Any]:
    dtype = getattr(torch, spec.chosen_dtype())
    if not spec.quantization:
        return {"dtype": dtype, "device_map": spec.device_map}
    quantization = transformers.BitsAndBytesConfig(
        **{f"load_in_{spec.quantization}": True},
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=dtype,
    )
    device_map = spec.device_map or spec.chosen_device()
    return {"dtype": dtype, "device_map": device_map, "quantization_config": quantization}


def _adapted(spec: HfSpec, network: Any) -> Any:
    """The adapter's layers are left unmerged, since merging would round them."""
    import peft

    revision = spec.adapter_weights().get("revision")
    try:
        with warnings.catch_warnings():
            # peft only warns of weights that found no place, and then runs the base model.
            warnings.filterwarnings("error", message=".*adapter keys")
            adapted = peft.PeftModel.from_pretrained(network, spec.adapter, revision=revision)
    except Exception as error:
        raise UserError(
            f"The adapter {spec.adapter} does not fit {spec.target} "
            f"({describe_error(error)[:200]}); name the model that it was trained on."
        ) from error
    if adapted.active_peft_config.is_prompt_learning:
        raise UserError(f"{spec.adapter} is a learnt prompt; name an adapter such as LoRA.")
    return adapted.get_base_model()


def _cause(error: Exception) -> str:
    if "trust_remote_code" in str(error):
        return "it needs its authors' own code; read that, then set `trust_remote_code: true`."
    if "Unrecognized configuration class" in str(error):
        return "it is not an image-text-to-text model; name one that is."
    return describe_error(error)[:300]


def require_known_options(spec: HfSpec, processor: Any) -> None:
    """transformers ignores a misspelt option, which would silently change the study."""
    parts = (processor, getattr(processor, "image_processor", None))
    known = {name for part in parts for name in dir(part) if not name.startswith("_")}
    known |= set(getattr(getattr(parts[1], "valid_kwargs", None), "__annotations__", ()))
    for option in spec.processor.keys() - known:
        raise UserError(
            f"{spec.model}: unknown processor option {option!r}; {suggestion(option, known)}"
        )


def _require_query_tokens(spec: HfSpec, processor: Any, config: Any) -> None:
    """A BLIP-2 that was saved without them answers, but is never shown the image."""
    if config.model_type != "blip-2":
        return
    placeholder = processor.tokenizer.convert_tokens_to_ids(str(processor.image_token))
    if processor.num_query_tokens is None or config.image_token_index != placeholder:
        raise UserError(
            f"{spec.model} is in an old format that leaves the image out; set `num_query_tokens` "
            f"in processor_config.json and `image_token_index` ({placeholder}) in config.json."
        )


def _avoid_faulty_cpu_kernels(network: Any) -> None:
    """Keep 4-bit layers away from the CPU kernels of bitsandbytes that give other results."""
    import bitsandbytes

    for name, layer in list(network.named_modules()):
        if isinstance(layer, bitsandbytes.nn.Linear4bit) and layer.weight.device.type == "cpu":
            # The bfloat16 kernel repacks the weights for good, rounds inputs, and has no gradient.
            layer.support_avx512bf16_for_cpu = False
            # With AVX-512, bitsandbytes 0.50 misplaces the scale of a block over two rows.
            if layer.in_features % layer.weight.blocksize:
                network.set_submodule(name, _unpacked(layer))


def _unpacked(layer: Any) -> Any:
    """An ordinary layer with the same rounded weights, restored as a single row."""
    import bitsandbytes

    state = copy.copy(layer.weight.quant_state)
    state.shape = torch.Size([1, layer.out_features * layer.in_features])
    row = bitsandbytes.functional.dequantize_4bit(layer.weight.data, state)
    plain = torch.nn.Linear(layer.in_features, layer.out_features, bias=False, device="meta")
    plain.weight = torch.nn.Parameter(row.reshape(plain.weight.shape))
    plain.bias = layer.bias
    return plain
