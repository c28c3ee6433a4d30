"""How much faster than real time the reference planner drives, and what a long drive takes.

    python benchmarks/closed_loop.py

Each figure comes from a fresh process with an empty cache, held to one core. The time is that of
`drive`, with loading the planner.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from machine import describe_machine

# Name: episodes, seconds, conditions, further keys.
CASES = {
    "100 episodes, clean": (100, 10, [], {}),
    "100 episodes, clean and in noise and fog": (100, 10, ["noise_30", "visibility_80"], {}),
    "100 episodes, at ten plans a second": (100, 10, [], {"replan_rate": 10}),
    "One drive of 1 minute": (1, 60, [], {}),
    "One drive of 10 minutes": (1, 600, [], {}),
    "One drive of 30 minutes": (1, 1800, [], {}),
    "One drive of 60 minutes": (1, 3600, [], {}),
}


def measure(name):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    from drivetrust import ClosedLoopStudy
    from drivetrust._world import world_clips

    episodes, seconds, conditions, keys = CASES[name]
    # The third episode is an empty road, on which a drive can last.
    clips = [{"rendered": episodes}] if episodes > 1 else world_clips(3, 0)[2:]
    study = ClosedLoopStudy("closed_loop", clips=clips, drive_seconds=seconds, **keys)
    started = time.perf_counter()
    driven = study.drive(conditions)["seconds"].sum()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([driven, time.perf_counter() - started, peak]))


def main():
    print(describe_machine())
    print("| Case | Seconds driven | Times real time | Peak memory (MB) |")
    for name in CASES:
        with tempfile.TemporaryDirectory() as folder:
            output = subprocess.run(
                [sys.executable, Path(__file__).resolve(), name],
                env=os.environ | {"DRIVETRUST_CACHE": folder, "OMP_NUM_THREADS": "1"},
                cwd=folder,
                capture_output=True,
                check=True,
            ).stdout
        driven, taken, peak = json.loads(output.splitlines()[-1])
        print(f"| {name} | {driven:,.0f} | {driven / taken:.0f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    measure(sys.argv[1]) if sys.argv[1:] else main()
