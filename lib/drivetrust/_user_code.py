"""Functions that users name as `python:FILE.py:NAME`."""

import importlib
import inspect
import re
import sys
import types
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from drivetrust._condition_names import LEVEL, level_of, part_names
from drivetrust._errors import USERS_MODULE, UserError, describe_error
from drivetrust._fingerprint import local_sources
from drivetrust._hashing import digest
from drivetrust._imaging import Condition, as_condition, combined, gradual
from drivetrust._inputs import audit, loader
from drivetrust._schema import resolve_path, suggestion

# A path may hold a +, so a function's entry is read to its end before the next part is sought.
_OWN_CONDITION = re.compile(
    rf"(python:.+?\.py:\w+)(?:\(({LEVEL})\)(?:_over_({LEVEL})s)?)?\s*(?:\+(.+))?"
)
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


def imported_condition(entry: Any, base: Path) -> Condition:
    """A condition as a params file writes it, such as `python:FILE.py:NAME(0.4)+low_light_3`."""
    if not isinstance(entry, str) or "python:" not in entry:
        return as_condition(entry)
    if not entry.startswith("python:"):
        first = part_names(entry)[0]
        rest = entry.removeprefix(first).lstrip("+ ")
        return combined(first, imported_condition(rest, base))
    if not (written := _OWN_CONDITION.fullmatch(entry)):
        raise UserError(
            f"{entry!r} names no function; write it as python:FILE.py:NAME, or with a severity as "
            "python:FILE.py:NAME(0.4)."
        )
    reference, level, seconds, rest = written.groups()
    function = imported(reference, base)
    if level and not takes_severity(function):
        raise UserError(f"{reference} takes no severity; define it as f(image, rng, severity).")
    own = as_condition(partial(function, severity=level_of(level)) if level else function)
    own = gradual(own, float(seconds)) if seconds else own
    return combined(own, imported_condition(rest.strip(), base)) if rest else own


def takes_severity(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind_partial(severity=0)
    except (TypeError, ValueError):
        return False
    return True


def unimportable_modules() -> list[types.ModuleType]:
    """The users' files and packages that go by names which we made up."""
    loaded = sys.modules.copy()
    names = [name for name, module in loaded.items() if audit.file_of(module) in audit.imports]
    made_up = [name for name in names if USERS_MODULE in vars(loaded[name])]
    return [loaded[name] for name in [*made_up, *map(loader.alias, made_up)] if name in loaded]


def _forget_neighbours(path: Path, sources: Iterable[str]) -> None:
    """So that the modules beside a file are read afresh, and not those of another folder."""
    names = {source.partition("/")[0].removesuffix(".py") for source in sources}
    if package := loader.package_folder(path):
        names.add(package.name)
    near = loader.search_path(path)
    folders = {*near, *_folders}
    for name, module in list(sys.modules.items()):
        top, file = name.partition(".")[0], audit.file_of(module)
        # One that it imports by a computed name is not among its sources.
        is_namesake = (
            file in audit.imports
            and not Path(file).is_relative_to(path.parent)
            and any((path.parent / each).exists() for each in (f"{top}.py", f"{top}/__init__.py"))
        )
        is_near = top in names and any(map(Path(file).is_relative_to, folders))
        if is_namesake or (is_near and audit.is_users(file)):
            loader.forget(name)
    _folders.extend(folder for folder in near if str(folder) not in sys.path)
    # Behind the installed packages, and ahead of the users' other folders.
    ours = [str(known) for known in sorted(_folders, key=lambda known: known not in near)]
    sys.path[:] = [entry for entry in sys.path if entry not in ours] + ours
    importlib.invalidate_caches()


def _import_file(path: Path) -> types.ModuleType:
    # Named by content and compiled afresh, so that an edit takes effect in a running kernel.
    loader.forget_imports(only_if_outdated=True)
    sources = local_sources(path)
    name = f"{path.stem}_{digest(str(path), sources)[:8]}"
    if name in sys.modules:
        return sys.modules[name]
    _forget_neighbours(path, sources)
    module = types.ModuleType(name)
    setattr(module, USERS_MODULE, True)
    try:
        loader.run_file(path, module)
    except SystemExit as error:
        del sys.modules[name]
        raise UserError(
            f"{path} exits when it is imported ({describe_error(error)}); put its script under "
            '`if __name__ == "__main__":`.'
        ) from None
    except Exception as error:
        del sys.modules[name]
        raise UserError(f"{path} cannot be imported ({describe_error(error)}); mend it.") from error
    return module
