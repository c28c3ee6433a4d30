"""Sentences about the monitors, the gate, the causes and the envelope, computed from tables."""

import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._stats import in_percent, portion, scenes_needed, share_of, with_interval
from drivetrust.planning._findings import Row, by_study, doubt, first_row, reduction
from drivetrust.planning._measures import POOLED
from drivetrust.planning.monitors._alarms import (
    BASELINE,
    COMBINED,
    DEVIATION,
    HARM,
    HELD_OUT,
    NOT_TEMPORAL,
    PAIRED,
)
from drivetrust.planning.monitors._causes import PARTS
from drivetrust.planning.monitors._consequences import TRUE_PATH
from drivetrust.planning.monitors._envelope import ALL_SCENARIOS, CAVEAT, HOLDS, envelope_limits
from drivetrust.planning.monitors._results import prefer_held_out
from drivetrust.planning.monitors._sequences import CALIBRATION, TEST, TRAIN
from drivetrust.planning.monitors._watching import SCORE

_EVENTS = {DEVIATION: "a deviation from the clean plan", HARM: "a harmful error"}


def split_findings(watched: pd.DataFrame, *, false_alarms: float) -> list[str]:
    """Return sentences on how the scenes were split, and what is missing for want of data.

    The arguments are those of `raise_alarms`.
    """
    sentences = []
    for study, rows in by_study(watched):
        scenes = rows.groupby("split")["scene"].nunique()
        train, calibration, test = (scenes.get(name, 0) for name in (TRAIN, CALIBRATION, TEST))
        sentences.append(
            f"{study}: the monitors are tested on {test} of {scenes.sum()} scenes, having learned "
            f"from {train} and been calibrated on {calibration}."
        )
        if not train:
            sentences.append(f"{study}: with no training scenes, nothing that learns can be run.")
        if calibration < (needed := scenes_needed(false_alarms)):
            sentences.append(
                f"{study}: a threshold for {100 * false_alarms:g}% false alarms needs {needed} "
                "calibration scenes, so there is none; add scenes, or raise `false_alarms`."
            )
        scores = [column for column in rows if column.startswith(SCORE)]
        if silent := [c.removeprefix(SCORE) for c in scores if rows[c].isna().all()]:
            sentences.append(
                f"{study}: no score from {', '.join(silent)}, for want of what they read, such as "
                "sequences, poses, explanations or further samples."
            )
    return sentences


def monitor_findings(table: pd.DataFrame) -> list[str]:
    """Return sentences on the best monitor for each planner and event in a `monitor_table`."""
    sentences = []
    for study, own in by_study(prefer_held_out(table)):
        for event, rows in own.groupby("event", sort=False):
            if (ours := _own_areas(rows)).empty:
                continue
            best = ours.loc[ours["estimate"].idxmax()]
            name = best["monitor"]
            where = " on held-out families" if best["families"] == HELD_OUT else ""
            text = (
                f"{study}: the best of {len(ours)} monitors for {_EVENTS[event]}{where} is {name}"
            )
            text += f", with an AUROC of {with_interval(best)}"
            if len(ours) > 1:
                text += "; it was picked on the test scenes, which flatters it"
            text += "."
            text += _controls(rows, name)
            if paired := first_row(rows, "auroc", monitor=PAIRED):
                text += (
                    f" The paper's alarm, given the clean frame, reaches {with_interval(paired)}."
                )
            recall, false = (first_row(rows, m, monitor=name) for m in ("recall", "false_alarms"))
            if recall and false:
                text += f" At its threshold, {name} catches {share_of(recall, 'events')}"
                text += f" and rings on {share_of(false, 'clean moments')}."
            sentences.append(text)
    return sentences


def headline_findings(table: pd.DataFrame) -> list[str]:
    """Return a short sentence on each planner's best monitor of deviations in a `monitor_table`."""
    sentences = []
    studies = list(by_study(prefer_held_out(table)))
    for study, own in studies:
        rows = own[own["event"] == DEVIATION]
        if (ours := _own_areas(rows)).empty:
            continue
        name = ours.loc[ours["estimate"].idxmax(), "monitor"]
        recall, false = (first_row(rows, m, monitor=name) for m in ("recall", "false_alarms"))
        if recall and false:
            caught, rung = (portion(r["estimate"] * r["n"], r["n"]) for r in (recall, false))
            sentences.append(
                f"{study}: " * (len(studies) > 1)
                + f"The best monitor, picked with hindsight, notices {caught} deviating plans, and "
                f"rings falsely at {rung} clean moments.".replace("% ", "% of ")
            )
    return sentences


def _own_areas(rows: pd.DataFrame) -> pd.DataFrame:
    """The AUROC of each monitor that a car could run, and that is no baseline."""
    areas = rows[(rows["measure"] == "auroc") & rows["estimate"].notna()]
    return areas[~areas["monitor"].isin([BASELINE, PAIRED])]


def gate_findings(policies: pd.DataFrame) -> list[str]:
    """Return a sentence for each planner in the `policies` of `gated_defence`."""
    sentences = []
    for study, rows in by_study(policies):
        gated, always, oracle = (
            first_row(rows, "l2_gain", condition=POOLED, policy=policy)
            for policy in ("gated", "always", "oracle: condition")
        )
        if gated and always and oracle:
            sentences.append(
                f"{study}: over all conditions and clean, the gate {reduction(gated, 'L2')}. "
                f"Always filtering {reduction(always, 'it')}. "
                f"An oracle that knows the condition {reduction(oracle, 'it')}."
            )
    return sentences


