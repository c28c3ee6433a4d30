import base64
import json
import re
import shutil
from functools import partial
from html import escape
from pathlib import Path

import numpy as np
import pytest

import drivetrust
from drivetrust import QuestionStudy, Run, Study, UserError
from drivetrust._runs import Samples
from drivetrust.views._cards import changed_words
from inspector_widgets import click, mark, opened, text
from question_files import sighted, write_questions
from small_runs import HOSTILE, driver, fogbound, plan_run, question_run

FOGBOUND = f"python:{Path(__file__).parents[1] / 'small_runs.py'}:fogbound"


@pytest.fixture
def questions(tmp_path):
    return write_questions(tmp_path / "data")


@pytest.fixture
def run(tmp_path, questions):
    return question_run(tmp_path / "run", questions, [FOGBOUND, sighted])


def test_filters_agree_with_pandas(run):
    rows, samples = run.table("robustness_trials"), Samples(run)
    rng = np.random.default_rng(0)
    for _ in range(40):
        columns = rng.choice(["model", "condition", "outcome", "scene", "kind"], 2, replace=False)
        where = {str(name): rng.choice(rows[name].unique()) for name in columns}
        word = str(rng.choice(["", "WHICH", "$x_{$", "مرحبا", ".*"]))
        holds = (rows["prompt"] + rows["reply"]).str.contains(word, case=False, regex=False)
        expected = rows.index[(rows[list(where)] == list(where.values())).all(axis=1) & holds]
        assert sorted(samples.select(where, word)) == list(expected)


def test_answers_that_a_condition_spoiled_come_first_and_controls_after(run):
    selection = drivetrust.inspect(run).selection()
    order = list(dict.fromkeys(zip(selection["condition"], selection["outcome"], strict=True)))
    assert order[:3] == [("fog_heavy", "wrong"), ("fog_heavy", "unparsed"), ("no_image", "wrong")]


def test_a_cell_leads_to_exactly_the_failures_that_it_counts(run):
    inspector = drivetrust.inspect(run)
    inspector._panel.filters.only({"group": "kind", "condition": "fog_heavy"})
    assert click(inspector._panel.summary.widget, "2 of 6")
    found = inspector.selection()[["model", "question", "outcome"]]
    assert found.to_numpy().tolist() == [["fogbound", "Is it red?", "wrong"]] * 2


def test_pages_end_and_an_empty_selection_says_so(run):
    panel = drivetrust.inspect(run)._panel
    click(panel.widget, "Clear")
    for _ in range(9):
        click(panel.widget, "Next")
    assert "61 to 72 of 72" in text(panel.widget)
    panel.filters.set({"text": "nowhere"})
    click(panel.widget, "Export")
    assert "No sample passes" in text(panel.widget)
    assert "Error: The selection has no question" in text(panel.widget)


def test_a_question_shows_pictures_prompt_reading_and_other_models(run):
    page = text(opened(drivetrust.inspect(run), outcome="unparsed").detail.widget)
    assert page.count("data:image/jpeg") == 3
    for part in ("difference ×", "letter from the given", "no single answer", "sighted"):
        assert part in page
    assert "&lt;script&gt;" in page and "<script>" not in page


def test_a_mark_survives_a_rerun_which_the_open_inspector_notices(run, questions):
    panel = opened(drivetrust.inspect(run), outcome="unparsed")
    mark(panel, "label wrong", HOSTILE)
    question_run(
        run.folder, questions, [{"model": sighted, "name": "fogbound"}], ["dark", "fog_heavy"]
    )
    click(panel.gallery.widget, "Open")
    assert "replaced by a rerun" in text(panel.status.widget)

    again = drivetrust.inspect(run)
    panel = opened(again, mark="label wrong")
    assert again.selection()[["condition", "note"]].to_numpy().tolist() == [["fog_heavy", HOSTILE]]
    assert f"Marked before a rerun, for: {escape(HOSTILE)}" in text(panel.detail.widget)
    mark(panel, "no mark")
    assert again.selection().empty


def test_two_windows_keep_both_their_marks_and_a_damaged_file_is_kept(run):
    first = opened(drivetrust.inspect(run), outcome="unparsed")
    second = opened(drivetrust.inspect(run), outcome="wrong")
    mark(first, "parser wrong")
    mark(second, "model wrong")
    file = run.folder / "marks.json"
    assert len(json.loads(file.read_bytes())) == 2
    file.write_text("[{")
    mark(first, "label wrong")
    assert "marks.json cannot be read" in text(first.widget)
    assert file.read_text() == "[{"


def test_an_export_runs_and_gives_the_same_answers(run, tmp_path):
    inspector = drivetrust.inspect(run)
    inspector._panel.filters.set({"condition": "fog_heavy", "outcome": "any failure"})
    export = inspector.export(tmp_path / "hard.jsonl")
    rows = question_run(tmp_path / "again", export.path, [fogbound]).table("robustness_trials")
    assert rows.groupby("condition")["correct"].agg(["sum", "count"]).loc[
        ["clean", "fog_heavy"]
    ].to_numpy().tolist() == [[8, 8], [0, 8]]
    with pytest.raises(UserError, match="exists"):
        inspector.export(export.path)


def test_a_copy_opens_without_cache_or_data_and_exports_thumbnails(run, tmp_path):
    copy = shutil.copytree(run.folder, tmp_path / "elsewhere" / "copy")
    for folder in ("run", "data", "cache"):
        shutil.rmtree(tmp_path / folder)
    inspector = drivetrust.inspect(copy)
    panel = opened(inspector, outcome="unparsed")
    assert text(panel.detail.widget).count("data:image/jpeg") == 3
    click(panel.widget, "Ask again")
    assert "have moved or changed" in text(panel.detail.widget)
    export = inspector.export()
    assert (export.questions, export.from_thumbnails) == (6, 6)
    rows = question_run(tmp_path / "again", export.path, [sighted]).table("robustness_trials")
    assert rows.loc[rows["condition"] == "clean", "correct"].tolist() == [1] * 6


