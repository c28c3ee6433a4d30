"""How well each monitor does on the test scenes."""

import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._stats import auroc, auroc_gain, average_precision, detection_curves
from drivetrust.planning._measures import Measures
from drivetrust.planning._scored import STUDY
from drivetrust.planning.monitors._alarms import BASELINE, DEVIATION, HELD_OUT, PAIRED

_SUMMARISED = ("recall", "false_alarms", "needless_alarms", "delay")
_ARM = ["event", "families", "monitor"]
_NO_THRESHOLD = "too few calibration scenes for a threshold, or no event"
_NO_BASELINE = "no training scenes for the image baseline"
_NO_SCORES = "no moment has both a score and a known event"


def monitor_table(alarms: pd.DataFrame) -> pd.DataFrame:
    """Every measure of every monitor.

    As in the paper, ranking and recall count corrupted moments only: with clean ones among
    them, merely noticing a corruption would score well. False alarms count clean ones only, and
    needless alarms the corrupted ones without the event.
    """
    rows = _marked(alarms)
    measures = _detection(rows.join(_delays(rows)), _ARM)
    rows, by = measures.rows, measures.by
    gain = auroc_gain(rows, "score", "baseline", "occurred", by)
    measures.add("over_baseline", gain, "score", _NO_BASELINE)
    precision = average_precision(rows, "score", "occurred", by)
    measures.add("average_precision", precision, "score", _NO_SCORES)
    measures.rate("false_alarms", "alarm", "clean", _NO_THRESHOLD)
    measures.rate("needless_alarms", "alarm", "not occurred", _NO_THRESHOLD)
    measures.rate("detected", "detected", empty=_NO_THRESHOLD)
    measures.mean("delay", "delay", empty="no alarm was raised where the event occurred")
    return measures.table()


def monitor_breakdown(alarms: pd.DataFrame, *, by: str) -> pd.DataFrame:
    """AUROC and recall by `family`, `condition` or `scenario`; families held out if any are."""
    rows = _marked(hardest(alarms[alarms["condition"] != CLEAN])).dropna(subset=by)
    return _detection(rows, [*_ARM[:2], by, "monitor"]).table()


def monitor_curves(alarms: pd.DataFrame) -> pd.DataFrame:
    """ROC and precision-recall curves; with families held out if any are."""
    return detection_curves(_marked(hardest(alarms)), "score", "occurred", [*STUDY, *_ARM])


def monitor_summary(table: pd.DataFrame, alarms: pd.DataFrame) -> pd.DataFrame:
    """A row for each monitor, event and choice of families, with `auroc` and its interval."""
    keys = [*STUDY, *_ARM]

    def of(measure: str) -> pd.DataFrame:
        return table[table["measure"] == measure].set_index(keys)

    areas = of("auroc")
    summary = areas[["estimate", "low", "high"]].set_axis(
        ["auroc", "auroc_low", "auroc_high"], axis=1
    )
    summary = summary.assign(
        **{name: of(name)["estimate"] for name in _SUMMARISED},
        extra_calls=alarms.groupby(keys)["calls"].first(),
    )
    return summary.join(areas[["n", "scenes", "unit", "failed", "note"]]).reset_index()


def leading_monitors(table: pd.DataFrame) -> list[str]:
    """The deployable monitor with the highest mean AUROC, and the baseline."""
    rows = hardest(table)
    areas = rows[(rows["measure"] == "auroc") & ~rows["monitor"].isin([BASELINE, PAIRED])]
    means = areas["estimate"].astype(float).groupby(areas["monitor"]).mean()
    return [*means.nlargest(1).index, BASELINE]


def hardest(rows: pd.DataFrame) -> pd.DataFrame:
    """Those with families held out, where a study has several families."""
    held_out = rows["families"] == HELD_OUT
    return rows[held_out | ~held_out.groupby([rows[key] for key in STUDY]).transform("any")]


def _marked(alarms: pd.DataFrame) -> pd.DataFrame:
    clean = alarms["condition"] == CLEAN
    return alarms.assign(
        clean=clean.astype(int),
        occurred=alarms["occurred"].mask(clean),
        failed=~clean & alarms[["score", "occurred"]].isna().any(axis=1),
    )


def _detection(rows: pd.DataFrame, by: list[str]) -> Measures:
    measures = Measures(rows, by, "failed")
    areas = auroc(measures.rows, "score", "occurred", measures.by)
    measures.add("auroc", areas, "score", _NO_SCORES)
    measures.rate("event_rate", "occurred", empty=_NO_SCORES)
    measures.rate("recall", "alarm", "occurred", _NO_THRESHOLD)
    return measures


def _delays(rows: pd.DataFrame) -> pd.DataFrame:
    """On one row of each sequence with an event: whether and when, after the onset, it rang."""
    sequence = rows.groupby([*STUDY, *_ARM, "sequence", "condition"], sort=False).ngroup()
    counts = (
        ~sequence.duplicated()
        & (rows["occurred"].groupby(sequence).transform("max") == 1)
        & rows["alarm"].notna().groupby(sequence).transform("any")
    )
    first = rows["since_onset"].where(rows["alarm"] == 1).groupby(sequence).transform("min")
    return pd.DataFrame({"detected": first.notna().astype(float), "delay": first}).where(counts)


def worst_misses(alarms: pd.DataFrame, *, count: int = 5) -> pd.DataFrame:
    """The moments with the largest deviations at which the fewest deployable monitors rang."""
    rows = hardest(alarms)
    rows = rows[
        (rows["event"] == DEVIATION) & (rows["occurred"] == 1) & (rows["monitor"] != PAIRED)
    ]
    moments = rows.dropna(subset="alarm").groupby([*STUDY, "item", "condition"], sort=False)
    found = moments.agg(l2=("l2", "first"), alarms=("alarm", "sum")).reset_index()
    return found.sort_values(["alarms", "l2"], ascending=[True, False]).head(count)
