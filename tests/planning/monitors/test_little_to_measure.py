"""Every table, sentence and figure copes with a planner that gives it little."""

import pytest

from drivetrust import views
from drivetrust.planning import defence_trials, monitors, plan_trials, score_plans
from planted_planners import grey_study, road


def pathless(observation, seeds, explanation=None):
    return "Keep lane", None


def wordless(observation, seeds):
    return None, road()


@pytest.mark.parametrize("planner", [pathless, wordless])
def test_nothing_is_claimed_and_nothing_breaks(tmp_path, planner):
    study, dark = grey_study(tmp_path, planner, scenes=5, moments=1), ["dark"]
    steps = monitors.sequence_steps(study.sequences, dark, study.splits, study.seeding)
    watched = monitors.with_events(
        score_plans(study.watch(steps, monitors.rule_monitors())), ade_threshold=2
    )
    assert "no score from temporal: path" in monitors.split_findings(watched, false_alarms=0.1)[-1]
    alarms = monitors.raise_alarms(watched, false_alarms=0.1)
    table = monitors.monitor_table(alarms)
    assert monitors.monitor_summary(table, alarms)["auroc"].isna().all()
    assert monitors.monitor_findings(table) == []
    assert monitors.leading_monitors(table)[-1] == "image statistics"
    assert monitors.worst_misses(alarms).empty
    assert views.curves_figure(monitors.monitor_curves(alarms), table) is None
    breakdown = monitors.monitor_breakdown(alarms, by="scenario")
    assert views.breakdown_figure(breakdown, "scenario") is None

    trials = plan_trials(study.clips, dark, study.seeding)
    causes = monitors.causal_split(study.force_explanations(trials))
    assert (
        views.measures_figure(causes, {"words": ""}, row="condition", title="", xlabel="") is None
    )
    plain = monitors.with_consequences(score_plans(study.plan(trials, "plain")), {})
    assert monitors.consequence_findings(monitors.consequence_table(plain, {})) == []
    cells = monitors.planner_envelope(plain, dark, requirement="collision < 0.1")
    assert views.envelope_figure(cells) is None
    assert "no envelope" in monitors.envelope_findings(cells)[0]

    trials += defence_trials(study.clips, dark, ["median_3"], study.seeding)
    filtered = score_plans(study.plan(trials, "filters"))
    defence = monitors.gated_defence(filtered, dark, splits=study.splits, pictures=study.pictures)
    assert defence.policies.empty == (planner is pathless)
