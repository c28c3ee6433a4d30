"""The reply cache on an old SQLite, and which of SQLite's errors count as damage."""

import re
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from drivetrust import UserError
from drivetrust._engine._cache import (
    DamagedCacheError,
    ModelCache,
    ReplyCache,
    prune,
    repair,
    usage,
)

# The syntax that SQLite's release notes list as new since 3.9.
NEWER = (
    r"ON CONFLICT|RETURNING|\bOVER\b|\bFILTER\b|NULLS (FIRST|LAST)|VACUUM INTO|\bSTRICT\b|\bIIF\b"
)


def without_syntax(monkeypatch, pattern):
    """Make SQLite reject these words, as a version that lacks them does."""

    class Old(sqlite3.Connection):
        def execute(self, statement, *values):
            return super().execute(re.sub(pattern, "!", statement), *values)

        def executemany(self, statement, rows):
            return super().executemany(re.sub(pattern, "!", statement), rows)

        def executescript(self, script):
            return super().executescript(re.sub(pattern, "!", script))

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Old))


def test_the_cache_needs_no_recent_syntax(tmp_path, monkeypatch):
    without_syntax(monkeypatch, NEWER)
    with closing(ReplyCache(tmp_path)) as cache:
        first = ModelCache(cache, "identity", "first name")
        first.put([("ab", {"text": "yes"})])
        first.record_rate("stage", 1, 5.0)
        again = ModelCache(cache, "identity", "second name")
        again.record_rate("stage", 3, 3.0)
        assert dict(again.get(["ab", "cd"])) == {"ab": {"text": "yes"}}
        assert again.seconds_per_trial("stage") == again.seconds_per_trial("other") == 2
    assert repair(tmp_path)[0] == 1
    with closing(ReplyCache(tmp_path)) as cache:
        [model] = usage(cache)
        assert (model.label, model.replies) == ("second name", 1)
        prune(cache, [model.number])
        assert usage(cache) == []


def test_a_statement_that_sqlite_lacks_names_its_version_and_moves_nothing(tmp_path, monkeypatch):
    ReplyCache(tmp_path).close()
    without_syntax(monkeypatch, "WITHOUT ROWID")
    for attempt in (ReplyCache, repair):
        with pytest.raises(UserError, match=f"cannot be used.*than {sqlite3.sqlite_version}"):
            attempt(tmp_path)
    assert not list(tmp_path.glob("damaged-*"))


@pytest.mark.parametrize(
    "statement",
    ["SELECT newer_function()", "SELECT ?", "INSERT INTO rates VALUES (NULL, NULL, NULL, NULL)"],
)
def test_a_statement_that_fails_is_not_damage(tmp_path, statement):
    with closing(ReplyCache(tmp_path)) as cache, pytest.raises(UserError, match="cannot be used"):
        cache.query(statement)


def test_a_locked_cache_is_not_damaged(tmp_path):
    with closing(ReplyCache(tmp_path)) as cache, closing(sqlite3.connect(cache.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        cache.query("PRAGMA busy_timeout = 0")
        with pytest.raises(UserError, match="program that has locked it"):
            cache.register("identity", "label")


@pytest.mark.parametrize(
    ("sound", "broken"),
    [
        (b"SQLite format 3", b"SQLite formal 3"),
        (b"checksum INTEGER", b"checksun INTEGER"),
        (b"CREATE TABLE rates", b"CREATE TABLF rates"),
        (b"my label", b"my \xffabel"),
    ],
)
def test_changed_bytes_are_damage_and_can_be_repaired(tmp_path, sound, broken):
    with closing(ReplyCache(tmp_path)) as cache:
        cache.register("identity", "my label")
    cache.path.write_bytes(cache.path.read_bytes().replace(sound, broken))
    with pytest.raises(DamagedCacheError), closing(ReplyCache(tmp_path)) as cache:
        usage(cache)
    repair(tmp_path)
    with closing(ReplyCache(tmp_path)) as cache:
        assert not any(model.replies for model in usage(cache))
