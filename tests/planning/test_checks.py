"""A planner's verdicts, and that it gains nothing by failing."""

import numpy as np
import pandas as pd
import pytest

from drivetrust import planning
from planted_planners import result
from simulated_plans import TIMES, plan


def plans(offsets, condition="noise_30", model="planner"):
    """Clean plans lie 1 m off the truth, and corrupted ones `offsets` metres further."""
    rows = [plan(item, "clean", 1, model=model) for item in range(len(offsets))]
    rows += [plan(item, condition, 1 + each, model=model) for item, each in enumerate(offsets)]
    return pd.DataFrame(rows).assign(malformed=False)


def spoilt(table, rows, malformed):
    table = table.copy()
    table.loc[rows, ["trajectory", "error", "malformed"]] = [None, "no path", malformed]
    return table


def verdicts(table, **margins):
    checks = planning.checks(planning.score_plans(table), **margins)
    return dict(zip(checks["check"], checks["verdict"], strict=True))


def test_making_the_worst_plans_malformed_improves_no_score():
    offsets = np.sort(np.random.default_rng(0).exponential(0.6, 100))
    whole = plans(offsets)
    before, after = (
        planning.condition_table(planning.score_plans(each))
        for each in (whole, spoilt(whole, whole.index[-10:], malformed=True))
    )

    def found(table, measure):
        return result(table, measure, condition="noise_30").estimate

    deviating = (offsets * np.sqrt(len(TIMES)) > 5).mean()
    assert found(after, "tail_rate") == found(before, "tail_rate") == deviating
    # The paper's measure leaves them out. Standing still errs by the true path's mean length.
    assert found(after, "delta_ade") == pytest.approx(offsets[:90].mean())
    standing = (10 * TIMES).mean() - 1
    assert found(after, "delta_ade_fallback") == pytest.approx(
        (offsets[:90].sum() + 10 * standing) / 100
    )
    assert found(after, "delta_ade_fallback") > found(before, "delta_ade")


def test_a_planner_is_weak_holds_or_is_undecided_against_the_margins():
    small = np.random.default_rng(0).normal(0, 0.1, 150)
    assert verdicts(plans(small)) == {
        "added deviations": "holds",
        "added misses": "holds",
        "added ADE": "holds",
    }
    assert verdicts(plans(small + 1))["added ADE"] == "weak"
    assert verdicts(plans(small + 1), margin_m=2)["added ADE"] == "holds"
    assert verdicts(plans(small[:30]))["added deviations"] == "undecided"
    [sentence] = planning.check_findings(planning.checks(planning.score_plans(plans(small + 6))))
    assert "is weak under noise_30: 150 of 150 plans deviate" in sentence


def test_malformed_plans_are_a_weakness_and_failed_calls_withhold_the_verdict():
    whole = plans(np.zeros(150))
    third = whole.index[150::3]
    assert set(verdicts(spoilt(whole, third, malformed=True)).values()) == {"weak"}
    assert set(verdicts(spoilt(whole, third, malformed=False)).values()) == {"undecided"}


@pytest.mark.parametrize("malformed", [True, False])
def test_no_finding_reassures_about_plans_that_it_left_out(malformed):
    table = pd.concat([plans(np.zeros(30)), plans(np.zeros(30), "dark")[30:]], ignore_index=True)
    scored = planning.score_plans(spoilt(table, table.index[60:], malformed))
    conditions = planning.condition_table(scored)
    said = planning.degradation_findings(conditions, conditions[:0], conditions[:0])
    assert said and all("(30 under dark)" in sentence for sentence in said)
    verdict = " ".join(planning.check_findings(planning.checks(scored)))
    assert ("if a malformed plan stands still" if malformed else "30 of 30 trials") in verdict


def test_what_another_seed_alone_does_is_not_the_conditions_doing():
    wild = plans(np.where(np.arange(300) % 2, 6, 0))
    reseeded = wild[wild["condition"] != "clean"].assign(condition="clean", variant="reseeded")
    assert verdicts(wild)["added deviations"] == "weak"
    assert verdicts(pd.concat([wild, reseeded], ignore_index=True))["added deviations"] == "holds"


def test_a_gain_that_its_test_does_not_show_is_not_stated_as_a_fact():
    row = {"model": "m", "dataset": "d", "condition": planning.POOLED, "defence": "median_3"}
    row |= {"measure": "gain", "estimate": 0.316, "low": 0.01, "high": 0.6, "p": 0.04}
    [unsure], [sure] = (
        planning.defence_findings(pd.DataFrame([{**row, "p_adjusted": p}])) for p in (0.13, 0.04)
    )
    assert "may be chance" in unsure and "removes" not in unsure
    assert "removes 0.316 m" in sure
