"""The notebook `closed_loop` as a user runs it: cached, resumed, on workers, and gated."""

import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from drivetrust import ClosedLoopStudy, Run, UserError
from drivetrust._cli import app
from own_notebooks import run_without_kernels
from planted_planners import result

PLANNERS = """
import os
import numpy as np

def speed_of(observation):
    return float(np.linalg.norm(observation.history.positions[-2])) * 10

def lane(observation, sideways):
    return np.outer(observation.future_times, [speed_of(observation), sideways])

def steady(observation, seeds):
    return "Keep lane", lane(observation, 0)

def swerves_in_the_dark(observation, seeds):
    is_dark = observation.frames[0, -1].mean() < 30
    return "Keep lane", lane(observation, -0.015 * speed_of(observation) * is_dark)

def stand(observation, seeds):
    return None, np.zeros((64, 2))

def darkness(moment):
    return float(moment.observe().frames[0, -1].mean() < 30)

def mute(moment):
    pass

class Smoother:
    def __init__(self):
        self.reset()

    def reset(self):
        self.level, self.calls = 0, 0

    def __call__(self, observation, seeds):
        self.calls += 1
        with open(os.environ["CALLS"], "a") as file:
            file.write(".")
        if str(self.calls) == os.environ.get("DIE_AT") and observation.frames.mean() < 90:
            os.kill(os.getpid(), 9)
        self.level += 0.1 * (observation.frames[0, -1].mean() / 2000 - self.level)
        return "Keep lane", lane(observation, self.level)

smoother = Smoother()

def hidden(observation, seeds):
    return smoother(observation, seeds)
"""
EMPTY_ROADS = """
from drivetrust._world import world_clips

def clips():
    return [clip for clip in world_clips(200, 0) if clip.columns["scenario"] == "lane_keeping"]
"""


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_without_kernels(monkeypatch)
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    (tmp_path / "own.py").write_text(PLANNERS)
    (tmp_path / "roads.py").write_text(EMPTY_ROADS)


def study_of(planner, episodes=2, **keys):
    keys = {"clips": [{"rendered": episodes}], "drive_seconds": 2} | keys
    return ClosedLoopStudy("closed_loop", planners=[planner], **keys)


def sent(study):
    return [(stage.stage, stage.trials, stage.sent) for stage in study._engine.stages]


def test_the_steps_are_batched_cached_and_recorded_as_one_stage(monkeypatch):
    from drivetrust._engine import Engine

    sizes, run = [], Engine.run

    def noting(engine, model, jobs, *arguments, **keywords):
        sizes.append(len(jobs))
        return run(engine, model, jobs, *arguments, **keywords)

    monkeypatch.setattr(Engine, "run", noting)
    first, again = (study_of("reference", 3, onset_s=1) for _ in range(2))
    pd.testing.assert_frame_equal(first.drive(["dark"]), again.drive(["dark"]))
    # Until the onset, a drive's calls are those of its twin.
    assert sizes == [6] * 8 and sent(first) == [("drives", 24, 18)]
    assert sent(again) == [("drives", 24, 0)]


@pytest.mark.parametrize("workers", [None, 2])
def test_a_killed_planner_with_state_resumes_with_one_replay(workers, tmp_path, monkeypatch):
    program = f"""
import sys
from drivetrust import ClosedLoopStudy
keys = dict(clips=[{{"rendered": 2}}], drive_seconds=2, workers={workers} if sys.argv[1:] else None)
study = ClosedLoopStudy("closed_loop", planners=["python:own.py:smoother"], **keys)
study.rows("drives", study.drive(["dark"]))
study.finish()
"""
    with monkeypatch.context() as patch:
        patch.setenv("DIE_AT", "12")
        assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    (tmp_path / "calls").unlink()
    subprocess.run([sys.executable, "-c", program, "resume"], check=True)
    run = Run(tmp_path / "outputs" / "study")
    [stage] = run.manifest["notebooks"]["closed_loop"]["stages"]
    assert (stage["trials"], stage["failed"]) == (80, 0) and stage["cached"] == 31
    assert len((tmp_path / "calls").read_text()) == 60
    monkeypatch.setenv("DRIVETRUST_CACHE", str(tmp_path / "other"))
    whole = study_of("python:own.py:smoother").drive(["dark"])
    assert whole["max_offset"].nunique() == 4
    assert run.table("closed_loop_drives")["max_offset"].tolist() == whole["max_offset"].tolist()


def test_an_object_in_memory_is_left_reset_and_found_in_the_cache_again():
    namespace = {}
    exec(PLANNERS, namespace)
    for expected in (40, 0):
        study = study_of(namespace["smoother"])
        study.drive([])
        assert sent(study) == [("drives", 40, expected)] and namespace["smoother"].calls == 0


def test_a_planner_that_hides_its_state_is_warned_of(capsys):
    study_of("python:own.py:hidden").drive([])
    assert "hidden does not repeat itself" in capsys.readouterr().err


def test_workers_drive_as_one_process_does(tmp_path, monkeypatch, request):
    found = []
    for workers in (None, 2):
        monkeypatch.setenv("DRIVETRUST_CACHE", str(tmp_path / f"cache {workers}"))
        study = study_of("python:own.py:smoother", workers=workers)
        conditions = ["delay_0.3+visibility_50", "noise_30"]
        stateless = study_of("python:own.py:swerves_in_the_dark", workers=workers)
        found.append(study.drive(conditions))
        study._engine.unload()
        found[-1] = pd.concat([found[-1], stateless.drive(["low_light_5"])])
    request.addfinalizer(sys.modules["ray"].shutdown)
    pd.testing.assert_frame_equal(*found)
    assert not found[1]["failed"].any()


