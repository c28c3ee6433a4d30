"""Scored rows as cards in a notebook."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from PIL import Image

from drivetrust._imaging import Pixels
from drivetrust.views._cards import card
from drivetrust.views._display import show, show_text
from drivetrust.views._pages import render


def show_samples(samples: Iterable[tuple[Mapping[Any, Any], Sequence[Pixels]]]) -> None:
    """Each row of questions, with the pictures that its model was shown. Nothing is masked."""
    made = None
    for row, pixels in samples:
        pictures = {str(number): Image.fromarray(each) for number, each in enumerate(pixels)}
        given = {name: value for name, value in row.items() if pd.notna(value) is True}
        if (row.get("kind"), row["outcome"]) == ("open", "unparsed") and row["reply"].strip():
            given["outcome"] = "unscored"  # There was nothing to parse.
        # Without `images`, the card looks for no clean picture to set beside these.
        own = {"image_keys": " ".join(pictures), "images": None, "is_clip": False}
        made = card({"dimension": row["dataset"], "task": "", **given, **own}, None, pictures.get)
        if row.get("image_keys") and not pictures:
            made.note = "The picture cannot be read."
        show(render("card", card=made), str(made))
    if made is None:
        show_text("There is none.")