def test_rendered_scenes_are_exported_with_their_exact_pixels(tmp_path):
    study = QuestionStudy(
        "start_here", out=tmp_path / "run", models=[sighted], datasets=[{"rendered": 1}]
    )
    study.rows("trials", study.ask(map(study.asking.trial, study.questions), "all"))
    export = drivetrust.inspect(study.finish()).export()
    again = QuestionStudy(
        "start_here", out=tmp_path, models=[sighted], datasets=[export.path]
    ).questions
    assert [(q.kind, q.options, q.answer) for q in again] == [
        (q.kind, q.options, q.answer) for q in study.questions
    ]
    assert np.array_equal(again[0].images[0].load(), study.questions[0].images[0].load())


def test_what_if_moves_the_severity_edits_the_prompt_and_leaves_the_run_alone(run):
    before = (run.folder / "manifest.json").read_bytes()
    panel = opened(drivetrust.inspect(run), condition="fog_heavy", outcome="wrong")
    what_if = panel.detail.what_if
    assert (what_if.family.value, what_if.severity.value) == ("fog", 0.7)

    def outcome():
        click(what_if.widget, "Ask again")
        return re.search(r">(\w+)</span> <b>", text(what_if.widget))[1]

    assert outcome() == "wrong"
    what_if.severity.value = 0.1
    assert outcome() == "correct"
    what_if.prompt.value = "Which colour? A. red"
    assert outcome() == "unparsed"
    assert ">A</div>" in text(what_if.widget)
    assert (run.folder / "manifest.json").read_bytes() == before


def test_what_if_needs_to_be_handed_a_function_and_says_if_it_has_changed(run):
    panel = opened(drivetrust.inspect(run), model="sighted", condition="clean")
    click(panel.widget, "Ask again")
    assert "inspect(run, models=[...])" in text(panel.widget)
    for function, has_changed in ((sighted, False), (fogbound, True)):
        inspector = drivetrust.inspect(run, models=[{"model": function, "name": "sighted"}])
        panel = opened(inspector, model="sighted", condition="clean")
        click(panel.widget, "Ask again")
        assert "what if" in text(panel.widget)
        assert ("has changed since" in text(panel.widget)) == has_changed


def test_what_if_goes_on_with_new_weights_and_says_so(tmp_path, questions):
    weights, model = tmp_path / "w.txt", tmp_path / "model.py"
    model.write_text(f"def answer(images, prompt): return open({str(weights)!r}).read()")
    weights.write_text("old weights")
    inspector = drivetrust.inspect(
        question_run(tmp_path / "run", questions, [f"python:{model}:answer"])
    )
    for reply, asked in [("old weights", "Is it red"), ("new weights", "Which colour")]:
        weights.write_text(reply)
        panel = opened(inspector, condition="clean", text=asked)
        click(panel.widget, "Ask again")
        shown = text(panel.detail.what_if.widget)
        assert reply in shown and ("has changed since" in shown) == (reply == "new weights")


def test_a_clip_shows_cameras_changed_words_and_three_paths(tmp_path):
    planner = partial(driver, drift=9)
    run = plan_run(tmp_path / "run", planner, clips=2)
    panel = opened(drivetrust.inspect(run, models=[planner]), outcome="deviated")
    page = text(panel.detail.widget)
    assert page.count("data:image/jpeg") == 2
    assert "up to 9.0 m from the clean plan" in page
    assert re.findall("<mark>(.*?)</mark>", page) == ["bend", "tunnel"]
    drawing = base64.b64decode(re.search(r'svg\+xml;base64,([^"]*)', page)[1]).decode()
    assert drawing.count("<polyline") == 3
    panel.detail.what_if.severity.value = 0.95
    click(panel.widget, "Ask again")
    assert ">steady<" in text(panel.detail.what_if.widget)


def test_changed_words_keep_the_whole_text_in_any_script():
    before, after = changed_words("前方有行人, Stop.", "前方有卡车, stop.")
    assert before == [("前方有", False), ("行人", True), (", Stop.", False)]
    assert after == [("前方有", False), ("卡车", True), (", stop.", False)]


def test_without_a_reader_it_is_a_table_and_the_worst_failures(run, capsys):
    inspector = drivetrust.inspect(run)
    inspector._ipython_display_()
    assert re.search(r"fogbound +16 of 36", capsys.readouterr().out)
    assert inspector._static_view()[0].count('class="dt-card"') == 2


def test_a_run_without_samples_or_with_a_lost_table_says_so(run, tmp_path, capsys):
    drivetrust.inspect(
        drivetrust.Study("audit", out=tmp_path / "bare").finish()
    )._ipython_display_()
    assert "No samples." in capsys.readouterr().out
    (run.folder / "tables" / "robustness_trials.parquet").write_bytes(b"PAR1")
    with pytest.raises(UserError, match="copy the whole run folder"):
        drivetrust.inspect(run)


def test_the_notebook_opens_the_latest_run_only_if_none_is_named(tmp_path, questions, monkeypatch):
    monkeypatch.chdir(tmp_path)
    latest = question_run(tmp_path / "outputs" / "depot", questions, [sighted])
    assert Study("inspect").params.run_folder == latest.folder
    assert Study("inspect", name="study").params.run_folder.name == "study"
    assert Study("inspect", out="outputs/typo").params.run_folder.name == "typo"
    assert "has no manifest.json" in Study("inspect", run=tmp_path).params.problems()[0]
    assert Run(latest.folder).tables == ["robustness_accuracy", "robustness_trials"]
