"""Functions that users name as `python:FILE.py:NAME`."""

import importlib
import sys
import types
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from drivetrust._errors import USERS_MODULE, UserError, describe_error
from drivetrust._fingerprint import local_sources
from drivetrust._hashing import digest
from drivetrust._schema import resolve_path, suggestion

imported_files: set[str] = set()
"""The names in `sys.modules` of the users' files imported so far."""
_folders: list[Path] = []


def locate_function(reference: str, base: Path) -> tuple[Path, str]:
    """The file and the name in `python:FILE.py:NAME`."""
    file, _, name = reference.removeprefix("python:").rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise UserError(f"{reference!r} names no function; write it as python:FILE.py:NAME.")
    path = resolve_path(file, base)
    if not path.is_file():
        raise UserError(f"{path} does not exist; paths are relative to the params file.")
    return path, name


def import_function(path: Path, name: str) -> Callable[..., Any]:
    module = _import_file(path)
    function = getattr(module, name, None)
    if not callable(function):
        functions = [key for key, value in vars(module).items() if callable(value)]
        remedy = suggestion(name, functions) if functions else "define it there."
        raise UserError(f"{path} has no function {name!r}; {remedy}")
    return function


def imported(entry: Any, base: Path) -> Any:
    """The function, if `entry` names one as `python:FILE.py:NAME`; otherwise `entry` itself."""
    is_named = isinstance(entry, str) and entry.startswith("python:")
    return import_function(*locate_function(entry, base)) if is_named else entry


def _forget_neighbours(folder: Path, sources: Iterable[str]) -> None:
    """So that the modules beside a file are read afresh, and not those of another folder."""
    names = {source.partition("/")[0].removesuffix(".py") for source in sources}
    folders = {folder, *_folders}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in names:
            file = Path(getattr(module, "__file__", None) or "")
            if any(map(file.is_relative_to, folders)) and "site-packages" not in file.parts:
                del sys.modules[name]
    if str(folder) not in sys.path:
        _folders.append(folder)
    # Behind the installed packages, and ahead of the users' other folders.
    ours = [str(known) for known in sorted(_folders, key=lambda known: known != folder)]
    sys.path[:] = [entry for entry in sys.path if entry not in ours] + ours
    importlib.invalidate_caches()


def _import_file(path: Path) -> types.ModuleType:
    # Named by content and compiled afresh, so that an edit takes effect in a running kernel.
    sources = local_sources(path)
    name = f"{path.stem}_{digest(str(path), sources)[:8]}"
    if name in sys.modules:
        return sys.modules[name]
    _forget_neighbours(path.parent, sources)
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    setattr(module, USERS_MODULE, True)
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except SystemExit as error:
        del sys.modules[name]
        raise UserError(
            f"{path} exits when it is imported ({describe_error(error)}); put its script under "
            '`if __name__ == "__main__":`.'
        ) from None
    except Exception as error:
        del sys.modules[name]
        raise UserError(f"{path} cannot be imported ({describe_error(error)}); mend it.") from error
    imported_files.add(name)
    return module
