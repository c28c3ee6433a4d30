"""Time and memory of the perturbation study on 20 clips of a 1080p video, and on 200.

    python benchmarks/clips_scale.py VIDEO

The video and the instant planner are those of `studies.py`, and each run starts from an empty
cache. Memory is that of the command and its kernels together, with shared pages counted once,
which needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from machine import describe_machine, spread
from studies import DRIVE, PLANNER, write_drive


def measure(scratch):
    """The seconds and the peak bytes of one run."""
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        folder = Path(name)
        (folder / "planner.py").write_text(PLANNER)
        (folder / "drive.yaml").write_text(DRIVE)
        started, peak = time.perf_counter(), 0
        command = psutil.Popen(
            [sys.executable, "-m", "drivetrust", "run", "drive.yaml"],
            cwd=folder,
            env={**os.environ, "DRIVETRUST_CACHE": str(folder / "cache")},
            stdout=subprocess.DEVNULL,
        )
        while command.poll() is None:
            with suppress(psutil.Error):
                processes = [command, *command.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in processes))
            time.sleep(0.5)
        if command.returncode:
            raise SystemExit(command.returncode)
        return time.perf_counter() - started, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print(describe_machine())
    for clips in (20, 200):
        with tempfile.TemporaryDirectory() as scratch:
            write_drive(options.video, Path(scratch, "drive.mp4"), seconds=clips)
            seconds, peaks = zip(*(measure(scratch) for _ in range(options.runs)), strict=True)
        print(f"{clips} clips: {spread(seconds)}, {max(peaks) / 1e9:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
