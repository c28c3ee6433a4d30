from pathlib import Path
from typing import Annotated

import typer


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
        bool, typer.Option("--dry-run", help="Count the trials, and call no model.")
    ] = False,
) -> None:
    """Validate a params file, then execute its notebooks."""
    from drivetrust._cli._dry_run import dry_run_report
    from drivetrust._cli._steps import plan_steps, run_steps

    steps = plan_steps(params, only or [], settings or [], out)
    if dry_run:
        typer.echo(dry_run_report(steps))
    else:
        run_steps(steps)
