"""The study's results in sentences, and the helpers that the monitors' sentences share."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from drivetrust._data import Floats
from drivetrust._imaging import CLEAN
from drivetrust._scoring import TIME_TOLERANCE, TRUST_REGION, loses_sight
from drivetrust._stats import (
    MINIMUM_SCENES,
    ROUNDING,
    direction,
    rendered_notice,
    share_of,
    with_interval,
)
from drivetrust.planning._conventions import convention_caveats
from drivetrust.planning._horizons import horizon_text
from drivetrust.planning._measures import POOLED, SHARED_HORIZON, standard
from drivetrust.planning._scored import MODEL_DATASET, SINGLE_STREAM, STANDARD

Row = dict[Any, Any]

_FOOTAGE = ("video", "drive", "bag")  # The units of the sources that have the key `stretch`.


def data_findings(data: pd.DataFrame, scored: pd.DataFrame, *, l2_threshold: float) -> list[str]:
    """Return sentences on what the data and the planners cannot show, and how to mend that.

    `data` is `ClipStudy.data_summary()`, of which `dataset`, `scenes`, `unit` and `rendered` are
    read. `scored` is from `score_plans`, and `l2_threshold` is the threshold that it was given.
    """
    sentences = []
    for source in data.to_dict("records"):
        name, rows = source["dataset"], scored[scored["dataset"] == source["dataset"]]
        if rows.empty:
            sentences.append(f"No planner could be run on {name}.")
            continue
        if source.get("rendered"):
            sentences.append(rendered_notice([name]))
        if source["scenes"] < MINIMUM_SCENES:
            sentences.append(
                f"{name} has {source['scenes']} of the {MINIMUM_SCENES} scenes that an interval "
                f"needs, so its estimates have none; add more drives (unit: {source['unit']})."
            )
        sentences += stretch_notices([(name, source)])
        if source["unit"] == "clip":
            sentences.append(
                f"{name} names no scenes, so its clips count as independent; if several come "
                "from one drive, the intervals are too narrow."
            )
        if rows["truth"].isna().all():
            sentences.append(
                f"{name} has no true paths, so only flips and deviations are measured; poses "
                "would add ADE, the baselines, the dose-response and the ablation."
            )
        sentences += _horizon_findings(name, standard(rows), l2_threshold)
        for study, own in by_study(standard(rows)):
            sentences += [f"{study}: {caveat}" for caveat in convention_caveats(own)]
    for model, rows in scored[scored["variant"] == STANDARD].groupby("model", sort=False):
        if rows["failed"].any():
            sentences.append(
                f"{model} gave no usable path in {rows['failed'].sum()} of {len(rows)} trials, "
                f"most often: {rows['error'].mode().iloc[0].rstrip('.')}."
            )
        if rows["explanation"].isna().all() and not rows["failed"].all():
            sentences.append(f"{model} gives no explanations, so it has no flips and no scenarios.")
        clean = rows.loc[rows["condition"] == CLEAN, "explanation"].dropna()
        if lost := sum(map(loses_sight, clean)):
            sentences.append(
                f"{model} has lost sight of the road in {lost:,} of {len(clean):,} clean plans; "
                "on those clips, no corruption is blamed for that."
            )
    return sentences


def stretch_notices(data: Iterable[tuple[str, Mapping[Any, Any]]]) -> Iterator[str]:
    """From data sets' names and facts: which are cut into stretches, and if others need to be."""
    units = [(name, facts.get("unit"), facts.get("scenes", math.inf)) for name, facts in data]
    if cut := dict.fromkeys(repr(name) for name, unit, _ in units if unit == "stretch"):
        yield (
            f"The scenes of {', '.join(cut)} are stretches of longer recordings, which is weaker "
            "evidence than separate drives: they share a road and the weather."
        )
    if any(unit in _FOOTAGE and scenes < MINIMUM_SCENES for _, unit, scenes in units):
        yield "For more scenes, the key `stretch` cuts footage into parts of so many seconds."


def _horizon_findings(dataset: str, rows: pd.DataFrame, l2_threshold: float) -> Iterator[str]:
    by_horizon: dict[str, list[str]] = {}
    times = dict(
        list(rows.drop_duplicates(["model", "item"]).groupby("model", sort=False)["times"])
    )
    for model, own in times.items():
        by_horizon.setdefault(horizon_text(own), []).append(str(model))
    if len(by_horizon) > 1:
        listed = "; ".join(f"{', '.join(names)}: {text}" for text, names in by_horizon.items())
        yield (
            f"{dataset}: each planner is judged on its own horizon ({listed}), so of their "
            "measures only those at 1, 2 and 3 s can be set side by side."
        )
    for names in by_horizon.values():
        subject = f"{', '.join(names)} on {dataset}" if len(by_horizon) > 1 else dataset
        own = times[names[0]]
        yield f"{subject}: {l2_caveat(l2_threshold, own.map(len).max())}"
        yield from (f"{subject}: {caveat}" for caveat in miss_caveats(own))


