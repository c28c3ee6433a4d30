from pathlib import Path
from typing import Annotated

import typer

from drivetrust._cli._file_output import plain_warnings, print_jsonl
from drivetrust._errors import UserError


def check(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Open the images, which lie in this folder.")
    ] = None,
    jsonl: Annotated[
        bool, typer.Option("--jsonl", help="Print each usable row as a line of JSON.")
    ] = False,
) -> None:
    """Report a question file's defects and constant-answer baseline."""
    from drivetrust._sources import check_questions

    with plain_warnings():
        report = check_questions(file, images=images)
    typer.echo(str(report), err=jsonl)
    if jsonl:
        print_jsonl(report.records())
    if report.without_image:
        raise UserError(
            f"{file} names images that cannot be used ({report.without_image[0].reason}); "
            "correct --images, or run with `missing_images: skip`."
        )
