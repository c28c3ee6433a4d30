"""Kills, a full disk, a damaged cache, and runs that share one."""

import errno
import io
import multiprocessing
import os
import random
import sqlite3
import sys
import time
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pandas as pd
import pytest

from drivetrust import QuestionStudy, Run, UserError, trust
from drivetrust._cli import main
from drivetrust._engine import IN_FLIGHT, Engine, ReplyCache, last_in_flight
from drivetrust._engine._watch import loading
from drivetrust._models import ANSWERERS, HfSpec, LiveSpec, Request, parse_model
from question_files import sighted, write_questions

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and kill -9")
SECONDS_A_REPLY = 0.01
REQUESTS = [Request((), f"{number} " * 40, 4) for number in range(3000)]


def logged(images, prompt):
    import os

    time.sleep(SECONDS_A_REPLY)
    with open(os.environ["CALLS"], "a") as calls:  # noqa: PTH123
        calls.write(f"{os.getpid()} {images[0].getpixel((0, 0))} {len(prompt)}\n")
    return sighted(images, prompt)


def echo(images, prompt):
    return prompt


def model(function=echo):
    return parse_model(function, ANSWERERS)


def study(questions, out, function=logged, limit=None):
    study = QuestionStudy(
        "start_here", models=[function], datasets=[questions], out=out, limit=limit, thumbnails=3
    )
    scored = study.ask([study.asking.trial(q) for q in study.questions if q.closed], "")
    study.rows("trials", scored)
    study.table("accuracy", trust.accuracy(scored), "")
    return study.finish()


def start(*arguments):
    process = multiprocessing.get_context("fork").Process(target=study, args=arguments)
    process.start()
    return process


def cache_command(*arguments):
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["drivetrust", "cache", *arguments]),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return SimpleNamespace(
        exit_code=ended.value.code, stdout=stdout.getvalue(), stderr=stderr.getvalue()
    )


def assert_same_tables(one, other):
    assert one.tables == other.tables
    for name in one.tables:
        pd.testing.assert_frame_equal(one.table(name), other.table(name))


@forks
@pytest.mark.filterwarnings("ignore:.*fork")
def test_twenty_kills_end_in_the_same_tables_and_repeat_little(tmp_path, monkeypatch):
    questions, calls = write_questions(tmp_path, scenes=200), tmp_path / "calls"
    monkeypatch.setenv("CALLS", str(calls))
    calls.touch()
    rng = random.Random(0)
    for _ in range(20):
        before = calls.stat().st_size
        process = start(questions, tmp_path / "killed")
        while rng.random() < 0.999 and process.is_alive() and calls.stat().st_size == before:
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.25))
        process.kill()
        process.join()
    resumed = study(questions, tmp_path / "killed")
    made = [line.split(" ", 1) for line in calls.read_text().splitlines()]
    last_asker = {trial: process for process, trial in made}
    wasted = Counter(process for process, trial in made if last_asker[trial] != process)
    assert len(last_asker) == 400
    assert len({process for process, _ in made}) > 8
    assert max(wasted.values(), default=0) * SECONDS_A_REPLY <= 0.1

    monkeypatch.setenv("DRIVETRUST_CACHE", str(tmp_path / "fresh"))
    assert_same_tables(resumed, study(questions, tmp_path / "undisturbed"))


@forks
@pytest.mark.filterwarnings("ignore:.*fork")
def test_two_runs_share_one_new_cache(tmp_path):
    questions = write_questions(tmp_path, scenes=60)
    processes = [start(questions, tmp_path / name, sighted) for name in "ab"]
    for process in processes:
        process.join()
    assert_same_tables(Run(tmp_path / "a"), Run(tmp_path / "b"))
    assert study(questions, tmp_path / "c", sighted).manifest["model_calls"] == 0


@pytest.mark.parametrize("moves", range(5))
def test_a_run_stopped_while_its_files_are_moved_opens_whole(tmp_path, monkeypatch, moves):
    questions = write_questions(tmp_path)
    study(questions, tmp_path / "run", sighted, limit=6)
    replace, left = Path.replace, iter(range(moves))

    def stopping(source, target):
        if ".committed" in source.parts and next(left, None) is None:
            raise KeyboardInterrupt
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stopping)
        study(questions, tmp_path / "run", sighted)
    assert_same_tables(Run(tmp_path / "run"), study(questions, tmp_path / "other", sighted))


