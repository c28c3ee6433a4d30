"""CPU time of rendering a clip, and of one call of each packaged planner, on one thread."""

import time

import cv2
import numpy as np
import torch
from machine import describe_machine

from drivetrust._data import Seeds
from drivetrust._models import PLANNERS, parse_model
from drivetrust._world import world_clips

CLIPS = 200


def report(what: str, since: float) -> None:
    print(f"{what}: {1000 * (time.process_time() - since) / CLIPS:.1f} ms")


def main() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    print(f"{describe_machine()}, {torch.backends.cpu.get_cpu_capability()}; {CLIPS} clips")
    start = time.process_time()
    observations = [
        clip.observe(np.array([[frame.load() for frame in clip.frames[0]]]))
        for clip in world_clips(CLIPS, 0)
    ]
    report("driving and rendering a clip", start)
    for name in ("reference", "baseline:history"):
        planner = parse_model(name, PLANNERS).load()
        start = time.process_time()
        for index, observation in enumerate(observations):
            planner(observation, Seeds(index, index))
        report(f"a call of the {name} planner", start)


if __name__ == "__main__":
    main()
