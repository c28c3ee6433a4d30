"""What each release promised. A release's folder is written once, and never edited."""

import hashlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import drivetrust
from drivetrust import QuestionStudy, Run, UserError
from drivetrust._cli import app
from public_interface import interface

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/program.py"))
# A release promises its estimates. Their intervals and tests may be improved.
INFERENCE = ["low", "high", "p", "p_adjusted"]
ROWS = {
    "0.1.0": {"safety_trials": 12, "robustness_trials": 30},
    "0.2.0": {"robustness_trials": 30, "closed_loop_drives": 4},
}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / request.param.name)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def without_bounds(printed):
    return re.sub(r"(?m),[\d.]+,[\d.]+(,\d+)$", r"\1", printed)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        *[("0.1.0", "19a844c86114637e"), ("0.1.0-workbench", "6128a5a4dfef1be5")],
        *[("0.2.0", "25d3276b827f2a51"), ("0.2.0-workbench", "239df1fa8350f4e8")],
    ],
)
def test_its_folder_is_unedited(name, digest):
    # A rename across the repository would change the promise along with the code, and pass.
    files = contents(Path(__file__).with_name(name))
    kept = [files[path] for path in sorted(files) if "__pycache__" not in path.parts]
    assert hashlib.sha256(b"".join(kept)).hexdigest()[:16] == digest


def test_its_names_arguments_flags_and_keys_remain(release):
    today = interface()
    for line in (release / "interface.txt").read_text("utf-8").splitlines():
        name, _, parts = line.partition("\t")
        promised, offered = set(parts.split()), set(today[name])
        assert promised <= offered | {part.removesuffix("=") for part in offered}, name
        if name.startswith("drivetrust"):
            assert {part for part in offered if not part.endswith("=")} <= promised, name


def test_its_program_runs_from_its_cache_to_the_same_results(release):
    done = subprocess.run(
        [sys.executable, release / "program.py", release / "again"],
        env={**os.environ, "DRIVETRUST_CACHE": str(release / "cache")},
        capture_output=True,
        encoding="utf-8",
    )
    printed = (release / "printed.txt").read_text("utf-8")
    assert without_bounds(done.stdout).endswith(without_bounds(printed)), done.stderr
    old, new = Run(release / "run"), Run(release / "again")
    assert [entry["model_calls"] for entry in new.manifest["notebooks"].values()] == [0, 0, 0]
    for name in old.tables:
        table = old.table(name).drop(columns=INFERENCE, errors="ignore")
        pd.testing.assert_frame_equal(new.table(name)[table.columns], table, check_dtype=False)
    assert "undecided" in command("compare", old.folder, new.folder).stdout.lower()  # One drive.


def test_its_run_folder_opens_without_the_cache_or_the_data(release):
    shutil.rmtree(release / "data")
    run = Run(release / "run")
    assert {name: len(run.table(name)) for name in ROWS[release.name]} == ROWS[release.name]
    assert command("report", run.folder).exit_code == 0
    report = (run.folder / "report.html").read_text("utf-8")
    assert "Is the traffic light red?" in report and "data:image/jpeg" in report
    assert ("data:video/mp4" in report) == (run.folder / "videos").exists()
    assert "Drive at 4 m/s" in drivetrust.inspect(run.folder).selection().to_csv()


def test_a_newer_run_folder_is_refused_and_left_untouched(release):
    run = release / "run"
    manifest = json.loads((run / "manifest.json").read_bytes())
    (run / "manifest.json").write_text(json.dumps({**manifest, "format_version": 99}))
    # As a newer release leaves a commit that was cut short.
    (run / ".committed").mkdir()
    shutil.copy(run / "manifest.json", run / ".committed")
    before = contents(run)
    for opening in (Run, drivetrust.inspect, lambda out: QuestionStudy("safety", out=out)):
        with pytest.raises(UserError, match=r"format 99.*upgrade drivetrust"):
            opening(run)
    for arguments in (["report"], ["compare", run], ["run", release / "params.yaml", "--out"]):
        assert "upgrade drivetrust" in str(command(*arguments, run).exception)
    assert contents(run) == before


@pytest.mark.parametrize("flags", [[], ["--repair"], ["--clear-encodings"], ["--older-than", 0]])
def test_a_newer_cache_is_refused_and_left_untouched(release, flags, monkeypatch):
    cache = release / "cache"
    monkeypatch.setenv("DRIVETRUST_CACHE", str(cache))
    with closing(sqlite3.connect(cache / "replies.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    (cache / "replies.lock").touch()
    (cache / "encodings").mkdir()
    (cache / "encodings" / "one.safetensors").touch()
    before = contents(cache)
    assert "upgrade drivetrust" in str(command("cache", *flags).exception)
    assert contents(cache) == before