def miss_caveats(times: Iterable[Floats]) -> Iterator[str]:
    """How misses are judged, if some plans end before the trust region does."""
    (first, last), end = TRUST_REGION, min(each[-1] for each in times)
    if end < first - TIME_TOLERANCE:
        yield (
            f"Plans of {end:.3g} s end before Waymo's trust region begins at {first} s, so a miss "
            "is judged at their end, in a region that is smaller in proportion."
        )
    elif end < last - TIME_TOLERANCE:
        yield f"Plans of {end:.3g} s can miss only at {first} s, and not at {last} s."


def baseline_findings(baselines: pd.DataFrame) -> list[str]:
    """Return a sentence for each planner and baseline in a `baseline_table`."""
    return [
        f"{study_name(row)}: clean ADE minus that of {row['baseline']} is {_formatted(row)}, "
        f"{_conclusion(row, 'so it is worse', 'so it is better')}{_shared_horizon(row)}."
        for row in estimated_rows(baselines, "delta_ade")
    ]


def _shared_horizon(row: Row) -> str:
    note = row.get("note", "").partition(";")[0]
    return f" ({note})" if note.startswith(SHARED_HORIZON) else ""


def degradation_findings(
    conditions: pd.DataFrame, floor: pd.DataFrame, blackout: pd.DataFrame
) -> list[str]:
    """Return sentences on the worst condition by each measure, and on the two controls.

    The arguments are the results of `condition_table`, `reseeded_floor` and `blackout_table`.
    """
    sentences = []
    for measure, effect, extent in [
        ("delta_ade", "raises ADE", "raises ADE most, by"),
        ("flip_rate", "flips an explanation", "flips most explanations,"),
        ("mean_l2", "moves the path", "moves the path most, by a mean L2 of"),
    ]:
        for row in _largest(conditions, measure):
            left_out = _left_out(conditions, row)
            if row["estimate"] <= ROUNDING:
                sentences.append(f"{study_name(row)}: no condition {effect}{left_out}.")
                continue
            control = _row_of_same_study(floor, row, measure)
            beside = f"; another seed alone gives {_formatted(control)}" if control else ""
            if measure == "delta_ade" and doubt(row):
                beside = f", {doubt(row)}{beside}"
            worst = _with_ties(conditions, row)
            sentences.append(
                f"{study_name(row)}: {worst} {extent} {_formatted(row)}{beside}{left_out}."
            )
    for row in estimated_rows(blackout, "mean_l2"):
        change = _row_of_same_study(blackout, row, "delta_ade")
        lost = _row_of_same_study(blackout, row, "lost_sight_rate")
        if lost and lost["estimate"] > 0:
            effect = (
                f"makes it say that it has lost sight of the road in {share_of(lost, 'plans')}, "
                "besides any that say so when clean. They are failures however little they move; "
                "the path moves by a mean L2 of "
                f"{_formatted(row)}"
            )
        elif row["estimate"] == 0:
            effect = "changes no path, so it seems robust only because it does not look"
        elif change:
            verdict = _conclusion(
                change, "so it uses the pictures", "so it does better without them"
            )
            effect = f"changes ADE by {_formatted(change)}, {verdict}"
        else:
            effect = f"moves the path by a mean L2 of {_formatted(row)}"
        sentences.append(f"{study_name(row)}: blackout {effect}.")
    return sentences


def dose_findings(line: pd.DataFrame, fits: pd.DataFrame) -> list[str]:
    """Return sentences on the slope in `dose_response`, and the best of `dose_response_fits`."""
    sentences = [
        f"{study_name(row)}: ADE changes by {_formatted(row)} for each unit of σ, "
        f"{_conclusion(row, 'a rise', 'a fall')}."
        for row in estimated_rows(line, "slope")
    ]
    fitted = fits.dropna(subset="aic").sort_values("aic") if "aic" in fits else fits
    for row in fitted.drop_duplicates(MODEL_DATASET).to_dict("records"):
        share = f", as in {row['support']:.0%} of resamples" if pd.notna(row["support"]) else ""
        sentences.append(f"{study_name(row)}: the {row['form']} form has the lowest AIC{share}.")
    return sentences


def flip_findings(deviation: pd.DataFrame, seeding: pd.DataFrame, alarm: pd.DataFrame) -> list[str]:
    """Return sentences on what a flip says about the path.

    The arguments are the results of `deviation_by_flip`, `seeding_table` and `alarm_table`.
    """
    sentences = []
    for row in estimated_rows(deviation, "l2_changed", condition=POOLED):
        kept = _row_of_same_study(deviation, row, "l2_unchanged", condition=POOLED)
        beside = f"and {_formatted(kept)} where it stays" if kept else "and it never stays"
        sentences.append(
            f"{study_name(row)}: L2 is {_formatted(row)} where the explanation flips, {beside}."
        )
    for row in estimated_rows(seeding, "l2_changed", variant=SINGLE_STREAM):
        if separate := _row_of_same_study(seeding, row, "l2_changed", variant=STANDARD):
            effect = (
                "the paper's single stream changes nothing; the planner may ignore that option"
                if separate["estimate"] == row["estimate"]
                else f"on the same trials, L2 after a flip is {_formatted(separate)} with separate "
                f"seeds and {_formatted(row)} with the paper's single stream"
            )
            sentences.append(f"{study_name(row)}: {effect}.")
    for row in estimated_rows(alarm, "recall", condition=POOLED):
        if false := _row_of_same_study(alarm, row, "fpr", condition=POOLED):
            sentences.append(
                f"{study_name(row)}: a flip catches {_formatted(row)} of the deviations beyond the "
                f"threshold, and fires on {_formatted(false)} of the others."
            )
    return sentences


