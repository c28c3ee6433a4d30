"""The table formats themselves, read within limits. `_tables` finds the columns."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from drivetrust._errors import describe_error

MAX_FILE_BYTES = 2**30
MAX_ROWS = 5_000_000
MAX_CELLS = 50_000_000
MAX_NESTING = 64
_MOST_COMPRESSION = 100
_MOST_ROWS_AT_ONCE = 256

Line = tuple[int, list[str]]
"""A line's or row's number, and its cells."""

# What spreadsheets write for the languages of the study, where they do not write UTF-8.
_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "gb18030", "cp1256"]
_SPACE = re.compile(r"[\s\ufeff]*")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


class FormatError(Exception):
    """What is wrong with a file and the remedy, as the end of a sentence that names it."""


class TooLargeError(FormatError):
    def __init__(self) -> None:
        super().__init__(
            f"is too large: the limits are {MAX_FILE_BYTES // 2**20} MiB unpacked, "
            f"{MAX_ROWS:,} rows and {MAX_CELLS:,} cells; split it"
        )


def file_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise FormatError("is a folder; name a file in it")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TooLargeError
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)  # A pipe has no size.
    if len(data) > MAX_FILE_BYTES:
        raise TooLargeError
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise FormatError("is an old or password-protected workbook; save it as plain xlsx or CSV")
    return data


def decode(data: bytes, path: Path) -> str:
    """Text with Unix line ends."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        from charset_normalizer import from_bytes

        guess = from_bytes(data, cp_isolation=_ENCODINGS).best()
        if guess is None or "\0" in str(guess):
            raise FormatError("is not CSV, TSV, xlsx, Parquet or JSON; save it as one, in UTF-8")
        if not guess.encoding.startswith("utf"):
            warnings.warn(
                f"{path} is not UTF-8 and was read as {guess.encoding}; "
                "save it as UTF-8 if its letters look wrong.",
                stacklevel=2,
            )
        text = str(guess).removeprefix("\ufeff")
    text = re.sub(r"\r+\n?", "\n", text) if "\r" in text else text
    if text.count("\n") > MAX_ROWS * 10:
        raise TooLargeError
    return text


def delimited(text: str, separator: str, *, strict: bool = True) -> Iterator[Line]:
    """The lines that are not empty."""
    csv.field_size_limit(MAX_FILE_BYTES)
    if separator in '" ':
        raise FormatError(f"declares {separator!r} as its separator; use commas or tabs")
    if text.count(separator) > MAX_CELLS:
        raise TooLargeError
    # Tab-separated text is often joined with no quoting, so a quote there may be just a quote.
    plain = separator == "\t" and re.search(r'(?m)(?:^|\t)"[^"\t\n]+"[^"\t\n]', text)
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL,
    )
    number = 1
    try:
        for raw in reader:
            if any(cells := [cell.strip() for cell in raw]):
                yield number, cells
            number = reader.line_num + 1
            if number > MAX_ROWS:
                raise TooLargeError
    except csv.Error as error:
        raise FormatError(
            f"has an unmatched quotation mark in line {number}; "
            'put the whole cell in quotes, and write "" for a quote inside it'
        ) from error


def json_values(text: str) -> list[tuple[int, Any]]:
    """Every top-level value with its line: one for JSON, many for JSONL."""
    if _nesting(text) > MAX_NESTING:
        raise FormatError(f"nests lists and objects over {MAX_NESTING} deep; flatten them")
    parse = json.JSONDecoder(strict=False).raw_decode
    values: list[tuple[int, Any]] = []
    line, counted, end = 1, 0, 0
    while (gap := _SPACE.match(text, end)) and (start := gap.end()) < len(text):
        line += text.count("\n", counted, start)
        counted = start
        try:
            value, end = parse(text, start)
        except json.JSONDecodeError as error:
            # A line that is cut short is only noticed on the next one.
            where = line if values else error.lineno
            raise FormatError(
                f"is not valid JSON in line {where} ({error.msg}); mend it"
            ) from error
        except ValueError as error:
            raise FormatError(f"has an overlong number from line {line} on; quote it") from error
        values.append((line, value))
        if len(values) > MAX_ROWS:
            raise TooLargeError
    return values


def _nesting(text: str) -> int:
    unescaped = text.encode().replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = np.frombuffer(re.sub(rb'"[^"]*"?', b"", marks), np.uint8)
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    # Eight bits are enough: the depth cannot wrap round without first passing the limit.
    return int(steps.cumsum(dtype=np.int8).max(initial=0))


