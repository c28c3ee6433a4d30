from pathlib import Path
from typing import Annotated

import typer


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
