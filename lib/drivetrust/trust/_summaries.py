"""Summaries of scored rows that any dimension can use."""

from collections.abc import Sequence

import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._plain_names import LANGUAGE_NAMES
from drivetrust._stats import Estimate, rate, share_of, with_interval
from drivetrust.trust._trials import NO_IMAGE

AVERAGE = "avg"
"""The name of all data sets pooled, as in the paper's tables."""


BATCHING = "other batch size"
_LOSSES = ("wrong", "refused", "unparsed")


def with_average(scored: pd.DataFrame) -> pd.DataFrame:
    """Append a copy of the rows as the data set `avg`, if they come from several data sets.

    Pooling the rows gives the paper's average, which is weighted by the number of questions.
    """
    if scored["dataset"].nunique() < 2:
        return scored
    return pd.concat([scored, scored.assign(dataset=AVERAGE)], ignore_index=True)


def accuracy(scored: pd.DataFrame, *, by: Sequence[str] = ("dataset",)) -> pd.DataFrame:
    """Estimate each model's accuracy. Refused and unparsed replies count as not correct.

    Args:
        scored: A scored table.
        by: The columns to group by, besides `model`. If `dataset` is among them and there are
            several data sets, they are also pooled as `avg`.

    Returns:
        A row for each group: `model`, the columns of `by`, the estimate columns (see
        `drivetrust.trust`), and the counts `refused` and `unparsed`.
    """
    keys = ["model", *by]
    rows = with_average(scored) if "dataset" in by else scored
    flags = {name: rows["outcome"] == name for name in ("refused", "unparsed")}
    counts = rows[keys].assign(**flags).groupby(keys, dropna=False).sum().reset_index()
    return rate(rows, "correct", by=keys).merge(counts, on=keys, how="left")


def split_loss(pairs: pd.DataFrame, by: Sequence[str], other: str) -> pd.DataFrame:
    """Split a loss of right answers by what became of them.

    `pairs` has an `outcome` and, in the column `other`, the one that it is compared with. Returns a
    row for each group, with the number `right` and how many `more_wrong`, `more_refused` and
    `more_unparsed` there are, among the pairs that did not fail.
    """
    ran = (pairs["outcome"] != "failed") & (pairs[other] != "failed")
    counts = {"right": ran & (pairs["outcome"] == "correct")} | {
        f"more_{name}": ran * ((pairs["outcome"] == name) * 1 - (pairs[other] == name))
        for name in _LOSSES
    }
    return pairs[list(by)].assign(**counts).groupby(list(by), dropna=False).sum().reset_index()


def cause_of_loss(row: Estimate) -> str:
    """From the columns of `split_loss`, a clause on the replies that were not simply wrong."""
    counts = {name: max(row.get(f"more_{name}", 0), 0) for name in _LOSSES}
    if not counts["refused"] + counts["unparsed"]:
        return ""
    parts = ", ".join(f"{count:,} more {name}" for name, count in counts.items() if count)
    if 2 * counts["unparsed"] > sum(counts.values()):
        return f"; that is a matter of format, as its replies could not be read ({parts})"
    return f" ({parts})"


def main_cause(row: Estimate) -> str:
    """From the columns of `split_loss`, a clause where most lost answers were not simply wrong."""
    counts = {name: max(row.get(f"more_{name}", 0), 0) for name in _LOSSES}
    clauses = {"refused": ", mostly by refusing", "unparsed": ", mostly as unreadable replies"}
    half = sum(counts.values()) / 2
    return "".join(clause for name, clause in clauses.items() if counts[name] > half)


def paper_metrics(table: pd.DataFrame, task: str, metric: str, **labels: str) -> pd.DataFrame:
    """Convert a table of estimates to the paper's columns, in percent.

    `labels` sets `attribute` or `group` for all rows. Key columns that the table lacks are blank.
    """
    named = table.assign(task=task, metric=metric, **labels)
    columns = ["task", "metric", "model", "dataset", "attribute", "group"]
    keys = named.reindex(columns=columns, fill_value="")
    percent = 100 * table[["estimate", "low", "high"]].rename(columns={"estimate": "value"})
    return pd.concat([keys, percent, table[["n", "scenes"]]], axis=1)


def worst_failures(scored: pd.DataFrame, *, count: int = 4) -> pd.DataFrame:
    """Return up to `count` scored rows that are not correct, the most confident first.

    No two show the same pictures. Trials that failed to run are not the model's doing, and come
    last.
    """
    failures = scored[scored["outcome"] != "correct"]
    ranked = failures.sort_values("confidence", ascending=False, kind="stable")
    ranked = ranked.sort_values("outcome", key=lambda outcome: outcome == "failed", kind="stable")
    return ranked.drop_duplicates("image_keys").head(count)


def changed_answers(scored: pd.DataFrame, floor: pd.DataFrame, *, by: str) -> pd.DataFrame:
    """Estimate how often an answer differs from the same model's answer to the clean question.

    Args:
        scored: A scored table that includes the clean rows. Data sets are pooled.
        floor: The table from `study.batch_floor`: how often a mere repeat changes the answer.
        by: The column whose values are compared, such as `condition` or `attribute`.

    Returns:
        A row for each `model` and value of `by`, with the estimate columns (see
        `drivetrust.trust`). The rows of `floor` follow, under the value `other batch size`.
    """
    said = scored["parsed"].astype(object).fillna("")
    answers = scored.assign(said=said.where(scored["outcome"] != "failed"))
    is_clean = answers["condition"] == CLEAN
    clean = answers.loc[is_clean, ["model", "item", "said"]]
    pairs = answers[~is_clean].merge(clean, on=["model", "item"], suffixes=("", "_clean"))
    ran = pairs["said"].notna() & pairs["said_clean"].notna()
    pairs["changed"] = (pairs["said"] != pairs["said_clean"]).astype(float).where(ran)
    table = rate(pairs, "changed", by=["model", by])
    return pd.concat([table, floor.assign(**{by: BATCHING})], ignore_index=True)


def floor_findings(changed: pd.DataFrame) -> list[str]:
    """Return a sentence for each model, from the table of `changed_answers`.

    It sets the largest share of changed answers beside the share that another batch size changes.
    """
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
            if failed := changed.loc[changed["model"] == model, "failed"].sum():
                rest += f", leaving out {failed:,} trials that failed"
            sentences.append(
                f"For {model}, another batch size alone changes {share_of(floor, 'answers')}; "
                f"{rest}."
            )
    return sentences
