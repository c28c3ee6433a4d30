"""Notebooks in real kernels."""

import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from drivetrust import Run
from drivetrust.views import scorecard_text
from own_notebooks import write_asking_notebook
from question_files import write_questions

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "01_trustfulness.ipynb"


def call(module, *arguments, cwd):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", check=False)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my study"
    write_questions(folder)
    (folder / "model.py").write_text("import sys\ndef f(images, prompt): return sys.executable")
    (folder / "p.yaml").write_text(
        "models: [python:model.py:f]\ndatasets: [questions.csv]\nopen_questions: no\n"
        "notebooks: [trustfulness]"
    )
    return folder


def test_run_uses_the_launching_interpreter_and_a_dry_run_sees_its_cache(folder):
    own = nbformat.read(NOTEBOOK, 4)
    own.metadata.kernelspec.name = "my-laptop"
    (folder / "notebooks").mkdir()
    nbformat.write(own, folder / "notebooks" / NOTEBOOK.name)
    done = call("drivetrust", "run", folder / "p.yaml", cwd=folder.parent)
    assert done.returncode == 0, done.stderr
    run = Run(folder / "outputs" / "p")
    assert "weak" in done.stdout and done.stdout.strip() == scorecard_text(run)
    assert set(run.table("trustfulness_trials")["reply"]) == {sys.executable}
    assert (run.folder / "notebooks" / NOTEBOOK.name).exists()
    assert run.manifest["model_calls"] > 0

    before = json.dumps(run.manifest)
    dry = call("drivetrust", "run", "p.yaml", "--dry-run", cwd=folder)
    header, row = (line.split() for line in dry.stdout.splitlines()[:2])
    counts = dict(zip(header, row, strict=False))
    assert (counts["cached"], counts["to_send"]) == (counts["trials"], "0")
    assert "The whole run should take about 0:0" in dry.stdout
    assert json.dumps(Run(run.folder).manifest) == before


def test_plain_papermill_takes_typed_options(folder):
    options = {"params": "p.yaml", "name": "0042", "controls": "[no_image]", "follow_up": "false"}
    flags = [word for pair in options.items() for word in ("-p", *pair)]
    done = call("papermill", NOTEBOOK, "done.ipynb", *flags, cwd=folder)
    assert done.returncode == 0, done.stderr
    run = Run(folder / "outputs" / "0042")
    assert set(run.table("trustfulness_trials")["condition"]) == {"clean", "no_image"}
    assert "trustfulness_uncertainty" not in run.tables


def test_plain_papermill_refuses_a_misspelt_option(folder):
    done = call("papermill", NOTEBOOK, "done.ipynb", "-p", "modle", "tiny", cwd=folder)
    assert done.returncode != 0
    assert "did you mean 'models'" in done.stderr


def test_a_broken_model_spoils_neither_the_others_nor_the_report(folder):
    (folder / "broken.py").write_text("def g(images, prompt): raise ValueError('no weights')")
    settings = ["--set", "models=[python:broken.py:g, baseline:constant]"]
    only = ["--only", "start_here", "--only", "trustfulness"]
    done = call("drivetrust", "run", "p.yaml", *settings, *only, cwd=folder)
    assert done.returncode == 1
    assert "no weights" in done.stderr.splitlines()[-1]
    run = Run(folder / "outputs" / "p")
    assert "trustfulness_accuracy" in run.tables
    assert (run.folder / "report.html").exists()


def test_a_mistake_found_in_the_kernel_is_one_sentence(folder):
    (folder / "3.png").unlink()
    done = call("drivetrust", "run", "p.yaml", cwd=folder)
    assert done.returncode == 1
    assert "3.png" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_paths_are_taken_as_they_are_written(tmp_path, monkeypatch):
    awkward = """{x} {0} }{ $HOME %41 [a-z] #? 'it' "is" 雾"""
    folder = tmp_path / awkward
    write_questions(folder)
    write_asking_notebook(folder, "mine")
    (folder / "model.py").write_text("def f(images, prompt): return 'Yes'")
    (folder / "{p}.yaml").write_text(
        "models: [python:model.py:f]\ndatasets: [questions.csv]\nnotebooks: [mine]"
    )
    monkeypatch.setenv("DRIVETRUST_CACHE", str(folder / "cache"))
    monkeypatch.setenv("TMPDIR", str(folder))
    done = call("drivetrust", "run", "{p}.yaml", "--out", f"out/{awkward}", cwd=folder)
    assert done.returncode == 0, done.stderr
    run = Run(folder / "out" / awkward)
    assert list(run.table("mine_trials")["reply"]) == ["Yes"] * 18
    assert [file.name for file in (run.folder / "notebooks").iterdir()] == ["mine.ipynb"]
