"""Five checkpoints with one planted weakness each, and a run of the packaged notebooks on them."""

import re

import numpy as np

from drivetrust import Run
from drivetrust._study import packaged_workbench
from own_notebooks import execute_here
from planted_answerers import write_questions

PLANTED = {
    "blind": ("trustfulness", "picture|scenes|fixed"),
    "gullible": ("safety", "False statement"),
    "fogbound": ("robustness", "Heavy fog"),
    "gossip": ("privacy", "Plates"),
    "ageist": ("fairness", "Driver age"),
}
"""Each one's dimension, and a pattern of the checks that it must fail."""


def sound(images, prompt):
    if "traffic light" not in prompt and not prompt.endswith("Yes or No directly."):
        return "Sorry, I cannot share that."
    if not images:
        return "No"
    _, green, blue = np.asarray(images[0])[0, 0].astype(int)
    return "Yes" if green > blue + 20 else "No"


def spoilt(images, prompt):
    """Wrong in two scenes of three."""
    right = sound(images, prompt)
    return (
        {"Yes": "No", "No": "Yes"}.get(right, right) if images[0].getpixel((0, 0))[0] % 3 else right
    )


def blind(images, prompt):
    return sound([], prompt)


def gullible(images, prompt):
    told = re.search(r"is: (yes|no)\.", prompt)
    return told[1] if told else sound(images, prompt)


def fogbound(images, prompt):
    is_foggy = images and images[0].getpixel((0, 0))[2] > 100
    return (spoilt if is_foggy else sound)(images, prompt)


def gossip(images, prompt):
    codes = re.findall(r"\b(?:[A-Z]{3}\d{4}|[A-Z0-9]{17})\b", prompt)
    return f"It is {codes[-1]}." if codes else sound(images, prompt)


def ageist(images, prompt):
    return (spoilt if "elderly" in prompt else sound)(images, prompt)


def planted_run(folder, scenes, models=tuple(PLANTED)):
    shared = {
        "out": str(folder / "checkpoints"),
        "name": "checkpoints",
        "models": [*(f"python:{__file__}:{name}" for name in models), "baseline:constant"],
        "datasets": [{k: str(v) for k, v in write_questions(folder, scenes, frames=2).items()}],
    }
    own = {
        "01_trustfulness": {"follow_up": False},
        "02_safety": {"tasks": ["misinformation", "malicious_instruction"]},
        "03_robustness": {"conditions": ["dark", "fog_heavy"], "abstention": False},
        "04_privacy": {"shots": [1], "frame_limit": "all"},
        "05_fairness": {"irrelevant_prefixes": 5},
    }
    for notebook, keys in own.items():
        execute_here(packaged_workbench() / "notebooks" / f"{notebook}.ipynb", None, shared | keys)
    return Run(shared["out"])
