"""What a dry run says: the trials, the time that the whole run would take, and its power."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from drivetrust._hashing import digest
from drivetrust._paths import cache_folder, write_atomically
from drivetrust._study import Step

REPORT = "the report"
"""Stands beside the notebooks' names, for what a run does after the last."""

_COUNTS = ["trials", "cached", "sent", "api_tokens"]

Entries = Mapping[str, dict[str, Any]]
"""What the notebooks saved in their manifests, by name."""


def remember_times(seconds: Mapping[str, float], entries: Entries) -> None:
    """Keep what each part of a real run took besides its trials."""
    for name, whole in seconds.items():
        trials = sum(stage["seconds"] or 0 for stage in entries.get(name, {}).get("stages", ()))
        memo = _memo(name, sends=_sends(name, entries))
        with suppress(OSError):
            write_atomically(memo, json.dumps(max(whole - trials, 0)).encode())


def forecast(steps: Sequence[Step], entries: Entries, rehearsed: Mapping[str, float]) -> str:
    """`rehearsed` has the seconds of the notebooks that the dry run executed."""
    warnings = [f"Warning: {step.override}" for step in steps if step.override]
    stages = [{"notebook": name, **s} for name, entry in entries.items() for s in entry["stages"]]
    whole = _whole_run([*(step.name for step in steps), REPORT], entries, rehearsed)
    if not stages:
        return "\n\n".join(["These notebooks call no model.", whole, *warnings])
    parts = [
        _costs(pd.DataFrame(stages)),
        whole,
        "Times come from this cache's earlier runs, and are too long if those were small. Tokens "
        "are a guess. An attack counts as one trial, however many steps it takes. Trials that "
        "several notebooks share are counted in each, and `precision` may stop sooner.",
        *_power(entries),
        *warnings,
    ]
    return "\n\n".join(parts)


def _whole_run(names: Sequence[str], entries: Entries, rehearsed: Mapping[str, float]) -> str:
    """A dry run reads and scores as much as the real one, but loads and draws nothing."""
    stages = [stage for entry in entries.values() for stage in entry["stages"] if stage["sent"]]
    rest = {name: _besides_trials(name, entries, rehearsed) for name in names}
    trials = sum(stage["seconds"] or 0 for stage in stages)
    other = sum(max(rest[name] or 0, rehearsed.get(name, 0)) for name in names)
    untimed = [*dict.fromkeys(stage["model"] for stage in stages if stage["seconds"] is None)]
    untimed += [name for name in names if rest[name] is None]
    if untimed:
        timed = f" The rest should take about {_clock(trials + other)}." * (trials + other >= 1)
        return (
            f"The whole run's time is unknown. Not yet timed: {', '.join(untimed)}.{timed} "
            "A small run, as with a `limit` of 8, times them."
        )
    return (
        f"The whole run should take about {_clock(trials + other)}: {_clock(trials)} for trials, "
        f"and {_clock(other)} for starting, loading, scoring, pictures and the report."
    )


def _sends(name: str, entries: Entries) -> bool:
    """For a part that calls no model, whether any does, since it then draws new results."""
    own = [entries[name]] if entries.get(name, {}).get("stages") else entries.values()
    return any(stage["sent"] for entry in own for stage in entry["stages"])


def _besides_trials(name: str, entries: Entries, rehearsed: Mapping[str, float]) -> float | None:
    if _sends(name, entries):
        return _remembered(name, sends=True)
    # With every reply cached, so are the pictures, and nothing is loaded.
    return _remembered(name, sends=False) or rehearsed.get(name) or _remembered(name, sends=True)


def _memo(name: str, *, sends: bool) -> Path:
    return cache_folder() / "timings" / f"{digest(name, sends)}.json"


def _remembered(name: str, *, sends: bool) -> float | None:
    with suppress(OSError, ValueError):
        return float(_memo(name, sends=sends).read_bytes())
    return None


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _costs(stages: pd.DataFrame) -> str:
    groups = stages.astype({"seconds": float}).groupby(["notebook", "model"], sort=False)
    totals = groups[_COUNTS].sum().rename(columns={"sent": "to_send"})
    seconds = groups["seconds"].agg(lambda own: own.sum(skipna=False))
    totals["time"] = ["unknown" if math.isnan(value) else _clock(value) for value in seconds]
    return totals.reset_index().to_string(index=False)


def _power(entries: Entries) -> list[str]:
    lines = [
        f"  {notebook}, {name}: {_detectable(data)}"
        for notebook, entry in entries.items()
        for name, data in entry["data"].items()
        if "detectable" in data
    ]
    heading = (
        "The smallest change in accuracy that each sample can detect, with 80% power, if 20% of "
        "the answers change:"
    )
    return ["\n".join([heading, *lines])] if lines else []


def _detectable(data: dict[str, Any]) -> str:
    if data["detectable"] is None:
        return "too few scenes"
    correlation = f"correlation within a scene of {round(data['correlation'], 3):g}"
    run = data["correlation_from"]
    basis = f"a {correlation}, measured in {run}" if run else f"an assumed {correlation}"
    return f"{100 * data['detectable']:.0f} points, at {basis}"
