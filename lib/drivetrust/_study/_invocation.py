"""What `drivetrust run` or `evaluate` tells the notebooks that it executes."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from pathlib import Path

_VARIABLE = "DRIVETRUST_INVOCATION"
_in_this_process: ContextVar["Invocation | None"] = ContextVar("invocation", default=None)


@dataclass(frozen=True)
class Invocation:
    """One `drivetrust run` or `evaluate`. A study that runs by itself has an empty one."""

    id: str | None = None
    folders: dict[str, str] = field(default_factory=dict)
    """The run folder of each of its notebooks."""
    command: str | None = None
    """Lines of shell that repeat it."""
    told: list[str] = field(default_factory=list)
    """What the terminal has said already."""
    scratch: str | None = None
    """In a dry run, the folder that holds a stand-in for each run folder."""

    @classmethod
    def current(cls) -> "Invocation":
        return _in_this_process.get() or cls(**json.loads(os.environ.get(_VARIABLE, "{}")))

    @contextmanager
    def in_this_process(self) -> Iterator[None]:
        token = _in_this_process.set(self)
        try:
            yield
        finally:
            _in_this_process.reset(token)

    def writing_into(self, folder: Path) -> set[str]:
        return {name for name, own in self.folders.items() if Path(own) == folder}

    def environment(self) -> dict[str, str]:
        return {_VARIABLE: json.dumps(asdict(self))}
