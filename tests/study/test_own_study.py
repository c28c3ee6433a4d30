"""The manual's example of a user's notebook, from a fresh working folder to the gate."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import drivetrust
from browser import lab  # noqa: F401
from drivetrust import Run, UserError
from drivetrust._cli import app
from own_notebooks import execute_here, run_without_kernels, write_example
from question_files import write_questions

TITLE = "Consistency under mirroring and paraphrase"
MODELS = """
from question_files import sighted

def steady(images, prompt):
    return sighted(images, prompt)

def swayed_by(words, images, prompt):
    return "Who knows?" if words in prompt else sighted(images, prompt)

def by_the_paraphrase(images, prompt):
    return swayed_by("Tell me", images, prompt)

def by_the_control(images, prompt):
    return swayed_by("ordinary day", images, prompt)
"""


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def prepared(folder):
    command("init", folder)
    write_example(folder)
    write_questions(folder / "data", scenes=12)
    (folder / "mine.py").write_text(MODELS)
    (folder / "params" / "mine.yaml").write_text(
        "models: [baseline:constant]\ndatasets: [../data/questions.csv]\n"
        "notebooks:\n  consistency: {wording: 'Tell me: {question}'}"
    )
    return folder


@pytest.fixture
def folder(tmp_path):
    return prepared(tmp_path / "my study")


def paraphrases(run):
    trials = run.table("consistency_trials")
    return {p.partition(":")[0] for p in trials.query("condition == 'paraphrased'")["prompt"]}


@pytest.mark.parametrize(
    ("arguments", "wording"),
    [
        ("drivetrust run {}/params/mine.yaml", "Tell me"),
        ("drivetrust run {}/params/mine.yaml --set wording=Say:{{question}}", "Say"),
        (
            "papermill {}/notebooks/consistency.ipynb done.ipynb -p params {}/params/mine.yaml",
            "Tell me",
        ),
    ],
)
def test_it_runs_from_any_folder_with_its_own_key(arguments, wording, folder, tmp_path):
    words = [word.format(folder) for word in arguments.split()]
    done = subprocess.run([sys.executable, "-m", *words], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    run = Run(folder / "outputs" / "mine")
    assert paraphrases(run) == {wording}
    report = (run.folder / "report.html").read_text("utf-8")
    assert f"<h2>{TITLE}" in report and "when nothing that matters has changed?</p>" in report


def test_it_runs_in_jupyterlab_and_the_inspector_shows_its_title(lab):  # noqa: F811
    expect = pytest.importorskip("playwright.sync_api").expect
    notebook = prepared(lab.folder) / "notebooks" / "consistency.ipynb"
    text = notebook.read_text("utf-8").replace("params = None", "params = 'params/mine.yaml'")
    notebook.write_text(
        text.replace(
            "run = study.finish()", "import drivetrust; drivetrust.inspect(study.finish())"
        ),
        "utf-8",
    )
    page = lab.open("notebooks/consistency.ipynb")
    lab.command("notebook:run-all-cells")
    inspector = page.locator(".dt-inspector")
    inspector.get_by_label("Study").select_option(label=TITLE)
    inspector.get_by_role("button", name="Open:").first.click()
    expect(inspector.locator(".dt-card")).to_contain_text(TITLE)
    assert paraphrases(Run(lab.folder / "outputs" / "mine")) == {"Tell me"}


def test_its_controls_are_honoured_and_its_measure_is_tested(folder, monkeypatch):
    monkeypatch.chdir(folder)
    for name in ("steady", "by_the_paraphrase", "by_the_control"):
        given = {"params": "params/mine.yaml", "name": name, "models": f"python:mine.py:{name}"}
        execute_here(folder / "notebooks" / "consistency.ipynb", parameters=given)

    worse = command("compare", "outputs/steady", "outputs/by_the_paraphrase")
    assert worse.exit_code == 3 and TITLE in worse.stdout
    rows = json.loads(
        command("compare", "outputs/steady", "outputs/by_the_paraphrase", "--json").stdout
    )
    verdicts = {(r["condition"], r["measure"]): r["verdict"] for r in rows["comparisons"]}
    assert verdicts == {
        ("(pooled)", "correct"): "regression",
        ("(pooled)", "agrees"): "regression",
        ("clean", "correct"): "no clear change",
        ("mirrored", "correct"): "no clear change",
        ("mirrored", "agrees"): "no clear change",
        ("paraphrased", "correct"): "regression",
        ("paraphrased", "agrees"): "regression",
    }
    assert command("compare", "outputs/steady", "outputs/by_the_control").exit_code == 0

    for name, is_shown in [("by_the_paraphrase", True), ("by_the_control", False)]:
        report = (folder / "outputs" / name / "report.html").read_text("utf-8")
        assert ("Who knows?" in report) == is_shown
        effects = Run(folder / "outputs" / name).table("consistency_effects")
        assert list(effects["estimate"]) == [0, -1 if is_shown else 1]
        failures = drivetrust.inspect(folder / "outputs" / name).selection().head(12)
        assert set(failures["reply"]) == {"Who knows?"}


def run_altered(folder, monkeypatch, old="", new="", *options):
    run_without_kernels(monkeypatch)
    notebook = folder / "notebooks" / "consistency.ipynb"
    notebook.write_text(notebook.read_text("utf-8").replace(old, new), "utf-8")
    return command("run", folder / "params" / "mine.yaml", *options)


@pytest.mark.parametrize(
    ("left_out", "message"),
    [('"parameters"', "no cell with the tag `parameters`"), ("study.finish()", "saved nothing")],
)
def test_what_was_forgotten_stops_even_a_rerun(left_out, message, folder, monkeypatch):
    assert run_altered(folder, monkeypatch).exit_code == 0
    error = run_altered(folder, monkeypatch, left_out, '"x"' if '"' in left_out else "0").exception
    assert isinstance(error, UserError) and message in str(error)


def test_a_misspelt_control_and_a_second_file_of_one_name_get_warnings(folder, monkeypatch):
    (folder / "notebooks" / "99_consistency.ipynb").write_bytes(
        (folder / "notebooks" / "consistency.ipynb")
        .read_bytes()
        .replace(b'padded\\"),', b'paded\\"),')
    )
    said = run_altered(folder, monkeypatch).stderr
    assert "99_consistency.ipynb is run, and not consistency.ipynb" in said
    assert "lack the control 'paded' that they name; did you mean 'padded'" in said


def test_a_text_key_may_start_with_a_brace(folder, monkeypatch):
    run_altered(folder, monkeypatch, "", "", "--set", "wording={question} Thanks.")
    assert all(one.endswith(" Thanks.") for one in paraphrases(Run(folder / "outputs" / "mine")))
