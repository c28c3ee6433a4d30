"""From a specification to its processor and network, refusing what would load wrongly."""

import warnings
from typing import Any

import torch
import transformers

from drivetrust._errors import UserError, describe_error
from drivetrust._models.hf._spec import HfSpec
from drivetrust._schema import suggestion


def load_network(spec: HfSpec) -> tuple[Any, Any]:
    """The processor and the network."""
    if problems := spec.package_problems():
        raise UserError(problems[0])
    source: dict[str, Any] = {"trust_remote_code": spec.trust_remote_code}
    if not spec.is_folder:
        source["revision"] = spec.weights()["revision"]
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        processor = transformers.AutoProcessor.from_pretrained(
            spec.target, **source, **spec.processor
        )
        config = transformers.AutoConfig.from_pretrained(spec.target, **source)
        network, report = _loader(config).from_pretrained(
            spec.target, **source, **_placement(spec), output_loading_info=True
        )
        if not (spec.device_map or spec.quantization):
            network = network.to(spec.chosen_device())
    except Exception as error:
        raise UserError(f"{spec.model} cannot be loaded: {_cause(error)}") from error
    if missing := report["missing_keys"]:
        raise UserError(
            f"{spec.model} lacks {len(missing)} of its architecture's weights, such as "
            f"{min(missing)}, which would be random; name a checkpoint in transformers' format."
        )
    _require_known_options(spec, processor)
    _require_query_tokens(spec, processor, config)
    if spec.quantization == "4bit":
        from drivetrust._models.hf._four_bits import make_alike_on_every_cpu

        make_alike_on_every_cpu(network)
    if spec.adapter:
        network = _adapted(spec, network)
    return processor, network.eval().requires_grad_(False)


def _loader(config: Any) -> Any:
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


def _require_known_options(spec: HfSpec, processor: Any) -> None:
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
