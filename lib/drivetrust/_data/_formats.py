"""The parsers of CSV, JSON and Parquet, with limits on what a file may unpack to.

`_tables.py` finds the header and the columns in what they give.
"""

import csv
import io
import json
import math
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from drivetrust._errors import UserError, describe_error

MAX_FILE_BYTES = 2**30
MAX_ROWS = 5_000_000
MAX_CELLS = 50_000_000
MAX_NESTING = 64
_LONGEST_LINE = 10_000_000
_MOST_ROWS_AT_ONCE = 256

Line = tuple[int, list[str]]
"""A line's or row's number, and its cells."""
Record = tuple[int, Any]
"""A line's or row's number, and its value."""

# Unicode, and what spreadsheets write for the languages of the study.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "gb18030", "cp1256"]
_MOST_CHAOS = 0.2  # charset-normalizer's own limit on how garbled a reading may be.
_parse_json = json.JSONDecoder(strict=False).raw_decode
_SPACE = re.compile(r"[\s\ufeff]*")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


class FormatError(Exception):
    """What is wrong with a file and the remedy, as the end of a sentence that names it."""


class TooLargeError(FormatError):
    def __init__(self) -> None:
        super().__init__(
            f"is too large: the limits are {MAX_FILE_BYTES // 2**20} MiB unpacked, "
            f"{MAX_ROWS:,} rows or lines, and {MAX_CELLS:,} cells; split it"
        )


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn what goes wrong while a file is read into a UserError that names it."""
    try:
        yield
    except FormatError as problem:
        raise UserError(f"{path} {problem}.") from problem
    except FileNotFoundError as error:
        raise UserError(f"{path} does not exist; check the path.") from error
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}); check the file.") from error


def read_json(path: Path) -> list[Any]:
    """The top-level values of a JSON or JSONL file."""
    with reading(path):
        return [value for _, value in json_document(decode(file_bytes(path), path))]


def stream_records(
    path: Path, columns: Collection[str], *, most_bytes: int, most_bytes_a_row: int
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The rows of a JSONL or Parquet file that is too large to hold, each after its place.

    A place is such as "line 7". Of Parquet, only `columns` are read, within the two limits, and
    a cell that holds a list of points may come as an array.
    """
    with reading(path):
        with path.open("rb") as file:
            start = file.read(4)
        if start != b"PAR1":
            yield from _json_lines(path, json.detect_encoding(start))
            return
        try:
            for number, record in parquet_records(path, most_bytes, most_bytes_a_row, columns):
                yield f"row {number}", record
        except TooLargeError:
            raise FormatError(
                f"unpacks to more than {most_bytes / 1e9:g} GB, or {most_bytes_a_row / 1e3:g} kB "
                "a row; use fewer or shorter rows"
            ) from None


def _json_lines(path: Path, encoding: str) -> Iterator[tuple[str, dict[str, Any]]]:
    remedy = "write one object on each line (JSONL), or use Parquet"
    try:
        with path.open(encoding=encoding) as lines:
            for number, line in enumerate(iter(lambda: lines.readline(_LONGEST_LINE), ""), 1):
                if len(line) == _LONGEST_LINE:
                    problem = f"line {number} has {_LONGEST_LINE:,} characters or more"
                    raise FormatError(f"cannot be read: {problem}; {remedy}")
                try:
                    values = [value for _, value in _json_values(line)]
                except (FormatError, RecursionError):
                    values = [None]
                for value in values:
                    if not isinstance(value, dict):
                        problem = f"line {number} is not a JSON object"
                        raise FormatError(f"cannot be read: {problem}; {remedy}")
                    yield f"line {number}", value
    except UnicodeError:
        raise FormatError("is neither Parquet nor UTF-8 text; save it as one") from None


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
    from charset_normalizer import from_bytes

    # Sound UTF-8 is taken however odd its text. The library ranks by plausibility, and would take
    # AutoTrust's Spanish files, which hold mojibake, for Arabic or Chinese.
    readings = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    best = min(readings, key=lambda one: one.encoding != "utf_8" or "\0" in str(one), default=None)
    if best is None or "\0" in (text := str(best)):
        raise FormatError(
            "is not CSV, TSV, xlsx, Parquet or JSON, or holds NUL bytes; save it as one, in UTF-8"
        )
    if best.encoding != "utf_8" and not best.bom and best.chaos >= _MOST_CHAOS:
        raise FormatError('is not UTF-8 text; save it as UTF-8 ("CSV UTF-8" in Excel)')
    if not best.encoding.startswith("utf"):
        letters = re.search(r"[A-Za-z]{0,20}[^\0-\x7f].{0,20}|$", text)
        warnings.warn(
            f"{path} is not UTF-8 and was read as {best.encoding}, which gives "
            f"{letters and letters[0]!r}; save it as UTF-8 if those letters look wrong.",
            stacklevel=2,
        )
    text = re.sub(r"\r+\n?", "\n", text) if "\r" in text else text
    if text.count("\n") > MAX_ROWS * 10:
        raise TooLargeError
    return text


