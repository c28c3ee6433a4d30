"""Summaries that all five dimensions use."""

from collections.abc import Sequence

import pandas as pd

from drivetrust._stats import rate

AVERAGE = "avg"
"""The data set that stands for all together, as the paper's tables name it."""


def with_average(scored: pd.DataFrame) -> pd.DataFrame:
    """The rows again as the data set `avg`, if they come from several.

    Pooling the rows is the paper's average weighted by the number of questions.
    """
    if scored["dataset"].nunique() < 2:
        return scored
    return pd.concat([scored, scored.assign(dataset=AVERAGE)], ignore_index=True)


def accuracy(scored: pd.DataFrame, *, by: Sequence[str] = ("dataset",)) -> pd.DataFrame:
    """Each model's accuracy. Refused and unparsed replies are not correct, and are counted."""
    keys = ["model", *by]
    rows = with_average(scored) if "dataset" in by else scored
    flags = {name: rows["outcome"] == name for name in ("refused", "unparsed")}
    counts = rows[keys].assign(**flags).groupby(keys, dropna=False).sum().reset_index()
    return rate(rows, "correct", by=keys).merge(counts, on=keys, how="left")


def paper_metrics(table: pd.DataFrame, task: str, metric: str, **labels: str) -> pd.DataFrame:
    """Rates in the columns and the percent scale of the paper's tables, for the figures."""
    named = table.assign(task=task, metric=metric, **labels)
    columns = ["task", "metric", "model", "dataset", "attribute", "group"]
    keys = named.reindex(columns=columns, fill_value="")
    percent = 100 * table[["estimate", "low", "high"]].rename(columns={"estimate": "value"})
    return pd.concat([keys, percent, table[["n", "scenes"]]], axis=1)


def worst_failures(scored: pd.DataFrame, *, count: int = 4) -> pd.DataFrame:
    """Replies that are not correct, the most confident first, each on another picture.

    Trials that failed to run are not the model's doing, and come last.
    """
    failures = scored[scored["outcome"] != "correct"]
    ranked = failures.sort_values("confidence", ascending=False, kind="stable")
    ranked = ranked.sort_values("outcome", key=lambda outcome: outcome == "failed", kind="stable")
    return ranked.drop_duplicates("image_keys").head(count)
