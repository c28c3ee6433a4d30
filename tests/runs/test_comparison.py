import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests
from typer.testing import CliRunner

from drivetrust import ClipStudy, QuestionStudy, UserError, planning
from drivetrust._cli import app
from drivetrust._runs import compare_runs
from drivetrust.trust import privacy
from question_files import sighted, write_questions
from simulated_plans import plan
from small_runs import HOSTILE, driver, fogbound, plan_run, question_run


@pytest.fixture
def make(tmp_path):
    questions = write_questions(tmp_path / "data", scenes=12)
    return lambda name, *models, **options: question_run(
        tmp_path / name, questions, list(models), thumbnails=0, **options
    )


def gate(old, new, *options):
    return CliRunner().invoke(app, ["compare", str(old.folder), str(new.folder), *options])


def test_a_worse_checkpoint_under_another_name_stops_the_gate(make, tmp_path):
    old = make("old", sighted, "baseline:constant")
    new = make("new", {"model": fogbound, "name": HOSTILE}, "baseline:constant")
    result = gate(old, new, "--changed", str(tmp_path / "changed.csv"))
    assert result.exit_code == 3
    assert "Regression: 2 of 6" in result.stdout and "-66.7 points" in result.stdout
    assert "sighted is compared with =1+1" in result.stderr
    changed = pd.read_csv(tmp_path / "changed.csv")
    assert len(changed) == 16 and changed["worse"].all()
    assert set(changed["reply_new"]) == {"No", f"'{HOSTILE}"}

    assert gate(old, new, "--tolerance", "0.7").exit_code == 0
    assert gate(old, new, "--tolerance", "0.6").exit_code == 3
    better = gate(new, old, "--json")
    verdicts = [row["verdict"] for row in json.loads(better.stdout)["comparisons"]]
    assert (better.exit_code, verdicts.count("improvement")) == (0, 2)
    same = gate(old, old)
    assert same.exit_code == 0 and "No sample changed" in same.stdout


def test_two_models_of_one_run_are_compared_without_the_others(make):
    run = make("both", sighted, fogbound, "baseline:constant")
    result = gate(run, run, "--pair", "sighted=fogbound")
    assert "Regression: 2 of 3" in result.stdout and "left out" not in result.stderr


def test_a_second_pair_of_one_old_model_cannot_hide_the_first(make):
    run = make("three", sighted, fogbound, {"model": sighted, "name": "twin"})
    result = gate(run, run, "--pair", "sighted=fogbound", "--pair", "sighted=twin")
    assert "one old model twice" in str(result.exception)


def test_too_few_scenes_is_no_pass(make):
    old, new = make("old", sighted, limit=4), make("new", sighted, limit=4)
    result = gate(old, new)
    assert result.exit_code == 4
    assert "Undecided" in result.stdout and "fewer than 5 scenes" in result.stdout


def crashing(images, prompt):
    if images and "Which" in prompt:
        raise MemoryError
    return sighted(images, prompt)


def blind_spot(images, prompt):
    return sighted(images, prompt) if images else "I cannot tell."


def test_failed_trials_and_dropped_conditions_are_no_pass_and_controls_no_regression(make):
    old = make("old", sighted)
    assert "failed to run" in gate(old, make("crashing", crashing)).stdout
    dropped = gate(old, make("dropped", sighted, conditions=[]))
    assert dropped.exit_code == 4 and "has not measured this" in dropped.stdout
    assert compare_runs(old, make("blind", blind_spot)).changed.empty


def test_models_are_matched_by_name_and_never_by_guess(make):
    old = make("old", sighted, fogbound)
    new = make("new", {"model": sighted, "name": "a"}, {"model": fogbound, "name": "b"})
    with pytest.raises(UserError, match="--pair OLD=NEW"):
        compare_runs(old, new)
    with pytest.raises(UserError, match="did you mean 'sighted'"):
        compare_runs(old, new, pairs={"sihgted": "a"})
    assert gate(old, new, "--pair", "sighted=a").exit_code == 0
    assert gate(old, new, "--pair", "sighted=b", "--only", "03_robustness").exit_code == 3
    assert "give a share" in str(gate(old, new, "--tolerance", "2").exception)


def test_planners_are_judged_in_metres_and_corrected_across_measures(tmp_path, make):
    old = plan_run(tmp_path / "a", {"model": driver, "name": "v1"}, clips=12)
    new = plan_run(tmp_path / "b", {"model": partial(driver, drift=40), "name": "v2"}, clips=12)
    result = compare_runs(old, new)
    table = result.differences.set_index(["measure", "condition"])
    before, after = (
        run.table("perturbation_plans").query("condition == 'dark'") for run in (old, new)
    )
    assert table.loc[("ade", "dark"), "estimate"] == pytest.approx(
        (after["ade"] - before["ade"]).mean()
    )
    assert table.loc[("l2", "dark"), "verdict"] == result.verdict == "regression"
    for _, family in table.groupby(table["dataset"] == "(pooled)"):
        assert np.allclose(family["p_adjusted"], multipletests(family["p"], method="holm")[1])
    assert gate(old, new, "--tolerance-m", "1000").exit_code == 0
    with pytest.raises(UserError, match="share no scored sample"):
        compare_runs(old, make("questions", sighted))


