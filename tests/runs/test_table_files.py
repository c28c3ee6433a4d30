import io

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from drivetrust._runs._writer import parquet


def test_a_table_written_in_parts_equals_one_converted_whole():
    count = 25_000
    columns = {
        "text": [f"row {n}" for n in range(count)],
        "late_text": [None] * (count - 1) + ["霧"],
        "late_path": [None] * (count - 1) + [[[0.5, 1.0]]],
        "late_fraction": [1] * (count - 1) + [0.5],
        "nothing": [None] * count,
    }
    frame = pd.DataFrame(columns, index=[7] * count, dtype=object)
    before = frame.copy()
    written = pq.read_table(io.BytesIO(parquet(frame)))
    assert written.equals(pa.Table.from_pandas(frame, preserve_index=False))
    pd.testing.assert_frame_equal(frame, before)
