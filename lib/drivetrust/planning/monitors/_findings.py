"""Sentences about the monitors, the gate, the causes and the envelope, computed from tables."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from drivetrust.imaging._conditions import CLEAN
from drivetrust.planning._measures import POOLED
from drivetrust.planning._scored import STUDY
from drivetrust.planning.monitors._alarms import BASELINE, DEVIATION, HARM, HELD_OUT, PAIRED
from drivetrust.planning.monitors._causes import PARTS
from drivetrust.planning.monitors._consequences import TRUE_PATH
from drivetrust.planning.monitors._envelope import ALL_SCENARIOS, CAVEAT, HOLDS, envelope_limits
from drivetrust.planning.monitors._results import hardest
from drivetrust.planning.monitors._sequences import CALIBRATION, TEST, TRAIN
from drivetrust.planning.monitors._watching import SCORE
from drivetrust.stats._conformal import scenes_needed
from drivetrust.stats._wording import with_interval

_EVENTS = {DEVIATION: "a deviation from the clean plan", HARM: "a harmful error"}


def split_findings(watched: pd.DataFrame, rate: float) -> list[str]:
    """What the scenes allow, and what they do not."""
    sentences = []
    for who, rows in _studies(watched):
        scenes = rows.groupby("split")["scene"].nunique()
        train, calibration, test = (scenes.get(name, 0) for name in (TRAIN, CALIBRATION, TEST))
        sentences.append(
            f"{who}: scenes to train on, {train}; to calibrate on, {calibration}; to test, {test}."
        )
        if not train:
            sentences.append(f"{who}: with no training scenes, nothing that learns can be run.")
        if calibration < scenes_needed(rate):
            sentences.append(
                f"{who}: a threshold for {100 * rate:g}% false alarms needs {scenes_needed(rate)} "
                "calibration scenes, so there is none; add scenes, or raise `false_alarms`."
            )
        scores = [column for column in rows if column.startswith(SCORE)]
        if silent := [c.removeprefix(SCORE) for c in scores if rows[c].isna().all()]:
            sentences.append(
                f"{who}: no score from {', '.join(silent)}, for want of what they read, such as "
                "sequences, poses, explanations or further samples."
            )
    return sentences


def monitor_findings(table: pd.DataFrame) -> list[str]:
    sentences = []
    for who, own in _studies(hardest(table)):
        for event, rows in own.groupby("event", sort=False):
            areas = rows[(rows["measure"] == "auroc") & rows["estimate"].notna()]
            ours = areas[~areas["monitor"].isin([BASELINE, PAIRED])]
            if ours.empty:
                continue
            best = ours.loc[ours["estimate"].idxmax()]
            name, gain = best["monitor"], _row(rows, "over_baseline", monitor=best["monitor"])
            where = " on held-out families" if best["families"] == HELD_OUT else ""
            text = f"{who}: the best of {len(ours)} monitors for {_EVENTS[event]}{where} is {name}"
            text += f", with an AUROC of {with_interval(best)}."
            if baseline := _row(rows, "auroc", monitor=BASELINE):
                text += f" Image statistics reach {with_interval(baseline)}"
                text += f"; the difference is {with_interval(gain)}{_doubt(gain)}." if gain else "."
            if paired := _row(rows, "auroc", monitor=PAIRED):
                text += (
                    f" The paper's alarm, given the clean frame, reaches {with_interval(paired)}."
                )
            recall, false = (_row(rows, m, monitor=name) for m in ("recall", "false_alarms"))
            if recall and false:
                text += f" At its threshold, {name} catches {with_interval(recall, True)} of events"
                text += f" and rings on {with_interval(false, True)} of clean moments."
            sentences.append(text)
    return sentences


def gate_findings(policies: pd.DataFrame) -> list[str]:
    sentences = []
    for who, rows in _studies(policies):
        gated, always, oracle = (
            _row(rows, "l2_gain", condition=POOLED, policy=policy)
            for policy in ("gated", "always", "oracle: condition")
        )
        if gated and always and oracle:
            sentences.append(
                f"{who}: over all conditions and clean, the gate removes {with_interval(gated)} "
                f"metres of L2{_doubt(gated)}. Always filtering removes {with_interval(always)}, "
                f"and an oracle that knows the condition {with_interval(oracle)}."
            )
    return sentences


def cause_findings(split: pd.DataFrame, fillers: pd.DataFrame) -> list[str]:
    sentences = []
    for who, rows in _studies(split):
        words, bypass, both = (_row(rows, f"{part}_share", condition=POOLED) for part in PARTS)
        if words and bypass and both:
            sentences.append(
                f"{who}: {with_interval(words, True)} of the deviation passes through the words, "
                f"{with_interval(bypass, True)} bypasses them, and {with_interval(both, True)} is "
                "their interaction."
            )
    for who, rows in _studies(fillers):
        filled, silent = (_row(rows, f"{m}_cost", condition=CLEAN) for m in ("filler", "silence"))
        if filled and silent:
            sentences.append(
                f"{who}: on clean clips, filler in place of the explanation adds "
                f"{with_interval(filled)} metres of ADE{_doubt(filled)}; no words at all add "
                f"{with_interval(silent)}."
            )
    return sentences


def consequence_findings(table: pd.DataFrame) -> list[str]:
    sentences = []
    for who, rows in _studies(table):
        true, clean = (_row(rows, "collision", condition=name) for name in (TRUE_PATH, CLEAN))
        corrupted = rows[~rows["condition"].isin([TRUE_PATH, CLEAN])]
        rates = corrupted[corrupted["measure"] == "collision"].dropna(subset="estimate")
        if true and clean and len(rates):
            worst = rates.loc[rates["estimate"].idxmax()]
            sentences.append(
                f"{who}: {with_interval(clean, True)} of clean plans would hit another road user, "
                f"and {with_interval(worst, True)} under the worst, {worst['condition']}. "
                f"Of the true paths, {with_interval(true, True)} do."
            )
    return sentences


def envelope_findings(cells: pd.DataFrame) -> list[str]:
    if cells.empty:
        return ["There is no envelope: the requirement's measure is unknown for every trial."]
    sentences = []
    for who, rows in _studies(cells):
        limits = envelope_limits(rows[rows["scenario"] == ALL_SCENARIOS])
        shown = limits["highest"] != "none"
        held = f"is shown to hold up to {', '.join(limits['highest'][shown])}"
        unshown = f"is shown at no tested level of {', '.join(limits['corruption'][~shown])}"
        parts = [held] * bool(shown.any()) + [unshown] * (not shown.all())
        text = f"{who}: over all scenarios, {rows['requirement'].iloc[0]} {', and '.join(parts)}."
        single = rows[(rows["scenario"] != ALL_SCENARIOS) & (rows["level"] == 1)]
        if len(single):
            text += (
                f" It holds at some level in {(single['verdict'] == HOLDS).sum()} of {len(single)} "
                "pairs of a corruption and a scenario, which have fewer scenes to show it with."
            )
        sentences.append(text)
    return [*sentences, CAVEAT]


def _studies(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for (model, dataset), rows in table.groupby(STUDY, sort=False) if len(table) else ():
        yield f"{model} on {dataset}", rows


def _row(rows: pd.DataFrame, measure: str, **keys: str) -> dict[str, Any] | None:
    for column, value in {"measure": measure, **keys}.items():
        rows = rows[rows[column] == value]
    return next(iter(rows.dropna(subset="estimate").to_dict("records")), None)


def _doubt(row: dict[str, Any]) -> str:
    return ", which may be chance" if row["low"] <= 0 <= row["high"] else ""
