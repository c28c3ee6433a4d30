"""Times the paper's eight corruptions on a 1080p frame against their direct float64 formulas,
and each physical condition, given its depth, against `noise_30`.

    python benchmarks/corruptions.py

Both sides get one thread, and each figure is the median CPU time of several calls.
"""

import sys
import time
from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
from machine import describe_machine

from drivetrust import corrupt
from drivetrust._imaging import PAPER_CONDITIONS, Geometry, ImageRecipe, as_condition

TARGET = 10
REPEATS = 9
# Fog lands on exact halves, which may round either way: one grey level in 256 is 0.004.
TOLERANCE = 0.005
PHYSICAL = (
    *("visibility_80", "visibility_80_over_3s", "low_light_3", "glare_0.5"),
    *("pitch_2", "yaw_2", "roll_2", "delay_0.2", "moving_rain_1", "moving_snow_1"),
)
MOST_TIMES_NOISE = 5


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


def frame_of_a_drive(height, width):
    """Already decoded, as are its depth and the frame before."""
    rng = np.random.default_rng(1)
    image = rng.integers(0, 256, (height, width, 3), np.uint8)
    metres = rng.uniform(2, 300, (height, width)).astype(np.float32)
    metres[: height // 3] = np.inf
    depth, frame = SimpleNamespace(load=lambda: metres), SimpleNamespace(load=lambda: image)
    frame.geometry = Geometry(depth=depth, scene="drive", time=1.5, earlier=lambda _: frame)
    return ImageRecipe(frame)


def physical_milliseconds(name, frame, calls):
    condition = as_condition(name)

    def several():
        for number in range(calls):
            condition.apply(frame, 0, "clip", "front", number).render()

    return milliseconds(several) / calls


def physical_table():
    large, small = frame_of_a_drive(1080, 1920), frame_of_a_drive(96, 160)
    rows = {
        name: {
            "1080p_ms": physical_milliseconds(name, large, 1),
            "160x96_ms": physical_milliseconds(name, small, 50),
        }
        for name in ("noise_30", *PHYSICAL)
    }
    table = pd.DataFrame(rows).T
    return table.assign(times_noise=table["1080p_ms"] / table.loc["noise_30", "1080p_ms"])


def main():
    cv2.setNumThreads(1)
    image = np.random.default_rng(1).integers(0, 256, (1080, 1920, 3), np.uint8)
    table = pd.DataFrame({name: measure(image, name) for name in PAPER_CONDITIONS}).T
    speedup = table.float64_ms.sum() / table.drivetrust_ms.sum()
    print(f"{describe_machine()}; NumPy {np.__version__}, OpenCV {cv2.__version__}")
    print(table.round(4).to_string())
    print(f"Together {speedup:.1f} times as fast; the target is {TARGET}.")
    physical = physical_table()
    dearest = physical.times_noise.max()
    print(physical.round(2).to_string())
    print(f"At most {dearest:.1f} times noise_30 at 1080p; the target is {MOST_TIMES_NOISE}.")
    is_met = speedup >= TARGET and dearest <= MOST_TIMES_NOISE
    return 0 if is_met and table.distance.max() < TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
