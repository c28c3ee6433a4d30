"""Tables that may hold pictures: Parquet and Arrow files, DataFrames and `datasets` objects.

Nothing here imports `datasets`: its files are plain Arrow, and whoever has its objects has it.
"""

import json
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from drivetrust._data import _formats as formats
from drivetrust._data._embedded import Records, Table
from drivetrust._data._shards import choose_split
from drivetrust._data._tables import Columns, Row, from_records, read_file, refuse_repeats
from drivetrust._errors import describe_error
from drivetrust._hashing import digest
from drivetrust._paths import cache_folder, write_atomically

_ROWS_AT_ONCE = 16
_INDEX_VERSION = 1
_REMEMBERED_BYTES = 2**25
_ARROW_STREAM = b"\xff\xff\xff\xff"


def read_table(source: Path | Table, columns: Columns) -> list[Row]:
    """As `read_file` does with `as_shown`, with an `Embedded` for each picture in a cell."""
    if isinstance(source, Path):
        if not _is_stored(source):
            return read_file(source, columns, as_shown=True)
        source = _ArrowFile(source)
    with formats.reading(source.origin):
        if rows := from_records(source.records(), source.unit, columns):
            return rows
        raise formats.FormatError("has no rows; add some")


def is_table(value: object) -> bool:
    """Whether this is a DataFrame, or one of the four kinds of data set that `datasets` has."""
    kinds = ("Dataset", "DatasetDict", "IterableDataset", "IterableDatasetDict")
    return _is(value, "pandas", "DataFrame") or _is(value, "datasets", *kinds)


@dataclass(frozen=True, eq=False, repr=False)
class TableInMemory:
    """A user's table, wrapped so that comparing or printing it never touches its cells."""

    value: Any
    folder: Path
    """What the paths in it start from."""

    def __post_init__(self) -> None:
        if _is(self.value, "datasets", "IterableDataset", "IterableDatasetDict"):
            raise ValueError(
                "a streamed data set cannot be read twice; load it without `streaming`, or give "
                "list(data.take(1000))."
            )

    def __repr__(self) -> str:
        count = f"{len(self.value):,} {'splits' if self._has_splits else 'rows'}"
        return f"a {type(self.value).__name__} of {count}"

    @property
    def name(self) -> str | None:
        """That of the data set that it was loaded from. A local file's is only its format."""
        data: Any = next(iter(self.value.values()), None) if self._has_splits else self.value
        info = data.info if _is(data, "datasets", "Dataset") else None
        return info.dataset_name if info and info.dataset_name != info.builder_name else None

    def table(self, split: str | None) -> Table:
        """Raises UserError unless `split` settles which rows are meant."""
        origin = f"the {type(self.value).__name__}"
        data = choose_split(self.value if self._has_splits else {"": self.value}, split, origin)
        if _is(data, "datasets", "Dataset"):
            return _Dataset(data)
        return _Frame(data) if _is(data, "pandas", "DataFrame") else Records(data, origin)

    @property
    def _has_splits(self) -> bool:
        return isinstance(self.value, Mapping)


def _is(value: object, package: str, *classes: str) -> bool:
    module = sys.modules.get(package)
    return isinstance(value, tuple(getattr(module, name, ()) for name in classes))


class _Frame(Table):
    """It is read afresh each time, since a DataFrame can be changed in place."""

    origin, unit, first = "the DataFrame", "iloc", 0

    def __init__(self, frame: Any) -> None:
        named = [name for name in frame.index.names if name and name not in frame.columns]
        self._frame = frame.reset_index(named) if named else frame.copy(deep=False)

    def raw_records(self, wanted: Collection[int] | None = None) -> Iterator[tuple[int, Any]]:
        names = list(map(str, self._frame.columns))
        refuse_repeats(names)
        positions = range(len(self._frame)) if wanted is None else sorted(wanted)
        rows = self._frame.iloc[positions].itertuples(index=False, name=None)
        for position, cells in zip(positions, rows, strict=False):
            yield position, dict(zip(names, cells, strict=True))


class _Dataset(Table):
    origin, unit, first = "the Dataset", "index", 0
    _indexes: WeakKeyDictionary[Any, tuple[str, str]] = WeakKeyDictionary()

    def __init__(self, data: Any) -> None:
        self._data = data
        # This format gives the rows as they are stored, and decodes no image.
        self._stored = data.with_format("arrow")

    def index(self) -> str:
        fingerprint, index = self._indexes.get(self._data, (None, ""))
        if fingerprint != self._data._fingerprint:
            index = super().index()
            self._indexes[self._data] = self._data._fingerprint, index
        return index

    def raw_records(self, wanted: Collection[int] | None = None) -> Iterator[tuple[int, Any]]:
        read = _reader(self._data.features.arrow_schema)
        if wanted is None:
            batches = self._stored.iter(_ROWS_AT_ONCE)
            return enumerate(record for batch in batches for record in read(batch))
        return ((at, read(self._stored[at])[0]) for at in sorted(wanted))


