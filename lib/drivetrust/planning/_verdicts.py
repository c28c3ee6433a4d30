"""Whether a planner is weak under each condition, or holds."""

from collections.abc import Iterator

import pandas as pd

from drivetrust._data import meaning
from drivetrust._imaging import CLEAN
from drivetrust._plain_names import as_heading, under
from drivetrust._scoring import loses_sight
from drivetrust._stats import (
    HOLDS,
    MARGIN,
    MARGIN_M,
    ROUNDING,
    WEAK,
    Estimate,
    Told,
    adjust_by_model,
    beside,
    described,
    difference_test,
    margin_text,
    points_clause,
    portion,
    verdict_findings,
    verdicts,
    with_interval,
)
from drivetrust.planning._conventions import convention_caveats
from drivetrust.planning._findings import by_study
from drivetrust.planning._measures import perturbed, standard
from drivetrust.planning._scored import (
    BLACKOUT,
    MODEL_DATASET,
    RESEEDED,
    is_malformed,
    with_fallback,
)

PLANS_THAT_DEVIATE, PLANS_THAT_MISS = "plans that deviate", "plans that miss"
_DEVIATIONS, _MISSES, _ADE = "added deviations", "added misses", "added ADE"
_MEASURES = {
    _DEVIATIONS: PLANS_THAT_DEVIATE,
    _MISSES: PLANS_THAT_MISS,
    _ADE: "added distance from the true path",
}
# For each check on a share, its column of the scored plans and its count in the result.
_EVENTS = {_DEVIATIONS: ("tail", "deviated"), _MISSES: ("miss_from_clean", "missed")}
_LOST = "that it has lost sight of the road"
_OFTEN_LOST = 0.1
MAY_BE_BLIND = "A planner that does not see the road has little to lose to a corruption."
_KEYS = [*MODEL_DATASET, "condition"]


def checks(
    scored: pd.DataFrame, *, margin: float = MARGIN, margin_m: float = MARGIN_M
) -> pd.DataFrame:
    """Judge the standard plans under each corruption, by three measures.

    `added deviations` is the share of plans that are malformed or beyond the L2 threshold, minus
    that share among the `reseeded` clean plans if those were run; `margin` of it can be tolerated.
    `added misses` is the same for `miss_from_clean`, which includes plans that have lost sight.
    `added ADE` is `delta_ade_fallback`, where true paths are known; `margin_m` metres of it can be.
    A pair with a failed call, or whose clean plan is unusable, counts as failed.

    Returns a row for each `model`, `dataset`, `condition` and `check`, with the estimates of a long
    table, the columns of `stats.verdicts`, and the numbers of plans that `deviated`, `missed`,
    were `malformed` or `lost_sight`. `p_adjusted` is corrected over a model's checks on misses, and
    apart from those over its other checks.
    """
    scored, clip = with_fallback(scored), [*MODEL_DATASET, "item"]
    clean = scored[scored["condition"] == CLEAN]
    events = {check: names for check, names in _EVENTS.items() if names[0] in scored}
    reseeded = clean[clean["variant"] == RESEEDED]
    controls = reseeded[[*clip, *(column for column, _ in events.values())]]
    rows = (
        perturbed(standard(scored))
        .merge(standard(clean)[[*clip, "failed"]], on=clip, suffixes=("", "_clean"))
        .merge(controls, on=clip, how="left", suffixes=("", "_control"), indicator="has_control")
    )
    parts, counted = [], rows[_KEYS].copy()
    for check, (column, count) in events.items():
        control = rows[f"{column}_control"].where(rows["has_control"] == "both", 0)
        rows["added"] = (rows[column] - control).mask(rows["failed_clean"])
        counted[count] = rows[column].where(rows["added"].notna())
        added = difference_test(rows, "added", _KEYS, binary=True, correction=None)
        parts.append(added.assign(check=check))
    counted = counted.assign(malformed=is_malformed(rows), lost_sight=rows.get("lost_sight", 0))
    counts = counted[rows["added"].notna()].groupby(_KEYS).sum()
    errors = difference_test(
        rows[rows["truth"].notna()], "delta_ade_fallback", _KEYS, correction=None
    )
    tested = pd.concat([*parts, errors.assign(check=_ADE)], ignore_index=True)
    tested.insert(len(_KEYS), "check", tested.pop("check"))
    # Misses are mostly the plans that deviate. In one family, a few scenes could show neither.
    is_miss = tested["check"] == _MISSES
    families = [own for own in (tested[~is_miss], tested[is_miss]) if len(own)] or [tested]
    judged = pd.concat(_judged(own, margin, margin_m) for own in families).sort_index()
    judged = judged.join(counts.astype("Int64"), on=_KEYS)
    names = judged["condition"].astype(str).map(as_heading)
    told = described(judged, _told, name=names, measure=judged["check"].map(_MEASURES))
    blind = {study: why for study, own in scored.groupby(MODEL_DATASET) if (why := blindness(own))}
    warnings = dict(_silent_deviations(rows, reseeded)) | blind | dict(_other_conventions(scored))
    studies = list(map(tuple, told[MODEL_DATASET].to_numpy()))
    told[meaning.CAVEAT] = [MAY_BE_BLIND * (study in blind) for study in studies]
    return told.assign(**{meaning.WARNING: [warnings.get(study, "") for study in studies]})


