"""A table as the bytes of a file."""

import io

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

_ROWS_AT_ONCE = 10_000


def parquet(frame: pd.DataFrame) -> bytes:
    """Converted in parts, since Arrow copies the texts that rows share, and a reader wants few."""
    schema, packed = _schema(frame), io.BytesIO()
    with pq.ParquetWriter(packed, schema) as writer:
        for start in range(0, max(len(frame), 1), _ROWS_AT_ONCE):
            part = frame.iloc[start : start + _ROWS_AT_ONCE]
            writer.write_table(pa.Table.from_pandas(part, schema, preserve_index=False))
    return packed.getvalue()


def spreadsheet_csv(frame: pd.DataFrame) -> bytes:
    """CSV in which no text can become a formula, and which Excel reads as UTF-8."""
    safe = frame.copy()
    for name in safe.select_dtypes(exclude=["number", "bool"]).columns:
        safe[name] = safe[name].map(_as_text)
    safe.columns = [_as_text(name) for name in safe.columns]
    return safe.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")


def _schema(frame: pd.DataFrame) -> pa.Schema:
    """Arrow would copy a whole column of texts only to learn that they are texts."""
    blanked = frame.copy(deep=False)
    for name, column in frame.items():
        if column.dtype == object and pd.api.types.infer_dtype(column) == "string":
            blanked[name] = pd.Series("", frame.index, dtype=object)
    return pa.Schema.from_pandas(blanked, preserve_index=False)


def _as_text(value: object) -> object:
    starts_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if starts_formula else value
