"""Our side of answerers and functions that live in a child."""

import inspect
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from drivetrust._imaging import Pixels
from drivetrust._models._gradients import Gradient, Query
from drivetrust._models._jobs import Batch, Payload, ahead, one_by_one
from drivetrust._models._requests import Renderer, Request, spellings
from drivetrust._models.bridge._child import Child


class Remote:
    """What the engine expects of a loaded model."""

    def __init__(self, child: Child) -> None:
        self.child = child

    @property
    def notes(self) -> list[str]:
        return self.child.notes

    def close(self) -> None:
        self.child.close()


class RemoteFunction(Remote):
    """Calls the served object's `call`."""

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return self.child.call("call", *arguments, **keywords)

    @property
    def __signature__(self) -> inspect.Signature:
        listed = self.child.call("parameters")
        return inspect.Signature([inspect.Parameter(name, kind) for name, kind in listed])


class RemoteGradients:
    """Calls `gradient(query, candidates)`, for the loss and an array for each image or None."""

    batch_size = 1

    def __init__(self, child: Child) -> None:
        self._child = child

    def __call__(self, queries: Sequence[Query]) -> list[Gradient]:
        return [self._one(query) for query in queries]

    def _one(self, query: Query) -> Gradient:
        loss, slopes = self._child.call("gradient", query, _spelt(query.objective.candidates))
        return Gradient(float(loss), None if slopes is None else tuple(slopes))


class RemoteAnswerer(Remote):
    """Calls `answer(images, prompt, max_tokens, candidates, seed)`, for the fields of a `Reply`.

    `images` are RGB arrays, and `candidates` maps each candidate to its spellings.
    """

    @property
    def gradients(self) -> RemoteGradients:
        return RemoteGradients(self.child)

    def answer(self, requests: Sequence[Request], batch_size: int | None) -> Iterator[Batch]:
        render = Renderer()

        def ask(prepared: tuple[Request, Future[list[Pixels]]]) -> Payload:
            request, images = prepared
            settings = (request.max_tokens, _spelt(request.candidates), request.seed)
            return self.child.call("answer", images.result(), request.prompt, *settings)

        return one_by_one(ahead(lambda request: render(request.images), requests), ask)


def _spelt(candidates: Sequence[str]) -> dict[str, list[str]]:
    return {candidate: sorted(spellings(candidate)) for candidate in candidates}
