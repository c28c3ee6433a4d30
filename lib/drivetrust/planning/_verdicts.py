"""Whether a planner is weak under each condition, or holds."""

import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._plain_names import as_heading, under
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
from drivetrust.planning._findings import by_study
from drivetrust.planning._measures import perturbed, standard
from drivetrust.planning._scored import MODEL_DATASET, RESEEDED, is_malformed, with_fallback

_DEVIATIONS, _ADE = "added deviations", "added ADE"
_MEASURES = {_DEVIATIONS: "plans that deviate", _ADE: "added distance from the true path"}
_KEYS = [*MODEL_DATASET, "condition"]


def checks(
    scored: pd.DataFrame, *, margin: float = MARGIN, margin_m: float = MARGIN_M
) -> pd.DataFrame:
    """Judge the standard plans under each corruption, by two measures.

    `added deviations` is the share of plans that are malformed or beyond the L2 threshold, minus
    that share among the `reseeded` clean plans if those were run; `margin` of it can be tolerated.
    `added ADE` is `delta_ade_fallback`, where true paths are known; `margin_m` metres of it can be.
    A pair with a failed call, or whose clean plan is unusable, counts as failed.

    Returns a row for each `model`, `dataset`, `condition` and `check`, with the estimates of a long
    table, the columns of `stats.verdicts`, the number of plans that `deviated`, and how many of
    those were `malformed`. `p_adjusted` is corrected over all of a model's rows.
    """
    scored, clip = with_fallback(scored), [*MODEL_DATASET, "item"]
    clean = scored[scored["condition"] == CLEAN]
    reseeded = clean.loc[clean["variant"] == RESEEDED, [*clip, "tail"]]
    rows = (
        perturbed(standard(scored))
        .merge(standard(clean)[[*clip, "failed"]], on=clip, suffixes=("", "_clean"))
        .merge(reseeded, on=clip, how="left", suffixes=("", "_control"), indicator="has_control")
    )
    control = rows["tail_control"].where(rows["has_control"] == "both", 0)
    rows["added"] = (rows["tail"] - control).mask(rows["failed_clean"])
    counted = rows[_KEYS].assign(deviated=rows["tail"], malformed=is_malformed(rows))
    counts = counted[rows["added"].notna()].groupby(_KEYS).sum()
    deviations = difference_test(rows, "added", _KEYS, binary=True, correction=None)
    errors = difference_test(
        rows[rows["truth"].notna()], "delta_ade_fallback", _KEYS, correction=None
    )
    parts = [deviations.assign(check=_DEVIATIONS), errors.assign(check=_ADE)]
    tested = pd.concat(parts, ignore_index=True)
    tested.insert(len(_KEYS), "check", tested.pop("check"))
    tested["p_adjusted"] = adjust_by_model(tested)
    in_shares = verdicts(tested, worse="higher", margin=margin)
    in_metres = verdicts(tested, worse="higher", margin=margin_m, unit="m")
    judged = in_shares.where(tested["check"] == _DEVIATIONS, in_metres)
    judged = judged.join(counts.astype("Int64"), on=_KEYS)
    names = judged["condition"].astype(str).map(as_heading)
    return described(judged, _told, name=names, measure=judged["check"].map(_MEASURES))


def _told(row: Estimate) -> Told:
    start, n = under(row["condition"]), row["n"]
    if row["check"] == _ADE:
        way = "closer to" if row["estimate"] < 0 else "further from"
        finding = f"{start} its plans lie {abs(row['estimate']):.2f} m {way} the true path."
        return Told(f"{row['estimate']:+z.2f} m error", finding)
    count = row["deviated"]
    anyway = count - round(row["estimate"] * n)
    verb = "deviate" + " or are unusable" * bool(row["malformed"])
    tally = f"{portion(count, n)} deviate"
    if anyway and row["verdict"] != WEAK and count > row["margin"] * n:
        tally += f"; by chance, {beside(anyway, count, n)}"
    return Told(tally, f"{start} {portion(count, n, 'plans')} {verb}.", anyway / n)


def check_findings(table: pd.DataFrame) -> list[str]:
    """Return the verdicts of `checks` as sentences. A condition holds only if both checks do."""
    sentences = []
    for study, own in by_study(table):
        named = [
            (f"under {condition}", _deciding(rows.to_dict("records")))
            for condition, rows in own.groupby("condition", sort=False)
        ]
        margins = own.groupby("check")["margin"].first()
        harm = f"a rise in deviations of over {margin_text(margins[_DEVIATIONS])}"
        if _ADE in margins:
            harm += f", or in ADE of over {margin_text(margins[_ADE], 'm')},"
        sentences += verdict_findings(study, named, lambda row: row["text"], harm=harm)
    return sentences


def _deciding(rows: list[Estimate]) -> Estimate:
    """The check that gives a condition its verdict, with what happened as `text`."""
    weak = [row for row in rows if row["verdict"] == WEAK]
    open_ones = [row for row in rows if row["verdict"] != HOLDS]
    # One check that turns out weak settles it, but it takes both to hold.
    near = [row for row in open_ones if row["estimate"] > row["margin"]]
    ranked = sorted(near or open_ones, key=_distance, reverse=not near)
    text = ", and ".join(_describe(row) for row in weak or rows if row["n"])
    return {**(weak or ranked or rows)[0], "text": text}


def _distance(row: Estimate) -> float:
    return float("inf") if pd.isna(row["more_scenes"]) else row["more_scenes"]


def _describe(row: Estimate) -> str:
    if row["check"] == _ADE:
        if abs(row["estimate"]) < ROUNDING:
            return "its ADE does not change"
        fallback = " if a malformed plan stands still" * bool(row["malformed"])
        return f"its ADE changes by {with_interval(row, unit='m')}{fallback}"
    control = row["deviated"] - round(row["estimate"] * row["n"])
    beside = f" against {control:,} with another seed alone" if control else ""
    size = points_clause(row)
    return f"{row['deviated']:,} of {row['n']:,} plans deviate or are malformed{beside}{size}"
