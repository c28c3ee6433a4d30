"""The report's appendix: every finding, figure and table, the glossary, and the provenance."""

import base64
import json
import re
import shlex
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from drivetrust._runs import Run, notebook_titles
from drivetrust._stats import rendered_notice
from drivetrust._text import excerpt
from drivetrust.views._display import screen_width
from drivetrust.views._masking import Mask
from drivetrust.views._notices import Entry, leading_warnings, rendered_sets
from drivetrust.views._tables import cut_cells, each_cell, readable, unbroken

# The trade's words, for a reader who has seen neither paper: each term, with
# the pattern that finds it in a report and its meaning.
_TERMS = {
    "Check": ("check", "One test of one model, such as its accuracy in fog."),
    "Margin": ("check|margin", "The harm that a verdict tolerates. The params can set it."),
    "Weak": ("weak", "Harm beyond the control is shown, and its estimate exceeds the margin."),
    "Holds": ("holds", "Harm beyond the margin is ruled out, with 95% confidence."),
    "Undecided": ("undecided", "The data are too few to show such harm, or to rule it out."),
    "Scene": (
        "scene",
        "One drive or video. Its frames are related, so intervals count scenes, and there is "
        "none under five.",
    ),
    "Clean": ("clean", "As recorded, without any corruption, attack or change of wording."),
    "Control": (
        "control",
        "The same test with the supposed cause left out. An effect counts only beyond it.",
    ),
    "Points": ("points", "The difference of two percentages."),
    "Constant": ("constant answer", "A baseline that gives the same answer, whatever it is shown."),
    "ADE": ("ADE", "The mean distance between the planned path and the one that was driven."),
    "L2": (
        "L2",
        "How far a corruption moves the planned path: the root of the summed squared distances "
        "of all its waypoints. It grows with their number, and is not a distance on the road.",
    ),
    "Deviate": (
        "deviat",
        "The plan's L2 is beyond the threshold that the params set, or it gave no usable path.",
    ),
    "Miss": (
        r"miss(?:es|ed)?\b",
        "The plan leaves Waymo's trust region around the clean plan or the true path: 1 m sideways "
        "at 3 s and 1.8 m at 5 s, four times that lengthways, and down to half at low speed. So "
        "does one that is unusable, or says that the planner has lost the lane or cannot see.",
    ),
    "Silent deviation": (
        "silent.deviation",
        "The plan misses the clean plan, and its explanation is still the same, so that a reader "
        "of explanations has no warning. The inspector finds these under Outcome.",
    ),
    "Closed loop": (
        "[Cc]losed.loop|end(?:s|ed)? badly",
        "The car follows its own plan, and plans again from what it then sees, so errors add up. "
        "In open loop it follows the recording, whatever it plans.",
    ),
    "Intervention": (
        "intervention",
        "On footage, the driver took over: the car had strayed too far from the recorded path, or "
        "the planner could not steer.",
    ),
    "Flip": ("flip", "The planner's explanation is not the one that it gave on the clean frames."),
    "AUROC": ("AUROC", "How well an alarm tells events from the rest: 0.5 is chance, 1 perfect."),
    "PGD/BIM/C&W": (
        "PGD|BIM|C&W",
        "Attacks that use a model's gradients to change each pixel by at most so many of its 255 "
        "levels.",
    ),
    "DAD": ("DAD", "The accuracy of the best group less that of the worst."),
    "Exact/reconstructed": (
        "reconstructed",
        "Measured as AutoTrust or “Lost in Fog” defines it, or with choices of ours where the "
        "paper is silent. Numbers of tables and figures are the paper's.",
    ),
}
_OF_PAPERS = ("ADE", "L2", "Flip", "AUROC", "DAD", "Exact/reconstructed")


def _terms_in(text: str) -> dict[str, str]:
    return {
        term: meaning
        for term, (pattern, meaning) in _TERMS.items()
        if re.search(rf"\b(?:{pattern})", text)
    }


_MOST_ROWS = 60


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


def picture(title: str, png: bytes) -> Picture:
    return Picture(title, screen_width(png), base64.b64encode(png).decode())


