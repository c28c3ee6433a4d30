"""A table as Markdown, in which users' text stays text."""

import re

from drivetrust.views._tables import Readable, is_numeric

_MARKUP = re.compile(
    r"[\\`*\[\]<>|&$~@]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # Within a word, as in `fog_heavy`, it is no emphasis.
    r"|:(?=//|\w+:)|(?<=www)\."  # Links and emoji.
)
_START_OF_A_BLOCK = re.compile(r"^(\d*)([-+#=]|[.)](?= |$))")
_WIDEST_PADDING = 40


def markdown(table: Readable) -> str:
    """`table` holds single lines of text."""
    title = table.title and f"**{_escaped(table.title)}**"
    notes = _START_OF_A_BLOCK.sub(r"\1\\\2", _escaped(" ".join(table.notes)))
    grid = "Nothing to show." if table.cells.empty else _grid(table)
    return "\n\n".join(filter(None, [title, grid, notes])) + "\n"


def _grid(table: Readable) -> str:
    columns = []
    for name, cells in table.cells.items():
        texts, is_right = list(map(_escaped, [str(name), *cells])), is_numeric(cells)
        width = min(max(3, *map(len, texts)), _WIDEST_PADDING)
        heading, *body = (text.rjust(width) if is_right else text.ljust(width) for text in texts)
        columns.append([heading, "-" * (width - 1) + (":" if is_right else "-"), *body])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
