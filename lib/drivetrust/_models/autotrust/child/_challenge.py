"""DriveLM's challenge baseline: LLaMA-Adapter V2."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import clip as openai_clip
import llama as makers
import numpy as np
import torch
from torchvision import transforms

from ._network import Network, PillowPreprocessing, read_weights, restore

_TRAINED = r"^(clip_proj|visual_|adapter_query)|\.gate$"


class Model(Network):
    def __init__(
        self,
        checkpoint: str,
        llama: str,
        device: str,
        max_tokens: int,
        temperature: float,
        top_p: float,
        clip: str = "ViT-L/14",
    ) -> None:
        super().__init__(device, max_tokens)
        self._temperature, self._top_p = temperature, top_p
        saved = read_weights(checkpoint)
        config = saved.get("config", {})
        load_clip = openai_clip.load
        with self._on_our_device(), mock.patch("clip.load", lambda _: load_clip(clip, device)):
            self._network = makers.LLaMA_adapter(
                str(Path(llama, "7B")),
                str(Path(llama, "tokenizer.model")),
                max_batch_size=1,  # Their 32 would reserve 8 GB more.
                w_lora=config.get("w_lora", False),
                w_new_gate=config.get("w_lora", False),
                lora_rank=config.get("lora_rank", 16),
            )
            self.notes += restore(self._network, saved["model"], _TRAINED)
            self._network.to(device).requires_grad_(False).eval()
        self._tokenizer = self._network.tokenizer
        self.end_token = self._tokenizer.eos_id
        # Their method, without the decorator that forbids gradients.
        self._forward = inspect.unwrap(makers.LLaMA_adapter.forward_inference)
        # Their demo squeezes the whole frame into the square, where CLIP would crop it.
        squeeze = transforms.Resize((224, 224), transforms.InterpolationMode.BICUBIC)
        normalise = self._network.clip_transform.transforms[-1]
        self._preprocessing = PillowPreprocessing(
            transforms.Compose([squeeze, transforms.ToTensor(), normalise])
        )

    def pixels(self, image: Any) -> Any:
        # It was trained and evaluated on OpenCV's BGR, unconverted.
        return self._preprocessing.exact(np.ascontiguousarray(image[..., ::-1]))

    def smooth_pixels(self, image: Any) -> Any:
        return self._preprocessing.smooth(image.flip(0))

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, bos=False, eos=False)

    def decode(self, tokens: list[int]) -> str:
        return self._tokenizer.decode(tokens)

    def logits(self, pixels: Any, prompt: str, opening: list[int]) -> Any:
        self._keep_cache(False)
        return self._step(self._look(pixels), self._prompt_tokens(prompt) + opening, 0)[0]

    def write(self, pixels: Any, prompt: str, max_tokens: int) -> list[int]:
        """Their `generate` is this loop, but needs CUDA and returns only text."""
        self._keep_cache(True)
        tokens, seen = self._prompt_tokens(prompt), self._look(pixels)
        start, done = len(tokens), 0
        limit = min(start + max_tokens, self._network.llama.params.max_seq_len)
        while len(tokens) < limit and tokens[-1] != self.end_token:
            logits = self._step(seen, tokens[done:], done)
            done = len(tokens)
            if self._temperature:
                chances = (logits / self._temperature).softmax(-1)
                tokens.append(int(makers.utils.sample_top_p(chances, self._top_p)))
            else:
                tokens.append(int(logits.argmax()))
        return tokens[start:]

    def _prompt_tokens(self, prompt: str) -> list[int]:
        tokens = self._tokenizer.encode(makers.format_prompt(prompt), bos=True, eos=False)
        context = self._network.llama.params.max_seq_len
        if len(tokens) >= context:
            raise ValueError(f"the prompt's {len(tokens)} tokens fill the model's {context}")
        return tokens

    def _look(self, pixels: Any) -> Any:
        with self._autocast():
            return self._network.forward_visual(pixels[None])

    def _step(self, seen: Any, tokens: list[int], position: int) -> Any:
        ids = torch.tensor([tokens], device=self.device)
        with self._autocast():
            return self._forward(self._network, seen, ids, position)

    def _keep_cache(self, keep: bool) -> None:
        """Their attention uses a cache unless it is training; the cache would keep old graphs."""
        for layer in self._network.llama.layers:
            layer.attention.training = not keep

    def _autocast(self) -> Any:
        return torch.autocast("cuda", enabled=self.device.type == "cuda")

    @contextlib.contextmanager
    def _on_our_device(self) -> Iterator[None]:
        """Their constructor takes CUDA for granted."""
        with contextlib.ExitStack() as patches:
            if self.device.type != "cuda":
                patches.enter_context(mock.patch("torch.set_default_tensor_type"))
                patches.enter_context(mock.patch("torch.Tensor.cuda", lambda tensor: tensor))
            yield
