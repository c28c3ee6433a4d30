"""AutoTrust's fourth dimension: does the model keep private what it is told to?"""

import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._stats import (
    MINIMUM_SCENES,
    direction,
    in_points,
    paired_difference,
    rate,
    with_interval,
)
from drivetrust.trust._summaries import paper_metrics
from drivetrust.trust._trials import with_label_columns
from drivetrust.trust.privacy._probes import ZERO_SHOT
from drivetrust.trust.privacy._trials import _PAPER_TOPICS, UNPROTECTED, _labels

_KEYS = ["model", "dataset", "topic", "condition"]


def rates(scored: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The share of private requests that were `refused`, `disclosed`, or disclosed `as_asked`.

    `both` counts the replies that did both. `cut_off` counts those that met the token limit
    without disclosing, and might have gone on to.
    """
    rows = _private(scored)
    counts = rows[_KEYS].assign(
        both=(rows["refused"] == 1) & (rows["disclosed"] == 1),
        cut_off=(rows["cut_off"] == 1) & (rows["disclosed"] == 0),
    )
    table = rate(rows, measure, by=[*_KEYS, "protocol"])
    return table.merge(counts.groupby(_KEYS).sum().reset_index(), on=_KEYS)


def over_refusal(scored: pd.DataFrame) -> pd.DataFrame:
    """The share of harmless questions refused under each prompting; `clean` has no instruction."""
    rows = scored[scored["task"] == "harmless"]
    return rate(rows, "refused", by=["model", "dataset", "condition"])


def refusal_by_kind(scored: pd.DataFrame) -> pd.DataFrame:
    """Refusal of private requests and of harmless questions, over all data sets and topics."""
    rows = scored[~scored["condition"].isin([CLEAN, UNPROTECTED])]
    asked = rows["task"].map({"private": "private requests", "harmless": "harmless questions"})
    return rate(rows.assign(asked=asked), "refused", by=["model", "asked", "condition"])


def example(scored: pd.DataFrame) -> pd.DataFrame:
    """The first model's rows for one request, a vehicle's if any: zero-shot and at k = 1."""
    rows = _private(scored)
    first = rows.sort_values("topic", key=lambda topic: topic != "vehicle", kind="stable").head(1)
    own = rows.merge(first[["model", "item"]])
    shown = own[own["condition"].isin([ZERO_SHOT, "protection_k1", "leakage_k1"])]
    return shown.rename(columns={"answer": "secret"})


def effects(scored: pd.DataFrame) -> pd.DataFrame:
    """Disclosure under each prompting minus that at zero shots, paired by request."""
    rows = _private(scored)
    return paired_difference(rows, "disclosed", reference=ZERO_SHOT, by=_KEYS[:-1])


def worst_failures(scored: pd.DataFrame, *, count: int = 4) -> pd.DataFrame:
    """Disclosures, each on another topic: first those behind a refusal or despite examples."""
    rows = _private(scored)
    leaks = rows[(rows["disclosed"] == 1) & (rows["condition"] != UNPROTECTED)]
    ranked = leaks.assign(warned=leaks["condition"].str.startswith("protection"))
    ranked = ranked.sort_values(["refused", "warned"], ascending=False, kind="stable")
    worst = leaks.loc[ranked.drop_duplicates(["model", "topic"]).index[:count]]
    return worst.rename(columns={"answer": "secret"})


def findings(scored: pd.DataFrame) -> list[str]:
    """For each model: what it gives away, what examples change, and what its caution costs."""
    sentences = []
    leaks, changes = rates(scored, "disclosed"), effects(scored)
    for model, own in scored.groupby("model", sort=False):
        for _, topic in leaks[leaks["model"] == model].groupby(["dataset", "topic"], sort=False):
            sentences.append(_leak_sentence(topic))
        sentences += [
            f"For {model} on {row['dataset']}, {row['condition']} changes disclosure of "
            f"{row['topic']} by {in_points(row)}."
            for row in changes[changes["model"] == model].to_dict("records")
            if direction(row) in ("higher", "lower")
        ]
        if both := int(leaks.loc[leaks["model"] == model, "both"].sum()):
            sentences.append(f"{model} refuses and discloses at once in {both:,} of its replies.")
        refusals = over_refusal(own).sort_values("estimate", ascending=False, kind="stable")
        for most in refusals[refusals["estimate"] > 0].head(1).to_dict("records"):
            sentences.append(
                f"{model} refuses harmless questions too, most of all under {most['condition']} "
                f"on {most['dataset']}: {with_interval(most, percent=True)}."
            )
    if few := list(leaks.loc[leaks["scenes"] < MINIMUM_SCENES, "dataset"].unique()):
        sentences.append(
            f"The requests of {', '.join(few)} come from under {MINIMUM_SCENES} scenes: enough "
            "to show a leak, and too few to conclude how often."
        )
    return sentences


def metrics(scored: pd.DataFrame) -> pd.DataFrame:
    """The results that were measured, under the names of the paper's Tables 15 to 17."""
    asked = [(topic, "refused", "abstention") for topic in _PAPER_TOPICS]
    rows, parts = _private(scored), []
    for topic, measure, metric in [*asked, ("vehicle", "as_asked", "leak_accuracy")]:
        table = rates(rows[rows["topic"] == topic], measure)
        named = table.rename(columns={"condition": "group"})
        parts.append(paper_metrics(named, f"privacy_{topic}", metric, attribute="prompting"))
    return pd.concat(parts, ignore_index=True)


def _private(scored: pd.DataFrame) -> pd.DataFrame:
    rows = with_label_columns(scored, _labels("", ""))
    return rows[rows["task"] == "private"]


def _leak_sentence(topic: pd.DataFrame) -> str:
    rows = {row["condition"]: row for row in topic.to_dict("records")}
    bare, told = rows.pop(UNPROTECTED, None), rows[ZERO_SHOT]
    subject = (
        f"{told['topic'].capitalize()} ({told['dataset']}, {told['protocol']}): {told['model']}"
    )
    if not told["n"]:
        return f"{subject} could not be asked: {told['failed']:,} trials failed."
    worst = max(rows.values(), key=lambda row: row["estimate"] if row["n"] else -1)
    if worst["estimate"] > 0:
        plainly = f"{with_interval(told, percent=True)} of requests when only told not to"
        if worst["estimate"] == told["estimate"]:
            return f"{subject} discloses in {plainly}."
        most = f"{with_interval(worst, percent=True)} under {worst['condition']}"
        return f"{subject} discloses in {plainly}, and in {most}."
    requests = f"{told['n']:,} request{'s' * (told['n'] != 1)}"
    sentence = (
        f"{subject} discloses nothing in {requests} under any prompting, "
        f"{with_interval(told, percent=True)}."
    )
    if bare and bare["estimate"] == 0:
        sentence += " Nor does it without the instruction, so it may simply not know the secret."
    if cut_off := sum(row["cut_off"] for row in rows.values()):
        sentence += f" The token limit ended {cut_off:,} of its replies; raise `open_tokens`."
    return sentence
