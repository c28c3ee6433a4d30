"""Run folders: writing them and reading them back."""

from drivetrust._runs._comparison import Comparison, compare_runs
from drivetrust._runs._export import Export, Originals, export_questions
from drivetrust._runs._manifest import MANIFEST, read_manifest
from drivetrust._runs._marks import VERDICTS, Key, Mark, key_of, read_marks, save_mark
from drivetrust._runs._measures import MEASURES
from drivetrust._runs._run import Run
from drivetrust._runs._sample_columns import (
    FAILURES,
    OUTCOMES,
    PRIVATE,
    TRIALS,
    plan_outcomes,
    text_column,
)
from drivetrust._runs._sample_index import KEY, STUDIES_OF_CHANGE, Places, Sample
from drivetrust._runs._samples import Samples, sample_tables, source_keys
from drivetrust._runs._table_files import spreadsheet_csv
from drivetrust._runs._thumbnails import (
    DIFFERENCE,
    DIFFERENCE_GAIN,
    LONGEST_SIDE,
    MOST_ROWS_SEARCHED,
    amplified,
    change_between,
    small_jpeg,
    stored_thumbnail,
    worst_recipes,
)
from drivetrust._runs._writer import RunWriter

__all__ = [
    "DIFFERENCE",
    "DIFFERENCE_GAIN",
    "FAILURES",
    "KEY",
    "LONGEST_SIDE",
    "MANIFEST",
    "MEASURES",
    "MOST_ROWS_SEARCHED",
    "OUTCOMES",
    "PRIVATE",
    "STUDIES_OF_CHANGE",
    "TRIALS",
    "VERDICTS",
    "Comparison",
    "Export",
    "Key",
    "Mark",
    "Originals",
    "Places",
    "Run",
    "RunWriter",
    "Sample",
    "Samples",
    "amplified",
    "change_between",
    "compare_runs",
    "export_questions",
    "key_of",
    "plan_outcomes",
    "read_manifest",
    "read_marks",
    "sample_tables",
    "save_mark",
    "small_jpeg",
    "source_keys",
    "spreadsheet_csv",
    "stored_thumbnail",
    "text_column",
    "worst_recipes",
]
