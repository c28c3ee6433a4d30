"""A user's function, imported in the other environment."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from pathlib import Path
from typing import Any


class Function:
    def __init__(self, file: str, name: str, arguments: dict[str, Any]) -> None:
        path = Path(file)
        sys.path.append(str(path.parent))
        module = sys.modules["_users_model"] = types.ModuleType("_users_model")
        module.__file__ = file
        exec(compile(path.read_bytes(), file, "exec", dont_inherit=True), vars(module))
        if not callable(getattr(module, name, None)):
            raise LookupError(f"{path.name} has no function {name!r}; define it there.")
        self.call = functools.partial(getattr(module, name), **arguments)

    def parameters(self) -> list[tuple[str, int]]:
        found = inspect.signature(self.call).parameters.values()
        return [(parameter.name, int(parameter.kind)) for parameter in found]
