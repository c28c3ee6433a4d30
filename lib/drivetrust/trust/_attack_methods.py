"""The arithmetic of white-box attacks, in NumPy and in source pixels from 0 to 255.

A search yields queries and is sent their gradients, so that many searches can share a batch.
"""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from drivetrust._imaging import Pixels
from drivetrust._models import FloatPixels, Gradient, Query

_ADAM_MEMORY = (0.9, 0.999)
_ADAM_FLOOR = 1e-8
# Black and white would lie at infinity under the inverse of tanh.
_INSIDE = 0.999


@dataclass(frozen=True)
class Attack:
    """An untargeted attack that changes no pixel by more than `budget` levels of 255."""

    name: str
    method: Literal["signed_steps", "carlini_wagner"]
    budget: int
    step: float
    """In levels for signed steps; Adam's rate for Carlini and Wagner."""
    steps: int
    stop_when_fooled: bool = False
    shortened: bool = False
    """Whether it has fewer steps than AutoTrust's."""

    def cut_to(self, max_steps: int | None) -> "Attack":
        if max_steps is None or max_steps >= self.steps:
            return self
        return replace(self, steps=max_steps, shortened=True)

    @property
    def protocol(self) -> str:
        """Its settings in words, for the tables."""
        steps = f"{self.steps} step{'s' * (self.steps != 1)}"
        size = f"of {self.step:g}" if self.method == "signed_steps" else f"at rate {self.step:g}"
        early = ", until fooled" if self.stop_when_fooled else ""
        return f"{steps} {size}{early}{' (shortened)' if self.shortened else ''}"


@dataclass(frozen=True)
class Found:
    images: tuple[Pixels, ...]
    losses: list[float]
    """At each point that was tried, starting with the clean images."""


Search = Generator[Query, Gradient, Found]


def search(attack: Attack, clean: Query) -> Search:
    method = _signed_steps if attack.method == "signed_steps" else _carlini_wagner
    return method(attack, clean)


def _signed_steps(attack: Attack, clean: Query) -> Search:
    """PGD and BIM: climb the cross-entropy by the gradient's sign, from the clean image."""
    # Fooled: the right answer holds under half the share that a guess would give it.
    enough = math.log(2 * len(clean.objective.candidates)) if attack.stop_when_fooled else None
    objective = replace(clean.objective, loss="cross_entropy", enough=enough)
    images, losses = clean.images, []
    for _ in range(attack.steps):
        gradient = yield Query(images, clean.prompt, objective)
        losses.append(gradient.loss)
        if gradient.images is None:
            break
        moved = [x + attack.step * np.sign(g) for x, g in zip(images, gradient.images, strict=True)]
        images = _within_budget(moved, clean.images, attack.budget)
    return Found(_rounded(images), losses)


def _carlini_wagner(attack: Attack, clean: Query) -> Search:
    """Lower the squared change, on a scale of 0 to 1, plus the right answer's lead, if it has one.

    Keeps the smallest change that fooled the model after rounding, or else the last.
    """
    objective = replace(clean.objective, loss="margin", enough=0.0)
    free = [np.arctanh((image / 127.5 - 1) * _INSIDE) for image in clean.images]
    optimisers = [_Adam(attack.step) for _ in free]
    images, losses = clean.images, []
    best: tuple[float, tuple[Pixels, ...]] | None = None
    for _ in range(attack.steps):
        gradient = yield Query(images, clean.prompt, objective)
        losses.append(gradient.loss)
        if gradient.images is None:
            size = distance(_rounded(images), clean.images)
            if best is None or size < best[0]:
                best = size, _rounded(images)
            if attack.stop_when_fooled or size == 0:
                break
        for index, (image, original) in enumerate(zip(images, clean.images, strict=True)):
            slope = 2 * (image - original) / 255**2
            if gradient.images is not None:
                slope -= gradient.images[index]
            slope *= 127.5 / _INSIDE * (1 - np.tanh(free[index]) ** 2)
            free[index] -= optimisers[index].step(slope)
        moved = [(np.tanh(variable) / _INSIDE + 1) * 127.5 for variable in free]
        images = _within_budget(moved, clean.images, attack.budget)
    return Found(best[1] if best else _rounded(images), losses)


class _Adam:
    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._steps = 0
        self._mean = self._square = np.zeros((), np.float32)

    def step(self, slope: NDArray[Any]) -> NDArray[Any]:
        first, second = _ADAM_MEMORY
        self._steps += 1
        self._mean = first * self._mean + (1 - first) * slope
        self._square = second * self._square + (1 - second) * slope**2
        spread = np.sqrt(self._square / (1 - second**self._steps)) + _ADAM_FLOOR
        return self._rate * self._mean / (1 - first**self._steps) / spread


def _within_budget(
    images: Sequence[NDArray[Any]], clean: Sequence[FloatPixels], budget: int
) -> tuple[FloatPixels, ...]:
    """The bounds are whole numbers, so rounding cannot cross them."""
    return tuple(
        image.clip(original - budget, original + budget).clip(0, 255)
        for image, original in zip(images, clean, strict=True)
    )


def _rounded(images: Sequence[FloatPixels]) -> tuple[Pixels, ...]:
    return tuple(np.rint(image).astype(np.uint8) for image in images)


def distance(images: Sequence[Pixels], clean: Sequence[FloatPixels]) -> float:
    """The root mean square change, in levels."""
    squares = sum(float(((a - b) ** 2).sum()) for a, b in zip(images, clean, strict=True))
    return math.sqrt(squares / sum(image.size for image in images))


def random_signs(image: Pixels, rng: np.random.Generator, budget: int) -> Pixels:
    """The control: every value moves by the whole budget, in a random direction."""
    signs = rng.integers(0, 2, image.shape, dtype=np.int16) * 2 - 1
    return (image + signs * budget).clip(0, 255).astype(np.uint8)
