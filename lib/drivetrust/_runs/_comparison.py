"""Two runs, compared on the samples that they share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from drivetrust._data import meaning
from drivetrust._engine import same_model
from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN
from drivetrust._models import PROMPT_KEYS
from drivetrust._runs._exported_scenes import exported_in, exported_notice
from drivetrust._runs._gate import TEST, Measures, harm_of, judge
from drivetrust._runs._horizons import horizon_caveats, on_shared_horizon, shared_horizons
from drivetrust._runs._run import Run, asked_with, notebook_titles, run_warnings
from drivetrust._runs._samples import SampleTable, sample_tables
from drivetrust._schema import suggestion
from drivetrust.planning import MISSES

Verdict = Literal["pass", "regression", "undecided"]

_SAMPLE = [*TEST, "item", "exact_condition", "occurrence"]
_KEPT = [
    *TEST[:-1],
    "item",
    "exact_condition",
    "scene",
    "scene_unit",
    "question",
    "outcome",
    "reply",
    meaning.PRIVATE,
    meaning.KIND,
]
_SETTINGS = (
    *("seed", "scoring", "closed_tokens", "open_tokens", "paper_seed"),
    *("drive_seconds", "replan_rate", "onset_s", "speed", "max_offset", "crosswind"),
)


@dataclass(frozen=True)
class Comparison:
    differences: pd.DataFrame
    """New minus old for each model, group and measure, and pooled, with its `verdict`."""
    changed: pd.DataFrame
    """The samples whose value changed, those that got worse first."""
    notes: list[str]
    measures: Measures
    margins: Mapping[str, float]
    """By unit. With any, a pass needs a loss beyond them to be ruled out."""
    caveats: list[str]
    """What the verdict must be read with."""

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
    margin: float | None = None,
    margin_m: float | None = None,
    pairs: Mapping[str, str] | None = None,
    only: Sequence[str] = (),
) -> Comparison:
    """`pairs` gives old models' new names. The limits are for rates, or in metres with `_m`."""
    (before, old_measures), (after, new_measures) = _measured_samples(old), _measured_samples(new)
    measures = old_measures | new_measures
    for name in only:
        if name not in (known := set(before["dimension"])):
            raise UserError(f"{old.folder} has no samples of {name!r}; {suggestion(name, known)}")
    is_in_metres = (margin_m is not None or tolerance_m > 0) and margin is None and not tolerance
    left_out, why = _measures_left_out(old, new, is_in_metres)

    def chosen(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows[rows["dimension"].isin(only)] if only else rows
        return rows[~(rows["measure"].isin(left_out) & (rows[meaning.KIND] == "plan"))]

    before, after = chosen(before), chosen(after)
    renamed = _model_pairs(before, after, pairs or {})
    horizons = shared_horizons(old, new, renamed)
    if len(horizons):
        before = chosen(_measured_samples(old, horizons.assign(model=horizons["was"]))[0])
        after = chosen(_measured_samples(new, horizons)[0])
    if renamed and old.folder == new.folder:
        # A model against itself says nothing, and would weaken the corrected tests.
        before = before[before["model"].isin(renamed)]
        after = after[after["model"].isin(renamed.values())]
    before = before[before["model"].isin(renamed) | ~before["model"].isin(renamed.values())]
    before = before.assign(model=before["model"].replace(renamed))
    shared = before.merge(
        after.drop(
            columns=["scene", "scene_unit", "question", "scale", meaning.PRIVATE, meaning.KIND]
        ),
        on=_SAMPLE,
        suffixes=("_old", "_new"),
    )
    if shared.empty:
        raise UserError(
            f"{old.folder} and {new.folder} share no scored sample of one model; run both on the "
            "same data, with the same names for the data sets and their images, and match models "
            "with --pair OLD=NEW."
        )
    shared["difference"] = shared["value_new"] - shared["value_old"]
    notes = [f"{name} is compared with {renamed[name]}." for name in renamed]
    notes += _settings_that_differ(old, new, shared["dimension"].unique())
    for run, rows in ((old, before), (new, after)):
        if alone := len(_samples_of(rows)) - len(_samples_of(shared)):
            notes.append(f"{alone:,} samples are only in {run.folder}, and were left out.")
    margins = {unit: m for unit, m in (("share", margin), ("m", margin_m)) if m is not None}
    tolerances = {"share": tolerance, "m": tolerance_m}
    missing = _missing(_not_excluded(before, new), shared)
    table = judge(shared[~_cannot_tell(shared)], missing, measures, tolerances, margins)
    titles = notebook_titles(old) | notebook_titles(new)
    return Comparison(
        table.assign(title=table["dimension"].map(titles)),
        _changed(shared, measures),
        notes,
        measures,
        margins,
        [
            *dict.fromkeys([*run_warnings(old), *run_warnings(new)]),
            *_exported_caveat(old, new, shared),
            *_blind_spots(shared),
            *why * bool((shared[meaning.KIND] == "plan").any()),
            *horizon_caveats(horizons.merge(shared[["dimension", "model"]].drop_duplicates())),
            *dict.fromkeys(_identity_caveats(old, new, shared, renamed)),
        ],
    )


def _cannot_tell(shared: pd.DataFrame) -> pd.Series:
    """Drives that ran and have no value, as `red_light` without a signal. They did not fail."""
    has_none = shared[["value_old", "value_new"]].isna().all(axis=1)
    has_run = (shared[["outcome_old", "outcome_new"]] != "failed").all(axis=1)
    return (shared[meaning.KIND] == "drive") & has_none & has_run


def _measures_left_out(old: Run, new: Run, is_in_metres: bool) -> tuple[list[str], list[str]]:
    """The planners' measures that this comparison cannot use, and the caveat that says so."""
    names = [measure.column for measure in meaning.ROAD_MEASURES]
    for run in (old, new):
        plans = [table.schema.names for table in sample_tables(run) if table.kind == "plan"]
        if plans and not any(set(names) <= set(columns) for columns in plans):
            return names, [
                f"{run.folder} was saved without misses and sideways errors, so they were not "
                "compared; run it again to add them."
            ]
    # Or a shift that the metres tolerate would stop the gate, by crossing the region's edge.
    if is_in_metres:
        return list(MISSES), [
            "The limits are in metres alone, so misses were not compared; add --margin or "
            "--tolerance for them."
        ]
    return [], []


def _exported_caveat(old: Run, new: Run, shared: pd.DataFrame) -> Iterator[str]:
    """Exported scenes matter only where both runs hold them."""
    compared = set(map(tuple, shared[["dataset", "scene"]].drop_duplicates().to_numpy()))
    exported = exported_in([e for run in (old, new) for e in run.manifest["notebooks"].values()])
    if notice := exported_notice({name: own & compared for name, own in exported.items()}):
        yield notice


def _blind_spots(shared: pd.DataFrame) -> Iterator[str]:
    """What the two runs share, and yet could not be compared by."""
    for model, rows in shared.groupby("model", sort=False):
        samples = _samples_of(rows)
        old, new = ((samples[f"outcome_{side}"] == "failed").sum() for side in ("old", "new"))
        if old or new:
            yield (
                f"Trials of {model} that failed to run are left out: {old:,} in the old run, and "
                f"{new:,} in the new."
            )
        plans = rows[rows[meaning.KIND] == "plan"]
        for dataset, measured in plans.groupby("dataset", sort=False)["measure"].agg(set).items():
            if "malformed" in measured and "ade" not in measured:
                yield (
                    f"ADE needs true paths, and was not compared on {dataset}. So this says "
                    f"nothing of how well {model} drives, only of how far corruptions move it."
                )


def _identity_caveats(
    old: Run, new: Run, shared: pd.DataFrame, renamed: Mapping[str, str]
) -> Iterator[str]:
    """Whether the same replies are compared with themselves, and what their identity rests on."""
    old_names = {name: was for was, name in renamed.items()}
    for name, rows in shared.groupby("model", sort=False):
        records = [
            run.manifest["notebooks"][notebook]["models"].get(known_as, {})
            for notebook in rows["dimension"].unique()
            for run, known_as in ((old, old_names.get(str(name), name)), (new, name))
        ]
        is_one_model = all(
            before.get("identity") and after and same_model(before, after)
            for before, after in zip(records[::2], records[1::2], strict=True)
        )
        if (
            is_one_model
            and rows["reply_old"].equals(rows["reply_new"])
            and not rows["difference"].any()
        ):
            yield (
                f"Both runs hold the very same cached replies of {name}, so nothing could differ. "
                "If you changed the model, give it a new `version` and run it again."
            )
        yield from (caveat for record in records for caveat in record.get("caveats", ()))


def _measured_samples(
    run: Run, horizons: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, Measures]:
    """A row for each sample and measure; `value` is missing where the trial failed."""
    tables = list(sample_tables(run))
    parts = [part for table in tables for part in _measured(table, horizons) if len(part)]
    if not parts:
        raise UserError(
            f"{run.folder} has no scored questions or plans, and no drives; name a study's run."
        )
    rows = pd.concat(parts, ignore_index=True)
    measures = {(table.notebook, each.column): each for table in tables for each in table.measures}
    return rows.assign(occurrence=rows.groupby(_SAMPLE[:-1], sort=False).cumcount()), measures


def _measured(table: SampleTable, horizons: pd.DataFrame | None) -> Iterator[pd.DataFrame]:
    columns = ["scene_unit", *(measure.column for measure in table.measures)]
    columns += ["times"] * (table.kind == "plan")
    own = table.read(["model", *columns]).to_pandas().reindex(columns=columns)
    if table.kind == "plan":
        own["waypoints"] = own.pop("times").map(np.size)
        if horizons is not None:
            on_shared_horizon(table, own, horizons)
    rows = (
        table.index()
        .to_pandas()
        .assign(scene_unit=own["scene_unit"].astype(object).fillna("scene"))
    )
    rows = rows.assign(exact_condition=rows["condition"])
    rows["condition"] = rows["condition"].mask(rows[meaning.POOL] != "", rows[meaning.POOL])
    # A model that does worse without the image, or under any other control, has not regressed.
    rows = rows[~rows[meaning.ROLE].isin(["control", "auxiliary"])]
    for measure in table.measures:
        chosen = rows.assign(value=table.measured(own[measure.column]))
        # L2 sums over the waypoints, whereas a margin in metres is for each.
        is_summed = table.kind == "plan" and measure.column == "l2"
        chosen["scale"] = np.sqrt(own["waypoints"]) if is_summed else 1.0
        if measure.relative:
            chosen = chosen[chosen["exact_condition"] != CLEAN]
        if measure.column == "correct":
            chosen = chosen[chosen[meaning.GRADING] != "none"]
        yield chosen.loc[_applies(chosen), [*_KEPT, "value", "scale"]].assign(
            measure=measure.column
        )


def _applies(rows: pd.DataFrame) -> pd.Series:
    """Where a measure has values, or would have had but for failures.

    Footage without poses has no ADE, and a study's own measure may serve only some conditions.
    """
    has_value, dataset = rows["value"].notna(), rows["dataset"]
    is_lost = rows["outcome"].isin(["failed", "malformed"])
    all_failed = (rows["outcome"] == "failed").groupby(dataset).transform("all")
    in_dataset = has_value.groupby(dataset).transform("any") | all_failed
    condition = [dataset, rows["task"], rows["condition"]]
    return in_dataset & (has_value | is_lost).groupby(condition).transform("any")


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
    for key in _SETTINGS:
        values = (
            [run.manifest["notebooks"][name]["params"].get(key) for run in (old, new)]
            for name in dimensions
        )
        if pair := next((pair for pair in values if pair[0] != pair[1]), None):
            yield f"`{key}` was {pair[0]} and is {pair[1]}, so not all change is the model's."
    before, after = old.manifest["notebooks"], new.manifest["notebooks"]
    for key in PROMPT_KEYS:
        if any(asked_with(before[n], key) != asked_with(after[n], key) for n in dimensions):
            yield f"`{key}` differs between the runs, so not all change is the model's."


def _samples_of(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop_duplicates([name for name in _SAMPLE if name != "measure"])


def _not_excluded(before: pd.DataFrame, new: Run) -> pd.DataFrame:
    """Without the scenes that the new run was told to leave out, which it need not measure."""
    excluded = [
        (notebook, dataset, scene)
        for notebook, entry in new.manifest["notebooks"].items()
        for dataset, facts in entry["data"].items()
        for scene in facts.get("excluded", ())
    ]
    if not excluded:
        return before
    places = pd.MultiIndex.from_frame(before[["dimension", "dataset", "scene"]])
    return before[~places.isin(excluded)]


def _missing(before: pd.DataFrame, shared: pd.DataFrame) -> pd.DataFrame:
    """What the old run measured and the new one did not, which must not pass unseen."""
    groups = before[TEST].drop_duplicates()
    found = groups.merge(shared[TEST].drop_duplicates(), how="left", indicator=True)
    absent = found[found["_merge"] == "left_only"].drop(columns="_merge")
    return absent.assign(n=0, scenes=0, failed=0, note="the new run has not measured this")


def _changed(shared: pd.DataFrame, measures: Measures) -> pd.DataFrame:
    rows = shared[shared["difference"].abs() > 1e-9]
    harm = harm_of(rows, "difference", measures)
    rows = rows.assign(worse=harm > 0, condition=rows["exact_condition"])
    columns = [*TEST, "item", "scene", "question", "worse"]
    columns += [
        f"{name}_{side}" for name in ("value", "outcome", "reply") for side in ("old", "new")
    ]
    return rows.iloc[np.argsort(-harm.to_numpy(), kind="stable")][columns].reset_index(drop=True)
