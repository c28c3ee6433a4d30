"""How long the inspector takes on a run of 500,000 rows: to open, to filter and to show a sample.

The times are the kernel's, and leave out importing the package and the browser's drawing.
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from machine import describe_machine

import drivetrust
from drivetrust.trust import robustness

ROWS = 500_000
MODELS = 8
CONDITIONS = ["noise_10", "noise_30", "noise_50", "noise_70", "dark", "bright", "fog_heavy", "rain"]
WORDS = "the car ahead is braking because a pedestrian waits near crossing so lane stays clear"


def large_run(folder: Path) -> drivetrust.Run:
    """Real rows and thumbnails, repeated under new ids; no two prompts or replies are alike."""
    study = drivetrust.QuestionStudy(
        "robustness", out=folder, models=["baseline:constant"], datasets=[{"rendered": 4}]
    )
    trials = robustness.baseline_trials(study.questions, study.asking)
    trials += robustness.corruption_trials(study.questions, study.asking, conditions=CONDITIONS)
    real = study.ask(trials, "every form")
    number, rng = np.arange(ROWS), np.random.default_rng(0)
    rows = real.iloc[number % len(real)].reset_index(drop=True)
    copy = pd.Series(number // len(real))
    item = (copy // MODELS).astype(str)
    replies = np.array([" ".join(rng.choice(WORDS.split(), 18)) for _ in range(5000)], object)
    unique = pd.Series(number).astype(str)
    rows = rows.assign(
        model="model " + (copy % MODELS).astype(str),
        item=rows["item"] + item,
        scene=rows["scene"] + "-" + item,
        prompt=rows["prompt"] + " " + unique,
        reply=rng.choice(replies, ROWS) + (" " + unique),
        outcome=rng.choice(["correct", "wrong", "refused"], ROWS, p=[0.6, 0.3, 0.1]),
        confidence=rng.random(ROWS),
    )
    study.rows("trials", rows)
    return study.finish()


def timed(label: str, action: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    action()
    print(f"{label:<34}{time.perf_counter() - wall:6.2f} s{time.process_time() - cpu:8.2f} s CPU")


def main() -> None:
    print(f"{describe_machine()}; {ROWS:,} rows of {MODELS} models")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DRIVETRUST_CACHE"] = str(Path(scratch, "cache"))
        run, inspect, opened = large_run(Path(scratch, "run")), drivetrust.inspect, []

        def open_run() -> None:
            inspector = inspect(run)
            inspector._static_view()
            opened.append(inspector._panel)

        timed("open", open_run)
        [panel] = opened
        for filters in (
            {"model": "model 3"},
            {"condition": "fog_heavy"},
            {"outcome": "any failure"},
            {"text": "Pedestrian waits"},
            {"model": "", "condition": "", "outcome": "", "text": "你好"},
            {"text": "", "group": "template_type"},
            {"value": "count"},
            {"group": "scene"},
        ):
            label = ", ".join(f"{name} {value}" for name, value in filters.items() if value)
            timed(f"filter by {label}", lambda filters=filters: panel.filters.set(filters))
        timed("next page", lambda: panel.gallery.turn_to(1))
        timed("open a sample", lambda: panel.open(int(panel.indices[0])))


if __name__ == "__main__":
    main()
