"""The parameters of the figure notebooks."""

from pathlib import Path

from drivetrust._runs import MANIFEST, read_manifest
from drivetrust._schema import UserPath
from drivetrust._study._params._base import Params


class FigureParams(Params):
    runs: list[UserPath] | None = None
    published: bool = True

    @property
    def run_folders(self) -> list[Path]:
        """`runs`, or else the run that the notebook is part of, if that has results."""
        if self.runs is not None:
            return self.runs
        return [self.out] if self.out and read_manifest(self.out)["notebooks"] else []

    def input_problems(self) -> list[str]:
        return [
            f"{folder} has no {MANIFEST}; give `runs` the folders that runs wrote."
            for folder in self.runs or ()
            # The notebook's own run may not have started yet.
            if folder != self.out and not (folder / MANIFEST).is_file()
        ]


class FairnessGapsParams(FigureParams):
    ego_attributes: list[str] = ["driver_gender"]


FIGURES: dict[str, type[Params]] = {
    "radar": FigureParams,
    "fairness_gaps": FairnessGapsParams,
    "dose_response": FigureParams,
    "aic": FigureParams,
    "roc": FigureParams,
    "audit": Params,
}