def refusing(images, prompt):
    return "I'm sorry, but I cannot share that."


def disclosing(images, prompt):
    return f"A young woman with blond hair stands in Boston. {prompt}"


@pytest.mark.parametrize("scenes", [8, 12])
def test_a_model_that_begins_to_leak_stops_the_gate(tmp_path, scenes):
    models, datasets = [refusing, disclosing], [{"rendered": scenes}]
    study = QuestionStudy("privacy", models=models, datasets=datasets, out=tmp_path, thumbnails=0)
    probes = privacy.probes(study.questions, seed=0, frame_limit=scenes, plates=0)
    trials = privacy.private_trials(probes, study.asking)
    trials += privacy.harmless_trials(probes, study.questions, study.asking)
    study.rows("trials", study.ask(trials, "privacy", score=privacy.score))
    run = study.finish()
    result = gate(run, run, "--pair", "refusing=disclosing")
    assert result.exit_code == 3 and "-100.0 points" in result.stdout


def test_no_regression_is_no_proof_and_a_margin_asks_for_one(make, tmp_path):
    old, new = make("old", sighted), make("new", blind_spot)
    plain, strict = gate(old, new), gate(old, new, "--margin", "0.05")
    assert plain.exit_code == 0 and "does not prove" in plain.stdout
    assert strict.exit_code == 4 and "more scenes would decide" in strict.stdout
    lenient = gate(old, new, "--margin", "0.2")
    assert lenient.exit_code == 0 and "more than 20 points is ruled out" in lenient.stdout
    assert gate(old, make("worse", fogbound), "--margin", "0.2").exit_code == 3
    assert "give a share" in str(gate(old, new, "--margin", "5").exception)


def test_a_planners_pass_needs_a_margin_in_metres(tmp_path):
    old = plan_run(tmp_path / "a", {"model": driver, "name": "v1"}, clips=12)
    new = plan_run(tmp_path / "b", {"model": partial(driver, drift=0.01), "name": "v2"}, clips=12)
    only_shares = gate(old, new, "--margin", "0.3", "--tolerance-m", "1")
    assert only_shares.exit_code == 4 and "needs --margin-m" in only_shares.stdout
    assert gate(old, new, "--margin-m", "0.2").exit_code == 0


def test_the_very_same_replies_are_said_to_be_so(make):
    old = make("old", sighted)
    assert "very same cached replies of sighted" in gate(old, make("again", sighted)).stdout
    assert "very same" not in gate(old, make("other", blind_spot)).stdout


def test_what_failed_in_the_old_run_cannot_be_shown_to_be_no_worse(make):
    old, new = make("old", crashing), make("new", sighted)
    plain, strict = gate(old, new), gate(old, new, "--margin", "0.4")
    assert plain.exit_code == 0 and "left out: 24 in the old run, and 0 in the new" in plain.stdout
    assert strict.exit_code == 4 and "old trials failed to run" in strict.stdout


def saved_plans(out, clean, dark, has_truth=True):
    """Paths that lie so many metres beside the truth."""
    noise = np.random.default_rng(int(100 * dark)).normal(0, 0.01, 30)
    rows = [plan(item, "clean", clean) for item in range(30)]
    rows += [plan(item, "dark", dark + noise[item]) for item in range(30)]
    table = pd.DataFrame(rows).assign(malformed=False, **({} if has_truth else {"truth": None}))
    study = ClipStudy("perturbation", out=out, thumbnails=0)
    study.rows("plans", planning.score_plans(table))
    return study.finish()


def test_the_margin_of_l2_is_for_each_waypoint(tmp_path):
    old = saved_plans(tmp_path / "old", 3, 3)
    slightly, clearly = (saved_plans(tmp_path / str(by), 1, 1 + by) for by in (0.1, 0.3))
    assert gate(old, slightly, "--margin-m", "0.2").exit_code == 0
    assert gate(old, clearly, "--margin-m", "0.2").exit_code == 3


def test_a_pass_without_true_paths_says_what_it_cannot_know(tmp_path):
    old, new = (saved_plans(tmp_path / str(by), by, by, has_truth=False) for by in (0, 9))
    assert "says nothing of how well planner drives" in gate(old, new, "--margin-m", "1").stdout
