"""YAML without its guesses: `no`, `0042` and `1.10` stay text until a field's type is known."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from drivetrust._errors import UserError

_LARGEST_FILE = 4 * 2**20
_MOST_VALUES = 200_000


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, str):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]{0,17})",
    "float": r"-?(0|[1-9][0-9]*)\.(0|[0-9]*[1-9])|-?[0-9](\.[0-9]+)?e[-+]?[0-9]{1,2}",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def parse_yaml(text: str | bytes) -> Any:
    """Raises ValueError, with the line where there is one."""
    try:
        _refuse_expansion(yaml.compose(text, _Loader))
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        problem = error.problem or ""
        if "escape" in problem:
            problem = "a backslash between double quotes is an escape, so write a path with /"
        raise ValueError(f"{line}{problem}") from None
    except (yaml.YAMLError, RecursionError, AttributeError, KeyError, TypeError, IndexError):
        raise ValueError("it is not readable as YAML in UTF-8") from None


def _refuse_expansion(root: yaml.Node | None) -> None:
    # Aliases let a small file stand for an endless one, and merging them would already hang.
    pending, count = [root], 0
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.CollectionNode):
            is_list = isinstance(node, yaml.SequenceNode)
            children = node.value if is_list else [part for pair in node.value for part in pair]
            pending += children
            count += len(children)
        if count > _MOST_VALUES:
            raise ValueError(f"it holds more than {_MOST_VALUES} values")


def read_yaml(path: Path) -> dict[str, Any]:
    if path.is_dir() or path.suffix == ".ipynb":
        what = "a folder" if path.is_dir() else "a notebook"
        raise UserError(f"{path} is {what}; name a params file, such as params/own-data.yaml.")
    if not path.is_file():
        raise UserError(
            f"{path} does not exist; `drivetrust init DIR` writes params to start from."
        )
    if path.stat().st_size > _LARGEST_FILE:
        raise UserError(f"{path} is too large for a params file; name a YAML file.")
    try:
        values = parse_yaml(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path}: {error}; mend the YAML.") from None
    if not isinstance(values, dict):
        raise UserError(f"{path} holds no keys; write lines such as `models: [hf:NAME]`.")
    return values
