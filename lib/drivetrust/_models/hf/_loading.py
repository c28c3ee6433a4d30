"""A checkpoint in memory, and the wording of its prompts."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from drivetrust._errors import UserError
from drivetrust._imaging import Pixels
from drivetrust._models.hf._networks import load_network
from drivetrust._models.hf._spec import HfSpec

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
        self.processor, self.network = load_network(spec)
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
        special = [t.content for t in self.tokenizer.added_tokens_decoder.values() if t.special]
        self._special = re.compile(
            "|".join(map(re.escape, filter(None, [*special, self.image_token]))) or "(?!)"
        )
        self._image_text = "" if self.takes_one_image else self._marked_image()
        if spec.template and self._image_text and "{image}" not in spec.template:
            raise UserError(f"{spec.model} needs a place for images; add {{image}} to `template`.")

    @property
    def device(self) -> Any:
        """Where inputs go. Weights that were moved off the accelerator have no device."""
        device = self.network.device
        return torch.device(self.spec.chosen_device()) if device.type == "meta" else device

    def text(self, prompt: str, images: int) -> str:
        """One user turn, images first, in `template` or the checkpoint's chat template."""
        # A control token written in a question is split, so that it is read as text.
        prompt = self._special.sub(lambda token: f"{token[0][0]} {token[0][1:]}", prompt)
        if self.spec.template or not getattr(self.processor, "chat_template", None):
            template = self.spec.template or "{image}{prompt}"
            placed = re.sub(
                r"\{image\}(\s*)", lambda m: (self._image_text + m[1]) * images, template
            )
            return placed.replace("{prompt}", prompt)
        content = [*[{"type": "image"}] * images, {"type": "text", "text": prompt}]
        turn = {"role": "user", "content": content}
        return self.processor.apply_chat_template([turn], add_generation_prompt=True)

    def token_ids(self, text: str) -> list[int]:
        """With each image still a single placeholder."""
        return self.tokenizer(text, add_special_tokens=self._lacks_opening(text))["input_ids"]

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
            add_special_tokens=self._lacks_opening(texts[0]),
            return_tensors="pt",
        )

    def on_device(self, inputs: Any) -> Any:
        return inputs.to(device=self.device, dtype=self.network.dtype)

    def _marked_image(self) -> str:
        """Qwen finds its images by the marks around them."""
        names = ("vision_start_token_id", "vision_end_token_id")
        marks = [getattr(self.network.config, name, None) for name in names]
        if None in marks:
            return self.image_token
        return self.image_token.join(self.tokenizer.convert_ids_to_tokens(marks))

    def _lacks_opening(self, text: str) -> bool:
        return not (self.tokenizer.bos_token and text.startswith(self.tokenizer.bos_token))
