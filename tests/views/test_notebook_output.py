"""What a study shows in a real JupyterLab, and in the notebooks that `drivetrust run` keeps."""

import json
import os
import re
import subprocess
import sys

import nbformat
import pytest

from browser import lab  # noqa: F401
from own_notebooks import write_asking_notebook, write_notebook
from question_files import write_questions

STUDY = """
import os
import pandas as pd
from drivetrust import QuestionStudy

os.chdir("..")
models = [{"model": "baseline:constant", "name": "mine\\u202e"}]
study = QuestionStudy(
    "mine", name="depot", out="outputs/run #1 é", models=models, datasets="questions.csv"
)
study.rows("trials", study.ask(map(study.asking.trial, study.questions), "clean"))
study.say("mine\\u202e gets 12 of 34 right.")
study.table("counts", pd.DataFrame({"result": ["mine\\u202e has 56 of 78"]}), "Counts")
run = study.finish()
"""
ELSEWHERE = """
study = QuestionStudy("mine", out="../elsewhere", models=models, datasets="questions.csv")
run = study.finish()
"""


@pytest.mark.parametrize("is_linked", [False, True])
def test_in_jupyterlab_nothing_is_red_or_reversed_and_a_link_opens_the_report(lab, is_linked):  # noqa: F811
    expect = pytest.importorskip("playwright.sync_api").expect
    write_questions(lab.folder)
    if is_linked:
        (disk := lab.folder.with_name("disk")).mkdir()
        (lab.folder / "outputs").symlink_to(disk)
    write_notebook(lab.folder / "notebooks" / "mine.ipynb", "# Mine", "", STUDY, ELSEWHERE)
    page = lab.open("notebooks/mine.ipynb")
    lab.command("notebook:run-all-cells")
    output, unreachable = (page.locator(".jp-OutputArea").nth(place) for place in (-2, -1))
    expect(unreachable).to_contain_text("Saved in")
    assert "outside the folder that Jupyter serves" in unreachable.inner_text()
    for shown in ("mine, clean: 18/18", "mine gets 12 of 34", "mine has 56 of 78"):
        assert shown in output.inner_text()
    assert page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count() == 0

    link = output.get_by_role("link", name="Open the report")
    expect(link).to_have_attribute("href", re.compile("/files/outputs/"))
    link.click()
    expect(page.frame_locator(".jp-HTMLViewer iframe").locator("h1")).to_contain_text("depot")


@pytest.mark.parametrize("captures_c", [True, False])
def test_a_run_shows_progress_on_stderr_and_keeps_none_of_it_in_red(tmp_path, captures_c):
    write_questions(tmp_path)
    write_asking_notebook(tmp_path, "mine")
    params = {"models": "baseline:constant", "datasets": "questions.csv", "notebooks": "mine"}
    (tmp_path / "p.yaml").write_text(json.dumps({**params, "out": "out"}))
    # ipykernel leaves the file descriptors alone when it finds that pytest is running.
    dropped = "PYTEST_CURRENT_TEST" * captures_c
    environment = {name: value for name, value in os.environ.items() if name != dropped}
    command = [sys.executable, "-m", "drivetrust", "run", "p.yaml"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("constant, clean: 18/18") == 1 and "18/18" not in done.stdout
    cells = nbformat.read(tmp_path / "out" / "notebooks" / "mine.ipynb", 4).cells
    streams = [each for cell in cells for each in cell.get("outputs", ()) if "name" in each]
    assert [(each.name, each.text.count("18/18")) for each in streams] == [("stdout", 1)]
