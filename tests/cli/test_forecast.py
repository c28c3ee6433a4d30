"""The time that a dry run gives for the whole run."""

import re
from types import SimpleNamespace

from drivetrust._cli._forecast import REPORT, forecast, remember_times

STEPS = [SimpleNamespace(name=name, override=None) for name in ("safety", "radar")]


def entries(sent, seconds):
    stage = {"model": "m", "trials": 9, "cached": 9 - sent, "sent": sent, "api_tokens": 0}
    return {"safety": {"stages": [{**stage, "seconds": seconds}], "data": {}}}


def whole(sent, seconds, rehearsed):
    return re.search("The whole run.*", forecast(STEPS, entries(sent, seconds), rehearsed))[0]


def test_a_first_run_names_what_has_not_been_timed():
    said = whole(9, None, {"safety": 4})
    assert "Not yet timed: m, safety, radar, the report. The rest should take about 0:00:04" in said


def test_it_adds_what_an_earlier_run_took_besides_its_trials():
    remember_times({"safety": 130, "radar": 8, REPORT: 2}, entries(9, 100))
    assert "about 0:04:00: 0:03:20 for trials, and 0:00:40 for" in whole(9, 200, {"safety": 4})
    # A larger study takes longer to read and score, which the dry run has just done.
    assert "about 0:04:20" in whole(9, 200, {"safety": 50})


def test_a_cached_run_is_not_judged_by_one_that_loaded_and_drew():
    remember_times({"safety": 130, "radar": 8, REPORT: 2}, entries(9, 100))
    assert "about 0:00:14" in whole(0, 0, {"safety": 4})
    remember_times({"safety": 3, "radar": 1, REPORT: 2}, entries(0, 0))
    assert "about 0:00:07" in whole(0, 0, {"safety": 4})
