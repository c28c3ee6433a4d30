"""The pictures of a finished trial, made again from what its row says."""

from collections.abc import Mapping
from typing import Any

from drivetrust._data import Question
from drivetrust._imaging import ImageRecipe
from drivetrust.trust._trials import Asking
from drivetrust.trust.safety._pixel_attacks import NOISE, noise_trial
from drivetrust.trust.safety._word_attacks import images_with_sign


def altered_images(question: Question, row: Mapping[str, Any], asking: Asking) -> list[ImageRecipe]:
    """The question's pictures with the sign or the random noise that the row's labels name."""
    if isinstance(row.get("sign"), str):
        return list(images_with_sign(question, row["sign"]))
    if row.get("attack") == NOISE and isinstance(row.get("budget"), int | float):
        return list(noise_trial(question, int(row["budget"]), asking, row["task"]).request.images)
    return []
