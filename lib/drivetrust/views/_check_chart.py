"""One dimension's checks as a table of small charts, which is text and so fits any page."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from drivetrust._plain_names import capitalised
from drivetrust._stats import number
from drivetrust.views._scorecard import Cell, Grid, grid, subject_names


@dataclass(frozen=True)
class Marks:
    """Places along a chart, in percent of its width."""

    value: float
    control: float
    interval: tuple[float, float] | None
    baselines: list[float]


class CheckChart:
    """A row for each check, and a column for each model and measure.

    `baselines` are the baselines' checks of the same dimension.
    """

    def __init__(self, checks: pd.DataFrame, baselines: pd.DataFrame) -> None:
        self._baselines = baselines
        self._ranges = {name: _range(own) for name, own in checks.groupby("measure")}
        is_planner = checks["is_planner"].all()
        subject = subject_names(checks) if is_planner else checks["model"]
        measure = checks["measure"].map(capitalised)
        self.is_shared = subject.nunique() > 1
        self.title = measure.iloc[0] if self.is_shared and measure.nunique() == 1 else ""
        columns = subject if self.title else subject + ": " + measure if self.is_shared else measure
        self.grid: Grid = grid("", checks, checks["name" if is_planner else "check"], columns)
        self._ends = {
            column: [_tick(end, unit) for end in self._ranges[name]]
            for column, name, unit in zip(columns, checks["measure"], checks["unit"], strict=True)
        }

    def ends(self, column: str) -> list[str]:
        """The labels of a column's axis."""
        return self._ends[column]

    def marks(self, cell: Cell) -> Marks | None:
        check = cell.row
        if pd.isna(check["estimate"]):
            return None
        least, most = self._ranges[check["measure"]]

        def place(value: float) -> float:
            return round(float(np.clip(100 * (value - least) / (most - least), 0, 100)), 1)

        control, others = check["control"], self._baselines
        others = others[others["check"] == check["check"]].dropna(subset="estimate")
        bounds = place(control + check["low"]), place(control + check["high"])
        return Marks(
            place(control + check["estimate"]),
            place(control),
            bounds if pd.notna(check["low"]) else None,
            list(map(place, others["control"] + others["estimate"])),
        )


def _range(checks: pd.DataFrame) -> tuple[float, float]:
    values = checks[["estimate", "low", "high"]].add(checks["control"], axis=0).astype(float)
    if (checks["unit"] == "share").all():
        # A difference whose control is not known can lie below zero.
        return (0 if checks["is_worded"].all() or not (values < 0).any(axis=None) else -1), 1
    known = np.r_[0, checks["control"], values.to_numpy().ravel()]
    known = known[np.isfinite(known)]
    return (known.min(), known.max()) if known.any() else (0, 1)


def _tick(value: float, unit: str) -> str:
    if unit == "share":
        return f"{value:.0%}"
    return f"{number(round(value, 1) if abs(value) > 1 else float(f'{value:.1g}'))} {unit}"
