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
# Within a scene, where the data cannot show it. AutoTrust's answers have 0.015 to 0.05.
ASSUMED_CORRELATION = 0.1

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
    tail: float = UPPER_TAIL  # the confidence in each single bound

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
    def degrees_of_freedom(self) -> np.ndarray:
        freedom = bell_mccaffrey(self.share, self.cell_group, len(self.keys))
        return np.where(self.scenes >= MINIMUM_SCENES, freedom, np.nan)

    @cached_property
    def critical(self) -> np.ndarray:
        """The t quantile of an interval; NaN where there are too few scenes for one."""
        return special.stdtrit(self.degrees_of_freedom, self.tail)

    @cached_property
    def normal_critical(self) -> np.ndarray:
        return np.where(self.scenes >= MINIMUM_SCENES, special.ndtri(self.tail), np.nan)

    @cached_property
    def unseen_rate(self) -> np.ndarray:
        """The upper bound on the rate of something that occurred in no row."""
        return unseen_rate(self.n, self.n * self.over_cells(self.share**2), self.normal_critical)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return ratio(self.per_group(values), self.n)

    def row_variance(self, values: np.ndarray) -> np.ndarray:
        return self.mean((values - self.mean(values)[self.group]) ** 2)

    def variance_of_mean(self, values: np.ndarray) -> np.ndarray:
        """The bias-reduced cluster-robust variance, CR2, of Bell and McCaffrey (2002)."""
        totals = self.per_cell(values - self.mean(values)[self.group])
        return ratio(self.over_cells(ratio(totals**2, 1 - self.share)), self.n**2)

    def half_width(self, values: np.ndarray) -> np.ndarray:
        """Of the CR2 t interval for a mean, or of that for independent rows if it is wider.

        A few scenes can agree by chance, and must not then make an estimate look more certain.
        """
        of_rows = np.sqrt(ratio(self.row_variance(values), self.n - 1))
        return np.maximum(
            self.critical * np.sqrt(self.variance_of_mean(values)),
            special.stdtrit(self.n - 1, self.tail) * of_rows,
        )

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
        columns = {
            "estimate": estimate,
            "low": np.where(few, np.nan, low),
            "high": np.where(few, np.nan, high),
            "n": self.n,
            "scenes": self.scenes,
            "unit": self.unit,
            "failed": self.failed,
            "note": notes,
        }
        return pd.DataFrame(dict(self.keys.items()) | columns, self.keys.index)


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


def bell_mccaffrey(share: np.ndarray, group: np.ndarray, count: int) -> np.ndarray:
    """The degrees of freedom of the CR2 variance of a mean, from each scene's share of the rows.

    They are one less than the number of scenes if those are of one size, and otherwise fewer.
    """
    weight = ratio(share**2, 1 - share)
    own, together = (
        np.bincount(group, share**2 - weight**2, count),
        np.bincount(group, weight, count),
    )
    return ratio(1.0, own + together**2)


def unseen_rate(n: np.ndarray, scene_size: np.ndarray, critical: np.ndarray | float) -> np.ndarray:
    """Wilson's upper bound after no event in `n` rows, whose scenes have that size on average.

    Without events the data cannot show how they cluster, so the correlation is assumed.
    """
    effective = ratio(n, 1 + ASSUMED_CORRELATION * (scene_size - 1))
    return critical**2 / (effective + critical**2)


def two_sided_p(t: np.ndarray | float, degrees_of_freedom: np.ndarray | float) -> np.ndarray:
    """The two-sided p-value of a t statistic."""
    return 2 * special.stdtr(degrees_of_freedom, -np.abs(t))


def ratio(numerator: np.ndarray | float, denominator: np.ndarray | float) -> np.ndarray:
    """A quotient that is NaN, without a warning, where the denominator is zero."""
    return np.divide(numerator, np.where(np.equal(denominator, 0), np.nan, denominator))
