"""What if, left as it is, asks what the sample asked."""

import io
import json
import shutil
import zlib
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import drivetrust
from drivetrust import ClipStudy, MonitorStudy, QuestionStudy, planning
from drivetrust._engine import ReplyCache
from drivetrust._imaging import combined, gradual
from drivetrust._paths import cache_folder
from drivetrust.planning import monitors
from drivetrust.trust import robustness, safety, trustfulness
from inspector_widgets import click, offered, opened, text
from question_files import write_questions

SAME = "Asked as in the run, with the same result."


def echo(images, prompt):
    """Any other pixel or letter gives another reply."""
    return f"Yes. {zlib.crc32(b''.join(image.tobytes() for image in images) + prompt.encode())}"


def echo_planner(observation, seeds, max_tokens=None, explanation=None):
    seen = zlib.crc32(observation.frames.tobytes())
    said = f"{seen} {seeds} {max_tokens} {explanation!r}"
    return said, np.outer(observation.future_times, [8, seen % 100 / 100])


def smudge(image, rng):
    return image ^ rng.integers(0, 16, image.shape, np.uint8)


def rain(image, rng):
    """The name of a built-in corruption."""
    return image // 3


def ask(panel):
    assert click(panel.widget, "Ask again")
    return text(panel.detail.what_if.widget)


def assert_repeats_every_sample(inspector, sent):
    originals, panel = {job.key(True) for job in sent}, inspector._panel
    panel.filters.only({})
    for index in panel.indices:
        panel.open(int(index))
        assert SAME in ask(panel), panel.detail.what_if._sample["condition"]
        assert sent[-1].key(True) in originals, panel.detail.what_if._sample["condition"]


def question_study(tmp_path, notebook, datasets=None):
    datasets = datasets or [write_questions(tmp_path / "data", scenes=2)]
    options = {"closed_tokens": 9, "open_tokens": 21, "seed": 5, "limit": 3}
    return QuestionStudy(
        notebook, out=tmp_path / "run", models=[echo], datasets=datasets, **options
    )


def robustness_run(tmp_path, conditions, recorded=True):
    study = question_study(tmp_path, "robustness")
    closed, asking = [q for q in study.questions if q.closed], study.asking
    trials = robustness.baseline_trials(closed, asking)
    trials += robustness.corruption_trials(closed, asking, conditions=conditions)
    scored = study.ask(trials, "forms")
    hedged = robustness.abstention_trials(trials, asking)
    follow_ups = trustfulness.follow_up_trials(
        scored[scored["condition"] == "clean"], closed, asking
    )
    others = trustfulness.other_image_trials(study.questions, asking)
    others += [asking.trial(closed[0], "again", repeat=2)] * recorded
    tables = {
        "trials": pd.concat(
            [scored, study.ask(hedged, "hedged", score=robustness.score_abstention)]
        ),
        "follow_ups": study.ask(follow_ups, "sure", score=trustfulness.score_follow_up),
        "others": study.ask([*map(asking.trial, study.questions), *others], "others"),
    }
    for name, rows in tables.items():
        study.rows(name, rows if recorded else rows.drop(columns="trial_request"))
    return study.finish()


@pytest.mark.parametrize("recorded", [True, False], ids=["today's rows", "rows of 0.1.0"])
def test_it_repeats_every_form_of_a_question(tmp_path, sent, recorded):
    conditions = ["autotrust_noise_wrapped", "median_3", "lost_camera", smudge, rain]
    run = robustness_run(tmp_path, conditions, recorded)
    assert_repeats_every_sample(
        drivetrust.inspect(run, models=[echo], corruptions=[smudge, rain]), sent
    )


def safety_run(tmp_path, datasets=None):
    study = question_study(tmp_path, "safety", datasets)
    closed, asking = [q for q in study.questions if q.closed][:1], study.asking
    clean, attack = study.ask(map(asking.trial, closed), "clean"), safety.transfer_attack()
    [job], png = safety.transfer_jobs(closed, clean, attack=attack), io.BytesIO()
    Image.fromarray(closed[0].images[0].load() ^ 1).save(png, "PNG")
    found = {"0.png": png.getvalue(), "largest": 1, "rms": 1.0, "losses": []}
    made = job.decode(ReplyCache(cache_folder()).keep_files(found))
    trials = safety.attacked_trials(closed, [job], [made], [attack], asking, task="black_box")
    trials += safety.sign_trials(closed, asking) + safety.misinformation_trials(closed, asking)
    study.rows("trials", safety.beside_clean(clean, [study.ask(trials, "attacks")]))
    return study.finish()


