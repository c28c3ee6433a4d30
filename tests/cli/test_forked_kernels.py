"""A kernel that is forked is like one that is started afresh."""

import json
import os
import signal
import subprocess
import sys
from contextlib import nullcontext

import nbformat
import psutil
import pytest

from drivetrust import UserError
from drivetrust._cli._fork_server import forking_kernels
from drivetrust._cli._papermill import execute_notebook, own_kernel
from own_notebooks import write_asking_notebook
from question_files import write_questions

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks kernels")


def write(path, *cells):
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))), path
    )
    return path


def outputs(folder, *cells):
    execute_notebook(write(folder / "in.ipynb", *cells), folder / "out.ipynb", {})
    return [cell.outputs for cell in nbformat.read(folder / "out.ipynb", 4).cells]


def test_it_shows_finds_and_ends_as_a_fresh_one_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "neighbour.py").write_text("NAME = 'mine'")
    cells = (
        "import atexit, multiprocessing, os, pathlib, neighbour, pandas as pd\n"
        "atexit.register(pathlib.Path('ended').touch)\n"
        "print(neighbour.NAME, os.environ['GIVEN'], multiprocessing.get_start_method())",
        "pd.DataFrame([range(30)] * 70)",
        "from matplotlib import pyplot\npyplot.plot([1, 2]);",
        "import ipywidgets\nwidget = ipywidgets.Label('x')\nprint(type(widget.comm).__module__)",
    )
    shown = []
    for starting in (nullcontext, forking_kernels):
        with starting(), own_kernel({"GIVEN": "$x"}):
            shown.append(outputs(tmp_path, *cells))
        (tmp_path / "ended").unlink()
    assert shown[0] == shown[1]
    assert shown[1][0][0].text.startswith("mine $x") and "image/png" in shown[1][2][0].data


def test_no_notebook_sees_what_another_did(tmp_path):
    cell = (
        "import json, sys, numpy as np, pandas as pd\n"
        "print(json.dumps([hasattr(pd, 'mark'), 'torch' in sys.modules, np.random.rand()]))\n"
        "pd.mark = 1"
    )
    with forking_kernels(), own_kernel({}):
        first, second = (json.loads(outputs(tmp_path, cell)[0][0].text) for _ in range(2))
    assert first[:2] == second[:2] == [False, False]
    assert first[2] != second[2]


def test_it_ends_of_itself_however_slowly_it_answers_the_request_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cell = """
import sys
handlers = get_ipython().kernel.control_handlers
usual = handlers["shutdown_request"]

async def slowly(*arguments):
    import threading, time  # Here, since a kernel's end clears its variables.
    await usual(*arguments)
    time.sleep(0.3)
    if not threading.main_thread().is_alive():  # The hang, which is otherwise a matter of luck.
        time.sleep(60)

handlers["shutdown_request"] = slowly
sys.log = open("log", "w")
sys.log.write("flushed only if Python ends of itself")
"""
    with forking_kernels(), own_kernel({}):
        outputs(tmp_path, cell)
    assert (tmp_path / "log").read_text().startswith("flushed")


def test_the_loss_of_the_server_is_an_error_and_no_hang(tmp_path):
    with forking_kernels(), own_kernel({}), pytest.raises(UserError, match="SIGKILL"):
        outputs(tmp_path, "import os, time\nos.kill(os.getppid(), 9)\ntime.sleep(60)")


def test_nothing_outlives_a_runner_that_is_killed(tmp_path):
    write_questions(tmp_path)
    write_asking_notebook(tmp_path, "mine")
    (tmp_path / "model.py").write_text(
        "import sys, time\ndef f(images, prompt): print('waiting', file=sys.stderr); time.sleep(99)"
    )
    (tmp_path / "p.yaml").write_text(
        "models: [python:model.py:f]\ndatasets: [questions.csv]\nnotebooks: [mine]"
    )
    command = [sys.executable, "-m", "drivetrust", "run", "p.yaml"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as runner:
        assert any("waiting" in line for line in runner.stderr)
        children = psutil.Process(runner.pid).children(recursive=True)
        os.kill(runner.pid, signal.SIGKILL)
        # The pipe ends only when all that hold it have.
        runner.communicate(timeout=30)
    assert len(children) == 2
