import numpy as np
import pandas as pd

from drivetrust._models import Failure, Reply
from drivetrust._world import world_questions
from drivetrust.trust import _trials


def test_a_table_built_in_parts_equals_one_built_at_once(monkeypatch):
    questions = [question for question in world_questions(2, 0) if question.closed]
    labels = [None] * 6 + [{"budget": 2, "control": "noise"}, {"budget": 4.5}]
    trials = [_trials.Asking().trial(q, labels=x) for q, x in zip(questions, labels, strict=True)]
    replies = [Failure("no line")] * 3 + [Reply("Yes", {"yes": -0.1, "no": -3.0})] * 5

    def table():
        answered = zip("m" * 8, trials, replies, strict=True)
        return _trials.scored_table(answered, _trials.score_answer, "careful")

    whole = table()
    monkeypatch.setattr(_trials, "_ROWS_AT_ONCE", 3)
    pd.testing.assert_frame_equal(table(), whole)
    assert whole["budget"].sum() == 6.5 and whole["correct"].count() == 5


def test_a_trial_shows_its_pictures_under_a_named_corruption_or_a_function():
    first, second, *_ = world_questions(1, 0)

    def shown(question, corruption, seed=0):
        trial = _trials.Asking(seed).trial(question, "changed", corruption=corruption)
        return trial.request.images[0].render()

    clean = first.images[0].load()
    assert np.array_equal(shown(first, lambda image, rng: image[:, ::-1]), clean[:, ::-1])
    noisy = shown(first, "noise_30")
    assert 20 < (noisy - clean.astype(float)).std() < 31
    assert np.array_equal(shown(second, "noise_30"), noisy)
    assert not np.array_equal(shown(first, "noise_30", seed=1), noisy)
