"""`hf:` in another environment, for checkpoints that need another release of transformers."""

from typing import Any, Self

from pydantic import model_validator

from drivetrust._models.bridge._child import Program
from drivetrust._models.bridge._remote import RemoteAnswerer
from drivetrust._models.bridge._spec import CHILD_FOLDER, BridgeableSpec
from drivetrust._models.hf import HfSpec

_CARRIED = {"processor", "trust_remote_code", "temperature", "top_p", "answers"}
_ALLOWED = {*_CARRIED, *BridgeableSpec.model_fields, "revision", "dtype", "device"}
_NEEDS = dict.fromkeys(["torch", "transformers"], "install the release that the model needs")


class BridgedHfSpec(HfSpec, BridgeableSpec):
    """It answers one request at a time through `generate`, which every release has."""

    @model_validator(mode="after")
    def _only_what_is_carried(self) -> Self:
        if stray := self.model_dump(exclude_defaults=True).keys() - _ALLOWED:
            raise ValueError(f"`{min(stray)}` does not work with `interpreter`; remove one.")
        return self

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"generate", "candidates"})

    def identity(self) -> dict[str, Any]:
        found = self.installed(["transformers"])
        return {**super().identity(), **{name: one.version for name, one in found.items()}}

    def problems(self) -> list[str]:
        return super().problems() + self.interpreter_problems(_NEEDS)

    def load(self) -> RemoteAnswerer:
        arguments = {
            **self.model_dump(include=_CARRIED),
            "source": self.target,
            "revision": self.weights().get("revision"),
            "device": self.chosen_device(),
            "dtype": self.chosen_dtype(),
        }
        return RemoteAnswerer(self.start(Program(CHILD_FOLDER / "_hf.py", "Answerer", arguments)))
