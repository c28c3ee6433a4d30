"""What is said when a notebook and a params file disagree, and how to repeat the run."""

import re
import shlex
from html import unescape

import nbformat
import pytest
from typer.testing import CliRunner

from drivetrust import QuestionStudy, Run, Study
from drivetrust._cli import app
from drivetrust._study import packaged_workbench
from own_notebooks import execute_here, run_without_kernels
from question_files import write_questions

NOTICE = "The notebook start_here overrides `models` of p.yaml"
CHOSEN = "models = [{'model': 'baseline:constant', 'name': \"the cell's\", 'yes_no': 'no'}]"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "my study"
    write_questions(folder, scenes=2)
    (folder / "notebooks").mkdir()
    (folder / "p.yaml").write_text(
        "models: [baseline:constant]\ndatasets: [questions.csv]\nnotebooks: [start_here]"
    )
    monkeypatch.chdir(folder)
    monkeypatch.setattr(Study, "figure", lambda *_: None)  # Drawing is most of the cost.
    run_without_kernels(monkeypatch)
    return folder


def write_copy(folder, lines, name="start_here"):
    notebook = nbformat.read(packaged_workbench() / "notebooks" / "start_here.ipynb", 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace('"start_here"', f'"{name}"')
        if "parameters" in cell.metadata.get("tags", ()):
            cell.source += f"\n{lines}"
    nbformat.write(notebook, folder / "notebooks" / f"{name}.ipynb")
    return folder / "notebooks" / f"{name}.ipynb"


def command(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def report(run="outputs/p"):
    return unescape((Run(run).folder / "report.html").read_text("utf-8"))


def reproducing(run="outputs/p"):
    return report(run).partition('id="reproduce"')[2].partition("<details>")[0]


@pytest.mark.parametrize("lines", [CHOSEN, CHOSEN + " * 1"], ids=["literal", "computed"])
def test_a_notebook_that_beats_the_file_says_so_once_in_each_place(lines, folder):
    write_copy(folder, lines)
    assert command("run", "p.yaml", "--dry-run").output.count(NOTICE) == 1
    assert command("run", "p.yaml").stderr.count(NOTICE) == 1
    assert list(Run("outputs/p").manifest["models"]) == ["the cell's"]
    assert report().count(NOTICE) == 1
    assert ("start_here.ipynb must set `models`" in reproducing()) == (lines != CHOSEN)


def test_it_says_so_in_jupyter_too_where_no_command_repeats_the_run(folder, capsys):
    execute_here(write_copy(folder, f"params = 'p.yaml'\n{CHOSEN}"))
    assert NOTICE in capsys.readouterr().err and NOTICE in report()
    assert "drivetrust run" not in reproducing()


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        ("models = 'baseline:constant'", []),
        ("models = None", []),
        ("limit = 3", []),
        (CHOSEN, ["--set", "models=baseline:constant"]),
    ],
)
def test_nothing_is_said_where_the_notebook_changes_nothing_of_the_files(lines, options, folder):
    write_copy(folder, lines)
    assert "overrides" not in command("run", "p.yaml", *options).stderr + report()
    assert list(Run("outputs/p").manifest["models"]) == ["constant"]


def test_the_reports_commands_repeat_the_run_after_the_notebook_is_gone(folder, monkeypatch):
    notebook = write_copy(folder, f"{CHOSEN}\nlimit = 5\ndatasets = ['other 🚗.csv']")
    write_questions(folder, scenes=3, name="other 🚗.csv")
    command("run", "p.yaml", "--only", "start_here", "--set", "seed=7", "--out", "elsewhere")
    lines = re.search("<pre>(.*)</pre>", reproducing("elsewhere"), re.DOTALL)[1].splitlines()
    first = Run((folder / "elsewhere").rename(folder / "first"))
    notebook.unlink()

    monkeypatch.chdir(folder.parent)
    (_, place), (_, *arguments) = map(shlex.split, lines)
    monkeypatch.chdir(place)
    command(*arguments)
    again = Run(folder / "elsewhere")
    assert again.table("start_here_trials").equals(first.table("start_here_trials"))
    entries = [run.manifest["notebooks"]["start_here"] for run in (first, again)]
    assert entries[0]["params"] == entries[1]["params"]


def test_a_program_that_overrides_the_file_is_not_passed_off_as_a_command():
    QuestionStudy("start_here", "p.yaml", limit=2).finish()
    assert "drivetrust run" not in reproducing()
    assert "run the notebook or program again" in reproducing()


def test_a_renamed_copy_says_which_of_its_changed_values_yield_to_the_file(folder):
    write_copy(folder, CHOSEN, "mine")
    said = command("run", "p.yaml", "--only", "mine").stderr
    assert "p.yaml overrides `models` of the notebook mine" in said
    assert list(Run("outputs/p").manifest["models"]) == ["constant"]
    write_copy(folder, "", "mine")
    assert "overrides" not in command("run", "p.yaml", "--only", "mine").stderr
