"""Whether monitors warn in time when the car follows its own plan, and what slowing down gains."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from drivetrust._hashing import digest
from drivetrust._imaging import CLEAN
from drivetrust._stats import (
    auroc,
    auroc_within,
    conformal_threshold,
    in_points,
    scenes_needed,
    share_of,
    with_interval,
)
from drivetrust.planning._findings import by_study, estimated_rows, first_row
from drivetrust.planning._measures import POOLED, Measures, join_tables, perturbed
from drivetrust.planning._scored import L2_THRESHOLD, MODEL_DATASET
from drivetrust.planning.monitors import BASELINE, SCORE

_DRIVE = [*MODEL_DATASET, "item", "condition"]
_INCIDENTS = ["collision", "off_road", "red_light"]
_WARNING = (1.0, 3.0)  # s before an incident: the latest that helps, and the earliest that shows
_SILENT = -1e15  # Below every score.
_NO_THRESHOLD = "too few clean drives end well to set a threshold, or none of this kind is left"


def scenes_for_alarms(false_alarms: float) -> int:
    """Each half of the scenes sets the other's thresholds."""
    return 2 * scenes_needed(false_alarms)


def raise_alarms(
    watched: pd.DataFrame, drives: pd.DataFrame, *, false_alarms: float, seed: int = 0
) -> pd.DataFrame:
    """Set each monitor's threshold, and say for each drive whether it rang in time.

    The scenes are split in two at random. Each half's thresholds are set on the other's clean
    drives without an incident, so that at most `false_alarms` of such drives should ever ring.

    Args:
        watched: The result of `ClosedLoopStudy.watch`.
        drives: That of `ClosedLoopStudy.drive`.
        false_alarms: A share of drives.
        seed: Of the split.

    Returns:
        A row for each drive and `monitor`. `incident` is 1 for a collision, a departure or a red
        light. `score` is the monitor's highest until a second before that, and `alarm` whether it
        is above `threshold`. `rang` is whether any of the drive's scores is.
    """
    moments = _moments(watched, drives)
    moments = moments.assign(
        highest=moments["score"], score=moments["score"].mask(moments["lead"] < _WARNING[0])
    )
    keys = [*_DRIVE, "scene", "scene_unit", "incident", "monitor"]
    peaks = moments.groupby(keys, sort=False)[["score", "highest"]].max().fillna(_SILENT)
    rows = peaks.reset_index().assign(threshold=np.nan)
    for _, own in rows.groupby([*MODEL_DATASET, "monitor"]):
        scenes = sorted(set(own["scene"]), key=lambda scene: digest(seed, "alarms", scene))
        half = own["scene"].isin(scenes[::2])
        calm = (own["condition"] == CLEAN) & (own["incident"] == 0)
        for part in (half, ~half):
            other = own[calm & ~part]
            threshold = conformal_threshold(other["score"], other["scene"], false_alarms)
            rows.loc[own.index[part], "threshold"] = threshold
    alarm = (rows["score"] > rows["threshold"]).astype(float).mask(rows["threshold"].isna())
    return rows.assign(alarm=alarm, rang=rows.pop("highest") > rows["threshold"])


def monitor_table(
    watched: pd.DataFrame,
    drives: pd.DataFrame,
    alarms: pd.DataFrame,
    *,
    l2_threshold: float = L2_THRESHOLD,
) -> pd.DataFrame:
    """Return a long table by `monitor`, from the arguments and the result of `raise_alarms`.

    Three measures are on the moments of the corrupted drives. `auroc` is for those that come 1 to
    3 s before an incident, against those with none so near, and `auroc_within` for those of one
    condition. `deviation_auroc` is for those whose plan is over `l2_threshold` from that for clean
    frames, as in the notebook `monitors`.

    The others are on drives. `recall` is the share of corrupted drives' incidents with an alarm in
    time. `needless_alarms` and `false_alarms` are the shares of corrupted, and of clean, drives
    without an incident in which it rang.
    """
    # By drive, even a random score would seem to tell: a crash leaves it fewer moments to peak in.
    rows = perturbed(_moments(watched, drives)).dropna(subset="score")
    rows = rows.assign(
        looms=(rows["lead"] <= _WARNING[1]).astype(float).mask(rows["lead"] < _WARNING[0]),
        deviates=(rows["l2"] > l2_threshold).astype(float).mask(rows["l2"].isna()),
    )
    moments = Measures(rows, "monitor", failures=None)
    rows, by = moments.rows, moments.by
    moments.add("auroc", auroc(rows, "score", "looms", by), "score")
    moments.add("auroc_within", auroc_within(rows, "score", "looms", "condition", by), "score")
    moments.add("deviation_auroc", auroc(rows, "score", "deviates", by), "score")
    corrupted = Measures(perturbed(alarms), "monitor", failures=None)
    corrupted.rate("recall", "alarm", "incident", _NO_THRESHOLD)
    corrupted.rate("needless_alarms", "alarm", "not incident", _NO_THRESHOLD)
    clean = Measures(alarms[alarms["condition"] == CLEAN], "monitor", failures=None)
    clean.rate("false_alarms", "alarm", "not incident", _NO_THRESHOLD)
    return join_tables(moments, corrupted, clean)


