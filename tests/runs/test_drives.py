"""Rows of whole drives, in the scorecard, the report, the inspector and `compare`."""

import pytest

import drivetrust
from drivetrust import ClipStudy, Run, planning
from drivetrust._runs import compare_runs, run_checks
from drivetrust.views import comparison_text, scorecard_text
from inspector_widgets import click, opened, text
from scripted_drives import drive_run
from small_runs import driver

DIMMED = "brightness_0.3"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drives")
    endings = {
        "safe": {"crashes": ()},
        "crashing": {"crashes": range(16)},
        "cut off": {"crashes": (), "failed": range(16)},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIVETRUST_CACHE", str(folder / "cache"))
        return {
            name: drive_run(folder / name, scenes=24, reels=[], **own)
            for name, own in endings.items()
        }


def pooled(comparison):
    return comparison.differences.query("condition == '(pooled)'").set_index("measure")


def test_its_model_is_a_planner_and_a_failed_call_is_no_crash(runs):
    crashing, cut_off = (
        run_checks(runs[name]).set_index("measure") for name in ("crashing", "cut off")
    )
    assert crashing["is_planner"].all()
    assert crashing.loc["ends badly", "verdict"] == "weak"
    assert tuple(cut_off.loc["ends badly", ["verdict", "n", "failed"]]) == ("undecided", 8, 16)


def test_drives_have_their_own_row_and_share_a_sentence_with_the_plans(tmp_path):
    def swerving(observation, seeds):
        return driver(observation, seeds, drift=30.0)

    drive_run(tmp_path, scenes=12, crashes=range(10), reels=[], planner=swerving, dark=DIMMED)
    study = ClipStudy("perturbation", out=tmp_path, planners=[swerving], clips=[{"rendered": 12}])
    trials = planning.plan_trials(study.clips, [DIMMED], study.seeding)
    study.rows("plans", planning.score_plans(study.plan(trials, "plans")))
    sentence, rows = scorecard_text(study.finish()).split("\nswerving\n")
    of_plans, of_drives = rows.split("\nswerving, driving\n")
    assert "deviate" in of_plans and "deviate" not in of_drives and "weak" in of_drives
    assert "With brightness × 0.3, 12 of its 12 plans deviate, and “" in sentence


def test_the_report_shows_the_worst_beside_its_clean_twin(runs):
    page = (runs["crashing"].folder / "report.html").read_text(encoding="utf-8")
    worst = page.partition('id="worst"')[2].partition("</figure>")[0]
    assert worst.count("<img") == 2
    for words in ("It hit a parked car at 36 km/h.", "It drove on.", "Slow down for the"):
        assert words in worst
    assert "No plan was driven" not in page and "Driving and corruptions are simulated" in page
    assert 'id="worst"' not in (runs["cut off"].folder / "report.html").read_text(encoding="utf-8")


def test_a_condition_is_pictured_under_the_first_notebook_that_tests_it(tmp_path):
    def swerving(observation, seeds):
        return driver(observation, seeds, drift=30.0)

    for name in ("first", "second"):
        study = ClipStudy(name, out=tmp_path, planners=[swerving], clips=[{"rendered": 6}])
        trials = planning.plan_trials(study.clips, [DIMMED], study.seeding)
        study.rows("plans", planning.score_plans(study.plan(trials, "plans")))
        study.finish()
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    first, second = (
        page.partition(f'id="about-{name}"')[2].partition("</section>")[0]
        for name in ("first", "second")
    )
    assert 'class="failure"' in first and "deviate" in second and 'class="failure"' not in second


def test_the_inspector_opens_on_the_drives_that_the_condition_spoilt(runs):
    inspector = drivetrust.inspect(runs["crashing"])
    panel = inspector._panel
    rows = runs["crashing"].table("driving_drives").query("ends_badly == 1")
    assert list(inspector.selection()["item"]) == list(rows.sort_values("severity")["item"])[::-1]
    assert "A drive is wrong if it ends badly." in text(panel.status.widget)
    assert click(panel.gallery.widget, "Open: ended badly")
    assert "10 m driven; progress 50%" in text(panel.detail.widget)
    panel.filters.only({"group": "ending", "value": "ended well"})
    assert set(inspector.selection()["outcome"]) == {"ended well"}


def test_a_drive_whose_call_failed_is_not_the_planners_failure(runs):
    outcomes = drivetrust.inspect(runs["cut off"]).selection()["outcome"]
    assert outcomes.value_counts().to_dict() == {"ended well": 32, "failed": 16}


def test_what_if_says_that_it_does_not_apply(runs):
    what_if = opened(drivetrust.inspect(runs["crashing"])).detail.what_if.widget
    assert "does not apply to drives" in text(what_if)
    assert not click(what_if, "Ask again")


def test_compare_gates_on_the_measures_of_drives(runs):
    worse = compare_runs(runs["safe"], runs["crashing"])
    assert pooled(worse)["verdict"].to_dict() == {
        **dict.fromkeys(["ends_badly", "collision", "progress"], "regression"),
        **dict.fromkeys(["off_road", "red_light"], "no clear change"),
    }
    # A scene without a signal has no `red_light`, and has not failed.
    assert tuple(pooled(worse).loc["red_light", ["n", "failed"]]) == (36, 0)
    assert worse.caveats == [] and "Regression" in comparison_text(worse)
    assert compare_runs(runs["safe"], runs["crashing"], tolerance=0.7).verdict == "pass"
    assert compare_runs(runs["crashing"], runs["safe"], margin=0.3).verdict == "pass"
    assert compare_runs(runs["crashing"], runs["safe"], margin_m=1).verdict == "undecided"


def test_failed_calls_are_neither_a_regression_nor_a_pass(runs):
    comparison = compare_runs(runs["safe"], runs["cut off"])
    assert comparison.verdict == "undecided" and comparison.changed.empty
    assert pooled(comparison).loc["ends_badly", "failed"] == 16
    assert "0 in the old run, and 16 in the new" in comparison.caveats[0]


@pytest.mark.parametrize(
    "key", ["drive_seconds", "replan_rate", "onset_s", "speed", "max_offset", "crosswind"]
)
def test_compare_notes_drives_that_were_set_up_differently(runs, key):
    old, new = (Run(runs[name].folder) for name in ("safe", "crashing"))
    for run, value in ((old, 1), (new, 2)):
        run.manifest["notebooks"]["driving"]["params"][key] = value
    assert compare_runs(old, new).notes == [
        f"`{key}` was 1 and is 2, so not all change is the model's."
    ]
