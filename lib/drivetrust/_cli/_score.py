from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from drivetrust._cli._file_output import plain_warnings, print_jsonl


class _Rules(StrEnum):
    careful = "careful"
    upstream = "upstream"


def score(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    scoring: Annotated[
        _Rules, typer.Option(help="`upstream` follows AutoTrust's released rules.")
    ] = _Rules.careful,
    jsonl: Annotated[
        bool, typer.Option("--jsonl", help="Print each row with `parsed` and `outcome`.")
    ] = False,
) -> None:
    """Score a question file with a `response` column, or an AutoTrust answer file."""
    from drivetrust.trust import score_file

    with plain_warnings():
        rows = score_file(file, scoring.value)
    if jsonl:
        print_jsonl(row.record() for row in rows)
    else:
        from drivetrust._cli._score_summary import summarise

        typer.echo(summarise(file, rows, scoring.value))
