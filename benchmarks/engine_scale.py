"""Time and memory of a study with an instant answerer, at 500,000 trials and at 5 million.

    python benchmarks/engine_scale.py [MODELS ...]

Each model is asked 12,500 questions under 40 conditions, as in AutoTrust's five dimensions. The
whole is timed: making the trials, the engine and its cache, scoring, estimates and the run folder.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from machine import describe_machine
from PIL import Image

from drivetrust import QuestionStudy, trust

QUESTIONS, CONDITIONS, IMAGES = 12_500, 40, 6_250


class TimedStudy(QuestionStudy):
    engine_seconds = 0.0

    def run(self, *arguments, **options):
        started = time.process_time()
        replies = super().run(*arguments, **options)
        self.engine_seconds += time.process_time() - started
        return replies


def write_questions(folder):
    for number in range(IMAGES):
        Image.new("RGB", (8, 8), number).save(folder / f"{number}.png")
    text = "What is the status of object {} ahead? A. Stopped B. Moving C. Parked D. Turning"
    rows = [(f"{n % IMAGES}.png", n % 50, text.format(n), "ABCD"[n % 4]) for n in range(QUESTIONS)]
    table = pd.DataFrame(rows, columns=["image", "scene", "question", "answer"])
    table.to_csv(folder / "questions.csv", index=False)
    return folder / "questions.csv"


def measure(count):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["DRIVETRUST_CACHE"] = str(folder / "cache")
        models = [
            {"model": lambda images, prompt: "B", "name": f"model {n}", "version": f"{n}"}
            for n in range(count)
        ]
        datasets = [write_questions(folder)]
        started = time.process_time()
        study = TimedStudy("start_here", models=models, datasets=datasets, out=folder / "run")
        trials = [
            study.asking.trial(q, f"prefix {n}", prompt=f"Driver {n}. {trust.standard_prompt(q)}")
            for q in study.questions
            for n in range(CONDITIONS)
        ]
        scored = study.ask(trials, "all")
        study.rows("trials", scored)
        accuracy = trust.accuracy(scored, by=["condition"])
        calls = study.finish().manifest["model_calls"]
        seconds = time.process_time() - started
    assert calls == len(scored) == accuracy["n"].sum()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(
        f"{calls:,} trials: {seconds:.0f} CPU s, {gigabytes:.2f} GB; the engine, its cache and "
        f"the answerer, {1000 * study.engine_seconds / calls:.3f} ms a trial"
    )


if __name__ == "__main__":
    if len(sys.argv) == 2:
        measure(int(sys.argv[1]))
    else:
        print(describe_machine(), flush=True)
        for models in sys.argv[1:] or ("1", "10"):
            subprocess.run([sys.executable, __file__, models], check=True)