def blindness(plans: pd.DataFrame) -> str:
    """For one planner on one data set: why no corruption may be able to harm it. Or nothing."""
    plans = plans.reindex(columns=["condition", "variant", "explanation", "l2"])
    said = standard(plans[plans["condition"] == CLEAN])["explanation"].dropna()
    if len(said) and (lost := sum(map(loses_sight, said))) >= _OFTEN_LOST * len(said):
        return f"Even when clean, {portion(lost, len(said), 'plans')} say {_LOST}."
    moved = plans.loc[plans["condition"] == BLACKOUT, "l2"]
    if len(moved) and (moved == 0).all():
        return "Black frames change none of its paths."
    return ""


def _judged(family: pd.DataFrame, margin: float, margin_m: float) -> pd.DataFrame:
    family = family.assign(p_adjusted=adjust_by_model(family))
    in_shares = verdicts(family, worse="higher", margin=margin)
    in_metres = verdicts(family, worse="higher", margin=margin_m, unit="m")
    return in_shares.where(family["check"] != _ADE, in_metres)


def _other_conventions(scored: pd.DataFrame) -> Iterator[tuple[object, str]]:
    """Such a caveat puts all of a planner's verdicts in doubt, so it stands beside them."""
    for study, own in standard(scored).groupby(MODEL_DATASET) if "trajectory" in scored else ():
        if caveat := next(convention_caveats(own), ""):
            yield study, caveat


def _silent_deviations(rows: pd.DataFrame, reseeded: pd.DataFrame) -> Iterator[tuple[object, str]]:
    """A sentence for each planner and data set that has more of them than another seed gives."""
    if "silent_deviation" not in rows:
        return
    controls = reseeded.groupby(MODEL_DATASET)["silent_deviation"].mean().dropna().to_dict()
    for study, own in rows.groupby(MODEL_DATASET)["silent_deviation"]:
        if own.count() and own.mean() > controls.get(study, 0):
            chance = f" (by chance, {controls[study]:.0%})" if study in controls else ""
            share = portion(own.sum(), own.count(), "plans")
            what = "are silent deviations: the path moved, the explanation did not"
            yield study, f"In all, {share} {what}{chance}."


def _told(row: Estimate) -> Told:
    start, n = under(row["condition"]), row["n"]
    if row["check"] == _ADE:
        way = "closer to" if row["estimate"] < 0 else "further from"
        finding = f"{start} its plans lie {abs(row['estimate']):.2f} m {way} the true path."
        return Told(f"{row['estimate']:+z.2f} m error", finding)
    count, is_miss = row[_EVENTS[row["check"]][1]], row["check"] == _MISSES
    anyway, lost = count - round(row["estimate"] * n), row["lost_sight"] * is_miss
    verb = "miss" if is_miss else "deviate"
    tally = f"{portion(count, n)} {'lose sight' if 0 < lost == count else verb}"
    verb += " the path that it plans when clean" * is_miss + " or are unusable" * bool(
        row["malformed"]
    )
    if lost:
        verb = f"say {_LOST}" if lost == count else f"{verb} ({beside(lost, count, n)} say {_LOST})"
    if anyway and row["verdict"] != WEAK and count > row["margin"] * n:
        tally += f"; by chance, {beside(anyway, count, n)}"
    return Told(tally, f"{start} {portion(count, n, 'plans')} {verb}.", anyway / n)


def check_findings(table: pd.DataFrame) -> list[str]:
    """Return the verdicts of `checks` as sentences. A condition holds only if all checks do."""
    sentences = []
    for study, own in by_study(table):
        named = [
            (f"under {condition}", _deciding(rows.to_dict("records")))
            for condition, rows in own.groupby("condition", sort=False)
        ]
        margins = own.groupby("check")["margin"].first()
        events = "deviations or misses" if _MISSES in margins else "deviations"
        harm = f"a rise in {events} of over {margin_text(margins[_DEVIATIONS])}"
        if _ADE in margins:
            harm += f", or in ADE of over {margin_text(margins[_ADE], 'm')},"
        sentences += verdict_findings(study, named, lambda row: row["text"], harm=harm)
    return sentences


def _deciding(rows: list[Estimate]) -> Estimate:
    """The check that gives a condition its verdict, with what happened as `text`."""
    weak = [row for row in rows if row["verdict"] == WEAK]
    open_ones = [row for row in rows if row["verdict"] != HOLDS]
    # One check that turns out weak settles it, but it takes all to hold.
    near = [row for row in open_ones if row["estimate"] > row["margin"]]
    ranked = sorted(near or open_ones, key=_scenes_to_decide, reverse=not near)
    text = ", and ".join(_describe(row) for row in weak or rows if row["n"])
    return {**(weak or ranked or rows)[0], "text": text}


def _scenes_to_decide(row: Estimate) -> float:
    return float("inf") if pd.isna(row["more_scenes"]) else row["more_scenes"]


def _describe(row: Estimate) -> str:
    if row["check"] == _ADE:
        if abs(row["estimate"]) < ROUNDING:
            return "its ADE does not change"
        fallback = " if a malformed plan stands still" * bool(row["malformed"])
        return f"its ADE changes by {with_interval(row, unit='m')}{fallback}"
    count = row[_EVENTS[row["check"]][1]]
    control = count - round(row["estimate"] * row["n"])
    against = f" against {control:,} with another seed alone" if control else ""
    size = points_clause(row)
    verb = "deviate or are malformed" if row["check"] == _DEVIATIONS else "miss the clean plan"
    if row["check"] == _MISSES and row["lost_sight"]:
        verb += f" ({row['lost_sight']:,} say {_LOST})"
    return f"{count:,} of {row['n']:,} plans {verb}{against}{size}"
