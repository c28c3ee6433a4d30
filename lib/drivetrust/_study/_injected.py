"""The values that a notebook's parameters cell and papermill gave."""

import ast
import itertools
from collections.abc import Collection, Mapping
from typing import Any

import psutil


def given_values(namespace: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Those of `names` that are not None, and all that papermill injected, known or not."""
    given = {name: namespace[name] for name in names if namespace.get(name) is not None}
    injected = _injected_names(namespace.get("In", ()))
    typed = _typed_on_command_line() if injected else {}
    for name in injected:
        value = namespace.get(name)
        # `papermill -p` turns 0042 into 42 before the notebook sees it.
        lost_digits = type(value) in (int, float) and _is_spelling_of(typed.get(name), value)
        given[name] = typed[name] if lost_digits else value
    return given


def _injected_names(cells: Collection[str]) -> list[str]:
    sources = [cell for cell in cells if cell.startswith("# Parameters\n")]
    statements = ast.parse(sources[-1]).body if sources else []
    return [
        target.id
        for statement in statements
        if isinstance(statement, ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Name)
    ]


def _typed_on_command_line() -> dict[str, str]:
    try:
        commands = [parent.cmdline() for parent in psutil.Process().parents()[:2]]
    except psutil.Error:
        return {}
    words = list(itertools.chain(*commands))
    triples = zip(words, words[1:], words[2:], strict=False)
    return {name: text for flag, name, text in triples if flag in ("-p", "--parameters")}


def _is_spelling_of(text: str | None, number: object) -> bool:
    try:
        return text is not None and float(text) == number
    except ValueError:
        return False
