"""The keys that let a model run in another environment, and checks of what is installed there."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import PositiveFloat, ValidationInfo, field_validator, model_validator

from drivetrust._errors import UserError, describe_error
from drivetrust._models._jobs import ModelSpec, TrainedSpec
from drivetrust._models.bridge._process import child_environment
from drivetrust._models.bridge._remote import Child, Program, RemoteAnswerer
from drivetrust._models.hf import HfSpec
from drivetrust._schema import base_folder, resolve_path

CHILD_FOLDER = Path(__file__).with_name("child")
_BRIDGE_NEEDS = {"numpy": "install numpy there", "PIL": "install pillow there"}
_PYTHON_IN_FOLDER = ("bin/python", "Scripts/python.exe", "python.exe")
_SECONDS_TO_ANSWER = 120


@dataclass(frozen=True)
class Installed:
    place: str
    version: str
    """Empty unless a distribution has the module's name."""


class BridgeableSpec(ModelSpec):
    """A model that can run in a child process, under another Python."""

    interpreter: Path | None = None
    """The Python of the model's own environment, or that environment's folder."""
    timeout: PositiveFloat = 600
    """Seconds after which a call in that environment counts as hung."""
    load_timeout: PositiveFloat = 7200
    """The same for loading, which may include a download."""

    @field_validator("interpreter")
    @classmethod
    def _find_interpreter(cls, given: Path | None, info: ValidationInfo) -> Path | None:
        if given is None:
            return None
        # The last link is not followed: a virtual environment's Python links to the system's.
        given = Path(str(given).replace("\\", "/"))
        path = resolve_path(given.parent, base_folder(info)) / given.name
        if path.is_dir():
            return next(filter(Path.is_file, (path / name for name in _PYTHON_IN_FOLDER)), path)
        command = not path.exists() and len(given.parts) == 1 and shutil.which(given)
        return Path(command) if command else path

    @property
    def python(self) -> Path:
        return self.interpreter or Path(sys.executable)

    def start(self, program: Program) -> Child:
        return Child(self.python, program, self.label, self.timeout, self.load_timeout)

    def installed(self, modules: Iterable[str], paths: Sequence[Path] = ()) -> dict[str, Installed]:
        """Which of these top-level modules the interpreter has, found without importing them."""
        remedy = "set `interpreter` to the Python of the model's own environment."
        if not self.python.is_file():
            state = "holds no Python" if self.python.is_dir() else "does not exist"
            raise UserError(f"{self.label}: the interpreter {self.python} {state}; {remedy}")
        question = json.dumps([list(modules), [str(path) for path in paths]])
        try:
            output = subprocess.run(
                [self.python, CHILD_FOLDER / "_installed.py", question],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS_TO_ANSWER,
                env=child_environment(self.python),
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise UserError(
                f"{self.label}: {self.python} cannot be run ({describe_error(error)}); {remedy}"
            ) from None
        answer = output.stdout.partition(b"\nfound ")[2].partition(b"\n")[0]
        if not answer or (found := json.loads(answer))["python"] < [3, 8]:
            raise UserError(f"{self.label}: {self.python} is not Python 3.8 or later; {remedy}")
        return {name: Installed(**facts) for name, facts in found["modules"].items()}

    def interpreter_problems(
        self, needs: Mapping[str, str] | None = None, paths: Sequence[Path] = ()
    ) -> list[str]:
        """`needs` gives the remedy for each module that the model imports."""
        needs = {**_BRIDGE_NEEDS, **(needs or {})}
        try:
            found = self.installed(needs, paths)
        except UserError as error:
            return [str(error)]
        lacking: dict[str, list[str]] = {}
        for module in needs.keys() - found.keys():
            lacking.setdefault(needs[module], []).append(module)
        return sorted(
            f"{self.label}: {self.python} lacks {', '.join(sorted(modules))}; {remedy}."
            for remedy, modules in lacking.items()
        )


_HF_PASSED_ON = {
    *("processor", "trust_remote_code", "temperature", "top_p", "answers"),
    "chat_template_kwargs",
}
_HF_ALLOWED = {
    *(*_HF_PASSED_ON, *BridgeableSpec.model_fields, *TrainedSpec.model_fields),
    *("revision", "dtype", "device"),
}
_HF_NEEDS = dict.fromkeys(["torch", "transformers"], "install the release that the model needs")


class BridgedHfSpec(HfSpec, BridgeableSpec):
    """`hf:` with `interpreter`, for checkpoints that need another release of transformers.

    It answers one request at a time through `generate`, which every release has.
    """

    @model_validator(mode="after")
    def _only_supported_keys(self) -> Self:
        if unsupported := self.model_dump(exclude_defaults=True).keys() - _HF_ALLOWED:
            raise ValueError(f"`{min(unsupported)}` does not work with `interpreter`; remove one.")
        return self

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset({"generate", "candidates"})

    def identity(self) -> dict[str, Any]:
        found = self.installed(["transformers"])
        # Release 0.1.0 cached choices by likelihood that it had read without this opening.
        opening = {"opening": "Answer:"} if self.answers == "likelihood" else {}
        versions = {name: one.version for name, one in found.items()}
        return {**super().identity(), **versions, **opening}

    def problems(self) -> list[str]:
        return super().problems() + self.interpreter_problems(_HF_NEEDS)

    def load(self) -> RemoteAnswerer:
        arguments = {
            **self.model_dump(include=_HF_PASSED_ON),
            "source": self.target,
            "revision": self.weights().get("revision"),
            "device": self.chosen_device(),
            "dtype": self.chosen_dtype(),
        }
        return RemoteAnswerer(self.start(Program(CHILD_FOLDER / "_hf.py", "Answerer", arguments)))