def test_a_full_disk_leaves_the_earlier_run_whole(tmp_path, monkeypatch):
    questions = write_questions(tmp_path)
    before = study(questions, tmp_path / "run", sighted, limit=6).table("start_here_trials")

    def full(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(UserError, match=r"free some space.*replies are cached"):
        study(questions, tmp_path / "run", sighted)
    assert Run(tmp_path / "run").table("start_here_trials").equals(before)


def test_a_full_cache_stops_the_run_and_keeps_what_it_holds():
    engine = Engine()
    engine.run(model(), REQUESTS[:10], "")
    engine._cache.query("PRAGMA max_page_count = 20")
    with pytest.raises(UserError, match="free some space"):
        engine.run(model(), REQUESTS, "")
    again = Engine()
    again.run(model(), REQUESTS, "")
    assert 10 <= again.stages[0].cached < len(REQUESTS)


def filled_cache(tmp_path):
    engine = Engine()
    engine.run(model(), REQUESTS, "")
    engine._cache.close()
    return tmp_path / "cache" / "replies.sqlite"


def test_a_damaged_cache_is_named_and_repair_saves_the_rest(tmp_path):
    path = filled_cache(tmp_path)
    with path.open("r+b") as file:
        file.seek(40 * 4096)
        file.write(b"\x07" * 4096)
    with pytest.raises(UserError, match="drivetrust cache --repair"):
        Engine().run(model(), REQUESTS, "")
    assert cache_command("--repair").exit_code == 0
    engine = Engine()
    replies = engine.run(model(), REQUESTS, "")
    assert [reply.text for reply in replies] == [request.prompt for request in REQUESTS]
    assert 0 < engine.stages[0].sent < 60


def test_a_cache_with_a_damaged_header_can_be_repaired(tmp_path):
    with filled_cache(tmp_path).open("r+b") as file:
        file.seek(47)  # The format of its schema.
        file.write(b"\x09")
    with pytest.raises(UserError, match="drivetrust cache --repair"):
        Engine()
    assert cache_command("--repair").exit_code == 0
    assert Engine().run(model(), REQUESTS[:1], "")[0].text == REQUESTS[0].prompt


@pytest.mark.parametrize(
    "damaged", ["x'7bff'", "CAST(REPLACE(payload, '7 7', '7 8') AS BLOB)", "5"]
)
def test_a_reply_that_is_no_longer_whole_is_asked_again(tmp_path, damaged):
    database = sqlite3.connect(filled_cache(tmp_path))
    with database:
        database.execute(f"UPDATE results SET payload = {damaged} WHERE INSTR(payload, '\"7 7 ')")
    database.close()
    assert cache_command().exit_code == 0
    engine = Engine()
    assert engine.run(model(), REQUESTS, "")[7].text == REQUESTS[7].prompt
    assert engine.stages[0].sent == 1


def test_a_result_whose_file_has_changed_is_not_served(tmp_path):
    cache = ReplyCache(tmp_path / "cache")
    number, payload = cache.register("attacked", "attacked"), cache.keep_files({"0.png": b"whole"})
    cache.put(number, [("ab", payload)])
    assert dict(cache.get(number, ["ab"])) == {"ab": payload}
    payload["0.png"].write_bytes(b"who")
    assert dict(cache.get(number, ["ab"])) == {}
    cache.close()


def test_the_cache_is_listed_and_pruned_by_model(tmp_path):
    size = filled_cache(tmp_path).stat().st_size
    cache = ReplyCache(tmp_path / "cache")
    files = {}
    for label, content in [("echo", b"own"), ("echo", b"shared"), ("other", b"shared")]:
        payload = cache.keep_files({"png": content})
        cache.put(cache.register(label, label), [(content.hex(), payload)])
        files[content] = payload["png"]
    cache.close()

    assert "3,000" in cache_command("--older-than", "1").stdout
    assert "did you mean 'echo'" in cache_command("--prune", "ecko").stderr
    listing = cache_command("--prune", "echo").stdout.splitlines()
    assert [line.split()[0] for line in listing[2:]] == ["other", "encoded"]
    assert (files[b"own"].exists(), files[b"shared"].exists()) == (False, True)
    assert cache.path.stat().st_size < size / 5


def test_a_dry_run_forecasts_from_the_measured_rate():
    def forecast():
        engine = Engine(dry_run=True)
        engine.run(model(), REQUESTS[:30], "stage")
        return engine.stages[0]

    assert forecast().seconds is None
    real = Engine()
    real.run(model(), REQUESTS[:10], "stage")
    assert (forecast().cached, forecast().sent) == (10, 20)
    assert forecast().seconds == pytest.approx(2 * real.stages[0].seconds)


@pytest.mark.parametrize(("kind", "remedy"), [(HfSpec, "set `workers: 1`"), (LiveSpec, "")])
def test_workers_are_suggested_only_for_a_model_that_they_run(kind, remedy, tmp_path, monkeypatch):
    monkeypatch.setenv(IN_FLIGHT, str(tmp_path / "in_flight"))
    with loading(kind.model_construct(name="tuned")):
        assert last_in_flight(tmp_path / "in_flight") == ("tuned was being loaded", remedy)
