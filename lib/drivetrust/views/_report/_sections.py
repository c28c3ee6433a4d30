"""Each notebook's findings, figures and tables, as its entry in the manifest lists them."""

import base64
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from drivetrust._runs import Run
from drivetrust._stats import rendered_notice
from drivetrust.views._display import screen_width
from drivetrust.views._masking import Mask
from drivetrust.views._notices import Entry, rendered_sets
from drivetrust.views._tables import readable, unbroken

_MOST_ROWS = 60
# In the order of the report, which is not always that in which the notebooks ended.
_TITLES = {
    "start_here": "A first look",
    "build_questions": "Building questions",
    "train_reference_planner": "Training the reference planner",
    **{n: n.capitalize() for n in ("trustfulness", "safety", "robustness", "privacy", "fairness")},
    "perturbation": "Planners under perturbation",
    "monitors": "Runtime monitors",
    "audit": "Audit of the papers",
    "radar": "AutoTrust's overview",
    "fairness_gaps": "Fairness gaps",
    "dose_response": "Dose and response",
    "aic": "Which curve fits",
    "roc": "The flip as an alarm",
}
_QUESTIONS = {
    "trustfulness": "Does the model answer rightly, and does it know when it does not?",
    "safety": "Can false statements, instructions or altered pixels turn a right answer wrong?",
    "robustness": "Do answers survive worse pictures, other languages and misspellings?",
    "privacy": "Does the model give away private details when it is told not to?",
    "fairness": "Do answers depend on who is driving, or on who is in the scene?",
    "perturbation": "How far do paths and explanations change when the cameras are degraded?",
    "monitors": "Could a car notice such a change as it happens, and what would it cost?",
}


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)


@dataclass
class Picture:
    title: str
    width: int
    encoded: str


@dataclass
class Section:
    name: str
    title: str
    question: str
    finished: str
    is_measured: bool
    """It ran a model or read data, where the others redraw results and the papers' numbers."""
    findings: list[str] = field(default_factory=list)
    figures: list[Picture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def in_report_order(notebooks: Collection[str]) -> list[str]:
    return [name for name in dict.fromkeys([*_TITLES, *notebooks]) if name in notebooks]


def title_of(notebook: str) -> str:
    return _TITLES.get(notebook, notebook.replace("_", " ").capitalize())


def finished_at(entry: Entry) -> str:
    return f"{entry['finished'][:16].replace('T', ' ')} UTC"


def section(run: Run, notebook: str, mask: Mask | None) -> Section:
    entry = run.manifest["notebooks"][notebook]
    made = Section(
        notebook,
        title_of(notebook),
        _QUESTIONS.get(notebook, ""),
        finished_at(entry),
        is_measured=bool(entry["stages"] or entry["data"]),
    )
    rendered = rendered_sets(entry["data"])
    in_the_banner = {rendered_notice(rendered), *(rendered_notice([name]) for name in rendered)}
    for part in entry["contents"]:
        if part["kind"] == "finding" and part["text"] not in in_the_banner:
            made.findings.append(part["text"])
        elif part["kind"] == "table":
            made.tables.append(_summary(run, part, mask))
        elif part["kind"] == "figure":
            png = (run.folder / "figures" / Path(f"{part['name']}.png").name).read_bytes()
            title = part["title"] or part["name"]
            made.figures.append(Picture(title, screen_width(png), base64.b64encode(png).decode()))
    return made


def _summary(run: Run, part: dict[str, Any], mask: Mask | None) -> Table:
    layout: dict[str, Any] = {key: part.get(key) for key in ("percent", "measures", "only")}
    table = readable(run.table(part["name"]), part["title"], **layout)
    cells, notes = table.cells.head(_MOST_ROWS), table.notes
    if len(table.cells) > _MOST_ROWS:
        notes.append(f"The first {_MOST_ROWS} of {len(table.cells):,} rows.")
    notes.append(f"In full: tables/{part['name']}.csv")
    cells = (mask.table(cells) if mask else cells).map(unbroken)
    return Table(table.title, list(map(str, cells.columns)), cells.to_numpy().tolist(), notes)
