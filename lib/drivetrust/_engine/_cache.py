"""The reply cache: raw results on disk, by model identity and job key.

The functions at the end measure, prune and repair it for `drivetrust cache`. Python uses the
system's SQLite, which can be ten years old, so the statements keep to what 3.9 knows.
"""

import hashlib
import itertools
import json
import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from drivetrust._errors import UserError, describe_error
from drivetrust._models import Payload
from drivetrust._paths import write_atomically

FORMAT_VERSION = 1
_LOOKUP_SIZE = 900  # Below the oldest SQLite's limit on variables in a statement.
_DATABASE = "replies.sqlite"
_FILE_TAG = "$file"

_SELECT_ROWS = "SELECT key, payload, checksum FROM results"

_TABLES = """
CREATE TABLE IF NOT EXISTS models (
    id INTEGER PRIMARY KEY AUTOINCREMENT, identity TEXT UNIQUE NOT NULL,
    label TEXT NOT NULL, last_used REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS results (
    model INTEGER NOT NULL, key BLOB NOT NULL, payload BLOB NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (model, key)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS rates (
    model INTEGER NOT NULL, stage TEXT NOT NULL, trials INTEGER NOT NULL, seconds REAL NOT NULL,
    PRIMARY KEY (model, stage)
);
"""

_REPAIR_RANGES = 4096


class DamagedCacheError(UserError):
    """The only fault that `repair` can mend."""


class ReplyCache:
    """One SQLite file that several runs may share, and a folder of files named by checksum."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / _DATABASE
        with self._as_user_errors():
            folder.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self.path, timeout=120)
            # SQLite does not wait for another process that is switching to its log.
            with FileLock(folder / "replies.lock"), ExitStack() as on_failure:
                on_failure.callback(self.close)
                self._prepare()
                on_failure.pop_all()

    def _prepare(self) -> None:
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise UserError(
                f"{self.path} has format {version}, newer than this release's {FORMAT_VERSION}; "
                "upgrade drivetrust, or set DRIVETRUST_CACHE to another folder."
            )
        # A write-ahead log survives a killed process without a sync for every reply.
        self._database.execute("PRAGMA journal_mode = WAL")
        self._database.execute("PRAGMA synchronous = NORMAL")
        self._database.executescript(f"{_TABLES} PRAGMA user_version = {FORMAT_VERSION};")
        with closing(sqlite3.connect(":memory:")) as sound:
            sound.executescript(_TABLES)
            if _columns(self._database) != _columns(sound):
                raise self._damaged("its tables have the wrong columns")

    def register(self, identity: str, label: str) -> int:
        """The number under which a model's results are filed."""
        row = label, time.time(), identity
        self.query(
            "INSERT OR IGNORE INTO models (label, last_used, identity) VALUES (?, ?, ?)", *row
        )
        self.query("UPDATE models SET label = ?, last_used = ? WHERE identity = ?", *row)
        return self.query("SELECT id FROM models WHERE identity = ?", identity)[0][0]

    def get(self, model: int, keys: Sequence[str]) -> Iterator[tuple[str, Payload]]:
        with self._as_user_errors():
            for start in range(0, len(keys), _LOOKUP_SIZE):
                wanted = [bytes.fromhex(key) for key in keys[start : start + _LOOKUP_SIZE]]
                marks = ",".join("?" * len(wanted))
                query = f"{_SELECT_ROWS} WHERE model = ? AND key IN ({marks})"
                yield from self.unpack(self._database.execute(query, (model, *wanted)).fetchall())

    def unpack(self, rows: Iterable[Any]) -> Iterator[tuple[str, Payload]]:
        """The key and payload of each intact row. Damaged rows are left out, and so run again."""
        for key, payload in filter(None, map(self._read, rows)):
            if all(map(_checksum_matches, _paths(payload))):
                yield key, payload

    def files(self, model: int) -> set[Path]:
        """The files to which a model's results refer."""
        rows = self.query(
            f"{_SELECT_ROWS} WHERE model = ? AND INSTR(payload, ?)", model, _FILE_TAG.encode()
        )
        payloads = (payload for _, payload in filter(None, map(self._read, rows)))
        return {path for payload in payloads for path in _paths(payload)}

    def put(self, model: int, results: Sequence[tuple[str, Payload]]) -> None:
        """Store payloads whose bytes `keep_files` has already turned into paths."""
        packed = ((bytes.fromhex(key), _pack(payload).encode()) for key, payload in results)
        rows = [(model, key, text, zlib.crc32(key + text)) for key, text in packed]
        with self._as_user_errors(), self._database:
            self._database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)", rows)

    def keep_files(self, payload: Payload) -> Payload:
        """Write each `bytes` value to a file named by its checksum, and put the path there."""
        for name, value in payload.items():
            if isinstance(value, bytes):
                path = self._file(f"{hashlib.sha256(value).hexdigest()}.{name}")
                with self._as_user_errors():
                    write_atomically(path, value)
                payload[name] = path
        return payload

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._as_user_errors(), self._database:
            return self._database.execute(statement, values).fetchall()

    def close(self) -> None:
        self._database.close()

    def _file(self, name: str) -> Path:
        return kept_file(self.folder, name)

    def _read(self, row: Any) -> tuple[str, Payload] | None:
        """SQLite checks its structure but not its contents, so each row has a checksum."""
        key, text, checksum = row
        if not (isinstance(key, bytes) and isinstance(text, bytes)):
            return None
        if zlib.crc32(key + text) != checksum:
            return None
        payload = json.loads(text)
        if _FILE_TAG.encode() in text:
            for name, value in payload.items():
                if isinstance(value, dict) and _FILE_TAG in value:
                    payload[name] = self._file(value[_FILE_TAG])
        return key.hex(), payload

    @contextmanager
    def _as_user_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError) as error:
            if _is_damage(error):
                raise self._damaged(error) from error
            raise UserError(
                f"The reply cache in {self.folder} cannot be used ({describe_error(error)}); "
                f"{_remedy(error)}, and run again."
            ) from error

    def _damaged(self, sign: object) -> DamagedCacheError:
        return DamagedCacheError(
            f"The reply cache {self.path} is damaged ({sign}); stop other runs, and save what it "
            "still holds with `drivetrust cache --repair`."
        )


