import sqlite3

import pytest
from PIL import Image

from drivetrust import QuestionStudy, UserError
from drivetrust._engine import Engine
from drivetrust._engine._progress import Progress
from drivetrust._imaging import Transform
from drivetrust._models import ANSWERERS, Failure, Request, parse_model
from drivetrust.trust import clean_images
from question_files import sighted, write_questions

PROMPTS = [Request((), f"{number}", 4) for number in range(10)]


def model(function, **options):
    return parse_model({"model": function, **options}, ANSWERERS)


def texts(replies):
    return [None if isinstance(reply, Failure) else reply.text for reply in replies]


def run_study(questions, function=sighted, **options):
    study = QuestionStudy(
        "start_here",
        models=[function],
        datasets=[questions],
        out=questions.parent / "run",
        **options,
    )
    scored = study.ask([study.asking.trial(q) for q in study.questions if q.closed], "clean")
    return scored, study.finish().manifest["model_calls"]


def test_a_second_run_calls_no_model_and_loads_none(tmp_path, monkeypatch):
    questions = write_questions(tmp_path)
    first, calls = run_study(questions)
    assert calls == 12
    monkeypatch.setattr(ANSWERERS["python:"], "load", lambda _: pytest.fail("loaded"))
    second, calls = run_study(questions)
    assert calls == 0
    assert second.equals(first)


def test_new_pixels_under_an_old_name_are_asked_again_and_nothing_else(tmp_path):
    questions = write_questions(tmp_path)
    run_study(questions)
    Image.new("RGB", (32, 24), "blue").save(tmp_path / "0.png")
    scored, calls = run_study(questions)
    assert calls == 2
    assert scored.query("outcome == 'wrong'")["scene"].tolist() == ["s0", "s0"]


def test_moved_data_and_a_smaller_limit_keep_their_ids_and_replies(tmp_path):
    first, _ = run_study(write_questions(tmp_path / "a"))
    second, calls = run_study(write_questions(tmp_path / "b"), limit=9)
    assert calls == 0
    assert set(second["item"]) < set(first["item"])


def test_two_models_in_one_cache_keep_their_own_replies():
    def always(word):
        return lambda images, prompt: word

    for word in ("yes", "no"):
        assert texts(Engine().run(model(always(word)), PROMPTS[:1], "")) == [word]


def test_another_parser_gives_new_scores_without_a_call(tmp_path):
    def shouting(images, prompt):
        return "NO"

    questions = write_questions(tmp_path)
    careful, _ = run_study(questions, shouting)
    upstream, calls = run_study(questions, shouting, scoring="upstream")
    assert calls == 0
    assert (careful["parsed"][0], upstream["parsed"][0]) == ("no", "yes")


def test_another_formula_is_asked_again(tmp_path):
    study = QuestionStudy("start_here", datasets=[write_questions(tmp_path)], out=tmp_path / "run")
    (image,) = clean_images(study.questions[0])
    engine = Engine()
    for formula in ("one", "one", "two"):
        fogged = image.then(Transform("fog", formula, lambda pixels, _: pixels // 2))
        engine.run(model(sighted), [Request((fogged,), "Is it red?", 4)], "fog")
    assert [stage.sent for stage in engine.stages] == [1, 0, 1]


def test_a_failed_trial_ends_nothing_and_is_not_cached(monkeypatch):
    def fragile(images, prompt):
        import os

        if prompt == os.environ["BREAKS_AT"]:
            raise ConnectionError("lost")
        return prompt

    monkeypatch.setenv("BREAKS_AT", "3")
    replies = Engine().run(model(fragile), PROMPTS, "")
    assert texts(replies) == [*"012", None, *"456789"]
    assert replies[3].error == "ConnectionError: lost"
    monkeypatch.setenv("BREAKS_AT", "none")
    engine = Engine()
    assert texts(engine.run(model(fragile), PROMPTS, "")) == [*"0123456789"]
    assert engine.stages[0].sent == 1


def test_an_interrupted_run_resumes(monkeypatch):
    def interrupted(images, prompt):
        import os

        if prompt == os.environ["BREAKS_AT"]:
            raise KeyboardInterrupt
        return prompt

    monkeypatch.setenv("BREAKS_AT", "7")
    with pytest.raises(KeyboardInterrupt):
        Engine().run(model(interrupted), PROMPTS, "")
    monkeypatch.setenv("BREAKS_AT", "none")
    engine = Engine()
    engine.run(model(interrupted), PROMPTS, "")
    assert (engine.stages[0].cached, engine.stages[0].sent) == (7, 3)


def test_identical_trials_are_sent_once():
    engine = Engine()
    assert (
        texts(engine.run(model(lambda images, prompt: prompt), PROMPTS * 3, ""))
        == [*"0123456789"] * 3
    )
    assert engine.stages[0].sent == 10


def test_progress_is_a_few_plain_lines(capsys):
    Engine().run(model(sighted), [Request((), f"{n}", 4) for n in range(1000)], "stage")
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) < 5
    assert "1000/1000" in lines[-1]


def test_a_stage_is_named_while_its_first_job_is_slow(capsys, monkeypatch):
    monkeypatch.setattr("drivetrust._engine._progress._SECONDS_BETWEEN_LINES", 0)
    progress = Progress("model, attacks", total=3, cached=0)
    progress._opening.join()
    assert capsys.readouterr().err == "model, attacks: 0/3 in 00:00\n"


def test_a_run_in_which_everything_fails_is_an_error(tmp_path):
    with pytest.raises(UserError, match=r"Every trial .* returned int"):
        run_study(write_questions(tmp_path), lambda images, prompt: 1)


def test_a_newer_cache_is_refused_and_left_alone(tmp_path):
    (tmp_path / "cache").mkdir()
    path = tmp_path / "cache" / "replies.sqlite"
    database = sqlite3.connect(path)
    database.execute("PRAGMA user_version = 99")
    database.close()
    before = path.read_bytes()
    with pytest.raises(UserError, match="upgrade drivetrust"):
        Engine().run(model(sighted), PROMPTS, "")
    assert path.read_bytes() == before
