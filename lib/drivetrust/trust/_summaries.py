"""Summaries that all five dimensions use."""

from collections.abc import Sequence

import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._sources import LANGUAGE_NAMES
from drivetrust._stats import rate, with_interval
from drivetrust.trust._trials import NO_IMAGE

AVERAGE = "avg"
"""The data set that stands for all together, as the paper's tables name it."""


BATCHING = "other batch size"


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


def changed_answers(scored: pd.DataFrame, floor: pd.DataFrame, *, by: str) -> pd.DataFrame:
    """For each model and level of `by`, over all data sets. `floor` is `study.batch_floor`'s."""
    answers = scored.assign(said=scored["parsed"].fillna("").where(scored["outcome"] != "failed"))
    is_clean = answers["condition"] == CLEAN
    clean = answers.loc[is_clean, ["model", "item", "said"]]
    pairs = answers[~is_clean].merge(clean, on=["model", "item"], suffixes=("", "_clean"))
    ran = pairs["said"].notna() & pairs["said_clean"].notna()
    pairs["changed"] = (pairs["said"] != pairs["said_clean"]).astype(float).where(ran)
    table = rate(pairs, "changed", by=["model", by])
    return pd.concat([table, floor.assign(**{by: BATCHING})], ignore_index=True)


def floor_findings(changed: pd.DataFrame) -> list[str]:
    """From `changed_answers`: for each model, the largest share beside that of batching."""
    sentences = []
    by = changed.columns[1]
    for model, own in changed.dropna(subset="estimate").groupby("model", sort=False):
        ranked = own.sort_values("estimate", ascending=False, kind="stable").to_dict("records")
        floors = [row for row in ranked if row[by] == BATCHING]
        others = [row for row in ranked if row[by] not in (BATCHING, NO_IMAGE)]
        for floor, most in zip(floors, others, strict=False):
            name = LANGUAGE_NAMES.get(most[by], most[by])
            largest = f"the largest effect, of {name}, is {with_interval(most, percent=True)}"
            rest = largest if most["estimate"] else f"no {by} changes any"
            sentences.append(
                f"Another batch size alone changes {with_interval(floor, percent=True)} of the "
                f"answers of {model}; {rest}."
            )
    return sentences
