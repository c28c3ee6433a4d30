"""Planners as they are: with state, with their own waypoints, or with steering."""

import signal
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.integrate import solve_ivp

import drivetrust
from drivetrust import Clip, ClipStudy, MonitorStudy, UserError, planning
from drivetrust._data import waypoint_times
from drivetrust.planning import defence_trials, monitors, plan_trials, sample_trials, score_plans

SMOOTHER = """
import os
import numpy as np

class Smoother:
    def __init__(self, share=0.1):
        self.share = share
        self.reset()

    def reset(self):
        self.level = None

    def __call__(self, observation, seeds):
        seen = observation.frames[0, -1].mean() / 100
        if seen > 2 and os.environ.get("DIE_IN_FOG"):
            os.kill(os.getpid(), 9)
        self.level = seen if self.level is None else self.level + self.share * (seen - self.level)
        return "Keep lane", np.outer(observation.future_times, [10, 0]) + [0, self.level]

planner = Smoother()
method = Smoother().__call__

def function(observation, seeds):
    return planner(observation, seeds)

function.reset = planner.reset
"""


def identity(image, rng):
    return image


def grey(drive, frame):
    return 20 + 40 * drive + 3 * frame


@pytest.fixture
def footage(tmp_path, monkeypatch):
    """Two drives of 3.5 s at 10 frames a second and 10 m/s, each frame a little brighter."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "planner.py").write_text(SMOOTHER)
    (tmp_path / "poses").mkdir()
    times = np.arange(-2.0, 12)
    for drive in range(2):
        (folder := tmp_path / "frames" / f"drive{drive}").mkdir(parents=True)
        for frame in range(36):
            Image.new("RGB", (32, 24), (grey(drive, frame),) * 3).save(folder / f"{frame}.png")
        poses = pd.DataFrame({"time": times, "x": 10 * times, "y": 0})
        poses.to_csv(tmp_path / "poses" / f"drive{drive}.csv", index=False)
    return {"frames": tmp_path / "frames", "fps": 10, "poses": tmp_path / "poses"}


def study_of(planner, clips, **options):
    return ClipStudy("perturbation", planners=[planner], clips=[clips], **options)


def scored(study, conditions=(identity, "fog_0.9")):
    return score_plans(study.plan(plan_trials(study.clips, conditions, study.seeding), "plans"))


def sideways(plans, condition="clean"):
    return [path[0, 1] for path in plans.loc[plans["condition"] == condition, "trajectory"]]


def smoothed(drive, frames):
    levels = pd.Series([grey(drive, frame) / 100 for frame in frames], frames)
    return levels.ewm(alpha=0.1, adjust=False).mean()


def calls(study):
    return sum(stage.sent for stage in study._engine.stages)


def warnings_of(study):
    return [part["text"] for (kind, _), part in study._contents.items() if kind == "warning"]


@pytest.mark.parametrize(
    "planner",
    [
        *(f"python:planner.py:{name}" for name in ("planner", "Smoother", "method", "function")),
        {"model": "python:planner.py:Smoother", "interpreter": sys.executable},
    ],
    ids=str,
)
def test_a_planner_with_reset_sees_each_drive_alone_and_in_order(planner, footage):
    study = study_of(planner, footage)
    plans = scored(study)
    expected = [smoothed(drive, range(5, 36))[[5, 15, 25, 35]] for drive in range(2)]
    assert sideways(plans) == pytest.approx(np.concatenate(expected))
    assert set(plans.query("condition == 'identity'")["l2"]) == {0}
    assert plans.query("condition == 'fog_0.9'")["l2"].min() > 1
    assert not warnings_of(study)


@pytest.mark.parametrize(
    ("fps", "keys", "frames"),
    [
        (2, {}, range(5, 36, 5)),
        (1000, {}, range(5, 36)),
        (0.1, {}, range(5, 36, 10)),
        (5, {"stretch": 2}, range(21, 36, 2)),
    ],
)
def test_it_is_called_at_its_own_rate_from_the_start_of_its_scene(fps, keys, frames, footage):
    study = study_of({"model": "python:planner.py:planner", "fps": fps}, footage | keys)
    assert sideways(scored(study, []))[3] == pytest.approx(smoothed(0, frames)[35])


def test_a_plan_does_not_depend_on_which_clips_are_sampled(footage, tmp_path, monkeypatch):
    every = scored(study_of("python:planner.py:planner", footage), ["noise_30"])
    monkeypatch.setenv("DRIVETRUST_CACHE", str(tmp_path / "other"))
    few = scored(study_of("python:planner.py:planner", footage, limit=3), ["noise_30"])
    same = few[["item", "condition"]].merge(every)
    assert np.array_equal(np.stack(same["trajectory"]), np.stack(few["trajectory"]))


def test_a_changed_frame_renews_the_plans_after_it_and_no_others(footage):
    before = sideways(scored(study_of("python:planner.py:planner", footage), []))
    again = study_of("python:planner.py:planner", footage)
    assert sideways(scored(again, [])) == before and calls(again) == 0

    Image.new("RGB", (32, 24), "white").save(footage["frames"] / "drive0" / "17.png")
    changed = study_of("python:planner.py:planner", footage)
    after = sideways(scored(changed, []))
    assert np.flatnonzero(np.not_equal(before, after)).tolist() == [2, 3] and calls(changed) == 2


def test_an_object_in_memory_is_found_in_the_cache_again(footage):
    namespace = {}
    exec(SMOOTHER, namespace)
    for expected in (24, 0):
        study = study_of(namespace["planner"], footage)
        assert set(scored(study).query("condition == 'identity'")["l2"]) == {0}
        assert calls(study) == expected and not warnings_of(study)


@pytest.mark.parametrize("options", ["", "workers=2"])
def test_a_killed_run_resumes_to_the_same_plans(options, footage, tmp_path, monkeypatch):
    program = f"""
        import sys
        from drivetrust import ClipStudy, planning
        def identity(image, rng):
            return image
        clips = {{"frames": "frames", "fps": 10, "poses": "poses"}}
        keys = dict({options}) if len(sys.argv) > 1 else {{}}
        study = ClipStudy("own", planners="python:planner.py:planner", clips=[clips], **keys)
        for count in (2, 8):
            conditions = [identity, "fog_0.9"][: count // 2]
            trials = planning.plan_trials(study.clips[:count], conditions, study.seeding)
            plans = study.plan(trials, "plans")
        study.rows("plans", planning.score_plans(plans))
        study.finish()
    """
    (tmp_path / "program.py").write_text(textwrap.dedent(program))
    with monkeypatch.context() as patch:
        patch.setenv("DIE_IN_FOG", "1")
        assert subprocess.run([sys.executable, "program.py"]).returncode == -signal.SIGKILL
    subprocess.run([sys.executable, "program.py", "resume"], check=True)
    run = drivetrust.Run(tmp_path / "outputs" / "study")
    assert 4 <= run.manifest["notebooks"]["own"]["stages"][1]["cached"] < 24
    resumed = planning.restored_plans(run.table("own_plans"))
    monkeypatch.setenv("DRIVETRUST_CACHE", str(tmp_path / "other"))
    whole = scored(study_of("python:planner.py:planner", footage))
    assert np.array_equal(np.stack(resumed["trajectory"]), np.stack(whole["trajectory"]))
    assert set(resumed.query("condition == 'identity'")["l2"]) == {0}


class Watcher:
    version = 1

    def __init__(self, fails_at=None):
        self.drives, self.fails_at = [], fails_at

    def reset(self):
        self.drives.append([])

    def __call__(self, observation, seeds):
        self.drives[-1].append(observation.frames[0, -1])
        if observation.frames[0, -1, 0, 0, 0] == self.fails_at:
            raise ValueError("no lane")
        return None, np.outer(observation.future_times, [10, 0])


def test_defences_and_samples_last_the_whole_drive_and_dirt_stays_in_place(footage):
    study = study_of(watcher := Watcher(), footage)
    last = study.clips[3:4]
    trials = defence_trials(last, ["blackout"], [lambda image, rng: 255 - image], study.seeding)
    study.plan(trials[1:], "defended")
    assert np.shape(watcher.drives[0])[0] == 31 and np.min(watcher.drives[0]) == 255

    for file in footage["frames"].glob("*/*.png"):
        Image.new("RGB", (32, 24), "white").save(file)
    study = study_of(watcher := Watcher(), footage, out="other")
    plans = study.plan(
        sample_trials(study.clips[3:4], ["soiled_lens"], 2, study.seeding)[1:], "mud"
    )
    [shown] = study.pictures(plans["image_keys"][0])
    assert shown.min() < 200 and (np.array(watcher.drives[0]) == shown).all()


def test_an_error_fails_the_rest_of_its_drive_and_names_the_frame(footage):
    plans = scored(study_of(Watcher(fails_at=grey(0, 17)), footage), [])
    assert plans["failed"].tolist() == [False, False, True, True] + [False] * 4
    assert "at drive0/17.png" in plans["error"][3] and "no lane" in plans["error"][3]


def test_clips_from_code_are_replayed_a_scene_at_a_time(footage, capsys):
    frames = [np.full((16, 16, 3), level, np.uint8) for level in (10, 50, 20, 60)]
    clips = [Clip(frames=[frame], scene="ab"[at % 2]) for at, frame in enumerate(frames)]
    plans = scored(study_of("python:planner.py:planner", clips), [])
    assert sorted(sideways(plans)) == pytest.approx([0.1, 0.11, 0.5, 0.51])
    assert "on its clips alone" in capsys.readouterr().err


def test_what_cannot_be_done_in_order_is_skipped_with_the_reason(footage, capsys):
    class Explains(Watcher):
        def __call__(self, observation, seeds, explanation=None):
            return "Keep lane", super().__call__(observation, seeds)[1]

    study = MonitorStudy("monitors", planners=[Explains()], clips=[footage])
    steps = monitors.sequence_steps(study.sequences, ["dark"], study.splits, study.seeding, onset=1)
    assert study.watch(steps, monitors.rule_monitors()).empty
    assert study.force_explanations(plan_trials(study.clips, ["dark"], study.seeding)).empty
    assert set(scored(study, ["frozen_frame"])["condition"]) == {"clean"}
    said = capsys.readouterr().out
    assert said.count("it keeps state") == 3 and "frozen_frame lasts for one clip" in said


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        (("reset", "start"), "give it a reset() method"),
        (("self.level = None", "self.level = getattr(self, 'level', None)"), "clear all its state"),
    ],
)
def test_undeclared_state_is_caught_and_told_again_from_the_cache(
    change, remedy, footage, tmp_path, capsys
):
    (tmp_path / "planner.py").write_text(SMOOTHER.replace(*change))
    for expected in (24, 0):
        study = study_of("python:planner.py:planner", footage)
        study.rows("plans", scored(study))
        [warning] = warnings_of(study)
        assert calls(study) == expected and remedy in warning and warning in capsys.readouterr().err
    report = (study.finish().folder / "report.html").read_text("utf-8")
    assert 0 < report.find("planner does not repeat itself") < report.find('id="scorecard"')


def test_a_planner_that_samples_from_its_seeds_is_not_accused(footage):
    def samples(observation, seeds):
        return None, np.random.default_rng(seeds.trajectory).normal(size=(64, 2))

    scored(study := study_of(samples, footage))
    assert not warnings_of(study)


def test_fps_without_state_is_refused(footage):
    study = study_of({"model": six_points, "fps": 5}, footage)
    assert "no reset()" in study.params.planners[0].problems()[0]


def six_points(observation, seeds):
    return None, [[5 * step, 1] for step in range(1, 7)]


@pytest.mark.parametrize("rendered", [False, True])
def test_a_planner_has_its_own_waypoints_on_any_source(rendered, footage):
    clips = {"rendered": 3} if rendered else footage
    own = {"model": six_points, "waypoints": 6, "rate": 2}
    study = ClipStudy("perturbation", planners=[own, "baseline:constant_velocity"], clips=[clips])
    plans = scored(study, ["dark"])
    ours, theirs = (plans[plans["model"] == name] for name in plans["model"].unique())
    assert not plans["failed"].any() and ours["times"].iloc[0].tolist() == [0.5, 1, 1.5, 2, 2.5, 3]
    assert np.stack(ours["truth"]) == pytest.approx(np.stack(theirs["truth"])[:, 4:30:5])
    assert rendered or ours["ade"].to_numpy() == pytest.approx(1)


def test_without_its_keys_the_error_names_them(footage):
    plans = scored(study_of(six_points, footage), [])
    assert "`waypoints: 6` and their `rate`" in plans["error"][0]


def test_waypoints_beyond_the_truth_are_asked_for_but_not_scored(footage):
    own = {"model": "python:planner.py:planner", "waypoints": 10, "rate": 1}
    plans = scored(study_of(own, footage), [])
    assert plans["trajectory"][0][:, 0].tolist() == [10, 20, 30, 40, 50, 60]
    plans = scored(study_of(own, {**footage, "poses": None}), [])
    assert len(plans["trajectory"][0]) == 10


def test_steering_becomes_a_circle_whose_radius_follows_the_wheelbase(footage):
    def steers(observation, seeds):
        return "Turn left", (0.1, 8.0)

    for wheelbase, expected_calls in ((2.7, 8), (4.0, 0)):
        study = study_of({"model": steers, "output": "steering", "wheelbase": wheelbase}, footage)
        radius = wheelbase / np.tan(0.1)
        angles = 8 * waypoint_times() / radius
        circle = radius * np.column_stack([np.sin(angles), 1 - np.cos(angles)])
        assert scored(study, [])["trajectory"][0] == pytest.approx(circle)
        assert calls(study) == expected_calls
    assert "`output: steering`" in scored(study_of(steers, footage), [])["error"][0]


def test_the_bicycle_model_agrees_with_integrating_its_equations(footage):
    rng = np.random.default_rng(0)
    controls = np.column_stack([[0, *rng.uniform(-0.4, 0.4, 5)], rng.uniform(-2, 15, 6)])
    state, expected = np.zeros(3), []
    for steering, speed in controls:

        def rates(_, now, steering=steering, speed=speed):
            return speed * np.array([np.cos(now[2]), np.sin(now[2]), np.tan(steering) / 2.7])

        state = solve_ivp(rates, (0, 0.5), state, rtol=1e-9, atol=1e-9).y[:, -1]
        expected.append(state[:2])
    keys = {"output": "steering", "waypoints": 6, "rate": 2}
    study = study_of({"model": lambda observation, seeds: (None, controls), **keys}, footage)
    assert scored(study, [])["trajectory"][0] == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize(
    ("output", "message"),
    [((15, 8), "angle in radians"), ([1, 2, 3], r"shape \(3,\)"), ((np.nan, 8), "NaN")],
)
def test_unusable_steering_is_named(output, message, footage):
    planner = {"model": lambda observation, seeds: (None, output), "output": "steering"}
    assert scored(study_of(planner, footage), [])["error"].str.contains(message).all()


def test_a_wheelbase_needs_steering(footage):
    with pytest.raises(UserError, match="add `output: steering`"):
        study_of({"model": six_points, "wheelbase": 3}, footage)


@pytest.mark.parametrize(
    ("said", "warning"),
    [("Lane lost", "Even when clean, 8 of its 8 plans say"), ("Go", "Black frames change none")],
)
def test_a_planner_that_never_sees_the_road_gets_no_clean_pass(said, warning, footage):
    study = study_of(lambda seen, seeds: (said, np.outer(seen.future_times, [10, 0])), footage)
    study.table("checks", planning.checks(scored(study, ["dark", "blackout"])), "Checks")
    first_screen = (study.finish().folder / "report.html").read_text("utf-8")
    assert warning in first_screen.partition("</section>")[0]


def test_the_worst_warnings_come_first_and_none_is_lost(footage):
    clips = [{**footage, "stretch": 1, "name": f"set {number}"} for number in range(6)]
    study = ClipStudy("perturbation", planners=[{"model": six_points, "waypoints": 6}], clips=clips)
    study.rows("plans", scored(study, ["dark"]))
    report = (study.finish().folder / "report.html").read_text("utf-8")
    places = [report.find(f"The stretches of set {number} are shorter") for number in range(6)]
    assert 0 < report.find("taken to span 0.6 s") < min(places)


def test_a_condition_that_sets_in_is_not_taken_for_the_one_that_it_grows_to(footage):
    conditions = ["fog_0.8", "fog_0.8_over_1s", "fog_0.8_over_1000s"]
    plans = scored(study_of("python:planner.py:planner", footage), conditions)
    steady, sudden, slow, clean = (sideways(plans, name)[2] for name in [*conditions, "clean"])
    assert steady > sudden > slow == pytest.approx(clean, abs=0.02)


def test_an_earlier_frames_depth_renews_the_plans_after_it(footage, tmp_path):
    for frame in footage["frames"].glob("*/*.png"):
        (folder := tmp_path / "depth" / frame.parent.name).mkdir(parents=True, exist_ok=True)
        np.save(folder / frame.stem, np.full((24, 32), 30.0))
    for expected in (16, 2):
        study = study_of("python:planner.py:planner", {**footage, "depth": "depth"})
        scored(study, ["visibility_80"])
        assert calls(study) == expected
        np.save(tmp_path / "depth" / "drive0" / "17", np.full((24, 32), 60.0))


def test_workers_replay_a_delay_and_fog_as_one_process_does(
    footage, tmp_path, monkeypatch, request
):
    clips, found = {**footage, "depth": lambda image: np.full((24, 32), 30.0)}, []
    for workers in (None, 2):
        monkeypatch.setenv("DRIVETRUST_CACHE", str(tmp_path / f"cache {workers}"))
        study = study_of("python:planner.py:planner", clips, workers=workers)
        found.append(scored(study, ["delay_0.3", "pitch_2+visibility_50"]))
    request.addfinalizer(sys.modules["ray"].shutdown)
    assert np.array_equal(*(np.stack(plans["trajectory"]) for plans in found))
    assert sideways(found[1], "delay_0.3")[3] == pytest.approx(smoothed(0, range(2, 33))[32])
