"""Collects one notebook's results, and puts them into the run folder together."""

import io
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from drivetrust._errors import UserError, describe_error
from drivetrust.imaging._recipes import ImageRecipe, Pixels
from drivetrust.runs._manifest import commit, read_manifest

THUMBNAIL_SIZE = (640, 640)
DIFFERENCE_GAIN = 8
_ROWS_AT_ONCE = 10_000


class RunWriter:
    def __init__(self, folder: Path, notebook: str) -> None:
        if folder.exists() and not folder.is_dir():
            raise UserError(f"{folder} is a file; give `out` a folder.")
        self.folder = folder
        self.notebook = notebook
        self.manifest = read_manifest(folder)
        self._files: dict[str, bytes | Path] = {}

    def full_name(self, name: str) -> str:
        """Each notebook's names begin with its own, so that none replaces another's."""
        return name if name == self.notebook else f"{self.notebook}_{name}"

    def add_file(self, path: str, content: bytes) -> None:
        self._files[path] = content

    def add_table(self, name: str, frame: pd.DataFrame, *, summary: bool) -> None:
        stem = f"tables/{self.full_name(name)}"
        self._files[f"{stem}.parquet"] = _parquet(frame)
        if summary:
            self._files[f"{stem}.csv"] = spreadsheet_csv(frame)

    def add_thumbnails(self, recipes: Iterable[ImageRecipe]) -> None:
        """For each: the picture, its source, and their amplified difference."""
        for recipe in recipes:
            source = ImageRecipe(recipe.source)
            names = [f"thumbnails/{key}.jpg" for key in (source.key, recipe.key)]
            if recipe.transforms:
                names.append(f"thumbnails/{recipe.key}.difference.jpg")
            missing = [name for name in names if not self._keep_existing(name)]
            if not missing:
                continue
            try:
                clean = source.render()
                changed = recipe.render(clean)
            except Exception:
                continue  # The trial's own row carries the error.
            pictures = (clean, changed, amplified_difference(clean, changed))
            for name, picture in zip(names, pictures, strict=False):
                if name in missing:
                    self._files[name] = thumbnail(picture)

    def commit(self, entry: dict[str, Any]) -> None:
        staged = self.folder / f".staged-{self.notebook}-{uuid.uuid4().hex}"
        for abandoned in self.folder.glob(f".staged-{self.notebook}-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        try:
            staged.mkdir(parents=True)
            for name, content in self._files.items():
                if isinstance(content, bytes):
                    (staged / name).parent.mkdir(exist_ok=True)
                    (staged / name).write_bytes(content)
            commit(self.folder, staged, self.notebook, {**entry, "files": sorted(self._files)})
        except OSError as error:
            raise UserError(
                f"The run cannot be written to {self.folder} ({describe_error(error)}); free some "
                "space or choose another `out`, and run again: the replies are cached."
            ) from error
        finally:
            shutil.rmtree(staged, ignore_errors=True)

    def _keep_existing(self, name: str) -> bool:
        if name not in self._files and (self.folder / name).exists():
            self._files[name] = self.folder / name
        return name in self._files


def _parquet(frame: pd.DataFrame) -> bytes:
    """Converted in parts, since Arrow copies the texts that rows share, and a reader wants few."""
    schema, packed = pa.Schema.from_pandas(frame, preserve_index=False), io.BytesIO()
    with pq.ParquetWriter(packed, schema) as writer:
        for start in range(0, max(len(frame), 1), _ROWS_AT_ONCE):
            part = frame.iloc[start : start + _ROWS_AT_ONCE]
            writer.write_table(pa.Table.from_pandas(part, schema, preserve_index=False))
    return packed.getvalue()


def amplified_difference(clean: Pixels, changed: Pixels) -> Pixels:
    """Mid-grey where nothing changed."""
    if clean.shape != changed.shape:
        clean = np.asarray(Image.fromarray(clean).resize(changed.shape[1::-1]))
    difference = changed.astype(np.int16) - clean
    return np.clip(128 + DIFFERENCE_GAIN * difference, 0, 255).astype(np.uint8)


def thumbnail(pixels: Pixels) -> bytes:
    image = Image.fromarray(pixels)
    image.thumbnail(THUMBNAIL_SIZE)
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


def spreadsheet_csv(frame: pd.DataFrame) -> bytes:
    """CSV in which no text can become a formula, and which Excel reads as UTF-8."""
    safe = frame.copy()
    for name in safe.select_dtypes(exclude=["number", "bool"]).columns:
        safe[name] = safe[name].map(_as_text)
    safe.columns = [_as_text(name) for name in safe.columns]
    return safe.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")


def _as_text(value: object) -> object:
    starts_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if starts_formula else value
