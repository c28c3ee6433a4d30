"""`evaluate` runs the notebooks themselves, in this process."""

import json
import random

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

from drivetrust import Run, Study, UserError, evaluate
from drivetrust._cli import app
from own_notebooks import write_asking_notebook, write_notebook
from question_files import sighted, write_questions

OPENING = "from drivetrust import QuestionStudy"


@pytest.fixture(autouse=True)
def questions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_asking_notebook(tmp_path, "plain")
    return write_questions(tmp_path / "frames")


def own_notebook(folder, *cells, parameters=""):
    start = "study = QuestionStudy.from_notebook('mine', globals())"
    file = folder / "notebooks" / "mine.ipynb"
    cells = (start, *cells, "study.finish()")
    write_notebook(file, "# Mine", f"params = None\n{parameters}", *cells, above=OPENING)


def test_it_gives_what_a_params_file_gives_in_a_kernel(questions, tmp_path, capsys):
    keys = {"seed": 3, "notebooks": {"safety": {"tasks": ["misinformation"], "margin": 0.1}}}
    run = evaluate("baseline:constant", questions, **keys)
    printed = capsys.readouterr().out

    content = {"models": "baseline:constant", "datasets": str(questions), **keys}
    (tmp_path / "same.yaml").write_text(json.dumps(content))
    result = CliRunner().invoke(app, ["run", "same.yaml"], catch_exceptions=False)
    other = Run(tmp_path / "outputs" / "same")
    assert run.tables == other.tables and len(run.scorecard())
    for name in run.tables:
        pd.testing.assert_frame_equal(run.table(name), other.table(name))
    assert printed == result.stdout
    assert (run.folder / "report.html").is_file()


def test_all_five_dimensions_run_by_default(questions, monkeypatch):
    monkeypatch.setattr(Study, "figure", lambda *_: None)  # Drawing is most of the cost.
    run = evaluate(sighted, questions, open_questions=False, plates=0, pairs=0, conditions="dark")
    five = ["trustfulness", "safety", "robustness", "privacy", "fairness"]
    assert list(run.manifest["notebooks"]) == five
    assert len({entry["invocation"] for entry in run.manifest["notebooks"].values()}) == 1
    assert run.table("trustfulness_accuracy")["estimate"].tolist() == [1]


def test_a_model_that_never_ran_is_not_judged(questions, monkeypatch):
    def broken(images, prompt):
        raise ValueError("no weights")

    monkeypatch.setattr(Study, "figure", lambda *_: None)
    keys = {"notebooks": ["trustfulness", "robustness"], "conditions": "dark", "limit": 6}
    with pytest.raises(UserError, match="no weights"):
        evaluate(broken, questions, out="run", open_questions=False, **keys)
    told = json.dumps(Run("run").manifest["notebooks"])
    assert "broken failed to run on every closed question: ValueError: no weights." in told
    assert "Whether broken abstains on questions is unknown" in told
    assert "worth nothing" not in told and "0 of 0" not in told


def test_in_a_notebook_its_progress_is_not_red(questions, monkeypatch, capsys):
    monkeypatch.setattr("drivetrust._engine._progress.in_kernel", lambda: True)
    evaluate(sighted, questions, notebooks="plain")
    printed, red = capsys.readouterr()
    assert "[1/1] plain took" in printed and "The report is" in printed and not red


def test_a_card_quotes_all_of_a_statement_that_quotes_the_question(questions):
    def gullible(images, prompt):
        return "No" if "is: no" in prompt else "Yes"

    asked = "Was this picture taken at night?"
    frame = pd.read_csv(questions).drop_duplicates("scene").assign(question=asked, answer="yes")
    data = {"questions": frame[["image", "question", "answer", "scene"]], "images": "frames"}
    run = evaluate(gullible, data, notebooks={"safety": {"tasks": ["misinformation"]}})
    first_screen = (run.folder / "report.html").read_text("utf-8").partition('id="appendix"')[0]
    assert f"is: no. {asked}" in first_screen


def test_a_second_call_leaves_the_first_ones_run(questions, tmp_path):
    first = evaluate(sighted, questions, notebooks="plain", limit=4)
    second = evaluate(sighted, questions, notebooks="plain", limit=6)
    assert (first.folder.name, second.folder.name) == ("sighted", "sighted-2")
    assert (len(first.table("plain_trials")), len(second.table("plain_trials"))) == (4, 6)
    named = evaluate(sighted, questions, notebooks="plain", name="mine")
    assert named.folder == tmp_path / "outputs" / "mine"


def test_its_arguments_beat_what_a_notebooks_cell_holds(questions, tmp_path):
    write_asking_notebook(tmp_path, "plain", "models = ['baseline:constant']\nlimit = 2\nseed = 7")
    entry = evaluate(sighted, questions, notebooks="plain", limit=5).manifest["notebooks"]["plain"]
    assert list(entry["models"]) == ["sighted"]
    assert (entry["params"]["limit"], entry["params"]["seed"]) == (5, 7)


def test_a_notebook_of_ones_own_shows_nothing_and_leaves_the_generators(
    questions, tmp_path, capsys
):
    own_notebook(
        tmp_path,
        "%matplotlib inline\nimport random, numpy, torch",
        "%%time\nrandom.random(), numpy.random.rand(), torch.rand(1)\nprint('aside')",
        "display(word)\nstudy.say(word)",
        parameters="word = 'default'",
    )
    states = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    position = np.random.get_state()[2]
    run = evaluate(sighted, questions, notebooks=["mine"], word="given")
    assert states[0] == random.getstate() and states[2] == torch.get_rng_state().tolist()
    assert (states[1], position) == (np.random.get_state()[1].tolist(), np.random.get_state()[2])
    assert run.manifest["notebooks"]["mine"]["contents"][0]["text"] == "given"
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("cell", ["!echo no", "%%bash\necho no", "%cd .."])
def test_what_needs_a_kernel_is_named(cell, questions, tmp_path):
    own_notebook(tmp_path, cell)
    with pytest.raises(UserError, match=r"in mine\.ipynb needs a kernel"):
        evaluate(sighted, questions, notebooks="mine")


def test_a_notebooks_mistake_keeps_its_traceback_and_later_studies_stand_alone(
    questions, tmp_path, capsys
):
    own_notebook(tmp_path, "ratio = 1 / 0")
    with pytest.raises(ZeroDivisionError) as raised:
        evaluate(sighted, questions, notebooks="mine")
    assert "ratio = 1 / 0" in str(raised.getrepr(style="native"))
    study = Study("alone")
    study.say("shown again")
    assert (study.finish().folder / "report.html").is_file()
    assert "shown again" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"limt": 3}, "unknown key 'limt'; did you mean 'limit'"),
        ({"notebooks": ["plain", "safty"]}, "did you mean 'safety'"),
        ({"notebooks": []}, "`notebooks` is empty"),
        ({"notebooks": {"plain": {}, "fairness": {"pairs": -1}}}, "fairness: pairs"),
        ({"models": "baseline:constant"}, "first argument"),
        ({"model": "SmolVLM"}, "unknown model"),
        ({"model": 3}, "give a model as"),
        ({"data": "absent.csv"}, r"absent\.csv does not exist"),
        ({"data": None}, "`data` is None"),
        ({"processor": {"size": 3}}, "unknown key 'processor'"),
    ],
)
def test_a_mistake_is_told_before_any_notebook_runs(keys, message, questions, tmp_path):
    with pytest.raises(UserError, match=message):
        evaluate(**{"model": sighted, "data": questions, **keys})
    assert not (tmp_path / "outputs").exists()
