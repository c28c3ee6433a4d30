"""Executes a notebook's cells in this process, as papermill would in a kernel, showing nothing."""

import linecache
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from IPython.core.inputtransformer2 import TransformerManager

from drivetrust._errors import UserError
from drivetrust._study._notebooks import INJECTED, read_cells
from drivetrust.views import showing_nothing

# They set up a front end, and would change the caller's own session.
_IDLE_MAGICS = ("matplotlib", "config", "load_ext", "reload_ext", "autoreload")


def execute_cells(file: Path, parameters: Mapping[str, Any]) -> None:
    """`parameters` may be any objects. They beat the values of the parameters cell."""
    shell = _Shell(file, parameters)
    with showing_nothing():
        for source in _sources(file, parameters):
            shell.run_cell(source)


def _sources(file: Path, parameters: Mapping[str, Any]) -> Iterator[str]:
    injected = INJECTED + "".join(f"{key} = _given[{key!r}]\n" for key in parameters)
    cells = [(source, tags) for kind, source, tags in read_cells(file)[0] if kind == "code"]
    tagged = next((n for n, (_, tags) in enumerate(cells) if "parameters" in tags), None)
    if tagged is None:
        yield injected
    for number, (source, tags) in enumerate(cells):
        if "injected-parameters" not in tags:  # An executed copy holds those of its own run.
            yield source
        if number == tagged:
            yield injected


def _nothing(*_arguments: object, **_keywords: object) -> None:
    """Stands for `print` and `display`."""


class _Shell:
    """What a cell finds as `get_ipython()`."""

    def __init__(self, file: Path, given: Mapping[str, Any]) -> None:
        self._file = file
        self._history: list[str] = []
        self._namespace: dict[str, Any] = {
            "__name__": "__main__",
            "In": self._history,
            "_given": given,
            "get_ipython": lambda: self,
            "print": _nothing,
            "display": _nothing,
        }

    def run_cell(self, source: str) -> None:
        code = TransformerManager().transform_cell(source)
        self._history.append(code)
        # Tracebacks, and the fingerprints of functions that a cell defines, read it from there.
        name = f"{self._file.name}, cell {len(self._history)}"
        linecache.cache[name] = len(code), None, code.splitlines(keepends=True), name
        exec(compile(code, name, "exec"), self._namespace)

    def run_line_magic(self, name: str, line: str) -> None:
        if name == "time":
            self.run_cell(line)
        elif name not in _IDLE_MAGICS:
            self._refuse(f"%{name}")

    def run_cell_magic(self, name: str, _line: str, cell: str) -> None:
        if name != "time":
            self._refuse(f"%%{name}")
        self.run_cell(cell)

    def system(self, command: str) -> None:
        self._refuse(f"!{command}")

    getoutput = system

    def _refuse(self, what: str) -> NoReturn:
        raise UserError(
            f"`{what}` in {self._file.name} needs a kernel; write it in plain Python, or use "
            "`drivetrust run`."
        )
