"""A table as LaTeX floats, each of which fits a page.

Floats, because a longtable fails in the two columns that most conferences ask for. Widths are in
em and heights in lines, both of the small print; they are estimates, which err on the large side.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import pandas as pd

from drivetrust.views._paper._columns import is_numeric
from drivetrust.views._paper._latex_text import BREAK, DEFINITION, NOTE, Escaper
from drivetrust.views._tables import Readable

_PAGE_WIDTH, _PAGE_LINES = 64.0, 42
_COLUMN_OF_A_PAGE = 27.0
_WRAPPING_WIDTHS = (8.5, 10.0, 11.5, 13.0, 15.0, 17.0, 20.0, 24.0, 30.0, 45.0)
_WIDEST_IF_SPLIT, _WIDEST_HEADING_WORD, _GAP = 13.0, 8.0, 1.0
_NARROWEST_TEXT = 36.0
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
    width: float
    layout: str


def latex(table: Readable, label: str = "") -> str:
    """`table` holds single lines of text. The first float gets the label `tab:LABEL`."""
    cells = table.cells if table.cells.size else pd.DataFrame({"": ["Nothing to show."]})
    escaper = Escaper([table.title, *cells.columns, *cells.to_numpy().flat, *table.notes])
    notes = [*table.notes, *map(NOTE.format, list(escaper.names.values())[:1])]
    title, small_print = escaper.escaped(map(_breakable, [table.title, " ".join(notes)]))
    title_lines, note_lines = (
        _lines(escaper.printed(text), _NARROWEST_TEXT) for text in (table.title, " ".join(notes))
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
    printed = [list(map(escaper.printed, own)) for own in texts]
    fitting = _fitting_widths(printed)
    widths = fitting or [min(_needed_width(own), _WIDEST_IF_SPLIT) for own in printed]
    columns = [_column(own, width, escaper) for own, width in zip(texts, widths, strict=True)]
    if fitting:
        return [columns]
    counts = range(1, len(columns))
    naming = (n for n in counts if not cells.iloc[:, :n].duplicated().any())
    count = next(naming, len(columns)) if len(cells) > 1 else 0
    keys, rest = columns[:count], columns[count:]
    if _total_width(keys) > _PAGE_WIDTH - _WIDEST_IF_SPLIT - _GAP:
        numbers = ["row", *map(str, range(1, len(cells) + 1))]
        keys, rest = [_column(numbers, _needed_width(numbers), escaper)], columns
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


def _fitting_widths(columns: list[list[str]]) -> list[float] | None:
    """Widths at which all columns fit a page, if any do. Room goes where it saves most lines."""
    lines = [
        {
            width: sum(_lines(text, width) for text in texts)
            for width in {min(need, max(each, least)) for each in _WRAPPING_WIDTHS}
        }
        for texts in columns
        for need, least in [(_needed_width(texts), _widest_interval(texts))]
    ]
    widths = list(map(min, lines))
    while (room := _PAGE_WIDTH - sum(widths) - _GAP * len(widths)) >= 0:
        gains = [
            ((own[now] - own[wider]) / (wider - now), place, wider)
            for place, (own, now) in enumerate(zip(lines, widths, strict=True))
            for wider in own
            if now < wider < now + room and own[wider] < own[now]
        ]
        if not gains:
            return widths
        _, place, wider = max(gains)
        widths[place] = wider
    return None


def _needed_width(texts: list[str]) -> float:
    """For each cell to take one line, and the heading about three."""
    heading, *body = texts
    longest_word = min(max(map(_width, heading.split(" "))), _WIDEST_HEADING_WORD)
    return max(1.0, longest_word, _width(heading) / 3, *map(_width, body))


def _widest_interval(texts: list[str]) -> float:
    """An interval is not broken, since `unbroken` has tied its words."""
    words = (word for text in texts for word in text.split(" ") if "\N{NO-BREAK SPACE}" in word)
    return min(max(map(_width, words), default=0), _WIDEST_IF_SPLIT)


def _column(texts: list[str], width: float, escaper: Escaper) -> _Column:
    printed, is_right = list(map(escaper.printed, texts)), is_numeric(texts[1:])
    if max(map(_width, printed)) <= width:
        return _Column(escaper.escaped(texts), [1] * len(texts), width, "r" if is_right else "l")
    ragged = r"\raggedleft" if is_right else r"\raggedright"
    lines = [_lines(text, width) for text in printed]
    wrapped = [_breakable(t, width) if n > 1 else t for t, n in zip(texts, lines, strict=True)]
    layout = rf">{{{ragged}\arraybackslash}}p{{{width + 0.05:.1f}em}}"
    return _Column(escaper.escaped(wrapped), lines, width, layout)


def _breakable(text: str, width: float = _WIDEST_IF_SPLIT) -> str:
    """TeX breaks no name such as `fog_heavy`, and lets a long word run into the next column."""

    def broken(word: re.Match[str]) -> str:
        return BREAK.join(word[0]) if _width(word[0]) > width else word[0]

    return re.sub("[!-~À-ž]+", broken, _JOINT.sub(BREAK, text))


def _lines(text: str, width: float) -> int:
    lines, used = 1, 0.0
    for word in re.findall(f"[^ {BREAK}]+ ?", _JOINT.sub(BREAK, text)):
        size = _width(word.rstrip(" "))
        if used and used + size > width + 1e-6:
            lines, used = lines + 1, 0.0
        further = max(math.ceil(size / width - 1e-6) - 1, 0) if size else 0
        lines, used = lines + further, used + _width(word) - further * width
    return lines


@lru_cache(maxsize=4096)
def _width(text: str) -> float:
    return sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in " \N{NO-BREAK SPACE}.,:;!'|il[]":
        return 0.34
    if letter in "-()fjrst":
        return 0.42
    if letter in "0123456789acegoz":
        return 0.51
    if letter in "MW…—→←∞ÆŒ":
        return 1.17
    return 0.84 if letter.isupper() or letter in "mw%&#@+=<>×±−≈≤≥≠æœ" else 0.56


def _total_width(columns: list[_Column]) -> float:
    return sum(column.width + _GAP for column in columns)
