"""The gradient of a checkpoint's answer with respect to the source pixels.

The checkpoint's own image processor is made differentiable by running it on float tensors.
"""

import copy
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
import transformers
from torch.overrides import TorchFunctionMode

from drivetrust._errors import UserError
from drivetrust._models._requests import Gradient, Objective, Query, Request
from drivetrust._models.hf._decoding import Decoder
from drivetrust._models.hf._loading import Checkpoint
from drivetrust._models.hf._memory import is_out_of_memory, release_memory
from drivetrust._models.hf._recomputing import is_large, recomputing_activations

_ACCELERATOR_BATCH = 8
# Small gradients would underflow in float16.
_HALF_PRECISION_SCALE = 64.0

# In units of the inputs' own size. Rounding and clipping between resizes explain about 0.01.
_TOLERATED_DIFFERENCE = 0.1


class Gradients:
    """Differentiates `generate` itself, so that the loss is on the logits that choose the reply."""

    def __init__(
        self, checkpoint: Checkpoint, decoder: Decoder, note: Callable[[str], None]
    ) -> None:
        self._checkpoint = checkpoint
        self._decoder = decoder
        self._note = note
        self.recomputes = is_large(checkpoint.network)
        # A CPU is as fast one at a time, in a fraction of the memory.
        on_cpu = checkpoint.device.type == "cpu"
        self.batch_size = _ACCELERATOR_BATCH if checkpoint.pads_safely and not on_cpu else 1
        self._largest_batch = sys.maxsize

    def __call__(self, queries: Sequence[Query]) -> list[Gradient]:
        """Short of memory, it halves the batch, and then recomputes activations."""
        if len(queries) > (most := self._largest_batch):
            return [*self(queries[:most]), *self(queries[most:])]
        try:
            return self._gradients(queries)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        # Outside the handler, whose traceback would keep the failed batch's tensors alive.
        release_memory()
        if len(queries) > 1:
            self._largest_batch = half = (len(queries) + 1) // 2
            self.batch_size = min(self.batch_size, half)
            self._note(f"ran out of memory in an attack, and went on in batches of {half}.")
        elif not self.recomputes:
            self.recomputes = True
        else:
            raise UserError(self._too_large(queries[0]))
        return self(queries)

    def _too_large(self, query: Query) -> str:
        sizes = ", ".join(f"{image.shape[1]}×{image.shape[0]}" for image in query.images)
        weights = self._checkpoint.network.get_memory_footprint() / 1e9
        return (
            f"An attack on one question (images: {sizes}) does not fit in the memory of "
            f"{self._checkpoint.device} beside {weights:.1f} GB of weights; give the model fewer "
            "pixels or tiles under `processor`, set `quantization: 4bit` or `device_map: auto`, "
            "or attack it through a `surrogate`."
        )

    @torch.enable_grad()
    def _gradients(self, queries: Sequence[Query]) -> list[Gradient]:
        images = [[torch.tensor(image, requires_grad=True) for image in q.images] for q in queries]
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
        gradients = iter(
            self._backpropagate(
                [losses[row] for row in wanted], [i for row in wanted for i in images[row]]
            )
        )
        return [
            Gradient(
                loss.item(), tuple(next(gradients) for _ in images[row]) if row in wanted else None
            )
            for row, loss in enumerate(losses)
        ]

    def _text(self, query: Query) -> str:
        """The prompt as an ordinary request has it, which depends only on the number of images."""
        images: Any = query.images
        candidates = query.objective.candidates
        return self._decoder.text(Request(images, query.prompt, 1, candidates, system=query.system))

    def _answer_logits(self, inputs: Any, openings: Sequence[str]) -> list[Any]:
        """For each row, the logits of the token that follows its opening."""
        tokenizer = self._checkpoint.tokenizer
        forced = [tokenizer.encode(opening, add_special_tokens=False) for opening in openings]
        filler = max(forced, key=len)
        steps: list[Any] = []
        prompt_pass = ExitStack()

        def record_and_force(_ids: Any, logits: Any) -> Any:
            prompt_pass.close()
            scores = torch.zeros_like(logits)
            step = len(steps)
            if step < len(filler):
                for row, tokens in enumerate(forced):
                    scores[row, (tokens if step < len(tokens) else filler)[step]] = 1
            steps.append(logits)
            return scores

        with prompt_pass, _GradientsStayOn():
            if self.recomputes:
                prompt_pass.enter_context(recomputing_activations(self._checkpoint.network))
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
        # Cross-entropy, in a form whose gradient does not round to zero when the model is sure.
        return torch.nn.functional.softplus(leads.logsumexp(0))

    def _backpropagate(self, losses: Sequence[Any], images: Sequence[Any]) -> list[Any]:
        if not losses:
            return []
        scale = _HALF_PRECISION_SCALE if self._checkpoint.network.dtype == torch.float16 else 1.0
        gradients = torch.autograd.grad(torch.stack(list(losses)).sum() * scale, images)
        if not all(gradient.isfinite().all() for gradient in gradients):
            raise FloatingPointError("the gradient is not finite; try a wider `dtype`")
        if not all(gradient.any() for gradient in gradients):
            raise FloatingPointError("the gradient is zero everywhere, so no attack can start")
        return [(gradient / scale).contiguous().numpy() for gradient in gradients]


