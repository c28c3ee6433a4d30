"""The commands that make and judge runs: `init`, `run`, `report` and `compare`."""

import json
import shutil
from pathlib import Path
from typing import Annotated

import typer

from drivetrust._errors import UserError
from drivetrust._paths import write_atomically


def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Copy the notebooks and params into a working folder."""
    copied, kept = copy_workbench(folder)
    existing = f", and left {kept} that were there already" if kept else ""
    typer.echo(f"Copied {copied} files to {folder}{existing}.", err=True)


def copy_workbench(folder: Path) -> tuple[int, int]:
    """Copy the notebooks and params, replacing nothing. Returns how many were copied and kept."""
    from drivetrust._study import NOTEBOOK_PATTERNS, packaged_workbench

    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; name a folder.")
    root = packaged_workbench()
    patterns = (*NOTEBOOK_PATTERNS, "notebooks/examples/*.ipynb", "params/*.yaml")
    sources = [file for pattern in patterns for file in root.glob(pattern)]
    new = [file for file in sources if not (folder / file.relative_to(root)).exists()]
    for file in new:
        target = folder / file.relative_to(root)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    (folder / "outputs").mkdir(exist_ok=True)
    return len(new), len(sources) - len(new)


def run(
    params: Annotated[Path, typer.Argument(metavar="PARAMS", help="A params file, in YAML.")],
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Run only this notebook.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a key, or NOTEBOOK.KEY."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count the trials and forecast the time.")
    ] = False,
) -> None:
    """Validate a params file, then execute its notebooks."""
    from drivetrust._cli._fork_server import forking_kernels

    with forking_kernels():
        from drivetrust._cli._runner import dry_run_report, plan_steps, run_steps

        steps = plan_steps(params, only or [], settings or [], out)
        if dry_run:
            typer.echo(dry_run_report(steps))
        else:
            run_steps(steps)


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    unmasked: Annotated[
        bool, typer.Option("--unmasked", help="Show the private details that models disclosed.")
    ] = False,
) -> None:
    """Write a run's report.html, and print where it is."""
    from drivetrust._runs import Run
    from drivetrust.views import write_report

    typer.echo(write_report(Run(run), unmasked=unmasked))


# 1 is a mistake in the input, and 2 one on the command line.
_EXIT_CODES = {"pass": 0, "regression": 3, "undecided": 4}


def compare(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The run folder to compare with.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The run folder to judge.")],
    margin: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Pass only if a larger loss in a rate is ruled out."),
    ] = None,
    margin_m: Annotated[
        float | None,
        typer.Option(metavar="METRES", help="The same for errors, and L2 per waypoint."),
    ] = None,
    tolerance: Annotated[
        float, typer.Option(metavar="SHARE", help="The loss that a rate may have, such as 0.02.")
    ] = 0.0,
    tolerance_m: Annotated[
        float, typer.Option(metavar="METRES", help="How much errors and L2 may grow.")
    ] = 0.0,
    pair: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Two models' names, to compare.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Compare only this notebook.")
    ] = None,
    changed: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the samples that changed, as CSV.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print every comparison as JSON.")
    ] = False,
) -> None:
    """Compare two runs. Exits with 3 on a regression, and with 4 if that cannot be decided."""
    from drivetrust._runs import Run, compare_runs, spreadsheet_csv
    from drivetrust._study import short_name
    from drivetrust.views import comparison_text

    for flag, share, metres in ("tolerance", tolerance, tolerance_m), ("margin", margin, margin_m):
        if share is not None and not 0 <= share < 1:
            raise UserError(f"--{flag} is {share:g}; give a share, such as 0.02 for 2 points.")
        if metres is not None and not metres >= 0:
            raise UserError(f"--{flag}-m is {metres:g}; give a distance of 0 or more.")
    result = compare_runs(
        Run(old),
        Run(new),
        tolerance=tolerance,
        tolerance_m=tolerance_m,
        margin=margin,
        margin_m=margin_m,
        pairs=_pairs(pair or []),
        only=[short_name(name) for name in only or []],
    )
    for note in result.notes:
        typer.echo(f"Note: {note}", err=True)
    if changed:
        write_atomically(changed, spreadsheet_csv(result.changed))
    if as_json:
        rows = json.loads(result.differences.to_json(orient="records", double_precision=15))
        found = {"verdict": result.verdict, "caveats": result.caveats, "comparisons": rows}
        typer.echo(json.dumps(found, indent=2))
    else:
        typer.echo(comparison_text(result))
    raise typer.Exit(_EXIT_CODES[result.verdict])


def _pairs(written: list[str]) -> dict[str, str]:
    """By an old model's name, the new model's."""
    pairs: dict[str, str] = {}
    for pair in written:
        # A name may begin with the sign that parts the two.
        sign = pair.find("=", 1)
        if sign < 0:
            raise UserError(f"--pair {pair} names one model; write it as OLD=NEW.")
        old, new = pair[:sign], pair[sign + 1 :]
        if pairs.setdefault(old, new) != new:
            raise UserError(
                "--pair names one old model twice; compare it with one new model at a time."
            )
    return pairs