def slowing_table(drives: pd.DataFrame, slowed: pd.DataFrame) -> pd.DataFrame:
    """Set the rows of `ClosedLoopStudy.drive_slowing` against the same drives without a monitor.

    Returns a long table by `monitor` and `condition`, which is clean or `POOLED`. Its measures are
    the paired differences `collisions_avoided`, `departures_avoided` and `progress_lost`; the
    `collision_rate` that is left; and `needless_stop_rate`, the share of drives that ended well
    without ever standing, and now stand.
    """
    rows = slowed.merge(drives, on=_DRIVE, suffixes=("", "_before"))
    is_free = (rows["ends_badly_before"] == 0) & (rows["stood_before"] == 0)
    rows = rows.assign(
        condition=rows["condition"].where(rows["condition"] == CLEAN, POOLED),
        collisions=rows["collision_before"] - rows["collision"],
        departures=rows["off_road_before"] - rows["off_road"],
        slower=rows["progress_before"] - rows["progress"],
        needless=rows["stood"].where(is_free),
    )
    changes = ["collision", "collisions", "departures", "slower", "needless"]
    rows.loc[rows["failed"], changes] = np.nan
    measures = Measures(rows, ["monitor", "condition"], "failed")
    measures.difference("collisions_avoided", "collisions", binary=True, empty="")
    measures.difference("departures_avoided", "departures", binary=True, empty="")
    measures.rate("collision_rate", "collision")
    measures.rate("needless_stop_rate", "needless", empty="no drive ended well without standing")
    measures.difference("progress_lost", "slower", empty="")
    return measures.table()


def monitor_findings(monitors: pd.DataFrame, slowing: pd.DataFrame) -> list[str]:
    """Return sentences on a `monitor_table` and a `slowing_table`."""
    return [*_on_warnings(monitors), *_on_slowing(slowing)]


def _on_warnings(table: pd.DataFrame) -> Iterator[str]:
    for study, rows in by_study(table):
        areas = [row for row in estimated_rows(rows, "auroc") if row["monitor"] != BASELINE]
        if not areas:
            yield f"{study}: no monitor can be ranked, as all corrupted drives end alike."
            continue
        best = max(areas, key=lambda row: row["estimate"])
        text = (
            f"{study}: of the monitors, “{best['monitor']}” best foresees an incident, with an "
            f"AUROC of {with_interval(best)}"
        )
        if baseline := first_row(rows, "auroc", monitor=BASELINE):
            text += f"; image statistics alone give {with_interval(baseline)}"
        recall, needless = (
            first_row(rows, name, monitor=best["monitor"]) for name in ("recall", "needless_alarms")
        )
        if recall and needless:
            text += (
                f". That monitor rings in time for {share_of(recall, 'incidents')}, and in "
                f"{share_of(needless, 'the corrupted drives')} that have none"
            )
        yield f"{text}."


def _on_slowing(table: pd.DataFrame) -> Iterator[str]:
    for study, rows in by_study(table):
        for monitor, own in rows[rows["condition"] == POOLED].groupby("monitor", sort=False):
            left, avoided = (first_row(own, m) for m in ("collision_rate", "collisions_avoided"))
            if not (left and avoided):
                continue
            after, fewer = (round(row["estimate"] * row["n"]) for row in (left, avoided))
            text = (
                f"{study}: braking at the alarm of “{monitor}”, it collides in {after:,} of "
                f"{left['n']:,} corrupted drives (without, in {after + fewer:,})"
            )
            if stops := first_row(own, "needless_stop_rate"):
                text += f". It comes to a stop in {share_of(stops, 'those')} that needed no stop"
            if lost := first_row(own, "progress_lost"):
                text += f", and the progress lost is {in_points(lost)}"
            yield f"{text}."


def _moments(watched: pd.DataFrame, drives: pd.DataFrame) -> pd.DataFrame:
    """A row for each moment and monitor, with the seconds by which it `lead`s an `incident`.

    Monitors that never say anything of a planner are left out, as are drives with a failed call.
    """
    incident = drives[_INCIDENTS].max(axis=1)
    ends = drives[_DRIVE].assign(incident=incident, at=drives["first_event_s"].where(incident == 1))
    rows = watched.merge(ends[~drives["failed"]])
    rows["lead"] = (rows.pop("at") - rows["time"]).round(6).fillna(np.inf)
    scores = {name: name.removeprefix(SCORE) for name in rows if name.startswith(SCORE)}
    others = [name for name in rows if name not in scores]
    rows = rows.melt(others, var_name="monitor", value_name="score").replace({"monitor": scores})
    return rows[rows.groupby([*MODEL_DATASET, "monitor"])["score"].transform("count") > 0]
