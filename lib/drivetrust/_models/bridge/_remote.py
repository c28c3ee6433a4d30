"""Proxies for an object in another interpreter, which is built again if its process is lost."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from drivetrust._errors import UserError
from drivetrust._imaging import Pixels
from drivetrust._models._jobs import Batch, Payload, StopRunError, one_by_one, prefetch
from drivetrust._models._requests import Gradient, Query, RecipeRenderer, Request, spellings
from drivetrust._models.bridge._process import ChildLostError, Process

# After these, every later call in the same process fails too.
_FATAL_CUDA_ERRORS = ("CUDA error", "CUBLAS_STATUS", "CUDNN_STATUS")


@dataclass(frozen=True)
class Program:
    """The child imports `file`, and serves the methods of `factory(**arguments)`."""

    file: Path
    factory: str
    arguments: Mapping[str, object] = field(default_factory=dict)
    paths: Sequence[Path] = ()
    """Put first on its `sys.path`."""


class Child:
    """Calls the methods of the object that a `Program` builds in a child process."""

    def __init__(
        self, interpreter: Path, program: Program, label: str, timeout: float, load_timeout: float
    ) -> None:
        self.notes: list[str] = []
        """The served object's own `notes`."""
        self._events: list[Any] = []
        self._interpreter, self._program, self._label = interpreter, program, label
        self._timeout, self._load_timeout = timeout, load_timeout
        self._process = self._start()

    def call(self, method: str, /, *arguments: object, **keywords: object) -> Any:
        """Raises UserError if the method raises, or if the process crashes or hangs."""
        if not self._process.alive:
            self._process.kill()
            self._process = self._start()
        try:
            reply = self._process.exchange(method, arguments, keywords, self._timeout)
        except ChildLostError as lost:
            raise UserError(f"The model's process {lost}") from None
        self._events += reply["events"]
        if "error" in reply:
            if any(fatal in reply["error"] for fatal in _FATAL_CUDA_ERRORS):
                self._process.kill()
            raise UserError(reply["error"])
        self.notes = reply["notes"]
        return reply["result"]

    def take_events(self) -> list[Any]:
        """What the served object's `log` has gained, as in `drivetrust._inputs`."""
        events, self._events = self._events, []
        return events

    def close(self) -> None:
        self._process.close()

    def _start(self) -> Process:
        program = self._program
        recipe = (program.file, program.factory, program.arguments, list(program.paths))
        try:
            process = Process(self._interpreter)
            reply = process.exchange("build", recipe, {}, self._load_timeout)
        except ChildLostError as lost:
            problem = f"it {lost}"
        except (OSError, TypeError) as error:
            problem = str(error)
        else:
            if "error" not in reply:
                self.notes = reply["notes"]
                self._events += reply["events"]
                return process
            process.kill()
            problem = " ".join(reply["error"].split())
        raise StopRunError(f"{self._label} cannot be loaded by {self._interpreter}: {problem}")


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

    def reset(self) -> None:
        self.child.call("reset")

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
        loss, gradients = self._child.call(
            "gradient", query, _with_spellings(query.objective.candidates)
        )
        return Gradient(float(loss), None if gradients is None else tuple(gradients))


class RemoteAnswerer(Remote):
    """Calls `answer(images, prompt, max_tokens, candidates, seed)`, for the fields of a `Reply`.

    `images` are RGB arrays, and `candidates` maps each candidate to its spellings. A request's
    `system` is passed as a keyword, if it has one.
    """

    @property
    def gradients(self) -> RemoteGradients:
        return RemoteGradients(self.child)

    def answer(self, requests: Sequence[Request], batch_size: int | None) -> Iterator[Batch]:
        render = RecipeRenderer()

        def ask(prepared: tuple[Request, Future[list[Pixels]]]) -> Payload:
            request, images = prepared
            settings = (request.max_tokens, _with_spellings(request.candidates), request.seed)
            system = {"system": request.system} if request.system else {}
            return self.child.call("answer", images.result(), request.prompt, *settings, **system)

        return one_by_one(prefetch(lambda request: render(request.images), requests), ask)


def _with_spellings(candidates: Sequence[str]) -> dict[str, list[str]]:
    return {candidate: sorted(spellings(candidate)) for candidate in candidates}
