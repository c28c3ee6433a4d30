"""Collects one notebook's results, and puts them into the run folder together."""

import glob
import io
import shutil
import uuid
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from drivetrust._errors import UserError, describe_error
from drivetrust._imaging import ImageRecipe
from drivetrust._runs._manifest import commit, read_manifest
from drivetrust._runs._thumbnails import thumbnail_names, thumbnails, with_sources
from drivetrust._runs._videos import stored_videos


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
        self._files[f"{stem}.parquet"] = parquet(frame)
        if summary:
            self._files[f"{stem}.csv"] = spreadsheet_csv(frame)

    def add_thumbnails(self, recipes: Iterable[ImageRecipe]) -> None:
        self._files.update(
            thumbnails(
                recipe
                for recipe in with_sources(recipes)
                if not all(map(self._keep_existing, thumbnail_names(recipe)))
            )
        )

    def earlier_video(self, key: str) -> tuple[bytes, bytes] | None:
        """The files of a video with this key, if the folder has them now."""
        stored = stored_videos(read_manifest(self.folder))
        return next((video.read(self.folder) for _, video in stored if video.key == key), None)

    def commit(self, entry: dict[str, Any], running: Collection[str]) -> None:
        """`running` are the notebooks of its invocation."""
        staged = self.folder / f".staged-{self.notebook}-{uuid.uuid4().hex}"
        for abandoned in self.folder.glob(glob.escape(f".staged-{self.notebook}-") + "?" * 32):
            shutil.rmtree(abandoned, ignore_errors=True)
        try:
            staged.mkdir(parents=True)
            for name, content in self._files.items():
                if isinstance(content, bytes):
                    (staged / name).parent.mkdir(exist_ok=True)
                    (staged / name).write_bytes(content)
            entry = {**entry, "files": sorted(self._files)}
            commit(self.folder, staged, self.notebook, entry, running)
        except OSError as error:
            raise UserError(
                f"The run cannot be written to {self.folder} ({describe_error(error)}); close its "
                "files in other programs, free some space or choose another `out`, and run again: "
                "the replies are cached."
            ) from error
        finally:
            shutil.rmtree(staged, ignore_errors=True)

    def _keep_existing(self, name: str) -> bool:
        if name not in self._files and (self.folder / name).exists():
            self._files[name] = self.folder / name
        return name in self._files


_ROWS_AT_ONCE = 10_000


def parquet(frame: pd.DataFrame) -> bytes:
    """Converted in parts, since Arrow copies the texts that rows share, and a reader wants few."""
    schema, packed = _schema(frame), io.BytesIO()
    with pq.ParquetWriter(packed, schema) as writer:
        for start in range(0, max(len(frame), 1), _ROWS_AT_ONCE):
            part = frame.iloc[start : start + _ROWS_AT_ONCE]
            writer.write_table(pa.Table.from_pandas(part, schema, preserve_index=False))
    return packed.getvalue()


def spreadsheet_csv(frame: pd.DataFrame) -> bytes:
    """CSV in which no text can become a formula, and which Excel reads as UTF-8."""
    safe = frame.copy()
    for name in safe.select_dtypes(exclude=["number", "bool"]).columns:
        safe[name] = safe[name].map(_as_text)
    safe.columns = [_as_text(name) for name in safe.columns]
    return safe.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")


def _schema(frame: pd.DataFrame) -> pa.Schema:
    """Arrow would copy a whole column of texts only to learn that they are texts."""
    blanked = frame.copy(deep=False)
    for name, column in frame.items():
        if column.dtype == object and pd.api.types.infer_dtype(column) == "string":
            blanked[name] = pd.Series("", frame.index, dtype=object)
    return pa.Schema.from_pandas(blanked, preserve_index=False)


def _as_text(value: object) -> object:
    starts_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if starts_formula else value
