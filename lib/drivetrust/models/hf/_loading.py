"""A checkpoint in memory, and the wording of its prompts."""

import re
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from PIL import Image

from drivetrust._errors import UserError, describe_error
from drivetrust._schema import suggestion
from drivetrust.imaging._recipes import Pixels
from drivetrust.models.hf._spec import HfSpec

_TOKEN_SETTINGS = (
    *("bos_token_id", "eos_token_id", "pad_token_id"),
    *("decoder_start_token_id", "forced_bos_token_id"),
)


class Checkpoint:
    def __init__(self, spec: HfSpec) -> None:
        self.spec = spec
        self.processor, self.network = _load(spec)
        self.tokenizer = self.processor.tokenizer
        self.tokenizer.padding_side = "right" if self.network.config.is_encoder_decoder else "left"
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        # A checkpoint's own sampling settings and penalties would act without being recorded.
        shipped = self.network.generation_config
        self.network.generation_config = transformers.GenerationConfig(
            **{name: getattr(shipped, name, None) for name in _TOKEN_SETTINGS}
        )
        ends = self.tokenizer.eos_token_id if shipped.eos_token_id is None else shipped.eos_token_id
        self.end_tokens = frozenset(ends if isinstance(ends, list) else [ends]) - {None}
        self.image_token = str(getattr(self.processor, "image_token", None) or "")
        special = [t.content for t in self.tokenizer.added_tokens_decoder.values() if t.special]
        self._special = re.compile(
            "|".join(map(re.escape, filter(None, [*special, self.image_token]))) or "(?!)"
        )

    def text(self, prompt: str, images: int) -> str:
        """One user turn, images first, in the checkpoint's chat template if it has one."""
        # A control token written in a question is split, so that it is read as text.
        prompt = self._special.sub(lambda token: f"{token[0][0]} {token[0][1:]}", prompt)
        if not getattr(self.processor, "chat_template", None):
            return self.image_token * images + prompt
        content = [*[{"type": "image"}] * images, {"type": "text", "text": prompt}]
        turn = {"role": "user", "content": content}
        return self.processor.apply_chat_template([turn], add_generation_prompt=True)

    def token_ids(self, text: str) -> list[int]:
        """With each image still a single placeholder."""
        return self.tokenizer(text, add_special_tokens=self._lacks_opening(text))["input_ids"]

    def inputs(self, texts: Sequence[str], images: Sequence[Sequence[Pixels]]) -> Any:
        """The network's inputs for some texts, each with its images, on the CPU."""
        pictures = [[Image.fromarray(pixels) for pixels in own] for own in images]
        return self.processor(
            text=list(texts),
            images=pictures if any(pictures) else None,
            padding=len(texts) > 1,
            add_special_tokens=self._lacks_opening(texts[0]),
            return_tensors="pt",
        )

    def on_device(self, inputs: Any) -> Any:
        return inputs.to(device=self.network.device, dtype=self.network.dtype)

    def _lacks_opening(self, text: str) -> bool:
        return not (self.tokenizer.bos_token and text.startswith(self.tokenizer.bos_token))


def _load(spec: HfSpec) -> tuple[Any, Any]:
    source: dict[str, Any] = {"trust_remote_code": spec.trust_remote_code}
    if not spec.is_folder:
        source["revision"] = spec.weights()["revision"]
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        processor = transformers.AutoProcessor.from_pretrained(
            spec.target, **source, **spec.processor
        )
        network = transformers.AutoModelForImageTextToText.from_pretrained(
            spec.target, **source, dtype=getattr(torch, spec.chosen_dtype())
        ).to(spec.chosen_device())
    except Exception as error:
        raise UserError(f"{spec.model} cannot be loaded: {_cause(error)}") from error
    _require_known_options(spec, processor)
    return processor, network.eval().requires_grad_(False)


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
