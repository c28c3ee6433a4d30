"""Each notebook's findings, figures and tables, as its entry in the manifest lists them."""

import base64
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from drivetrust.runs._run import Run
from drivetrust.views._display import readable, screen_width
from drivetrust.views._tables import by_measure, footnotes, restricted
from drivetrust.views.report._masking import Mask

_MOST_ROWS = 60
_TITLES = {
    "start_here": "A first look",
    "perturbation": "Planners under perturbation",
    "monitors": "Runtime monitors",
    "radar": "AutoTrust's overview",
    "dose_response": "Dose and response",
    "aic": "Which curve fits",
    "roc": "The flip as an alarm",
    "audit": "Audit of the papers",
}


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]]
    notes: list[str]


@dataclass
class Picture:
    title: str
    width: int
    encoded: str


@dataclass
class Section:
    name: str
    title: str
    is_measured: bool
    """It ran a model or read data, where the others redraw results and the papers' numbers."""
    findings: list[str] = field(default_factory=list)
    figures: list[Picture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def title_of(notebook: str) -> str:
    return _TITLES.get(notebook, notebook.replace("_", " ").capitalize())


def section(run: Run, notebook: str, mask: Mask | None) -> Section:
    entry = run.manifest["notebooks"][notebook]
    made = Section(notebook, title_of(notebook), bool(entry["stages"] or entry["data"]))
    for part in entry["contents"]:
        if part["kind"] == "finding":
            made.findings.append(part["text"])
        elif part["kind"] == "table":
            made.tables.append(_summary(run, part, mask))
        elif part["kind"] == "figure":
            png = (run.folder / "figures" / Path(f"{part['name']}.png").name).read_bytes()
            title = part["title"] or part["name"]
            made.figures.append(Picture(title, screen_width(png), base64.b64encode(png).decode()))
    return made


def _summary(run: Run, part: dict[str, Any], mask: Mask | None) -> Table:
    frame, notes = run.table(part["name"]), []
    if measures := part.get("measures"):
        frame = restricted(frame, part.get("only"))
        notes += footnotes(frame, measures)
        frame = by_measure(frame, measures)
    if len(frame) > _MOST_ROWS:
        notes.append(f"The first {_MOST_ROWS} of {len(frame):,} rows.")
    shown: pd.DataFrame = frame.head(_MOST_ROWS)
    shown = readable(mask.table(shown) if mask else shown, part["percent"])
    notes.append(f"In full: tables/{part['name']}.csv")
    return Table(part["title"], list(map(str, shown.columns)), shown.to_numpy().tolist(), notes)
