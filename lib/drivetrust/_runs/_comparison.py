"""Two runs, compared on the samples that they share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from drivetrust._errors import UserError
from drivetrust._runs._measures import GROUP, MEASURES, measured_samples
from drivetrust._runs._run import Run
from drivetrust._schema import suggestion
from drivetrust._stats import MINIMUM_SCENES, SIGNIFICANCE, adjust, difference_test

Verdict = Literal["pass", "regression", "undecided"]

# Beyond this share of pairs lost to failed trials, the rest are no fair sample.
_MOST_LOST = 0.05
_TEST = ["model", *GROUP, "measure"]
_SAMPLE = [*_TEST, "item", "exact_condition", "occurrence"]


@dataclass(frozen=True)
class Comparison:
    differences: pd.DataFrame
    """New minus old for each model, group and measure, with its `verdict`."""
    changed: pd.DataFrame
    """The samples whose value changed, those that got worse first."""
    notes: list[str]

    @property
    def verdict(self) -> Verdict:
        found = set(self.differences["verdict"])
        if "regression" in found:
            return "regression"
        return "undecided" if "undecided" in found else "pass"


def compare_runs(
    old: Run,
    new: Run,
    *,
    tolerance: float = 0.0,
    tolerance_m: float = 0.0,
    pairs: Mapping[str, str] | None = None,
    only: Sequence[str] = (),
) -> Comparison:
    """`pairs` gives old models' new names. `tolerance` is for rates and `tolerance_m` in metres."""
    before, after = measured_samples(old), measured_samples(new)
    for name in only:
        if name not in (known := set(before["dimension"])):
            raise UserError(f"{old.folder} has no samples of {name!r}; {suggestion(name, known)}")
    if only:
        before, after = (rows[rows["dimension"].isin(only)] for rows in (before, after))
    renamed = _model_pairs(before, after, pairs or {})
    if renamed and old.folder == new.folder:
        # A model against itself says nothing, and would weaken the corrected tests.
        before = before[before["model"].isin(renamed)]
        after = after[after["model"].isin(renamed.values())]
    before = before[before["model"].isin(renamed) | ~before["model"].isin(renamed.values())]
    before = before.assign(model=before["model"].replace(renamed))
    shared = before.merge(
        after.drop(columns=["scene", "scene_unit", "question"]),
        on=_SAMPLE,
        suffixes=("_old", "_new"),
    )
    if shared.empty:
        raise UserError(
            f"{old.folder} and {new.folder} share no scored sample of one model; run both on the "
            "same data under the same data set names, and match models with --pair OLD=NEW."
        )
    shared["difference"] = shared["value_new"] - shared["value_old"]
    notes = [f"{name} is compared with {renamed[name]}." for name in renamed]
    notes += _settings_that_differ(old, new, shared["dimension"].unique())
    for run, rows in ((old, before), (new, after)):
        if alone := len(_samples_of(rows)) - len(_samples_of(shared)):
            notes.append(f"{alone:,} samples are only in {run.folder}, and were left out.")
    differences = _judged(_tested(shared), _missing(before, shared), tolerance, tolerance_m)
    return Comparison(differences, _changed(shared), notes)


def _model_pairs(old: pd.DataFrame, new: pd.DataFrame, given: Mapping[str, str]) -> dict[str, str]:
    """Besides those given: a dimension's one model that is only in each run, as two checkpoints."""
    for names, rows, side in ((given.keys(), old, "old"), (given.values(), new, "new")):
        for name in set(names) - (known := set(rows["model"])):
            raise UserError(
                f"--pair: the {side} run has no model {name!r}; {suggestion(name, known)}"
            )
    if len(set(given.values())) < len(given):
        raise UserError(
            "--pair names one new model twice; compare it with one old model at a time."
        )
    pairs = dict(given)
    for dimension in old["dimension"].unique():
        before, after = (
            set(rows.loc[rows["dimension"] == dimension, "model"]) for rows in (old, new)
        )
        gone = before - set(new["model"]) - pairs.keys()
        come = after - set(old["model"]) - set(pairs.values())
        if len(gone) == len(come) == 1:
            pairs[gone.pop()] = come.pop()
        elif gone and come:
            raise UserError(
                f"It is unclear which of {', '.join(sorted(gone))} became which of "
                f"{', '.join(sorted(come))}; say so with --pair OLD=NEW."
            )
    return pairs


