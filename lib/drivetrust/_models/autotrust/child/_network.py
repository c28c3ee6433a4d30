"""Replies and gradients, from the few things that differ among the makers' networks."""

from __future__ import annotations

import argparse
import copy
import re
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision import transforms

_GREY = np.full((224, 224, 3), 128, dtype=np.uint8)
_BLIND_NOTE = "cannot run without an image, so trials that have none showed it a grey one."
# Small gradients would underflow in half precision.
_LOSS_SCALE = 64.0


class Network:
    by_likelihood = False
    control_tokens: tuple[str, ...] = ()
    end_token: int

    def __init__(self, device: str, max_tokens: int) -> None:
        self.device = torch.device(device)
        self.max_tokens = max_tokens
        self.notes: list[str] = []
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device.index or 0)

    def pixels(self, image: Any) -> Any:
        """The makers' preprocessing of an RGB uint8 array."""
        raise NotImplementedError

    def smooth_pixels(self, image: Any) -> Any:
        """The same of a float tensor (3 × height × width, 0 to 255), without rounding."""
        raise NotImplementedError

    def encode(self, text: str) -> list[int]:
        raise NotImplementedError

    def decode(self, tokens: list[int]) -> str:
        raise NotImplementedError

    def logits(self, pixels: Any, prompt: str, opening: list[int]) -> Any:
        """Of the token that follows `opening` in the reply. `pixels` are stacked images."""
        raise NotImplementedError

    def write(self, pixels: Any, prompt: str, max_tokens: int) -> list[int]:
        """The reply, with its end token if it has one."""
        raise NotImplementedError

    @torch.no_grad()
    def answer(
        self,
        images: list[Any],
        prompt: str,
        max_tokens: int,
        candidates: dict[str, list[str]],
        seed: int,
    ) -> dict[str, Any]:
        if not images and _BLIND_NOTE not in self.notes:
            self.notes.append(_BLIND_NOTE)
        pixels = torch.stack([self.pixels(image) for image in images or [_GREY]]).to(self.device)
        prompt = self._as_text(prompt)
        tokens = self._candidate_tokens(candidates)
        scorable = bool(tokens) and all(tokens.values())
        if scorable and self.by_likelihood:
            scores = self._logprobs(pixels, prompt, [], tokens)
            best = max(scores, key=scores.__getitem__)
            return {"text": best, "logprobs": scores, "finish": "likelihood", "reply_tokens": 1}
        torch.manual_seed(seed)
        written = self.write(pixels, prompt, min(max_tokens, self.max_tokens))
        answers = {token for own in tokens.values() for token in own}
        place = next((n for n, token in enumerate(written) if token in answers), 0)
        return {
            "text": self.decode(written).strip(),
            "logprobs": self._logprobs(pixels, prompt, written[:place], tokens)
            if scorable
            else None,
            "finish": "stop" if self.end_token in written else "length",
            "reply_tokens": len(written),
        }

    def gradient(self, query: Any, candidates: dict[str, list[str]]) -> tuple[float, Any]:
        objective = query.objective
        images = [torch.tensor(image, requires_grad=True) for image in query.images]
        pixels = torch.stack([self._differentiable(image) for image in images]).to(self.device)
        opening = self.encode(objective.opening) if objective.opening else []
        logits = self.logits(pixels, self._as_text(query.prompt), opening).float()
        scores = {}
        for candidate, tokens in self._candidate_tokens(candidates).items():
            if not tokens:
                raise ValueError(f"the model has no single token for the answer {candidate!r}")
            scores[candidate] = logits[tokens].logsumexp(0)
        right = scores.pop(objective.answer)
        leads = torch.stack(list(scores.values())) - right
        is_margin = objective.loss == "margin"
        loss = leads.max() if is_margin else torch.nn.functional.softplus(leads.logsumexp(0))
        if objective.enough is not None and loss.item() > objective.enough:
            return loss.item(), None
        gradients = torch.autograd.grad(loss * _LOSS_SCALE, images)
        if not all(gradient.isfinite().all() and gradient.any() for gradient in gradients):
            raise FloatingPointError("the gradient is zero or not finite, so no attack can start")
        return loss.item(), [
            (gradient / _LOSS_SCALE).contiguous().numpy() for gradient in gradients
        ]

    def _differentiable(self, image: Any) -> Any:
        """The values that the image gives once stored in 8 bits, with the unrounded gradient."""
        smooth = self.smooth_pixels(image.permute(2, 0, 1))
        return self.pixels(image.detach().round().byte().numpy()) + (smooth - smooth.detach())

    def _logprobs(
        self, pixels: Any, prompt: str, opening: list[int], tokens: dict[str, list[int]]
    ) -> dict[str, float]:
        logprobs = self.logits(pixels, prompt, opening).float().log_softmax(-1)
        if logprobs.isnan().any():
            raise FloatingPointError("the logits are not finite")
        return {name: logprobs[own].logsumexp(0).item() for name, own in tokens.items()}

    def _candidate_tokens(self, candidates: dict[str, list[str]]) -> dict[str, list[int]]:
        return {
            name: sorted({ids[0] for ids in map(self.encode, forms) if len(ids) == 1})
            for name, forms in candidates.items()
        }

    def _as_text(self, prompt: str) -> str:
        """A control token written in a question is split, so that it is read as text."""
        controls = "|".join(map(re.escape, self.control_tokens)) or "(?!)"
        return re.sub(controls, lambda token: f"{token[0][0]} {token[0][1:]}", prompt)


class PillowPreprocessing:
    """A torchvision pipeline for Pillow images, and its equivalent for float tensors."""

    def __init__(self, pipeline: Any) -> None:
        self._pipeline = pipeline
        kinds = (transforms.Resize, transforms.CenterCrop, transforms.Normalize)
        steps = [copy.copy(step) for step in pipeline.transforms if isinstance(step, kinds)]
        for step in steps:
            step.antialias = True  # As Pillow does.
        self._steps = transforms.Compose(steps)

    def exact(self, image: Any) -> Any:
        return self._pipeline(Image.fromarray(image))

    def smooth(self, image: Any) -> Any:
        return self._steps(image / 255)


def read_weights(file: str) -> Any:
    """Without running code from the file, in the releases of torch that can tell."""
    if not hasattr(torch.serialization, "add_safe_globals"):
        return torch.load(file, map_location="cpu")
    # Training scripts save their command line beside the weights.
    torch.serialization.add_safe_globals([argparse.Namespace])
    return torch.load(file, map_location="cpu", weights_only=True)


def restore(network: Any, weights: dict[str, Any], trained: str) -> list[str]:
    """Load weights over a pretrained network, and return notes. `trained` matches their names.

    The makers' loaders pass over missing weights in silence, and would run a random adapter.
    """
    network.load_state_dict(weights, strict=False)
    own = network.state_dict(keep_vars=True)
    # A weight may be registered under several names, of which a checkpoint keeps one.
    loaded = {id(own[name]) for name in weights.keys() & own.keys()}
    wanted = {id(tensor): name for name, tensor in own.items() if re.search(trained, name)}
    missing = [name for tensor, name in wanted.items() if tensor not in loaded]
    if not missing:
        return []
    lack = f"the checkpoint lacks {len(missing)} of {len(wanted)} trained weights, as {missing[0]}"
    if 2 * len(missing) > len(wanted):
        raise ValueError(f"{lack}; name this model's own under `checkpoint`")
    return [f"{lack}; they keep their initial values."]
