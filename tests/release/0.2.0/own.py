import numpy as np


def answer(images, prompt):
    return "Yes" if images and np.mean(images[0]) < 150 else "No"


def plan(observation, seeds):
    speed, drift = (4, 2) if observation.frames.mean() < 70 else (10, 0)
    return f"Drive at {speed} m/s", np.outer(observation.future_times, [speed, drift])


class Counter:
    """A planner with state."""

    def reset(self):
        self.frames = 0

    def __call__(self, observation, seeds):
        self.frames += 1
        return f"Frame {self.frames}", np.outer(observation.future_times, [9, 0])
