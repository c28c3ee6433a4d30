"""Misses, silent deviations and unlike horizons in a saved run: report, inspector and gate."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import drivetrust
from drivetrust import ClipStudy, Run, planning, views
from drivetrust._data import waypoint_times
from drivetrust._runs import compare_runs
from drivetrust.views import scorecard_text, write_report
from simulated_plans import drives

SHORT, LONG = waypoint_times(6, 2), waypoint_times(64)


def plans(model="planner", times=SHORT, clean=0.0, said="Keep lane", drift=0.0):
    keys = {"model": model, "times": times, "clips": 30}
    parts = drives("clean", drift=clean, **keys), drives("dark", said, drift=drift, **keys)
    return pd.concat(parts, ignore_index=True)


def saved(out, *parts):
    study = ClipStudy("perturbation", out=out, thumbnails=0)
    study.rows("plans", planning.score_plans(pd.concat(parts, ignore_index=True)))
    return study.finish()


def first_screen(run):
    return write_report(run).read_text("utf-8").partition('class="dimension"')[0]


def pooled(comparison, column="estimate"):
    rows = comparison.differences.query("condition == '(pooled)'")
    return rows.set_index("measure")[column].to_dict()


@pytest.mark.parametrize(
    ("dark", "outcome", "told"),
    [
        ({"drift": 0.4}, "silent deviation", "30 of its 30 plans are silent deviations"),
        ({"drift": 0.4, "said": "Bear left"}, "missed", "In darkness 30 of its 30 plans miss"),
        ({"said": "Lane lost"}, "lost sight", "30 plans say that it has lost sight of the road"),
    ],
)
def test_each_failure_is_told_first_and_found_in_the_inspector(tmp_path, dark, outcome, told):
    run = saved(tmp_path, plans(**dark))
    assert run.scorecard().set_index("check")["verdict"]["Darkness: plans that miss"] == "weak"
    for text in (scorecard_text(run), first_screen(run)):
        assert text.count(told) == 1
        assert ("silent" in text) == (outcome == "silent deviation")
    inspector = drivetrust.inspect(run)
    inspector._panel.filters.set({"outcome": outcome})
    assert inspector.selection()["condition"].tolist() == ["dark"] * 30


def test_planners_with_unlike_horizons_are_drawn_and_said_not_to_compare(tmp_path):
    parts = plans("short", drift=2), plans("long", LONG, drift=2)
    text = first_screen(saved(tmp_path / "both", *parts))
    assert "long (6.4 s, at 64 waypoints) and short (3 s, at 6 waypoints)" in text
    assert "RMS" not in text
    alone = first_screen(saved(tmp_path / "one", parts[0]))
    assert "over 2 m (RMS)" in alone and "horizon" not in alone
    scored = planning.score_plans(pd.concat(parts, ignore_index=True))
    figures = [views.clip_figure(pair, None) for pair in planning.worst_clips(scored, count=1)]
    assert sorted(len(each.axes[-1].lines[0].get_xydata()) for each in figures) == [7, 65]


def test_the_report_labels_stretches_once(tmp_path):
    run = saved(tmp_path, plans())
    data = run.manifest["notebooks"]["perturbation"]["data"]
    data["simulated"] = {"clips": 30, "scenes": 30, "unit": "stretch"}
    for text in (scorecard_text(run), first_screen(run)):
        assert text.count("weaker evidence than separate drives") == 1
    data["simulated"] |= {"scenes": 1, "unit": "video"}
    assert "`stretch`" in first_screen(run)


def test_a_planner_that_begins_to_lose_the_lane_stops_the_gate(tmp_path):
    old, new = saved(tmp_path / "old", plans()), saved(tmp_path / "new", plans(said="Lane lost"))
    found = pooled(compare_runs(old, new), "verdict")
    assert {name for name in found if found[name] == "regression"} == {"miss", "miss_from_clean"}
    assert compare_runs(old, new, margin=0.1, margin_m=0.2).verdict == "regression"
    in_metres = compare_runs(old, new, margin_m=0.2)
    assert in_metres.verdict == "pass" and "misses were not compared" in in_metres.caveats[0]


@pytest.mark.parametrize("times", [(SHORT, LONG), (LONG, SHORT)])
def test_the_gate_compares_on_the_horizon_that_both_plan(tmp_path, times):
    # The same drift is inside the region at 3 s, and only the longer plan goes on to leave it.
    old = saved(tmp_path / "old", plans("v1", times[0], drift=0.3))
    for name, drift in (("same", 0.3), ("worse", 0.5)):
        rows = plans("v2", times[1], drift=drift)
        for path in rows["trajectory"]:
            path[times[1] > 3, 1] += 5
        result = compare_runs(old, saved(tmp_path / name, rows))
        assert "the horizon that both plan: 3 s, at 6 waypoints" in " ".join(result.caveats)
        more, is_worse = drift - 0.3, name == "worse"
        expected = {"ade": more * SHORT.mean() / 2, "l2": more * np.linalg.norm(SHORT)}
        expected |= {"sideways_error_3s": 1.5 * more, "malformed": 0}
        expected |= {"miss": is_worse / 2, "miss_from_clean": is_worse * 1}
        assert pooled(result) == pytest.approx(expected)
        assert result.verdict == ("regression" if is_worse else "pass")


def test_two_planners_of_one_run_are_compared_on_their_shared_horizon(tmp_path):
    run = saved(tmp_path, plans("short", clean=0.1), plans("long", LONG, clean=0.1))
    assert compare_runs(run, run, pairs={"short": "long"}).changed.empty


def test_a_run_of_the_first_release_is_compared_by_what_it_has(tmp_path):
    old = Run(shutil.copytree(Path(__file__).parents[1] / "release/0.1.0/run", tmp_path / "old"))
    new = saved(tmp_path / "new", planning.restored_plans(old.table("perturbation_plans")))
    for runs in ((old, new), (new, old)):
        result = compare_runs(*runs, only=["perturbation"])
        assert set(result.differences["measure"]) <= {"ade", "l2", "malformed"}
        assert result.differences["n"].all()
        assert f"{old.folder} was saved without misses" in " ".join(result.caveats)