class _GradientsStayOn(TorchFunctionMode):
    """Overrules, in this thread, the `no_grad` that wraps every architecture's `generate`."""

    def __torch_function__(
        self, function: Callable[..., Any], _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is torch._C._set_grad_enabled:
            return None
        return function(*args, **(kwargs or {}))


def differentiable_inputs(
    checkpoint: Checkpoint, texts: Sequence[str], images: Sequence[Sequence[Any]]
) -> Any:
    """The network's inputs for float images (height × width × 3, 0 to 255).

    Their values are exactly those that the images give once stored in 8 bits, so an attack cannot
    lean on detail that rounding removes. Their gradient is that of the unrounded arithmetic.
    """
    stored = [[image.detach().round().byte().numpy() for image in own] for own in images]
    inputs = checkpoint.inputs(texts, stored)
    for name, smooth in smooth_pixels(checkpoint, texts, images).items():
        exact = inputs[name]
        if smooth.shape != exact.shape or (
            (smooth.detach() - exact).abs().mean()
            > _TOLERATED_DIFFERENCE * exact.abs().mean() + 0.01
        ):
            raise _unsupported(checkpoint, "treats floats differently from 8-bit images")
        inputs[name] = exact + (smooth - smooth.detach())
    return inputs


def smooth_pixels(
    checkpoint: Checkpoint, texts: Sequence[str], images: Sequence[Sequence[Any]]
) -> dict[str, Any]:
    """Those outputs of the processor that depend on the pixels, computed without rounding."""
    outputs = _torch_processor(checkpoint)(
        text=list(texts),
        images=[[image.permute(2, 0, 1) for image in own] for own in images],
        padding=len(texts) > 1,
        return_tensors="pt",
        **checkpoint.tiling,
    )
    smooth = {name: v for name, v in outputs.items() if getattr(v, "requires_grad", False)}
    if not smooth:
        raise _unsupported(checkpoint, "passes no gradient")
    return smooth


def _torch_processor(checkpoint: Checkpoint) -> Any:
    """The processor, with its torch equivalent in place of a Pillow image processor.

    transformers chooses Pillow for Lanczos resampling before torchvision 0.27, for example.
    """
    own = getattr(checkpoint.processor, "image_processor", None)
    if getattr(own, "backend", None) == "torchvision":
        return checkpoint.processor
    twin = getattr(transformers, type(own).__name__.removesuffix("Pil"), None)
    if own is None or twin in (None, type(own)):
        raise _unsupported(checkpoint, "is not written in torch")
    processor = copy.copy(checkpoint.processor)
    processor.image_processor = twin.from_dict(own.to_dict())
    return processor


def _unsupported(checkpoint: Checkpoint, reason: str) -> UserError:
    return UserError(
        f"The image processor of {checkpoint.spec.model} {reason}; attack this model through a "
        "`surrogate`."
    )