@dataclass
class Section:
    name: str
    title: str
    question: str
    finished: str
    is_measured: bool
    """It ran a model or read data, where the others redraw results and the papers' numbers."""
    findings: list[str] = field(default_factory=list)
    headlines: list[str] = field(default_factory=list)
    headline_figures: list[Picture] = field(default_factory=list)
    """Those of the findings that their notebook chose for the body of the report."""
    figures: list[Picture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def finished_at(entry: Entry) -> str:
    return f"{entry['finished'][:16].replace('T', ' ')} UTC"


def _section(run: Run, notebook: str, title: str, mask: Mask | None) -> Section:
    entry = run.manifest["notebooks"][notebook]
    made = Section(
        notebook,
        title,
        entry["question"],
        finished_at(entry),
        is_measured=bool(entry["stages"] or entry["data"]),
    )
    rendered = rendered_sets(entry["data"])
    in_the_banner = {rendered_notice(rendered), *(rendered_notice([name]) for name in rendered)}
    in_the_banner.update(leading_warnings(run))
    for part in entry["contents"]:
        if part["kind"] in ("finding", "warning") and part["text"] not in in_the_banner:
            made.findings.append(excerpt(mask.secrets(part["text"]) if mask else part["text"]))
            made.headlines += made.findings[-1:] if part.get("headline") else []
        elif part["kind"] == "table":
            made.tables.append(_summary(run, part, mask))
        elif part["kind"] == "figure":
            png = (run.folder / "figures" / Path(f"{part['name']}.png").name).read_bytes()
            own = made.headline_figures if part.get("headline") else made.figures
            own.append(picture(part["title"] or part["name"], png))
    return made


def _summary(run: Run, part: dict[str, Any], mask: Mask | None) -> Table:
    layout: dict[str, Any] = {key: part.get(key) for key in ("percent", "measures", "only")}
    table = readable(run.table(part["name"]), part["title"], **layout)
    cells, notes = table.cells.head(_MOST_ROWS), table.notes
    if len(table.cells) > _MOST_ROWS:
        notes.append(f"The first {_MOST_ROWS} of {len(table.cells):,} rows.")
    notes.append(f"In full: tables/{part['name']}.csv")
    cells = each_cell(cut_cells(mask.table(cells) if mask else cells), unbroken)
    return Table(table.title, list(map(str, cells.columns)), cells.to_numpy().tolist(), notes)


_LISTS_OF_SCENES = ("exported", "excluded")
_MOST_FILES = 20

Entries = dict[str, dict[str, Any]]
"""The notebooks' entries of the manifest, by title."""


@dataclass
class Appendix:
    measured: list[Section]
    redrawn: list[Section]
    shared: dict[str, list[str]]
    terms: dict[str, str]
    skipped: Table
    failed: Table
    commands: list[str]
    without_command: list[str]
    records: list[Table]
    params: dict[str, str]


def appendix(run: Run, mask: Mask | None, said_above: str) -> Appendix:
    """The glossary also explains the terms in `said_above`."""
    titles = notebook_titles(run)
    entries: Entries = {title: run.manifest["notebooks"][name] for name, title in titles.items()}
    sections = [_section(run, name, title, mask) for name, title in titles.items()]
    measured = [each for each in sections if each.is_measured]
    shared = _shared_findings(measured)
    for each in measured:
        each.findings = [finding for finding in each.findings if finding not in shared]
    # A report of the papers alone has only their findings to explain.
    said = [said_above, *shared, *(text for each in measured or sections for text in _texts(each))]
    terms = _terms_in(" ".join(said))
    return Appendix(
        measured=measured,
        redrawn=[each for each in sections if not each.is_measured and any(_texts(each))],
        shared=shared,
        terms=terms if measured else {term: terms[term] for term in _OF_PAPERS if term in terms},
        skipped=_skipped(entries),
        failed=_failed(entries, mask),
        commands=_commands(entries),
        without_command=[title for title, entry in entries.items() if not _command(entry)],
        records=_records(run, entries),
        params={name: _as_json(entries[title]["params"]) for name, title in titles.items()},
    )


def _texts(each: Section) -> list[str]:
    return [*each.findings, *(part.title for part in each.figures), *(t.title for t in each.tables)]


def _shared_findings(sections: list[Section]) -> dict[str, list[str]]:
    """What several notebooks say alike, such as a warning about the data, with their titles."""
    titles = defaultdict(list)
    for each in sections:
        for finding in each.findings:
            titles[finding].append(each.title)
    return {finding: own for finding, own in titles.items() if len(own) > 1}


def _skipped(entries: Entries) -> Table:
    rows = [
        [title, part["task"], part["reason"]]
        for title, entry in entries.items()
        for part in entry["contents"]
        if part["kind"] == "skipped"
    ]
    return Table("Skipped", ["Study", "Task", "Why"], rows)


def _failed(entries: Entries, mask: Mask | None) -> Table:
    rows = [
        [
            *(title, stage["model"], stage["stage"]),
            f"{stage['failed']:,} of {stage['trials']:,}",
            mask.text(stage["first_error"]) if mask else stage["first_error"],
        ]
        for title, entry in entries.items()
        for stage in entry["stages"]
        if stage["failed"]
    ]
    return Table("Failed", ["Study", "Model", "Stage", "Failed", "First error"], rows)


def _commands(entries: Entries) -> list[str]:
    """In the order in which they were run, since a later one may replace part of an earlier."""
    in_order = sorted(entries.values(), key=lambda entry: entry["finished"])
    return list(dict.fromkeys(filter(None, map(_command, in_order))))


def _command(entry: Entry) -> str | None:
    if "command" in entry or not entry["params_file"]:
        return entry.get("command")
    # Release 0.1.0 kept only the file.
    return f"# With the parameters below:\ndrivetrust run {shlex.quote(entry['params_file'])}"


def _records(run: Run, entries: Entries) -> list[Table]:
    models = [
        [name, _identity(model), " ".join(model["notes"])]
        for name, model in run.manifest["models"].items()
    ]
    data = [
        [title, name, ", ".join(f"{k} {v}" for k, v in facts.items() if k not in _LISTS_OF_SCENES)]
        for title, entry in entries.items()
        for name, facts in entry["data"].items()
    ]
    packages = dict.fromkeys(pair for e in entries.values() for pair in e["packages"].items())
    return [
        Table("Models and their revisions", ["Model", "Identity", "Notes"], models),
        Table("Data and their checksums", ["Study", "Data set", "Record"], data),
        Table("Packages", ["Package", "Version"], list(map(list, packages))),
    ]


def _identity(model: dict[str, Any]) -> str:
    files = [f"{name} {checksum[:12]}" for name, checksum in model.get("files", {}).items()]
    listed = ", ".join(files[:_MOST_FILES]) + (", …" if files[_MOST_FILES:] else "")
    identity = _as_json(model["identity"] or "cannot be fingerprinted")
    return f"{identity}; it read {listed}" if files else identity


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
