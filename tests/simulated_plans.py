"""Plans with a known structure, for testing the study's statistics."""

import numpy as np
import pandas as pd

from drivetrust._data import waypoint_times

TIMES = waypoint_times(32)
STRENGTHS = {"clean": 0, "noise_10": 1, "noise_30": 3, "noise_50": 5, "noise_70": 7, "dark": 4}
TEXTS = [
    "Keep distance to the lead vehicle because it is directly ahead",
    "Keep lane since the road is clear",
    "Stop because the traffic light is red",
    "Slow down because a pedestrian may be crossing",
]


def plan(item, condition, offset, text=None, variant="standard", model="planner", scene=None):
    """A straight drive, planned `offset` metres to the left of the truth: that is its ADE."""
    truth = np.column_stack([10 * TIMES, np.zeros(len(TIMES))])
    return {
        "model": model,
        "dataset": "simulated",
        "item": f"clip{item:03}",
        "scene": f"scene{item // 3 if scene is None else scene:03}",
        "scene_unit": "scene",
        "condition": condition,
        "variant": variant,
        "explanation": text,
        "trajectory": truth + np.array([0, offset]),
        "truth": truth,
        "times": TIMES,
        "error": None,
    }


def simulated_plans(clips=36, variants=("standard",), model="planner", seed=0):
    rng = np.random.default_rng(seed)
    rows = []
    for variant in variants:
        for item in range(clips):
            base = rng.uniform(1, 3)
            for condition, strength in STRENGTHS.items():
                flipped = rng.random() < strength / 10
                text = TEXTS[(item + flipped * rng.integers(1, 4)) % 4]
                offset = base + strength * rng.exponential(0.1) + flipped * rng.exponential(1)
                rows.append(plan(item, condition, offset, text, variant, model))
    return pd.DataFrame(rows)


def drives(condition, said="Keep lane", *, drift=0.0, faster=0.0, times=None, clips=150, **columns):
    """A scene for each straight drive at 12 m/s. The plans add `faster` and `drift`, in m/s."""
    times = waypoint_times(6, 2) if times is None else times
    rows = [
        plan(item, condition, 0, said, scene=item)
        | {"trajectory": np.outer(times, [12 + faster, left]), "truth": np.outer(times, [12, 0])}
        | {"times": times, "malformed": False, **columns}
        for item, left in enumerate(np.broadcast_to(drift, clips))
    ]
    return pd.DataFrame(rows)
