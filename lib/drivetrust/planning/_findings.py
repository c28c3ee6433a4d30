"""Sentences about the study's results, computed from its tables."""

import math

import pandas as pd

from drivetrust._stats import MINIMUM_SCENES, rendered_notice, with_interval
from drivetrust.planning._measures import POOLED
from drivetrust.planning._scored import SINGLE_STREAM, STANDARD, STUDY
from drivetrust.planning._sentences import Row, defined, first, l2_caveat, subject


def data_findings(data: pd.DataFrame, scored: pd.DataFrame, *, l2_threshold: float) -> list[str]:
    """What the data and the planners cannot show, and what would mend that."""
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
        sentences.append(f"{name}: {l2_caveat(l2_threshold, rows['times'].map(len).max())}")
    for model, rows in scored[scored["variant"] == STANDARD].groupby("model", sort=False):
        if rows["failed"].any():
            sentences.append(
                f"{model} gave no usable path in {rows['failed'].sum()} of {len(rows)} trials, "
                f"most often: {rows['error'].mode().iloc[0].rstrip('.')}."
            )
        if rows["explanation"].isna().all() and not rows["failed"].all():
            sentences.append(f"{model} gives no explanations, so it has no flips and no scenarios.")
    return sentences


def baseline_findings(baselines: pd.DataFrame) -> list[str]:
    return [
        f"{subject(row)}: clean ADE minus that of {row['baseline']} is {_value(row)}, "
        f"{_verdict(row, 'so it is worse', 'so it is better')}."
        for row in defined(baselines, "delta_ade")
    ]


def degradation_findings(
    conditions: pd.DataFrame, floor: pd.DataFrame, blackout: pd.DataFrame
) -> list[str]:
    """The worst condition by each measure, beside the floor, and whether the planner looks."""
    sentences = []
    for measure, words in [
        ("delta_ade", "raises ADE most, by"),
        ("flip_rate", "flips most explanations,"),
        ("mean_l2", "moves the path most, by a mean L2 of"),
    ]:
        for row in _largest(conditions, measure):
            if row["estimate"] <= 0:
                sentences.append(f"{subject(row)}: no condition gives a {measure} above zero.")
                continue
            control = _beside(floor, row, measure)
            beside = f"; another seed alone gives {_value(control)}" if control else ""
            sentences.append(
                f"{subject(row)}: {_with_ties(conditions, row)} {words} {_value(row)}{beside}."
            )
    for row in defined(blackout, "mean_l2"):
        change = _beside(blackout, row, "delta_ade")
        if row["estimate"] == 0:
            effect = "changes no path, so it seems robust only because it does not look"
        elif change:
            verdict = _verdict(change, "so it uses the pictures", "so it does better without them")
            effect = f"changes ADE by {_value(change)}, {verdict}"
        else:
            effect = f"moves the path by a mean L2 of {_value(row)}"
        sentences.append(f"{subject(row)}: blackout {effect}.")
    return sentences


def dose_findings(line: pd.DataFrame, fits: pd.DataFrame) -> list[str]:
    sentences = [
        f"{subject(row)}: ADE changes by {_value(row)} for each unit of σ, "
        f"{_verdict(row, 'a rise', 'a fall')}."
        for row in defined(line, "slope")
    ]
    fitted = fits.dropna(subset="aic").sort_values("aic") if "aic" in fits else fits
    for row in fitted.drop_duplicates(STUDY).to_dict("records"):
        share = f", as in {row['support']:.0%} of resamples" if pd.notna(row["support"]) else ""
        sentences.append(f"{subject(row)}: the {row['form']} form has the lowest AIC{share}.")
    return sentences


def flip_findings(deviation: pd.DataFrame, seeding: pd.DataFrame, alarm: pd.DataFrame) -> list[str]:
    sentences = []
    for row in defined(deviation, "l2_changed", condition=POOLED):
        kept = _beside(deviation, row, "l2_unchanged", condition=POOLED)
        beside = f"and {_value(kept)} where it stays" if kept else "and it never stays"
        sentences.append(
            f"{subject(row)}: L2 is {_value(row)} where the explanation flips, {beside}."
        )
    for row in defined(seeding, "l2_changed", variant=SINGLE_STREAM):
        if separate := _beside(seeding, row, "l2_changed", variant=STANDARD):
            effect = (
                "the paper's single stream changes nothing; the planner may ignore that option"
                if separate["estimate"] == row["estimate"]
                else f"on the same trials, L2 after a flip is {_value(separate)} with separate "
                f"seeds and {_value(row)} with the paper's single stream"
            )
            sentences.append(f"{subject(row)}: {effect}.")
    for row in defined(alarm, "recall", condition=POOLED):
        if false := _beside(alarm, row, "fpr", condition=POOLED):
            sentences.append(
                f"{subject(row)}: a flip catches {_value(row)} of the deviations beyond the "
                f"threshold, and fires on {_value(false)} of the others."
            )
    return sentences


def ablation_findings(ablation: pd.DataFrame) -> list[str]:
    return [
        f"{subject(row)}: {row['variant']} changes ADE by {_value(row)}, "
        f"{_verdict(row, 'so it does worse', 'so it does better')}."
        for row in defined(ablation, "delta_ade", condition=POOLED)
    ]


def defence_findings(defences: pd.DataFrame) -> list[str]:
    pooled = defences[defences["condition"] == POOLED]
    sentences = []
    for row in _largest(pooled, "gain"):
        if pd.isna(row["p_adjusted"]):
            test = "which cannot be tested here"
        else:
            test = f"with p = {row['p_adjusted']:.2g} after Bonferroni's correction"
        sentences.append(
            f"{subject(row)}: the best defence, {row['defence']}, removes "
            f"{_value(row)} of L2, {test}."
            if row["estimate"] > 0
            else f"{subject(row)}: no defence lowers the deviation."
        )
    return sentences


def _beside(table: pd.DataFrame, row: Row, measure: str, **keys: object) -> Row | None:
    return first(table, measure, **{key: row[key] for key in STUDY}, **keys)


def _largest(table: pd.DataFrame, measure: str) -> list[Row]:
    rising = sorted(defined(table, measure), key=lambda row: row["estimate"])
    return list({subject(row): row for row in rising}.values())


def _with_ties(conditions: pd.DataFrame, worst: Row) -> str:
    """The worst condition's name, and those that are just as bad."""
    others = [
        row
        for row in defined(conditions, worst["measure"], **{key: worst[key] for key in STUDY})
        if row["condition"] != worst["condition"]
    ]
    tied = [row["condition"] for row in others if math.isclose(row["estimate"], worst["estimate"])]
    if not tied:
        return worst["condition"]
    names = "every other condition" if len(tied) == len(others) > 1 else ", ".join(tied)
    return f"{worst['condition']} (tied with {names})"


def _value(row: Row) -> str:
    return with_interval(row, percent=row["measure"] in ("flip_rate", "recall", "fpr"), unit="m")


def _verdict(row: Row, above_zero: str, below_zero: str) -> str:
    if pd.isna(row["low"]):
        return "with no interval to judge it by"
    if row["low"] <= 0 <= row["high"]:
        return "which may be chance"
    return above_zero if row["low"] > 0 else below_zero
