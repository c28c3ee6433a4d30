"""The `drivetrust` command. Each command imports its own work, so that `--help` is instant."""

import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from drivetrust._errors import UserError
from drivetrust.batch.commands._analyze import analyze
from drivetrust.batch.commands._cache import cache
from drivetrust.batch.commands._check import check
from drivetrust.batch.commands._compare import compare
from drivetrust.batch.commands._download import download
from drivetrust.batch.commands._report import report
from drivetrust.batch.commands._score import score

app = typer.Typer(
    help="Measure how far a driving model can be trusted.",
    no_args_is_help=True,
    add_completion=False,
    # Its tracebacks can print local variables, and so API keys.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Copy the notebooks and params into a working folder."""
    from drivetrust.batch._init import copy_workbench

    copied, kept = copy_workbench(folder)
    existing = f", and left {kept} that were there already" if kept else ""
    typer.echo(f"Copied {copied} files to {folder}{existing}.", err=True)


@app.command()
def run(
    params: Path,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Run only this notebook.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a key, or NOTEBOOK.KEY."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count the trials, and call no model.")
    ] = False,
) -> None:
    """Validate a params file, then execute its notebooks."""
    from drivetrust.batch._batch import plan_steps, run_steps
    from drivetrust.batch._dry_run import dry_run_report

    steps = plan_steps(params, only or [], settings or [], out)
    if dry_run:
        typer.echo(dry_run_report(steps))
    else:
        run_steps(steps)


for command in (check, score, analyze, report, compare, download, cache):
    app.command()(command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app()
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (UserError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
