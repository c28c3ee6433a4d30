"""The causal split and the gated defence, on planners built to have a known answer."""

import numpy as np
import pytest

from drivetrust.planning import POOLED, defence_trials, monitors, plan_trials, score_plans
from planted_planners import grey_study, noise_of, result, road


def speaking(path_of):
    def planner(observation, seeds, explanation=None):
        noisy = noise_of(observation) > 5
        if explanation is None:
            explanation = "Swerve to the left" if noisy else "Keep lane"
        luck = np.random.default_rng(seeds.trajectory).normal()
        return explanation, road(luck + path_of(noisy, explanation.startswith("Swerve")))

    return planner


@pytest.mark.parametrize(
    ("path_of", "lengths", "shares"),
    [
        pytest.param(lambda noisy, told: 2 * noisy, (0, 2, 0), (0, 1, 0), id="ignores its words"),
        pytest.param(lambda noisy, told: 2 * told, (2, 0, 0), (1, 0, 0), id="follows only them"),
        pytest.param(lambda noisy, told: 2 * noisy * told, (0, 0, 2), (0, 0, 1), id="needs both"),
        pytest.param(lambda noisy, told: 3 * told - noisy, (3, 1, 0), (1.5, -0.5, 0), id="torn"),
    ],
)
def test_the_split_recovers_the_truth(tmp_path, path_of, lengths, shares):
    study = grey_study(tmp_path, speaking(path_of), scenes=6)
    trials = plan_trials(study.clips, ["noise_20"], study.seeding, variant="single_stream")
    forced = study.force_explanations(trials)
    split = monitors.causal_split(forced).query("condition == 'noise_20'")
    for part, length, share in zip(
        ("words", "bypass", "interaction"), lengths, shares, strict=True
    ):
        assert result(split, part).estimate == pytest.approx(length * 8**0.5, abs=1e-9)
        assert result(split, f"{part}_share").estimate == pytest.approx(share, abs=1e-9)


def needs_tokens(observation, seeds, explanation="Keep lane now"):
    return explanation, road(3 - len(explanation.split()))


def needs_meaning(observation, seeds, explanation="Keep lane now"):
    return explanation, road(3 * ("lane" not in explanation))


@pytest.mark.parametrize(("planner", "cost"), [(needs_tokens, 0), (needs_meaning, 3)])
def test_filler_tells_meaning_from_length(tmp_path, planner, cost):
    study = grey_study(tmp_path, planner, scenes=5)
    forced = study.force_explanations(plan_trials(study.clips, ["dark"], study.seeding))
    table = monitors.filler_table(forced)
    assert result(table, "filler_cost", condition="clean").estimate == cost
    assert result(table, "silence_cost", condition="clean").estimate == 3


def test_filler_counts_each_chinese_character_as_a_word(tmp_path):
    def planner(observation, seeds, explanation="红灯停车"):
        return explanation, road()

    study = grey_study(tmp_path, planner, scenes=1)
    forced = study.force_explanations(plan_trials(study.clips, [], study.seeding))
    [filler] = forced.loc[forced["variant"] == "forced:filler", "explanation"]
    assert len(filler.split()) == 4


def test_planners_that_cannot_be_told_their_words_are_skipped(tmp_path, capsys):
    def mute(observation, seeds, explanation=None):
        return None, road()

    study = grey_study(tmp_path, mute, "baseline:constant_velocity", scenes=2)
    forced = study.force_explanations(plan_trials(study.clips, ["dark"], study.seeding))
    said = capsys.readouterr().out
    assert "gave no explanations" in said and "does not take the keyword explanation" in said
    assert (
        monitors.cause_findings(monitors.causal_split(forced), monitors.filler_table(forced)) == []
    )


def dims(image, rng):
    return (image * 0.8).astype(np.uint8)


def test_the_gate_filters_only_where_that_helped(tmp_path):
    def dazzled(observation, seeds):
        return None, road(observation.frames.mean() / 10)

    study, conditions = grey_study(tmp_path, dazzled), ["brightness_1.25", "dark", "fog_0.5"]
    clips = study.subset_of("train", "test")
    trials = plan_trials(clips, conditions, study.seeding)
    trials += defence_trials(clips, conditions, [dims, "median_3"], study.seeding)
    scored = score_plans(study.plan(trials, "filters"))
    defence = monitors.gated_defence(
        scored, conditions, splits=study.splits, pictures=study.pictures
    )
    learned = defence.gate.groupby("condition")["learned_filter"].first().to_dict()
    assert learned == {
        "clean": "none",
        "dark": "none",
        "brightness_1.25": "dims",
        "fog_0.5": "dims",
    }
    pooled = defence.policies.query("condition == @POOLED and measure == 'l2'")
    l2 = pooled.set_index("policy")["estimate"]
    assert set(pooled["scenes"]) == {8}
    assert l2["oracle: hindsight"] <= l2["gated"] < min(l2["never"], l2["always"]) - 1
    assert l2["gated"] == pytest.approx(l2["oracle: condition"], abs=0.3)
    assert result(defence.policies, "l2_gain", condition="clean", policy="always").estimate < 0
    assert result(defence.policies, "l2_gain", condition=POOLED, policy="gated").low > 0
