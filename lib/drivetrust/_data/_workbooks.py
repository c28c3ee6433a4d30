"""The cells of an xlsx workbook as text."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import lru_cache
from typing import Any, NamedTuple

from drivetrust._data import _formats as formats
from drivetrust._errors import describe_error

_MOST_COMPRESSION = 100
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
_LITERAL = r'(?:"[^"]*"|\\.|[^#0?"\\/@;EG])*'
_NUMBER_FORMAT = re.compile(
    rf"({_LITERAL}?)(General|[#0](?:,?[#0])*)(?:\.(0*)(#*))?(?!,)({_LITERAL})(?:;.*)?"
)


def sheets(data: bytes, *, as_shown: bool) -> dict[str, list[formats.Line]]:
    """The visible sheets that are not empty, by title."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > formats.MAX_FILE_BYTES:
            raise formats.TooLargeError
        # openpyxl builds a whole row before its cells can be counted.
        if unpacked > 2**24 + _MOST_COMPRESSION * len(data):
            raise formats.FormatError(
                f"unpacks to over {_MOST_COMPRESSION} times its size; save its table as CSV"
            )
        # It warns of styles and validation rules, which do not matter to values.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            return {
                sheet.title: lines
                for sheet in book.worksheets
                if sheet.sheet_state == "visible" and (lines := list(_lines(sheet, as_shown)))
            }
    except formats.FormatError:
        raise
    except Exception as error:  # A damaged workbook raises nearly anything.
        raise formats.FormatError(
            f"is not a readable xlsx workbook ({describe_error(error)}); save it as xlsx or CSV"
        ) from error


def _lines(sheet: Any, as_shown: bool) -> Iterator[formats.Line]:
    """The rows that are not empty. A cell that is merged down several rows stands in each."""
    sheet.reset_dimensions()  # Many writers declare them wrongly.
    merged_from = _merged_down(sheet)
    carried: dict[int, tuple[str, int]] = {}  # By column, the text and its last row.
    seen = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [(as_shown and _shown(cell)) or _stored(cell) for cell in row]
        if any(cells):
            carried = {column: span for column, span in carried.items() if span[1] >= number}
            cells += [""] * (max(carried, default=0) + 1 - len(cells))
            for column, (text, _) in carried.items():
                cells[column] = text
            for column, last in merged_from.get(number, ()):
                if column < len(cells):
                    carried[column] = cells[column], last
            yield number, cells
        seen += len(cells)
        if number > formats.MAX_ROWS or seen > formats.MAX_CELLS:
            raise formats.TooLargeError


def _merged_down(sheet: Any) -> dict[int, Iterable[tuple[int, int]]]:
    """By first row, the first column (from 0) and the last row of each merged range."""
    from openpyxl.utils import column_index_from_string

    # openpyxl gives these only in the mode that holds every cell as an object.
    with sheet._get_source() as source:
        ranges = _MERGED.findall(source.read())
    found = defaultdict(list)
    for letters, first, last in ranges:
        found[int(first)].append((column_index_from_string(letters.decode()) - 1, int(last)))
    return dict(found)


def _stored(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, str):
        return value.replace("_x000D_", "").replace("\r\n", "\n").strip()
    if type(value) in (int, float) and float(value).is_integer():
        padded = re.fullmatch("0+", cell.number_format)
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return str(value)


def _shown(cell: Any) -> str | None:
    """A number or a time as the spreadsheet shows it, where that is not what it stores."""
    value = cell.value
    if isinstance(value, time) and not re.search("(?i)s|am/pm", cell.number_format):
        return f"{value.hour:0{cell.number_format.lower().count('h')}}:{value.minute:02}"
    if type(value) not in (int, float):
        return None
    # Spreadsheets show 15 digits, which hides the residue of 0.1 + 0.2.
    digits = f"{value:.15g}"
    if unit := _unit(cell.number_format):
        return unit.around(Decimal(digits))
    return None if float(value).is_integer() else digits


class _Unit(NamedTuple):
    """A number format that adds text, such as `0.0%`, `0 "km/h"` or `"$"#,##0.00`."""

    before: str
    after: str
    is_percent: bool
    whole_digits: int
    decimals: int | None
    """None where the format does not fix them."""

    def around(self, number: Decimal) -> str:
        size = abs(number.scaleb(2 * self.is_percent))
        with localcontext(rounding=ROUND_HALF_UP):
            text = f"{size:f}" if self.decimals is None else f"{size:.{self.decimals}f}"
        whole, point, fraction = text.partition(".")
        digits = whole.zfill(self.whole_digits) + point + fraction
        return f"{'-' * (number < 0)}{self.before}{digits}{self.after}".strip()


@lru_cache(maxsize=1024)
def _unit(number_format: str) -> _Unit | None:
    """Number formats are specified in ECMA-376, part 1, 18.8.31."""
    # Currency symbols become literals; colours, locales and padding go.
    plain = re.sub(r"\[\$([^\]-]*)[^\]]*\]", r'"\1"', number_format[:255])
    plain = re.sub(r'("[^"]*"|\\.)|\[[^\]]*\]|[_*].', r"\1", plain)
    if not (parts := _NUMBER_FORMAT.fullmatch(plain)):
        return None
    before, after = (re.sub(r'"([^"]*)"|\\(.)', r"\1\2", parts[side]) for side in (1, 5))
    if not (before + after).strip():
        return None
    is_percent = "%" in re.sub(r'"[^"]*"|\\.', "", parts[1] + parts[5])
    decimals = None if parts[2] == "General" or parts[4] else len(parts[3] or "")
    return _Unit(before, after, is_percent, parts[2].count("0"), decimals)
