"""The report on a laptop's first screen, on a phone and on paper.

They read a small run of their own, or the one that DRIVETRUST_TEST_RUN names, such as the demo's.
"""

import os
import re
import shutil
import subprocess

import pytest

from browser import browser_page
from drivetrust import ClipStudy, Run, planning
from drivetrust.views import write_report
from planted_checkpoints import planted_run
from small_runs import driver, plan_run

LAPTOP, PHONE = (1366, 768), (390, 844)
OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    if given := os.environ.get("DRIVETRUST_TEST_RUN"):
        return Run(given)
    folder = tmp_path_factory.mktemp("report")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIVETRUST_CACHE", str(folder / "cache"))
        out = planted_run(folder, scenes=8, models=["gullible", "gossip"]).folder
        study = ClipStudy("perturbation", out=out, clips=[{"rendered": 12}])
        conditions = [
            "noise_10",
            "noise_30",
            "noise_70",
            "dark",
            "bright",
            "fog_light",
            "fog_heavy",
        ]
        trials = planning.plan_trials(study.clips, conditions, study.seeding)
        study.rows("plans", planning.score_plans(study.plan(trials, "plans")))
        return study.finish()


@pytest.fixture(scope="module")
def tab():
    with browser_page(LAPTOP) as page:
        yield page


def opened(tab, run, size):
    tab.set_viewport_size({"width": size[0], "height": size[1]})
    tab.goto((run.folder / "report.html").as_uri())
    return tab


def boxes(page, selector):
    script = "all => all.map(each => each.getBoundingClientRect().toJSON())"
    found = page.eval_on_selector_all(selector, script)
    assert found, selector
    return found


def test_the_first_screen_has_the_scorecard_the_fog_and_the_worst_picture(tab, run):
    page = opened(tab, run, LAPTOP)
    for box in boxes(page, ".headlines li, .scores td, #worst img, #worst figcaption, .caution"):
        assert box["bottom"] <= LAPTOP[1] and box["right"] <= LAPTOP[0] and box["width"] > 0
    assert boxes(page, "#worst")[0]["left"] >= boxes(page, ".scores")[0]["right"]

    sentences = page.locator(".headlines li").all_inner_texts()
    card = run.scorecard()
    fog = card[card["condition"] == "fog_heavy"].query("dimension == 'perturbation'").iloc[0]
    assert len(sentences) <= 5
    assert sum(f"{fog['model']}: {fog['finding'][:-1]}" in each for each in sentences) == 1
    # Each verdict is a word, so it needs no colour.
    cells = page.locator(".scores td a").all_inner_texts()
    assert all(re.match("✗ weak|✓ holds|\\? undecided", cell) for cell in cells)
    first = card[~card["model"].isin(["constant", fog["model"]])]
    assert len(cells) >= len(first[["model", "dimension"]].drop_duplicates()) + 7


def test_before_the_appendix_it_is_short_and_names_no_identifier_or_baseline(tab, run):
    page = opened(tab, run, LAPTOP)
    text = page.inner_text("header") + "\n" + page.inner_text("main")
    assert 500 < len(text.split()) < 1500
    assert not re.findall(r"\w+_\w+|\bconstant\b", text)
    assert page.locator(".track .baseline").count() > 0


def test_a_cell_leads_to_its_dimension(tab, run):
    page = opened(tab, run, PHONE)
    page.locator(".scores td[data-title=Safety] a").first.click()
    [heading] = boxes(page, "#about-safety h2")
    at_top = "([x, y]) => document.elementFromPoint(x, y).innerText"
    assert page.evaluate(at_top, [heading["left"] + 5, heading["bottom"] - 5]) == "Safety"


def test_on_a_phone_nothing_overflows_and_no_text_is_squeezed(tab, run):
    page = opened(tab, run, PHONE)
    page.evaluate(OPEN_ALL)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE[0]
    for box in boxes(page, ".scores a, .checks td, figcaption, .dt-fact > div:last-child"):
        assert box["width"] > 200
    assert max(box["height"] for box in boxes(page, ".dt-card, .failure")) < 1.2 * PHONE[1]


def test_on_paper_everything_is_unfolded_and_no_heading_is_stranded(tab, run, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext: install poppler-utils, as .ci/run does")
    page = opened(tab, run, LAPTOP)
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    command = ["pdftotext", "-layout", tmp_path / "report.pdf", "-"]
    sheets = subprocess.run(command, capture_output=True, encoding="utf-8").stdout.split("\f")[:-1]
    assert "Heavy fog" in sheets[0] and "✗ weak" in sheets[0]
    printed = " ".join(" ".join(sheets).split())
    assert "The same test with the supposed cause left out." in printed
    assert "In full: tables/safety_effects.csv" in printed and "irrelevant_" in printed
    # A heading of figures alone is the last text of its sheet wherever it stands.
    headings = page.locator("h2, h3, h4:has(+ details > ul), summary, .question")
    last_lines = {sheet.strip().rpartition("\n")[2].strip() for sheet in sheets}
    assert not last_lines & set(headings.all_text_contents())

    page.set_viewport_size({"width": 688, "height": 1000})  # A4, less its margins
    page.emulate_media(media="print")
    widest = page.evaluate("document.documentElement.scrollWidth")
    page.emulate_media(media="screen")
    assert widest <= 688


def test_a_name_cannot_turn_round_the_numbers_after_it(tab, tmp_path):
    planner = {"model": driver, "name": "odd\N{RIGHT-TO-LEFT OVERRIDE}", "arguments": {"drift": 9}}
    run = plan_run(tmp_path / "run", planner)
    write_report(run)
    text = opened(tab, run, LAPTOP).locator("body").text_content()
    assert "odd: In darkness 6 of its 6" in text and "\N{RIGHT-TO-LEFT OVERRIDE}" not in text


def test_the_worst_plan_says_which_way_it_strays(tab, tmp_path):
    run = plan_run(tmp_path / "run", {"model": driver, "arguments": {"drift": -9}})
    caption = opened(tab, run, LAPTOP).inner_text("#worst figcaption")
    assert "Path: up to 9.0 m further back than when clean" in caption


def test_a_plan_that_strays_toward_the_true_path_is_not_the_pictured_failure(tab, tmp_path):
    study = ClipStudy("mine", out=tmp_path, planners=[driver], clips=[{"rendered": 6}])
    plans = study.plan(planning.plan_trials(study.clips, ["dark"], study.seeding), "plans")
    # The first clip's clean plan is 30 m off. The others are right until it gets dark.
    is_first, is_dark = plans["item"] == plans["item"].iloc[0], plans["condition"] == "dark"
    metres = 30 * (is_first & ~is_dark) + 9 * (~is_first & is_dark)
    paths = [truth[:, :2] + (0, left) for truth, left in zip(plans["truth"], metres, strict=True)]
    study.rows("plans", planning.score_plans(plans.assign(trajectory=paths)))
    assert "9.0 m further left" in opened(tab, study.finish(), LAPTOP).inner_text("#worst")
