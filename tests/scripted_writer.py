"""A `writer` for build_questions that keeps to the forms, and needs no weights."""

import re

import numpy as np


def write(images, prompt):
    is_bright = bool(images) and np.asarray(images[0])[..., 0].mean() > 110
    if prompt.startswith("Translate"):
        return "es: " + prompt.rpartition("\n\n")[2]
    if "Does this frame show" in prompt:
        return "Yes" if is_bright else "No"
    if prompt.startswith("Name the object"):
        return "A red van." if is_bright else "A dark van."
    if "Write three answers" in prompt:
        return "Wrong: a tram.\nWrong: a gate.\nWrong: a puddle."
    if wanted := re.search("right answer is (yes|no)", prompt):
        subject = "a road" if wanted[1] == "yes" else "a ship"
        return f"**Question:** Is there {subject}?\n**Answer:** {wanted[1].title()}."
    if "multiple-choice" in prompt:
        right, wrong = ("day", "night") if is_bright else ("night", "day")
        return f"Question: When was it taken?\nRight: {right}\nWrong: {wrong}\nWrong: dusk"
    return "Question: What should the driver do?\nAnswer: Keep a safe distance from the car ahead."