def _settings_that_differ(old: Run, new: Run, dimensions: Sequence[str]) -> Iterator[str]:
    for key in ("seed", "scoring", "closed_tokens", "open_tokens", "paper_seed"):
        values = (
            [run.manifest["notebooks"][name]["params"].get(key) for run in (old, new)]
            for name in dimensions
        )
        if pair := next((pair for pair in values if pair[0] != pair[1]), None):
            yield f"`{key}` was {pair[0]} and is {pair[1]}, so not all change is the model's."


def _samples_of(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop_duplicates([name for name in _SAMPLE if name != "measure"])


def _tested(shared: pd.DataFrame) -> pd.DataFrame:
    is_rate = shared["measure"].map(lambda name: MEASURES[name].is_rate)
    parts = [
        difference_test(rows, "difference", _TEST, binary=bool(binary))
        for binary, rows in shared.groupby(is_rate)
    ]
    paired = shared["difference"].notna()
    means = shared[_TEST].assign(
        old=shared["value_old"].where(paired),
        new=shared["value_new"].where(paired),
        lost=shared["value_old"].notna() & (shared["outcome_new"] == "failed"),
    )
    table = means.groupby(_TEST, sort=False).mean().reset_index().merge(pd.concat(parts), on=_TEST)
    # All the tests of one comparison are one family, whatever their measure.
    return table.assign(p_adjusted=adjust(table["p"].to_numpy()))


def _missing(before: pd.DataFrame, shared: pd.DataFrame) -> pd.DataFrame:
    """What the old run measured and the new one did not, which must not pass unseen."""
    groups = before[_TEST].drop_duplicates()
    found = groups.merge(shared[_TEST].drop_duplicates(), how="left", indicator=True)
    absent = found[found["_merge"] == "left_only"].drop(columns="_merge")
    return absent.assign(n=0, scenes=0, failed=0, note="the new run has none of these samples")


def _judged(
    tested: pd.DataFrame, missing: pd.DataFrame, tolerance: float, tolerance_m: float
) -> pd.DataFrame:
    table = pd.concat([tested, missing], ignore_index=True) if len(missing) else tested
    measures = [MEASURES[name] for name in table["measure"]]
    harm = table["estimate"] * [measure.harm for measure in measures]
    allowed = np.array([tolerance if measure.is_rate else tolerance_m for measure in measures])
    is_clear, lost_many = table["p_adjusted"] < SIGNIFICANCE, table["lost"] > _MOST_LOST
    verdicts = {
        "regression": is_clear & (harm > allowed + 1e-12),
        "undecided": (table["scenes"] < MINIMUM_SCENES) | lost_many,
        "within tolerance": is_clear & (harm > 0),
        "improvement": is_clear,
    }
    return table.drop(columns="lost").assign(
        note=table["note"].mask(
            lost_many, f"over {_MOST_LOST:.0%} of its new trials failed to run"
        ),
        verdict=np.select(list(verdicts.values()), list(verdicts), "no clear change"),
    )


def _changed(shared: pd.DataFrame) -> pd.DataFrame:
    rows = shared[shared["difference"].abs() > 1e-9]
    harm = rows["difference"] * rows["measure"].map(lambda name: MEASURES[name].harm).astype(float)
    rows = rows.assign(worse=harm > 0, condition=rows["exact_condition"])
    columns = [*_TEST, "item", "scene", "question", "worse"]
    columns += [
        f"{name}_{side}" for name in ("value", "outcome", "reply") for side in ("old", "new")
    ]
    return rows.iloc[np.argsort(-harm.to_numpy(), kind="stable")][columns].reset_index(drop=True)
