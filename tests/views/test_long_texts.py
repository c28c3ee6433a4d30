"""Long replies and names are cut for display, and kept whole in the run's tables."""

import random
import warnings
from html import unescape

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import drivetrust
from drivetrust import QuestionStudy, planning, views
from drivetrust.views._cards import changed_words
from question_files import write_questions
from simulated_plans import simulated_plans

NAME = f"wet {'very long name ' * 26}ending"
SECRET = "Zebedee Quux"


def test_long_explanations_are_compared_from_where_they_differ():
    words = random.Random(0).choices([f"w{number}" for number in range(300)], k=32_000)
    before = " ".join([*words[:20_000], "stop", *words[20_000:]])
    after = before.replace("stop", "turn")
    for pieces, changed in zip(changed_words(before, after), ("stop", "turn"), strict=True):
        assert [text for text, is_marked in pieces if is_marked] == [changed]
        (head, _), *shown, (tail, _) = pieces
        assert "characters left out" in head and "characters left out" in tail
        assert sum(len(text) for text, _ in shown) == 4_000


def test_a_huge_reply_or_error_makes_no_huge_page(tmp_path, capsys):
    # The secret lies across the place where the reply is cut.
    reply = f"First {'.' * 1_983} {SECRET} {'and so on ' * 1_000_000}last."

    def rambles(images, prompt):
        if "Which" in prompt:
            raise ValueError("bad " * 1_000_000)
        return reply

    def read_nothing(trial, reply, scoring):
        return {"outcome": "wrong"}

    file = write_questions(tmp_path / "data", scenes=1)
    pd.read_csv(file).assign(secret=SECRET).to_csv(file, index=False)
    study = QuestionStudy("mine", out=tmp_path / "run", models=[rambles], datasets=[file])
    closed = [study.asking.trial(question) for question in study.questions if question.closed]
    scored = study.ask(closed, "clean", score=read_nothing)
    study.show(scored)
    study.table("replies", scored[["reply"]], "Replies")
    views.show_text(reply)
    views.show_dialogue("rambles", ("Why?", reply))
    study.rows("trials", scored)
    assert sum(map(len, capsys.readouterr())) < 30_000

    run = study.finish()
    assert reply in set(run.table("mine_trials")["reply"])
    report = unescape((run.folder / "report.html").read_text("utf-8"))
    assert SECRET[:4] not in report and "ValueError: bad bad" in report
    detail = drivetrust.inspect(run)._panel.detail
    detail.open(int(np.argmax(scored["outcome"] == "wrong")))
    for page in (report, detail.widget.children[1].value):
        assert len(page) < 50_000
        assert "First ..." in page and "characters left out" in page and "so on last." in page


@pytest.fixture(scope="module")
def scored():
    plans = simulated_plans(clips=15, model=NAME).assign(dataset=NAME)
    return planning.score_plans(plans.replace({"condition": {"dark": NAME}}))


def conditions(scored):
    return planning.condition_table(scored)


def worst_clip(scored):
    rows = scored[(scored["item"] == "clip000") & scored["condition"].isin(["clean", NAME])]
    return rows.assign(image_keys="a", cameras=[["front"]] * 2, explanation="word " * 30_000)


def pictures(keys):
    return [np.zeros((9, 16, 3), np.uint8)]


FIGURES = {
    "degradation": lambda s: views.degradation_figure(conditions(s), *[conditions(s)[:0]] * 2),
    "dots": lambda s: views.dot_plot(
        conditions(s).query("measure == 'ade'"), row="condition", title=NAME, xlabel="m"
    ),
    "scenarios": lambda s: views.scenario_figure(planning.scenario_table(s)),
    "clip": lambda s: views.clip_figure(worst_clip(s), pictures),
    "frames": lambda s: views.conditions_figure(worst_clip(s), pictures),
}


@pytest.mark.parametrize("name", FIGURES)
def test_a_long_name_keeps_its_ends_and_leaves_room_for_the_figure(name, scored):
    figure = FIGURES[name](scored)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "constrained_layout not applied")
        figure.draw_without_rendering()
    named = [text.get_text() for text in figure.findobj(Text) if "wet v" in text.get_text()]
    assert named and all("…" in text and "ending" in text for text in named)
    assert sum(axes.get_position().width for axes in figure.axes) > 0.3
