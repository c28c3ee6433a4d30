"""The small pictures by which a run can be inspected without its data."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image

from drivetrust._imaging import ImageRecipe, Pixels
from drivetrust._runs._columns import SOURCE_COLUMNS, TRIALS, index_columns
from drivetrust._runs._index import SampleIndex

LONGEST_SIDE = 640
DIFFERENCE = ".difference"
"""Ends the key of the picture that shows what a recipe changed."""
DIFFERENCE_GAIN = 8

_LONG_TEXTS = ("question", "prompt", "reply", "answer", "explanation")
# More than the report shows, since it passes over baselines and what it has shown already.
_LEADING_FAILURES = 24
MOST_ROWS_SEARCHED = 500_000
"""Enough to find bad failures in, where an index of millions would not fit in memory."""


def worst_recipes(
    scored: pd.DataFrame, kind: str, recipes: Mapping[str, ImageRecipe], most: int
) -> list[ImageRecipe]:
    """Up to `most` pictures of questions or plans, worst first, and their clean partners."""
    if "image_keys" not in scored or not most:
        return []
    every = _keys(scored["image_keys"].dropna().unique(), recipes)
    if len(every) <= most:
        return [recipes[key] for key in every]
    if (step := -(-len(scored) // MOST_ROWS_SEARCHED)) > 1:
        # Whole items, so that a row keeps its clean partner.
        scored = scored[scored["item"].isin(scored["item"].unique()[::step])]
    samples = _index_of(scored, kind)
    ranked = samples.select({})
    shown = scored["image_keys"].fillna("").to_numpy(object)
    worst: dict[str, None] = {}
    partners = []
    for index in chain(samples.worst(ranked, _LEADING_FAILURES), ranked):
        if len(worst) >= most:
            break
        worst |= dict.fromkeys(_keys([shown[index]], recipes))
        if (clean := samples.clean_index(index)) is not None:
            partners.append(shown[clean])
    return [recipes[key] for key in _keys([*list(worst)[:most], *partners], recipes)]


def thumbnail_names(recipe: ImageRecipe) -> list[str]:
    """Of the files that `thumbnails` makes."""
    changed = [recipe.key, recipe.key + DIFFERENCE] if recipe.transforms else []
    return [thumbnail_name(key) for key in (ImageRecipe(recipe.source).key, *changed)]


def thumbnails(recipe: ImageRecipe) -> Iterator[Image.Image]:
    """The source and, if the recipe changes it, the result and their amplified difference."""
    clean = ImageRecipe(recipe.source).render()
    yield Image.fromarray(clean)
    if recipe.transforms:
        changed = recipe.render(clean)
        yield Image.fromarray(changed)
        yield amplified(change_between(clean, changed), DIFFERENCE_GAIN)


def thumbnail_name(key: str) -> str:
    return f"thumbnails/{key}.jpg"


def stored_thumbnail(folder: Path, key: str) -> Image.Image | None:
    """None if the run kept none."""
    if not re.fullmatch(r"\w+", key.removesuffix(DIFFERENCE)):
        return None
    try:
        with Image.open(folder / thumbnail_name(key)) as image:
            return image.convert("RGB")
    except OSError:
        return None


def small_jpeg(image: Image.Image, longest_side: int = LONGEST_SIDE) -> bytes:
    small, encoded = image.copy(), io.BytesIO()
    small.thumbnail((longest_side, longest_side))
    small.save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


def change_between(clean: Pixels, changed: Pixels) -> np.ndarray:
    if clean.shape != changed.shape:
        clean = np.asarray(Image.fromarray(clean).resize(changed.shape[1::-1]))
    return changed.astype(np.int16) - clean


def amplified(change: np.ndarray, gain: float) -> Image.Image:
    """Mid-grey where nothing changed."""
    return Image.fromarray(np.clip(128 + gain * change, 0, 255).astype(np.uint8))


def _index_of(scored: pd.DataFrame, kind: str) -> SampleIndex:
    names = [name for name in SOURCE_COLUMNS[kind] if name in scored and name not in _LONG_TEXTS]
    rows = pa.Table.from_pandas(scored[names], preserve_index=False)
    return SampleIndex([index_columns(rows, kind, "", TRIALS)])


def _keys(cells: Iterable[str], recipes: Mapping[str, ImageRecipe]) -> list[str]:
    return [key for key in dict.fromkeys(" ".join(cells).split()) if key in recipes]
