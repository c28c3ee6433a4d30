"""Studies on KITTI drives and bags, from the params to the saved run."""

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

import drivetrust
from drivetrust import ClipStudy, MonitorStudy, Run, planning
from drivetrust._cli import app
from inspector_widgets import click, opened
from kitti_drives import real_drive, tiny_drive
from own_notebooks import run_without_kernels
from ros_bags import tiny_messages, write_bag

# It stands still, unless the picture is dark: then it drives at the parked car.
BLINDED = """
import numpy as np

def plan(observation, seeds):
    is_dark = not observation.frames.any()
    return None, np.outer(observation.future_times / 3, [19.8, -7.3]) * is_dark
"""


def straight(observation, seeds):
    return "Keep lane", np.outer(observation.future_times, [8, 0])


def test_the_monitors_report_collisions_with_tracklets(tmp_path, monkeypatch):
    run_without_kernels(monkeypatch)
    monkeypatch.chdir(tmp_path)
    tiny_drive(tmp_path / "kitti")
    (tmp_path / "blinded.py").write_text(BLINDED, encoding="utf-8")
    params = {
        "planners": ["python:blinded.py:plan"],
        "clips": [{"kitti": "kitti", "every": 2}],
        "notebooks": {"monitors": {"tasks": ["consequences"], "conditions": ["blackout"]}},
    }
    (tmp_path / "drive.yaml").write_text(yaml.safe_dump(params), encoding="utf-8")
    result = CliRunner().invoke(app, ["run", "drive.yaml", "--out", "run"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    rows = Run(tmp_path / "run").table("monitors_consequences_by_clip")
    assert dict(rows.groupby("condition")["collision"].mean()) == {"clean": 0, "blackout": 1}


def test_frames_that_come_unevenly_still_make_sequences(shared_data, tmp_path):
    clips = {"kitti": real_drive(shared_data, tmp_path)}
    study = MonitorStudy(
        "monitors", out=tmp_path / "run", planners=[straight], clips=clips, moments=4
    )
    assert [len(sequence.clips) for sequence in study.sequences] == [4, 4]


@pytest.mark.parametrize("key", ["kitti", "bag"])
def test_the_inspector_finds_a_saved_runs_frames_again(tmp_path, sent, key):
    path = (
        tiny_drive(tmp_path) if key == "kitti" else write_bag(tmp_path / "a.mcap", tiny_messages())
    )
    camera = {"camera": {"height": 1.2}} if key == "bag" else {}
    clips = {key: path, "size": [32, 16], **camera}
    study = ClipStudy("perturbation", out=tmp_path / "run", planners=[straight], clips=clips)
    trials = planning.plan_trials(study.clips, ["noise_30"], study.seeding)
    study.rows("plans", planning.score_plans(study.plan(trials, "plans")))
    study.finish()
    originals, count = {job.key(True) for job in sent}, len(sent)
    inspector = drivetrust.inspect(Run(tmp_path / "run"), models=[straight])
    assert click(opened(inspector, condition="noise_30").widget, "Ask again")
    assert len(sent) > count and sent[-1].key(True) in originals
