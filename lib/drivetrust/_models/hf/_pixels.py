"""A checkpoint's own preprocessing, made differentiable by running it on float tensors."""

import copy
from collections.abc import Sequence
from typing import Any

import transformers

from drivetrust._errors import UserError
from drivetrust._models.hf._loading import Checkpoint

# In units of the inputs' own size. Rounding and clipping between resizes explain about 0.01.
_TOLERATED_DIFFERENCE = 0.1


def differentiable_inputs(
    checkpoint: Checkpoint, texts: Sequence[str], images: Sequence[Sequence[Any]]
) -> Any:
    """The network's inputs for float images (height × width × 3, 0 to 255).

    Their values are exactly those that the images give once stored in 8 bits, so an attack cannot
    lean on detail that rounding removes. Their slope is that of the unrounded arithmetic.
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
    )
    smooth = {name: v for name, v in outputs.items() if getattr(v, "requires_grad", False)}
    if not smooth:
        raise _unsupported(checkpoint, "passes no gradient")
    return smooth


def _torch_processor(checkpoint: Checkpoint) -> Any:
    """Where transformers chose Pillow, as for Lanczos before torchvision 0.27, its torch twin."""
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
