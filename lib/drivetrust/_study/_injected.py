"""What papermill was given, as seen from inside the kernel that it started."""

import ast
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import psutil

from drivetrust._study._notebooks import is_injected


def injected_values(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """All that papermill was given, whether or not it is a key."""
    given = {}
    injected = _injected_names(namespace.get("In", ()))
    typed = _typed_on_command_line() if injected else {}
    for name in injected:
        value = namespace.get(name)
        # `papermill -p` turns 0042 into 42 before the notebook sees it.
        lost_digits = type(value) in (int, float) and _is_spelling_of(typed.get(name), value)
        given[name] = typed[name] if lost_digits else value
    return given


def _injected_names(cells: Collection[str]) -> list[str]:
    sources = [cell for cell in cells if is_injected(cell)]
    statements = ast.parse(sources[-1]).body if sources else []
    return [
        target.id
        for statement in statements
        if isinstance(statement, ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Name)
    ]


def named_notebooks() -> list[Path]:
    """The notebooks on papermill's command line, which may lie in no working folder."""
    return [Path(word) for word in reversed(_command_line()) if word.endswith(".ipynb")]


def _command_line() -> list[str]:
    try:
        return [word for parent in psutil.Process().parents()[:2] for word in parent.cmdline()]
    except psutil.Error:
        return []


def _typed_on_command_line() -> dict[str, str]:
    words = _command_line()
    triples = zip(words, words[1:], words[2:], strict=False)
    return {name: text for flag, name, text in triples if flag in ("-p", "--parameters")}


def _is_spelling_of(text: str | None, number: object) -> bool:
    try:
        return text is not None and float(text) == number
    except ValueError:
        return False
