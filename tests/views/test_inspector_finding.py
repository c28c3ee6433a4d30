"""What the inspector opens on, how it names things, and what it keeps of a user's data."""

import base64
import json
import re
from functools import partial
from html import unescape

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import drivetrust
from drivetrust import QuestionStudy, Study
from drivetrust._sources import read_questions
from drivetrust.views._card_pictures import from_above, with_paths
from drivetrust.views._inspector._filters import ANY_FAILURE, LOST
from drivetrust.views._names import short_names
from drivetrust.views._scorecard import grids
from inspector_widgets import click, mark, offered, opened, text
from question_files import sighted, write_questions
from small_runs import driver, fogbound, plan_run, question_run


@pytest.fixture
def questions(tmp_path):
    return write_questions(tmp_path / "data")


def yes_man(images, prompt):
    return "Yes"


def test_it_opens_on_the_answers_that_a_condition_spoilt(tmp_path, questions):
    run = question_run(tmp_path / "run", questions, [fogbound, yes_man], ["fog_heavy", "fog_0.8"])
    rows, inspector = run.table("robustness_trials"), drivetrust.inspect(run)
    assert len(inspector.selection()) == len(rows)  # Until there are widgets.
    clean = rows.query("condition == 'clean' and correct == 1")[["model", "item"]]
    lost = rows.merge(clean).query("correct == 0")
    names = ["model", "item", "condition"]

    def shown():
        return sorted(inspector.selection()[names].to_numpy().tolist())

    panel = inspector._panel
    assert panel.filters["outcome"] == LOST
    assert shown() == sorted(lost.query("condition != 'no_image'")[names].to_numpy().tolist())
    assert inspector.selection()["item"].head(8).is_unique

    # The control stands last in the table, and its cell leads to the answers that it lost.
    panel.filters.set({"model": "fogbound", "group": "pixels"})
    assert re.findall(r">([^<>]+)</span>", text(panel.summary.widget))[-1] == "no_image (control)"
    panel.summary.widget.children[-1].click()
    assert shown() == sorted(lost.query("condition == 'no_image'")[names].to_numpy().tolist())
    assert panel.summary.widget.children[-1].description == f"{len(shown())} of 12"


def test_where_nothing_was_lost_it_says_what_it_shows_instead(tmp_path, questions):
    panel = drivetrust.inspect(question_run(tmp_path / "run", questions, [yes_man]))._panel
    assert panel.filters["outcome"] == ANY_FAILURE and len(panel.indices) == 30
    assert "so these are the other failures" in text(panel.status.widget)
    panel.filters.set({"outcome": LOST})
    assert "Nothing here was right when clean" in text(panel.status.widget)
    assert click(panel.widget, "Show what there is") and len(panel.indices) == 30
    assert not click(panel.widget, "Show what there is")


def lost_in_the_dark(observation, seeds):
    said, path = driver(observation, seeds)
    return said, None if "tunnel" in said else path


@pytest.mark.parametrize(
    ("planner", "lost"),
    [(partial(driver, drift=9), "deviated"), (lost_in_the_dark, "malformed"), (driver, None)],
)
def test_a_plan_is_lost_if_it_deviates_or_is_malformed_but_not_if_it_flips(tmp_path, planner, lost):
    inspector = drivetrust.inspect(plan_run(tmp_path / "run", planner, clips=2))
    assert inspector._panel.filters["outcome"] == (LOST if lost else ANY_FAILURE)
    found = inspector.selection()[["condition", "outcome"]].to_numpy().tolist()
    assert found == [["dark", lost or "flipped"]] * 2


