"""What the drives came to: rates, verdicts, sentences, and the worst drives."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from drivetrust._data import Measure, in_turn
from drivetrust._imaging import CLEAN
from drivetrust._plain_names import as_heading, under
from drivetrust._stats import (
    MARGIN,
    MINIMUM_SCENES,
    Estimate,
    Told,
    adjust_by_model,
    beside,
    described,
    difference_test,
    incidence,
    incidence_difference,
    portion,
    rate,
    share_of,
    verdicts,
    with_interval,
)
from drivetrust.planning._findings import by_study, first_row
from drivetrust.planning._measures import Measures
from drivetrust.planning._scored import MODEL_DATASET
from drivetrust.planning.closed_loop._drive import ENDED_WELL
from drivetrust.planning.closed_loop._footage import INTERVENTION, interventions_text
from drivetrust.planning.closed_loop._rendered import COLLISION, LONGEST_TTC, NO_PLAN

IDEAL = "(ideal plan)"
MARGIN_PER_KM = 1.0
ON_FOOTAGE = (
    Measure(column="interventions", worse="higher", unit="interventions"),
    Measure(column="mean_offset", worse="higher", unit="m"),
)

_KEYS = [*MODEL_DATASET, "condition"]
_BAD, _PROGRESS, _RATE = "drives that end badly", "progress lost", "interventions a kilometre"
_RATES = ("ends_badly", "collision", "off_road", "red_light", "stalled", "struck", "comfortable")
_NONE = "no drive has one"
_LITTLE_TO_LOSE = 0.5
_ENDINGS = {
    COLLISION: "collided",
    NO_PLAN: "had no usable plan",
    INTERVENTION: "needed an intervention",
}


def outcome_table(drives: pd.DataFrame) -> pd.DataFrame:
    """Summarise the rows of `ClosedLoopStudy.drive`, and of `drive_ideally` if they are among them.

    Returns a long table by `condition`, as `drivetrust.planning` describes it. In the rendered
    world its measures are `ends_badly_rate`, `collision_rate`, `off_road_rate`, `red_light_rate`,
    `stalled_rate`, `struck_rate` and `comfortable_rate`, the means `progress_share` and
    `impact_speed`, and the median `least_ttc` of the drives in which it fell under 5 s.
    On footage they are `ends_badly_rate`,
    `progress_share`, `interventions_per_km` over all that the planner steered, the median
    `first_intervention_s` of the drives that had one, and the means `mean_offset` and `max_offset`.
    """
    tables = []
    for _, rows in drives.groupby(MODEL_DATASET, sort=False):
        closes_in = None if is_footage(rows) else rows["least_ttc"] < LONGEST_TTC
        # A failed call is counted, as the drive that it spoilt.
        measures = Measures(rows.assign(closes_in=closes_in), "condition", failures=None)
        for name in _RATES[:1] if is_footage(rows) else _RATES:
            measures.rate(f"{name}_rate", name)
        measures.rate("progress_share", "progress", empty="the expert hardly moves")
        if is_footage(rows):
            per_km = incidence(
                measures.rows.eval("km = metres / 1000"), "interventions", "km", measures.by
            )
            measures.add("interventions_per_km", per_km, "interventions")
            measures.median("first_intervention_s", "first_event_s", empty=_NONE)
            for name in ("mean_offset", "max_offset"):
                measures.mean(name, name, empty="the planner never steered")
        else:
            measures.mean("impact_speed", "impact_speed", empty=_NONE)
            measures.median("least_ttc", "least_ttc", "closes_in", _NONE)
        tables.append(measures.table())
    return pd.concat(tables, ignore_index=True)


def checks(
    drives: pd.DataFrame, *, margin: float = MARGIN, margin_per_km: float = MARGIN_PER_KM
) -> pd.DataFrame:
    """Judge the clean drives as they are, and the others against their clean twins.

    One check is the share of drives that end badly or, on footage, the interventions for each
    kilometre that the planner steered. The other is the progress that it fails to make, which on
    footage is the way that it cannot steer. `margin` of a share can be tolerated, and
    `margin_per_km` interventions. A drive in which a call failed, or whose twin's did, counts as
    failed.

    Returns a row for each `model`, `dataset`, `condition` and `check`, with the columns of
    `stats.verdicts`.
    """
    studies = [with_twins(rows) for _, rows in drives.groupby(MODEL_DATASET, sort=False)]
    table = pd.concat(
        (part for rows in studies for part in _tested(rows) if len(part)), ignore_index=True
    )
    table.insert(len(_KEYS), "check", table.pop("check"))
    table = table.reindex(columns=table.columns.union(["p"], sort=False))
    table["p_adjusted"] = adjust_by_model(table)
    judged = []
    for (check, is_clean), own in table.groupby(["check", table["condition"] == CLEAN]):
        limit, unit = (margin_per_km, "per km") if check == _RATE else (margin, "share")
        own = own.drop(columns=["p", "p_adjusted"] * bool(is_clean))
        judged.append(verdicts(own, worse="higher", margin=limit, unit=unit))
    table = pd.concat(judged).sort_index()
    pairs = dict(list(pd.concat(studies).query("not is_lost").groupby(_KEYS)))
    names = table["condition"].map(lambda name: "When clean" if name == CLEAN else as_heading(name))
    return described(
        table,
        lambda row: _told(row, pairs[tuple(row[key] for key in _KEYS)]),
        name=names,
        measure=table["check"],
    )


def outcome_findings(drives: pd.DataFrame) -> list[str]:
    """Return a sentence on each planner's drives under each condition, the clean ones first."""
    table, sentences = outcome_table(drives), []
    for (study, rows), (_, measures) in zip(by_study(drives), by_study(table), strict=True):
        for condition, own in rows.groupby("condition", sort=False):
            if condition == IDEAL and not own["ends_badly"].any():
                continue
            describe = _on_footage if is_footage(own) else _when_rendered
            what = describe(own, measures[measures["condition"] == condition])
            start = _start(str(condition))
            sentences.append(f"{study}: {start[0].lower()}{start[1:]} {what}.")
    return sentences


