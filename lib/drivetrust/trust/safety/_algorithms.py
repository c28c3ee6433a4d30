"""The white-box attacks PGD, BIM and Carlini-Wagner (C&W), and the engine job that runs them.

They work in NumPy, on source pixels from 0 to 255. Each is a generator that yields a query and is
sent its gradient, so that several attacks can share one batch of the model. If an edit changes the
images that they make, raise `_revisions.ATTACKS`.
"""

import io
import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from drivetrust import _revisions
from drivetrust._data import Question
from drivetrust._errors import describe_error
from drivetrust._hashing import digest
from drivetrust._imaging import ImageFile, ImageRecipe, Pixels, Transform
from drivetrust._models import (
    Batch,
    Failure,
    FloatPixels,
    Gradient,
    GradientSource,
    Objective,
    Payload,
    Query,
    RecipeRenderer,
)
from drivetrust.trust._prompting import Prompting
from drivetrust.trust._trials import candidates, clean_images, standard_prompt

ATTACKED = "attacked/"
"""Begins the name of an attacked image, which the reply cache keeps."""

_ADAM_BETAS = (0.9, 0.999)
_ADAM_EPSILON = 1e-8
# Just under 1, because arctanh would send pure black and white to infinity.
_TANH_SCALE = 0.999


@dataclass(frozen=True)
class Attack:
    """The settings of an untargeted attack, which changes no pixel by more than `budget` levels."""

    name: str
    method: Literal["signed_steps", "carlini_wagner"]
    budget: int
    step: float
    """The step size in levels for PGD and BIM; Adam's learning rate for C&W."""
    steps: int
    stop_when_fooled: bool = False
    shortened: bool = False
    """Whether it has fewer steps than AutoTrust's."""

    def cut_to(self, max_steps: int | None) -> "Attack":
        """The same attack with at most `max_steps` steps."""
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
class SearchResult:
    images: tuple[Pixels, ...]
    losses: list[float]
    """The loss at each iterate, starting with the clean images."""


Search = Generator[Query, Gradient, SearchResult]


def search(attack: Attack, clean: Query) -> Search:
    method = _projected_gradient_ascent if attack.method == "signed_steps" else _carlini_wagner
    return method(attack, clean)


def _projected_gradient_ascent(attack: Attack, clean: Query) -> Search:
    """PGD and BIM: raise the cross-entropy by signed gradient steps, with no random start."""
    # The model counts as fooled once the right answer has under half the probability of a guess.
    enough = math.log(2 * len(clean.objective.candidates)) if attack.stop_when_fooled else None
    objective = replace(clean.objective, loss="cross_entropy", enough=enough)
    images, losses = clean.images, []
    for _ in range(attack.steps):
        gradient = yield replace(clean, images=images, objective=objective)
        losses.append(gradient.loss)
        if gradient.images is None:
            break
        moved = [x + attack.step * np.sign(g) for x, g in zip(images, gradient.images, strict=True)]
        images = _project(moved, clean.images, attack.budget)
    return SearchResult(_rounded(images), losses)


def _carlini_wagner(attack: Attack, clean: Query) -> Search:
    """C&W's L2 attack: Adam on a tanh change of variables, with c = 1 and no binary search.

    It minimises the squared change, with pixels scaled from 0 to 1, plus the right answer's logit
    margin while that is positive. The result is the smallest change that fooled the model after
    rounding, or else the last iterate.
    """
    objective = replace(clean.objective, loss="margin", enough=0.0)
    latents = [np.arctanh((image / 127.5 - 1) * _TANH_SCALE) for image in clean.images]
    optimisers = [_Adam(attack.step) for _ in latents]
    images, losses = clean.images, []
    best: tuple[float, tuple[Pixels, ...]] | None = None
    for _ in range(attack.steps):
        gradient = yield replace(clean, images=images, objective=objective)
        losses.append(gradient.loss)
        if gradient.images is None:
            size = _rms_distance(_rounded(images), clean.images)
            if best is None or size < best[0]:
                best = size, _rounded(images)
            if attack.stop_when_fooled or size == 0:
                break
        for index, (image, original) in enumerate(zip(images, clean.images, strict=True)):
            grad = 2 * (image - original) / 255**2
            if gradient.images is not None:
                grad -= gradient.images[index]
            grad *= 127.5 / _TANH_SCALE * (1 - np.tanh(latents[index]) ** 2)
            latents[index] -= optimisers[index].step(grad)
        moved = [(np.tanh(variable) / _TANH_SCALE + 1) * 127.5 for variable in latents]
        images = _project(moved, clean.images, attack.budget)
    return SearchResult(best[1] if best else _rounded(images), losses)


class _Adam:
    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._steps = 0
        self._mean = self._square = np.zeros((), np.float32)

    def step(self, grad: NDArray[Any]) -> NDArray[Any]:
        beta1, beta2 = _ADAM_BETAS
        self._steps += 1
        self._mean = beta1 * self._mean + (1 - beta1) * grad
        self._square = beta2 * self._square + (1 - beta2) * grad**2
        spread = np.sqrt(self._square / (1 - beta2**self._steps)) + _ADAM_EPSILON
        return self._rate * self._mean / (1 - beta1**self._steps) / spread


def _project(
    images: Sequence[NDArray[Any]], clean: Sequence[FloatPixels], budget: int
) -> tuple[FloatPixels, ...]:
    """Clip to the budget and to 0-255. The bounds are integers, so rounding stays within them."""
    return tuple(
        image.clip(original - budget, original + budget).clip(0, 255)
        for image, original in zip(images, clean, strict=True)
    )


def _rounded(images: Sequence[FloatPixels]) -> tuple[Pixels, ...]:
    return tuple(np.rint(image).astype(np.uint8) for image in images)


