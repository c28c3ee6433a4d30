"""Run folders: writing them and reading them back."""

from drivetrust._runs._columns import (
    FAILURES,
    OUTCOMES,
    TRIALS,
    plan_outcomes,
    text_column,
)
from drivetrust._runs._comparison import Comparison, compare_runs
from drivetrust._runs._earlier import earlier_correlation
from drivetrust._runs._gate import NO_WORSE, POOLED, judge
from drivetrust._runs._index import KEY, Indices, Key, Sample
from drivetrust._runs._manifest import MANIFEST, read_manifest
from drivetrust._runs._namesakes import outdated_notebooks
from drivetrust._runs._review import (
    NOTE_ONLY,
    VERDICTS,
    Export,
    Mark,
    Originals,
    export_questions,
    key_of,
    read_marks,
    save_mark,
)
from drivetrust._runs._run import Run, baseline_names, notebook_titles
from drivetrust._runs._samples import (
    Samples,
    absent_controls,
    built_in_corruption,
    sample_tables,
    source_keys,
    with_declarations,
)
from drivetrust._runs._scorecard import run_checks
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
from drivetrust._runs._writer import RunWriter, spreadsheet_csv

__all__ = [
    "DIFFERENCE",
    "DIFFERENCE_GAIN",
    "FAILURES",
    "KEY",
    "LONGEST_SIDE",
    "MANIFEST",
    "MOST_ROWS_SEARCHED",
    "NOTE_ONLY",
    "NO_WORSE",
    "OUTCOMES",
    "POOLED",
    "TRIALS",
    "VERDICTS",
    "Comparison",
    "Export",
    "Indices",
    "Key",
    "Mark",
    "Originals",
    "Run",
    "RunWriter",
    "Sample",
    "Samples",
    "absent_controls",
    "amplified",
    "baseline_names",
    "built_in_corruption",
    "change_between",
    "compare_runs",
    "earlier_correlation",
    "export_questions",
    "judge",
    "key_of",
    "notebook_titles",
    "outdated_notebooks",
    "plan_outcomes",
    "read_manifest",
    "read_marks",
    "run_checks",
    "sample_tables",
    "save_mark",
    "small_jpeg",
    "source_keys",
    "spreadsheet_csv",
    "stored_thumbnail",
    "text_column",
    "with_declarations",
    "worst_recipes",
]
