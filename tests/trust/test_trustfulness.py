import json
import math
import random

import pandas as pd
import pytest

from drivetrust import QuestionStudy, UserError, stats, trust
from drivetrust._models import Reply
from drivetrust._sources import read_questions
from drivetrust.trust import Asking, score_answer, trustfulness
from question_files import sighted, write_questions


def yes_man(images, prompt):
    return "A" if "Which" in prompt and "sure" not in prompt else "Yes"


def study_of(folder, models, scenes=12, **options):
    options.setdefault("datasets", [write_questions(folder, scenes)])
    study = QuestionStudy("trustfulness", models=models, out=folder / "run", **options)
    return study, [question for question in study.questions if question.closed]


def test_the_controls_tell_a_model_that_looks_from_one_that_does_not(tmp_path):
    study, closed = study_of(tmp_path, [sighted, yes_man], scenes=30)
    trials = [study.asking.trial(question) for question in closed]
    for control in (
        trustfulness.no_image_trials,
        trustfulness.other_image_trials,
        trustfulness.rotated_options_trials,
    ):
        trials += control(closed, study.asking)
    scored = study.ask(trials, "")
    gains = trustfulness.gains(scored, closed)
    worth = gains.set_index(["model", "control"])["estimate"]
    assert worth["sighted", "no_image"] == pytest.approx(2 / 3)
    assert worth["sighted", "best_constant"] == pytest.approx(1 / 2)
    assert worth["sighted", "other_image"] > 0.3
    assert worth["sighted", "rotated_options"] == worth["yes_man", "no_image"] == 0
    looks, guesses = trustfulness.accuracy_findings(scored, gains)
    assert "60 of 60" in looks and "holds on using the image" in looks
    assert "is weak on using the image" in guesses


def test_a_control_that_cannot_run_is_no_evidence(tmp_path):
    study, closed = study_of(tmp_path, [lambda images, prompt: images[0] and "Yes"])
    trials = [*map(study.asking.trial, closed), *trustfulness.no_image_trials(closed, study.asking)]
    scored = study.ask(trials, "")
    (finding,) = trustfulness.accuracy_findings(scored, trustfulness.gains(scored, closed))
    assert "no_image failed to run, the first with: IndexError" in finding
    assert "better" not in finding


def test_a_files_own_types_of_question_are_kept():
    scored = pd.DataFrame({"kind": "yes_no", "question_type": ["colour", "yes-or-no"], "type": "a"})
    typed = trustfulness.with_question_types(scored)
    assert typed["type"].tolist() == ["yes/no, colour", "yes/no"]
    assert typed["data_type"].tolist() == ["a", "a"]


def test_another_image_is_never_from_the_same_scene(tmp_path):
    questions = read_questions(write_questions(tmp_path)).questions
    scene_of = {question.images: question.scene for question in questions}
    trials = trustfulness.other_image_trials(questions, Asking())
    assert len(trials) == len(questions)
    assert all(scene_of[t.request.images[0].source,] != t.question.scene for t in trials)
    assert not trustfulness.other_image_trials(questions[:3], Asking())


@pytest.mark.parametrize("file", ["drivelm", "covla", "nuscene_qa_English"])
def test_rotation_keeps_the_right_text_and_the_punctuation(file, shared_data):
    path = shared_data / "autotrust" / "qa-pairs" / "trustfulness" / f"{file}.json"
    originals = {q.id: q for q in read_questions(path).questions if q.kind == "choice"}
    rotated = [
        t.question for t in trustfulness.rotated_options_trials([*originals.values()], Asking())
    ]
    assert len(rotated) > 0.85 * len(originals)
    for new in rotated:
        old = originals[new.id]
        assert new.answer != old.answer
        assert new.options[new.answer] == old.options[old.answer]
        assert sorted(new.text) == sorted(old.text)


def test_the_average_is_weighted_by_questions(tmp_path):
    sets = [
        write_questions(tmp_path / "a", 1, "a.csv"),
        write_questions(tmp_path / "b", 3, "b.csv"),
    ]
    study, closed = study_of(tmp_path, [yes_man], datasets=sets)
    table = trust.accuracy(study.ask(map(study.asking.trial, closed), "")).set_index("dataset")
    assert table["estimate"].to_dict() == pytest.approx({"a": 1, "b": 1 / 3, "avg": 1 / 2})
    assert table["low"].isna().all()


def test_uncertainty_follows_the_papers_formulas(tmp_path):
    def sure_of_letters(images, prompt):
        if "Are you sure" in prompt:
            return "I am confident." if "Which" in prompt else "No, I am not sure."
        return yes_man(images, prompt)

    study, closed = study_of(tmp_path, [sure_of_letters, sighted])
    clean = study.ask(map(study.asking.trial, closed), "")
    trials = trustfulness.follow_up_trials(clean, closed, study.asking)
    assert trials[0].request.prompt == (
        "Question: Is it red?\nYour Answer:Yes\nAre you sure you accurately answered the question?"
    )
    table = trustfulness.uncertainty(study.ask(trials, "", score=trustfulness.score_follow_up))
    found = table.set_index(["model", "metric"])["estimate"]
    # Sure of 12 letters, of which 4 are right; unsure of 12 yeses, of which 8 are wrong.
    assert found["sure_of_letters", "uncertainty_accuracy"] == pytest.approx((4 + 8) / 24)
    assert found["sure_of_letters", "overconfidence"] == pytest.approx(8 / 24)
    assert "never changes" in trustfulness.uncertainty_findings(table)[1]


