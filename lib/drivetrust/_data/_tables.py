"""Rows from CSV, TSV, xlsx, Parquet, JSON and JSONL files, as people really save them."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from drivetrust._data import _formats as formats
from drivetrust._data._workbooks import sheets
from drivetrust._text import storable

_LINES_ABOVE_HEADER = 50
_SEPARATORS = ",\t;|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*(?=\n)', re.IGNORECASE)
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')


class Row(NamedTuple):
    number: int
    """From 1, as the user's editor or spreadsheet counts."""
    cells: dict[str, Any]
    """Stripped text from CSV, TSV and xlsx; JSON and Parquet keep their numbers and lists."""
    unit: str = "row"
    headers: Mapping[str, str] = {}
    """Each column's name as the file spells it."""

    def as_written(self) -> dict[str, Any]:
        """The cells under the file's own names."""
        return {self.headers.get(name, name): cell for name, cell in self.cells.items()}

    @property
    def place(self) -> str:
        """For messages: "line 7" or "row 7"."""
        return f"{self.unit} {self.number}"

    def text(self, column: str) -> str:
        """A cell as stripped text; empty if it is absent or null."""
        return as_text(self.cells.get(column)).strip()


def read_rows(
    path: Path | str, required: Sequence[str] = (), aliases: Mapping[str, str] | None = None
) -> list[Row]:
    """The rows that are not empty, with column names in `lower_snake_case`.

    The `required` columns also locate the header under a title, the separator and the sheet.
    A column named in `aliases` takes the name given there, unless a column already has it.
    """
    return read_file(path, Columns(tuple(required), aliases or {}))


def read_file(path: Path | str, columns: "Columns", *, as_shown: bool = False) -> list[Row]:
    """The same as `read_rows`, with all that can be said of the columns.

    With `as_shown`, a workbook's numbers keep their units: `5%`, where it stores 0.05.
    """
    with formats.reading(path):
        rows = _read(Path(path), columns, as_shown)
        if not rows:
            raise formats.FormatError("has no rows; add some below the header")
    return rows


def as_text(value: object) -> str:
    """Any cell as text: null and NaN are empty, 3.0 is `3`, and lists are JSON."""
    if isinstance(value, str):
        return storable(value)
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list | tuple | dict):
        return as_text(json.dumps(value, ensure_ascii=False, default=as_text))
    return str(value)


@lru_cache(maxsize=4096)
def column_name(header: str) -> str:
    """` Image Path` as `image_path`."""
    plain = (
        unicodedata.normalize("NFKC", as_text(header)).replace("\ufeff", "").replace("\u200b", "")
    )
    return re.sub(r"[\s-]+", "_", plain.strip(" \t\n#*:").lower())


@dataclass(frozen=True)
class Columns:
    """What the caller expects of a header."""

    required: tuple[str, ...]
    aliases: Mapping[str, str]
    stand_ins: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Columns that make others needless, and which those are."""
    advice: str = ""
    """Ends the message about a missing column."""

    def names(self, header: Iterable[str]) -> list[str]:
        names = [column_name(cell) for cell in header]
        for alias, name in self.aliases.items():
            if alias in names and name not in names:
                names[names.index(alias)] = name
        return names

    def fit(self, header: Iterable[str]) -> tuple[int, int]:
        """A line's score as the header: how many required names it has, then how many names."""
        names = self.names(header)
        found = len(self.required) - len(self._missing(names))
        # pandas leaves the cell over its index blank.
        named = len(set(names[:1] + list(filter(None, names))))
        return found, 0 if self.required and found == len(self.required) else named

    def check(self, names: Iterable[str]) -> None:
        present = [name for name in dict.fromkeys(names) if name]
        missing = self._missing(present)
        if not missing:
            return
        others = [name for name in present if name not in self.required]
        close = get_close_matches(missing[0], [name[:40] for name in others], n=1)
        remedy = f"rename {close[0]!r}" if close else "add or rename a column"
        found = ", ".join(repr(name[:40]) for name in present[:12]) or "none"
        wanted = " or ".join(map(repr, missing))
        raise formats.FormatError(f"has no column {wanted} (found {found}); {remedy}{self.advice}")

    def _missing(self, names: Sequence[str]) -> list[str]:
        covered = {*names, *(other for name in names for other in self.stand_ins.get(name, ()))}
        return [name for name in self.required if name not in covered]


def _read(path: Path, columns: Columns, as_shown: bool) -> list[Row]:
    data = formats.file_bytes(path)
    if data.startswith(b"PAR1"):
        return from_records(formats.parquet_records(data, formats.MAX_FILE_BYTES), "row", columns)
    if data.startswith(b"PK\x03\x04"):
        return _from_grid(_best_sheet(sheets(data, as_shown=as_shown), columns), "row", columns)
    text = formats.decode(data, path)
    del data
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or _STARTS_AS_JSON.match(text):
        values = formats.json_document(text)
        if len(values) == 1:
            return from_records(enumerate(_unwrap(values[0][1], columns), 1), "row", columns)
        return from_records(values, "line", columns)
    return _from_grid(_split(text, columns), "line", columns)


