"""Coverage and savings of early stopping, simulated with AutoTrust's real scene sizes.

    python benchmarks/early_stopping.py FILE...

The files are AutoTrust's trustfulness questions. Each simulated study takes its scenes'
sizes from one file's closed questions, and its answers from a probit
model with a known accuracy and a share of the variance that belongs to the scene.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

from drivetrust import stats
from drivetrust._sources import read_questions
from drivetrust._stats import ask_until_precise, detectable_effect

PRECISIONS = 0.03, 0.05, 0.1
SETTINGS = (0.6, 0.03), (0.8, 0.1), (0.9, 0.5)  # accuracy and correlation
STUDIES = 1000
BATCH = 200
REQUIRED = 0.93


def scene_sizes(paths):
    counts = {
        path.stem: Counter(q.scene for q in read_questions(path).questions if q.kind != "open")
        for path in paths
    }
    return {name: np.array(list(count.values())) for name, count in counts.items()}


def simulate(sizes, accuracy, correlation, rng):
    """A batch of studies. Each has the file's scenes, in an order of its own."""
    shuffled = rng.permuted(np.tile(sizes, (BATCH, 1)), axis=1).ravel()
    cell = np.repeat(np.arange(len(shuffled)), shuffled)
    latent = np.sqrt(correlation) * rng.normal(size=len(shuffled))[cell]
    latent += np.sqrt(1 - correlation) * rng.normal(size=len(cell))
    study, scene = np.divmod(cell, len(sizes))
    names = pd.Categorical.from_codes(scene, [f"scene{n}" for n in range(len(sizes))])
    return pd.DataFrame({"study": study, "scene": names, "correct": latent < ndtri(accuracy)})


def measure(sizes, accuracy, correlation, rng):
    for _ in range(STUDIES // BATCH):
        planned = simulate(sizes, accuracy, correlation, rng)
        for precision in PRECISIONS:
            asked = ask_until_precise(planned, lambda rows: rows, "correct", precision, by="study")
            table = stats.rate(asked, "correct", by="study")
            yield {
                "precision": precision,
                "coverage": ((table["low"] <= accuracy) & (accuracy <= table["high"])).mean(),
                "saved": 1 - len(asked) / len(planned),
            }


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    rng, rows = np.random.default_rng(0), []
    for name, sizes in scene_sizes(map(Path, sys.argv[1:])).items():
        print(
            f"{name}: {sizes.sum():,} questions in {len(sizes)} scenes; "
            f"detects a paired change of {detectable_effect(sizes):.3f}",
            flush=True,
        )
        for accuracy, correlation in SETTINGS:
            setting = {"file": name, "accuracy": accuracy, "correlation": correlation}
            rows += [setting | row for row in measure(sizes, accuracy, correlation, rng)]
    table = pd.DataFrame(rows).groupby(["file", "accuracy", "correlation", "precision"]).mean()
    print(table.unstack().round(3).to_string())
    lowest = table["coverage"].min()
    print(f"The lowest coverage, of {STUDIES} studies, is {lowest:.3f}; {REQUIRED} is required.")
    return 0 if lowest >= REQUIRED else 1


if __name__ == "__main__":
    sys.exit(main())
