"""A user's function, imported in the other environment."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
import types
from pathlib import Path
from typing import Any

# The two modules that suit any Python, without their package's `__init__.py`.
_inputs = sys.modules["_inputs_of_the_model"] = types.ModuleType("_inputs_of_the_model")
_inputs.__path__ = [str(Path(__file__).parents[3] / "_inputs")]
audit = importlib.import_module("._audit", _inputs.__name__)
loader = importlib.import_module("._loader", _inputs.__name__)


class Function:
    def __init__(self, file: str, name: str, arguments: dict[str, Any]) -> None:
        path = Path(file)
        sys.path.extend(map(str, loader.search_path(path)))
        module = types.ModuleType("_users_model")
        loader.run_file(path, module)
        if not callable(getattr(module, name, None)):
            raise LookupError(f"{path.name} has no function {name!r}; define it there.")
        named: Any = getattr(module, name)
        self._log = audit.Log()
        self._log.events.update(audit.imports[str(path)].events)
        self.take_events = self._log.take
        with audit.recording_a_call(self._log):
            if inspect.isclass(named):
                self._function: Any = named(**arguments)
            else:
                self._function = functools.partial(named, **arguments)

    def has_reset(self) -> bool:
        return bool(loader.reset_of(self._function))

    def reset(self) -> None:
        with audit.recording_a_call(self._log):
            loader.reset_of(self._function)()

    def call(self, *arguments: object, **keywords: object) -> Any:
        with audit.recording_a_call(self._log):
            return self._function(*arguments, **keywords)

    def parameters(self) -> list[tuple[str, int]]:
        found = inspect.signature(self._function).parameters.values()
        return [(parameter.name, int(parameter.kind)) for parameter in found]
