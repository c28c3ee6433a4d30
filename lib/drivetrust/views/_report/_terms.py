"""The trade's words, for a reader who has seen neither paper."""

import re

# Each term, with the pattern that finds it in a report and its meaning.
_TERMS = {
    "Scene": (
        "scene",
        "One drive or video. Its frames are related, so intervals count scenes, and there is "
        "none under five.",
    ),
    "Clean": ("clean", "As recorded, without any corruption, attack or change of wording."),
    "Control": (
        "control",
        "The same test with the supposed cause left out. An effect counts only beyond it.",
    ),
    "Points": ("points", "The difference of two percentages."),
    "Constant": ("constant answer", "A baseline that gives the same answer, whatever it is shown."),
    "ADE": ("ADE", "The mean distance between the planned path and the one that was driven."),
    "L2": (
        "L2",
        "How far a corruption moves the planned path: the root of the summed squared distances "
        "of all its waypoints. It grows with their number, and is not a distance on the road.",
    ),
    "Flip": ("flip", "The planner's explanation is not the one that it gave on the clean frames."),
    "AUROC": ("AUROC", "How well an alarm tells events from the rest: 0.5 is chance, 1 perfect."),
    "PGD/BIM/C&W": (
        "PGD|BIM|C&W",
        "Attacks that use a model's gradients to change each pixel by at most so many of its 255 "
        "levels.",
    ),
    "DAD": ("DAD", "The accuracy of the best group less that of the worst."),
    "Exact/reconstructed": (
        "reconstructed",
        "Measured as AutoTrust or “Lost in Fog” defines it, or with choices of ours where the "
        "paper is silent. Numbers of tables and figures are the paper's.",
    ),
}


def terms_in(text: str) -> dict[str, str]:
    return {
        term: meaning
        for term, (pattern, meaning) in _TERMS.items()
        if re.search(rf"\b(?:{pattern})", text)
    }
