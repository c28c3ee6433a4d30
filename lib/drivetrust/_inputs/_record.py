"""The record of what a function has read, which is checked before its replies are reused.

One source can have several records, as its weights change. Each has a tag, which is part of the
keys of its replies, and is a file of JSON lines in the cache, to which runs only append.
"""

import glob
import json
import os
import re
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

from drivetrust._errors import UserError, describe_error
from drivetrust._hashing import digest, file_checksum
from drivetrust._inputs._audit import is_users, stamp
from drivetrust._inputs._code import Mentions, mentions_in_file
from drivetrust._inputs._loader import forget_imports, known_stamps
from drivetrust._inputs._memory import Memory
from drivetrust._paths import cache_folder

Event = tuple[str, str, Any]

_WEIGHTS = re.compile(r"\.(safetensors|bin|pt|pth|ckpt|onnx|engine|gguf|h5|pb|tflite|npy|npz)$")
_MOST_WEIGHT_FILES = 200
# A tag is never made twice, so that replies whose record was deleted are not found again.
_SALT = uuid.uuid4().hex
_saved: Counter[str] = Counter()
"""By a function's key, how many new records this process has saved."""

_in_use: dict[Path, set[str]] = {}
"""The records that this process has used, with the states in which calls left their functions."""
corruptions: dict[str, "Inputs"] = {}
"""By the fingerprint of each of the users' corruptions."""


class InputsChangedError(UserError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} changed during the study, whose results would mix two versions; start it "
            "again. The replies so far are cached."
        )


