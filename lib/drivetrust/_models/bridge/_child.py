"""An object that lives in another interpreter, and is built anew when its process is lost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from drivetrust._errors import UserError
from drivetrust._models._jobs import StopRunError
from drivetrust._models.bridge._process import ChildLostError, Process

# After these, every later call in the same process fails too.
_POISONS = ("CUDA error", "CUBLAS_STATUS", "CUDNN_STATUS")


@dataclass(frozen=True)
class Program:
    """The child imports `file`, and serves the methods of `factory(**arguments)`."""

    file: Path
    factory: str
    arguments: Mapping[str, object] = field(default_factory=dict)
    paths: Sequence[Path] = ()
    """Put first on its `sys.path`."""


class Child:
    def __init__(
        self, interpreter: Path, program: Program, label: str, timeout: float, load_timeout: float
    ) -> None:
        self.notes: list[str] = []
        """The served object's own `notes`."""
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
        if "error" in reply:
            if any(poison in reply["error"] for poison in _POISONS):
                self._process.kill()
            raise UserError(reply["error"])
        self.notes = reply["notes"]
        return reply["result"]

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
                return process
            process.kill()
            problem = " ".join(reply["error"].split())
        raise StopRunError(f"{self._label} cannot be loaded by {self._interpreter}: {problem}")
