"""Dolphins: OpenFlamingo on MPT, with LoRA."""

from __future__ import annotations

import importlib
from typing import Any
from unittest import mock

import open_clip
import peft
import torch

from ._network import Network, PillowPreprocessing, read_weights, restore

_TRAINED = r"perceiver|gated_cross_attn|lora_"
_CLIP = "ViT-L-14-336"
_DECODING = {"num_beams": 3, "no_repeat_ngram_size": 3, "early_stopping": True}


class Model(Network):
    def __init__(
        self, checkpoint: str, language_model: str, device: str, max_tokens: int, clip: str = _CLIP
    ) -> None:
        super().__init__(device, max_tokens)
        _restore_removed_names()
        from configs.lora_config import openflamingo_tuning_config
        from mllm.src.factory import create_model_and_transforms

        def load_clip(_name: str, **options: Any) -> Any:
            return open_clip.load_openai_model(clip, **options)

        with mock.patch("open_clip.factory.load_openai_model", load_clip):
            self._network, pipeline, self._tokenizer = create_model_and_transforms(
                clip_vision_encoder_path=_CLIP,
                clip_vision_encoder_pretrained="openai",
                lang_encoder_path=language_model,
                tokenizer_path=language_model,
                cross_attn_every_n_layers=4,
                use_peft=True,
                peft_config=peft.LoraConfig(**openflamingo_tuning_config),
            )
        self.notes += restore(self._network, read_weights(checkpoint), _TRAINED)
        self._dtype = torch.float16 if self.device.type == "cuda" else torch.float32
        # The makers never call eval(), which leaves LoRA's dropout on and their replies random.
        self._network.to(self.device, self._dtype).requires_grad_(False).eval()
        self._preprocessing = PillowPreprocessing(pipeline)
        self.end_token = self._network.eoc_token_id
        self.control_tokens = tuple(self._tokenizer.all_special_tokens)

    def pixels(self, image: Any) -> Any:
        return self._preprocessing.exact(image)

    def smooth_pixels(self, image: Any) -> Any:
        return self._preprocessing.smooth(image)

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False)

    def decode(self, tokens: list[int]) -> str:
        return self._tokenizer.decode(tokens, skip_special_tokens=True)

    def logits(self, pixels: Any, prompt: str, opening: list[int]) -> Any:
        """Their `forward`, which would encode the images without gradients."""
        network, ids = self._network, self._ids(prompt, opening)
        features = network.vision_encoder(pixels.to(self._dtype))[1]
        media = network.perceiver(features[None, None])
        for layer in network.lang_encoder._get_decoder_layers():
            layer.condition_vis_x(media)
        try:
            return network.lang_encoder(input_ids=ids, attention_mask=ids >= 0).logits[0, -1]
        finally:
            network.uncache_media()

    def write(self, pixels: Any, prompt: str, max_tokens: int) -> list[int]:
        ids = self._ids(prompt, [])
        try:
            # Several images are the frames of one video.
            output = self._network.generate(
                vision_x=pixels[None, None].to(self._dtype),
                lang_x=ids,
                attention_mask=torch.ones_like(ids),
                max_new_tokens=max_tokens,
                **_DECODING,
            )
        finally:
            self._network.uncache_media()
        return output[0, ids.shape[1] :].tolist()

    def _ids(self, prompt: str, opening: list[int]) -> Any:
        tokens = self._tokenizer.encode(f"USER: <image> {prompt} GPT:<answer>")
        return torch.tensor([tokens + opening], device=self.device)


def _restore_removed_names() -> None:
    """Their MPT imports these and never calls them. AutoTrust has its users edit transformers."""
    for family in ("bloom", "opt"):
        module = importlib.import_module(f"transformers.models.{family}.modeling_{family}")
        for name in ("_expand_mask", "_make_causal_mask"):
            vars(module).setdefault(name, None)
