"""What the users of a release keep in their working folders: functions and copied notebooks."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from drivetrust import Run, Study
from drivetrust._cli import app
from drivetrust._data import meaning
from drivetrust._fingerprint import fingerprint
from drivetrust._runs import Samples
from own_notebooks import run_without_kernels

WORKBENCH = Path(__file__).with_name("0.1.0-workbench")
FINGERPRINTS = [
    pytest.param(file.with_name("functions.py"), name, key, id=name)
    for file in sorted(Path(__file__).parent.glob("*-workbench/fingerprints.json"))
    for name, key in json.loads(file.read_bytes()).items()
]


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="the keys were written by Python 3.11")
@pytest.mark.parametrize(("file", "name", "key"), FINGERPRINTS)
def test_a_function_that_calls_drivetrust_keeps_its_cached_replies(file, name, key):
    assert fingerprint(runpy.run_path(str(file))[name]) == key


SMALLEST = """
models: [baseline:constant]
datasets: [{rendered: 1}]
clips: [{rendered: 4}]
embeddings: false
thumbnails: 0
notebooks:
  start_here: {}
  build_questions: {}
  train_reference_planner: {episodes: 64, epochs: 1, history_epochs: 1, held_out: 2}
  trustfulness: {open_questions: false}
  safety: {}
  robustness: {conditions: [dark]}
  privacy: {plates: 1, frame_limit: 1}
  fairness: {pairs: 1, irrelevant_prefixes: 5}
  perturbation: {conditions: [dark], defences: [median_3]}
  monitors: {conditions: [dark], moments: 2, tasks: [monitors, answerers], answerer_levels: [dark]}
  radar: {published: false}
  fairness_gaps: {}
  dose_response: {}
  aic: {}
  roc: {}
  audit: {}
  inspect: {}
"""


@pytest.fixture
def copied(request, tmp_path, monkeypatch):
    workbench = WORKBENCH.with_name(getattr(request, "param", WORKBENCH.name))
    shutil.copytree(workbench / "notebooks", tmp_path / "notebooks")
    (tmp_path / "p.yaml").write_text(SMALLEST)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Study, "figure", lambda *_, **__: None)  # Drawing is most of the cost.
    monkeypatch.setattr("drivetrust._cli._runner._FIGURES_AT_ONCE", 1)
    run_without_kernels(monkeypatch)
    return tmp_path


def run(*options):
    CliRunner().invoke(app, ["run", "p.yaml", *options], catch_exceptions=False)
    return Run("outputs/p")


def as_format_1(run):
    for file in (run.folder / "tables").glob("*.parquet"):
        table = pq.read_table(file)
        pq.write_table(table.drop(set(table.column_names) & set(meaning.DECLARATIONS)), file)
    manifest = {**run.manifest, "format_version": 1}
    (run.folder / "manifest.json").write_text(json.dumps(manifest))
    return Run(run.folder)


def test_the_notebooks_that_init_copied_still_run_and_their_rows_keep_their_meaning(copied):
    done = run()
    entries = done.manifest["notebooks"]
    assert len(entries) == 16  # The inspector saves nothing.
    assert entries["perturbation"]["title"] == "The perturbation study"
    assert entries["safety"]["params"]["attack_limit"] == 10
    roles = done.table("safety_trials").groupby("condition")["trial_role"].first()
    assert (roles["false_statement"], roles["irrelevant_statement"]) == ("effect", "control")

    # The same rows in a folder of format 1, which declared nothing, show the same failures.
    def worst(run):
        samples = Samples(run)
        return {
            name: samples.worst(samples.select({"dimension": name}), 20)
            for name in ("trustfulness", "safety", "robustness", "fairness", "perturbation")
        }

    declared = worst(done)
    assert worst(as_format_1(done)) == declared and declared["perturbation"]


@pytest.mark.parametrize("copied", ["0.2.0-workbench"], indirect=True)
def test_the_copies_of_the_second_release_still_run(copied):
    driven = "{conditions: [low_light_1], drive_seconds: 2, videos: 0}"
    (copied / "p.yaml").write_text(f"{SMALLEST}  limits: {driven}\n  closed_loop: {driven}\n")
    done = run()
    assert len(done.manifest["notebooks"]) == 18
    assert {"safety", "limits", "closed_loop"} <= set(done.scorecard()["dimension"])


def test_any_value_in_a_copys_cell_still_beats_the_params_file(copied):
    file = copied / "notebooks" / "01_trustfulness.ipynb"
    text = file.read_text("utf-8").replace("thumbnails = None", "thumbnails = 1000")
    file.write_text(text, "utf-8")
    params = run("--only", "trustfulness").manifest["notebooks"]["trustfulness"]["params"]
    assert (params["thumbnails"], params["open_questions"]) == (1000, False)