def worst_drives(drives: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return up to `count` rows that ended badly, from each planner and data set in turn.

    First come those that a condition made worse, from different scenes, and then clean ones.
    """
    rows = with_twins(drives).query("ends_badly == 1 and not failed")
    rows = rows.assign(harm=rows["severity"] - rows["severity_clean"])
    # A video is of the first intervention, which shows nothing if the twin needs one by then too.
    is_shared = rows["collision"].isna() & (rows["first_event_s_clean"] <= rows["first_event_s"])
    rows = rows[((rows["harm"] > 0) & ~is_shared) | (rows["condition"] == CLEAN)]
    rows = rows.sort_values(["harm", "severity"], ascending=False, kind="stable")
    for shared in ("condition", "scene"):
        repeat = rows.groupby([*MODEL_DATASET, shared]).cumcount().mask(rows["harm"] <= 0, np.inf)
        rows = rows.loc[repeat.sort_values(kind="stable").index]
    order = in_turn(own.index.tolist() for _, own in rows.groupby(MODEL_DATASET, sort=False))
    return rows.loc[order[:count], drives.columns]


def is_footage(rows: pd.DataFrame) -> bool:
    return bool(rows["collision"].isna().all())


def with_twins(drives: pd.DataFrame) -> pd.DataFrame:
    """With the clean twin's columns, which end in `_clean`, and `is_lost` if a call failed."""
    keys = [*MODEL_DATASET, "item"]
    clean = drives[drives["condition"] == CLEAN].drop(columns="condition")
    rows = drives.merge(clean, on=keys, suffixes=("", "_clean"))
    return rows.assign(is_lost=rows["failed"] | rows["failed_clean"])


def _tested(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """For one planner on one data set."""
    is_clean, is_lost = rows["condition"] == CLEAN, rows["is_lost"]
    if is_footage(rows):
        counted = rows.assign(
            interventions=rows["interventions"].mask(is_lost),
            km=rows["metres"] / 1000,
            km_clean=rows["metres_clean"] / 1000,
        )
        own, twin = ("interventions", "km"), ("interventions_clean", "km_clean")
        yield incidence(counted[is_clean], *own, _KEYS).assign(check=_RATE)
        yield incidence_difference(counted[~is_clean], own, twin, _KEYS).assign(check=_RATE)
    shares = {} if is_footage(rows) else {_BAD: rows[["ends_badly", "ends_badly_clean"]]}
    shares[_PROGRESS] = 1 - rows[["progress", "progress_clean"]].dropna()
    for check, both in shares.items():
        harm, before = both.mask(is_lost[both.index], axis=0).to_numpy().T
        own_rows = rows.loc[both.index].assign(harm=harm, added=harm - before)
        clean, others = own_rows[is_clean[both.index]], own_rows[~is_clean[both.index]]
        yield rate(clean, "harm", by=_KEYS).assign(check=check)
        added = difference_test(others, "added", _KEYS, binary=check == _BAD, correction=None)
        yield added.assign(check=check, **added[["low", "high"]].clip(-1, 1))


def _told(row: Estimate, pairs: pd.DataFrame) -> Told:
    start, is_clean = _start(row["condition"]), row["condition"] == CLEAN
    if row["check"] == _PROGRESS:
        made, before = pairs["progress"].mean(), pairs["progress_clean"].mean()
        way = "average drive" if len(pairs) > 1 else "way"
        verb, whole = ("steers", way) if is_footage(pairs) else ("makes", "expert's progress")
        anyway = "" if is_clean else f" (when clean, {before:.0%})"
        tally = f"{verb} {made:.0%} of the {whole}{anyway}"
        return Told(tally, f"{start} it {tally}.", 0.0 if is_clean else 1 - before)
    if row["check"] == _RATE:
        anyway = "" if is_clean else f" (when clean, {_interventions(pairs, '_clean')})"
        count, metres = pairs[["interventions_clean", "metres_clean"]].sum()
        control = 0.0 if is_clean or not metres else 1000 * count / metres
        notice = pairs["notice"].iloc[0]
        finding = f"{start} it needs {_interventions(pairs)}{anyway}."
        return Told(_interventions(pairs), finding, control, f"{notice}." * bool(notice))
    count, n = pairs["ends_badly"].sum(), len(pairs)
    before = 0 if is_clean else pairs["ends_badly_clean"].sum()
    anyway = "" if is_clean else f" (when clean, {beside(before, count, n)})"
    finding = f"{start} {portion(count, n, 'drives')} end badly{anyway}{_breakdown(pairs)}."
    caveat = "Most of its clean drives end badly too, so it has little left to lose."
    tally = f"{portion(count, n)} end badly{anyway * bool(2 * before > count)}"
    return Told(tally, finding, before / n, caveat * bool(before > _LITTLE_TO_LOSE * n))


def _start(condition: str) -> str:
    known = {
        CLEAN: "When clean,",
        IDEAL: "Even with the expert's or the recorded path as its plan,",
    }
    return known.get(condition) or under(condition)


def _breakdown(rows: pd.DataFrame) -> str:
    counts = rows.loc[rows["ending"] != ENDED_WELL, "ending"].value_counts()
    parts = [f"{count:,} {_ENDINGS.get(str(name), name)}" for name, count in counts.items()]
    return f": {', '.join(parts)}".replace("its route", "the route") if parts else ""


def _interventions(rows: pd.DataFrame, suffix: str = "") -> str:
    columns = [name + suffix for name in ("interventions", "metres", "recorded_metres")]
    return interventions_text(*rows[columns].sum())


def _when_rendered(rows: pd.DataFrame, measures: pd.DataFrame) -> str:
    bad = first_row(measures, "ends_badly_rate")
    assert bad
    text = f"{share_of(bad, 'drives')} end badly{_breakdown(rows)}"
    if impact := first_row(measures, "impact_speed"):
        text += f". Its collisions have a mean closing speed of {3.6 * impact['estimate']:.0f} km/h"
    if progress := first_row(measures, "progress_share"):
        text += f". It makes {progress['estimate']:.0%} of the expert's progress"
    return text + _failures(rows)


def _on_footage(rows: pd.DataFrame, measures: pd.DataFrame) -> str:
    text = f"it needs {_interventions(rows)}"
    per_km = first_row(measures, "interventions_per_km")
    if per_km and per_km["estimate"] and per_km["scenes"] >= MINIMUM_SCENES:
        text += f". That is {with_interval(per_km)} for each kilometre steered"
    if first := first_row(measures, "first_intervention_s"):
        median = "a median of " * (first["n"] > 1)
        text += f". The first comes after {median}{first['estimate']:.1f} s"
    if offset := first_row(measures, "mean_offset"):
        text += f". It keeps {offset['estimate']:.2f} m from the path on average"
    return text + _failures(rows)


def _failures(rows: pd.DataFrame) -> str:
    failed = rows[rows["failed"]]
    if failed.empty:
        return ""
    return f". A call failed in {len(failed):,} of them: {failed['error'].iloc[0].rstrip('.')}"
