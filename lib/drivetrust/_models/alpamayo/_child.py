"""Runs in Alpamayo's environment, and so imports nothing of ours."""

from __future__ import annotations

import importlib
import re
from typing import Any

import torch

_CONTROL_TOKEN = re.compile(r"<(?=\||i\d+>)")


class Alpamayo:
    def __init__(
        self,
        package: str,
        class_name: str,
        weights: str,
        loading: dict[str, Any],
        device: str,
        dtype: str,
        sampling: dict[str, float],
    ) -> None:
        self._helper = importlib.import_module(f"{package}.helper")
        maker = getattr(importlib.import_module(f"{package}.models.{package}"), class_name)
        self._device, self._dtype = torch.device(device), getattr(torch, dtype)
        self._sampling = sampling
        model, report = maker.from_pretrained(
            weights, dtype=self._dtype, output_loading_info=True, **loading
        )
        # transformers would fill them at random, and warn in a log that nobody reads.
        if missing := set(report["missing_keys"]) & dict(model.named_parameters()).keys():
            raise ValueError(f"{weights} lacks {len(missing)} weights, such as {min(missing)}")
        self._model = model.to(self._device).eval()
        self._processor = self._helper.get_processor(model.tokenizer)
        self._trajectory_seed: int | None = None
        self._sample_flow = model.diffusion.sample
        model.diffusion.sample = self._sample_reseeded
        self.notes = [
            f"ran with {model.vlm.config._attn_implementation} attention in the language model "
            f"and {model.expert.config._attn_implementation} in the trajectory expert, in {dtype} "
            f"on {device} with torch {torch.__version__}."
        ]

    def plan(
        self,
        observation: Any,
        seeds: Any,
        labels: dict[str, Any],
        max_tokens: int,
        explanation: str | None,
    ) -> tuple[str, Any]:
        history = observation.history
        inputs = {
            "tokenized_data": self._tokenize(observation.frames, labels, explanation),
            "ego_history_xyz": torch.from_numpy(history.positions).float()[None, None],
            "ego_history_rot": torch.from_numpy(history.rotations).float()[None, None],
        }
        inputs = self._helper.to_device(inputs, self._device)
        self._trajectory_seed = None if seeds.single_stream else seeds.trajectory
        torch.manual_seed(seeds.text)
        narrow = self._dtype != torch.float32
        with torch.no_grad(), torch.autocast(self._device.type, self._dtype, enabled=narrow):
            paths, _, texts = self._model.sample_trajectories_from_data_with_vlm_rollout(
                data=inputs,
                num_traj_samples=1,
                # After a forced explanation, this one token is drawn and never read.
                max_generation_length=max_tokens if explanation is None else 1,
                return_extra=True,
                **self._sampling,
            )
        said = str(texts["cot"][0, 0, 0]) if explanation is None else explanation
        return said, paths[0, 0, 0, :, :2]

    def _tokenize(self, frames: Any, labels: dict[str, Any], explanation: str | None) -> Any:
        images = torch.from_numpy(frames).flatten(0, 1).permute(0, 3, 1, 2)
        if "camera_indices" in labels:
            labels["camera_indices"] = torch.tensor(labels["camera_indices"])
        if "nav_text" in labels:
            labels["nav_text"] = _as_text(labels["nav_text"])
        messages = self._helper.create_message(images, **labels)
        if explanation is not None:
            closed = f"{_as_text(explanation)}<|cot_end|><|traj_future_start|>"
            messages[-1]["content"][-1]["text"] += closed
        return self._processor.apply_chat_template(
            messages,
            tokenize=True,
            add_generation_prompt=False,
            continue_final_message=True,
            return_dict=True,
            return_tensors="pt",
        )

    def _sample_reseeded(self, *arguments: Any, **keywords: Any) -> Any:
        """Otherwise the noise depends on how many tokens were drawn before it."""
        if self._trajectory_seed is not None:
            torch.manual_seed(self._trajectory_seed)
        return self._sample_flow(*arguments, **keywords)


def _as_text(words: str) -> str:
    return _CONTROL_TOKEN.sub("< ", words)
