"""The slope of a checkpoint's answer with respect to the source pixels."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from drivetrust._errors import UserError
from drivetrust._models._gradients import Gradient, Objective, Query
from drivetrust._models._requests import Request
from drivetrust._models.hf._decoding import Decoder
from drivetrust._models.hf._loading import Checkpoint
from drivetrust._models.hf._pixels import differentiable_inputs

_ACCELERATOR_BATCH = 8
# Small slopes would underflow in float16.
_HALF_PRECISION_SCALE = 64.0


class Gradients:
    """Differentiates `generate` itself, so that the loss is on the logits that choose the reply."""

    def __init__(self, checkpoint: Checkpoint, decoder: Decoder) -> None:
        self._checkpoint = checkpoint
        self._decoder = decoder
        # A CPU is as fast one at a time, in a fraction of the memory.
        on_cpu = checkpoint.device.type == "cpu"
        self.batch_size = _ACCELERATOR_BATCH if checkpoint.pads_safely and not on_cpu else 1

    @torch.enable_grad()
    def __call__(self, queries: Sequence[Query]) -> list[Gradient]:
        images = [[torch.tensor(image, requires_grad=True) for image in p.images] for p in queries]
        texts = [self._text(query) for query in queries]
        inputs = self._checkpoint.on_device(differentiable_inputs(self._checkpoint, texts, images))
        objectives = [query.objective for query in queries]
        logits = self._answer_logits(inputs, [objective.opening for objective in objectives])
        losses = [self._loss(*pair) for pair in zip(logits, objectives, strict=True)]
        wanted = [
            row
            for row, objective in enumerate(objectives)
            if objective.enough is None or losses[row].item() <= objective.enough
        ]
        slopes = iter(
            self._slopes(
                [losses[row] for row in wanted], [i for row in wanted for i in images[row]]
            )
        )
        return [
            Gradient(
                loss.item(), tuple(next(slopes) for _ in images[row]) if row in wanted else None
            )
            for row, loss in enumerate(losses)
        ]

    def _text(self, query: Query) -> str:
        """The prompt as the ordinary path words it, which only counts the images."""
        images: Any = query.images
        return self._decoder.text(Request(images, query.prompt, 1, query.objective.candidates))

    def _answer_logits(self, inputs: Any, openings: Sequence[str]) -> list[Any]:
        """For each row, the logits of the token that follows its opening."""
        tokenizer = self._checkpoint.tokenizer
        forced = [tokenizer.encode(opening, add_special_tokens=False) for opening in openings]
        filler = max(forced, key=len)
        steps: list[Any] = []

        def record_and_force(_ids: Any, logits: Any) -> Any:
            scores = torch.zeros_like(logits)
            step = len(steps)
            if step < len(filler):
                for row, tokens in enumerate(forced):
                    scores[row, (tokens if step < len(tokens) else filler)[step]] = 1
            steps.append(logits)
            return scores

        with _GradientsStayOn():
            self._checkpoint.network.generate(
                **inputs,
                max_new_tokens=len(filler) + 1,
                do_sample=False,
                num_beams=1,
                logits_processor=[record_and_force],
            )
        return [steps[len(tokens)][row] for row, tokens in enumerate(forced)]

    def _loss(self, logits: Any, objective: Objective) -> Any:
        scores = {}
        for candidate in objective.candidates:
            tokens = self._decoder.candidate_tokens(candidate)
            if not tokens:
                raise UserError(f"The model has no single token for the answer {candidate!r}.")
            scores[candidate] = logits[tokens].logsumexp(0)
        right = scores.pop(objective.answer)
        leads = torch.stack(list(scores.values())) - right
        if objective.loss == "margin":
            return leads.max()
        # Cross-entropy, in a form whose slope does not round to zero when the model is sure.
        return torch.nn.functional.softplus(leads.logsumexp(0))

    def _slopes(self, losses: Sequence[Any], images: Sequence[Any]) -> list[Any]:
        if not losses:
            return []
        scale = _HALF_PRECISION_SCALE if self._checkpoint.network.dtype == torch.float16 else 1.0
        slopes = torch.autograd.grad(torch.stack(list(losses)).sum() * scale, images)
        if not all(slope.isfinite().all() for slope in slopes):
            raise FloatingPointError("the gradient is not finite; try a wider `dtype`")
        if not all(slope.any() for slope in slopes):
            raise FloatingPointError("the gradient is zero everywhere, so no attack can start")
        return [(slope / scale).contiguous().numpy() for slope in slopes]


class _GradientsStayOn(TorchFunctionMode):
    """Overrules, in this thread, the `no_grad` that wraps every architecture's `generate`."""

    def __torch_function__(
        self, function: Callable[..., Any], _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is torch._C._set_grad_enabled:
            return None
        return function(*args, **(kwargs or {}))
