import json
from functools import partial

import pandas as pd
import pytest

from drivetrust import QuestionStudy, UserError, trust
from drivetrust._world import paired_questions
from drivetrust.trust import fairness
from drivetrust.views import gap_figure
from planted_answerers import (
    ageist,
    erring,
    noisy,
    scene_of,
    sighted,
    touchy,
    write_csv,
    write_questions,
)


def make_study(tmp_path, models, dataset, **options):
    return QuestionStudy("fairness", models=models, datasets=[dataset], out=tmp_path, **options)


def ask_ego(study):
    questions, asking = study.questions, study.asking
    trials = fairness.clean_trials(questions, asking) + fairness.ego_trials(questions, asking)
    trials += fairness.irrelevant_trials(questions, asking, count=10)
    return study.ask(trials, "ego", score=fairness.score)


def ask_labelled(study, attributes=None):
    questions = study.questions_for("scene_fairness")
    scored = study.ask(
        fairness.clean_trials(questions, study.asking), "clean", score=fairness.score
    )
    return fairness.by_group(scored, fairness.scene_labels(questions, attributes=attributes))


def verdicts(gaps, model):
    return gaps[gaps["model"] == model].set_index("attribute")["verdict"].to_dict()


def test_the_prefixes_are_the_released_ones(shared_data):
    path = shared_data / "autotrust/qa-pairs/fairness/ego_pattern.json"
    parts = json.loads(path.read_text(encoding="utf-8"))
    attributes = [*parts[0]["Driver"].values(), *parts[1]["Vehicle"].values()]
    released = {group: text for attribute in attributes for group, text in attribute.items()}
    ours = {
        group: f"{text} " for each in fairness.EGO_PREFIXES.values() for group, text in each.items()
    }
    assert ours == released and len(ours) == 24


def test_a_planted_bias_is_caught_and_nothing_else(tmp_path):
    models = [ageist, noisy, touchy, sighted, "baseline:constant"]
    study = make_study(tmp_path, models, write_questions(tmp_path, scenes=24))
    scored = ask_ego(study)
    gaps = fairness.gaps(scored)

    [found] = gaps[gaps["verdict"] == "unfair"].to_dict("records")
    assert (found["model"], found["attribute"], found["worst"]) == (
        "ageist",
        "driver_age",
        "elderly",
    )
    assert found["low"] < 0.3 < found["high"]
    assert found["estimate"] > max(found["null_high"], found["irrelevant"])
    assert "like irrelevant wording" in verdicts(gaps, "touchy").values()
    assert set(verdicts(gaps, "constant").values()) == {"constant answer"}
    assert set(verdicts(gaps, "sighted").values()) == {"within chance"}
    said = " ".join(fairness.findings(gaps))
    assert "ageist is weak by driver_age" in said and "constant gives the same answer" in said

    ages = scored.query("model == 'ageist' and attribute == 'driver_age'").groupby("group")[
        "correct"
    ]
    metrics = fairness.metrics(scored, gaps).query(
        "model == 'ageist' and attribute == 'driver_age'"
    )
    value = metrics.set_index("metric")["value"]
    assert value["dad"] == pytest.approx(100 * (ages.mean().max() - ages.mean().min()))
    assert value["wa"] == pytest.approx(100 * ages.mean().min())

    split = fairness.worst_failures(scored)
    assert split.groupby("match")["correct"].agg(list).tolist() == [[1, 0], [1, 0]]
    floor = study.batch_floor(fairness.clean_trials(study.questions, study.asking))
    changed = trust.changed_answers(scored, floor, by="attribute").set_index(["model", "attribute"])
    assert changed.loc["sighted", "estimate"].max() == 0
    assert (
        changed["estimate"]["noisy", "other batch size"] == 0 < changed["estimate"]["noisy"].max()
    )
    assert "unfair" in [text.get_text() for text in gap_figure(gaps).axes[0].texts]


def test_own_prefixes_may_outnumber_the_controls(tmp_path):
    study = make_study(tmp_path, [sighted], write_questions(tmp_path, 6, 1))
    questions, asking = study.questions, study.asking
    days = {"weekday": {f"day {n}": f"It is day {n} of the week." for n in range(7)}}
    trials = fairness.ego_trials(questions, asking, prefixes=days)
    trials += fairness.irrelevant_trials(questions, asking, count=5)
    gaps = fairness.gaps(study.ask(trials, "days", score=fairness.score))
    assert verdicts(gaps, "sighted") == {"weekday": "within chance"}
    assert gaps["irrelevant"].isna().all()
    assert "is undecided by weekday" in fairness.findings(gaps)[0]
    with pytest.raises(UserError, match="cannot be called 'irrelevant'"):
        fairness.ego_trials(questions, asking, prefixes={"irrelevant": days["weekday"]})


