"""The contract between the engine and the models: `ModelSpec` and `Job`.

It lies here, below the engine, because every kind of model and job implements it.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated, Any, Protocol, Self, TypeVar

from pydantic import BeforeValidator, NonNegativeInt, PlainSerializer, model_validator

from drivetrust._errors import UserError, describe_error
from drivetrust._schema import Schema

Payload = dict[str, Any]
"""A result as the cache keeps it: JSON values, and `bytes`, which come back as a file's `Path`."""


@dataclass(frozen=True)
class Failure:
    """Our fault or the network's, not the model's behaviour: never cached, never scored."""

    error: str


class StopRunError(UserError):
    """No later job can succeed either, as when credit has run out."""


Batch = list[tuple[int, Payload | Failure]]
"""Results that finished together, each with the position of its job."""


class ModelSpec(Schema):
    """A picklable description of a model. Making one loads nothing."""

    model: str
    """As the user wrote it, such as `hf:NAME`."""
    name: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unneeded_interpreter(cls, values: Any) -> Any:
        asked = isinstance(values, dict) and values.get("interpreter")
        if asked and "interpreter" not in cls.model_fields:
            raise ValueError("this model needs no packages of its own; remove `interpreter`.")
        return values

    @property
    def label(self) -> str:
        """The model's name in tables and figures."""
        return self.name or self.model

    @property
    def target(self) -> str:
        """What follows the prefix, such as the `NAME` of `hf:NAME`."""
        return self.model.partition(":")[2]

    @property
    def abilities(self) -> frozenset[str]:
        """What the model can do, so that studies can skip what it cannot.

        For an answerer: `generate`, `candidates` (their probabilities) and `gradients`. For a
        planner: `images` (it looks at them), `without_poses`, `single_stream` (it can draw text and
        trajectory from one generator), `state` (it has `reset()`), and the keywords `max_tokens`
        and `explanation`.
        """
        return frozenset()

    @property
    def samples(self) -> bool:
        """Whether a request's seed changes its reply."""
        return False

    @property
    def has_system_role(self) -> bool:
        """Whether this answerer can be handed a request's `system`."""
        return True

    def identity(self) -> dict[str, Any] | None:
        """Everything that determines the replies, found without loading; None if unknowable."""
        raise NotImplementedError

    def training_step(self) -> int | None:
        """How far it has been trained, if that is known. It decides no reply."""
        return None

    def problems(self) -> list[str]:
        """What is missing before it can run, each with its remedy. Downloads no weights."""
        return []

    def reason_to_skip(self, clip: Any) -> str | None:
        """Why this planner cannot be given a clip, as in "it needs four cameras"."""
        return None

    def own_times(self, clip: Any) -> Any:
        """The times of this planner's waypoints, or None if it takes the clip's."""
        return None

    @property
    def wheelbase_m(self) -> float | None:
        """Only for a planner that gives steering and speed in place of a path."""
        return None

    def load(self) -> Any:
        """The working model. It may have `close()`, and `notes`: sentences for the user."""
        raise NotImplementedError


QUESTION = "{question}"
PROMPT_KEYS = ("system", "prompt", "reasoning")


def _check_template(template: object) -> object:
    if isinstance(template, dict):
        raise ValueError(f'YAML reads braces as a mapping; quote the template, as "{QUESTION}".')
    if isinstance(template, str) and template:
        if QUESTION not in template:
            raise ValueError(f"write {QUESTION} where the question goes.")
        if f"{{{QUESTION}}}" in template:
            raise ValueError(f"write {QUESTION} in single braces; no brace needs doubling.")
    return template


PromptTemplate = Annotated[str, BeforeValidator(_check_template)]


def with_template(
    words: str, template: str | None, system: str | None, has_system_role: bool
) -> tuple[str | None, str]:
    """The system prompt and the user's text. Without a role of its own, the first opens that."""
    prompt = (template or QUESTION).replace(QUESTION, words)
    if system and not has_system_role:
        return None, f"{system}\n\n{prompt}"
    return system or None, prompt


class TrainedSpec(ModelSpec):
    """An answerer that may be one checkpoint of several, with the prompts that it was trained on.

    `step` is the training step; a `vlm:` planner's key of that name is a time instead. The prompts
    are no part of its identity, since each request's key holds them. Where one is None, the
    study's applies.
    """

    step: NonNegativeInt | None = None
    system: str | None = None
    prompt: PromptTemplate | None = None
    reasoning: bool | None = None

    def training_step(self) -> int | None:
        return self.step


as_written = PlainSerializer(lambda spec: spec.model_dump(exclude_defaults=True))
"""Serializes a specification as the user wrote it, without its defaults."""

Result_co = TypeVar("Result_co", covariant=True)


class Job(Protocol[Result_co]):
    """Picklable work for a model: a request, a planner call or an attack.

    The engine also reads these attributes where a job has them: `images` (its recipes), `worker`
    (the number of the worker that it should go to) and `objective` (which marks an attack).
    """

    @property
    def group(self) -> str:
        """Jobs of one group share their pixels, and are run side by side."""

    def key(self, samples: bool) -> str:
        """The cache key: a digest of all that determines the result. It decodes no image."""

    @classmethod
    def execute(cls, model: Any, jobs: Sequence[Self], batch_size: int | None) -> Iterator[Batch]:
        """Run jobs, which arrive ordered by group, on a loaded model."""

    def decode(self, payload: Payload) -> Result_co:
        """The result that callers get, from what the cache holds."""

    def placeholder(self) -> Payload:
        """A plausible result, so that a dry run can count the stages that follow."""


_J = TypeVar("_J")
_Prepared = TypeVar("_Prepared")


def one_by_one(jobs: Iterable[_J], run: Callable[[_J], Payload | Failure]) -> Iterator[Batch]:
    """Run jobs one at a time. An error fails only the job that raised it."""
    for position, job in enumerate(jobs):
        result: Payload | Failure
        try:
            result = run(job)
        except StopRunError:
            raise
        except (Exception, SystemExit) as error:
            result = Failure(describe_error(error))
        yield [(position, result)]


def prefetch(
    prepare: Callable[[_J], _Prepared], jobs: Iterable[_J]
) -> Iterator[tuple[_J, Future[_Prepared]]]:
    """Prepare the next job in a thread while the caller runs this one."""
    with ThreadPoolExecutor(1) as thread:
        submitted = ((job, thread.submit(prepare, job)) for job in jobs)
        for current, _next in itertools.pairwise(itertools.chain(submitted, [None])):
            assert current is not None
            yield current