def cause_findings(split: pd.DataFrame, fillers: pd.DataFrame) -> list[str]:
    """Return sentences on the results of `causal_split` and `filler_table`."""
    sentences = []
    for study, rows in by_study(split):
        words, bypass, both = (first_row(rows, f"{part}_share", condition=POOLED) for part in PARTS)
        if words and bypass and both:
            sentences.append(
                f"{study}: {in_percent(words)} of the deviation passes through the words, "
                f"{in_percent(bypass)} bypasses them, and {in_percent(both)} is "
                "their interaction."
            )
    for study, rows in by_study(fillers):
        filled, silent = (
            first_row(rows, f"{m}_cost", condition=CLEAN) for m in ("filler", "silence")
        )
        if filled and silent:
            sentences.append(
                f"{study}: on clean clips, filler in place of the explanation adds "
                f"{with_interval(filled)} metres of ADE{_chance_caveat(filled)}; no words at all "
                f"add {with_interval(silent)}."
            )
    return sentences


def consequence_findings(table: pd.DataFrame) -> list[str]:
    """Return a sentence on each planner's collisions in a `consequence_table`."""
    sentences = []
    for study, rows in by_study(table):
        true, clean = (first_row(rows, "collision", condition=name) for name in (TRUE_PATH, CLEAN))
        corrupted = rows[~rows["condition"].isin([TRUE_PATH, CLEAN])]
        rates = corrupted[corrupted["measure"] == "collision"].dropna(subset="estimate")
        if true and clean and len(rates):
            worst = rates.loc[rates["estimate"].idxmax()]
            sentences.append(
                f"{study}: {share_of(clean, 'clean plans')} would hit another road user, "
                f"and {_percent(worst)} under the worst, {worst['condition']}. "
                f"Of the true paths, {_percent(true)} do."
            )
            if unusable := int(corrupted.loc[corrupted["measure"] == "collision", "failed"].sum()):
                sentences[-1] += f" That leaves out {unusable:,} trials without a usable plan."
    return sentences


def envelope_findings(cells: pd.DataFrame) -> list[str]:
    """Return sentences on the result of `planner_envelope` or `answerer_envelope`, and a caveat."""
    if cells.empty:
        return ["There is no envelope: the requirement's measure is unknown for every trial."]
    sentences = []
    for study, rows in by_study(cells):
        limits = envelope_limits(rows[rows["scenario"] == ALL_SCENARIOS])
        shown = limits["highest"] != "none"
        held = f"is shown to hold up to {', '.join(limits['highest'][shown])}"
        unshown = (
            "cannot be shown with the whole chart's confidence at any tested level of "
            + ", ".join(limits["corruption"][~shown])
        )
        parts = [held] * bool(shown.any()) + [unshown] * (not shown.all())
        text = f"{study}: over all scenarios, {rows['requirement'].iloc[0]} {', and '.join(parts)}."
        if len(exceeded := limits["first_exceeded"][limits["first_exceeded"] != "none"]):
            text += f" The mean first exceeds the limit at {', '.join(exceeded)}."
        if len(alone := limits["highest_alone"][limits["highest_alone"] != limits["highest"]]):
            text += f" Taking each corruption alone, it holds up to {', '.join(alone)}."
        single = rows[(rows["scenario"] != ALL_SCENARIOS) & (rows["level"] == 1)]
        if len(single):
            text += (
                f" It holds at some level in {(single['verdict'] == HOLDS).sum()} of {len(single)} "
                "pairs of a corruption and a scenario, which have fewer scenes to show it with."
            )
        sentences.append(text)
    return [*sentences, CAVEAT]


def _controls(rows: pd.DataFrame, name: str) -> str:
    """What a monitor's AUROC is worth: beside its controls, and within a condition."""
    text = ""
    if alone := first_row(rows, "condition_alone", monitor=name):
        text += f" Knowing only the condition reaches {with_interval(alone)}."
    if baseline := first_row(rows, "auroc", monitor=BASELINE):
        text += f" Image statistics reach {with_interval(baseline)}"
        gain = first_row(rows, "over_baseline", monitor=name)
        text += f"; the difference is {with_interval(gain)}{_chance_caveat(gain)}." if gain else "."
    if within := first_row(rows, "auroc_within", monitor=name):
        text += f" Within a condition, {name} reaches {with_interval(within)}"
        baseline = first_row(rows, "auroc_within", monitor=BASELINE)
        text += f", and image statistics {with_interval(baseline)}." if baseline else "."
    if name == COMBINED and (still := first_row(rows, "auroc", monitor=NOT_TEMPORAL)):
        text += (
            " Without its temporal inputs, which lean on the recorded driver, its AUROC is "
            f"{with_interval(still)}."
        )
    return text


def _chance_caveat(row: Row) -> str:
    return doubt(row) and f", {doubt(row)}"


def _percent(row: Row) -> str:
    return with_interval(row, percent=True)
