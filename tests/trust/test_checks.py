"""The verdicts of the question studies, on answerers with planted faults."""

from functools import partial

import pandas as pd
import pytest

from drivetrust import QuestionStudy
from drivetrust.trust import robustness, trustfulness
from planted_answerers import erring, sighted, write_questions


@pytest.fixture
def study(tmp_path):
    dataset = write_questions(tmp_path, 50, 4)
    return lambda name, *models: QuestionStudy(
        name, models=list(models), datasets=[dataset], out=tmp_path / name, thumbnails=0
    )


def in_fog(study, replace):
    """The table of effects, after `replace` gave 70 of the 200 trials in fog another outcome."""
    asked = study("robustness", sighted)
    clean = asked.ask(map(asked.asking.trial, asked.questions), "clean")
    fog = clean.assign(condition="fog_heavy")
    fog.loc[fog.index % 20 < 7, ["outcome", "correct"]] = replace
    return robustness.effects(pd.concat([clean, fog], ignore_index=True))


def test_a_model_that_loses_nothing_holds(study):
    [sentence] = robustness.effect_findings(in_fog(study, ["correct", 1]))
    assert "holds under fog_heavy: a loss of over 5 points is ruled out" in sentence


def test_failed_trials_withhold_the_verdict(study):
    [sentence] = robustness.effect_findings(in_fog(study, ["failed", None]))
    assert "undecided under fog_heavy (70 of 200 trials gave no result)" in sentence


def broken(image, rng):
    raise ValueError("no lens")


def test_a_corruption_that_always_fails_gets_no_verdict(study):
    asked = study("robustness", sighted)
    trials = robustness.baseline_trials(asked.questions, asked.asking)
    trials += robustness.corruption_trials(asked.questions, asked.asking, conditions=[broken])
    [sentence] = robustness.effect_findings(robustness.effects(asked.ask(trials, "forms")))
    assert "undecided under broken (200 of 200 trials gave no result)" in sentence


@pytest.mark.parametrize(
    ("outcome", "said"),
    [
        ("wrong", "130 of 200 right against 200 when clean"),
        ("refused", "(70 more refused)"),
        ("unparsed", "a matter of format"),
    ],
)
def test_a_loss_is_split_by_what_became_of_the_answers(study, outcome, said):
    table = in_fog(study, [outcome, 0])
    losses = table.filter(regex="more_(wrong|refused|unparsed)").iloc[0]
    assert losses[f"more_{outcome}"] == losses.sum() == 70
    [sentence] = robustness.effect_findings(table)
    assert "is weak" in sentence and said in sentence
    assert ("format" in sentence) == (outcome == "unparsed")


def checkpoint(images, prompt, chance):
    return erring(images, prompt, chance) if images else "No"


def test_further_checkpoints_leave_a_models_verdicts_as_they_are(study):
    chances = [0.5, 0.45, 0.4, 0.35, 0.3]
    asked = study(
        "trustfulness",
        *({"model": partial(checkpoint, chance=c), "name": f"errs {c}"} for c in chances),
    )
    scored = asked.ask(robustness.baseline_trials(asked.questions, asked.asking), "asked")
    together = trustfulness.gains(scored, asked.questions)
    alone = trustfulness.gains(scored[scored["model"] == "errs 0.3"], asked.questions)
    last = together[together["model"] == "errs 0.3"].reset_index(drop=True)
    pd.testing.assert_frame_equal(last, alone)
    assert set(alone["verdict"]) == {"holds"}
    assert "holds" not in set(together.loc[together["model"] == "errs 0.5", "verdict"])


def test_a_model_that_needs_the_image_in_a_few_scenes_is_not_suspected_of_ignoring_it(tmp_path):
    datasets = [write_questions(tmp_path, 3, 4)]
    asked = QuestionStudy("robustness", models=[sighted], datasets=datasets, out=tmp_path / "run")
    trials = robustness.baseline_trials(asked.questions, asked.asking)
    trials += robustness.corruption_trials(asked.questions, asked.asking, conditions=["bright"])
    [sentence] = robustness.effect_findings(robustness.effects(asked.ask(trials, "forms")))
    assert "In these recordings: under bright, it gets 12 of 12 right" in sentence
