"""Stand-ins for functions in cache keys."""

import ast
import csv
import dataclasses
import dis
import functools
import hashlib
import inspect
import json
import lzma
import re
import sys
import sysconfig
import types
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePath

import numpy as np

from drivetrust import _revisions
from drivetrust._hashing import digest, file_checksum
from drivetrust._inputs import Inputs, corruptions

_DEEPEST = 40
_INSTALLED = (Path(sysconfig.get_path("stdlib")), Path(__file__).parent)


class _OpaqueError(Exception):
    """Something that decides a function's result cannot be written down."""


def fingerprint(function: Callable[..., object], version: object = None) -> str | None:
    """What stands for a corruption in cache keys: its source, and which inputs it has now."""
    source = fingerprint_source(function, version)
    if source is None:
        return None
    inputs = Inputs(source, function=function, arguments=getattr(function, "keywords", None))
    key = source if inputs.is_first else digest(source, inputs.tag)
    corruptions[key] = inputs
    return key


def fingerprint_source(function: Callable[..., object], version: object = None) -> str | None:
    """A digest of a callable's source, arguments and `version`; None if it has no faithful one.

    It follows the constants and the helpers that the function uses, as far as installed packages.
    State that cannot be written down, such as a loaded network, is vouched for by a `version`.
    """
    version = getattr(function, "version", version)
    try:
        return digest(_Walk(vouched=version is not None).describe(function, 0), str(version))
    except _OpaqueError:
        return None


def fingerprint_file(
    sources: Mapping[str, str], name: str, arguments: Mapping[str, object]
) -> str | None:
    """The same for a function in a file, found without running it, as that may load weights.

    `sources` are the file's `local_sources`.
    """
    try:
        return digest(sources, name, _Walk(vouched=False).describe(arguments, 1))
    except _OpaqueError:
        return None


def local_sources(path: Path) -> dict[str, str]:
    """The checksums of a file and of the modules beside it that it imports, by relative name."""
    return _local_sources(path, {}, path.parent)


def _local_sources(path: Path, found: dict[str, str], root: Path) -> dict[str, str]:
    name = path.relative_to(root).as_posix()
    if name in found:
        return found
    found[name] = file_checksum(path)
    for module in _imported_names(path):
        for file in [root / f"{module}.py", *sorted((root / module).rglob("*.py"))]:
            if file.is_file():
                _local_sources(file, found, root)
    return found


def _imported_names(path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return  # Importing it will say what is wrong.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


class _Walk:
    def __init__(self, vouched: bool) -> None:
        self.vouched = vouched
        self.seen: set[object] = set()

    def describe(self, value: object, depth: int) -> object:
        def each(*values: object) -> list[object]:
            return [self.describe(part, depth + 1) for part in values]

        if depth > _DEEPEST:
            return self.opaque(value)
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, bytes | PurePath | np.generic | range | re.Pattern):
            return repr(getattr(value, "pattern", value))
        if isinstance(value, np.ndarray) and value.dtype != object:
            return [value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).hexdigest()]
        if isinstance(value, list | tuple):
            return each(*value)
        if isinstance(value, set | frozenset):
            return sorted(map(digest, each(*value)))
        if isinstance(value, Mapping):
            return each(*value.items())
        if isinstance(value, functools.partial):
            return each(value.func, value.args, value.keywords)
        if isinstance(value, types.MethodType):
            return each(value.__func__, value.__self__)
        if isinstance(value, types.ModuleType):
            file = _users_file(value)
            return local_sources(file) if file else _as_released(value.__name__)
        if isinstance(value, types.FunctionType):
            return self.function(value, depth)
        if inspect.isroutine(value) or isinstance(value, type | np.ufunc):
            wrapped = getattr(value, "__wrapped__", None)
            return each(wrapped) if wrapped else _qualified(value)
        if (depth == 0 or dataclasses.is_dataclass(value)) and hasattr(value, "__dict__"):
            return each(type(value), _members(type(value)), vars(value))
        return self.opaque(value)

    def function(self, function: types.FunctionType, depth: int) -> object:
        if function in self.seen:
            return _qualified(function)
        self.seen.add(function)
        if _qualified(function) == "drivetrust.imaging._conditions.corrupt":
            return [*_released_corrupt()[depth], *sorted(_revisions.CORRUPTIONS.items())]
        try:
            source: object = inspect.getsource(function)
        except OSError:
            source = _compiled(function.__code__)
        used = {
            name: function.__globals__[name]
            for name in _names(function.__code__)
            if name in function.__globals__
        }
        for name, value in used.items():
            module = inspect.getmodule(value)
            is_near = module is inspect.getmodule(function) or _users_file(module)
            if inspect.isroutine(value) and not is_near:
                used[name] = _qualified(value)
            elif isinstance(value, type) and is_near:
                used[name] = _members(value)
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        state = (function.__defaults__, function.__kwdefaults__, closure, used)
        # Two lambdas on one line share their source, but not their position in it.
        position = list(function.__code__.co_positions())[-1][2:]
        return [source, position, self.describe(state, depth + 1)]

    def opaque(self, value: object) -> str:
        if not self.vouched:
            raise _OpaqueError
        return _qualified(type(value))