class Inputs:
    """The record that fits the files as they are now, or else a new one.

    Args:
        key: A digest of the function's source, arguments and `version`.
        function: The function, if it is given as an object.
        sources: Otherwise the checksums of the files that `key` covers, the function's own first.
        arguments: Its keywords. A file that they name is an input.
    """

    def __init__(
        self,
        key: str,
        *,
        function: Callable[..., object] | None = None,
        sources: Mapping[Path, str] | None = None,
        arguments: object = None,
    ) -> None:
        forget_imports(only_if_outdated=True)
        self.files: dict[Path, str | None] = {}
        """Checksums, or None for a file that it looked for in vain."""
        self.unseen: list[str] = []
        """Why there may be further inputs, each as in "starts another program"."""
        self._function, self._sources = function, dict(sources or {})
        self._memory = None if function is None else Memory(function)
        self._state = self._memory.digest if self._memory else ""
        self._given = set(strings_in(arguments))
        file = self._memory.file if self._memory else next(iter(self._sources))
        self._folders = [Path(file).absolute().parent if file else Path.cwd(), Path.cwd()]
        self._own: set[Path] = set()
        self._written: set[Path] = set()
        self._listed: set[Path] = set()
        self._opened: dict[Path, object] = {}
        self._unsaved: dict[str, Any] = {}

        folder = cache_folder() / "inputs" / key
        records = sorted(folder.glob("*.jsonl"), key=lambda file: (file not in _in_use, file))
        found = next(filter(self._adopt, records), None)
        unique = digest(_SALT, key, self._state, str(self._folders), _saved[key])
        tag = f"{len(records)}-{unique[:12]}"
        self._file = found or folder / f"{tag}.jsonl"
        self.tag = self._file.stem
        self.is_first = self.tag.startswith("0-")
        """The first record also stands for the replies of release 0.1.0, which kept none."""
        self._is_new = not found
        if not found:
            self._start()

    @property
    def named_files(self) -> dict[str, str]:
        """The checksums, by names that stay the same when the function's folder is moved."""
        home = self._folders[0]
        return {
            (path.relative_to(home) if path.is_relative_to(home) else path).as_posix(): checksum
            for path, checksum in sorted(self.files.items())
            if checksum
        }

    def changed(self) -> list[Path]:
        known = {**self._sources, **self.files}
        return [path for path, checksum in known.items() if _checksum(path) != checksum]

    def require_unchanged(self) -> None:
        for path in self.changed():
            raise InputsChangedError(str(path))

    def assume_from_source(self) -> bool:
        """For replies that have no record: whether it may have read anything, and a guess what."""
        stems = {part.removesuffix(".py") for path in self._sources for part in path.parts}
        held = self._memory and (self._memory.uses_modules or self._memory.live_objects)
        if not (held or self._mentions().may_read(stems)):
            return False
        if self._is_new:
            while modules := self._guessed_modules() - {*self._sources, *self.files}:
                self._add_files(modules)
            self._add_files(self._guessed_files())
        return True

    def add(self, events: Iterable[Event], since: int, is_elsewhere: bool = False) -> None:
        """Take in what it did after the time `since`, in nanoseconds.

        Raises InputsChangedError if it may have read another version of a file than the record's.
        """
        events = list(events)
        loaded = [event for event in events if event[0] in ("module", "package")]
        reads = self._sort_out(events)
        # Modules that were loaded before can name further ones.
        while loaded and (further := self._sort_out(self._imported(loaded, reads)) - reads):
            reads |= further
        for _, file, opened in sorted(reads, key=str):
            if (path := Path(file)) not in self._opened or self._opened[path] != opened:
                self._add_read(path, opened, since, is_elsewhere)
                self._opened[path] = opened
        if self.unseen and loaded:
            for path in self._guessed_files():
                is_first_sight = path not in self._opened and (
                    self._is_new or path not in self.files
                )
                if is_first_sight and path.stat().st_ctime_ns >= since:
                    self._disown(path)  # It names the file in order to write it.
                else:
                    self._add_files([path])

    def check(self) -> None:
        """Raises InputsChangedError if a file has changed that it may be holding open or mapped."""
        for path, checksum in list(self.files.items()):
            if path.suffix != ".py" and "*" not in path.name and _checksum(path) != checksum:
                is_guess = self.unseen and path in {*self._guessed_files()} - {*self._given_files()}
                if path in self._opened or not is_guess:
                    raise InputsChangedError(str(path))
                self._disown(path)

    def save(self) -> None:
        """To be called before the replies that rest on the record are stored."""
        _in_use.setdefault(self._file, set())
        if not (self._unsaved or self._is_new):
            return
        line = {"state": self._state, "folders": list(map(str, self._folders)), **self._unsaved}
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._file.open("ab", buffering=0) as file:
                file.write(f"{json.dumps(line)}\n".encode())
        except OSError as error:
            raise UserError(
                f"The reply cache in {cache_folder()} cannot be used ({describe_error(error)}); "
                "free some space or set DRIVETRUST_CACHE to another folder, and run again."
            ) from error
        _saved[self._file.parent.name] += self._is_new
        self._unsaved, self._is_new = {}, False

    def settle(self) -> None:
        """What its own calls have done to a function, such as counting them, is no change."""
        if self._function is not None and self._file in _in_use:
            _in_use[self._file].add(Memory(self._function).digest)

    def _adopt(self, record: Path) -> bool:
        try:
            lines = [json.loads(line) for line in record.read_bytes().splitlines()]
        except (OSError, ValueError):
            return False
        if not lines or self._state not in {lines[0]["state"], *_in_use.get(record, ())}:
            return False
        own = {
            place
            for line in lines
            for name in line.get("own", ())
            for place in self._places(name, line)
        }
        files: dict[Path, str | None] = {}
        for line in lines:
            for name, checksum in line.get("files", {}).items():
                places = self._places(name, line)
                if not own.isdisjoint(places):
                    continue
                now = {place: _checksum(place) for place in places}
                if (set(now.values()) - {None} or {None}) != {checksum}:
                    return False
                files.update({place: checksum for place in places if now[place] == checksum})
        self.files, self._own = files, own
        self.unseen = list(dict.fromkeys(how for line in lines for how in line.get("unseen", ())))
        return True

    def _places(self, name: str, line: Mapping[str, Any]) -> set[Path]:
        """Where it may look now. A copied project has its own weights, and a moved one the same."""
        places = {Path(name)}
        for then, now in zip(line["folders"], self._folders, strict=True):
            if then != str(now) and PurePath(then).anchor == PurePath(name).anchor:
                places.add(_absolute(now, os.path.relpath(name, then)))
        return places

    def _start(self) -> None:
        self._add_files(self._given_files())
        if self._memory:
            for kind in sorted(self._memory.live_objects)[:1]:
                self._add_unseen(f"holds a live object ({kind})")
            self._add_packages(self._memory.packages, self._memory.mentions)

    def _sort_out(self, events: Iterable[Event]) -> set[Event]:
        """Take in all but the reads, which are returned."""
        reads = set()
        for event in events:
            kind, subject, _ = event
            if kind == "read":
                reads.add(event)
            elif kind == "unseen":
                self._add_unseen(subject)
            elif kind == "listed":
                self._listed.add(Path(subject))
            elif kind == "wrote" and not subject.endswith(".py"):
                path = Path(subject)
                self._written.add(path)
                if path in self.files:
                    self._disown(path, was_read=path not in {*self._given_files()})
        return reads

    def _imported(self, loaded: list[Event], reads: set[Event]) -> Iterator[Event]:
        """The events of importing those of the loaded modules that its code names."""
        mentioned = self._mentions(Path(file) for _, file, _ in reads)
        named = {name.partition(".")[0] for name in mentioned.modules}
        parts = {part for name in mentioned.modules for part in name.split(".")}
        self._add_packages({n for kind, n, _ in loaded if kind == "package"} & named, mentioned)
        for kind, name, events in loaded:
            # A relative import gives only the end of a name.
            if kind == "module" and name.rpartition(".")[2] in parts:
                yield from events
                if not (events or self._memory) and name in mentioned.modules:
                    yield "unseen", f"uses the module {name}, which was imported before it", None

    def _add_read(self, path: Path, opened: object, since: int, is_elsewhere: bool) -> None:
        if path in self._written or path in self._own:
            if path.exists():
                self._disown(path, was_read=True)
            return
        checksum, now = _checksum(path), stamp(path)
        known = {**self._sources, path: self.files[path]} if path in self.files else self._sources
        is_made_now = isinstance(opened, tuple) and opened[2] >= since and path.suffix != ".py"
        if now != opened and is_elsewhere:
            if path.name not in {source.name for source in self._sources}:
                self._add_unseen("reads files on another machine")
        elif is_made_now and self.unseen and (self._is_new or path not in known):
            self._disown(path)  # Compiled code or another program has written it for the function.
        elif now != opened or known.get(path, checksum) != checksum:
            raise InputsChangedError(str(path))
        else:
            self._add_files([path, *self._patterns(path)])

    def _patterns(self, path: Path) -> Iterator[Path]:
        """The files among which it chose this one, as when it takes the latest checkpoint."""
        for entry in (path, *path.parents):
            if entry.parent in self._listed:
                pattern = f"*{entry.suffix}" if entry.suffix else re.sub(r"\d.*", "*", entry.name)
                if "*" in pattern:
                    yield entry.with_name(pattern)

    def _add_files(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if not any(
                path in each for each in (self.files, self._sources, self._own, self._written)
            ):
                self.files[path] = _checksum(path)
                self._unsaved.setdefault("files", {})[str(path)] = self.files[path]
            if path in self.files:
                known_stamps.setdefault(path, stamp(path))

    def _add_packages(self, packages: set[str], mentioned: Mentions) -> None:
        for package in mentioned.packages_that_read_unseen(packages):
            self._add_unseen(f"uses {package}, which can read files unseen")

    def _add_unseen(self, how: str) -> None:
        if how not in self.unseen:
            self.unseen.append(how)
            self._unsaved.setdefault("unseen", []).append(how)

    def _disown(self, path: Path, was_read: bool = False) -> None:
        """A file that the function writes, such as a log, cannot be held against its replies."""
        if path not in self._own and (path in self.files or path.exists()):
            self.files.pop(path, None)
            known_stamps.pop(path, None)
            self._own.add(path)
            self._unsaved.setdefault("own", []).append(str(path))
        if was_read and not any(how.startswith("reads and writes") for how in self.unseen):
            self._add_unseen(f"reads and writes {path.name}")

    def _mentions(self, further: Iterable[Path] = ()) -> Mentions:
        mentioned = Mentions(strings=set(self._given))
        if self._memory:
            mentioned.add(self._memory.mentions)
        for path in {*self._sources, *self.files, *further}:
            if path.suffix == ".py":
                mentioned.add(mentions_in_file(path))
        return mentioned

    def _given_files(self) -> Iterator[Path]:
        return filter(os.path.isfile, self._paths(self._given))

    def _guessed_files(self) -> Iterator[Path]:
        """The files that its code names, and the weights in the folders that it names."""
        for path in self._paths(self._mentions().strings):
            if os.path.isfile(path):  # noqa: PTH113
                yield path
            elif not any(folder.is_relative_to(path) for folder in self._folders):
                weights = list(filter(_WEIGHTS.search, _matches(path / "*")))
                if len(weights) <= _MOST_WEIGHT_FILES:
                    yield from filter(Path.is_file, (path / name for name in weights))

    def _guessed_modules(self) -> set[Path]:
        """The files that its imports may mean: near its code, or in a folder that it names."""
        mentioned = self._mentions()
        folders = {*self._folders, self._folders[0].parent, *self._paths(mentioned.strings)}
        folders.update(path.parent for path in self.files if path.suffix == ".py")
        stems = [name.replace(".", "/") for name in mentioned.modules]
        names = [stem + ending for stem in stems for ending in (".py", "/__init__.py")]
        paths = (folder / name for folder in filter(os.path.isdir, folders) for name in names)
        return {path for path in filter(os.path.isfile, paths) if is_users(str(path))}

    def _paths(self, texts: Iterable[str]) -> set[Path]:
        names = [text for text in texts if 0 < len(text) < 1024 and text.isprintable()]
        paths = {_absolute(folder, name) for folder in self._folders for name in names}
        return {path for path in paths if is_users(str(path))}


def _absolute(folder: Path, name: str) -> Path:
    return Path(os.path.normpath(folder / os.path.expanduser(name)))  # noqa: PTH111


def _matches(pattern: Path) -> list[str]:
    return sorted(glob.glob(pattern.name, root_dir=pattern.parent))  # noqa: PTH207


def _checksum(path: Path) -> str | None:
    """Of a file, or of the names that match a pattern; None if there is nothing to read."""
    if "*" in path.name:
        return digest(names) if (names := _matches(path)) else None
    try:
        return file_checksum(path) if path.is_file() else None
    except OSError:
        return None


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str | PurePath):
        yield str(value)
    elif isinstance(value, Mapping | list | tuple | set):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from strings_in(part)
