"""What a user sees when a function's files change, or cannot be known."""

import html
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from drivetrust import QuestionStudy, Run, UserError
from drivetrust._cli import app
from own_notebooks import contents, run_without_kernels, write_asking_notebook, write_notebook
from question_files import write_questions

PLANNER = """
import numpy as np
def plan(observation, seeds, weights="w.npy"):
    return None, np.outer(observation.future_times, np.load(weights))
"""
READER = "def answer(images, prompt):\n    return open('w.txt').read()"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_without_kernels(monkeypatch)
    write_questions(tmp_path, scenes=2)
    for name in ("first", "second"):
        write_asking_notebook(tmp_path, name)
    write("model.py", READER)
    write("w.txt", "Yes")
    write(
        "p.yaml",
        "models: [python:model.py:answer]\ndatasets: [questions.csv]\nnotebooks: [first, second]",
    )
    return tmp_path


def write(name, text):
    Path(name).write_text(text, "utf-8")


def command(*arguments):
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False)


def ask(study, questions=slice(None)):
    return study.ask(map(study.asking.trial, study.questions[questions]), "clean")


def run_study(name, **keys):
    study = QuestionStudy(name, "p.yaml", **keys)
    study.rows("trials", ask(study))
    return study.finish()


@pytest.mark.parametrize("arguments", ["{}", "{weights: w.npy}"], ids=["opened", "given"])
def test_a_planners_new_weights_are_run_and_fail_the_comparison(folder, arguments):
    write("planner.py", PLANNER)
    write_notebook(
        folder / "notebooks" / "plans.ipynb",
        "# Plans",
        "params = None",
        "study = ClipStudy.from_notebook('plans', globals())",
        "plans = study.plan(planning.plan_trials(study.clips, [], study.seeding), 'clean')",
        "study.rows('plans', planning.score_plans(plans))\nstudy.finish()",
        above="from drivetrust import ClipStudy, planning",
    )
    planner = f"{{model: 'python:planner.py:plan', arguments: {arguments}}}"
    write("p.yaml", f"planners: [{planner}]\nclips: [{{rendered: 12}}]\nnotebooks: [plans]")
    for out, speed, calls in [("old", 10, 12), ("new", 40, 12), ("restored", 10, 0)]:
        np.save("w.npy", [speed, 0])
        assert f"after {calls} model calls" in command("run", "p.yaml", "--out", out).stderr
    assert command("compare", "old", "new").exit_code == 3
    assert command("compare", "old", "restored").exit_code == 0
    assert "it read w.npy" in Path("new/report.html").read_text("utf-8")


def test_the_terminal_and_the_report_say_when_replies_rest_on_version():
    write("model.py", "import cv2\ndef answer(images, prompt): return str(cv2.imread('0.png'))")
    caveat = "The replies of answer rest on its `version`: it uses cv2"
    for out, calls in [("asked", 6), ("cached", 0)]:
        said = command("run", "p.yaml", "--out", out).stderr
        assert said.count(caveat) == 1 and f"after {calls} model calls" in said
        report = html.unescape(Path(out, "report.html").read_text("utf-8"))
        assert report.count("it uses cv2") == 1
    assert caveat in command("compare", "asked", "cached").output


def test_a_live_object_is_said_too(capsys):
    class Network:
        word = "Yes"

    network = Network()
    live = {"model": lambda images, prompt: network.word, "name": "live", "version": 1}
    report = run_study("first", models=[live]).folder / "report.html"
    assert "rest on its `version`: it holds a live object (Network)" in capsys.readouterr().err
    assert "it holds a live object (Network)" in report.read_text("utf-8")


def test_a_models_record_keeps_the_caveat_of_an_earlier_notebooks_corruption():
    def stamped(image, rng):
        return image + cv2.imread("0.png")[0, 0]

    study = QuestionStudy("first", "p.yaml")
    study.ask([study.asking.trial(study.questions[0], "stamped", corruption=stamped)], "stamped")
    study.finish()
    [caveat] = run_study("second").manifest["models"]["answer"]["caveats"]
    assert caveat.startswith("The replies under the corruption stamped rest on its `version`")


@pytest.mark.parametrize("cache", ["cache", "another machine's"])
def test_models_that_differ_only_in_a_file_never_share_a_name(folder, monkeypatch, cache):
    run_study("first")
    before = contents(folder / "outputs")
    write("w.txt", "No")
    refusal = pytest.raises(UserError, match="another model called 'answer', from first")
    with monkeypatch.context() as patch, refusal:
        patch.setenv("DRIVETRUST_CACHE", str(folder / cache))
        run_study("second")
    assert contents(folder / "outputs") == before
    write("w.txt", "Yes")
    assert list(run_study("second").manifest["notebooks"]) == ["first", "second"]


def test_new_weights_set_aside_the_notebooks_that_are_not_run_again():
    command("run", "p.yaml")
    write("w.txt", "No")
    assert "results of second have left" in command("run", "p.yaml", "--only", "first").stderr
    assert list(Run("outputs/p").manifest["notebooks"]) == ["first"]


EDITS = {"model.py": "def answer(images, prompt): return 'No'", "w.txt": "No"}


@pytest.mark.parametrize("file", EDITS)
def test_an_edit_between_two_notebooks_stops_the_run(folder, file):
    edit = f"__import__('pathlib').Path({file!r}).write_text({EDITS[file]!r})"
    write_notebook(
        folder / "notebooks" / "second.ipynb",
        "# Second",
        "params = None",
        f"{edit}\nstudy = QuestionStudy.from_notebook('second', globals())",
        "study.rows('trials', study.ask(map(study.asking.trial, study.questions), 'clean'))",
        "study.finish()",
        above="from drivetrust import QuestionStudy",
    )
    with pytest.raises(UserError, match="not the model that first has just run"):
        command("run", "p.yaml")
    assert list(Run("outputs/p").manifest["notebooks"]) == ["first"]


@pytest.mark.parametrize("file", EDITS)
def test_a_study_is_saved_only_once_the_edited_model_has_answered_everything(file):
    study = QuestionStudy("first", "p.yaml")
    ask(study)
    write(file, EDITS[file])
    ask(study, slice(1))
    with pytest.raises(UserError, match=f"{file} changed during the study"):
        study.finish()
    assert not Path("outputs").exists()
    study.rows("trials", ask(study))
    assert set(study.finish().table("first_trials")["reply"]) == {"No"}


def test_an_interpreter_that_restarts_after_an_edit_does_not_answer_for_the_old_file():
    edit = f"Path(__file__).write_text({EDITS['model.py']!r}); os._exit(1)"
    write("model.py", f"import os\nfrom pathlib import Path\ndef answer(images, prompt): {edit}")
    models = [{"model": "python:model.py:answer", "interpreter": sys.executable}]
    with pytest.raises(UserError, match=r"model\.py changed during the study"):
        run_study("first", models=models)