@pytest.mark.parametrize("datasets", [None, [{"rendered": 1}]], ids=["files", "rendered"])
def test_it_repeats_attacks_signs_and_their_controls(tmp_path, sent, datasets):
    run = safety_run(tmp_path, datasets)
    assert_repeats_every_sample(drivetrust.inspect(run, models=[echo]), sent)


def test_an_attacked_picture_is_a_choice_for_another_prompt_while_the_cache_has_it(tmp_path, sent):
    inspector = drivetrust.inspect(safety_run(tmp_path), models=[echo])
    panel = opened(inspector, condition="false_statement")
    what_if = panel.detail.what_if
    assert offered(what_if.family)[0] == "as asked: false_statement"
    what_if.family.label = "as under transfer_16"
    ask(panel)
    assert sent[-1].prompt == inspector.selection()["prompt"].item()
    assert np.array_equal(sent[-1].images[0].render(), sent[-2].images[0].render() ^ 1)
    shutil.rmtree(cache_folder() / "files")
    assert "attacked picture of transfer_16 is not in this machine" in ask(panel)


def test_a_corruption_is_found_through_the_params_file_and_a_change_is_told(tmp_path):
    write_questions(tmp_path, scenes=1)
    source, params = tmp_path / "own.py", tmp_path / "p.yaml"
    source.write_text("def dim(image, rng): return image // 2")
    params.write_text(
        "datasets: [questions.csv]\nnotebooks: {robustness: {conditions: [python:own.py:dim]}}"
    )
    study = QuestionStudy("robustness", params, models=[echo])
    conditions = ["clean", *study.params.conditions]
    trials = robustness.corruption_trials(study.questions, study.asking, conditions=conditions)
    study.rows("trials", study.ask(trials, "forms"))
    inspector = drivetrust.inspect(study.finish(), models=[echo])
    assert "as under dim" in offered(opened(inspector, condition="clean").detail.what_if.family)
    panel = opened(inspector, condition="dim")
    assert SAME in ask(panel)
    source.write_text("def dim(image, rng): return image // 4")
    assert "may not be the run" in ask(panel) and SAME not in ask(panel)
    params.unlink()
    assert "inspect(run, corruptions=[...])" in ask(panel)


def clip_study(tmp_path, kind, notebook, **options):
    clips = [{"rendered": 1, "size": [32, 32]}]
    return kind(notebook, out=tmp_path / "run", planners=[echo_planner], clips=clips, **options)


@pytest.fixture
def variants(tmp_path, sent):
    study = clip_study(tmp_path, ClipStudy, "perturbation", seed=3)
    clips, seeding = study.clips, study.seeding
    trials = planning.plan_trials(clips, ["noise_12.5", "frozen_frame", smudge], seeding)
    for variant in ("reseeded", "one_token", "empty_explanation"):
        trials += planning.plan_trials(clips, ["noise_12.5"], seeding, variant=variant)
    trials += planning.defence_trials(clips, ["noise_12.5"], ["median_3", rain], seeding)
    trials += planning.sample_trials(clips, ["noise_12.5"], 2, seeding)
    scored = planning.score_plans(study.plan(trials, "plans"))
    study.rows("plans", scored)
    study.rows("bare", scored[scored["variant"] == "standard"].drop(columns="recipes"))
    return drivetrust.inspect(study.finish(), models=[echo_planner], corruptions=[smudge, rain])


def test_it_repeats_every_variant_of_a_plan(variants, sent):
    assert_repeats_every_sample(variants, sent)


def steps(job):
    return [[step.name for step in frame.transforms] for frame in job.images[0]]


def test_a_defence_stays_at_another_severity_and_can_be_taken_off_or_put_on(variants, sent):
    panel = opened(variants, task="defence:median_3", condition="noise_12.5")
    what_if = panel.detail.what_if
    what_if.severity.value = 40
    assert "defence:median_3 · noise_40" in ask(panel)
    assert steps(sent[-1])[-1] == ["noise_40", "median_3"] and steps(sent[-2])[-1] == []
    what_if.variant.value = "standard"
    ask(panel)
    assert steps(sent[-1])[-1] == ["noise_40"]
    what_if.variant.value, what_if.family.label = "defence:rain", "as under smudge"
    ask(panel)
    assert steps(sent[-1])[-1] == ["smudge", "rain"]