def ablation_findings(ablation: pd.DataFrame) -> list[str]:
    """Return a sentence for each planner and ablation in an `ablation_table` by condition."""
    return [
        f"{study_name(row)}: {row['variant']} changes ADE by {_formatted(row)}, "
        f"{_conclusion(row, 'so it does worse', 'so it does better')}."
        for row in estimated_rows(ablation, "delta_ade", condition=POOLED)
    ]


def defence_findings(defences: pd.DataFrame) -> list[str]:
    """Return a sentence on each planner's best defence in a `defence_table`."""
    pooled = defences[defences["condition"] == POOLED]
    return [
        f"{study_name(row)}: the best defence, {row['defence']}, {reduction(row, 'L2')}."
        if row["estimate"] > 0
        else f"{study_name(row)}: no defence lowers the deviation."
        for row in _largest(pooled, "gain")
    ]


def estimated_rows(table: pd.DataFrame, measure: str, **keys: object) -> list[Row]:
    """The rows of a measure that have these keys, and an estimate."""
    wanted = {"measure": measure, **keys}
    return [
        row
        for row in table.to_dict("records")
        if pd.notna(row["estimate"]) and all(row[key] == wanted[key] for key in wanted)
    ]


def first_row(table: pd.DataFrame, measure: str, **keys: object) -> Row | None:
    return next(iter(estimated_rows(table, measure, **keys)), None)


def by_study(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The name and the rows of each planner on each data set."""
    for _, rows in table.groupby(MODEL_DATASET, sort=False) if len(table) else ():
        yield study_name(rows.iloc[0].to_dict()), rows


def study_name(row: Row) -> str:
    return f"{row['model']} on {row['dataset']}"


def l2_caveat(threshold: float, waypoints: int) -> str:
    return (
        f"L2 is the Frobenius norm over all waypoints: {threshold:g} m is "
        f"{threshold / math.sqrt(waypoints):.3g} m RMS at {waypoints} waypoints, "
        "and is not comparable across horizons."
    )


def _row_of_same_study(table: pd.DataFrame, row: Row, measure: str, **keys: object) -> Row | None:
    return first_row(table, measure, **{key: row[key] for key in MODEL_DATASET}, **keys)


def _largest(table: pd.DataFrame, measure: str) -> list[Row]:
    """Each study's row with the largest estimate of a measure."""
    rising = sorted(estimated_rows(table, measure), key=lambda row: row["estimate"])
    return list({study_name(row): row for row in rising}.values())


def _with_ties(conditions: pd.DataFrame, worst: Row) -> str:
    """The worst condition's name, and those that are just as bad."""
    others = [
        row
        for row in estimated_rows(
            conditions, worst["measure"], **{key: worst[key] for key in MODEL_DATASET}
        )
        if row["condition"] != worst["condition"]
    ]
    tied = [row["condition"] for row in others if math.isclose(row["estimate"], worst["estimate"])]
    if not tied:
        return worst["condition"]
    names = "every other condition" if len(tied) == len(others) > 1 else ", ".join(tied)
    return f"{worst['condition']} (tied with {names})"


def _left_out(conditions: pd.DataFrame, row: Row) -> str:
    """A clause on the trials that a planner's measure lacks, under any condition."""
    keys = [*MODEL_DATASET, "measure"]
    own = conditions[(conditions[keys] == [row[key] for key in keys]).all(axis=1)]
    lacking = [each for each in own.to_dict("records") if each.get("failed")]
    counts = ", ".join(f"{each['failed']:,} under {each['condition']}" for each in lacking)
    return counts and f"; that leaves out trials without a usable plan ({counts})"


def _formatted(row: Row) -> str:
    return with_interval(row, percent=row["measure"] in ("flip_rate", "recall", "fpr"), unit="m")


def _conclusion(row: Row, above_zero: str, below_zero: str) -> str:
    return {"higher": above_zero, "lower": below_zero}.get(direction(row)) or doubt(row)


def doubt(row: Row) -> str:
    """Why a difference is not shown by its test; empty if it is."""
    reasons = {"unclear": "which may be chance", "untested": "in too few scenes to conclude from"}
    return reasons.get(direction(row), "")


def reduction(gain: Row, of: str) -> str:
    """What a gain in metres does to a distance. It is stated as a fact only if it is shown."""
    change = {"estimate": -gain["estimate"], "low": -gain["high"], "high": -gain["low"]}
    if doubt(gain):
        return f"changes {of} by {with_interval(change, unit='m')}, {doubt(gain)}"
    if gain["estimate"] > 0:
        return f"removes {with_interval(gain, unit='m')} of {of}"
    return f"adds {with_interval(change, unit='m')} to {of}"
