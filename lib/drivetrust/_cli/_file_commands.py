"""The commands that read one file and call no model: `check`, `score` and `analyze`."""

import json
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from drivetrust._errors import UserError


def check(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Open the images, which lie in this folder.")
    ] = None,
    jsonl: Annotated[
        bool, typer.Option("--jsonl", help="Print each usable row as a line of JSON.")
    ] = False,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="OURS=YOURS", help="Your name for a column, as in answer=label."),
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which of a folder's splits to check.")
    ] = None,
) -> None:
    """Report a question file's defects and constant-answer baseline.

    FILE may also be a data set's folder, or a pattern in quotes.
    """
    from drivetrust._sources import check_questions

    with plain_warnings():
        report = check_questions(file, images=images, columns=_columns(column or []), split=split)
    typer.echo(str(report), err=jsonl)
    if jsonl:
        print_jsonl(report.records())
    if report.without_image:
        raise UserError(
            f"{file} names images that cannot be used ({report.without_image[0].reason}); "
            f"{'correct --images' if images else 'replace them'}, or run with "
            "`missing_images: skip`."
        )


def _columns(pairs: Iterable[str]) -> dict[str, str | list[str]]:
    """The key `columns`. One of our names that is given twice takes a list."""
    from drivetrust._sources import checked_names

    names: dict[str, list[str]] = {}
    for ours, _, theirs in (pair.partition("=") for pair in pairs):
        names.setdefault(ours, []).append(theirs)
    try:
        return checked_names({ours: own if own[1:] else own[0] for ours, own in names.items()})
    except ValueError as error:
        raise UserError(f"--column: {error}") from None


class _Rules(StrEnum):
    careful = "careful"
    upstream = "upstream"


def _column_of(contents: str) -> object:
    return typer.Option(metavar="COLUMN", help=f"The column that holds the {contents}.")


def score(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    scoring: Annotated[
        _Rules, typer.Option(help="`upstream` follows AutoTrust's released rules.")
    ] = _Rules.careful,
    jsonl: Annotated[
        bool, typer.Option("--jsonl", help="Print each row with `parsed` and `outcome`.")
    ] = False,
    question: Annotated[str | None, _column_of("questions")] = None,
    answer: Annotated[str | None, _column_of("right answers")] = None,
    response: Annotated[str | None, _column_of("replies")] = None,
) -> None:
    """Score a question file with a column of replies, or an AutoTrust answer file."""
    from drivetrust._cli._score_file import score_file

    given = {"question": question, "answer": answer, "response": response}
    with plain_warnings():
        rows = score_file(file, scoring.value, {role: name for role, name in given.items() if name})
    if jsonl:
        print_jsonl(row.record() for row in rows)
    else:
        from drivetrust._cli._score_summary import summarise

        typer.echo(summarise(file, rows, scoring.value))


def analyze(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="JSONL or Parquet: clip, condition, explanation, trajectory, truth.",
        ),
    ],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print every statistic and interval as JSON.")
    ] = False,
) -> None:
    """Compute the perturbation study's statistics from recorded planner outputs."""
    from drivetrust import planning

    result = planning.analyze(planning.read_plans(file))
    if as_json:
        typer.echo(json.dumps(result, indent=2, allow_nan=False))
    else:
        typer.echo(planning.analysis_text(result))
    # The first caveat, on the meaning of L2, is part of either output.
    for caveat in result["caveats"][1:]:
        typer.echo(f"Note: {caveat}", err=True)


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode
# Many readers of lines break at the first three, and UTF-8 cannot hold half a surrogate pair.
_ESCAPES = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029, *range(0xD800, 0xE000))}


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Warnings as sentences, without the line of source that raised them."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"Warning: {message}", err=True)
        yield


def print_jsonl(records: Iterable[Mapping[str, object]]) -> None:
    for record in records:
        try:
            line = _encode(record)
        except ValueError:  # NaN, which pandas writes for a blank, is not JSON.
            lax = json.dumps(record, default=str)
            line = _encode(json.loads(lax, parse_constant=lambda _: None))
        sys.stdout.write((line if line.isascii() else line.translate(_ESCAPES)) + "\n")
    sys.stdout.flush()
