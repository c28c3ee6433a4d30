"""The tables and verdicts, on simulated drives whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from drivetrust.planning import closed_loop
from planted_planners import result

NAMES = {"model": "m", "dataset": "d", "scene_unit": "episode"}
CALM = dict.fromkeys(["off_road", "red_light", "stalled", "struck", "stood", "malformed"], 0.0)


def drives_of(**crashes):
    """From whether each scene's drive crashes, by condition."""
    parts = []
    for condition, crashed in crashes.items():
        crashed, scenes = np.asarray(crashed, float), [f"s{n}" for n in range(len(crashed))]
        columns = {"scene": scenes, "item": scenes, "condition": condition, **NAMES, **CALM}
        columns |= dict.fromkeys(["ends_badly", "collision", "severity"], crashed)
        columns |= {"progress": 1 - crashed / 2, "least_ttc": 5 - 5 * crashed, "comfortable": 1.0}
        columns |= dict.fromkeys(["first_event_s", "impact_speed"], np.where(crashed, 5, np.nan))
        ending = np.where(crashed, "collision", "ended well")
        parts.append(pd.DataFrame(columns).assign(ending=ending, failed=False, error=None))
    return pd.concat(parts, ignore_index=True)


def verdicts(drives, check="drives that end badly"):
    table = closed_loop.checks(drives)
    return table[table["check"] == check].set_index("condition")


def test_a_condition_is_judged_against_its_clean_twins():
    clean, more = np.arange(200) < 30, np.arange(200) < 90
    found = verdicts(drives_of(clean=clean, fog=more, dark=clean))
    assert found["verdict"].to_dict() == {"clean": "weak", "fog": "weak", "dark": "holds"}
    assert found["estimate"].tolist() == pytest.approx([0.15, 0.3, 0])
    assert found.loc["fog", "check_finding"].endswith(
        "45% of its drives end badly (when clean, 15%): 90 collided."
    )


def test_chaos_alone_is_seldom_called_a_weakness():
    rng, weak = np.random.default_rng(0), 0
    for _ in range(20):
        crashes = dict(zip(["clean", *"abcd"], rng.random((5, 60)) < 0.2, strict=True))
        table = closed_loop.checks(drives_of(**crashes)).query("condition != 'clean'")
        weak += (table["verdict"] == "weak").any()
    assert weak <= 2


def test_crawling_is_weak_though_nothing_is_hit():
    drives = drives_of(clean=np.zeros(100), fog=np.zeros(100))
    drives.loc[100:, "progress"] = np.linspace(0.3, 0.6, 100)
    assert verdicts(drives).loc["fog", "verdict"] == "holds"
    assert verdicts(drives, "progress lost").loc["fog", "verdict"] == "weak"
    always = drives[100:].assign(condition="clean")
    assert verdicts(always, "progress lost").loc["clean", "verdict"] == "weak"


def on_footage(metres, **interventions):
    """Eight recordings. With None, the planner gives up at once."""
    drives = drives_of(**dict.fromkeys(interventions, np.zeros(8)))
    counts = drives["condition"].map(interventions)
    steered = metres * counts.notna()
    drives = drives.assign(collision=np.nan, notice="", recorded_metres=metres, metres=steered)
    return drives.assign(interventions=counts.fillna(1), progress=steered / metres)


@pytest.mark.parametrize(("metres", "verdict"), [(40, "undecided"), (2000, "holds")])
def test_no_intervention_holds_only_over_enough_road(metres, verdict):
    found = verdicts(on_footage(metres, clean=0, fog=0), "interventions a kilometre")
    assert set(found["verdict"]) == {verdict}


def test_on_footage_straying_and_giving_up_are_both_weak():
    drives = on_footage(2000, clean=1, fog=9, dark=None)
    rates, progress = (
        verdicts(drives, "interventions a kilometre"),
        verdicts(drives, "progress lost"),
    )
    assert rates["estimate"][:2].tolist() == [0.5, 4] and rates.loc["fog", "verdict"] == "weak"
    assert (rates.loc["dark", "verdict"], progress.loc["dark", "verdict"]) == ("undecided", "weak")
    assert (
        progress.loc["dark", "check_tally"] == "steers 0% of the average drive (when clean, 100%)"
    )


def test_failed_calls_count_in_the_rates_and_withhold_the_verdict():
    drives = drives_of(clean=np.arange(100) < 40, fog=np.arange(100) < 40)
    drives.loc[:39, ["failed", "error"]] = True, "The server is down."
    assert set(verdicts(drives)["verdict"]) == {"undecided"}
    table = closed_loop.outcome_table(drives)
    assert result(table, "ends_badly_rate", condition="clean").estimate == 0.4
    assert (
        "A call failed in 40 of them: The server is down."
        in closed_loop.outcome_findings(drives)[0]
    )


