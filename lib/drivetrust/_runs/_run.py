"""A finished run, and its tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from drivetrust._errors import UserError, describe_error
from drivetrust._runs._manifest import MANIFEST, read_manifest
from drivetrust._schema import suggestion


class Run:
    """A run folder, which opens without the cache or the data.

    `folder` is its path, and `manifest` what its `manifest.json` holds.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.manifest = read_manifest(self.folder)
        if not self.manifest["notebooks"]:
            raise UserError(f"{self.folder} has no {MANIFEST}; name the folder that a run wrote.")

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def tables(self) -> list[str]:
        """The names of its tables, each as `NOTEBOOK_NAME`."""
        files = (file for entry in self.manifest["notebooks"].values() for file in entry["files"])
        return [
            file.rpartition("/")[2].removesuffix(".parquet")
            for file in files
            if file.endswith(".parquet")
        ]

    def table(self, name: str) -> pd.DataFrame:
        """One of `tables`, whole, with the columns that its notebook gave it."""
        return StoredTable(self, name).read().to_pandas()

    def scorecard(self) -> pd.DataFrame:
        """Every verdict of the run: a row for each `model`, `dimension` and `check`.

        - `dimension`: the notebook's name. `check`: what was tested, in words.
        - `verdict`: `weak`, `holds` or `undecided`. `finding`: what happened, as a sentence.
        - `estimate`, `low`, `high`: the difference from the control, as in the notebook's table of
          verdicts, and its 95% interval. They and `margin` are in the `unit`, `share` or `m`.
        - `n`, `scenes`, `failed`: what it rests on, and the trials that gave no result.
        - `more_scenes`: about how many would decide an undecided check.
        - `dataset`, `condition`: their own names, or blank where a check spans several.
        """
        from drivetrust._runs._scorecard import SCORECARD, run_checks

        return run_checks(self)[SCORECARD]


def notebook_titles(run: Run) -> dict[str, str]:
    """By notebook, in reading order. A title that several share is followed by the name."""
    entries = run.manifest["notebooks"]
    titles = [entry["title"] for entry in entries.values()]
    return {
        name: entry["title"] + (f" ({name})" if titles.count(entry["title"]) > 1 else "")
        for name, entry in sorted(entries.items(), key=lambda pair: pair[1]["position"])
    }


def baseline_names(run: Run) -> list[str]:
    """The models that give one answer, whatever they are shown."""
    models = run.manifest["models"].items()
    return [name for name, model in models if "constant" in (model["identity"] or {})]


def asked_with(entry: Mapping[str, Any], key: str) -> set[object]:
    """The values of one of `PROMPT_KEYS` that a notebook's models got: their own, or else its."""
    study = entry["params"]
    own = (model.get(key) for model in study.get("models", ()))
    return set(filter(None, (study.get(key) if value is None else value for value in own)))


class StoredTable:
    """One of a run's tables, read in parts. It keeps no file open, so a rerun can replace it.

    Beyond `most` rows, it stands for evenly spaced parts of the table that hold about that many.
    """

    def __init__(self, run: Run, name: str, most: int | None = None) -> None:
        if name not in run.tables:
            raise UserError(f"{run.folder} has no table {name!r}; {suggestion(name, run.tables)}")
        self.name = name
        self.path = run.folder / "tables" / f"{name}.parquet"
        try:
            self._version = self._current_version()
            with self._open() as file:
                self.schema, self.stored_rows = file.schema_arrow, file.metadata.num_rows
                step = max(1, -(-self.stored_rows // most)) if most else 1
                self._groups = range(0, file.num_row_groups, step)
        except (OSError, pa.ArrowException) as error:
            raise self._unreadable(error) from None

    def read(self, columns: list[str] | None = None) -> pa.Table:
        """All columns, or those of `columns` that it has."""
        present = columns and [name for name in columns if name in self.schema.names]
        try:
            with self._open() as file:
                return file.read_row_groups(self._groups, present)
        except (OSError, pa.ArrowException) as error:
            raise self._unreadable(error) from None

    def row(self, number: int) -> dict[str, object]:
        try:
            with self._open() as file:
                for group in self._groups:
                    if number < (size := file.metadata.row_group(group).num_rows):
                        break
                    number -= size
                return file.read_row_group(group).slice(number, 1).to_pylist()[0]
        except (OSError, pa.ArrowException) as error:
            raise self._unreadable(error) from None

    def _open(self) -> pq.ParquetFile:
        if self._current_version() != self._version:
            raise UserError(f"{self.path} has been replaced by a rerun; open the run again.")
        return pq.ParquetFile(self.path)

    def _current_version(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_mtime_ns, status.st_size

    def _unreadable(self, error: Exception) -> UserError:
        return UserError(
            f"{self.path} cannot be read ({describe_error(error)}); copy the whole run folder, "
            "or run its notebook again."
        )


def run_warnings(run: Run) -> list[str]:
    """What may make the results wrong, such as poses that do not fit their video. Worst first."""
    parts = (part for entry in run.manifest["notebooks"].values() for part in entry["contents"])
    warnings = sorted((p for p in parts if p["kind"] == "warning"), key=lambda p: p["minor"])
    return list(dict.fromkeys(part["text"] for part in warnings))
