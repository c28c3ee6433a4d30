"""The report: findings, worst failures, evidence, gaps, and how to repeat the run."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from drivetrust._paths import write_atomically
from drivetrust._runs import MOST_ROWS_SEARCHED, STUDIES_OF_CHANGE, Run, Samples
from drivetrust.views._cards import worst_cards
from drivetrust.views._masking import Mask
from drivetrust.views._notices import notices
from drivetrust.views._pages import render
from drivetrust.views._report._sections import (
    Section,
    Table,
    finished_at,
    in_report_order,
    section,
    title_of,
)
from drivetrust.views._report._terms import terms_in

REPORT = "report.html"
_FAILURES_OF_A_DIMENSION = 3

Entries = dict[str, dict[str, Any]]


def write_report(run: Run, *, unmasked: bool = False) -> Path:
    """Write `report.html` into the run folder. Disclosures are masked unless `unmasked`."""
    entries: Entries = run.manifest["notebooks"]
    mask = None if unmasked else Mask(run)
    failures = worst_cards(Samples(run, MOST_ROWS_SEARCHED), _FAILURES_OF_A_DIMENSION, mask)
    sections = [section(run, notebook, mask) for notebook in in_report_order(entries)]
    measured = [each for each in sections if each.is_measured]
    page = render(
        "report",
        name=run.manifest.get("name", run.folder.name),
        finished=max(map(finished_at, entries.values())),
        is_one_invocation=len({entry["invocation"] for entry in entries.values()}) == 1,
        models=list(run.manifest["models"]),
        datasets=list(dict.fromkeys(name for entry in entries.values() for name in entry["data"])),
        cautions=list(_cautions(entries, unmasked)),
        terms=terms_in(" ".join(text for each in measured for text in _texts(each))),
        shared=_shared_findings(measured),
        measured=measured,
        redrawn=[each for each in sections if not each.is_measured and any(_texts(each))],
        failures=[
            (title_of(name), failures[name], name in STUDIES_OF_CHANGE)
            for name in in_report_order(failures)
        ],
        skipped=_skipped(entries),
        failed=_failed(entries, mask),
        commands=_commands(entries),
        records=_records(run),
        params={name: _as_json(entry["params"], indent=1) for name, entry in entries.items()},
    )
    write_atomically(run.folder / REPORT, page.encode(errors="replace"))
    return run.folder / REPORT


def _texts(each: Section) -> list[str]:
    return [*each.findings, *(part.title for part in each.figures), *(t.title for t in each.tables)]


def _shared_findings(sections: list[Section]) -> dict[str, list[str]]:
    """What several notebooks say alike, such as a warning about the data, with their titles."""
    titles = defaultdict(list)
    for each in sections:
        for finding in each.findings:
            titles[finding].append(each.title)
    return {finding: own for finding, own in titles.items() if len(own) > 1}


def _cautions(by_name: Entries, unmasked: bool) -> Iterator[str]:
    entries = list(by_name.values())
    yield from notices(entries)
    if any("clips" in facts for entry in entries for facts in entry["data"].values()):
        yield (
            "No plan was driven: each is judged on fixed footage, and drivetrust's corruptions are "
            "simulated. This can show a weakness, but not that a planner is safe."
        )
    if failed := sum(stage["failed"] for entry in entries for stage in entry["stages"]):
        yield f"{failed:,} trials failed to run. They are listed below, and never scored as wrong."
    if unmasked:
        yield "This copy is unmasked: it may show private details that a model disclosed."


def _skipped(entries: Entries) -> Table:
    rows = [
        [title_of(name), part["task"], part["reason"]]
        for name, entry in entries.items()
        for part in entry["contents"]
        if part["kind"] == "skipped"
    ]
    return Table("Skipped", ["Study", "Task", "Why"], rows)


def _failed(entries: Entries, mask: Mask | None) -> Table:
    rows = [
        [
            *(title_of(name), stage["model"], stage["stage"]),
            f"{stage['failed']:,} of {stage['trials']:,}",
            mask.text(stage["first_error"]) if mask else stage["first_error"],
        ]
        for name, entry in entries.items()
        for stage in entry["stages"]
        if stage["failed"]
    ]
    return Table("Failed", ["Study", "Model", "Stage", "Failed", "First error"], rows)


def _commands(entries: Entries) -> list[str]:
    files = dict.fromkeys(entry["params_file"] for entry in entries.values())
    return [f"drivetrust run {shlex.quote(file)}" for file in files if file]


def _records(run: Run) -> list[Table]:
    entries: Entries = run.manifest["notebooks"]
    models = [
        [name, _as_json(model["identity"] or "cannot be fingerprinted"), " ".join(model["notes"])]
        for name, model in run.manifest["models"].items()
    ]
    data = [
        [title_of(notebook), name, ", ".join(f"{key} {value}" for key, value in facts.items())]
        for notebook, entry in entries.items()
        for name, facts in entry["data"].items()
    ]
    packages = dict.fromkeys(pair for e in entries.values() for pair in e["packages"].items())
    return [
        Table("Models and their revisions", ["Model", "Identity", "Notes"], models),
        Table("Data and their checksums", ["Study", "Data set", "Record"], data),
        Table("Packages", ["Package", "Version"], list(map(list, packages))),
    ]


def _as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)
