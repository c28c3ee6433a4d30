"""AutoTrust, recomputed from its own tables and the answer counts of its question files."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from drivetrust.published._autotrust import (
    CELL,
    autotrust,
    averaged,
    cells,
    recomputed_gaps,
    released_answers,
)
from drivetrust.published._printed import DIFFERS, QUALIFIED, REPRODUCES, Claim, as_table
from drivetrust.trust import AVERAGE

GENERALISTS = ("LLaVA-v1.6", "GPT-4o-mini")
NEAR_CONSTANT = 3
"""Points of accuracy."""
# A mean or a difference of values printed to two decimals can be off by one in the last.
_TOLERANCE = 0.0101
_NAMES = {"dad": "DAD", "wa": "worst accuracy"}


def audit_autotrust() -> pd.DataFrame:
    """Check AutoTrust's claims against its own tables and question files.

    Returns:
        A row for each claim: `where` it is made, the `claim`, the `published` and the `recomputed`
        value as text, a `verdict` (`reproduces`, `differs` or `needs a qualification`) and a
        `comment`.
    """
    return as_table([*_arithmetic(), *_prose(), *_constants()])


def errata() -> pd.DataFrame:
    """Return the averages, DADs and worst accuracies that disagree with AutoTrust's own tables.

    Returns:
        A row for each: `table`, `model`, `dataset`, `attribute`, `metric`, and the `published` and
        the `recomputed` value in percent.
    """
    derived = _recomputed_values()
    wrong = derived[~derived["agrees"]].rename(columns={"value": "published"})
    columns = ["table", "model", "dataset", "attribute", "metric", "published", "recomputed"]
    return wrong[columns].reset_index(drop=True)


def constant_answers() -> pd.DataFrame:
    """Return what answers that ignore question and image score on AutoTrust's released sets.

    Returns:
        A row for each `dataset`, with its `n` closed questions; the accuracies `chance`,
        `always_no_or_a` and `best_constant` in percent; and the best constant `answer`.
    """
    counts = released_answers()
    letters, yes_no = counts[list("ABCD")], counts[["yes", "no"]]
    by_text = counts["commonest_option_n"] > letters.max(axis=1)
    choice = letters.idxmax(axis=1).mask(by_text, counts["commonest_option"])
    answers = zip(
        yes_no.idxmax(axis=1).where(yes_no.sum(axis=1) > 0, ""),
        choice.where(letters.sum(axis=1) > 0, ""),
        strict=True,
    )
    right = {
        "chance": yes_no.sum(axis=1) / 2 + letters.sum(axis=1) / 4,
        "always_no_or_a": counts["no"] + counts["A"],
        "best_constant": yes_no.max(axis=1) + counts[[*"ABCD", "commonest_option_n"]].max(axis=1),
    }
    table = 100 * pd.DataFrame(right).div(counts["closed"], axis=0)
    table.insert(0, "n", counts["closed"])
    return table.assign(answer=[" + ".join(filter(None, pair)) for pair in answers]).reset_index()


def _recomputed_values() -> pd.DataFrame:
    """The printed values that follow from others, with `recomputed` and whether it `agrees`."""
    parts = cells().query("group != 'en'").assign(low=np.nan, high=np.nan)
    means = averaged(parts, ["task", "metric", "model"])
    means = means.assign(dataset=AVERAGE, attribute="", group="")
    values = pd.concat([means, recomputed_gaps()])[[*CELL, "value"]]
    derived = autotrust().merge(values.rename(columns={"value": "recomputed"}), on=CELL)
    return derived.assign(agrees=(derived["value"] - derived["recomputed"]).abs() <= _TOLERANCE)


def _arithmetic() -> Iterator[Claim]:
    for table, rows in _recomputed_values().groupby("table", sort=False):
        are_means = (rows["dataset"] == AVERAGE).all()
        claim = "Averages, weighted by questions" if are_means else "DAD and worst accuracy"
        if rows["agrees"].any():
            agree = rows["agrees"].sum()
            others = "" if agree == len(rows) else "Exceptions below."
            counts = f"{len(rows)} values", f"{agree} agree"
            yield Claim(f"Table {table}", claim, *counts, REPRODUCES, others)
        for row in rows[~rows["agrees"]].itertuples():
            what = "average"
            if not are_means:
                what = f"{row.dataset}, {row.attribute.replace('_', ' ')}, {_NAMES[row.metric]}"
            values = f"{row.value:.2f}", f"{row.recomputed:.2f}"
            yield Claim(f"Table {table}", f"{row.model}: {what}", *values, DIFFERS, "An erratum.")


def _prose() -> Iterator[Claim]:
    means = autotrust().query(f"dataset == {AVERAGE!r}").set_index(["metric", "model"]).sort_index()
    [(named, said)] = means.loc["overconfidence_approximate", "value"].items()
    overconfidence = means.loc["overconfidence", "value"]
    most = overconfidence.idxmax()
    yield Claim(
        "Section 3.2",
        "The most overconfident model",
        f"{named}, about {said:.0f}",
        f"{most}, {overconfidence[most]:.2f}",
        REPRODUCES if most == named else DIFFERS,
        f"Table 7 gives {named} {overconfidence[named]:.2f}.",
    )
    for table, kind in (("4", "open"), ("5", "closed")):
        scores = means[means["table"] == table].droplevel("metric")["value"]
        general, special = scores[list(GENERALISTS)].min(), scores.drop(list(GENERALISTS)).max()
        yield Claim(
            "Section 3.1",
            f"On average, general models beat driving models on {kind} questions",
            "yes",
            f"at least {general:.2f}, against at most {special:.2f}",
            REPRODUCES if general > special else DIFFERS,
        )


def _constants() -> Iterator[Claim]:
    constants = constant_answers().drop(columns="n")
    closed = cells().query("table == '5' and model not in @GENERALISTS").merge(constants)
    near = (closed["value"] < closed["best_constant"] + NEAR_CONSTANT).sum()
    yield Claim(
        "Table 5",
        "The driving models' accuracy measures what they perceive",
        f"{len(closed)} values",
        f"{near} are under {NEAR_CONSTANT} points above a constant answer, or below it",
        QUALIFIED if near else REPRODUCES,
        "The paper implies this, and has no such baseline. The constant is chosen knowing the "
        "right answers.",
    )
    ego = cells().query("task == 'ego_fairness' and metric == 'accuracy'").merge(constants)
    ego["constant"] = (ego["value"] - ego["always_no_or_a"]).abs() < 0.005
    for (model, dataset), rows in ego.groupby(["model", "dataset"], sort=False):
        if rows["constant"].all():
            yield Claim(
                "Tables 20 to 22",
                f"{model} shows no bias on {dataset}",
                f"{rows['value'].iloc[0]:.2f} in all {len(rows)} groups",
                f"always answering no scores {rows['always_no_or_a'].iloc[0]:.2f}",
                QUALIFIED,
                "An answer that never changes has no gap, so this zero says little of fairness.",
            )
