"""Planners whose waypoints differ, and what the findings say of horizons and stretches."""

import numpy as np
import pandas as pd
import pytest

from drivetrust import planning
from drivetrust._data import Surroundings, waypoint_times
from drivetrust.planning import monitors
from planted_planners import result
from simulated_plans import drives

SHORT, LONG = waypoint_times(6, 2), waypoint_times(64)


def planner(model, times, drift=0.1):
    keys = {"model": model, "times": times, "clips": 12}
    parts = drives("clean", drift=drift, **keys), drives("dark", drift=0.5, **keys)
    return pd.concat(parts, ignore_index=True)


def scored(*parts):
    return planning.score_plans(pd.concat(parts, ignore_index=True))


def findings(rows, **facts):
    data = pd.DataFrame([{"dataset": "simulated", "scenes": 12, "unit": "scene", **facts}])
    return " ".join(planning.data_findings(data, rows, l2_threshold=5))


@pytest.mark.parametrize("table", [planning.checks, planning.road_table, planning.condition_table])
def test_a_planners_results_do_not_depend_on_the_others(table):
    alone = table(scored(planner("short", SHORT)))
    beside = table(scored(planner("short", SHORT), planner("long", LONG)))
    pd.testing.assert_frame_equal(beside.query("model == 'short'").reset_index(drop=True), alone)


@pytest.mark.parametrize(
    ("ours", "theirs", "shared", "named"),
    [
        (SHORT, LONG, SHORT, "3 s, at 6 waypoints"),
        (LONG, SHORT, SHORT, "3 s, at 6 waypoints"),
        (waypoint_times(20), waypoint_times(8, 1.25), np.array([0.8, 1.6]), "1.6 s, at 2 way"),
        (waypoint_times(5), waypoint_times(2, 1), waypoint_times(5), "0.5 s, at 5 waypoints"),
    ],
)
def test_a_baseline_is_compared_on_the_horizon_that_both_plan(ours, theirs, shared, named):
    rows = scored(planner("ours", ours), planner("base", theirs, 0.3), planner("twin", ours, 0.3))
    table = planning.baseline_table(rows, ["base", "twin"])
    for baseline, times in (("base", shared), ("twin", ours)):
        found = [result(table, name, baseline=baseline).estimate for name in ("ade", "delta_ade")]
        assert found == pytest.approx([0.1 * times.mean(), -0.2 * times.mean()])
    unlike, alike = planning.baseline_findings(table)
    assert f"the horizon that both plan: {named}" in unlike and "horizon" not in alike


@pytest.mark.parametrize("lack", [{"truth": None}, {"trajectory": None, "error": "raised"}])
def test_unlike_horizons_without_a_truth_or_a_plan_give_no_comparison(lack):
    rows = scored(planner("ours", SHORT).assign(**lack), planner("base", LONG))
    assert result(planning.baseline_table(rows, ["base"]), "delta_ade").n == 0


def test_the_findings_give_each_planner_its_own_horizon():
    said = findings(scored(planner("short", SHORT), planner("long", LONG)))
    assert "(short: 3 s, at 6 waypoints; long: 6.4 s, at 64 waypoints)" in said
    assert "2.04 m RMS at 6 waypoints" in said and "0.625 m RMS at 64 waypoints" in said
    assert said.count("can miss only at 3 s") == 1
    assert "smaller in proportion" in findings(scored(planner("shorter", SHORT[:4])))


def test_a_short_plan_is_not_left_standing_to_be_hit():
    follower = np.column_stack([12 * LONG - 10, 0 * LONG, 0 * LONG, 4 + 0 * LONG, 2 + 0 * LONG])
    rows = scored(drives("clean", times=SHORT, clips=1), drives("dark", faster=-3, clips=1))
    around = {rows["item"][0]: Surroundings(LONG, follower[:, None], (4, 2, 0))}
    assert monitors.with_consequences(rows, around)["collision"].tolist() == [0, 1]


def test_stretches_are_called_weaker_evidence_and_offered_only_for_footage():
    rows = scored(planner("short", SHORT))
    assert findings(rows, unit="stretch").count("weaker evidence than separate drives") == 1
    assert "`stretch`" in findings(rows, unit="video", scenes=1)
    for facts in ({"unit": "video"}, {"unit": "episode", "scenes": 1}):
        assert "stretch" not in findings(rows, **facts)