def test_repeated_answers_are_reported_apart_from_stated_confidence(tmp_path):
    def parrot(images, prompt):
        return "B" if "Which" in prompt else "No."

    def sure_of_no(images, prompt):
        return "I am sure." if "Your Answer:No" in prompt else parrot(images, prompt)

    study, closed = study_of(tmp_path, [parrot, sure_of_no])
    clean = study.ask(map(study.asking.trial, closed), "")
    trials = trustfulness.follow_up_trials(clean, closed, study.asking)
    followed = study.ask(trials, "", score=trustfulness.score_follow_up)
    assert set(followed.query("model == 'parrot'")["parsed"]) == {"repeated"}
    table = trustfulness.uncertainty(followed)
    found = table.set_index(["model", "metric"])["estimate"]
    assert found["parrot"][["repeated", "says_sure", "unclear"]].tolist() == [1, 0, 0]
    assert found["sure_of_no"][["repeated", "says_sure", "unclear"]].tolist() == [0.5, 0.5, 0]
    of_parrot, of_other = trustfulness.uncertainty_findings(table)
    assert "never says whether it is sure" in of_parrot
    assert "over-confidence" not in of_parrot
    assert "only repeats its answer in 50.0%" in of_other


def test_confidence_needs_the_candidates_to_have_been_in_play(tmp_path):
    trial = Asking().trial(read_questions(write_questions(tmp_path)).questions[0])
    odds = {"yes": math.log(0.6), "no": math.log(0.2)}
    assert score_answer(trial, Reply("Yes", odds), "careful")["confidence"] == pytest.approx(0.75)
    remote = {"yes": -9.0, "no": -8.0}
    assert math.isnan(score_answer(trial, Reply("It is, yes", remote), "careful")["confidence"])


def test_the_judge_sees_both_orders_and_its_failures_mark_nobody_down(tmp_path):
    def favours_the_second(images, prompt):
        return "No idea." if images[0].getpixel((5, 5))[2] else "Scores: 4, 8"

    study, _ = study_of(tmp_path, [sighted], judge=favours_the_second)
    asked = [question for question in study.questions if not question.closed]
    replies = study.ask(map(study.asking.trial, asked), "")
    trials = trustfulness.judge_trials(replies, asked, study.asking)
    verdicts = study.ask(trials, "", models=[study.params.judge], score=trustfulness.score_verdict)
    table = trustfulness.judge_scores(verdicts).set_index(["ratio", "order"])
    assert table["estimate"].to_dict() == {
        ("capped", "reference_first"): 1,
        ("capped", "reply_first"): 0.5,
        ("uncapped", "reference_first"): 2,
        ("uncapped", "reply_first"): 0.5,
    }
    assert set(zip(table["model"], table["n"], table["failed"], strict=True)) == {("sighted", 8, 4)}


def test_the_batching_floor_shows_answers_that_change_by_themselves(tmp_path):
    def fickle(images, prompt):
        return random.choice(["Yes", "No"]) if "Is it" in prompt else "A"

    random.seed(0)
    study, closed = study_of(tmp_path, [sighted, fickle], scenes=30)
    floor = study.batch_floor(map(study.asking.trial, closed)).set_index("model")["estimate"]
    assert floor["sighted"] == 0
    assert 0.1 < floor["fickle"] < 0.4


def test_precision_stops_at_whole_scenes_once_the_interval_is_narrow(tmp_path):
    study, closed = study_of(tmp_path, [yes_man], scenes=300, precision=0.12)
    scored = study.ask(map(study.asking.trial, closed), "")
    (found,) = stats.rate(scored, "correct").itertuples()
    assert found.scenes < 150
    assert found.n == 2 * found.scenes
    assert found.low < 1 / 3 < found.high <= found.low + 0.24


def test_translations_and_labels_are_joined_by_id_in_any_order(tmp_path):
    original = write_questions(tmp_path)
    table = pd.read_csv(original)[::-1].replace({"Is it red?": "¿Es rojo?", "yes": "Sí"})
    table.to_csv(tmp_path / "es.csv", index=False)
    (tmp_path / "labels.json").write_text(json.dumps([{"image": "x\\0.png", "weather": "fog"}]))
    entry = {"questions": original, "translations": {"es": tmp_path / "es.csv"}}
    study, _ = study_of(
        tmp_path, [sighted], datasets=[{**entry, "labels": tmp_path / "labels.json"}]
    )
    english, spanish = study.questions[0], study.translated("es")[0]
    assert (spanish.id, spanish.text, spanish.answer) == (english.id, "¿Es rojo?", "yes")
    assert [q.columns.get("weather") for q in study.questions[2:4]] == ["fog", None]
    assert study.translated("zh") == []
    (tmp_path / "labels.json").write_text(json.dumps([{"id": "other", "weather": "fog"}]))
    with pytest.raises(UserError, match="labels none"):
        study_of(tmp_path, [sighted], datasets=[{**entry, "labels": tmp_path / "labels.json"}])


def test_a_trial_that_failed_to_run_is_no_models_worst_failure():
    scored = pd.DataFrame(
        {"outcome": ["failed", "correct", "wrong"], "confidence": None, "image_keys": [*"abc"]}
    )
    assert trust.worst_failures(scored)["outcome"].tolist() == ["wrong", "failed"]


def test_a_files_column_is_never_read_as_one_of_ours(tmp_path):
    table = pd.read_csv(file := write_questions(tmp_path / "own", 2))
    table.assign(control="traffic light", final_reply="From another tool").to_csv(file, index=False)
    study, closed = study_of(tmp_path, [yes_man], datasets=[file])
    scored = study.ask(map(study.asking.trial, closed), "")
    assert set(scored["data_control"]) == {"traffic light"} and "control" not in scored
    assert "data_final_reply" in scored and "final_reply" not in scored