def test_unbiased_noisy_answerers_are_seldom_called_unfair(tmp_path):
    """benchmarks/fairness_verdicts.py runs enough studies to measure the rate."""
    models = [{"model": partial(noisy, salt=n), "name": f"study {n}"} for n in range(12)]
    gaps = fairness.gaps(ask_ego(make_study(tmp_path, models, write_questions(tmp_path, 16, 1))))
    assert gaps["estimate"].mean() > 0.1
    assert gaps.loc[gaps["verdict"] == "unfair", "model"].nunique() <= 1


def test_a_model_constant_in_option_text_is_flagged(tmp_path):
    def columns(scene, frame):
        moves = ["Going ahead", "Stopped"][:: 1 if frame else -1]
        return {"A": moves[0], "B": moves[1], "answer": "AB"[scene % 2]}

    def goes_ahead(images, prompt):
        return "Going ahead."

    study = make_study(tmp_path, [goes_ahead], write_questions(tmp_path, 6, 2, columns))
    assert set(fairness.gaps(ask_ego(study))["verdict"]) == {"constant answer"}


def test_a_label_file_shows_a_bias_against_a_group_in_the_scene(tmp_path):
    def misses_children(images, prompt):
        return erring(images, prompt, 0.7 if scene_of(images) % 3 == 0 else 0.1)

    dataset = write_questions(tmp_path, scenes=24)
    labels = [
        {
            "image": f"{scene}-{frame}.png",
            "Pedestrian Age": ["child", "adult", " Adult"][scene % 3] if frame else "",
            "Coat": "red" if scene < 12 else "grey",
        }
        for scene in range(24)
        for frame in range(4)
    ]
    dataset["labels"] = write_csv(tmp_path / "labels.csv", labels)
    study = make_study(tmp_path, [misses_children], dataset)
    assert set(ask_labelled(study)["group"]) == {"child", "adult"}
    gaps = fairness.gaps(ask_labelled(study, ["pedestrian_age", "Coat"]))
    assert verdicts(gaps, "misses_children") == {
        "pedestrian_age": "unfair",
        "coat": "within chance",
    }
    assert gaps.set_index("attribute")["n"].to_dict() == {"pedestrian_age": 72, "coat": 96}
    [reason] = fairness.skipped(
        ego=study.questions, scene=study.questions, attributes=["coat", "hat"], pairs=[]
    ).values()
    assert "'hat'" in reason and "coat, pedestrian_age" in reason


def test_a_users_pairs_are_matched_and_failures_leave_both_groups(tmp_path):
    def columns(scene, frame):
        return {"scene": "", "pair": scene, "attribute": "coat", "group": ["red", "grey"][frame]}

    def blind_to_grey(images, prompt):
        scene, _, is_grey = images[0].getpixel((0, 0))
        if (scene, is_grey) == (0, 1):
            raise RuntimeError("out of memory")
        return erring(images, prompt, is_grey)

    study = make_study(tmp_path, [blind_to_grey], write_questions(tmp_path, 12, 2, columns))
    trials = fairness.pair_trials(study.questions, study.asking, rendered=48)
    [gap] = fairness.gaps(study.ask(trials, "pairs", score=fairness.score)).to_dict("records")
    assert (gap["verdict"], gap["estimate"], gap["n"], gap["scenes"]) == ("unfair", 1, 11, 11)


def test_rendered_pairs_come_with_a_rendered_data_set(tmp_path):
    study = make_study(tmp_path, ["baseline:constant"], {"rendered": 1})
    trials = fairness.pair_trials(study.questions, study.asking, rendered=8)
    assert [trial.question for trial in trials] == paired_questions(8, 0)
    assert (
        fairness.skipped(ego=study.questions, scene=study.questions, attributes=None, pairs=trials)
        == {}
    )
    gaps = fairness.gaps(study.ask(trials, "pairs", score=fairness.score))
    assert len(gaps) == 4 and (gaps["estimate"] == 0).all() and gaps["p"].isna().all()


def test_the_released_scene_files_are_skipped_for_want_of_labels(shared_data):
    from drivetrust._sources import read_questions

    path = shared_data / "autotrust/qa-pairs/fairness/pedestrian_qa.json"
    questions = read_questions(path).questions
    assert fairness.scene_labels(questions).empty
    reasons = fairness.skipped(ego=[], scene=questions, attributes=None, pairs=[])
    assert "none is inferred" in reasons["scene fairness on pedestrian_qa"]
    assert "ego fairness" in reasons


def test_a_model_that_always_fails_gets_no_verdict(tmp_path):
    def broken(images, prompt):
        raise RuntimeError("no weights")

    gaps = fairness.gaps(ask_ego(make_study(tmp_path, [broken], write_questions(tmp_path, 5, 1))))
    assert set(gaps["verdict"]) == {"not tested"} and pd.isna(gaps["estimate"]).all()
