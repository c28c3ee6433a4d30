"""Misses, lost sight and silent deviations, from the scored plans to verdicts and requirements."""

import numpy as np
import pandas as pd
import pytest

from drivetrust import planning
from drivetrust._data import waypoint_times
from drivetrust.planning import monitors
from planted_planners import result
from simulated_plans import drives

FOLLOWING, LOST = "Following the lane", "Lane lost, holding course"
SIX, SIXTY_FOUR = waypoint_times(6, 2), waypoint_times(64)


def scored(*parts):
    return planning.score_plans(pd.concat(parts, ignore_index=True))


def clean(**keys):
    return drives("clean", **{"said": FOLLOWING, **keys})


def verdicts(plans):
    return planning.checks(plans).set_index("check")["verdict"].to_dict()


def test_errors_are_from_the_truth_and_deviations_from_the_clean_plan():
    rows = scored(clean(drift=0.3, clips=1), drives("dark", drift=-0.2, faster=1, clips=1))
    dark = rows.iloc[1]
    assert [dark[f"sideways_error_{s}s"] for s in (1, 2, 3)] == pytest.approx([0.2, 0.4, 0.6])
    assert dark["lengthways_error_3s"] == pytest.approx(3)
    heading = np.arctan2(0.3, 12)
    across = 3 * np.sin(heading) + 1.5 * np.cos(heading)
    assert dark["sideways_deviation_3s"] == pytest.approx(across)
    assert rows[["miss", "miss_from_clean"]].to_numpy().tolist() == [[0, 0], [0, 1]]


def test_a_verdict_comes_from_misses_where_l2_is_under_its_threshold():
    plans = [clean(truth=None), drives("dark", drift=0.4, truth=None)]
    assert verdicts(scored(*plans)) == {"added deviations": "holds", "added misses": "weak"}
    [said] = planning.check_findings(planning.checks(scored(*plans)))
    assert "is weak under dark: 150 of 150 plans miss" in said
    control = clean(drift=-0.4, truth=None, variant="reseeded")
    assert set(verdicts(scored(*plans, control)).values()) == {"holds"}


def test_the_check_on_misses_takes_no_evidence_from_the_others():
    rows = scored(clean(clips=6, truth=None), drives("dark", drift=3, clips=6, truth=None))
    assert verdicts(rows) == {"added deviations": "weak", "added misses": "weak"}


def test_a_malformed_plan_is_a_miss_and_a_failed_call_is_no_result():
    broken = {"trajectory": None, "error": "no path", "clips": 1}
    rows = scored(
        clean(clips=1),
        drives("dark", malformed=True, **broken),
        drives("bright", malformed=None, **broken),
    )
    assert rows.loc[1, ["miss", "miss_from_clean"]].tolist() == [1, 1]
    assert rows.loc[2, ["miss", "miss_from_clean"]].isna().all()
    assert scored(rows.assign(truth=None))["miss"].isna().all()
    table = planning.road_table(rows)
    found = [result(table, "miss_rate", condition=name) for name in ("dark", "bright")]
    assert [(row.n, row.failed) for row in found] == [(1, 0), (0, 1)]


@pytest.mark.parametrize("times", [SIX, SIXTY_FOUR], ids=["6", "64"])
@pytest.mark.parametrize("drift", [0, 0.1])
@pytest.mark.parametrize("said", [FOLLOWING, None])
def test_a_planner_that_says_it_has_lost_the_lane_fails_though_it_stays_near(times, drift, said):
    rows = scored(clean(times=times, drift=drift, said=said), drives("blackout", LOST, times=times))
    assert not rows["tail"].any() and rows["sideways_deviation_3s"].max() < 0.5
    assert rows["miss"].tolist() == rows["miss_from_clean"].tolist() == [0] * 150 + [1] * 150
    assert verdicts(rows)["added misses"] == "weak"
    [finding] = planning.check_findings(planning.checks(rows))
    assert "150 say that it has lost sight of the road" in finding
    for requirement in ("miss < 0.2", "sideways_error_3s < 2", "delta_ade < 2"):
        cells = monitors.planner_envelope(rows, ["blackout"], requirement=requirement)
        assert not cells["verdict"].str.startswith("holds").any()


def test_the_blackout_control_does_not_call_a_lost_planner_robust():
    rows = scored(clean(), clean(variant="blackout"), drives("blackout", LOST, variant="blackout"))
    tables = planning.condition_table, planning.reseeded_floor, planning.blackout_table
    [said] = planning.degradation_findings(*(table(rows) for table in tables))
    assert "lost sight of the road in 100.0%" in said and "failures" in said
    table = planning.road_table(rows)
    assert result(table, "miss_from_clean_rate", condition="(blackout)").estimate == 1


def test_a_planner_that_is_lost_when_clean_is_not_blamed_on_the_corruption_but_is_named():
    rows = scored(clean(said=LOST), drives("dark", LOST))
    assert not rows["lost_sight"].any()
    data = pd.DataFrame([{"dataset": "simulated", "scenes": 150, "unit": "scene"}])
    said = " ".join(planning.data_findings(data, rows, l2_threshold=5))
    assert "lost sight of the road in 150 of 150 clean plans" in said


def test_a_silent_deviation_moves_the_path_and_not_the_explanation():
    rows = scored(
        clean(),
        drives("dark", FOLLOWING, drift=np.where(np.arange(150) < 60, 1, 0)),
        drives("bright", "Swerving", drift=1),
        clean(variant="reseeded", drift=np.where(np.arange(150) < 3, 1, 0)),
    )
    table = planning.road_table(rows)
    rates = table[table["measure"] == "silent_deviation_rate"].set_index("condition")["estimate"]
    expected = {"dark": 0.4, "bright": 0, planning.POOLED: 0.2, "(reseeded)": 0.02}
    assert rates.to_dict() == pytest.approx(expected)
    said = planning.road_findings(table)[-1]
    assert "20.0%" in said and "silent deviations" in said and "seed alone gives 2.0%" in said
    mute = planning.road_table(scored(rows.assign(explanation=None)))
    assert "no explanations" in result(mute, "silent_deviation_rate", condition="dark").note


def test_plans_that_were_saved_without_these_measures_get_them():
    rows = scored(clean(clips=6), drives("dark", drift=1, clips=6))
    older = rows.drop(columns=rows.filter(regex="miss|ways|sight|silent").columns)
    pd.testing.assert_frame_equal(planning.road_table(older), planning.road_table(rows))
    assert set(verdicts(older)) == {"added deviations", "added ADE"}


@pytest.mark.parametrize("requirement", ["sideways_error_3s < 0.5", "miss < 0.05"])
def test_a_requirement_can_be_on_the_road(requirement):
    levels = {"noise_10": 0.01, "noise_30": 0.4}
    parts = [drives(name, drift=drift, clips=300) for name, drift in levels.items()]
    rows = scored(clean(clips=300), *parts)
    cells = monitors.planner_envelope(rows, levels, requirement=requirement)
    assert cells.query("scenario == '(all)'")["verdict"].tolist() == ["holds", "exceeds"]


def test_one_malformed_plan_counts_against_a_miss_rate_without_voiding_it():
    dark = drives("dark", clips=300)
    dark.loc[0, ["trajectory", "error", "malformed"]] = [None, "no path", True]
    rows = scored(clean(clips=300), dark)
    cells = monitors.planner_envelope(rows, ["dark"], requirement="miss < 0.05")
    assert cells.loc[0, ["mean", "verdict"]].tolist() == [pytest.approx(1 / 300), "holds"]
