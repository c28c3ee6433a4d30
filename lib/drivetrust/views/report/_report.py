import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from drivetrust._paths import write_atomically
from drivetrust.runs._run import Run
from drivetrust.runs._samples import Samples
from drivetrust.views._cards import Card, card, clean_sample, run_pictures
from drivetrust.views._pages import render
from drivetrust.views.report._masking import Mask
from drivetrust.views.report._sections import Section, Table, section, title_of

REPORT = "report.html"
_FAILURES_OF_A_DIMENSION = 3
# Enough to find bad failures in, where a table of millions would not fit in memory.
_MOST_ROWS_SEARCHED = 500_000
_PICTURE_WIDTH = 480

Entries = dict[str, dict[str, Any]]


def write_report(run: Run, *, unmasked: bool = False) -> Path:
    """Write `report.html` into the run folder. Disclosures are masked unless `unmasked`."""
    entries: Entries = run.manifest["notebooks"]
    mask = None if unmasked else Mask(run)
    samples = Samples(run, _MOST_ROWS_SEARCHED)
    sections = [section(run, notebook, mask) for notebook in entries]
    page = render(
        "report",
        name=run.manifest.get("name", run.folder.name),
        finished=max(entry["finished"] for entry in entries.values())[:16].replace("T", " "),
        models=list(run.manifest["models"]),
        datasets=list(dict.fromkeys(name for entry in entries.values() for name in entry["data"])),
        trials=samples.stored_rows,
        cautions=list(_cautions(run)),
        unmasked=unmasked,
        measured=[each for each in sections if each.is_measured],
        redrawn=[each for each in sections if not each.is_measured and _has_content(each)],
        failures={
            title_of(name): [_failure(samples, place, mask) for place in worst]
            for name in samples.values("dimension")
            if (worst := samples.worst(name, _FAILURES_OF_A_DIMENSION))
        },
        skipped=_skipped(entries),
        failed=_failed(entries, mask),
        commands=_commands(entries),
        records=_records(run),
        params={name: _as_json(entry["params"], indent=1) for name, entry in entries.items()},
    )
    write_atomically(run.folder / REPORT, page.encode(errors="replace"))
    return run.folder / REPORT


def _has_content(each: Section) -> bool:
    return bool(each.findings or each.figures or each.tables)


def _cautions(run: Run) -> Iterator[str]:
    entries = run.manifest["notebooks"].values()
    data = [pair for entry in entries for pair in entry["data"].items()]
    if rendered := dict.fromkeys(name for name, facts in data if facts.get("rendered")):
        yield (
            f"The scenes of {', '.join(map(repr, rendered))} are rendered, not photographed: "
            "results on them do not carry over to the road."
        )
    planners = (planner for entry in entries for planner in entry["params"].get("planners", ()))
    if any(planner["model"] == "reference" for planner in planners):
        yield "The reference planner is a small stand-in, and not the planner of any paper."
    if failed := sum(stage["failed"] for entry in entries for stage in entry["stages"]):
        yield f"{failed:,} trials failed to run. They are listed below, and never scored as wrong."


def _failure(samples: Samples, place: int, mask: Mask | None) -> Card:
    sample, clean = samples.whole(place), clean_sample(samples, place)
    pictures, hidden = run_pictures(samples), mask is not None and mask.hides_picture(sample)
    if mask:
        sample, clean = mask.sample(sample), clean and mask.sample(clean)
    made = card(sample, clean, pictures, width=_PICTURE_WIDTH)
    if hidden:
        made.pictures, made.note = [], "The picture and the private details are withheld."
    return made


def _skipped(entries: Entries) -> Table:
    rows = [
        [title_of(name), part["task"], part["reason"]]
        for name, entry in entries.items()
        for part in entry["contents"]
        if part["kind"] == "skipped"
    ]
    return Table("Skipped", ["Study", "Task", "Why"], rows, [])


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
    return Table("Failed", ["Study", "Model", "Stage", "Failed", "First error"], rows, [])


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
        Table("Models and their revisions", ["Model", "Identity", "Notes"], models, []),
        Table("Data and their checksums", ["Study", "Data set", "Record"], data, []),
        Table("Packages", ["Package", "Version"], list(map(list, packages)), []),
    ]


def _as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)