def test_a_vision_language_model_drives_too():
    def answer(images, prompt):
        return ", ".join(["[5.0, 0.0]"] * 13) if "pairs" in prompt else "The road is clear."

    study = study_of({"model": "vlm:python:", "answerer": answer}, 1)
    [drive] = study.drive([]).itertuples()
    assert (drive.plans, drive.unusable_plans, drive.explanation) == (4, 0, "The road is clear.")
    assert [stage for stage, *_ in sent(study)] == ["drives, explanation", "drives, trajectory"]


def run_file(name, notebook, keys, *flags):
    Path(f"{name}.yaml").write_text(yaml.safe_dump({"notebooks": {notebook: keys}}))
    outcome = CliRunner().invoke(app, ["run", f"{name}.yaml", *flags])
    assert outcome.exit_code == 0, outcome.output
    return outcome.output if flags else Run(f"outputs/{name}")


def params(planner, **keys):
    return {
        "planners": [{"model": f"python:own.py:{planner}", "name": "mine"}],
        "clips": ["python:roads.py:clips"],
        "drive_seconds": 7,
        **keys,
    }


def test_the_notebook_finds_the_crash_the_monitor_that_foresees_it_and_what_braking_avoids():
    keys = params("swerves_in_the_dark", conditions=["low_light_10", "noise_10"], videos=1)
    keys |= {"monitors": ["python:own.py:darkness"], "brake_for": []}
    run = run_file("whole", "closed_loop", keys)
    drives = run.table("closed_loop_drives").groupby("condition")["ends_badly"]
    assert drives.sum().to_dict() == {"clean": 0, "low_light_10": 20, "noise_10": 0}
    checks = run.scorecard().query("verdict == 'weak'")
    assert set(checks["condition"]) == {"low_light_10"} and set(checks["dimension"]) == {
        "closed_loop"
    }
    assert (
        result(run.table("closed_loop_signals"), "auroc", signal="sideways deviation").estimate == 1
    )
    monitors = run.table("closed_loop_monitors").query("monitor == 'darkness'")
    assert result(monitors, "recall").estimate > 0.5
    assert result(monitors, "needless_alarms").estimate == 0
    slowing = run.table("closed_loop_slowing").query("condition != 'clean'")
    assert result(slowing, "departures_avoided").estimate > 0
    assert result(slowing, "needless_stop_rate").estimate == 0
    assert len(list(run.folder.glob("videos/*.mp4"))) == 1


def test_a_monitor_that_never_gives_a_score_is_skipped_with_the_reason():
    keys = params("steady", conditions=["dark"], drive_seconds=2, analyses=["monitors"], videos=0)
    keys |= {"monitors": ["python:own.py:darkness", "python:own.py:mute"]}
    report = (run_file("mute", "closed_loop", keys).folder / "report.html").read_text()
    assert "monitor mute of mine" in report and report.count("no score at any moment") == 1


def test_compare_stops_a_checkpoint_that_leaves_the_road():
    keys = {"conditions": ["low_light_10"], "analyses": [], "videos": 0}
    for name, planner in (("old", "steady"), ("new", "swerves_in_the_dark")):
        run_file(name, "closed_loop", params(planner, **keys))
    worse, better = (
        CliRunner().invoke(app, ["compare", *(f"outputs/{name}" for name in order)])
        for order in (["old", "new"], ["new", "old"])
    )
    assert (worse.exit_code, better.exit_code) == (3, 0), worse.output + better.output


def test_a_dry_run_calls_nothing_and_counts_whole_drives(tmp_path):
    keys = {"planners": ["python:own.py:smoother"], "clips": [{"rendered": 6}], "analyses": []}
    output = run_file("dry", "closed_loop", keys | {"conditions": ["dark"]}, "--dry-run")
    assert "1200" in output.replace(",", "") and not (tmp_path / "calls").exists()


def test_limits_finds_where_drives_start_to_be_lost():
    keys = params("swerves_in_the_dark", conditions=["low_light"], pair_calls=0)
    run = run_file("lost", "limits", keys | {"requirement": "drives_lost < 30%"})
    [limit] = run.table("limits_conditions").itertuples()
    drives = run.table("limits_drives").groupby("condition")["ends_badly"].mean()
    assert limit.holds_to < limit.fails_at and 6 < limit.holds_to < 10
    assert drives[f"low_light_{limit.holds_to:g}"] < 0.3 < drives[f"low_light_{limit.fails_at:g}"]
    assert "good drives are lost" in run.scorecard()["finding"][0]
    [video] = (part for part in run.manifest["notebooks"]["limits"]["contents"] if "key" in part)
    assert (video["condition"], video["item"]) == (limit.condition, limit.worst_example)


def test_a_planner_cannot_meet_a_limit_on_collisions_by_standing():
    keys = {"requirement": "drive_collision < 30%", "conditions": ["low_light_1"], "pair_calls": 0}
    run = run_file("stands", "limits", params("stand", **keys))
    assert "drives stall or lack a plan" in run.scorecard()["finding"][0]


def test_a_monitor_that_does_not_exist_is_refused():
    with pytest.raises(UserError, match="did you mean 'temporal: path'"):
        study_of("reference", brake_for=["temporal path"])