class _ArrowFile(Table):
    """Parquet, or a stream of Arrow as `save_to_disk` writes it."""

    def __init__(self, path: Path) -> None:
        self._path, self.origin = path, str(path)

    def index(self) -> str:
        status = self._path.stat()
        if status.st_size < _REMEMBERED_BYTES:
            return super().index()
        # Gigabytes of images are read once, not once a notebook.
        stamp = str(self._path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns
        memo = cache_folder() / "images" / f"{digest(_INDEX_VERSION, stamp)}.json"
        with suppress(OSError, ValueError):
            return json.loads(memo.read_bytes())
        index = super().index()
        with suppress(OSError):
            write_atomically(memo, json.dumps(index).encode())
        return index

    def raw_records(self, wanted: Collection[int] | None = None) -> Iterator[tuple[int, Any]]:
        with _arrow_errors(), _batches(self._path, wanted) as (schema, batches):
            read = _reader(schema)
            for start, batch in batches:
                for offset in range(0, len(batch), _ROWS_AT_ONCE):
                    part = batch.slice(offset, _ROWS_AT_ONCE)
                    if _holds_any(start + offset, len(part), wanted):
                        yield from enumerate(read(part), start + offset)


def _holds_any(start: int, count: int, wanted: Collection[int] | None) -> bool:
    return wanted is None or any(at in wanted for at in range(start, start + count))


@contextmanager
def _batches(
    path: Path, wanted: Collection[int] | None
) -> Iterator[tuple[Any, Iterator[tuple[int, Any]]]]:
    """A file's schema, and its batches, each after the position of its first row."""
    import pyarrow as pa
    from pyarrow import parquet

    def numbered(batches: Iterable[Any], start: int) -> Iterator[tuple[int, Any]]:
        for batch in batches:
            yield start, batch
            start += len(batch)

    def of_row_groups(file: Any) -> Iterator[tuple[int, Any]]:
        start = 0
        for group in range(file.num_row_groups):
            count = file.metadata.row_group(group).num_rows
            if _holds_any(start, count, wanted):
                batches = file.iter_batches(_ROWS_AT_ONCE, [group], use_threads=False)
                yield from numbered(batches, start)
            start += count

    try:
        if _start(path) == _ARROW_STREAM:
            with path.open("rb") as opened, pa.ipc.open_stream(opened) as stream:
                yield stream.schema, numbered(stream, 0)
        else:
            # Without a buffer, a row group's whole column would be read at once.
            with parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
                yield file.schema_arrow, of_row_groups(file)
    finally:
        pa.default_memory_pool().release_unused()


@contextmanager
def _arrow_errors() -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (FileNotFoundError, PermissionError):
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise formats.FormatError(
            f"cannot be read: it is damaged ({describe_error(error)}); save or fetch it again"
        ) from error


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _is_stored(path: Path) -> bool:
    """Whether a file is Arrow, or Parquet that holds bytes or was written by `datasets`."""
    import pyarrow as pa
    from pyarrow import parquet

    # The ordinary reader says what is wrong with a file, and can read a pipe.
    with suppress(pa.ArrowException, OSError, ValueError):
        if path.is_file() and _start(path) == _ARROW_STREAM:
            return True
        if path.is_file() and _start(path) == b"PAR1":
            with parquet.ParquetFile(path) as file:
                return b"huggingface" in (file.schema_arrow.metadata or {}) or any(
                    (column.physical_type, column.logical_type.type) == ("BYTE_ARRAY", "NONE")
                    for column in file.schema
                )
    return False


def _reader(schema: Any) -> Callable[[Any], list[dict[str, Any]]]:
    """Gives a batch's rows, with the names of class labels, and without tensors."""
    refuse_repeats(schema.names)
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = described.get("info", {}).get("features", {})
    tensors = {column.name: "<array>" for column in schema if _is_tensor(column.type)}
    kept = [name for name in schema.names if name not in (*tensors, "__index_level_0__")]

    def read(batch: Any) -> list[dict[str, Any]]:
        return [
            {name: _named(cell, features.get(name)) for name, cell in record.items()} | tensors
            for record in batch.select(kept).to_pylist()
        ]

    return read


def _is_tensor(kind: Any, depth: int = 0) -> bool:
    import pyarrow as pa

    kind = getattr(kind, "storage_type", kind)
    if hasattr(kind, "value_field"):
        return _is_tensor(kind.value_type, depth + 1)
    return depth > 2 and (pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _named(cell: object, feature: object) -> object:
    """A `ClassLabel` is stored as its number, which is -1 where the label is withheld."""
    if not (isinstance(feature, dict) and feature.get("_type") == "ClassLabel"):
        return cell
    names: Sequence[str] = feature.get("names", ())
    return names[cell] if isinstance(cell, int) and 0 <= cell < len(names) else None
