from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

from pydantic import Field

from drivetrust._data import split_options
from drivetrust._models._jobs import Batch, ModelSpec, Payload, one_by_one
from drivetrust._models._requests import Request


class ConstantSpec(ModelSpec):
    """Gives one answer whatever it is shown: what a score is worth without any skill."""

    yes_no: Literal["yes", "no"] = "yes"
    letter: str = Field("A", pattern="^[A-Z]$")

    @property
    def label(self) -> str:
        return self.name or "constant"

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"generate"})

    def identity(self) -> dict[str, Any]:
        return {"constant": [self.yes_no, self.letter]}

    def load(self) -> Self:
        return self

    def answer(self, requests: Sequence[Request], batch_size: int | None) -> Iterator[Batch]:
        return one_by_one(requests, self._reply)

    def _reply(self, request: Request) -> Payload:
        return {"text": self.letter if _is_choice(request) else self.yes_no.capitalize()}


def _is_choice(request: Request) -> bool:
    if request.candidates:
        return "yes" not in request.candidates
    # A follow-up quotes the options too, but ends in a question of its own.
    return not request.prompt.endswith("?") and bool(split_options(request.prompt).options)
