"""An attack on one question, as a job of the engine. Its result is a PNG for each image."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from drivetrust import _revisions
from drivetrust._data import Question
from drivetrust._errors import describe_error
from drivetrust._hashing import digest
from drivetrust._imaging import ImageFile, ImageRecipe, Transform
from drivetrust._models import Batch, Failure, Gradient, GradientSource, Objective, Payload, Query
from drivetrust.trust._attack_methods import Attack, Found, Search, distance, search
from drivetrust.trust._trials import candidates, clean_images, standard_prompt


@dataclass(frozen=True)
class Attacked:
    images: tuple[ImageRecipe, ...]
    largest_change: int
    """In levels, measured on the stored PNGs."""
    rms_change: float
    losses: list[float]


@dataclass(frozen=True)
class AttackJob:
    question: Question
    attack: Attack
    opening: str = ""

    @cached_property
    def images(self) -> tuple[ImageRecipe, ...]:
        return clean_images(self.question)

    @property
    def objective(self) -> Objective:
        return Objective(candidates(self.question), self.question.answer, opening=self.opening)

    @property
    def group(self) -> str:
        return "".join(image.key for image in self.images)

    def key(self, samples: bool) -> str:
        attack = self.attack
        return digest(
            ("attack", _revisions.ATTACKS, self.group, standard_prompt(self.question)),
            astuple(self.objective),
            (attack.method, attack.budget, float(attack.step), attack.steps),
            attack.stop_when_fooled,
        )

    @classmethod
    def execute(
        cls, model: Any, jobs: Sequence["AttackJob"], batch_size: int | None
    ) -> Iterator[Batch]:
        source: GradientSource = model.gradients
        return _Searches(source, min(batch_size or source.batch_size, source.batch_size)).run(jobs)

    def decode(self, payload: Payload) -> Attacked:
        if "0.png" in payload:
            paths = [payload[f"{index}.png"] for index in range(len(self.images))]
            images = [ImageRecipe(ImageFile(path, f"attacked/{path.name}")) for path in paths]
        else:
            # A dry run needs images that no cached reply has seen, and never renders them.
            unseen = Transform(self.attack.name, self.key(False), lambda image, _: image)
            images = [image.then(unseen) for image in self.images]
        return Attacked(tuple(images), payload["largest"], payload["rms"], payload["losses"])

    def placeholder(self) -> Payload:
        return {"largest": 0, "rms": 0.0, "losses": []}


@dataclass
class _Running:
    position: int
    clean: Query
    search: Search
    query: Query


class _Searches:
    """Advances several searches with each call for gradients; a finished one makes room."""

    def __init__(self, source: GradientSource, size: int) -> None:
        self._source = source
        self._size = size

    def run(self, jobs: Sequence[AttackJob]) -> Iterator[Batch]:
        running: list[_Running] = []
        for position, job in enumerate(jobs):
            try:
                running.append(_start(position, job))
            except Exception as error:
                yield [(position, Failure(describe_error(error)))]
            while running and len(running) >= self._size:
                yield from self._advance(running)
        while running:
            yield from self._advance(running)

    def _advance(self, running: list[_Running]) -> Iterator[Batch]:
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
        """A batch that fails is halved, until the query at fault fails alone."""
        try:
            return self._source(queries)
        except Exception as error:
            problem = describe_error(error)
        # Outside the handler, whose traceback would keep the failed batch's tensors alive.
        if len(queries) == 1:
            return [Failure(problem)]
        half = (len(queries) + 1) // 2
        if "memory" in problem.lower():
            self._size = min(self._size, half)
        return [*self._gradients(queries[:half]), *self._gradients(queries[half:])]


def _start(position: int, job: AttackJob) -> _Running:
    images = tuple(image.render().astype(np.float32) for image in job.images)
    clean = Query(images, standard_prompt(job.question), job.objective)
    steps = search(job.attack, clean)
    return _Running(position, clean, steps, next(steps))


def _payload(found: Found, clean: Query) -> Payload:
    files, stored = {}, []
    for index, image in enumerate(found.images):
        png = io.BytesIO()
        Image.fromarray(image).save(png, "PNG", compress_level=1)
        files[f"{index}.png"] = png.getvalue()
        stored.append(np.asarray(Image.open(png)))
    largest = max(int(np.abs(a - b).max()) for a, b in zip(stored, clean.images, strict=True))
    rms = distance(stored, clean.images)
    return {**files, "largest": largest, "rms": rms, "losses": found.losses}
