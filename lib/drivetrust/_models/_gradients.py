"""What a model that gives gradients is asked, and what it returns.

Everything here is plain data and NumPy, so that the call can be made in another process.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

FloatPixels = NDArray[np.float32]
"""RGB from 0 to 255, height × width × 3, at the size of the source."""


@dataclass(frozen=True)
class Objective:
    """A loss on the token that holds the answer. It rises as the right answer loses ground."""

    candidates: tuple[str, ...]
    answer: str
    loss: Literal["cross_entropy", "margin"] = "cross_entropy"
    """Over the candidates alone. `margin` is the best rival's logit minus the answer's."""
    opening: str = ""
    """What the reply says before its answer, such as `Answer:`."""
    enough: float | None = None
    """Above this loss the gradient is not wanted, which saves the backward pass."""


@dataclass(frozen=True, eq=False)
class Query:
    images: tuple[FloatPixels, ...]
    prompt: str
    objective: Objective


@dataclass(frozen=True, eq=False)
class Gradient:
    loss: float
    """Of the images as they would be stored: rounded to 8 bits."""
    images: tuple[FloatPixels, ...] | None
    """The loss's slope for each source pixel; None if the loss was above `enough`."""


class GradientSource(Protocol):
    """The `gradients` attribute of a loaded model whose abilities include them."""

    batch_size: int
    """The most queries that are worth sending in one call."""

    def __call__(self, queries: Sequence[Query]) -> list[Gradient]: ...
