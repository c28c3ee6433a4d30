import json
import os
import shutil
from pathlib import Path
from unittest.mock import patch

import nbformat
import pytest

from browser import lab, running_lab  # noqa: F401
from drivetrust._sources import read_questions
from question_files import sighted, write_questions
from small_runs import HOSTILE, fogbound, question_run

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "inspect.ipynb"
FOGBOUND = f"python:{Path(__file__).parents[1] / 'small_runs.py'}:fogbound"


def test_filter_open_mark_and_export_in_jupyterlab(lab, tmp_path):  # noqa: F811
    expect = pytest.importorskip("playwright.sync_api").expect
    models = [{"model": fogbound, "name": HOSTILE}, sighted]
    questions = write_questions(tmp_path / "data")
    run = question_run(lab.folder / "outputs" / "depot", questions, models)
    shutil.copy(NOTEBOOK, lab.folder)

    page = lab.open(NOTEBOOK.name)
    lab.command("notebook:run-all-cells")
    inspector, static = page.locator(".dt-inspector"), page.locator("[class^=dt-static]")
    expect(inspector).to_contain_text("1 to 8 of 8")
    expect(static).to_be_hidden()
    inspector.get_by_role("button", name="Clear").click()
    expect(inspector).to_contain_text("1 to 12 of 72")

    inspector.get_by_text("Counts", exact=True).click()
    inspector.get_by_label("Condition").select_option(index=2)
    expect(inspector).to_contain_text("1 to 12 of 24")
    inspector.get_by_role("button", name="8 of 12").click()
    expect(inspector).to_contain_text("1 to 8 of 8")
    inspector.get_by_label("Text").fill("你好")
    inspector.get_by_label("Text").press("Enter")
    expect(inspector).to_contain_text("1 to 6 of 6")

    inspector.get_by_role("button", name="Open: unparsed").first.click()
    card = inspector.locator(".dt-card")
    expect(card.get_by_text(HOSTILE, exact=True)).to_be_visible()
    expect(card.locator("img")).to_have_count(3)
    assert card.locator("img").evaluate_all("all => all.every(image => image.naturalWidth == 32)")

    inspector.get_by_text("What if").click()
    expect(inspector.locator(".widget-readout")).to_have_text("0.70")

    inspector.get_by_label("Verdict").select_option(index=3)
    expect(inspector).to_contain_text("Saved with the run.")
    inspector.get_by_label("Note").fill(HOSTILE)
    inspector.get_by_label("Note").press("Enter")
    expect(inspector.get_by_title(f"parser wrong: {HOSTILE}")).to_have_count(1)
    [mark] = json.loads((run.folder / "marks.json").read_bytes())
    assert (mark["verdict"], mark["note"]) == ("parser wrong", HOSTILE)

    inspector.get_by_role("button", name="Export selection").click()
    expect(inspector).to_contain_text("Exported 6")
    exported = read_questions(run.folder / "exports" / "selection-1.jsonl").questions
    assert sorted(q.columns["mark"] for q in exported) == [""] * 5 + ["parser wrong"]
    assert page.evaluate("window.hacked") is None
    assert page.locator(".jp-OutputArea mjx-container").count() == 0

    # As a colleague would get it: saved, not trusted, and with no kernel that knows the widgets.
    lab.command("docmanager:save")
    saved = nbformat.read(lab.folder / NOTEBOOK.name, 4)
    saved.cells[0].source += " again"
    nbformat.write(saved, lab.folder / "reopened.ipynb")
    lab.open("reopened.ipynb")
    expect(static).to_be_visible()
    expect(static.locator("table")).to_contain_text(HOSTILE)
    expect(static.locator(".dt-card img").first).to_be_visible()
    assert page.evaluate("window.hacked") is None
    assert page.locator(".jp-OutputArea mjx-container").count() == 0


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    """The inspector on a small screen, opened from `notebooks` on the older of two runs."""
    scratch = tmp_path_factory.mktemp("laptop")
    own_cache = patch.dict(os.environ, DRIVETRUST_CACHE=str(scratch / "cache"))
    with own_cache, running_lab(scratch, (1366, 680)) as started:
        questions, outputs = write_questions(scratch / "data"), started.folder / "outputs"
        conditions = ["fog_heavy", "fog_0.9", "autotrust_noise_wrapped"]
        run = question_run(outputs / "older", questions, [FOGBOUND], conditions, name="older")
        question_run(outputs / "newer", questions, [sighted], name="newer")
        notebook = NOTEBOOK.read_text("utf-8").replace("run = None", "run = 'outputs/older'")
        (started.folder / "notebooks").mkdir()
        (started.folder / "notebooks" / NOTEBOOK.name).write_text(notebook, "utf-8")
        page = started.open(f"notebooks/{NOTEBOOK.name}")
        started.command("notebook:run-all-cells")
        yield page.locator(".dt-inspector"), run


