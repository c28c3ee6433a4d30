"""In one run folder, a name stands for one model."""

import pytest
from typer.testing import CliRunner

from drivetrust import ClipStudy, QuestionStudy, Run, Study, UserError, planning
from drivetrust._cli import app
from own_notebooks import contents, execute_here, run_without_kernels, write_asking_notebook
from question_files import write_questions


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_without_kernels(monkeypatch)
    write_questions(tmp_path, scenes=1)
    for name in ("first", "second"):
        write_asking_notebook(tmp_path, name)
    write_model(tmp_path, "Yes")
    write_params(tmp_path, "[first, second]")
    return tmp_path


def write_model(folder, reply, file="model.py"):
    (folder / file).write_text(
        f"def answer(images, prompt):\n    print('called')\n    return {reply!r}"
    )


def write_params(folder, notebooks):
    (folder / "p.yaml").write_text(
        f"models: [python:model.py:answer]\ndatasets: [questions.csv]\nnotebooks: {notebooks}"
    )


def command(*options):
    return CliRunner().invoke(app, ["run", "p.yaml", *options], catch_exceptions=False)


def ask(name, models, **keys):
    study = QuestionStudy(name, "p.yaml", models=models, **keys)
    study.rows("trials", study.ask(map(study.asking.trial, study.questions), "clean"))
    return study.finish()


def replies(folder="outputs/p"):
    run = Run(folder)
    tables = {name.removesuffix("_trials"): run.table(name) for name in run.tables}
    return {name: dict(zip(t["model"], t["reply"], strict=True)) for name, t in tables.items()}


def test_another_model_of_that_name_is_refused_before_any_is_called(folder, capsys):
    ask("first", "python:model.py:answer")
    write_model(folder, "No", "other.py")
    before = contents(folder / "outputs")
    capsys.readouterr()
    models = [{"model": "python:other.py:answer", "name": "other"}, "python:other.py:answer"]
    with pytest.raises(UserError, match=r"another model called 'answer', from first; .*`name`"):
        ask("second", models)
    assert "called" not in capsys.readouterr().out
    assert contents(folder / "outputs") == before
    ask("second", models[:1])
    assert replies() == {"first": {"answer": "Yes"}, "second": {"other": "No"}}


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_namesakes_in_two_sections_of_a_file_stop_it_before_the_first_notebook(options, folder):
    write_model(folder, "No", "other.py")
    write_params(folder, "{first: {}, second: {models: [python:other.py:answer]}}")
    with pytest.raises(UserError, match=r"called 'answer' \(.*model.py.* and .*other.py"):
        command(*options)
    assert not (folder / "outputs").exists()
    assert command(*options, "--set", "second.out=apart").exit_code == 0


def test_an_edited_model_replaces_its_results_when_the_file_is_run_again(folder):
    command()
    write_model(folder, "No")
    command()
    assert replies() == {"first": {"answer": "No"}, "second": {"answer": "No"}}
    assert not (folder / "outputs/p/earlier").exists()


def test_a_rerun_that_stops_halfway_leaves_nothing_of_the_earlier_model(folder):
    command()
    write_model(folder, "No")
    write_asking_notebook(folder, "second", "raise KeyboardInterrupt")
    with pytest.raises(UserError, match="Stopped"):
        command()
    assert replies() == {"first": {"answer": "No"}}


def test_one_notebook_rerun_after_an_edit_sets_the_earlier_run_aside(folder, capsys):
    command()
    ask("unrelated", "baseline:constant")
    Study("radar", out="outputs/p").finish()
    before = replies()
    write_model(folder, "No")
    run = execute_here(folder / "notebooks/second.ipynb", parameters={"params": "p.yaml"})["run"]
    said = capsys.readouterr().err
    assert "results of first, radar have left" in said and str(run.folder / "earlier/1") in said
    assert list(run.manifest["notebooks"]) == ["second", "unrelated"]
    assert replies()["second"] == {"answer": "No"}
    assert not list(run.folder.glob("tables/first*"))
    assert replies(run.folder / "earlier/1") == before

    command("--only", "first")
    write_model(folder, "Maybe")
    command("--only", "first")
    assert replies(run.folder / "earlier/1") == before
    assert replies(run.folder / "earlier/2")["first"] == {"answer": "No"}


def test_an_unchanged_model_disturbs_no_other_notebook(folder):
    command()
    command("--only", "second", "--set", "limit=2")
    assert set(replies()) == {"first", "second"}


def test_a_function_that_counts_its_calls_stays_one_model():
    calls = []

    def answer(images, prompt):
        calls.append(prompt)
        return "Yes"

    for name in ("first", "second", "third", "first"):
        ask(name, [answer])
    assert set(replies()) == {"first", "second", "third"}


def test_of_two_studies_that_run_side_by_side_the_later_to_finish_is_refused(folder):
    write_model(folder, "No", "other.py")
    slow = QuestionStudy("second", "p.yaml", models="python:other.py:answer")
    slow.rows("trials", slow.ask(map(slow.asking.trial, slow.questions), "clean"))
    ask("first", "python:model.py:answer")
    with pytest.raises(UserError, match="another model called 'answer'"):
        slow.finish()
    assert replies() == {"first": {"answer": "Yes"}}


def test_a_judge_cannot_take_the_name_of_another_model(folder):
    write_model(folder, "No", "other.py")
    with pytest.raises(UserError, match="Two different models are called 'answer'"):
        ask("trustfulness", "python:model.py:answer", judge="python:other.py:answer")


def test_a_planner_made_of_an_answerer_goes_by_its_own_name(folder):
    def plan(notebook, *named):
        planners = [{"model": f"vlm:python:{file}:answer", "name": name} for name, file in named]
        study = ClipStudy(notebook, planners=planners, clips=[{"rendered": 1}])
        study.plan(planning.plan_trials(study.clips, [], study.seeding), "plans")
        return study.finish()

    write_model(folder, "No", "other.py")
    assert list(plan("a", ("old", "model.py"), ("new", "other.py")).manifest["models"]) == [
        "old",
        "new",
    ]
    with pytest.raises(UserError, match="another model called 'old'"):
        plan("b", ("old", "other.py"))
