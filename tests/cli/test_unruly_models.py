"""Models that crash or flood the kernel of `drivetrust run`."""

import json
import re
import subprocess
import sys

import pytest

from drivetrust import Run
from own_notebooks import write_asking_notebook
from question_files import write_questions

MODELS = """
import ctypes, logging, os, signal

logging.basicConfig()

def segfaults(images, prompt):
    if images[0].getpixel((0, 0))[0] == 3 and "Describe" in prompt:
        ctypes.string_at(0)
    return "Yes"

def is_killed(images, prompt):
    os.kill(os.getpid(), signal.SIGKILL)

def chatters(images, prompt):
    print("printed " * 125_000)
    logging.warning("logged " * 125_000)
    os.write(1, b"from C " * 15_000)
    return "Yes"
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no signals")


@pytest.fixture
def run(tmp_path):
    write_questions(tmp_path)
    write_asking_notebook(tmp_path, "mine")
    (tmp_path / "models.py").write_text(MODELS)

    def run(function, **keys):
        models = [{"model": f"python:models.py:{function}", **keys}]
        params = {"models": models, "datasets": "questions.csv", "notebooks": "mine", "out": "out"}
        (tmp_path / "p.yaml").write_text(json.dumps(params))
        command = [sys.executable, "-m", "drivetrust", "run", "p.yaml"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    return run


def test_a_segfault_is_told_with_its_trial_and_a_remedy_that_works(run, tmp_path):
    done = run("segfaults")
    message = done.stderr.splitlines()[-1]
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert re.search("SIGSEGV.* segfaults .*3.png.*'Describe it", message)
    assert "memory" not in message
    assert not (tmp_path / "out").exists()

    done = run("segfaults", interpreter=re.search("`interpreter: (.*?)`", message)[1])
    assert done.returncode == 0, done.stderr
    trials = Run(tmp_path / "out").table("mine_trials")
    assert list(trials.query("outcome == 'failed'")["source_id"]) == ["3-2"]


def test_memory_is_blamed_for_a_kill(run):
    message = run("is_killed").stderr.splitlines()[-1]
    assert "SIGKILL" in message and "memory" in message and "interpreter" not in message


def test_a_model_that_prints_megabytes_fills_neither_notebook_nor_terminal(run, tmp_path):
    done = run("chatters")
    assert done.returncode == 0, done.stderr[-1000:]
    notebook = (tmp_path / "out" / "notebooks" / "mine.ipynb").read_text("utf-8")
    assert len(notebook) < 300_000 and len(done.stderr) < 100_000
    assert "printed printed" in notebook and "chatters prints in this stage is left out" in notebook
    assert "chatters, clean: 18/18" in done.stderr
