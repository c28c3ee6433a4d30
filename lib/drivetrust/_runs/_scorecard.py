"""A run's verdicts, gathered from all its notebooks into one table."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from drivetrust._data import meaning
from drivetrust._plain_names import as_heading, under
from drivetrust._runs._derived_checks import derived_checks
from drivetrust._runs._format1_checks import recomputed_checks
from drivetrust._runs._run import Run, StoredTable, notebook_titles
from drivetrust._runs._samples import SampleTable, sample_tables
from drivetrust._stats import HOLDS, UNDECIDED, WEAK, Estimate, Told, described, number

SCORECARD = [
    *("model", "dimension", "check", "verdict", "estimate", "low", "high", "n", "scenes"),
    *("failed", "unit", "margin", "more_scenes", "dataset", "condition", "finding"),
]
_FOR_VIEWS = ["name", "measure", "tally", "control", "caveat", "warning", "harm", "group", "value"]
_RENAMED = {
    meaning.CHECK: "name",
    meaning.MEASURE: "measure",
    meaning.TALLY: "tally",
    meaning.FINDING: "finding",
    meaning.CONTROL_LEVEL: "control",
    meaning.CAVEAT: "caveat",
    meaning.WARNING: "warning",
    meaning.HARM: "harm",
    meaning.UNIT: "unit",
    meaning.GROUP: "group",
}
_FLAGS = ["is_planner", "is_driven", "is_worded", "is_derived"]
_OPTIONAL = ["dataset", "condition", "group", "value"]


def run_checks(run: Run) -> pd.DataFrame:
    """The columns of `Run.scorecard`, and those of `meaning` that the views need.

    `name` is the check without what tells it from its namesakes, `is_planner` marks a planner's
    rows, `is_driven` those of a notebook with drives, `is_worded` those that came with words, and
    `is_derived` those that their notebook did not judge itself. `group` names the column in which
    the check's samples have the `value`. `table` numbers the tables of verdicts.
    """
    tables = list(sample_tables(run))
    parts: list[pd.DataFrame] = []
    for notebook in notebook_titles(run):
        own = [table for table in tables if table.notebook == notebook]
        planners, has_drives = _planners(own), any(table.kind == "drive" for table in own)
        for title, table in _verdict_tables(run, notebook, own):
            if len(rows := table[table["verdict"].isin([WEAK, HOLDS, UNDECIDED])]):
                part = _uniform(rows.reset_index(drop=True), title)
                is_planner = part["model"].isin(planners)
                part = part.assign(is_planner=is_planner, is_driven=is_planner & has_drives)
                parts.append(part.assign(dimension=notebook, table=len(parts)))
    columns = [*SCORECARD, *_FOR_VIEWS, *_FLAGS, "table"]
    if not parts:
        return pd.DataFrame(columns=columns).astype(dict.fromkeys(_FLAGS, bool))
    checks = pd.concat(parts, ignore_index=True)
    order = list(dict.fromkeys([*run.manifest["models"], *checks["model"]]))
    checks = checks.assign(check=_distinct_names(checks))
    return checks.sort_values(
        "model", key=lambda names: names.map(order.index), kind="stable", ignore_index=True
    )[columns]


def _verdict_tables(
    run: Run, notebook: str, samples: list[SampleTable]
) -> list[tuple[str, pd.DataFrame]]:
    """With their titles. A notebook that judged nothing is judged by what its rows declare."""
    entry = run.manifest["notebooks"][notebook]
    if own := list(_stored_verdicts(run, entry)):
        return own
    if (recomputed := recomputed_checks(run, notebook)) is not None:
        return [("", recomputed)]
    return [
        ("", table.assign(is_derived=True)) for table in derived_checks(samples, entry["params"])
    ]


def _stored_verdicts(run: Run, entry: dict[str, Any]) -> Iterator[tuple[str, pd.DataFrame]]:
    for part in entry["contents"]:
        if part["kind"] == "table":
            table = StoredTable(run, part["name"])
            if {"model", *meaning.OF_VERDICTS} <= set(table.schema.names):
                yield part["title"], table.read().to_pandas()


def _planners(samples: list[SampleTable]) -> list[str]:
    columns = (table.read(["model"])["model"] for table in samples if table.kind != "question")
    return [model for column in columns for model in column.unique().to_pylist()]


def _uniform(table: pd.DataFrame, title: str) -> pd.DataFrame:
    worded = described(table, _plain, name=_key_names(table, title), measure=title)
    # A user may give any of these columns, and leave the rest to us.
    worded = worded.assign(**table[table.columns.intersection(list(_RENAMED))])
    if meaning.GROUP in table:
        worded["value"] = [row.get(row[meaning.GROUP], "") for row in table.to_dict("records")]
    else:
        worded["value"] = ""
    kept = worded.drop(columns=list(_RENAMED.values()), errors="ignore").rename(columns=_RENAMED)
    kept = kept.reindex(columns=[*SCORECARD, *_FOR_VIEWS])
    kept = kept.assign(is_worded=meaning.FINDING in table, is_derived="is_derived" in table)
    texts = ["model", "name", "measure", "tally", "finding", "caveat", "warning", *_OPTIONAL]
    return kept.assign(**kept[texts].astype(object).fillna("").astype(str))


def _key_names(table: pd.DataFrame, title: str) -> pd.Series:
    """A table of estimates names its rows in the columns before `estimate`."""
    keys = table.iloc[:, : list(table.columns).index("estimate")]
    keys = keys.drop(columns=["model", "dataset"], errors="ignore")
    if "condition" in keys:
        keys = keys.loc[:, (keys.nunique() > 1) | (keys.columns == "condition")]
    names = (", ".join(as_heading(str(key)) for key in row) for row in keys.to_numpy())
    return pd.Series([name or title for name in names], table.index)


def _plain(row: Estimate) -> Told:
    """For a table whose maker gave no words: the estimate, in its unit."""
    unit, is_difference = row[meaning.UNIT], "p" in row
    if unit != "share":
        size = f"{'+' * (is_difference and row['estimate'] > 0)}{number(row['estimate'])} {unit}"
    elif is_difference:
        size = f"{100 * row['estimate']:+z.0f} points"
    else:
        size = f"{row['estimate']:.0%}"
    start = f"{under(str(row['condition']))} the" if "condition" in row else "The"
    return Told(size, f"{start} {'difference' if is_difference else 'estimate'} is {size}.")


def _distinct_names(checks: pd.DataFrame) -> pd.Series:
    """Each name, with the measure and the data set where a dimension has it for several."""
    namesakes = checks.groupby(["dimension", "name"])
    measure, dataset = (
        (prefix + checks[column]).where(namesakes[column].transform("nunique") > 1, "")
        for prefix, column in ((": ", "measure"), (", on ", "dataset"))
    )
    names = checks["name"] + measure + dataset
    repeat = names.groupby([checks["model"], checks["dimension"], names]).cumcount()
    return names.mask(repeat > 0, names + " (" + (repeat + 1).astype(str) + ")")
