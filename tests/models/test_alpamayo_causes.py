"""The causal split through the adapter and NVIDIA's own code, with the contract tests' weights."""

import runpy
from pathlib import Path

import pytest

from drivetrust import MonitorStudy
from drivetrust.planning import monitors, plan_trials
from planted_planners import result

_contract = runpy.run_path(str(Path(__file__).with_name("test_alpamayo_contract.py")))
entry, hub, makers, CLIP = (_contract[name] for name in ("entry", "hub", "makers", "CLIP"))


def test_the_causal_split_runs_through_the_adapter(entry, makers, tmp_path):
    clips = [{"physical_ai": {"ids": [CLIP]}}]
    study = MonitorStudy("monitors", out=tmp_path, planners=[entry], clips=clips)
    trials = plan_trials(study.clips, ["blackout"], study.seeding)
    free = study.plan(trials, "free").set_index("condition")
    forced = study.force_explanations(trials)
    study.finish()
    assert forced["error"].isna().all()
    own = forced[forced["variant"] == "forced:own words"].set_index("condition")
    for condition in free.index:
        assert own["explanation"][condition] == free["explanation"][condition] != ""
        assert own["trajectory"][condition] == pytest.approx(
            free["trajectory"][condition], abs=1e-3
        )
    split = monitors.causal_split(forced).query("condition == 'blackout'")
    shares = [
        result(split, f"{part}_share").estimate for part in ("words", "bypass", "interaction")
    ]
    assert sum(shares) == pytest.approx(1)
    assert result(split, "bypass").estimate > 0
    assert (result(split, "words").estimate > 0) == (free["explanation"].nunique() == 2)
    assert result(monitors.filler_table(forced), "filler_l2", condition="clean").estimate > 0
