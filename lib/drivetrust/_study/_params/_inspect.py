from pathlib import Path

from drivetrust._runs import MANIFEST
from drivetrust._schema import UserPath
from drivetrust._study._params._base import Params


class InspectParams(Params):
    run: UserPath | None = None

    @property
    def run_folder(self) -> Path:
        """`run`, or the run that the notebook is part of; with nothing named, the latest run."""
        assert self.out is not None
        is_unnamed = "name" not in self.model_fields_set and self.out.match(f"outputs/{self.name}")
        manifests = list(self.out.parent.glob(f"*/{MANIFEST}")) if is_unnamed else []
        latest = max(manifests, key=lambda path: path.stat().st_mtime, default=None)
        return self.run or (latest.parent if latest else self.out)

    def input_problems(self) -> list[str]:
        # The notebook's own run may not have started yet.
        is_missing = self.run and self.run != self.out and not (self.run / MANIFEST).is_file()
        return [f"{self.run} has no {MANIFEST}; give `run` a run folder."] if is_missing else []
