"""What the commands that read one file print, beside their reports."""

import json
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import typer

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