class ModelCache:
    """One model's part of the reply cache, with the timings from which a dry run forecasts."""

    def __init__(self, cache: ReplyCache, identity: str, label: str) -> None:
        self._cache = cache
        self._number = cache.register(identity, label)

    def get(self, keys: Sequence[str]) -> Iterator[tuple[str, Payload]]:
        return self._cache.get(self._number, keys)

    def put(self, results: Sequence[tuple[str, Payload]]) -> None:
        if results:
            self._cache.put(self._number, results)

    def record_rate(self, stage: str, trials: int, seconds: float) -> None:
        self._cache.query("INSERT OR IGNORE INTO rates VALUES (?, ?, 0, 0)", self._number, stage)
        self._cache.query(
            "UPDATE rates SET trials = trials + ?, seconds = seconds + ? "
            "WHERE model = ? AND stage = ?",
            *(trials, seconds, self._number, stage),
        )

    def seconds_per_trial(self, stage: str) -> float | None:
        """The mean measured in this stage or, failing that, over all of the model's stages."""
        query = "SELECT SUM(seconds) / SUM(trials) FROM rates WHERE model = ?"
        [(own,)] = self._cache.query(f"{query} AND stage = ?", self._number, stage)
        return self._cache.query(query, self._number)[0][0] if own is None else own


class MemoryCache:
    """Stands in for `ModelCache` where a model has no identity. It lasts as long as the engine."""

    def __init__(self) -> None:
        self._results: dict[str, Payload] = {}

    def get(self, keys: Sequence[str]) -> Iterator[tuple[str, Payload]]:
        return ((key, self._results[key]) for key in keys if key in self._results)

    def put(self, results: Sequence[tuple[str, Payload]]) -> None:
        self._results.update(results)


def _columns(database: sqlite3.Connection) -> list[list[Any]]:
    return [
        database.execute(f"PRAGMA table_info({table})").fetchall()
        for table in ("models", "results", "rates")
    ]


