"""Logs what a user's code opens, through Python's audit events (PEP 578).

A log is a set of events, each `(kind, subject, detail)`:

    read      a file         its stamp when it was opened, or None if it was missing
    wrote     a file
    listed    a folder
    unseen    how the code can get at what raises no event, as in "starts another program"
    module    a name         the events of importing this module of the user's; () if we did not
    package   a name         an installed package

The last two list all that the process has loaded, since a second import raises no event.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import sys
import sysconfig
import threading
import weakref
from pathlib import Path
from types import FrameType
from typing import Any, Iterable, Iterator  # noqa: UP035

_OURS = Path(__file__).parents[1]
_NOT_THE_USERS = (
    _OURS,
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    *(
        Path(prefix, folder)
        for prefix in (sys.prefix, sys.base_prefix, "/usr", "/usr/local")
        for folder in ("lib", "lib64", "share", "ssl")
    ),
    *map(Path, ("/etc", "/proc", "/sys", "/run/secrets", "/var/run")),
)
_SETTINGS_BYTES = 2**16
_WRITING = os.O_WRONLY | os.O_RDWR
_UNSEEN = {
    **dict.fromkeys(
        ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork"),
        "starts another program",
    ),
    "socket.connect": "connects to a server",
    "sqlite3.connect": "opens a database",
}
_EVENTS = {"open", "import", "ctypes.dlopen", "os.rename", "os.listdir", "os.scandir"}
_EVENTS.update(_UNSEEN)


class Log:
    def __init__(self, given: Iterable[str] = ()) -> None:
        self.events: dict[tuple[str, str, Any], None] = {}
        self.kept: dict[str, Any] = {}
        """Of a module: the stamps of the files that just one call has read, and may have kept."""
        self.given = {Path(name).name for name in given}
        """Of a function: the file names in its arguments, which concern no other function."""
        self.calls = self.modules_listed = 0
        self.first_calls: dict[str, int] = {}
        """By file, the number of the call that first read it."""

    def replay(self) -> tuple[tuple[str, str, Any], ...]:
        """A module's events, for a function that finds it imported already."""
        kept = [("read", file, was) for file, was in list(self.kept.items()) if stamp(file) == was]
        return (*self.events, *kept)

    def is_outdated(self) -> bool:
        read = {file: was for kind, file, was in list(self.events) if kind == "read"}
        return any(
            stamp(file) != was and ("wrote", file, None) not in self.events
            for file, was in {**self.kept, **read}.items()
        )

    def take(self) -> list[tuple[str, str, Any]]:
        """The events since the last call. Other threads may be adding more."""
        events = list(self.events)
        for event in events:
            del self.events[event]
        return events


logs: collections.defaultdict[str, Log] = collections.defaultdict(Log)
"""By a model's label or a corruption's fingerprint."""
imports: dict[str, Log] = {}
"""By the file of each module that was imported while recording."""
_recordings: list[tuple[Log, threading.Thread, set[threading.Thread]]] = []
"""Those in progress, each with its thread and the threads that are none of its business."""
_users_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


@contextlib.contextmanager
def recording(log: Log) -> Iterator[None]:
    """Log what this thread does, and the threads that the user's code has started."""
    _listen()
    strangers = {thread for thread in threading.enumerate() if thread not in _users_threads}
    entry = log, threading.current_thread(), strangers
    _recordings.append(entry)
    try:
        yield
    finally:
        _recordings.remove(entry)
        _users_threads.update(set(threading.enumerate()) - strangers)


@contextlib.contextmanager
def recording_a_call(log: Log) -> Iterator[None]:
    log.calls += 1
    try:
        with recording(log):
            yield
    finally:
        if log.modules_listed != len(sys.modules):
            log.modules_listed = len(sys.modules)
            log.events.update(dict.fromkeys(_loaded_modules()))


