"""The perturbation study from clips to tables, on planners whose behaviour is known."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

from drivetrust import ClipStudy, Run, UserError, planning
from drivetrust.planning import POOLED, plan_trials, score_plans

NOISE = ["noise_10", "noise_30", "noise_50"]


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    """24 drives of one clip each: grey frames, and a straight road at 10 m/s."""
    root = tmp_path_factory.mktemp("drives")
    (root / "poses").mkdir()
    times = np.arange(-2.0, 8)
    for number in range(24):
        (folder := root / "frames" / f"drive{number}").mkdir(parents=True)
        for frame in range(2):
            Image.new("RGB", (32, 24), (116 + number,) * 3).save(folder / f"{frame}.png")
        poses = pd.DataFrame({"time": times, "x": 10 * times, "y": 0})
        poses.to_csv(root / "poses" / f"drive{number}.csv", index=False)
    return {"frames": root / "frames", "fps": 2, "poses": root / "poses"}


@pytest.fixture
def study_of(drives, tmp_path):
    def make(*planners, clips=drives, **options):
        return ClipStudy("perturbation", out=tmp_path, planners=planners, clips=[clips], **options)

    return make


def run(study, conditions, variant="standard"):
    return study.plan(plan_trials(study.clips, conditions, study.seeding, variant=variant), variant)


def result(table, measure, **keys):
    rows = table[table["measure"] == measure]
    for key, value in keys.items():
        rows = rows[rows[key] == value]
    [row] = rows.itertuples()
    return row


def road(observation, left=0.0):
    return np.outer(observation.future_times, [10, 0]) + np.array([0, left])


def blind(observation, seeds):
    said = np.random.default_rng(seeds.text).choice(["Keep lane", "Slow down", "Stop"])
    return str(said), road(observation, np.random.default_rng(seeds.trajectory).normal())


def drifts_with_noise(observation, seeds):
    """Errs by 0.02 m for each unit of σ, on average over clips."""
    rng = np.random.default_rng(seeds.trajectory)
    slope = rng.uniform(0.01, 0.03)
    return "Keep lane", road(observation, rng.uniform(1, 3) + slope * observation.frames.std())


def wordier_in_the_dark(observation, seeds):
    """Its path never depends on the picture, but one more word takes one more random draw."""
    words = 2 + (observation.frames.mean() < 80)
    rng = np.random.default_rng(seeds.text)
    rng.random(words)
    rng = rng if seeds.single_stream else np.random.default_rng(seeds.trajectory)
    return "go " * words, road(observation, rng.normal())


def test_a_planner_that_ignores_images_flips_only_in_the_reseeded_floor(study_of):
    study = study_of(blind)
    plans = [
        run(study, ["fog_heavy", "noise_70"]),
        run(study, [], "reseeded"),
        run(study, ["blackout"], "blackout"),
    ]
    scored = score_plans(pd.concat(plans))
    conditions = planning.condition_table(scored)
    floor, blackout = planning.reseeded_floor(scored), planning.blackout_table(scored)
    for measure in ("flip_rate", "mean_l2", "delta_ade"):
        assert list(conditions.loc[conditions["measure"] == measure, "estimate"]) == [0, 0]
    assert result(floor, "flip_rate").low < 2 / 3 < result(floor, "flip_rate").high
    assert result(floor, "mean_l2").low > 0
    assert "does not look" in planning.degradation_findings(conditions, floor, blackout)[-1]


def test_a_planted_effect_is_recovered_within_its_interval(study_of):
    scored = score_plans(run(study_of(drifts_with_noise), NOISE))
    line = planning.dose_response(scored)
    slope = result(line, "slope")
    assert 0.015 < slope.low < 0.02 < slope.high < 0.025
    change = result(planning.condition_table(scored), "delta_ade", condition="noise_30")
    assert 0 < change.low < 0.6 < change.high
    assert "a rise" in planning.dose_findings(line, planning.dose_response_fits(scored))[0]


def test_a_single_stream_alone_makes_flips_look_dangerous(study_of):
    study = study_of(wordier_in_the_dark)
    plans = [run(study, ["dark", "bright"], variant) for variant in ("standard", "single_stream")]
    table = planning.seeding_table(score_plans(pd.concat(plans)))
    assert result(table, "l2_changed", variant="standard").estimate == 0
    assert result(table, "l2_changed", variant="single_stream").low > 3
    assert result(table, "l2_unchanged", variant="single_stream").estimate == 0


def test_seeds_do_not_depend_on_the_other_clips_or_conditions(study_of):
    columns = ["item", "text_seed", "trajectory_seed", "image_keys"]
    every = run(study_of(blind), NOISE).query("condition == 'noise_50'")[columns]
    few = run(study_of(blind, limit=3), ["noise_50"]).query("condition == 'noise_50'")[columns]
    assert len(few.merge(every)) == 3 and every["text_seed"].is_unique
    assert set(run(study_of(blind, paper_seed=42, limit=3), [])["text_seed"]) == {42}


def test_the_best_of_several_samples(study_of):
    study = study_of(blind, "baseline:constant_velocity", limit=6)
    more = study.plan(planning.sample_trials(study.clips, [], 4, study.seeding), "samples")
    scored = score_plans(pd.concat([run(study, []), more]))
    errors = scored.query("model == 'blind'").groupby("item")["trajectory_seed"].agg(list)
    offsets = np.abs([[np.random.default_rng(seed).normal() for seed in own] for own in errors])
    best = result(planning.sample_table(scored), "min_ade")
    assert (best.model, best.samples) == ("blind", 4)
    assert best.estimate == pytest.approx(offsets.min(axis=1).mean())


def test_ablations_reach_only_planners_that_take_their_keywords(study_of, capsys):
    def reasoner(observation, seeds, explanation=None):
        return explanation, road(observation, 1 if explanation is None else 3)

    study = study_of(reasoner, blind, limit=5)
    plans = [run(study, [], variant) for variant in ("standard", "empty_explanation", "one_token")]
    table = planning.ablation_table(score_plans(pd.concat(plans)))
    cost = result(table, "delta_ade", condition=POOLED)
    assert (cost.model, cost.variant, cost.estimate) == ("reasoner", "empty_explanation", 2)
    assert (
        "blind (first in empty_explanation): it does not take the keyword explanation"
        in capsys.readouterr().out
    )


def test_a_defence_gets_the_undefended_trials_pixels(study_of):
    study = study_of(drifts_with_noise, limit=5)
    trials = planning.defence_trials(study.clips, ["noise_50"], ["median_5"], study.seeding)
    scored = score_plans(pd.concat([run(study, ["noise_50"]), study.plan(trials, "defences")]))
    [noisy], [defended] = map(
        study.pictures,
        scored.query("condition == 'noise_50' and item == @study.clips[0].id")["image_keys"],
    )
    assert defended[2, 2, 0] == np.median(noisy[:5, :5, 0])
    assert result(planning.defence_table(scored), "gain", condition="noise_50").low > 0


def returns(observation, seeds, output):
    if isinstance(output, str):
        raise RuntimeError(output)
    return output


@pytest.mark.parametrize(
    ("output", "message", "measure"),
    [
        ("out of memory", "RuntimeError: out of memory", "failed_rate"),
        (None, "return (explanation, trajectory)", "failed_rate"),
        ((np.zeros((64, 2)), "Stop"), "text or None first", "failed_rate"),
        (("Stop", np.zeros((2, 64))), "shape (2, 64); return (64, 2)", "failed_rate"),
        (("Stop", [[0, 0], [1]]), "no array of numbers", "failed_rate"),
        (("Stop \ud83d", None), "no trajectory", "malformed_rate"),
        (("Stop", np.full((64, 2), np.nan)), "NaN", "malformed_rate"),
        (("Stop", np.full((64, 3), 1e200)), "infinity", "malformed_rate"),
    ],
)
def test_a_bad_output_is_counted_with_its_cause(study_of, output, message, measure):
    study = study_of(partial(returns, output=output), limit=1)
    scored = score_plans(run(study, ["dark"]))
    assert scored["failed"].all() and scored["ade"].isna().all()
    assert result(planning.output_table(scored), measure, condition="dark").estimate == 1
    assert message in planning.data_findings(study.data_summary(), scored, l2_threshold=5)[-1]
    study.rows("plans", scored)


def test_a_planner_that_never_works_is_given_up_and_the_others_are_saved(study_of, tmp_path):
    study = study_of(blind, partial(returns, output="no weights"), limit=2)
    study.rows("plans", score_plans(run(study, ["dark"])))
    assert set(run(study, [], "reseeded")["model"]) == {"blind"}
    with pytest.raises(UserError, match=r"Every trial of returns failed.*no weights"):
        study.finish()
    assert len(Run(tmp_path).table("perturbation_plans")) == 8


def test_footage_without_poses_gives_flips_and_says_what_it_lacks(study_of, drives, capsys):
    footage = {"frames": drives["frames"] / "drive0", "fps": 2, "size": [16, 16]}
    study = study_of(wordier_in_the_dark, "baseline:constant_velocity", clips=footage)
    scored = score_plans(run(study, ["dark"]))
    run(study, [], "reseeded")
    assert list(scored["flip"]) == [0, 1] and scored["ade"].isna().all()
    assert capsys.readouterr().out.count("it needs poses") == 1
    data = study.data_summary()
    assert list(data.loc[0, ["source_resolution", "corrupted_at"]]) == ["32×24", "16×16"]
    findings = " ".join(planning.data_findings(data, scored, l2_threshold=5))
    assert "add more drives" in findings and "poses would add ADE" in findings
    with pytest.raises(UserError, match="has no `poses`; add them"):
        run(study_of("reference", clips=footage), [])


def test_stored_plans_score_the_same_and_a_second_run_calls_no_planner(study_of, tmp_path):
    calls = []
    for _ in range(2):
        study = study_of(blind, partial(returns, output=("Stop", None)), limit=3, thumbnails=1)
        scored = score_plans(run(study, ["dark"]))
        study.rows("plans", scored)
        calls.append(study.finish().manifest["model_calls"])
    assert calls == [12, 0]
    restored = planning.restored_plans(Run(tmp_path).table("perturbation_plans"))
    np.testing.assert_array_equal(score_plans(restored)["ade"], scored["ade"])
    assert list(tmp_path.glob("thumbnails/*.jpg"))


def test_memory_does_not_grow_with_the_number_of_frames(study_of, drives):
    def peak(clips):
        study = study_of(blind, clips={**drives, "size": [640, 360]}, limit=clips, seed=clips)
        assert len(study.clips) == clips
        tracemalloc.start()
        try:
            run(study, ["dark"])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    one_clip = 2 * 640 * 360 * 3
    assert peak(24) < peak(4) + 3 * one_clip


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conditions": ["fog_hevy"]}, "did you mean fog_heavy"),
        ({"conditions": ["clean"]}, "at least one besides clean"),
        ({"conditions": ["dark"], "defended": ["rain"]}, "rain is not run undefended"),
        ({"clips": {"rendered": 3, "fps": 2}}, "`fps` does not apply"),
        ({"clips": {"frames": "."}}, "add `fps`"),
        ({"clips": {"video": "a.mp4", "rendered": 2}}, "give one of"),
    ],
)
def test_a_wrong_option_gets_its_remedy(study_of, options, message):
    with pytest.raises(UserError, match=message):
        study_of(blind, **options)


@pytest.mark.parametrize(
    ("conditions", "defended"), [(["dark", "rain"], ["dark"]), (["rain", "snow"], ["rain", "snow"])]
)
def test_defences_are_tried_only_on_conditions_that_are_run(study_of, conditions, defended):
    chosen = study_of(blind, conditions=conditions).params.defended_conditions
    assert [condition.name for condition in chosen] == defended


def test_a_figure_says_that_its_clips_are_rendered(tmp_path):
    study = ClipStudy("perturbation", out=tmp_path, clips=[{"rendered": 1, "name": "yard"}])
    assert study.clips
    figure = Figure(figsize=(8, 1))
    study.figure("empty", figure)
    assert "'yard' are rendered" in figure.get_supxlabel()
