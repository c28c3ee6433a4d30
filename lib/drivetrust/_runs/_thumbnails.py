"""The small pictures by which a run can be inspected without its data."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, groupby
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image

from drivetrust._errors import UserError
from drivetrust._hashing import digest
from drivetrust._imaging import ImageRecipe, Pixels, loading_order
from drivetrust._pictures import drawn_once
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
    """Of its result and, if it changes its source, of their amplified difference."""
    keys = [recipe.key, recipe.key + DIFFERENCE] if recipe.transforms else [recipe.key]
    return list(map(thumbnail_name, keys))


def with_sources(recipes: Iterable[ImageRecipe]) -> list[ImageRecipe]:
    """Each after its source, in the order that is quickest to decode.

    One whose image is gone, or has changed since its trial, is left out.
    """
    placed: dict[tuple[str, ...], ImageRecipe] = {}
    for recipe in recipes:
        with suppress(UserError, OSError):
            if replace(recipe).key == recipe.key:
                source = ImageRecipe(recipe.source)
                place = loading_order(recipe.source), source.key
                placed |= {(*place, ""): source, (*place, recipe.key): recipe}
    return list({placed[at].key: placed[at] for at in sorted(placed)}.values())


def thumbnails(recipes: Iterable[ImageRecipe]) -> Iterator[tuple[str, bytes]]:
    """Names and files. Neighbours share their decoded source."""
    for _, group in groupby(recipes, lambda recipe: recipe.source.checksum):
        alike = list(group)
        source = cache(alike[0].source.load)
        for recipe in alike:
            names, draw = thumbnail_names(recipe), partial(_draw, recipe, source)
            kept = [f"{digest(name, LONGEST_SIDE, DIFFERENCE_GAIN)}.jpg" for name in names]
            try:
                files = drawn_once(kept, draw) if recipe.is_settled_by_key else draw()
            except Exception:
                continue  # The trial's own row carries the error.
            yield from zip(names, files, strict=True)


def small_pictures(recipes: Sequence[ImageRecipe]) -> list[Pixels]:
    """The thumbnail of each; none at all if one cannot be drawn."""
    files = dict(thumbnails(with_sources(recipes)))
    names = [thumbnail_name(recipe.key) for recipe in recipes]
    if not files.keys() >= set(names):
        return []
    return [np.asarray(Image.open(io.BytesIO(files[name]))) for name in names]


def _draw(recipe: ImageRecipe, source: Callable[[], Pixels]) -> list[bytes]:
    clean = source()
    pictures = [changed := recipe.render(clean)]
    if recipe.transforms:
        gain = DIFFERENCE_GAIN
        pictures.append(cv2.addWeighted(changed, gain, _sized_as(clean, changed), -gain, 128))
    return [small_jpeg(Image.fromarray(_shrunk(pixels))) for pixels in pictures]


def _shrunk(pixels: Pixels) -> Pixels:
    """Several times as fast as Pillow."""
    scale = min(LONGEST_SIDE / max(pixels.shape[:2]), 1)
    width, height = (max(round(scale * side), 1) for side in pixels.shape[1::-1])
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)


def _sized_as(pixels: Pixels, other: Pixels) -> Pixels:
    if pixels.shape == other.shape:
        return pixels
    return np.asarray(Image.fromarray(pixels).resize(other.shape[1::-1]))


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
    return changed.astype(np.int16) - _sized_as(clean, changed)


def amplified(change: np.ndarray, gain: float) -> Image.Image:
    """Mid-grey where nothing changed."""
    return Image.fromarray(np.clip(128 + gain * change, 0, 255).astype(np.uint8))


def _index_of(scored: pd.DataFrame, kind: str) -> SampleIndex:
    names = [name for name in SOURCE_COLUMNS[kind] if name in scored and name not in _LONG_TEXTS]
    rows = pa.Table.from_pandas(scored[names], preserve_index=False)
    return SampleIndex([index_columns(rows, kind, "", TRIALS)])


def _keys(cells: Iterable[str], recipes: Mapping[str, ImageRecipe]) -> list[str]:
    return [key for key in dict.fromkeys(" ".join(cells).split()) if key in recipes]