@pytest.fixture
def inspector(laptop):
    """With its top at the top of the screen, on what was right when clean."""
    expect = pytest.importorskip("playwright.sync_api").expect
    found, run = laptop
    lost = run.table("robustness_trials").query("correct == 0 and condition != 'no_image'")
    found.get_by_role("button", name="Clear").click()
    expect(found).to_contain_text("1 to 12 of 60")
    found.get_by_label("Outcome").select_option(index=1)
    expect(found).to_contain_text(f"1 to 12 of {len(lost)},")
    found.evaluate("inspector => inspector.scrollIntoView()")
    return found


def test_it_names_its_run_and_a_cell_of_the_scorecard_leads_to_samples(laptop, inspector):
    expect = pytest.importorskip("playwright.sync_api").expect
    expect(inspector.locator(".dt-title")).to_have_text(f"Run older {laptop[1].folder}")
    cell, tile = inspector.locator(".dt-scorecard button"), inspector.locator(".dt-gallery button")
    for part in (inspector.locator(".dt-title"), cell, tile.first):
        expect(part).to_be_in_viewport(ratio=0.9)
    cell.click()
    expect(inspector.get_by_label("Condition")).to_have_value("fog_heavy")
    expect(inspector).to_contain_text("1 to 8 of 8")
    expect(tile.first).to_be_in_viewport()


def test_a_click_on_a_picture_brings_its_sample_into_view_until_the_filter_changes(inspector):
    expect = pytest.importorskip("playwright.sync_api").expect
    picture, card = inspector.locator(".dt-gallery img").first, inspector.locator(".dt-card")
    for _ in range(2):  # The second time, the sample is open already.
        box = picture.bounding_box()
        inspector.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(card.locator("img").first).to_be_in_viewport(ratio=1)
        expect(card.get_by_text("Reply", exact=True)).to_be_in_viewport()
        inspector.get_by_role("button", name="Back to the thumbnails").click()
        expect(picture).to_be_in_viewport(ratio=1)
    inspector.get_by_label("Condition").select_option(index=1)
    expect(card).to_be_hidden()


def test_a_note_is_saved_as_it_is_typed_found_by_the_search_and_removed(laptop, inspector):
    expect = pytest.importorskip("playwright.sync_api").expect
    tiles, note = inspector.locator(".dt-gallery button"), inspector.get_by_label("Note")
    flags = inspector.locator(".dt-gallery .fa-flag")

    def saved():
        marks = json.loads((laptop[1].folder / "marks.json").read_bytes())
        return [(mark["verdict"], mark["note"]) for mark in marks]

    tiles.nth(0).click()
    note.fill("Glare on the sign")
    note.press("Enter")
    tiles.nth(1).click()
    expect(note).to_have_value("")
    note.fill("left without Enter")
    tiles.nth(2).click()
    expect(flags).to_have_count(2)
    assert saved() == [("note only", "Glare on the sign"), ("note only", "left without Enter")]

    inspector.get_by_label("Text").fill("glare")
    inspector.get_by_label("Text").press("Enter")
    expect(inspector).to_contain_text("1 to 1 of 1")
    tiles.first.click()
    expect(note).to_have_value("Glare on the sign")
    inspector.get_by_label("Verdict").select_option(index=0)
    expect(inspector).to_contain_text("No sample passes")
    assert saved() == [("note only", "left without Enter")]


def test_the_browser_does_not_round_an_untouched_severity(inspector):
    expect = pytest.importorskip("playwright.sync_api").expect
    inspector.get_by_label("Outcome").select_option(index=0)
    inspector.get_by_label("Condition").select_option("autotrust_noise_wrapped")
    expect(inspector).to_contain_text("1 to 12 of 12")
    inspector.locator(".dt-gallery button").first.click()
    inspector.get_by_text("What if", exact=True).click()
    expect(inspector.locator(".widget-readout")).to_have_text("2.45")
    inspector.get_by_role("button", name="Ask again").click()
    expect(inspector).to_contain_text("Asked as in the run, with the same result.")
    expect(inspector).to_contain_text("what if · autotrust_noise_wrapped")
