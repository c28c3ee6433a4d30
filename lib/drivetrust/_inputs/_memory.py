"""What a function object runs and holds in this process, which the files on disk cannot tell.

A fingerprint reads source, and takes a module by its files. But a notebook may have imported the
module before an edit, or have changed its variables since.
"""

import argparse
import dataclasses
import enum
import functools
import hashlib
import inspect
import os
import sys
import types
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import PurePath

import numpy as np

from drivetrust._hashing import digest
from drivetrust._inputs import _audit as audit
from drivetrust._inputs._code import Mentions, mentions

_DEEPEST = 60
_NAMESPACES = (types.SimpleNamespace, argparse.Namespace)
# Modules of the standard library, by what their objects are to a reply.
_OF_PLAIN_VALUES = {"builtins", "collections", "datetime", "decimal", "fractions", "re", "typing"}
_WITHOUT_EFFECT = {"logging", "_thread"}


class Memory:
    def __init__(self, function: Callable[..., object]) -> None:
        self.mentions = Mentions()
        self.packages: set[str] = set()
        self.live_objects: set[str] = set()
        """The types of what it holds that cannot be written down."""
        self.uses_modules = False
        self.file: str | None = None
        """In which it is defined."""
        self._seen: dict[int, object] = {}
        self._namespaces: list[tuple[Mapping[str, object], set[str]]] = []
        described = [self._describe(function, 0, is_called=True)]
        while further := self._follow_names():
            described.append(further)
        self.digest = digest(described)

    def _follow_names(self) -> list[object]:
        """Of a module or a study's keys, only what the code names can matter."""
        further: list[object] = []
        for name in sorted(self.mentions.modules):
            module = sys.modules.get(name)
            # What was imported while recording is known by its files.
            if module and id(module) not in self._seen and not self._was_recorded(module):
                self._describe(module, 0)
        for namespace, followed in list(self._namespaces):
            named = namespace.keys() & (self.mentions.names | self.mentions.strings)
            for name in sorted(named - followed):
                followed.add(name)
                if not name.startswith("__"):
                    further.append([name, self._describe(namespace[name], 0)])
        return further

    @staticmethod
    def _was_recorded(module: types.ModuleType) -> bool:
        return audit.file_of(module) in audit.imports

    def _describe(self, value: object, depth: int, is_called: bool = False) -> object:
        try:
            return self._describe_by_type(value, depth, is_called)
        except Exception:  # Any object can be here, and looking at it runs its code.
            return self._live(value)

    def _describe_by_type(self, value: object, depth: int, is_called: bool) -> object:
        def each(*values: object) -> list[object]:
            return [self._describe(part, depth + 1) for part in values]

        if isinstance(value, str | PurePath):
            self.mentions.strings.add(str(value))
            return str(value)
        if value is None or isinstance(value, bool | int | float):
            return value
        if isinstance(value, bytes | bytearray):
            return hashlib.sha256(value).hexdigest()
        if isinstance(value, np.generic | np.dtype | enum.Enum):
            return repr(value)
        if isinstance(value, tuple | set | frozenset) and depth < _DEEPEST:
            return each(*value) if isinstance(value, tuple) else sorted(map(digest, each(*value)))
        if id(value) in self._seen or value is os.environ:
            return None
        self._seen[id(value)] = value
        if depth >= _DEEPEST or isinstance(value, np.memmap):
            return self._live(value)
        if isinstance(value, np.ndarray):
            content = value.tolist() if value.dtype == object else value.tobytes()
            return each(value.shape, value.dtype, content)
        if isinstance(value, list | deque):
            return each(*value)
        if isinstance(value, dict | types.MappingProxyType):
            return each(*value.items())
        if isinstance(value, functools.partial):
            return [self._describe(value.func, depth + 1), each(value.args, value.keywords)]
        if isinstance(value, types.MethodType):
            return each(value.__func__, value.__self__)
        if isinstance(value, staticmethod | classmethod):
            return each(value.__func__)
        if isinstance(value, property | functools.cached_property):
            return each(value.fget if isinstance(value, property) else value.func)
        if isinstance(value, types.ModuleType):
            self._module(value)
            return None
        if isinstance(value, types.FunctionType) and audit.is_users(value.__code__.co_filename):
            return [_instructions(value.__code__), *each(*self._held_by(value))]
        if isinstance(value, type):
            return each(*map(self._members, value.__mro__))
        if inspect.isroutine(value) or isinstance(value, np.ufunc):
            held = (getattr(value, name, None) for name in ("__wrapped__", "__self__"))
            return [self._routine(value), *each(*held)]
        is_record = dataclasses.is_dataclass(value) or isinstance(value, _NAMESPACES)
        if (is_called or is_record) and hasattr(value, "__dict__"):
            return each(type(value), vars(value))
        if hasattr(type(value), "model_fields"):
            self._namespaces.append((vars(value), set()))
            return None
        package = type(value).__module__.partition(".")[0]
        if package in _WITHOUT_EFFECT or type(value) is object:
            return None
        if package.lstrip("_") in _OF_PLAIN_VALUES and " at 0x" not in repr(value):
            return repr(value)
        params = getattr(value, "params", None) if package == "drivetrust" else None
        return [self._live(value), *each(type(value), params)]

    def _held_by(self, function: types.FunctionType) -> list[object]:
        found = mentions(function.__code__)
        self.mentions.add(found)
        self.file = self.file or function.__globals__.get("__file__")
        used = sorted(name for name in found.names if name in function.__globals__)
        return [
            function.__defaults__,
            function.__kwdefaults__,
            vars(function),
            [cell.cell_contents for cell in function.__closure__ or ()],
            [function.__globals__[name] for name in used if not name.startswith("__")],
        ]

    def _module(self, module: types.ModuleType) -> None:
        if self._note_package(module.__name__, module):
            self.uses_modules = True
            self._namespaces.append((vars(module), set()))

    def _members(self, cls: type) -> object:
        if not self._note_package(cls.__module__, sys.modules.get(cls.__module__)):
            return None
        return {
            name: member
            for name, member in vars(cls).items()
            if inspect.isfunction(member) or not name.startswith(("__", "_abc"))
        }

    def _routine(self, routine: object) -> object:
        own_name = getattr(routine, "__name__", "")
        # OpenCV's functions do not say where they come from.
        is_opencv = getattr(sys.modules.get("cv2"), own_name, None) is routine
        name = "cv2" if is_opencv else getattr(routine, "__module__", None) or "builtins"
        if hasattr(routine, "cache_info"):
            # It may have kept a file's content, and will then not open the file again.
            return self._live(routine, "cached result") if routine.cache_info().currsize else None
        self._note_package(name, sys.modules.get(name))
        return own_name

    def _note_package(self, name: str, module: object) -> bool:
        """Gives whether the module is the user's own instead."""
        package = name.partition(".")[0]
        file = audit.file_of(module) or audit.file_of(sys.modules.get(package))
        if package in sys.stdlib_module_names and not file:
            return False
        if audit.is_users(file):
            return True
        self.packages.add(package)
        return False

    def _live(self, value: object, kind: str = "") -> str:
        self.live_objects.add(kind or type(value).__name__)
        return kind or type(value).__name__


def _instructions(code: object) -> object:
    """Without line numbers, and in the same order in every process."""
    if isinstance(code, types.CodeType):
        return [code.co_code.hex(), code.co_names, [_instructions(c) for c in code.co_consts]]
    return sorted(map(repr, code)) if isinstance(code, frozenset) else repr(code)