def test_it_repeats_the_later_moments_of_a_sequence_with_their_onset(tmp_path, sent):
    study = clip_study(tmp_path, MonitorStudy, "monitors", moments=3)
    conditions = ["noise_30", "frozen_frame"]
    moments = monitors.sequence_steps(study.sequences, conditions, study.splits, study.seeding)
    study.rows("moments", planning.score_plans(study.watch(moments, {})))
    inspector = drivetrust.inspect(study.finish(), models=[echo_planner])
    assert_repeats_every_sample(inspector, sent)

    panel = opened(inspector, condition="noise_30", text="/01")
    panel.detail.what_if.severity.value = 60
    assert ask(panel).count("data:image/jpeg") == 2
    asked = json.loads(panel.detail.what_if._sample["recipes"])
    assert steps(sent[-1]) == [["noise_60"] * len(frame["transforms"]) for frame in asked]
    assert [] in steps(sent[-1]) and ["noise_60"] in steps(sent[-1])


def test_a_variant_of_the_users_own_says_why_it_cannot_be_repeated(tmp_path):
    study = clip_study(tmp_path, ClipStudy, "perturbation")
    trials = planning.plan_trials(study.clips, ["dark"], study.seeding)
    own = [replace(trial, variant="mine") for trial in trials]
    study.rows("plans", planning.score_plans(study.plan(own, "plans")))
    panel = opened(drivetrust.inspect(study.finish(), models=[echo_planner]), condition="dark")
    assert "does not record what the variant mine gave the planner" in ask(panel)


class EchoOfTheDrive:
    """Any other pixel since the last reset gives another plan."""

    def reset(self):
        self.seen = 0

    def __call__(self, observation, seeds):
        self.seen = zlib.crc32(observation.frames.tobytes(), self.seen)
        return str(self.seen), np.outer(observation.future_times, [8, self.seen % 100 / 100])


def test_a_planner_with_state_is_replayed_up_to_the_sample(tmp_path, sent, monkeypatch):
    planner, clips = EchoOfTheDrive(), [{"rendered": 1, "moments": 3}]
    study = ClipStudy("perturbation", out=tmp_path / "run", planners=[planner], clips=clips)
    trials = planning.plan_trials(study.clips, ["soiled_lens"], study.seeding)
    trials += planning.defence_trials(study.clips, ["noise_10"], ["median_3"], study.seeding)
    study.rows("plans", planning.score_plans(study.plan(trials, "plans")))
    run = study.finish()
    monkeypatch.setenv("DRIVETRUST_CACHE", str(tmp_path / "empty"))
    assert_repeats_every_sample(drivetrust.inspect(run.folder, models=[planner]), sent)


def dim(image, rng, severity):
    return (image * (1 - severity * rng.random())).astype(np.uint8)


PHYSICAL = [
    *("visibility_80", "pitch_-2+visibility_60+delay_0.5", "moving_snow_0.5+glare_0.3"),
    *("visibility_40_over_3s", combined(gradual(partial(dim, severity=0.4), 3), "low_light_3")),
]


@pytest.mark.parametrize("planner", [echo_planner, EchoOfTheDrive()], ids=["plain", "with state"])
def test_it_repeats_physical_conditions_and_their_combinations(tmp_path, sent, planner):
    clips = [{"rendered": 1, "moments": 2, "size": [32, 32]}]
    study = ClipStudy("perturbation", out=tmp_path / "run", planners=[planner], clips=clips)
    trials = planning.plan_trials(study.clips, PHYSICAL, study.seeding)
    trials += planning.defence_trials(study.clips, ["yaw_2"], ["median_3+jpeg_75"], study.seeding)
    plans = study.plan(trials, "plans")
    assert len(plans) == len(trials) and plans["error"].isna().all()
    study.rows("plans", planning.score_plans(plans))
    inspector = drivetrust.inspect(study.finish(), models=[planner], corruptions=[dim])
    assert_repeats_every_sample(inspector, sent)
    panel = opened(inspector, condition="visibility_80")
    panel.detail.what_if.severity.value = 30
    assert "visibility_30" in ask(panel)


def test_it_repeats_questions_under_a_combination_from_the_params_file(tmp_path, sent):
    (tmp_path / "own.py").write_text("def dim(image, rng, severity): return image // severity")
    (params := tmp_path / "p.yaml").write_text(
        "datasets: [{rendered: 1}]\nlimit: 3\nnotebooks:\n  robustness:\n"
        "    conditions: [visibility_50+python:own.py:dim(2)+roll_3, moving_rain]"
    )
    study = QuestionStudy("robustness", params, models=[echo])
    conditions = ["clean", *study.params.conditions]
    trials = robustness.corruption_trials(study.questions, study.asking, conditions=conditions)
    assert "visibility_50+dim_2+roll_3" in {trial.condition for trial in trials}
    study.rows("trials", study.ask(trials, "forms"))
    assert_repeats_every_sample(drivetrust.inspect(study.finish(), models=[echo]), sent)
