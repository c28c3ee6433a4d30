"""Raw results on disk, by everything that determines them."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from drivetrust._errors import UserError, describe_error
from drivetrust._paths import write_atomically
from drivetrust.models._jobs import Payload

FORMAT_VERSION = 1
_LOOKUP_SIZE = 900  # Below the oldest SQLite's limit on variables in a statement.
DATABASE = "replies.sqlite"
FILE = "$file"

_SELECT = "SELECT key, CAST(payload AS BLOB) FROM results"

_TABLES = """
CREATE TABLE IF NOT EXISTS models (
    id INTEGER PRIMARY KEY AUTOINCREMENT, identity TEXT UNIQUE NOT NULL,
    label TEXT NOT NULL, last_used REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS results (
    model INTEGER NOT NULL, key BLOB NOT NULL, payload TEXT NOT NULL, PRIMARY KEY (model, key)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS rates (
    model INTEGER NOT NULL, stage TEXT NOT NULL, trials INTEGER NOT NULL, seconds REAL NOT NULL,
    PRIMARY KEY (model, stage)
);
"""


class ReplyCache:
    """One SQLite file that several runs may share, and a folder of files named by checksum."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / DATABASE
        with self._explained():
            folder.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self.path, timeout=120)
            # SQLite does not wait for another process that is switching to its log.
            with FileLock(folder / "replies.lock"):
                self._prepare()

    def _prepare(self) -> None:
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            self.close()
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
                query = f"{_SELECT} WHERE model = ? AND key IN ({marks})"
                for key, text in self._database.execute(query, (model, *wanted)).fetchall():
                    if (payload := self._unpack(text)) is not None:
                        yield key.hex(), payload

    def put(self, model: int, results: Sequence[tuple[str, Payload]]) -> None:
        """Store payloads whose bytes `keep_files` has already turned into paths."""
        rows = [(model, bytes.fromhex(key), _pack(payload)) for key, payload in results]
        with self._explained(), self._database:
            self._database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows)

    def keep_files(self, payload: Payload) -> Payload:
        """Write each `bytes` value to a file named by its checksum, and put the path there."""
        for name, value in payload.items():
            if isinstance(value, bytes):
                path = self.file(f"{hashlib.sha256(value).hexdigest()}.{name}")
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

    def file(self, name: str) -> Path:
        return self.folder / "files" / Path(name).name

    def close(self) -> None:
        self._database.close()

    def _unpack(self, text: bytes) -> Payload | None:
        """None for a result that is no longer whole, so that it is asked again."""
        try:
            payload = json.loads(text)
        except ValueError:
            return None
        if FILE.encode() in text:
            for name, value in payload.items():
                if isinstance(value, dict) and FILE in value:
                    payload[name] = self.file(value[FILE])
                    if not payload[name].is_file():
                        return None
        return payload

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            raise UserError(
                f"The reply cache in {self.folder} cannot be used ({describe_error(error)}); "
                "free some space or set DRIVETRUST_CACHE to another folder, and run again."
            ) from error
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"The reply cache {self.path} is damaged ({error}); stop other runs, and save what "
                "it still holds with `drivetrust cache --repair`."
            ) from error


_pack = json.JSONEncoder(separators=(",", ":"), default=lambda path: {FILE: path.name}).encode
