from pathlib import Path

import pandas as pd

from drivetrust._errors import UserError
from drivetrust._schema import suggestion
from drivetrust.runs._manifest import MANIFEST, read_manifest


class Run:
    """A run folder, which needs neither the cache nor the data."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.manifest = read_manifest(self.folder)
        if not self.manifest["notebooks"]:
            raise UserError(f"{self.folder} has no {MANIFEST}; name the folder that a run wrote.")

    @property
    def tables(self) -> list[str]:
        files = (Path(f) for entry in self.manifest["notebooks"].values() for f in entry["files"])
        return [file.stem for file in files if file.suffix == ".parquet"]

    def table(self, name: str) -> pd.DataFrame:
        if name not in self.tables:
            raise UserError(f"{self.folder} has no table {name!r}; {suggestion(name, self.tables)}")
        return pd.read_parquet(self.folder / "tables" / f"{name}.parquet")
