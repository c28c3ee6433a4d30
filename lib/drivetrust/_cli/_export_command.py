"""The command that turns a run's failures into training data: `export`."""

from pathlib import Path
from typing import Annotated

import typer


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="A new folder, or an export to replace.")
    ],
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this model's failures.")
    ] = None,
    condition: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only those under this condition.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only those in this notebook.")
    ] = None,
    hold_out: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of scenes to keep for evaluation.")
    ] = 0.3,
    seed: Annotated[int, typer.Option(metavar="N", help="Decides which scenes those are.")] = 0,
    partners: Annotated[
        bool, typer.Option("--partners", help="Add the same questions' clean and control forms.")
    ] = False,
    reply: Annotated[
        str, typer.Option(metavar="TEMPLATE", help="The form of a right reply.")
    ] = "{answer}",
    data: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="The run's questions, if they moved.")
    ] = None,
) -> None:
    """Write a run's failures as conversations and preference pairs, to train on."""
    from drivetrust._study import export_failures

    written = export_failures(
        run,
        folder,
        model=model,
        conditions=condition,
        notebooks=only,
        hold_out=hold_out,
        seed=seed,
        partners=partners,
        reply=reply,
        data=data or None,
    )
    typer.echo(written)
