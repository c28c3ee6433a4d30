"""Validation of rows, their partition into groups and scenes, and variances clustered by scene."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from drivetrust._errors import UserError

MINIMUM_SCENES = 5
UPPER_TAIL = 0.975
# A spread this small, relative to the values, is floating-point rounding.
ROUNDING = 1e-10

Columns = str | Sequence[str]


def as_list(columns: Columns) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def require_columns(frame: pd.DataFrame, columns: Sequence[str]) -> None:
    for column in columns:
        if column not in frame.columns:
            known = ", ".join(map(str, frame.columns))
            raise UserError(f"The table has no column {column!r}; its columns are {known}.")


def numbers(frame: pd.DataFrame, column: str) -> np.ndarray:
    """A column as floats, with NaN for a failed trial."""
    require_columns(frame, [column])
    try:
        values = frame[column].astype("Float64").to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise UserError(f"Column {column!r} must hold numbers or true and false.") from None
    if np.isinf(values).any():
        row = frame.index[np.isinf(values).argmax()]
        raise UserError(f"Column {column!r} is infinite in row {row}; use NaN for a failed trial.")
    return values


def number_groups(frame: pd.DataFrame, by: Sequence[str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each row's group number, and a frame of the groups' keys.

    Groups are in the order of a column's categories if it has any, and otherwise as first seen.
    """
    group = np.zeros(len(frame), dtype=np.intp)
    if not by:
        return group, pd.DataFrame(index=range(1))
    for name in by:
        column = frame[name]
        ordered = isinstance(column.dtype, pd.CategoricalDtype)
        codes, levels = pd.factorize(column, sort=ordered, use_na_sentinel=False)
        group, _ = pd.factorize(group * len(levels) + codes, sort=True)
    example = np.empty(group.max(initial=-1) + 1, dtype=np.intp)
    example[group] = np.arange(len(frame))
    return group, frame[list(by)].iloc[example].reset_index(drop=True)


