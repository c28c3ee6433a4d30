"""The scorecard laid out for reading: models by dimensions, and planners by conditions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from drivetrust._runs import Run, baseline_names, notebook_titles, run_checks
from drivetrust._stats import HOLDS, MINIMUM_SCENES, UNDECIDED, WEAK, Estimate

SIGNS = {WEAK: "✗", HOLDS: "✓", UNDECIDED: "?"}
FOOTNOTE = "*"
_ORDER = {WEAK: 0, UNDECIDED: 1, HOLDS: 2}


@dataclass(frozen=True)
class Cell:
    """The verdict on one or more checks: weak if any is, and holding only if all do."""

    verdict: str
    check: str
    """The name of the check that decides it, unless its row or column is called so."""
    tally: str
    share: str
    """On how many of its checks the verdict rests, such as `on 2 of 6 checks`, or blank."""
    caveats: list[str]
    """Why it may hold for a poor reason."""
    where: dict[str, str]
    """The filters that lead to that check's samples."""
    row: Estimate
    """That check's row of `run_checks`."""

    @property
    def label(self) -> str:
        return f"{SIGNS[self.verdict]} {self.verdict}{FOOTNOTE * bool(self.caveats)}"

    @property
    def look(self) -> str:
        """Its class in a style sheet. What may hold for a poor reason gets no colour."""
        return "doubtful" if self.caveats else self.verdict


@dataclass(frozen=True)
class Grid:
    corner: str
    columns: list[str]
    rows: list[tuple[str, list[Cell | None]]]

    def in_parts(self, most: int) -> Iterator["Grid"]:
        """Even parts of at most so many columns."""
        count = -(-len(self.columns) // most)
        width = -(-len(self.columns) // count)
        for start in range(0, len(self.columns), width):
            part = slice(start, start + width)
            rows = [(name, cells[part]) for name, cells in self.rows if any(cells[part])]
            yield Grid(self.corner, self.columns[part], rows)


def grids(run: Run) -> list[Grid]:
    return grids_of(subjects(run, run_checks(run)), notebook_titles(run))


def subjects(run: Run, checks: pd.DataFrame) -> pd.DataFrame:
    """Without the baselines' checks, unless there are no others of their kind."""
    is_baseline = checks["model"].isin(baseline_names(run))
    return checks[~is_baseline] if (~is_baseline & ~checks["is_planner"]).any() else checks


def grids_of(checks: pd.DataFrame, titles: dict[str, str]) -> list[Grid]:
    answerers, planners = checks[~checks["is_planner"]], checks[checks["is_planner"]]
    made = []
    if len(answerers):
        columns = answerers["dimension"].map(titles)
        order = [title for title in titles.values() if title in set(columns)]
        made.append(grid("Model", answerers, answerers["model"], columns, order, named=True))
    # Drives get a grid of their own, or a count of deviations would hide the crashes.
    for is_driven, own in planners.groupby("is_driven"):
        suffix = ", driving" * bool(is_driven and len(own) < len(planners))
        made.append(grid("Planner", own, subject_names(planners)[own.index] + suffix, own["name"]))
    return made


def footnotes(made: list[Grid]) -> str:
    cells = (cell for each in made for _, row in each.rows for cell in row if cell)
    caveats = dict.fromkeys(caveat for cell in cells for caveat in cell.caveats)
    return " ".join([FOOTNOTE, *caveats]) if caveats else ""


def subject_names(checks: pd.DataFrame) -> pd.Series:
    """Each check's model, with its data set if that model was tried on several."""
    on_several = checks.groupby("model")["dataset"].transform("nunique") > 1
    is_named = on_several & (checks["dataset"] != "")
    return checks["model"].mask(is_named, checks["model"] + " on " + checks["dataset"])


def grid(
    corner: str,
    checks: pd.DataFrame,
    rows: pd.Series,
    columns: pd.Series,
    order: list[str] | None = None,
    *,
    named: bool = False,
) -> Grid:
    """A cell for the checks of each row and column. If `named`, it names the one that decides."""
    cells = {key: _cell(own, named) for key, own in checks.groupby([rows, columns], sort=False)}
    order = order or list(columns.unique())
    lines = [(row, [cells.get((row, column)) for column in order]) for row in rows.unique()]
    return Grid(corner, order, lines)


def worst_first(checks: pd.DataFrame) -> pd.DataFrame:
    """By verdict, then by harm. Mere examples come last, and shares before metres."""
    is_further = checks["is_driven"]
    if is_further.any():
        # Of the same drives the first check is told, or lost progress would hide the crashes.
        is_repeat = checks.sort_index().duplicated(["table", "model", "dataset", "name", "verdict"])
        is_further = is_further & is_repeat[checks.index]
    keys = [
        [_ORDER[verdict] for verdict in checks["verdict"]],
        checks["scenes"] < MINIMUM_SCENES,
        is_further,
        checks["unit"] != "share",
        -checks["harm"].astype(float),
    ]
    return checks.iloc[np.lexsort(keys[::-1])]


def where(check: Estimate) -> dict[str, str]:
    names = ("model", "dimension", "dataset", "condition", "group", "value")
    return {name: check[name] for name in names if check.get(name)}


def _cell(checks: pd.DataFrame, named: bool) -> Cell:
    [first] = worst_first(checks).head(1).to_dict("records")
    count = (checks["verdict"] == first["verdict"]).sum()
    # A bare "weak" would look milder than "weak on 2 of 6 checks".
    is_counted = count < len(checks) or (first["verdict"] == WEAK and count > 1)
    share = f"on {count} of {len(checks)} checks" if named and is_counted else ""
    # Where all checks hold, naming one would suggest that only it does.
    is_named = named and not (first["verdict"] == HOLDS and count > 1)
    check, tally = first["check"] if is_named else "", first["tally"]
    caveats = checks.loc[checks["caveat"] != "", "caveat"] if first["verdict"] == HOLDS else []
    # One drive is a whole recording, and more than an example.
    if ((checks["n"] == 1) & ~checks["is_driven"]).all():
        check, tally = "", "only one example tried"
    return Cell(first["verdict"], check, tally, share, list(caveats), where(first), first)