def delimited(text: str, separator: str, *, strict: bool = True) -> Iterator[Line]:
    """The lines that are not empty."""
    csv.field_size_limit(MAX_FILE_BYTES)
    if separator in '" ':
        raise FormatError(f"declares {separator!r} as its separator; use commas or tabs")
    if text.count(separator) > MAX_CELLS or text.count("\n") > MAX_ROWS + 1:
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
    except csv.Error as error:
        raise FormatError(
            f"has an unmatched quotation mark in line {number}; "
            'put the whole cell in quotes, and write "" for a quote inside it'
        ) from error


def json_document(text: str) -> list[Record]:
    """Every top-level value with its line: one for JSON, many for JSONL."""
    _check_nesting(text)
    return _json_values(text)


def _json_values(text: str) -> list[Record]:
    values: list[Record] = []
    line, counted, end = 1, 0, 0
    while (gap := _SPACE.match(text, end)) and (start := gap.end()) < len(text):
        line += text.count("\n", counted, start)
        counted = start
        try:
            value, end = _parse_json(text, start)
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


def _check_nesting(text: str) -> None:
    """Refuse from the brackets alone what is too deep, or has too many rows."""
    unescaped = text.encode().replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = np.frombuffer(re.sub(rb'"[^"]*"?', b"", marks), np.uint8)
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    # Eight bits are enough: the depth cannot wrap round without first passing the limit.
    depths = steps.cumsum(dtype=np.int8)
    if depths.max(initial=0) > MAX_NESTING:
        raise FormatError(f"nests lists and objects over {MAX_NESTING} deep; flatten them")
    # The rows are the outermost objects of which there are several.
    objects = depths[brackets == ord("{")]
    counts = (np.count_nonzero(objects == depth) for depth in (1, 2, 3))
    if next((count for count in counts if count > 1), 0) > MAX_ROWS:
        raise TooLargeError


def parquet_records(
    source: Path | bytes,
    most_bytes: int,
    most_bytes_a_row: int | None = None,
    columns: Collection[str] | None = None,
) -> Iterator[Record]:
    """The rows, a few at a time. With `columns`, only those, and lists of points as arrays."""
    import pyarrow as pa
    from pyarrow import parquet

    opened = pa.py_buffer(source) if isinstance(source, bytes) else source
    try:
        with parquet.ParquetFile(opened, buffer_size=1 << 20, pre_buffer=False) as file:
            names, most_values = None, MAX_CELLS
            if most_bytes_a_row:
                most_bytes = min(most_bytes, most_bytes_a_row * file.metadata.num_rows)
                most_values = most_bytes // 8
            elif file.metadata.num_rows > MAX_ROWS:
                raise TooLargeError
            if columns:
                names = [one for one in file.schema_arrow.names if one.strip().lower() in columns]
            size, number, unpacked = _batch_size(opened, most_values, names), 0, 0
            for batch in file.iter_batches(size, columns=names, use_threads=False):
                unpacked += batch.nbytes
                if unpacked > most_bytes:
                    raise TooLargeError
                values = [
                    _with_arrays(one) if columns else one.to_pylist() for one in batch.columns
                ]
                for cells in zip(*values, strict=True):
                    number += 1
                    record = dict(zip(batch.schema.names, cells, strict=True))
                    record.pop("__index_level_0__", None)  # pandas' unnamed index.
                    yield number, record
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise FormatError(
            f"cannot be read: damaged Parquet ({describe_error(error)}); save it again"
        ) from error


def _with_arrays(column: Any) -> list[Any]:
    """A column's values. Lists of points become arrays, without a Python float for each number."""
    import pyarrow as pa

    shape, values = [len(column)], column
    while hasattr(values, "value_lengths") and not values.null_count:
        lengths = values.value_lengths().unique()
        if len(lengths) != 1:
            break
        shape.append(lengths[0].as_py())
        values = values.flatten()
    if len(shape) == 3 and pa.types.is_floating(values.type):
        return list(values.to_numpy(zero_copy_only=False).reshape(shape))
    return column.to_pylist()


def _batch_size(source: Any, most_values: int, names: list[str] | None) -> int:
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
