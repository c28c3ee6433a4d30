import json
import shutil
from pathlib import Path

import nbformat
import pytest

from browser import lab  # noqa: F401
from drivetrust._sources import read_questions
from question_files import sighted, write_questions
from small_runs import HOSTILE, fogbound, question_run

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "inspect.ipynb"


def test_filter_open_mark_and_export_in_jupyterlab(lab, tmp_path):  # noqa: F811
    expect = pytest.importorskip("playwright.sync_api").expect
    models = [{"model": fogbound, "name": HOSTILE}, sighted]
    questions = write_questions(tmp_path / "data")
    run = question_run(lab.folder / "outputs" / "depot", questions, models)
    shutil.copy(NOTEBOOK, lab.folder)

    page = lab.open(NOTEBOOK.name)
    lab.command("notebook:run-all-cells")
    inspector, static = page.locator(".dt-inspector"), page.locator("[class^=dt-static]")
    expect(inspector).to_contain_text("1 to 12 of 72")
    expect(static).to_be_hidden()

    inspector.get_by_label("Condition").select_option(index=3)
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
    inspector.get_by_label("Note").fill(HOSTILE)
    inspector.get_by_role("button", name="Save mark").click()
    expect(inspector).to_contain_text("Saved with the run.")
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
