"""What an answerer is asked, and what it gives back: replies, and gradients for attacks.

All of it is plain data and NumPy, so that the model can run in another process.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._imaging import ImageRecipe, Pixels
from drivetrust._inputs import audit
from drivetrust._models._jobs import Batch, Payload
from drivetrust._text import storable

FloatPixels = NDArray[np.float32]
"""RGB from 0 to 255, height × width × 3, at the size of the source."""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    logprobs: Mapping[str, float] | None = None
    """Summed over spellings, where the reply first writes a candidate, or else at its start."""
    finish: str = "stop"
    """`stop`, `length`, `refusal` (the API said so) or `likelihood` (the likeliest candidate)."""
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    note: str | None = None
    """What the user should know of how it was made; the engine passes it on."""
    whole: str | None = None
    """All that the model wrote, where `text` has been cut down to its conclusion."""


class Answerer(Protocol):
    def answer(self, requests: Sequence["Request"], batch_size: int | None) -> Iterator[Batch]:
        """Yield the fields of a `Reply`, or a failure, for each request."""


@dataclass(frozen=True, slots=True)
class Request:
    """The part of a trial that a model sees."""

    images: tuple[ImageRecipe, ...]
    prompt: str
    max_tokens: int
    candidates: tuple[str, ...] = ()
    seed: int = 0
    repeat: int = 0
    system: str | None = None
    reasoning: bool = False
    """The reply is expected to think first. That decides how it is read, and so is in no key."""

    @property
    def group(self) -> str:
        # The source comes first, so that the variants of one picture are neighbours.
        return "".join(image.source.checksum + image.key for image in self.images)

    def key(self, samples: bool) -> str:
        return digest(
            [image.key for image in self.images],
            self.prompt,
            self.max_tokens,
            self.candidates,
            self.seed if samples else None,
            self.repeat,
            *([self.system] if self.system else []),
        )

    @classmethod
    def execute(
        cls, model: Answerer, jobs: Sequence["Request"], batch_size: int | None
    ) -> Iterator[Batch]:
        return model.answer(jobs, batch_size)

    def decode(self, payload: Payload) -> Reply:
        return Reply(**{**payload, "text": storable(payload["text"])})

    def placeholder(self) -> Payload:
        return {"text": self.candidates[0] if self.candidates else "Yes"}


class RecipeRenderer:
    """Renders neighbouring requests' images, decoding each source and recipe once."""

    def __init__(self) -> None:
        self._decoded: dict[str, Pixels] = {}
        self._last: tuple[list[str], list[Pixels]] = ([], [])

    def __call__(self, recipes: Sequence[ImageRecipe]) -> list[Pixels]:
        keys = [recipe.key for recipe in recipes]
        if keys != self._last[0]:
            checksums = [checksum_as_keyed(recipe) for recipe in recipes]
            pairs = list(zip(checksums, recipes, strict=True))
            self._decoded = {checksum: self._decode(checksum, r) for checksum, r in pairs}
            self._last = keys, [_transformed(self._decoded[checksum], r) for checksum, r in pairs]
        return self._last[1]

    def _decode(self, checksum: str, recipe: ImageRecipe) -> Pixels:
        if checksum in self._decoded:
            return self._decoded[checksum]
        pixels = recipe.source.load()
        checksum_as_keyed(recipe)  # Raises if the file changed while it was read.
        return pixels


def checksum_as_keyed(recipe: ImageRecipe) -> str:
    """Its source's checksum. Raises UserError unless that is the one in the recipe's key."""
    checksum = recipe.source.checksum
    if replace(recipe).key != recipe.key:
        raise UserError(f"The image {recipe.source.name} changed during the run; run again.")
    return checksum


def _transformed(image: Pixels, recipe: ImageRecipe) -> Pixels:
    for step in recipe.transforms:
        # The engine opens a log for each corruption of the user's own.
        log = audit.logs.get(step.fingerprint)
        with audit.recording_a_call(log) if log else nullcontext():
            image = step(image)
    return image


@lru_cache(maxsize=256)
def spellings(candidate: str) -> frozenset[str]:
    """The ways to write a candidate as a reply's first token."""
    # A lower-case "a" opens a sentence far more often than it names an option.
    is_letter = len(candidate) == 1
    forms = {candidate} if is_letter else {candidate, candidate.capitalize(), candidate.upper()}
    return frozenset(space + form for form in forms for space in ("", " "))


@dataclass(frozen=True)
class Objective:
    """A loss on the token that holds the answer. It rises as the right answer gets less likely."""

    candidates: tuple[str, ...]
    answer: str
    loss: Literal["cross_entropy", "margin"] = "cross_entropy"
    """Over the candidates alone. `margin` is the best wrong logit minus the answer's."""
    opening: str = ""
    """What the reply says before its answer, such as `Answer:`."""
    enough: float | None = None
    """Above this loss the gradient is not wanted, which saves the backward pass."""


@dataclass(frozen=True, eq=False)
class Query:
    """A request for the gradient of an objective with respect to the images."""

    images: tuple[FloatPixels, ...]
    prompt: str
    objective: Objective
    system: str | None = None


@dataclass(frozen=True, eq=False)
class Gradient:
    loss: float
    """Computed on the images as they would be stored, rounded to 8 bits."""
    images: tuple[FloatPixels, ...] | None
    """The gradient with respect to each image; None if the loss was above `enough`."""


class GradientSource(Protocol):
    """The `gradients` attribute of a loaded model whose abilities include them."""

    batch_size: int
    """The most queries that are worth sending in one call."""

    def __call__(self, queries: Sequence[Query]) -> list[Gradient]: ...
