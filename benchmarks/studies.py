"""Times whole studies, from the command to the report, here and in an earlier checkout.

    python benchmarks/studies.py VIDEO EARLIER [STUDY ...]

VIDEO is a dash-cam video, which is played to and fro and enlarged to 20 seconds of 1080p. EARLIER
is a checkout of release 0.1.0, run by this interpreter. The two sides take turns. Each run writes
into an empty run folder, so that `cached` is helped by the cache alone.
"""

import argparse
import compileall
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
from machine import describe_machine, spread

HERE = Path(__file__).parents[1]
PLANNER = """\
import numpy as np


def plan(observation, seeds):
    frame = observation.frames[0, -1, ::16, ::16]
    words, speed = ("Slow down, as it is dark", 4) if frame.mean() < 60 else ("Keep lane", 10)
    return words, np.outer(observation.future_times, [speed, 0])
"""
DRIVE = 'planners: ["python:planner.py:plan"]\nclips: [{video: ../drive.mp4}]\n'
# The arguments of `drivetrust run`, and whether the cache is emptied first.
STUDIES = {
    "video-cold": (["drive.yaml"], True),
    "video-cached": (["drive.yaml"], False),
    "notebook-cached": (["earlier-demo.yaml", "--only", "trustfulness"], False),
    "earlier-demo-cached": (["earlier-demo.yaml"], False),
    "own-demo-cold": (["params/demo.yaml"], True),
}


def write_drive(source, target, seconds=20):
    with av.open(source) as given:
        frames = list(itertools.islice(given.decode(video=0), 250))
    with av.open(target, "w") as file:
        stream = file.add_stream("libx264", 30, {"preset": "veryfast"})
        stream.width, stream.height = 1920, 1080
        played = itertools.islice(itertools.cycle(frames + frames[::-1]), 30 * seconds)
        for number, frame in enumerate(played):
            large = av.VideoFrame.from_ndarray(frame.to_ndarray(format="rgb24"), "rgb24")
            large.pts = number
            file.mux(stream.encode(large))
        file.mux(stream.encode())


class Side:
    def __init__(self, checkout, folder, earlier):
        self.folder = folder
        self.environment = {"PYTHONPATH": str(checkout / "lib")}
        self.environment["DRIVETRUST_CACHE"] = str(folder / "cache")
        self.has_run = set()
        compileall.compile_dir(checkout / "lib", quiet=1)  # as pip does
        folder.mkdir(exist_ok=True)
        self.command("init", ".")
        (folder / "planner.py").write_text(PLANNER)
        (folder / "drive.yaml").write_text(DRIVE)
        shutil.copy(earlier / "params/demo.yaml", folder / "earlier-demo.yaml")

    def command(self, *arguments):
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "drivetrust", *arguments],
            cwd=self.folder,
            env={**os.environ, **self.environment},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise SystemExit(done.stderr)
        return time.perf_counter() - started

    def time(self, arguments, is_cold):
        if is_cold:
            shutil.rmtree(self.folder / "cache", ignore_errors=True)
            self.has_run.clear()
        elif tuple(arguments) not in self.has_run:
            self.command("run", *arguments)
        shutil.rmtree(self.folder / "outputs", ignore_errors=True)
        self.has_run.add(tuple(arguments))
        return self.command("run", *arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", type=Path)
    parser.add_argument("earlier", type=lambda name: Path(name).resolve())
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keeps the caches for another time")
    options = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as temporary:
        scratch = options.folder.resolve() if options.folder else temporary
        write_drive(options.video, Path(scratch, "drive.mp4"))
        sides = [
            Side(checkout, Path(scratch, name), options.earlier)
            for name, checkout in (("before", options.earlier), ("now", HERE))
        ]
        for study in options.studies or STUDIES:
            runs = [[side.time(*STUDIES[study]) for side in sides] for _ in range(options.runs)]
            before, now = map(list, zip(*runs, strict=True))
            ratio = statistics.median(before) / statistics.median(now)
            print(f"{study}: {spread(now)}, against {spread(before)}: {ratio:.2f}×", flush=True)


if __name__ == "__main__":
    main()
