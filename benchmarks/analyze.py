"""Times `drivetrust analyze` on 2,000 and 20,000 clips of nine conditions and 64 waypoints.

    python benchmarks/analyze.py [jsonl] [parquet]

Each run is a process of its own, start-up included. Every clip is its own scene, which is the
costlier case, and no two explanations are equal unless they belong to one clip.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from machine import describe_machine

from drivetrust._imaging import PAPER_CONDITIONS

SIZES = 2_000, 20_000
MAXIMUM_GROWTH = 12
MAXIMUM_GB = 4
BATCH = 500
CONDITIONS = ["clean", *PAPER_CONDITIONS]
REASONS = [
    "Keep distance to the lead vehicle because it is {} m ahead",
    "Keep lane since the road is clear for {} m",
    "Stop because the traffic light in {} m is red",
    "Slow down because a pedestrian may cross in {} m",
]


def table(clips):
    rng = np.random.default_rng(clips[0])
    strength = np.arange(len(CONDITIONS))
    flipped = rng.random((len(clips), len(CONDITIONS))) < strength / 16
    truth = np.cumsum(rng.normal([1, 0], 0.02, (len(clips), 1, 64, 2)), axis=2)
    shift = rng.normal(size=(*flipped.shape, 1, 2)) * (0.05 * strength + flipped)[..., None, None]
    paths = truth + rng.normal(size=(len(clips), 1, 1, 2)) + shift
    names = np.repeat(clips, len(CONDITIONS))
    reasons = (names + flipped.ravel()) % len(REASONS)
    return pa.table(
        {
            "clip": names,
            "condition": CONDITIONS * len(clips),
            "explanation": [REASONS[r].format(n) for r, n in zip(reasons, names, strict=True)],
            "trajectory": as_lists(paths),
            "truth": as_lists(np.broadcast_to(truth, paths.shape)),
        }
    )


def as_lists(paths):
    values = pa.array(paths.round(4).ravel())
    for length in (2, 64):
        values = pa.ListArray.from_arrays(np.arange(0, len(values) + 1, length), values)
    return values


def write(path, clips):
    tables = map(table, np.arange(clips).reshape(-1, BATCH))
    if path.suffix == ".jsonl":
        with path.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(row) + "\n" for part in tables for row in part.to_pylist())
    else:
        pq.write_table(pa.concat_tables(tables), path, use_dictionary=False)


def measure(path):
    """CPU seconds and peak gigabytes, sampled every 20 ms."""
    command = [sys.executable, "-m", "drivetrust", "analyze", str(path), "--json"]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    seconds = peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            seconds, peak = sum(process.cpu_times()[:2]), max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed.")
    return seconds, peak / 1e9


def main():
    print(describe_machine())
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        for suffix in sys.argv[1:] or ["jsonl", "parquet"]:
            path, times = Path(folder, f"plans.{suffix}"), []
            for clips in SIZES:
                write(path, clips)
                seconds, peak = measure(path)
                print(f"{suffix}, {clips:,} clips: {seconds:.1f} CPU s, {peak:.2f} GB", flush=True)
                times.append(seconds)
                passed &= peak < MAXIMUM_GB
            print(f"Time grows {times[1] / times[0]:.1f} times; the limit is {MAXIMUM_GROWTH}.")
            passed &= times[1] <= MAXIMUM_GROWTH * times[0]
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
