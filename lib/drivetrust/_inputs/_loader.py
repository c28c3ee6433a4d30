"""Imports a user's file, with its neighbours and its package, and logs what that reads."""

from __future__ import annotations

import ast
import importlib.util
import sys
import types
from functools import partial
from pathlib import Path
from typing import Any

from . import _audit as audit

known_stamps: dict[Path, object] = {}
"""Of files that an imported module may have read unseen."""


def forget_imports(*, only_if_outdated: bool = False) -> None:
    """Have the modules that were imported while recording run again at their next import."""
    if only_if_outdated and not (
        any(log.is_outdated() for log in list(audit.imports.values()))
        or any(audit.stamp(file) != was for file, was in known_stamps.items())
    ):
        return
    for name, module in sys.modules.copy().items():
        if audit.file_of(module) in audit.imports:
            forget(name)
    audit.imports.clear()
    known_stamps.clear()
    importlib.invalidate_caches()


def forget(name: str) -> None:
    module = sys.modules.pop(name)
    package, _, attribute = name.rpartition(".")
    # `from package import module` looks there first.
    if getattr(sys.modules.get(package), "__dict__", {}).get(attribute) is module:
        delattr(sys.modules[package], attribute)


def run_file(path: Path, module: types.ModuleType) -> None:
    """Run a file in `module`. Its folders must be on `sys.path`; see `search_path`."""
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    log = audit.imports[str(path)] = audit.Log()
    module.__package__ = _package_name(path, module.__name__)
    with audit.recording(log):
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))


def search_path(path: Path) -> list[Path]:
    """The folders from which a file imports: its own, and the one that holds its package."""
    package = package_folder(path)
    return [path.parent, package.parent] if package else [path.parent]


def package_folder(path: Path) -> Path | None:
    """The top of the package that a file lies in, going by `__init__.py` and its imports."""
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError):
        return None  # Running it will say what is wrong.
    froms = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in froms if node.module and not node.level]
    prefixes = {name.partition(".")[0] for name in names if "." in name}
    prefixes.update(node.module for node in froms if node.module and not node.level)
    depth = max([0, *(node.level for node in froms)])
    top = None
    for level, folder in enumerate(path.parents, 1):
        has_no_gap = level == 1 or top == path.parents[level - 2]
        is_named = level == 1 and folder.name in prefixes
        if level <= depth or is_named or (has_no_gap and (folder / "__init__.py").is_file()):
            top = folder
    return top


def _package_name(path: Path, module: str) -> str:
    top = package_folder(path)
    if top is None:
        return ""
    name = top.name
    try:
        spec = importlib.util.find_spec(name) if name.isidentifier() else None
    except ValueError:
        spec = None
    if str(top) not in ((spec and spec.submodule_search_locations) or ()):
        # Its name is none, or is an installed package's too.
        name = alias(module)
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(top)]
    return ".".join([name, *path.parent.relative_to(top).parts])


def alias(module: str) -> str:
    return module.replace(".", "_") + "_package"


def reset_of(planner: Any) -> Any:
    """The `reset` of a planner, or of the object whose method it is; None if it has none."""
    planner = planner.func if isinstance(planner, partial) else planner
    found = (getattr(one, "reset", None) for one in (planner, getattr(planner, "__self__", None)))
    return next(filter(callable, found), None)
