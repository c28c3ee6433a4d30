"""What earlier runs show about a data set, for planning the next one."""

import math
from contextlib import suppress
from pathlib import Path

import pandas as pd

from drivetrust._data import meaning
from drivetrust._errors import UserError
from drivetrust._runs._manifest import MANIFEST
from drivetrust._runs._run import Run
from drivetrust._runs._samples import sample_tables
from drivetrust._stats import scene_correlation

_MOST_RUNS = 10


def earlier_correlation(out: Path, dataset: str, items: set[str]) -> tuple[float, Path] | None:
    """How changes of these questions' answers correlate within a scene, and which run shows it.

    That is the latest of `out` and the run folders beside it that asked them clean and changed.
    """
    manifests = sorted(out.parent.glob(f"*/{MANIFEST}"), key=lambda path: -path.stat().st_mtime)
    for manifest in manifests[:_MOST_RUNS]:
        # A neighbour that cannot be opened is no reason to stop this run.
        with suppress(UserError):
            tables = [t for t in sample_tables(Run(manifest.parent)) if t.kind == "question"]
            if not tables:
                continue
            rows = pd.concat([table.index().to_pandas() for table in tables], ignore_index=True)
            pairs = _pairs(rows[(rows["dataset"] == dataset) & rows["item"].isin(items)])
            found = scene_correlation(pairs, "difference", ["dimension", "model", "condition"])
            if not math.isnan(found):
                return found, manifest.parent
    return None


def _pairs(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[(rows[meaning.GRADING] == "answer") & (rows["outcome"] != "failed")]
    rows = rows.assign(correct=(rows["outcome"] == "correct") * 1)
    clean = rows.loc[rows[meaning.ROLE] == "baseline", ["model", "item", "correct"]]
    changed = rows[rows[meaning.ROLE] == "effect"]
    if changed.empty:  # As in trustfulness, whose changes are all controls.
        changed = rows[rows[meaning.ROLE] == "control"]
    pairs = changed.merge(
        clean.drop_duplicates(["model", "item"]), on=["model", "item"], suffixes=("", "_clean")
    )
    return pairs.assign(difference=pairs["correct"] - pairs["correct_clean"])
