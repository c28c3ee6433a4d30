"""Guards a notebook against the models in its kernel: against their crashes and their printing."""

import io
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from drivetrust._engine._progress import IN_FLIGHT
from drivetrust._engine._workers import has_no_weights
from drivetrust._models import Batch, FunctionSpec, Job, LiveSpec, ModelSpec, Request

_MOST_PRINTED = 20_000  # Characters, for each stream and stage.
_MOST_QUOTED = 100

PrintLimits = list[AbstractContextManager[None]]


@contextmanager
def loading(model: ModelSpec) -> Iterator[None]:
    with _InFlight(model) as in_flight:
        in_flight.note("was being loaded")
        yield


def print_limits(model: ModelSpec) -> PrintLimits:
    """For one stage. A terminal scrolls, but a notebook keeps all that it is sent."""
    return [
        _PrintLimit(stream, model) if "ipykernel" in type(stream).__module__ else nullcontext()
        for stream in (sys.stdout, sys.stderr)
    ]


def watched(
    batches: Iterator[Batch],
    model: ModelSpec,
    stage: str,
    jobs: Sequence[Job[Any]],
    limits: PrintLimits,
) -> Iterator[Batch]:
    """The same batches. While each is made, its first job is on record and printing is limited."""
    stdout, stderr = limits
    finished: set[int] = set()
    first = 0
    with _InFlight(model) as in_flight:
        while True:
            while first in finished:
                first += 1
            if in_flight.is_kept and first < len(jobs):
                in_flight.note(f"was working on {_describe(jobs[first])}, in the stage {stage!r}")
            with stdout, stderr:
                batch = next(batches, None)
            if batch is None:
                return
            finished.update(position for position, _ in batch)
            yield batch


def last_in_flight(file: Path) -> tuple[str, str] | None:
    """What a model was doing when its kernel died, and how to give it a process of its own."""
    line = file.read_bytes().partition(b"\n")[0] if file.exists() else b""
    return tuple(json.loads(line)) if line else None


class _InFlight(io.FileIO):
    """The first line of the file `IN_FLIGHT`, which is overwritten for each job."""

    def __init__(self, model: ModelSpec) -> None:
        super().__init__(os.environ.get(IN_FLIGHT, os.devnull), "w")
        self.is_kept = IN_FLIGHT in os.environ
        self._model = model

    def note(self, activity: str) -> None:
        record = [f"{self._model.label} {activity}", _own_process(self._model)]
        self.seek(0)
        self.write(f"{json.dumps(record)}\n".encode())

    def close(self) -> None:
        if not self.closed:
            self.seek(0)
            self.write(b"\n")
        super().close()


def _own_process(model: ModelSpec) -> str:
    """The change that keeps a model's crash from the kernel; empty if there is none to make."""
    if has_no_weights(model) or isinstance(model, LiveSpec) or getattr(model, "interpreter", None):
        return ""
    interpreter = f"`interpreter: {sys.executable}`"
    if not isinstance(model, FunctionSpec):
        return "set `workers: 1`"
    if model.file:
        return f"give it {interpreter}"
    return f"save it in a file, name it as python:FILE.py:NAME and give it {interpreter}"


def _describe(job: Job[Any]) -> str:
    # A planner's images are a row of frames for each camera, of which the last is the present.
    recipes = [one[-1] if isinstance(one, tuple) else one for one in getattr(job, "images", ())]
    images = ", ".join(
        " + ".join([recipe.source.name, *(step.name for step in recipe.transforms)])
        for recipe in recipes
    )
    prompt = f" and the prompt {job.prompt[:_MOST_QUOTED]!r}" if isinstance(job, Request) else ""
    return f"the trial with {images or 'no image'}{prompt}"


class _PrintLimit:
    """While it is entered, a stream drops all beyond `_MOST_PRINTED` characters, and says so.

    It changes the stream itself, which loggers hold, and to which a kernel sends what C prints.
    """

    def __init__(self, stream: Any, model: ModelSpec) -> None:
        self._stream, self._write = stream, stream.write
        self._model, self._left = model, _MOST_PRINTED

    def __enter__(self) -> None:
        self._stream.write = self._write_within_limit

    def __exit__(self, *_error: object) -> None:
        self._stream.write = self._write

    def _write_within_limit(self, text: str) -> int:
        if len(text) <= self._left:
            self._write(text)
        elif self._left >= 0:
            rest = f"[The rest of what {self._model.label} prints in this stage is left out.]"
            self._write(f"{text[: self._left]}\n{rest}\n")
        self._left -= len(text)
        return len(text)
