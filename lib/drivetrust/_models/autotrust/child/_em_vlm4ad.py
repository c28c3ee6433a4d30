"""EM-VLM4AD: T5-Large with LoRA, on pooled image patches."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
import torchvision
import transformers
from modules import multi_frame_model as makers
from torchvision.transforms import functional

from ._network import Network, read_weights

_CONFIG = SimpleNamespace(
    lm="T5-Large", gpa_hidden_size=128, lora_dim=64, lora_alpha=32, lora_dropout=0.05
)
_LIKELIHOOD_NOTE = "answers closed questions with its likeliest candidate, as in the paper."


class Model(Network):
    def __init__(
        self, checkpoint: str, language_model: str, device: str, max_tokens: int, answers: str
    ) -> None:
        super().__init__(device, max_tokens)
        self.by_likelihood = answers == "likelihood"
        self.notes += [_LIKELIHOOD_NOTE] if self.by_likelihood else []
        makers.device = self.device
        # Their constructor downloads 3 GB of weights, all of which the checkpoint replaces.
        config = transformers.T5Config.from_pretrained(language_model)
        t5 = SimpleNamespace(
            from_pretrained=lambda _: transformers.T5ForConditionalGeneration(config)
        )
        with mock.patch.multiple(
            makers,
            T5ForConditionalGeneration=t5,
            vit_b_32=lambda **_: torchvision.models.vit_b_32(),
        ):
            self._network = makers.DriveVLMT5(_CONFIG)
        report = self._network.load_state_dict(read_weights(checkpoint), strict=False)
        if stray := report.missing_keys + report.unexpected_keys:
            raise ValueError(
                f"{len(stray)} weights, such as {stray[0]}, do not match; name the makers' "
                "T5-Large under `checkpoint`"
            )
        self._network.to(self.device).requires_grad_(False).eval()
        self._tokenizer = transformers.T5Tokenizer.from_pretrained(language_model)
        self._tokenizer.add_tokens("<")
        self._start_token = config.decoder_start_token_id
        self.end_token = config.eos_token_id
        self.control_tokens = tuple(self._tokenizer.all_special_tokens)

    def pixels(self, image: Any) -> Any:
        return self.smooth_pixels(torch.tensor(image).permute(2, 0, 1).float())

    def smooth_pixels(self, image: Any) -> Any:
        return (functional.resize(image, [224, 224], antialias=True) - 127.5) / 127.5

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False)

    def decode(self, tokens: list[int]) -> str:
        return self._tokenizer.decode(tokens, skip_special_tokens=True)

    def logits(self, pixels: Any, prompt: str, opening: list[int]) -> Any:
        begun = torch.tensor([[self._start_token, *opening]], device=self.device)
        output = self._network.model(
            inputs_embeds=self._embeddings(pixels, prompt), decoder_input_ids=begun
        )
        return output.logits[0, -1]

    def write(self, pixels: Any, prompt: str, max_tokens: int) -> list[int]:
        """Their `generate` is this call, with a fixed limit."""
        embeddings = self._embeddings(pixels, prompt)
        output = self._network.model.generate(inputs_embeds=embeddings, max_new_tokens=max_tokens)
        return output[0, 1:].tolist()

    def _embeddings(self, pixels: Any, prompt: str) -> Any:
        ids = self._tokenizer(f"Question: {prompt} Answer:", return_tensors="pt").input_ids
        return self._network.mvp(ids.to(self.device), pixels[None], self._network.model)

    def _candidate_tokens(self, candidates: dict[str, list[str]]) -> dict[str, list[int]]:
        if not self.by_likelihood:
            return super()._candidate_tokens(candidates)
        # The paper compares one spelling of each: capital letters, or yes and no in lower case.
        return super()._candidate_tokens({name: [name] for name in candidates})