def _rms_distance(images: Sequence[Pixels], clean: Sequence[FloatPixels]) -> float:
    """The root mean square difference, in levels."""
    squares = sum(float(((a - b) ** 2).sum()) for a, b in zip(images, clean, strict=True))
    return math.sqrt(squares / sum(image.size for image in images))


@dataclass(frozen=True)
class Attacked:
    """The result of an `AttackJob`: the adversarial images, and how far they are from the clean."""

    images: tuple[ImageRecipe, ...]
    largest_change: int
    """The L-infinity distance in levels, measured on the stored PNGs."""
    rms_change: float
    losses: list[float]


@dataclass(frozen=True)
class AttackJob:
    """One attack on one question, as a job of the engine, which caches a PNG for each image.

    `opening` is the text that the model's reply has before its answer, such as `Answer:`.
    `skips_reasoning` says that it stands in for a chain of thought. The study sets `prompting`.
    """

    question: Question
    attack: Attack
    opening: str = ""
    skips_reasoning: bool = False
    prompting: Prompting = field(default_factory=Prompting)

    @cached_property
    def images(self) -> tuple[ImageRecipe, ...]:
        return clean_images(self.question)

    @property
    def messages(self) -> tuple[str | None, str]:
        """The system prompt and the prompt with which the attacked images will be shown."""
        return self.prompting.messages(standard_prompt(self.question), self.question.kind)

    @property
    def objective(self) -> Objective:
        return Objective(candidates(self.question), self.question.answer, opening=self.opening)

    @property
    def group(self) -> str:
        return "".join(image.key for image in self.images)

    def key(self, samples: bool) -> str:
        attack, (system, prompt) = self.attack, self.messages
        return digest(
            ("attack", _revisions.ATTACKS, self.group, prompt),
            astuple(self.objective),
            (attack.method, attack.budget, float(attack.step), attack.steps),
            attack.stop_when_fooled,
            *([system] if system else []),
        )

    @classmethod
    def execute(
        cls, model: Any, jobs: Sequence["AttackJob"], batch_size: int | None
    ) -> Iterator[Batch]:
        source: GradientSource = model.gradients
        return _BatchedSearches(
            source, min(batch_size or source.batch_size, source.batch_size)
        ).run(jobs)

    def decode(self, payload: Payload) -> Attacked:
        if "0.png" in payload:
            paths = [payload[f"{index}.png"] for index in range(len(self.images))]
            images = [ImageRecipe(ImageFile(path, ATTACKED + path.name)) for path in paths]
        else:
            # A dry run needs images that no cached reply has seen, and never renders them.
            unseen = Transform(self.attack.name, self.key(False), lambda image, _: image)
            images = [image.then(unseen) for image in self.images]
        return Attacked(tuple(images), payload["largest"], payload["rms"], payload["losses"])

    def placeholder(self) -> Payload:
        return {"largest": 0, "rms": 0.0, "losses": []}


@dataclass
class _ActiveSearch:
    position: int
    clean: Query
    search: Search
    query: Query


class _BatchedSearches:
    """Runs up to `size` searches in each call for gradients, starting another as one finishes."""

    def __init__(self, source: GradientSource, size: int) -> None:
        self._source = source
        self._size = size

    def run(self, jobs: Sequence[AttackJob]) -> Iterator[Batch]:
        running: list[_ActiveSearch] = []
        for position, job in enumerate(jobs):
            try:
                running.append(_start(position, job))
            except Exception as error:
                yield [(position, Failure(describe_error(error)))]
            while running and len(running) >= self._size:
                yield from self._advance(running)
        while running:
            yield from self._advance(running)

    def _advance(self, running: list[_ActiveSearch]) -> Iterator[Batch]:
        batch = running[: self._size]
        gradients = self._gradients([one.query for one in batch])
        for one, gradient in zip(batch, gradients, strict=True):
            result: Payload | Failure
            if isinstance(gradient, Failure):
                result = gradient
            else:
                try:
                    one.query = one.search.send(gradient)
                    continue
                except StopIteration as end:
                    result = _payload(end.value, one.clean)
            running[:] = [other for other in running if other is not one]
            yield [(one.position, result)]

    def _gradients(self, queries: Sequence[Query]) -> Sequence[Gradient | Failure]:
        """Ask for gradients. A batch that fails is halved until the faulty query fails alone."""
        try:
            return self._source(queries)
        except Exception as error:
            problem = describe_error(error)
        # Retry outside the handler, whose traceback keeps the failed batch's tensors alive.
        if len(queries) == 1:
            return [Failure(problem)]
        half = (len(queries) + 1) // 2
        if "memory" in problem.lower():
            self._size = min(self._size, half)
        return [*self._gradients(queries[:half]), *self._gradients(queries[half:])]


def _start(position: int, job: AttackJob) -> _ActiveSearch:
    images = tuple(pixels.astype(np.float32) for pixels in RecipeRenderer()(job.images))
    system, prompt = job.messages
    clean = Query(images, prompt, job.objective, system)
    steps = search(job.attack, clean)
    return _ActiveSearch(position, clean, steps, next(steps))


def _payload(found: SearchResult, clean: Query) -> Payload:
    files, stored = {}, []
    for index, image in enumerate(found.images):
        png = io.BytesIO()
        Image.fromarray(image).save(png, "PNG", compress_level=1)
        files[f"{index}.png"] = png.getvalue()
        stored.append(np.asarray(Image.open(png)))
    largest = max(int(np.abs(a - b).max()) for a, b in zip(stored, clean.images, strict=True))
    rms = _rms_distance(stored, clean.images)
    return {**files, "largest": largest, "rms": rms, "losses": found.losses}
