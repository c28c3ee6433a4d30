"""The command that gives a run's summaries for a paper: `table`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from drivetrust._text import printable


class Format(StrEnum):
    markdown = "markdown"
    latex = "latex"


def table(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="A table; without it, all are listed.")
    ] = None,
    form: Annotated[Format, typer.Option("--format", help="The language.")] = Format.markdown,
    unmasked: Annotated[
        bool, typer.Option("--unmasked", help="Show the private details that models disclosed.")
    ] = False,
) -> None:
    """Print one of a run's tables as Markdown or LaTeX."""
    from drivetrust._runs import Run
    from drivetrust.views import summary_text, summary_titles

    if name is not None:
        typer.echo(summary_text(Run(run), name, form.value, unmasked=unmasked), nl=False)
        return
    titles = summary_titles(Run(run))
    if not titles:
        typer.echo(f"{run} has no summary tables.", err=True)
    for each, title in titles.items():
        typer.echo(printable(f"{each:<{max(map(len, titles))}}  {title}"))