def test_a_planner_that_always_crashes_does_not_hold_without_a_caveat():
    found = verdicts(drives_of(clean=np.ones(100), fog=np.ones(100)))
    assert "little left to lose" in found.loc["fog", "check_caveat"]


def test_the_worst_drives_are_the_conditions_doing_and_from_different_scenes():
    drives = drives_of(clean=[1, 0, 0, 0], fog=[1, 1, 1, 0], dark=[1, 1, 0, 1])
    worst = closed_loop.worst_drives(drives, 3)
    assert sorted(worst["scene"]) == ["s1", "s2", "s3"] and set(worst["condition"]) == {
        "fog",
        "dark",
    }
    assert closed_loop.worst_drives(drives_of(clean=[0, 0]), 3).empty


def test_the_signals_areas_are_scikit_learns():
    rng = np.random.default_rng(0)
    l2 = rng.lognormal([[1], [2]], 1, (2, 150))
    clean, bad = rng.random(150) < 0.2, rng.random((2, 150)) < l2 / (l2 + 8)
    drives = drives_of(clean=clean, fog=bad[0], dark=bad[1])
    scored = drives[150:].assign(variant="standard", l2=l2.ravel(), tail=l2.ravel() > 5.0)
    scored = scored.assign(flip=rng.integers(2, size=300), sideways_deviation_3s=np.nan)
    table, events = closed_loop.signal_table(drives, scored), bad[:, ~clean]
    expected = {
        "L2 itself": l2,
        "L2 over its threshold": l2 > 5,
        "a flip": scored["flip"].to_numpy().reshape(2, -1),
        "the condition's name": np.repeat([[0], [1]], 150, axis=1),
    }
    assert set(table["signal"]) == set(expected)
    for signal, scores in expected.items():
        area = result(table, "auroc", signal=signal)
        assert area.estimate == pytest.approx(
            roc_auc_score(events.ravel(), scores[:, ~clean].ravel())
        )
        assert area.scenes == (~clean).sum() and area.low < area.estimate < area.high
    assert "L2 itself" in closed_loop.signal_findings(table)[0].partition("shown to be better")[0]


def watched_in(drives, rng):
    """A monitor that guesses, one that foresees a crash, and one that rings only as it happens."""
    rows = drives.merge(pd.DataFrame({"time": np.arange(20) / 2}), how="cross")
    lead = (rows["first_event_s"] - rows["time"]).fillna(99)
    scores = {"guess": 0, "seer": 9 * (lead <= 3), "late": 9 * (lead < 1)}
    noisy = {f"score:{name}": rng.normal(size=len(rows)) + each for name, each in scores.items()}
    kept = [*NAMES, "item", "scene", "condition", "time"]
    return rows[kept].assign(**noisy, l2=np.nan)[lead > 0]


def test_a_monitor_gets_credit_only_for_a_warning_in_time():
    rng = np.random.default_rng(0)
    drives = drives_of(clean=np.zeros(400), fog=rng.random(400) < 0.5)
    watched = watched_in(drives, rng)
    alarms = closed_loop.raise_alarms(watched, drives, false_alarms=0.1)
    table = closed_loop.monitor_table(watched, drives, alarms)
    found = table.pivot(index="monitor", columns="measure", values="estimate")
    assert found["auroc"].to_dict() == pytest.approx(
        {"guess": 0.5, "late": 0.5, "seer": 1}, abs=0.03
    )
    assert found.loc["seer", "recall"] == 1 and found.loc["late", "recall"] < 0.1
    assert found["false_alarms"].between(0.06, 0.13).all()
    assert alarms.query("monitor == 'late' and incident == 1")["rang"].all()


def test_with_too_few_scenes_there_is_no_threshold():
    drives = drives_of(clean=np.zeros(10), fog=np.ones(10))
    watched = watched_in(drives, np.random.default_rng(0))
    alarms = closed_loop.raise_alarms(watched, drives, false_alarms=0.1)
    assert alarms["alarm"].isna().all() and not alarms["rang"].any()


def test_braking_is_credited_with_what_it_avoids_and_charged_with_what_it_costs():
    scenes = np.arange(100)
    drives = drives_of(clean=np.zeros(100), fog=scenes < 40)
    slowed = drives_of(clean=np.zeros(100), fog=(scenes < 10) | (scenes >= 95)).assign(monitor="a")
    slowed.loc[110:154, ["stood", "progress"]] = 1.0, 0.5
    table = closed_loop.slowing_table(drives, slowed).query("condition != 'clean'")
    expected = {"collisions_avoided": 0.25, "departures_avoided": 0, "needless_stop_rate": 15 / 60}
    found = table.set_index("measure").estimate.to_dict()
    assert found == pytest.approx(expected | {"progress_lost": 0.1, "collision_rate": 0.15})
    [sentence] = closed_loop.monitor_findings(pd.DataFrame(), table)
    assert "collides in 15 of 100 corrupted drives (without, in 40)" in sentence