def stamp(path: str | Path) -> tuple[int, int, int] | None:
    """Changes whenever a file does; None if it is missing."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@functools.lru_cache(maxsize=2**14)
def is_users(file: str) -> bool:
    """Whether a file belongs neither to the system, to Python, to us nor to a package."""
    path = Path(file)
    return not (
        file.startswith("<frozen")
        or {"site-packages", "dist-packages"}.intersection(path.parts)
        or any(path.parts[: len(folder.parts)] == folder.parts for folder in _NOT_THE_USERS)
    )


def file_of(module: object) -> str:
    """Found without waking a lazy module."""
    try:
        file = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return ""
    return _absolute(file) if file and isinstance(file, str) else ""


def _loaded_modules() -> Iterator[tuple[str, str, Any]]:
    for name, module in sys.modules.copy().items():
        file = file_of(module)
        if file and is_users(file):
            yield "module", name, imports[file].replay() if file in imports else ()
        elif file:
            yield "package", name.partition(".")[0], None


@functools.lru_cache(maxsize=1)
def _listen() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not _recordings:
        return
    stack = list(_stack(sys._getframe().f_back))
    concerned = _logs_of_this_thread(stack)
    if not concerned:
        return
    by_import = bool(stack) and stack[0][0].startswith("<frozen importlib")
    if event == "open" and by_import:
        file = _users_path(arguments[0])
        if file.endswith(".pyc"):
            # Python trusts bytecode by the second and the size, and so can miss an edit.
            if Path(file).parent.name == "__pycache__" or sys.pycache_prefix:
                raise OSError("the source is read instead")
        elif file.endswith(".py"):
            imports.setdefault(file, Log()).events["read", file, stamp(file)] = None
        else:
            return
    elif (by_import and event != "import") or _is_housekeeping(stack):
        return
    events = dict.fromkeys(_events(event, arguments, stack))
    importing = [imports[file] for file, name in stack if name == "<module>" and file in imports]
    for each in (*concerned, *importing):
        each.events.update(events)
    for kind, file, was in () if importing or by_import else events:
        if kind == "read":
            _note_if_kept(concerned[-1], file, was, stack)


def _logs_of_this_thread(stack: list[tuple[str, str]]) -> list[Log]:
    thread, recordings = threading.current_thread(), list(_recordings)
    own = [log for log, owner, _ in recordings if owner is thread]
    # Our own threads decode the trials' images meanwhile.
    if own or any(file.startswith(f"{_OURS}{os.sep}") for file, _ in stack):
        return own[-1:]
    return [log for log, _, strangers in recordings if thread not in strangers]


def _note_if_kept(log: Log, file: str, was: object, stack: list[tuple[str, str]]) -> None:
    is_first = log.first_calls.setdefault(file, log.calls) == log.calls
    for module in (imports[caller] for caller, _ in stack if caller in imports):
        if is_first and Path(file).name not in log.given:
            module.kept[file] = was
        else:
            module.kept.pop(file, None)


def _events(
    event: str, arguments: tuple[Any, ...], stack: list[tuple[str, str]]
) -> Iterator[tuple[str, str, Any]]:
    if event in _UNSEEN:
        yield "unseen", _UNSEEN[event], None
        return
    subject = arguments[1] if event in ("os.rename", "import") else arguments[0]
    path = _users_path("." if subject is None and event.startswith("os.") else subject)
    if not path:
        return
    if event == "os.rename":
        yield "wrote", path, None
    elif event.startswith("os."):
        yield "listed", path, None
    elif event != "open":
        yield "unseen", "loads compiled code", None
        yield "read", path, stamp(path)
    else:
        flags, found = arguments[2], stamp(path)
        if flags & _WRITING:
            yield "wrote", path, None
        is_read = not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
        if is_read and (found is None or not _is_special(Path(path), found[0], stack)):
            yield "read", path, found


def _users_path(given: object) -> str:
    if not isinstance(given, (str, bytes, os.PathLike)):
        return ""
    path = _absolute(os.fsdecode(given))
    return path if is_users(path) else ""


def _absolute(file: str) -> str:
    # Links are not followed, so that pointing one elsewhere counts as a change.
    return file if file.startswith("<") else os.path.abspath(file)  # noqa: PTH100


def _is_special(path: Path, size: int, stack: list[tuple[str, str]]) -> bool:
    """A device or a folder, or the settings and credentials that a package keeps under `~`."""
    is_hidden_at_home = str(path).startswith(os.path.expanduser("~") + os.sep + ".")  # noqa: PTH111
    callers = (file for file, _ in stack if "site-packages" in file or is_users(file))
    is_settings = is_hidden_at_home and size < _SETTINGS_BYTES and not is_users(next(callers, ""))
    return is_settings or not path.is_file()


def _stack(frame: FrameType | None) -> Iterator[tuple[str, str]]:
    while frame:
        yield _absolute(frame.f_code.co_filename), frame.f_code.co_name
        frame = frame.f_back


def _is_housekeeping(stack: list[tuple[str, str]]) -> bool:
    """Whether a package is being imported or looked up, or a traceback printed."""
    for file, name in stack:
        if is_users(file) or file.startswith(f"{_OURS}{os.sep}"):
            return False
        if name == "<module>" or "linecache" in file or f"importlib{os.sep}metadata" in file:
            return True
    return False
