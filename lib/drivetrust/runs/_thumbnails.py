"""The small pictures by which a run can be inspected without its data."""

from collections.abc import Iterator, Mapping
from itertools import islice

import pandas as pd

from drivetrust.imaging._recipes import ImageRecipe


def worst_recipes(
    scored: pd.DataFrame, recipes: Mapping[str, ImageRecipe], most: int
) -> Iterator[ImageRecipe]:
    """The pictures of a table of questions or plans, in the inspector's order: worst first."""
    if "image_keys" not in scored:
        return
    if "l2" in scored:
        scored = scored.sort_values("l2", ascending=False, kind="stable")
    elif "outcome" in scored:
        scored = scored.sort_values("outcome", key=lambda o: o == "correct", kind="stable")
    keys = dict.fromkeys(" ".join(scored["image_keys"].dropna().unique()).split())
    yield from islice((recipes[key] for key in keys if key in recipes), most)
