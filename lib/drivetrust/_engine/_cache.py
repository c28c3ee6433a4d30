"""Raw results on disk, by everything that determines them."""

import hashlib
import json
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from drivetrust._errors import UserError, describe_error
from drivetrust._models import Payload
from drivetrust._paths import write_atomically

FORMAT_VERSION = 1
_LOOKUP_SIZE = 900  # Below the oldest SQLite's limit on variables in a statement.
DATABASE = "replies.sqlite"
_FILE = "$file"

ROWS = "SELECT key, payload, checksum FROM results"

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


class DamagedCacheError(UserError):
    """The only fault that `repair` can mend."""


class ReplyCache:
    """One SQLite file that several runs may share, and a folder of files named by checksum."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / DATABASE
        with self._explained():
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

    def register(self, identity: str, label: str) -> int:
        """The number under which a model's results are filed."""
        self.query(
            "INSERT INTO models (identity, label, last_used) VALUES (?1, ?2, ?3) "
            "ON CONFLICT (identity) DO UPDATE SET label = ?2, last_used = ?3",
            *(identity, label, time.time()),
        )
        return self.query("SELECT id FROM models WHERE identity = ?", identity)[0][0]

    def get(self, model: int, keys: Sequence[str]) -> Iterator[tuple[str, Payload]]:
        with self._explained():
            for start in range(0, len(keys), _LOOKUP_SIZE):
                wanted = [bytes.fromhex(key) for key in keys[start : start + _LOOKUP_SIZE]]
                marks = ",".join("?" * len(wanted))
                query = f"{ROWS} WHERE model = ? AND key IN ({marks})"
                yield from self.unpack(self._database.execute(query, (model, *wanted)).fetchall())

    def unpack(self, rows: Iterable[Any]) -> Iterator[tuple[str, Payload]]:
        """Of `ROWS`, those that are still whole. The others are asked again."""
        for key, payload in filter(None, map(self._read, rows)):
            if all(map(_matches_its_name, _paths(payload))):
                yield key, payload

    def files(self, model: int) -> set[Path]:
        rows = self.query(f"{ROWS} WHERE model = ? AND INSTR(payload, ?)", model, _FILE.encode())
        payloads = (payload for _, payload in filter(None, map(self._read, rows)))
        return {path for payload in payloads for path in _paths(payload)}

    def put(self, model: int, results: Sequence[tuple[str, Payload]]) -> None:
        """Store payloads whose bytes `keep_files` has already turned into paths."""
        packed = ((bytes.fromhex(key), _pack(payload).encode()) for key, payload in results)
        rows = [(model, key, text, zlib.crc32(key + text)) for key, text in packed]
        with self._explained(), self._database:
            self._database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)", rows)

    def keep_files(self, payload: Payload) -> Payload:
        """Write each `bytes` value to a file named by its checksum, and put the path there."""
        for name, value in payload.items():
            if isinstance(value, bytes):
                path = self._file(f"{hashlib.sha256(value).hexdigest()}.{name}")
                with self._explained():
                    write_atomically(path, value)
                payload[name] = path
        return payload

    def record_rate(self, model: int, stage: str, trials: int, seconds: float) -> None:
        self.query(
            "INSERT INTO rates VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE "
            "SET trials = trials + ?3, seconds = seconds + ?4",
            *(model, stage, trials, seconds),
        )

    def seconds_a_trial(self, model: int, stage: str) -> float | None:
        """As measured in this stage, or failing that in all of the model's."""
        query = "SELECT SUM(seconds) / SUM(trials) FROM rates WHERE model = ?1"
        [(own,)] = self.query(f"{query} AND stage = ?2", model, stage)
        return self.query(query, model)[0][0] if own is None else own

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._explained(), self._database:
            return self._database.execute(statement, values).fetchall()

    def close(self) -> None:
        self._database.close()

    def _file(self, name: str) -> Path:
        return self.folder / "files" / Path(name).name

    def _read(self, row: Any) -> tuple[str, Payload] | None:
        """SQLite checks its structure but not its contents, so each row has a checksum."""
        key, text, checksum = row
        if not (isinstance(key, bytes) and isinstance(text, bytes)):
            return None
        if zlib.crc32(key + text) != checksum:
            return None
        payload = json.loads(text)
        if _FILE.encode() in text:
            for name, value in payload.items():
                if isinstance(value, dict) and _FILE in value:
                    payload[name] = self._file(value[_FILE])
        return key.hex(), payload

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError) as error:
            if _is_damage(error):
                raise DamagedCacheError(
                    f"The reply cache {self.path} is damaged ({error}); stop other runs, and save "
                    "what it still holds with `drivetrust cache --repair`."
                ) from error
            raise UserError(
                f"The reply cache in {self.folder} cannot be used ({describe_error(error)}); "
                "free some space or set DRIVETRUST_CACHE to another folder, and run again."
            ) from error


def _is_damage(error: Exception) -> bool:
    if isinstance(error, sqlite3.OperationalError):
        # The general code means a header or a table that SQLite cannot make sense of.
        return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) == sqlite3.SQLITE_ERROR
    return isinstance(error, sqlite3.DatabaseError)


def _paths(payload: Payload) -> list[Path]:
    return [value for value in payload.values() if isinstance(value, Path)]


def _matches_its_name(file: Path) -> bool:
    checksum = file.name.partition(".")[0]
    return file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == checksum


_pack = json.JSONEncoder(separators=(",", ":"), default=lambda path: {_FILE: path.name}).encode
