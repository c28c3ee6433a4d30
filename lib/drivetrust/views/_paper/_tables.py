"""A frame, or one of a run's summaries, as text to put into a paper."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from drivetrust._errors import UserError
from drivetrust._runs import Run, notebook_titles, run_checks
from drivetrust._schema import suggestion
from drivetrust._stats import MINIMUM_SCENES, Estimate, in_cell
from drivetrust._text import excerpt, printable
from drivetrust.views._headlines import masked, tolerance
from drivetrust.views._masking import Mask
from drivetrust.views._names import one_line
from drivetrust.views._notices import Entry, notices
from drivetrust.views._paper._latex import latex
from drivetrust.views._paper._markdown import markdown
from drivetrust.views._scorecard import subjects
from drivetrust.views._tables import Readable, cut_cells, readable, unbroken

SCORECARD = "scorecard"
_LONGEST_HEADING, _LONGEST_TITLE = 120, 400


def latex_table(
    frame: pd.DataFrame,
    title: str,
    *,
    percent: bool = False,
    measures: Sequence[str] | None = None,
    only: Mapping[str, Sequence[str]] | None = None,
) -> str:
    """A table as LaTeX floats that need the packages array, booktabs and graphicx.

    It takes the arguments of `study.table`, and has the cells and notes that this shows. A table
    that is too wide or too long for a page is continued in further floats. Nothing is masked.
    """
    return latex(_tidied(readable(frame, title, percent=percent, measures=measures, only=only)))


def markdown_table(
    frame: pd.DataFrame,
    title: str,
    *,
    percent: bool = False,
    measures: Sequence[str] | None = None,
    only: Mapping[str, Sequence[str]] | None = None,
) -> str:
    """`latex_table`, as Markdown of GitHub's flavour. No text in it becomes markup."""
    return markdown(_tidied(readable(frame, title, percent=percent, measures=measures, only=only)))


def summary_titles(run: Run) -> dict[str, str]:
    """By the name that `summary_text` takes, in reading order."""
    scorecard = {SCORECARD: "Every verdict of the run"} if len(run_checks(run)) else {}
    return scorecard | {name: part["title"] for name, (_, part) in _summaries(run).items()}


def summary_text(
    run: Run, name: str, form: Literal["markdown", "latex"], *, unmasked: bool = False
) -> str:
    """One of a run's summaries, masked as in the report, with the notices on its data."""
    summaries = _summaries(run)
    if name not in summaries and name != SCORECARD:
        remedy = suggestion(name, [*summaries, SCORECARD], otherwise="leave it out for a list.")
        if name in run.tables:
            remedy = f"that table is kept as data only, which `Run.table({name!r})` reads."
        raise UserError(f"{run.folder} has no summary {name!r}; {remedy}")
    mask = None if unmasked else Mask(run)
    table = _summary(run, *summaries[name], mask) if name in summaries else _scorecard(run, mask)
    return latex(_tidied(table), name) if form == "latex" else markdown(_tidied(table))


def _summaries(run: Run) -> dict[str, tuple[Entry, dict[str, Any]]]:
    entries = (run.manifest["notebooks"][notebook] for notebook in notebook_titles(run))
    parts = ((entry, part) for entry in entries for part in entry["contents"])
    return {part["name"]: (entry, part) for entry, part in parts if part["kind"] == "table"}


def _summary(run: Run, entry: Entry, part: dict[str, Any], mask: Mask | None) -> Readable:
    layout: dict[str, Any] = {key: part.get(key) for key in ("percent", "measures", "only")}
    table = readable(run.table(part["name"]), part["title"], **layout)
    cells = mask.table(table.cells) if mask else table.cells
    return Readable(table.title, cells, [*table.notes, *notices([entry])])


def _scorecard(run: Run, mask: Mask | None) -> Readable:
    checks = subjects(run, masked(run_checks(run), mask))
    if checks.empty:
        raise UserError(f"{run.folder} has no scorecard, since none of its studies has a verdict.")
    # Not stars, which a paper's reader takes for significance.
    caveats = filter(None, checks["caveat"].unique())
    marks = {caveat: f"(note {number})" for number, caveat in enumerate(caveats, 1)}
    rows = checks.to_dict("records")
    cells = pd.DataFrame(
        {
            "model": checks["model"],
            "dimension": checks["dimension"].map(notebook_titles(run)),
            "check": list(map(_check_and_measure, rows)),
            "verdict": [f"{row['verdict']} {marks.get(row['caveat'], '')}" for row in rows],
            "difference": list(map(_difference, rows)),
            **{name: checks[name].map("{:.0f}".format) for name in ("n", "scenes", "failed")},
        }
    )
    notes = [
        "The difference is that from the check's control. Brackets hold 95% intervals, clustered "
        f"by scene; there is none under {MINIMUM_SCENES} scenes.",
        f"Weak: harm is shown, and is over {tolerance(checks)}. Holds: such harm is ruled out. "
        "Undecided: neither.",
        *(f"{mark.strip('()').capitalize()}: {caveat}" for caveat, mark in marks.items()),
        *notices([run.manifest["notebooks"][name] for name in checks["dimension"].unique()]),
    ]
    shown = cells if checks["failed"].any() else cells.drop(columns="failed")
    return Readable("Scorecard", shown, notes)


def _check_and_measure(check: Estimate) -> str:
    name, measure = check["check"], check["measure"]
    return name if measure in name else f"{name}: {measure}"


def _difference(check: Estimate) -> str:
    if check["unit"] == "share":
        return in_cell(check, points=True)
    value, space, bounds = in_cell(check).partition(" ")
    return value if pd.isna(check["estimate"]) else f"{value} {check['unit']}{space}{bounds}"


def _tidied(table: Readable) -> Readable:
    """Each text as one line of moderate length, without characters that cannot be printed."""
    cells = cut_cells(table.cells).map(lambda text: unbroken(_line(text)))
    [title] = _lines([table.title], _LONGEST_TITLE)
    headings = _lines((str(name).replace("_", " ") for name in cells), _LONGEST_HEADING)
    return Readable(title, cells.set_axis(headings, axis=1), _lines(table.notes, _LONGEST_TITLE))


def _lines(texts: Iterable[object], most: int) -> list[str]:
    return [excerpt(_line(text), most) for text in texts]


def _line(text: object) -> str:
    # Joiners are not printable either, but Persian and Hindi are spelt with them.
    letters = (c if c in "\u200c\u200d" else printable(c) for c in one_line(text))
    return one_line("".join(letters))
