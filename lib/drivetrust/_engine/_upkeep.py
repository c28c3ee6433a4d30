"""The cache's size, and pruning and repairing it."""

import itertools
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from drivetrust._engine._cache import DATABASE, ROWS, DamagedCacheError, ReplyCache

_RANGES = 4096


class ModelUsage(NamedTuple):
    number: int
    label: str
    replies: int
    size: int
    last_used: float


def usage(cache: ReplyCache) -> list[ModelUsage]:
    """By model. One name stands several times if its weights or settings have changed."""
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
    for file in folder.glob(f"{DATABASE}*"):
        shutil.move(file, kept)
    saved = 0
    with closing(ReplyCache(folder)) as new, closing(sqlite3.connect(kept / DATABASE)) as old:
        for number, identity, label in _readable(old, "SELECT id, identity, label FROM models"):
            model = new.register(identity, label)
            # In narrow ranges of keys, so that a bad page costs little besides its own rows.
            bounds = [(step * 2**16 // _RANGES).to_bytes(2) for step in range(_RANGES)]
            for low, high in itertools.pairwise([*bounds, b"\xff" * 32]):
                query = f"{ROWS} WHERE model = ? AND key >= ? AND key < ?"
                whole = list(new.unpack(_readable(old, query, number, low, high)))
                new.put(model, whole)
                saved += len(whole)
    return saved, kept


def _readable(database: sqlite3.Connection, query: str, *values: object) -> list[tuple]:
    rows: list[tuple] = []
    with suppress(sqlite3.DatabaseError):
        rows.extend(database.execute(query, values))
    return rows
