"""What a user's code mentions, from which to tell whether it can read files unseen."""

import dis
import functools
import re
import sys
import types
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from drivetrust._inputs._audit import stamp

# These open their files through Python. Any other package may do so in C, C++ or Rust.
_OPEN_IN_PYTHON = frozenset(
    {"drivetrust", "numpy", "scipy", "pandas", "PIL", "matplotlib", "sklearn", "joblib", "yaml"}
    | {"tqdm", "pydantic", "typing_extensions"}
    | sys.stdlib_module_names - {"dbm", "shelve"}
)
_FILES_IN_OPENCV = re.compile(r"im(read|write)|dnn|Video|FileStorage|Cascade|.*_?load$|.*_create$")
_IMPORTS_BY_NAME = frozenset({"import_module", "__import__"})
_WAYS_TO_READ = re.compile(
    r"open|load|read|file|txt|memmap|import|exec|run|system|connect|request", re.IGNORECASE
)


@dataclass
class Mentions:
    names: set[str] = field(default_factory=set)
    """Of globals and attributes."""
    strings: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    """Dotted names; `from a import b` gives `a` and `a.b`."""

    def add(self, other: Self) -> None:
        self.names |= other.names
        self.strings |= other.strings
        self.imports |= other.imports

    @property
    def modules(self) -> set[str]:
        """What it may import, also by a name that it holds as text."""
        by_name = self.strings if self.names & _IMPORTS_BY_NAME else ()
        return self.imports | {text.strip(".") for text in by_name}

    def packages_that_read_unseen(self, packages: set[str]) -> list[str]:
        is_harmless_opencv = not any(map(_FILES_IN_OPENCV.match, self.names))
        return sorted(packages - _OPEN_IN_PYTHON - ({"cv2"} if is_harmless_opencv else set()))

    def may_read(self, own_modules: set[str]) -> bool:
        """False only for code that has no evident way to read a file or another module."""
        imported = {name.partition(".")[0] for name in self.imports} - own_modules
        return bool(self.packages_that_read_unseen(imported)) or any(
            map(_WAYS_TO_READ.search, self.names)
        )


@functools.lru_cache(maxsize=4096)
def mentions(code: types.CodeType) -> Mentions:
    found, module = Mentions(set(code.co_names)), ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            module = instruction.argval
            found.imports.add(module)
        elif instruction.opname == "IMPORT_FROM":
            found.imports.add(f"{module}.{instruction.argval}".lstrip("."))
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            found.add(mentions(constant))
        for part in constant if isinstance(constant, tuple) else [constant]:
            if isinstance(part, str):
                found.strings.add(part)
    found.imports.discard("")
    return found


def mentions_in_file(path: Path) -> Mentions:
    return _mentions_in_file(path, stamp(path))


@functools.lru_cache(maxsize=4096)
def _mentions_in_file(path: Path, _stamp: object) -> Mentions:
    try:
        with warnings.catch_warnings(action="ignore"):
            return mentions(compile(path.read_bytes(), path, "exec", dont_inherit=True))
    except (OSError, SyntaxError, ValueError):
        return Mentions()
