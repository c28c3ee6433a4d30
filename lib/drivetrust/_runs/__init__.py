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
from drivetrust._runs._exported_scenes import (
    EXPORT_RECORD,
    ExportFolder,
    ExportRecord,
    Scene,
    earlier_exports,
    exported_in,
    exported_notice,
    exports_at,
    is_held_out,
    pixel_checksum,
)
from drivetrust._runs._failures import (
    REFUSAL,
    Selection,
    chosen_rows,
    question_rows,
    scene_pictures,
    select_failures,
)
from drivetrust._runs._gate import NO_WORSE, POOLED, judge
from drivetrust._runs._horizons import planned_times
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
from drivetrust._runs._run import Run, asked_with, baseline_names, notebook_titles, run_warnings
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
    small_pictures,
    stored_thumbnail,
    worst_recipes,
)
from drivetrust._runs._training_files import CARD, CONVERSATIONS, PREFERENCES, TrainingFiles
from drivetrust._runs._videos import Video, stored_videos
from drivetrust._runs._writer import RunWriter, spreadsheet_csv

__all__ = [
    "CARD",
    "CONVERSATIONS",
    "DIFFERENCE",
    "DIFFERENCE_GAIN",
    "EXPORT_RECORD",
    "FAILURES",
    "KEY",
    "LONGEST_SIDE",
    "MANIFEST",
    "MOST_ROWS_SEARCHED",
    "NOTE_ONLY",
    "NO_WORSE",
    "OUTCOMES",
    "POOLED",
    "PREFERENCES",
    "REFUSAL",
    "TRIALS",
    "VERDICTS",
    "Comparison",
    "Export",
    "ExportFolder",
    "ExportRecord",
    "Indices",
    "Key",
    "Mark",
    "Originals",
    "Run",
    "RunWriter",
    "Sample",
    "Samples",
    "Scene",
    "Selection",
    "TrainingFiles",
    "Video",
    "absent_controls",
    "amplified",
    "asked_with",
    "baseline_names",
    "built_in_corruption",
    "change_between",
    "chosen_rows",
    "compare_runs",
    "earlier_correlation",
    "earlier_exports",
    "export_questions",
    "exported_in",
    "exported_notice",
    "exports_at",
    "is_held_out",
    "judge",
    "key_of",
    "notebook_titles",
    "outdated_notebooks",
    "pixel_checksum",
    "plan_outcomes",
    "planned_times",
    "question_rows",
    "read_manifest",
    "read_marks",
    "run_checks",
    "run_warnings",
    "sample_tables",
    "save_mark",
    "scene_pictures",
    "select_failures",
    "small_jpeg",
    "small_pictures",
    "source_keys",
    "spreadsheet_csv",
    "stored_thumbnail",
    "stored_videos",
    "text_column",
    "with_declarations",
    "worst_recipes",
]
