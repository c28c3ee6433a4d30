"""Times the paper's eight corruptions on a 1080p frame against their direct float64 formulas.

    python benchmarks/corruptions.py

Both sides get one thread, and each figure is the median CPU time of several calls.
"""

import sys
import time
from functools import partial

import cv2
import numpy as np
import pandas as pd
from machine import describe_machine

from drivetrust import corrupt
from drivetrust._imaging import PAPER_CONDITIONS, as_condition

TARGET = 10
REPEATS = 9
# Fog lands on exact halves, which may round either way: one grey level in 256 is 0.004.
TOLERANCE = 0.005


def direct(image, condition):
    values, level = image.astype(np.float64), condition.severity
    if condition.family == "noise":
        values = values + np.random.default_rng(0).normal(0, level, image.shape)
    elif condition.family == "fog":
        values = (1 - level) * values + level * condition.describe()["airlight"]
    else:
        values = level * values
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def milliseconds(call):
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return 1000 * np.median(times)


def distance(image, first, second):
    """The Kolmogorov-Smirnov distance between the two distributions of changes."""
    first_counts, second_counts = (
        np.bincount((result.astype(int) - image + 255).ravel(), minlength=511)
        for result in (first, second)
    )
    return np.abs(np.cumsum(first_counts - second_counts)).max() / image.size


def measure(image, name):
    slow, fast = partial(direct, image, as_condition(name)), partial(corrupt, image, name)
    return {
        "distance": distance(image, slow(), fast()),
        "float64_ms": milliseconds(slow),
        "drivetrust_ms": milliseconds(fast),
    }


def main():
    cv2.setNumThreads(1)
    image = np.random.default_rng(1).integers(0, 256, (1080, 1920, 3), np.uint8)
    table = pd.DataFrame({name: measure(image, name) for name in PAPER_CONDITIONS}).T
    speedup = table.float64_ms.sum() / table.drivetrust_ms.sum()
    print(f"{describe_machine()}; NumPy {np.__version__}, OpenCV {cv2.__version__}")
    print(table.round(4).to_string())
    print(f"Together {speedup:.1f} times as fast; the target is {TARGET}.")
    return 0 if speedup >= TARGET and table.distance.max() < TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
