"""Runs the fenced blocks of the README and the docs, in a folder of stand-in files.

Every block is run by the test of its language, unless `NOT_RUN` says why it cannot be. The cells of
the example study are run as the notebook that they make.
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from unittest import mock

import cv2
import nbformat
import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from doc_pages import BLOCKS, block_with
from drivetrust import ClipStudy, MonitorStudy, QuestionStudy, Run, planning, views
from drivetrust._cli import app
from drivetrust._sources import DOWNLOADS, QUESTION_FORMATS
from drivetrust._study import Notebooks, ParamsFile, Study, packaged_workbench
from drivetrust.planning import monitors
from kitti_drives import tiny_drive
from own_notebooks import EXAMPLE, run_without_kernels, write_example
from question_files import write_questions
from ros_bags import tiny_messages, write_bag
from small_runs import question_run
from tiny_models import save_tiny_model
from training_runs import in_memory, trainer_for

# By page and pattern of command. `drivetrust run` among them still has its params validated.
NOT_RUN = {
    ("README.md", "make demo"): ".ci/run runs it",
    ("README.md", "make lab"): "it serves JupyterLab until stopped, which the browser tests do",
    ("README.md", "drivetrust run params/published.yaml"): ".ci/run runs it",
    ("README.md", "drivetrust run study.yaml"): "minutes of two real models; its dry run is run",
    ("docs/reproducing.md", "drivetrust download autotrust"): "it fetches from GitHub",
    ("docs/reproducing.md", "drivetrust download nuscenes-mini"): "it fetches from Motional",
    ("docs/reproducing.md", "export OPENAI_API_KEY=*"): "it needs real keys",
    ("docs/reproducing.md", "drivetrust run params/autotrust.yaml*"): "gated weights and a GPU",
    ("docs/reproducing.md", "drivetrust run params/nuscenes-mini.yaml"): "it needs that download",
    ("docs/alpamayo.md", "git clone*"): "it fetches from GitHub",
    ("docs/alpamayo.md", "pip install*"): "it changes the environment",
    ("docs/alpamayo.md", "drivetrust run params/lost-in-fog.yaml*"): "gated weights and data",
    ("docs/alpamayo.md", "DRIVETRUST_TEST_*"): "tests that need NVIDIA's checkouts",
    ("docs/own-model.md", "DRIVETRUST_TEST_*"): "tests that need the makers' checkouts",
    ("docs/clusters.md", "#!/bin/bash*"): "it needs Slurm and GPUs",
    ("docs/methods/reference-planner.md", "papermill*"): "minutes of training; .ci/run trains less",
}
TWO_MODELS = ("SmolVLM-256M-Instruct", "SmolVLM2-500M-Video-Instruct")


def blocks(language):
    return pytest.mark.parametrize(
        "block", [b for b in BLOCKS if b.language == language and b not in EXAMPLE], ids=str
    )


def commands_of(block):
    if block.text.startswith("#!"):
        return [block.text]
    lines = block.text.replace("\\\n", " ").splitlines()
    return [command for line in lines if (command := line.partition(" #")[0].strip())]


COMMANDS = [(b.page, command) for b in BLOCKS if b.language == "sh" for command in commands_of(b)]


def excuse_for(page, command):
    return next((key for key in NOT_RUN if key[0] == page and fnmatchcase(command, key[1])), None)


def drivetrust(*arguments, exit_code=0):
    result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.stdout


def write_video(path, seconds):
    path.parent.mkdir(exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, (64, 48))
    for index in range(10 * seconds):
        writer.write(np.full((48, 64, 3), 100 + index, np.uint8))
    writer.release()


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    drivetrust("init", str(folder))
    questions = pd.read_csv(write_questions(folder / "frames")).assign(weather="dry", road="town")
    shutil.copytree(folder / "frames", folder, dirs_exist_ok=True)
    for name in ("questions.csv", "questions.de.csv"):
        questions.to_csv(folder / name, index=False)
    questions.to_excel(folder / "questions.xlsx", index=False)
    labels = questions[["id"]].assign(pedestrian_age=["young", "older"] * 9, uses_wheelchair="no")
    labels.to_csv(folder / "labels.csv", index=False)
    built = folder / "outputs" / "depot" / "questions"
    shutil.copytree(folder / "frames", built)
    for name in ("questions.jsonl", "questions_zh.jsonl"):
        questions.to_json(built / name, orient="records", lines=True)

    write_video(folder / "drive.mp4", 2)
    write_video(folder / "footage" / "a.mp4", 2)
    write_video(folder / "drives" / "a.mp4", 9)
    (folder / "poses").mkdir()
    poses = pd.DataFrame({"time": range(10), "x": range(0, 100, 10), "y": 0})
    poses.to_csv(folder / "poses" / "a.csv", index=False)

    shutil.copytree(folder / "frames", folder / "depot" / "monday")
    (folder / "logs").mkdir()
    path = np.column_stack([np.arange(-15.0, 65), np.zeros(80)])
    frames = np.full((2, 48, 64, 3), 100, np.uint8)
    np.savez(folder / "logs" / "monday.npz", frames=frames, past=path[:16], future=path[16:])

    write_example(folder)
    files = {
        "consistency.yaml": block_with("docs/own-study.md", "notebooks:").text,
        "study.yaml": block_with("README.md", "questions.xlsx").text,
        "drive.yaml": block_with("README.md", "drive.mp4").text,
        "planner.py": block_with("README.md", "def plan").text,
        "my_model.py": block_with("docs/own-model.md", "def answer").text,
        "depot.py": block_with("docs/own-data.md", "def questions").text,
        "depot/monday/lights.json": '{"0.png": "red", "1.png": "green"}',
        "logs.py": block_with("docs/own-planner.md", "def clips").text,
        "keeper.py": block_with("docs/own-planner.md", "class Keeper").text,
        "lens.py": "def scratches(image, rng):\n    return image // 2\n",
        "base/config.json": "{}",
        "checkpoint-500/config.json": "{}",
        "lora/adapter_config.json": "{}",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    shutil.copytree(
        save_tiny_model("llava", folder / "my-checkpoint"), folder / "runs/checkpoint-5"
    )
    weights = packaged_workbench() / "lib" / "drivetrust" / "_models" / "reference"
    shutil.copytree(weights, folder / "outputs" / "mine" / "weights")

    models = [{"model": "baseline:constant", "name": name} for name in TWO_MODELS]
    with mock.patch.dict(os.environ, DRIVETRUST_CACHE=str(folder / "cache")):
        run = question_run(folder / "outputs" / "study", folder / "questions.csv", models)
        study = QuestionStudy(
            "trustfulness", out=run.folder, models=models, datasets=folder / "questions.csv"
        )
        study.rows("trials", study.ask(map(study.asking.trial, study.questions), "clean"))
        study.finish()
    for name in ("demo", "v1", "v2"):
        shutil.copytree(run.folder, folder / "outputs" / name)
    return folder


@pytest.fixture
def folder(stand_ins, tmp_path, monkeypatch):
    folder = Path(shutil.copytree(stand_ins, tmp_path / "my study"))
    monkeypatch.chdir(folder)
    run_without_kernels(monkeypatch)
    # A port of our own, at which nothing answers: no example may call an API.
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port.getsockname()[1]}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield folder


def test_every_block_is_in_a_language_that_is_run():
    languages = ("sh", "python", "yaml", "csv", "json")
    assert [str(b) for b in BLOCKS if b.language not in languages and b not in EXAMPLE] == []


def test_every_excuse_is_still_needed():
    assert set(NOT_RUN) - {excuse_for(*command) for command in COMMANDS} == set()


@pytest.mark.parametrize(("page", "command"), [c for c in COMMANDS if not excuse_for(*c)])
def test_a_command_runs(page, command, folder):
    program, *arguments = shlex.split(command)
    assert program in ("drivetrust", "papermill"), "run it here, or list it in NOT_RUN"
    assert not set(arguments) & set(DOWNLOADS), "list a download in NOT_RUN"
    if program == "papermill":
        launch = [sys.executable, "-m", program, *arguments]
        done = subprocess.run(launch, capture_output=True, encoding="utf-8", check=False)
        assert done.returncode == 0, done.stderr
        assert nbformat.read(arguments[1], 4).cells[-1].metadata.papermill.status == "completed"
    elif arguments[0] == "run" and "--dry-run" not in arguments:
        drivetrust(*arguments)
        run = Run(folder / "outputs" / Path(arguments[1]).stem)
        assert run.manifest["model_calls"] and (run.folder / "report.html").is_file()
    elif "--margin" in arguments:
        # The runs here are too small to rule out so small a loss.
        assert "more scenes would decide" in drivetrust(*arguments, exit_code=4)
    else:
        assert drivetrust(*arguments).strip()


@pytest.mark.parametrize(
    "command", [c for page, c in COMMANDS if excuse_for(page, c) and c.startswith("drivetrust run")]
)
def test_a_study_that_cannot_run_here_has_valid_params(command, folder, monkeypatch):
    monkeypatch.setattr("drivetrust._study._steps.all_problems", lambda notebooks: [])
    reached = []
    monkeypatch.setattr("drivetrust._cli._runner.run_steps", reached.extend)
    monkeypatch.setattr("drivetrust._cli._runner.dry_run_report", reached.extend)
    drivetrust(*shlex.split(command)[1:])
    assert reached


@pytest.mark.parametrize(
    "name", sorted(path.name for path in packaged_workbench().glob("params/*"))
)
def test_a_packaged_params_file_is_valid_and_has_no_idle_key(name, folder):
    file = ParamsFile(folder / "params" / name)
    assert [Study(notebook, file.path) for notebook in file.sections]
    assert file.unread_keys([]) == []


@blocks("yaml")
def test_a_params_file_passes_a_dry_run(block, folder, request):
    options = ["--dry-run", "--set", "limit=3"]
    if "nuscenes-mini" in block.text:
        real = request.getfixturevalue("shared_data") / "nuscenes"
        shutil.copytree(real, folder / "data" / "nuscenes-mini")
    if "kitti:" in block.text:
        tiny_drive(folder / "kitti")
    if "bag:" in block.text:
        write_bag(folder / "bags" / "monday.mcap", tiny_messages())
    if "qa-pairs" in block.text:
        real = request.getfixturevalue("shared_data") / "autotrust"
        for part in ("qa-pairs/private", "images/DriveLM"):
            shutil.copytree(real / part, folder / part)
        options += ["--set", "missing_images=skip", "--only", "privacy"]
    elif "notebooks" not in (keys := yaml.safe_load(block.text)):
        # One notebook for each kind of data; the README's commands go through all five.
        options += ["--only", "start_here"] * bool(keys.keys() & {"models", "datasets"})
        options += ["--only", "perturbation"] * bool(keys.keys() & {"planners", "clips"})
    file = folder / ("params" if "../" in block.text else "") / "example.yaml"
    file.write_text(block.text, encoding="utf-8")
    header, *rows = drivetrust("run", str(file), *options).partition("\n\n")[0].splitlines()
    assert "trials" in header
    assert rows and {row.split()[0] for row in rows} <= set(Notebooks(folder))


@blocks("python")
def test_python_runs(block, folder, monkeypatch):
    if "../" in block.text:
        monkeypatch.chdir(folder / "notebooks")
    namespace = {}
    if "trainer.train()" in block.text:
        namespace["trainer"] = trainer_for(*in_memory("hf:my-checkpoint"), "runs", max_steps=1)
    exec(block.text, namespace)
    # A function must also be called, and only the tests below know how.
    defined = set(re.findall(r"^def (\w+)", block.text, re.MULTILINE))
    assert defined <= {"plan", "answer", "unsure", "questions", "clips"}


def test_the_readmes_planner_slows_down_in_the_dark(folder):
    study = ClipStudy("perturbation", "drive.yaml")
    trials = planning.plan_trials(study.clips, ["dark", "noise_10"], study.seeding)
    scored = planning.score_plans(study.plan(trials, "plans"))
    moved = scored.groupby("condition")["l2"].min()
    assert moved["dark"] > 5 and moved["noise_10"] == 0


def test_the_planner_with_state_carries_it_from_frame_to_frame(folder):
    [planner] = yaml.safe_load(block_with("docs/own-planner.md", "keeper.py:").text)["planners"]
    study = ClipStudy("perturbation", planners=[planner], clips="drive.mp4")
    first, second = study.plan(planning.plan_trials(study.clips, [], study.seeding), "")[
        "trajectory"
    ]
    assert first.shape == (6, 2) and 0 < first[0, 1] < second[0, 1] < 0.5


def test_the_answerer_answers(folder):
    study = QuestionStudy(
        "start_here", models="python:my_model.py:answer", datasets="questions.csv"
    )
    assert set(study.ask(map(study.asking.trial, study.questions), "clean")["reply"]) == {"No"}


def test_the_sources_of_ones_own_are_short_and_give_their_items(folder):
    assert len((folder / "depot.py").read_text("utf-8").splitlines()) < 30
    study = QuestionStudy("start_here", datasets="python:depot.py:questions")
    assert [(q.answer, q.scene) for q in study.questions] == [("A", "monday"), ("C", "monday")]
    [clip] = ClipStudy("perturbation", clips="python:logs.py:clips").clips
    assert (clip.scene, clip.truth.shape, len(clip.history.times)) == ("monday", (64, 2), 16)


def test_the_planner_study_has_its_control_and_draws_metres(folder):
    namespace = {}
    exec(block_with("docs/own-planner.md", "Measure(").text, namespace)
    roles = namespace["run"].table("reach_plans").groupby("condition")["trial_role"].first()
    assert dict(roles) == {"clean": "baseline", "fog_heavy": "effect", "bright": "control"}
    # Also for one who forgets `percent=False`.
    means = namespace["means"]
    low, high = views.dot_plot(means, row="condition", title="", xlabel="").axes[0].get_xlim()
    assert means["estimate"].between(low, high).all() and high < 2 * means["high"].max()


def test_the_maintainers_source_needs_only_its_place_in_the_list(folder, request):
    namespace = {}
    exec(block_with("docs/architecture.md", "class Coco").text, namespace)
    QUESTION_FORMATS.append(namespace["Coco"])
    request.addfinalizer(QUESTION_FORMATS.pop)
    file = folder / "depot" / "monday" / "coco.json"
    study = QuestionStudy("start_here", models="baseline:constant", datasets={"coco": file})
    assert study.params.problems() == [f"{file} does not exist; correct `coco`."]

    row = {"question": "Is it red?", "answer": "Yes", "file_name": "0.png"}
    file.write_text(json.dumps({"questions": [row]}))
    [question] = study.questions
    assert (question.kind, question.images[0].path) == ("yes_no", file.with_name("0.png"))
    assert study.finish().manifest["notebooks"]["start_here"]["data"]["coco"]["file"] == "coco.json"


def test_the_monitor_scores(folder):
    text = block_with("docs/methods/monitors.md", "def unsure").text
    (folder / "mine.py").write_text(text, encoding="utf-8")
    given = {"planners": "python:planner.py:plan", "monitors": "python:mine.py:unsure"}
    study = MonitorStudy("monitors", clips="drive.mp4", moments=2, **given)
    steps = monitors.sequence_steps(study.sequences, ["dark"], study.splits, study.seeding)
    assert set(study.watch(steps, study.params.own_monitors)["score:unsure"]) == {0}


@blocks("csv")
def test_a_table_is_read(block, folder):
    (folder / "example.csv").write_text(block.text, encoding="utf-8")
    rows = len(block.text.splitlines()) - 1
    if "question" in block.text:
        assert len(drivetrust("check", "example.csv", "--jsonl").splitlines()) == rows
    else:
        shape = {"history": 2, "waypoints": 1}
        clips = [{"video": "drive.mp4", "poses": "example.csv", **shape}]
        assert ClipStudy("perturbation", planners="python:planner.py:plan", clips=clips).clips


@blocks("json")
def test_recorded_plans_are_analysed(block, folder):
    (clean,) = map(json.loads, block.text.splitlines())
    rows = [clean, {**clean, "condition": "dark", "explanation": "Stop"}]
    (folder / "plans.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    assert (
        json.loads(drivetrust("analyze", "plans.jsonl", "--json"))["conditions"]["dark"][
            "flip_rate"
        ]
        == 1
    )
