"""`drivetrust run --dry-run`: what a study would cost, and what it could show."""

import math
import tempfile
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from drivetrust._cli._papermill import execute_notebook, own_kernel
from drivetrust._cli._steps import Step
from drivetrust._engine import tell
from drivetrust._runs import read_manifest
from drivetrust._study import DRY_RUN, INVOCATION

_COUNTS = ["trials", "cached", "sent", "api_tokens"]


def dry_run_report(steps: Sequence[Step]) -> str:
    """Executes the notebooks with placeholders for the replies that the cache lacks."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        own_kernel({INVOCATION: "dry run", DRY_RUN: scratch}),
    ):
        for step in steps:
            if step.params.models_used():
                tell(f"Counting the trials of {step.name}")
                target = Path(scratch, step.file.name)
                execute_notebook(step.file, target, step.injected)
        entries = read_manifest(Path(scratch))["notebooks"]
    stages = [{"notebook": name, **s} for name, entry in entries.items() for s in entry["stages"]]
    if not stages:
        return "These notebooks call no model."
    parts = [
        _costs(pd.DataFrame(stages)),
        "Times come from this cache's earlier runs, and tokens are a guess. An attack counts as "
        "one trial, however many steps it takes. Trials that several notebooks share are counted "
        "in each, and `precision` may stop sooner.",
        *_power(entries),
    ]
    return "\n\n".join(parts)


def _costs(stages: pd.DataFrame) -> str:
    groups = stages.astype({"seconds": float}).groupby(["notebook", "model"], sort=False)
    totals = groups[_COUNTS].sum().rename(columns={"sent": "to_send"})
    seconds = groups["seconds"].agg(lambda own: own.sum(skipna=False))
    totals["time"] = [
        "unknown" if math.isnan(value) else str(timedelta(seconds=round(value)))
        for value in seconds
    ]
    return totals.reset_index().to_string(index=False)


def _power(entries: dict[str, Any]) -> list[str]:
    lines = [
        f"  {notebook}, {name}: "
        + (
            "too few scenes"
            if data["detectable"] is None
            else f"{100 * data['detectable']:.0f} points"
        )
        for notebook, entry in entries.items()
        for name, data in entry["data"].items()
        if "detectable" in data
    ]
    heading = (
        "The smallest change in accuracy that each sample would show four times in five, if a "
        "fifth of the answers change and changes within a scene correlate by 0.1:"
    )
    return ["\n".join([heading, *lines])] if lines else []
