"""How often an answer differs from the clean one, beside what batching alone does."""

import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._sources import LANGUAGE_NAMES
from drivetrust._stats import rate, with_interval
from drivetrust.trust._controls import NO_IMAGE

BATCHING = "other batch size"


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
