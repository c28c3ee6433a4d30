"""What `drivetrust run` tells the kernels that it starts."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

_VARIABLE = "DRIVETRUST_INVOCATION"


@dataclass(frozen=True)
class Invocation:
    """One `drivetrust run`. A study that runs by itself has one with nothing in it."""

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
    def current(cls) -> Self:
        return cls(**json.loads(os.environ.get(_VARIABLE, "{}")))

    def writing_into(self, folder: Path) -> set[str]:
        return {name for name, own in self.folders.items() if Path(own) == folder}

    def environment(self) -> dict[str, str]:
        return {_VARIABLE: json.dumps(asdict(self))}
