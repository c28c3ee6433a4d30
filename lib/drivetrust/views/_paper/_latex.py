"""A table as LaTeX floats, each of which fits a page.

Floats, because a longtable fails in the two columns that most conferences ask for. Widths are
estimated in letters, and heights in lines, both of the small print.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from drivetrust.views._paper._latex_text import BREAK, DEFINITION, NOTE, Escaper
from drivetrust.views._tables import Readable, is_numeric

_PAGE_WIDTH, _PAGE_LINES = 140, 42
_COLUMN_OF_A_PAGE, _GAP = 54, 2
_EM_PER_LETTER, _LONGEST_WORD = 0.52, 20
_WIDEST_COLUMNS = (60, 40, 30, 24, 18)
"""Tried in turn, before a table's columns are shared out among floats."""
_NARROWEST_TEXT = 64
"""Of a one-column article, in which captions and notes take the most lines."""
_MOST_LINES_OF_NOTES = 12
_FLOATS_AT_ONCE = 8  # LaTeX gives up when some fifty are waiting for a page.
_JOINT = re.compile(r"(?<=[^\W_][-_/])(?=\w)")
_PREAMBLE = r"% Needs \usepackage{array,booktabs,graphicx}"
_SHRINK_IF_WIDE = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"


@dataclass
class _Column:
    """Its heading comes first in `texts` and in `lines`."""

    texts: list[str]
    lines: list[int]
    width: int
    layout: str


def latex(table: Readable, label: str = "") -> str:
    """`table` holds single lines of text. The first float gets the label `tab:LABEL`."""
    cells = table.cells if table.cells.size else pd.DataFrame({"": ["Nothing to show."]})
    escaper = Escaper([table.title, *cells.columns, *cells.to_numpy().flat, *table.notes])
    notes = [*table.notes, *map(NOTE.format, list(escaper.names.values())[:1])]
    around = table.title, " ".join(notes)
    title, small_print = escaper.escaped(_breakable(text, _NARROWEST_TEXT) for text in around)
    title_lines, note_lines = (
        _lines(_in_letters(text, escaper), _NARROWEST_TEXT) for text in around
    )
    is_apart = note_lines > _MOST_LINES_OF_NOTES
    room = _PAGE_LINES - 2 * title_lines - note_lines * (not is_apart)
    parts = [(block, rows) for block in _blocks(cells, escaper) for rows in _pages(block, room)]
    is_wide = any(_total_width(block) > _COLUMN_OF_A_PAGE for block, _ in parts)
    kind = "table*" if is_wide else "table"
    lines = [_PREAMBLE, *[DEFINITION] * bool(escaper.names)]
    for number, (block, rows) in enumerate(parts, 1):
        lines += [rf"\begin{{{kind}}}[tp]", r"\centering"]
        if number == 1:
            lines.append(rf"\caption{{{title}}}")
            lines += [rf"\label{{tab:{re.sub('[^A-Za-z0-9_]', '-', label)}}}"] * bool(label)
        else:
            lines += [r"\addtocounter{table}{-1}", rf"\caption[]{{{title} (continued)}}"]
        lines += _tabular(block, rows)
        if small_print and number == len(parts) and not is_apart:
            lines.append(rf"\par\smallskip {small_print}\par")
        lines += [rf"\end{{{kind}}}", *[r"\clearpage"] * (number % _FLOATS_AT_ONCE == 0)]
    if is_apart:
        lines += ["", rf"{{\footnotesize\raggedright {small_print}\par}}"]
    return "\n".join(lines) + "\n"


def _tabular(block: list[_Column], rows: range) -> list[str]:
    heading, *body = (
        " & ".join(column.texts[row] for column in block) + r" \\" for row in (0, *rows)
    )
    return [
        r"\smallskip\footnotesize\setlength{\tabcolsep}{0.5em}",
        rf"{_SHRINK_IF_WIDE}{{\begin{{tabular}}{{{''.join(column.layout for column in block)}}}",
        *(r"\toprule", heading, r"\midrule"),
        # The rule above would take an opening bracket for its own.
        *(f"{{}}{row}" if row.startswith("(") else row for row in body),
        *(r"\bottomrule", r"\end{tabular}}"),
    ]


def _blocks(cells: pd.DataFrame, escaper: Escaper) -> list[list[_Column]]:
    """Groups of columns that each fit a page's width. Each repeats those that name the rows."""
    texts = [[str(name), *own] for name, own in cells.items()]
    for widest in _WIDEST_COLUMNS:
        columns = [_column(own, widest, escaper) for own in texts]
        if _total_width(columns) <= _PAGE_WIDTH:
            return [columns]
    counts = range(1, len(columns))
    naming = (n for n in counts if not cells.iloc[:, :n].duplicated().any())
    count = next(naming, len(columns)) if len(cells) > 1 else 0
    keys, rest = columns[:count], columns[count:]
    if _total_width(keys) > _PAGE_WIDTH - widest - _GAP:
        numbers = ["row", *map(str, range(1, len(cells) + 1))]
        keys, rest = [_column(numbers, widest, escaper)], columns
    blocks = [list(keys)]
    for column in rest:
        if _total_width([*blocks[-1], column]) > _PAGE_WIDTH:
            blocks.append(list(keys))
        blocks[-1].append(column)
    return blocks


def _pages(block: list[_Column], room: int) -> Iterator[range]:
    """Rows that each fit so many lines, with the heading above them."""
    heights = [max(lines) for lines in zip(*(column.lines for column in block), strict=True)]
    start, used = 1, heights[0]
    for row in range(1, len(heights)):
        if used + heights[row] > room and row > start:
            yield range(start, row)
            start, used = row, heights[0]
        used += heights[row]
    yield range(start, len(heights))


def _column(texts: list[str], widest: int, escaper: Escaper) -> _Column:
    """As wide as its cells, up to `widest`. Its heading may take three lines."""
    heading, *body = printed = [_in_letters(text, escaper) for text in texts]
    width = min(max(1, len(heading) // 3, *map(len, [*heading.split(), *body])), widest)
    is_right, lines = is_numeric(texts[1:]), [_lines(text, width) for text in printed]
    if max(lines) == 1:
        return _Column(escaper.escaped(texts), lines, width, "r" if is_right else "l")
    ragged = r"\raggedleft" if is_right else r"\raggedright"
    layout = rf">{{{ragged}\arraybackslash}}p{{{(width + 1) * _EM_PER_LETTER:.1f}em}}"
    return _Column(escaper.escaped(_breakable(text, width) for text in texts), lines, width, layout)


def _breakable(text: str, width: int) -> str:
    """TeX breaks no name such as `fog_heavy`, and lets a long word run into the next column."""
    long_word = f"[!-~À-ž]{{{min(width, _LONGEST_WORD) + 1},}}"
    return re.sub(long_word, lambda word: BREAK.join(word[0]), _JOINT.sub(BREAK, text))


def _in_letters(text: str, escaper: Escaper) -> str:
    """A text of about its printed width, in which the widest letters count twice."""
    return re.sub("[MW]", "nn", escaper.printed(text))


def _lines(text: str, width: int) -> int:
    return len(textwrap.wrap(text, width)) or 1


def _total_width(columns: list[_Column]) -> int:
    return sum(column.width + _GAP for column in columns)