def _split(text: str, columns: Columns) -> Iterable[formats.Line]:
    if declared := _SEPARATOR_LINE.match(text):
        return formats.delimited(text[declared.end() :], declared[1])

    def fit(separator: str) -> tuple[int, int]:
        return _header(formats.delimited(text[:65536], separator, strict=False), columns)[0]

    return formats.delimited(text, max(_SEPARATORS, key=fit))


def _best_sheet(tables: dict[str, list[formats.Line]], columns: Columns) -> list[formats.Line]:
    fits = {title: _header(lines, columns)[0] for title, lines in tables.items()}
    complete = [title for title, (found, _) in fits.items() if found == len(columns.required)]
    if len(complete) > 1:
        titles = ", ".join(map(repr, complete))
        raise formats.FormatError(f"has a table on each of the sheets {titles}; keep one a file")
    return tables[max(fits, key=fits.__getitem__)] if tables else []


def _header(lines: Iterable[formats.Line], columns: Columns) -> tuple[tuple[int, int], int]:
    """The score and index of the first line that looks most like the header."""
    fits = [columns.fit(cells) for _, cells in islice(lines, _LINES_ABOVE_HEADER)]
    if not fits:
        return (0, 0), 0
    index = fits.index(best := max(fits))
    # A header may have several rows, such as "Options" merged over A and B. The last one counts.
    while best[0] and best[0] == len(columns.required) and fits[index + 1 : index + 2] == [best]:
        index += 1
    return best, index


def _from_grid(lines: Iterable[formats.Line], unit: str, columns: Columns) -> list[Row]:
    lines = iter(lines)
    top = list(islice(lines, _LINES_ABOVE_HEADER))
    if not top:
        return []
    position = _header(top, columns)[1]
    header = top[position][1]
    names = columns.names(header)
    columns.check(names)
    refuse_repeats(names)
    headers = dict(zip(names, header, strict=True))
    rows = []
    for number, cells in chain(top[position + 1 :], lines):
        if len(cells) > len(names) and any(cells[len(names) :]):
            raise formats.FormatError(
                f"has more cells in {unit} {number} than names in its header; "
                "name the column, or put quotes around text that holds the separator"
            )
        if cells != header:  # Files joined end to end repeat it.
            cells.extend([""] * (len(names) - len(cells)))
            named = dict(zip(names, cells, strict=False))
            named.pop("", None)
            rows.append(Row(number, named, unit, headers))
            if len(rows) * len(names) > formats.MAX_CELLS:
                raise formats.TooLargeError
    return rows


def refuse_repeats(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if name and count > 1:
            raise formats.FormatError(f"has {count} columns named {name[:40]!r}; rename one")


def _unwrap(document: object, columns: Columns) -> Iterable[Any]:
    """The records of a JSON document: a list, one under a key, or a layout of pandas."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    nested = bool(values) and all(isinstance(value, dict) for value in values)
    if columns.required and columns.fit(document)[0] == len(columns.required):
        if not nested:
            return [document]
        indices = dict.fromkeys(chain.from_iterable(values))
        if len(indices) * len(values) > formats.MAX_CELLS:
            raise formats.TooLargeError
        return [{name: cells.get(i) for name, cells in document.items()} for i in indices]
    tables = {
        key: value
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
        if columns.fit(value[0])[0] or not columns.required
    }
    if len(tables) > 1:
        keys = ", ".join(repr(key[:40]) for key in islice(tables, 12))
        raise formats.FormatError(f"has a table under each of the keys {keys}; keep one a file")
    return next(iter(tables.values()), values if nested else [document])


def from_records(records: Iterable[tuple[int, Any]], unit: str, columns: Columns) -> list[Row]:
    headers_of: dict[tuple[str, ...], dict[str, str]] = {}
    rows = []
    for number, record in _objects(records, unit):
        keys = tuple(record)
        if (headers := headers_of.get(keys)) is None:
            names = columns.names(keys)
            refuse_repeats(names)
            headers = headers_of[keys] = dict(zip(names, keys, strict=True))
        cells = {name: record[key] for name, key in headers.items()}
        record.clear()  # Or a large file would be held twice.
        rows.append(Row(number, cells, unit, headers))
        if len(rows) > formats.MAX_ROWS:
            raise formats.TooLargeError
    if rows:
        columns.check(chain.from_iterable(headers_of.values()))
    return rows


def _objects(records: Iterable[tuple[int, Any]], unit: str) -> Iterator[tuple[int, dict]]:
    for number, record in records:
        if not isinstance(record, dict | None):
            raise formats.FormatError(
                f'has no object in {unit} {number}; write each row as {{"column": value, ...}}'
            )
        if record and any(value not in (None, "") for value in record.values()):
            yield number, record