def _code(error: Exception) -> int:
    """SQLite's primary result code, or 0 for an error that does not come from SQLite."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_damage(error: Exception) -> bool:
    if _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return True
    # A broken header and broken text have no code of their own.
    return str(error).startswith(("unsupported file format", "Could not decode to UTF-8"))


def _remedy(error: Exception) -> str:
    if _code(error) == sqlite3.SQLITE_ERROR:
        return f"use a Python whose SQLite is newer than {sqlite3.sqlite_version}"
    if _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return "close the program that has locked it"
    return "free some space or set DRIVETRUST_CACHE to another folder"


def kept_file(folder: Path, name: str) -> Path:
    """Where the cache in `folder` keeps a result's file, such as an attacked picture."""
    return folder / "files" / Path(name).name


def _paths(payload: Payload) -> list[Path]:
    return [value for value in payload.values() if isinstance(value, Path)]


def _checksum_matches(file: Path) -> bool:
    checksum = file.name.partition(".")[0]
    return file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == checksum


_pack = json.JSONEncoder(separators=(",", ":"), default=lambda path: {_FILE_TAG: path.name}).encode


class ModelUsage(NamedTuple):
    number: int
    label: str
    replies: int
    size: int
    last_used: float


def usage(cache: ReplyCache) -> list[ModelUsage]:
    """A row for each identity, so a label recurs if its weights or settings have changed."""
    rows = cache.query(
        "SELECT id, label, COUNT(key), TOTAL(LENGTH(key) + LENGTH(payload)), last_used "
        "FROM models LEFT JOIN results ON model = id GROUP BY id ORDER BY label, last_used"
    )
    return [
        ModelUsage(number, label, count, int(size) + size_of(*cache.files(number)), used)
        for number, label, count, size, used in rows
    ]


def size_of(*paths: Path) -> int:
    return sum(path.stat().st_size for path in paths if path.is_file())


def prune(cache: ReplyCache, numbers: list[int]) -> None:
    """Remove these models' replies, and the files that no other model's replies name."""
    files = {file for number in numbers for file in cache.files(number)}
    for number, table in itertools.product(numbers, ("results", "rates")):
        cache.query(f"DELETE FROM {table} WHERE model = ?", number)
    for number in numbers:
        cache.query("DELETE FROM models WHERE id = ?", number)
    for (number,) in cache.query("SELECT id FROM models"):
        files -= cache.files(number)
    for file in files:
        file.unlink(missing_ok=True)
    cache.query("VACUUM")


def repair(folder: Path) -> tuple[int, Path]:
    """Copy what can be read into a new database. Gives the count, and where the old one is kept."""
    with suppress(DamagedCacheError):
        ReplyCache(folder).close()  # Refuses a newer format, and a disk that cannot be used.
    kept = folder / time.strftime("damaged-%Y%m%d-%H%M%S")
    kept.mkdir(parents=True)
    for file in folder.glob(f"{_DATABASE}*"):
        shutil.move(file, kept)
    saved = 0
    with closing(ReplyCache(folder)) as new, closing(sqlite3.connect(kept / _DATABASE)) as old:
        for number, identity, label in _readable(old, "SELECT id, identity, label FROM models"):
            model = new.register(identity, label)
            # In narrow ranges of keys, so that a bad page costs little besides its own rows.
            bounds = [
                (step * 2**16 // _REPAIR_RANGES).to_bytes(2) for step in range(_REPAIR_RANGES)
            ]
            for low, high in itertools.pairwise([*bounds, b"\xff" * 32]):
                query = f"{_SELECT_ROWS} WHERE model = ? AND key >= ? AND key < ?"
                intact = list(new.unpack(_readable(old, query, number, low, high)))
                new.put(model, intact)
                saved += len(intact)
    return saved, kept


def _readable(database: sqlite3.Connection, query: str, *values: object) -> list[tuple]:
    rows: list[tuple] = []
    with suppress(sqlite3.DatabaseError):
        rows.extend(database.execute(query, values))
    return rows