def parquet_records(data: bytes) -> list[tuple[int, Any]]:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        if file.metadata.num_rows > MAX_ROWS:
            raise TooLargeError
        records, unpacked = [], 0
        size = parquet_batch_size(pa.py_buffer(data), MAX_CELLS)
        for batch in file.iter_batches(size, use_threads=False):
            unpacked += batch.nbytes
            if unpacked > MAX_FILE_BYTES:
                raise TooLargeError
            records += batch.to_pylist()
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise FormatError(f"is damaged Parquet ({describe_error(error)}); save it again") from error
    return [
        (number, {name: value for name, value in record.items() if name != "__index_level_0__"})
        for number, record in enumerate(records, 1)
    ]


def parquet_batch_size(source: Any, most_values: int, names: list[str] | None = None) -> int:
    """How many rows can be unpacked at once. A kilobyte of Parquet can stand for gigabytes."""
    from pyarrow import parquet

    with parquet.ParquetFile(source) as file:
        facts = file.metadata
        paths = [file.schema.column(number).path for number in range(facts.num_columns)]
        wanted = [n for n, path in enumerate(paths) if names is None or path.split(".")[0] in names]
        if facts.num_rows * len(wanted) > most_values:
            raise TooLargeError
        # This raises for a damaged column, where asking about it below would abort the process.
        file.scan_contents(names)
    groups = [facts.row_group(number) for number in range(facts.num_row_groups)]
    if sum(group.column(n).num_values for group in groups for n in wanted) > most_values:
        raise TooLargeError
    longest_row = 1
    for number, group in enumerate(groups):
        columns = ((paths[n], group.column(n)) for n in wanted)
        texts = [(path, c) for path, c in columns if "BYTE_ARRAY" in c.physical_type]
        # At worst, a column's longest value stands everywhere.
        worst = sum(_longest_value(source, number, path, c) * c.num_values for path, c in texts)
        longest_row = max(longest_row, worst // max(group.num_rows, 1))
    if longest_row > MAX_FILE_BYTES:
        raise TooLargeError
    return min(MAX_FILE_BYTES // longest_row, _MOST_ROWS_AT_ONCE)


def _longest_value(source: Any, group: int, path: str, column: Any) -> int:
    """In bytes. Read as a dictionary, a repeated value is unpacked only once."""
    import pyarrow as pa
    from pyarrow import compute, parquet

    whole = column.total_uncompressed_size
    if whole > MAX_FILE_BYTES or "DELTA" in "".join(column.encodings):
        return whole
    with parquet.ParquetFile(source, read_dictionary=[path]) as file:
        parts = file.read_row_group(group, [path], use_threads=False).column(0).chunks
    while parts and pa.types.is_list(parts[0].type):
        parts = [part.values for part in parts]
    if not parts or not pa.types.is_dictionary(parts[0].type):
        return whole
    return max(compute.max(compute.binary_length(part.dictionary)).as_py() or 0 for part in parts)


def sheets(data: bytes) -> dict[str, list[Line]]:
    """The visible sheets that are not empty, by title."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_FILE_BYTES:
            raise TooLargeError
        # openpyxl builds a whole row before its cells can be counted.
        if unpacked > 2**24 + _MOST_COMPRESSION * len(data):
            raise FormatError(
                f"unpacks to over {_MOST_COMPRESSION} times its size; save its table as CSV"
            )
        # It warns of styles and validation rules, which do not matter to values.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: lines for sheet in visible if (lines := list(_lines(sheet)))}
    except FormatError:
        raise
    except Exception as error:  # A damaged workbook raises nearly anything.
        raise FormatError(
            f"is not a readable xlsx workbook ({describe_error(error)}); save it as xlsx or CSV"
        ) from error


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # Many writers declare them wrongly.
    seen = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        seen += len(row)
        if number > MAX_ROWS or seen > MAX_CELLS:
            raise TooLargeError
        if any(cells := ["" if cell.value is None else _shown(cell) for cell in row]):
            yield number, cells


def _shown(cell: Any) -> str:
    """A cell as the spreadsheet shows it, where that differs in meaning from what it stores."""
    value = cell.value
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, str):
        return value.replace("_x000D_", "").replace("\r\n", "\n").strip()
    if type(value) in (int, float) and float(value).is_integer():
        padded = re.fullmatch("0+", cell.number_format)
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return str(value)