def test_each_cell_of_the_scorecard_leads_to_its_samples_whatever_was_chosen(tmp_path, questions):
    run = question_run(tmp_path / "run", questions, [fogbound, yes_man], ["fog_heavy", "dark"])
    inspector = drivetrust.inspect(run)
    panel, [grid] = inspector._panel, grids(run)
    [table] = panel.tables.children[0].children
    buttons = [child for child in table.children if hasattr(child, "click")]
    found = []
    for button, (model, [cell]) in zip(buttons, grid.rows, strict=True):
        panel.filters.only({"text": "nowhere", "condition": "clean"})
        assert button.description.startswith(cell.label) and cell.tally in button.description
        button.click()
        rows = inspector.selection()
        assert set(rows["model"]) == {model} and set(rows["condition"]) == {cell.where["condition"]}
        found.append((panel.filters["outcome"], len(rows)))
    assert found == [(LOST, 8), (ANY_FAILURE, 10)]

    # A check of a pool, or against a control, leads to the study's own samples.
    for condition in ("all conditions", "no_image"):
        cell.where.update(model="fogbound", condition=condition)
        buttons[-1].click()
        assert set(inspector.selection()["condition"]) == {"fog_heavy"}


def test_a_run_is_named_and_found_from_the_notebooks_folder(tmp_path, questions, monkeypatch):
    run = question_run(tmp_path / "outputs" / "depot", questions, [sighted], name="depot")
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    for path in ("outputs/depot", "../outputs/depot"):
        assert Study("inspect", run=path).params.run_folder == run.folder
        inspector = drivetrust.inspect(path)
        for page in (text(inspector._panel.widget), inspector._static_view()[0]):
            assert f"Run <b>depot</b> <small>{run.folder}</small>" in page


def test_conditions_are_in_natural_order_and_those_of_the_model(tmp_path, questions):
    study = QuestionStudy(
        "own", out=tmp_path / "run", models=[sighted, yes_man], datasets=questions
    )
    names = ["noise_100", "fog_0.5", "noise_10", "clean", "noise_30", "fog_0.25"]
    trials = [
        study.asking.trial(study.questions[0], name, model="sighted" if "noise" in name else None)
        for name in names
    ]
    study.rows("trials", study.ask(trials, "all"))
    filters = drivetrust.inspect(study.finish())._panel.filters
    shared = ["all", "clean", "fog_0.25", "fog_0.5"]
    assert offered(filters.controls["condition"]) == [*shared, "noise_10", "noise_30", "noise_100"]
    filters.set({"condition": "noise_30"})
    filters.set({"model": "yes_man"})
    assert offered(filters.controls["condition"]) == shared and not filters["condition"]


def test_long_names_show_where_they_differ(tmp_path, questions):
    names = [f"our-lab/driving-assistant-7b-step-{n}-merged-with-all-adapters" for n in (100, 2500)]
    run = question_run(tmp_path / "run", questions, [{"model": fogbound, "name": n} for n in names])
    panel = drivetrust.inspect(run)._panel
    parts = (panel.tables.children[0], panel.summary.widget, panel.gallery.widget)
    for shown in (" ".join(offered(panel.filters.controls["model"])), *map(text, parts)):
        visible = re.sub("<[^>]*>", " ", shown)
        assert "step-100" in visible and "step-2500" in visible and "adapters" not in visible
    crossed = [f"{size}-{'x' * 40}-{step}" for size in ("7b", "9b") for step in (1, 2)]
    assert len(set(short_names(crossed, 20).values())) == 4


def test_a_name_cannot_reverse_what_follows_it(tmp_path, questions):
    model = {"model": fogbound, "name": "mine\u202e"}
    inspector = drivetrust.inspect(
        question_run(tmp_path / "r\u202e", questions, [model]), models=[model]
    )
    panel = opened(inspector, outcome=LOST)
    click(panel.widget, "Ask again")

    def displayed(widget):
        own = [getattr(widget, name, None) for name in ("description", "tooltip")]
        is_dropdown = hasattr(widget, "options")
        own += widget._options_labels if is_dropdown else [getattr(widget, "value", None)]
        return " ".join([*map(str, own), *map(displayed, getattr(widget, "children", ()))])

    for shown in (displayed(panel.widget), *inspector._static_view()):
        assert "mine[U+202E]" in shown and "\u202e" not in unescape(shown)
    assert set(inspector.selection()["model"]) == {"mine\u202e"}


