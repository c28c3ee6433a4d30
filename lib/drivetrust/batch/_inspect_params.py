from pathlib import Path

from drivetrust._schema import UserPath
from drivetrust.batch._params import Params
from drivetrust.runs._manifest import MANIFEST


class InspectParams(Params):
    run: UserPath | None = None

    @property
    def run_folder(self) -> Path:
        """`run`, or the run that the notebook is part of, or else the latest run beside it."""
        assert self.out is not None
        is_named = {"name", "out"} & self.model_fields_set == {"name", "out"}
        if self.run or is_named or (self.out / MANIFEST).is_file():
            return self.run or self.out
        manifests = self.out.parent.glob(f"*/{MANIFEST}")
        return max(
            manifests, key=lambda path: path.stat().st_mtime, default=self.out / MANIFEST
        ).parent

    def problems(self) -> list[str]:
        # The notebook's own run may not have started yet.
        is_missing = self.run and self.run != self.out and not (self.run / MANIFEST).is_file()
        return [f"{self.run} has no {MANIFEST}; give `run` a run folder."] if is_missing else []