def _qualified(value: object) -> str:
    name = getattr(value, "__name__", "")
    for public_module, released_module in _released_modules().get(name, ()):
        if getattr(sys.modules.get(public_module), name, None) is value:
            return f"{released_module}.{name}"
    return f"{_as_released(getattr(value, '__module__', ''))}.{name}"


@functools.cache
def _released_modules() -> dict[str, list[tuple[str, str]]]:
    """By a public function's name: the module that offers it, and the one that first defined it.

    Keys hold the latter, so that moving a function does not discard its callers' replies.
    """
    modules = defaultdict(list)
    with Path(__file__).with_name("released_names.csv").open(encoding="ascii") as file:
        for row in csv.DictReader(file):
            public_module, _, name = row["name"].rpartition(".")
            modules[name].append((public_module, row["module"]))
    return dict(modules)


@functools.cache
def _released_corrupt() -> list[list[object]]:
    """What a walk made of `corrupt` in release 0.1.0, for each depth at which it may meet it.

    The keys of functions that hold `corrupt` as a value contain this description. It is frozen,
    so that they follow the corruptions' revisions and not the imaging package's source.
    """
    packed = Path(__file__).with_name("released_corrupt.json.xz").read_bytes()
    return json.loads(lzma.decompress(packed))


def _as_released(module: object) -> str:
    return str(module).replace("drivetrust._imaging", "drivetrust.imaging")


def _users_file(module: types.ModuleType | None) -> Path | None:
    """A module's source, unless it belongs to Python, to us or to an installed package."""
    file = Path(getattr(module, "__file__", None) or "")
    is_installed = {"site-packages", "dist-packages"} & set(file.parts) or any(
        map(file.is_relative_to, _INSTALLED)
    )
    return file if file.suffix == ".py" and not is_installed and file.is_file() else None


def _members(cls: type) -> dict[str, object]:
    """The methods and constants that somebody wrote, leaving out what `dataclass` generates."""
    members: dict[str, object] = {}
    fields = getattr(cls, "__dataclass_fields__", ())
    for base in reversed(cls.__mro__):
        if base.__module__ != cls.__module__ and not _users_file(inspect.getmodule(base)):
            continue
        for name, member in vars(base).items():
            member = getattr(member, "__func__", member)
            if inspect.isfunction(member):
                is_written = inspect.unwrap(member).__code__.co_filename != "<string>"
                if is_written and member.__module__ == base.__module__:
                    members[name] = member
            elif not (
                name.startswith(("__", "_abc")) or name in fields or hasattr(member, "__get__")
            ):
                members[name] = member
    return dict(sorted(members.items()))


def _compiled(code: types.CodeType) -> list[object]:
    """For a function typed at a prompt, which has no source to read."""
    constants = [_compiled(c) if isinstance(c, types.CodeType) else repr(c) for c in code.co_consts]
    return [code.co_code.hex(), code.co_names, constants]


def _names(code: types.CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)