def test_a_note_that_a_release_saved_under_no_mark_can_be_removed(tmp_path, questions):
    run = question_run(tmp_path / "run", questions, [fogbound])
    mark(opened(drivetrust.inspect(run), outcome=LOST), "model wrong", "hazy")
    file = run.folder / "marks.json"
    file.write_text(file.read_text().replace("model wrong", "no mark"))
    panel = opened(drivetrust.inspect(run), text="HAZY")
    assert (panel.detail.verdict.value, panel.detail.note.value) == ("note only", "hazy")
    panel.detail.verdict.value = "no mark"
    assert json.loads(file.read_bytes()) == []
    assert "Removed, with its note: hazy" in text(panel.detail.widget)


def test_an_export_keeps_the_users_columns_and_tells_two_sets_ids_apart(tmp_path):
    own = {"weather": "wet", "condition": "new tyres", "variant": "b", "note": "from Ann"}
    datasets = []
    for name in ("north", "south"):
        file = write_questions(tmp_path / name, scenes=1, name=f"{name}.csv")
        pd.read_csv(file).assign(**own, **{name: "only here"}).to_csv(file, index=False)
        datasets.append(file)
    study = QuestionStudy("own", out=tmp_path / "run", models=[sighted], datasets=datasets)
    trials = [study.asking.trial(q, labels={"wording": "plain"}) for q in study.questions]
    study.rows("trials", study.ask(trials, "all"))
    inspector = drivetrust.inspect(study.finish())
    exported = read_questions(inspector.export().path).questions
    assert sorted(q.source_id for q in exported) == [
        f"{name}/0-{number}" for name in ("north", "south") for number in range(3)
    ]
    assert not any(q.flags for q in exported)
    assert {name: value for name, value in exported[0].columns.items() if value} == {
        **{"weather": "wet", "condition": "new tyres", "variant": "b", "data_note": "from Ann"},
        **{"north": "only here", "from_dataset": "north", "kind": "yes_no"},
    }
    inspector._panel.filters.only({"dataset": "south"})
    assert read_questions(inspector.export().path).questions[0].source_id == "0-0"


def drawn(drift, turn=0.0):
    """The distance in pixels between the ends of two paths of 60 m, and the drawing."""
    share = np.linspace(0.1, 1, 10)
    clean = np.column_stack([60 * share, turn * share**2])
    moved = clean + np.outer(share, [0, drift])
    address = from_above({"trajectory": moved}, {"trajectory": clean})
    drawing = base64.b64decode(address.partition(",")[2]).decode()
    ends = [float(x) for x in re.findall(r'<circle cx="([^"]*)"', drawing)]
    assert all(0 < x < 220 for x in ends)
    return abs(ends[0] - ends[1]), drawing


def test_a_small_drift_is_visible_from_above_on_an_axis_that_says_it_is_stretched():
    gap, drawing = drawn(1.3)
    stretch = int(re.search(r"width stretched ×(\d+)", drawing)[1])
    assert gap >= 20 and gap == pytest.approx(1.3 * stretch * 200 / 60, abs=0.2)
    assert drawn(1.3, turn=20)[0] > 8
    for drift in (0, 15):
        assert "stretched" not in drawn(drift)[1]


def test_a_path_that_never_enters_the_picture_is_not_drawn():
    camera = [[0.5, -1, -1], [0.5, 0, 0.5], [1, 0, -2]]  # 2 m ahead of the car's origin.
    plan = {"projections": np.ravel(camera), "trajectory": np.zeros((4, 2))}
    assert not np.asarray(with_paths(Image.new("RGB", (480, 270)), plan, 0, "red")).any()