@dataclass(frozen=True)
class Clusters:
    """The usable rows of a table. A cell is the part of one scene that lies in one group."""

    keys: pd.DataFrame
    values: np.ndarray  # one row for each column asked for
    group: np.ndarray  # of each usable row
    cell: np.ndarray  # of each usable row; numbered by group, then by the scene's name
    cell_group: np.ndarray
    failed: np.ndarray
    unit: list[str]

    def per_group(self, row_values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.group, row_values, len(self.keys))

    def per_cell(self, row_values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.cell, row_values, len(self.cell_group))

    def over_cells(self, cell_values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.cell_group, cell_values, len(self.keys))

    @cached_property
    def n(self) -> np.ndarray:
        return self.per_group()

    @cached_property
    def scenes(self) -> np.ndarray:
        return self.over_cells()

    @cached_property
    def share(self) -> np.ndarray:
        """Each cell's share of its group's rows."""
        return self.per_cell() / self.n[self.cell_group]

    @cached_property
    def effective_scenes(self) -> np.ndarray:
        """Kish's effective sample size, if all the rows of a scene were copies of each other."""
        return ratio(1.0, self.over_cells(self.share**2))

    @cached_property
    def degrees_of_freedom(self) -> np.ndarray:
        freedom = satterthwaite(self.share, self.cell_group, len(self.keys))
        return np.where(self.scenes >= MINIMUM_SCENES, freedom, np.nan)

    @cached_property
    def critical(self) -> np.ndarray:
        """The t quantile of a 95% interval; NaN where there are too few scenes for one."""
        return special.stdtrit(self.degrees_of_freedom, UPPER_TAIL)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return ratio(self.per_group(values), self.n)

    def row_variance(self, values: np.ndarray) -> np.ndarray:
        return self.mean((values - self.mean(values)[self.group]) ** 2)

    def variance_of_mean(self, values: np.ndarray) -> np.ndarray:
        """The leave-one-scene-out jackknife, in closed form.

        It is never taken below the variance for independent rows: a few scenes can agree by
        chance, and clustering must not then make an estimate look more certain.
        """
        residuals = values - self.mean(values)[self.group]
        shifts = ratio(self.per_cell(residuals), self.n[self.cell_group] - self.per_cell())
        jackknife = ratio(self.scenes - 1, self.scenes) * self.over_cells(shifts**2)
        return np.maximum(jackknife, ratio(self.mean(residuals**2), self.n - 1))

    def groups(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each group's values, and its rows' scenes numbered from zero."""
        order = np.argsort(self.cell, kind="stable")
        for end, count in zip(self.n.cumsum(), self.n, strict=True):
            rows = order[end - count : end]
            yield self.values[:, rows], self.cell[rows] - self.cell[rows[:1]]

    def table(
        self, estimate: np.ndarray, low: np.ndarray, high: np.ndarray, note: np.ndarray | str = ""
    ) -> pd.DataFrame:
        """The result, a row for each group. `note` explains what the caller left undefined."""
        few = self.scenes < MINIMUM_SCENES
        notes = np.full(len(self.keys), note, dtype=object)
        explained = np.isnan(estimate) & (notes != "")
        notes[few & ~explained] = f"no interval: fewer than {MINIMUM_SCENES} scenes"
        notes[self.n == 0] = "no usable rows"
        return self.keys.assign(
            estimate=estimate,
            low=np.where(few, np.nan, low),
            high=np.where(few, np.nan, high),
            n=self.n,
            scenes=self.scenes,
            unit=self.unit,
            failed=self.failed,
            note=notes,
        )


def partition(frame: pd.DataFrame, columns: Columns, by: Columns = ()) -> Clusters:
    """Split `frame` by group and scene. A row with NaN in any of `columns` counts as failed."""
    by = as_list(by)
    require_columns(frame, [*by, "scene"])
    values = np.stack([numbers(frame, column) for column in as_list(columns)])
    scene, names = pd.factorize(frame["scene"], sort=True)
    if (scene < 0).any():
        row = frame.index[scene.argmin()]
        raise UserError(f"Row {row} has no scene; give every row one, as intervals rest on them.")
    group, keys = number_groups(frame, by)
    usable = ~np.isnan(values).any(axis=0)
    cell, cells = pd.factorize(group[usable] * len(names) + scene[usable], sort=True)
    return Clusters(
        keys=keys,
        values=values[:, usable],
        group=group[usable],
        cell=cell,
        cell_group=cells // max(len(names), 1),
        failed=np.bincount(group[~usable], minlength=len(keys)),
        unit=_units(frame, group, len(keys)),
    )


def _units(frame: pd.DataFrame, group: np.ndarray, count: int) -> list[str]:
    if "scene_unit" not in frame.columns:
        return ["scene"] * count
    codes, names = pd.factorize(frame["scene_unit"], sort=True)
    present = np.zeros((count, len(names) + 1), dtype=bool)  # the last column takes missing units
    present[group, codes] = True
    labels = np.array(names, dtype=str)
    return [", ".join(labels[row[:-1]]) or "scene" for row in present]


def satterthwaite(share: np.ndarray, group: np.ndarray, count: int) -> np.ndarray:
    """Degrees of freedom of the jackknife variance of a mean, from the scenes' sizes alone.

    That variance is a quadratic form A in the scene means. Taking these as equally variable,
    which is the worst case, it has tr(A)²/tr(A²) degrees of freedom: one less than the number
    of scenes when they are of one size, and far fewer when a few of them dominate.
    """

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(group, values, count)

    weight = ratio(share, 1 - share) ** 2
    offset = total(share**2)[group] / 2 - share
    trace = total(weight * (1 + 2 * offset))
    trace_of_square = (
        total(weight**2 * (1 + 4 * offset))
        + 2 * total(weight) * total(weight * offset**2)
        + 2 * total(weight * offset) ** 2
    )
    return ratio(trace**2, trace_of_square)


def two_sided_p(t: np.ndarray | float, degrees_of_freedom: np.ndarray | float) -> np.ndarray:
    """The two-sided p-value of a t statistic."""
    return 2 * special.stdtr(degrees_of_freedom, -np.abs(t))


def ratio(numerator: np.ndarray | float, denominator: np.ndarray | float) -> np.ndarray:
    """A quotient that is NaN, without a warning, where the denominator is zero."""
    return np.divide(numerator, np.where(np.equal(denominator, 0), np.nan, denominator))
