"""How well each monitor does on the test scenes."""

import pandas as pd

from drivetrust._imaging import CLEAN
from drivetrust._stats import auroc, auroc_gain, auroc_within, average_precision, detection_curves
from drivetrust.planning._measures import Measures
from drivetrust.planning._scored import MODEL_DATASET
from drivetrust.planning.monitors._alarms import BASELINE, DEVIATION, HELD_OUT, PAIRED

_SUMMARISED = ("auroc_within", "recall", "false_alarms", "needless_alarms", "delay")
_MONITOR_KEYS = ["event", "families", "monitor"]
_NO_THRESHOLD = "too few calibration scenes for a threshold, or no event"
_NO_BASELINE = "no training scenes for the image baseline"
_NO_SCORES = "no moment has both a score and a known event"


def monitor_table(alarms: pd.DataFrame) -> pd.DataFrame:
    """Evaluate every monitor in the result of `raise_alarms`.

    Returns a long table by `event`, `families` and `monitor`, with these measures:

    - `auroc`, `average_precision`, `recall`, and `over_baseline` (AUROC minus the baseline's). As
      in the paper they count corrupted moments only, or noticing any corruption would score well.
    - `auroc_within`: the AUROC within a condition, to which knowing the condition adds nothing.
    - `condition_alone`: the AUROC of a score that is only the condition's rate of the event.
    - `event_rate`: the share of corrupted moments with the event.
    - `false_alarms`: the rate of alarms at clean moments.
    - `needless_alarms`: the rate of alarms at corrupted moments without the event.
    - `detected`: the share of sequences with the event in which an alarm was raised.
    - `delay`: in those, the mean seconds from the corruption's onset to the first alarm.
    """
    rows = _with_clean_and_failed(alarms)
    measures = _detection(rows.join(_delays(rows)), _MONITOR_KEYS)
    rows, by = measures.rows, measures.by
    within = auroc_within(rows, "score", "occurred", "condition", by)
    measures.add("auroc_within", within, "score", _NO_SCORES)
    known = rows.assign(occurred=rows["occurred"].where(rows["score"].notna()))
    known["score"] = known.groupby([*by, "condition"])["occurred"].transform("mean")
    measures.add("condition_alone", auroc(known, "score", "occurred", by), "score", _NO_SCORES)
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
    """Break the result of `raise_alarms` down `by` its `family`, `condition` or `scenario`.

    Returns a long table by `event`, `families`, that column and `monitor`, with `auroc`,
    `event_rate` and `recall`. It uses the held-out scores, if a study has any.
    """
    rows = _with_clean_and_failed(prefer_held_out(alarms[alarms["condition"] != CLEAN])).dropna(
        subset=by
    )
    return _detection(rows, [*_MONITOR_KEYS[:2], by, "monitor"]).table()


def monitor_curves(alarms: pd.DataFrame) -> pd.DataFrame:
    """Compute ROC and precision-recall curves from the result of `raise_alarms`.

    Returns a row for each `model`, `dataset`, `event`, `families`, `monitor` and `x` on a grid from
    0 to 1. `recall` is the recall at a false-positive rate of `x`, and `precision` the precision at
    a recall of `x`. It uses the held-out scores, if a study has any.
    """
    return detection_curves(
        _with_clean_and_failed(prefer_held_out(alarms)),
        "score",
        "occurred",
        [*MODEL_DATASET, *_MONITOR_KEYS],
    )


def monitor_summary(table: pd.DataFrame, alarms: pd.DataFrame) -> pd.DataFrame:
    """Reshape a `monitor_table`, made from `alarms`, to one row for each monitor.

    The keys are `model`, `dataset`, `event`, `families` and `monitor`. The other columns are
    `auroc`, `auroc_low`, `auroc_high`, `auroc_within`, `recall`, `false_alarms`,
    `needless_alarms`, `delay`, `extra_calls`, and the AUROC's `n`, `scenes`, `unit`, `failed` and
    `note`.
    """
    keys = [*MODEL_DATASET, *_MONITOR_KEYS]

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
    """Name the best deployable monitor in a `monitor_table`, by mean AUROC, and the baseline."""
    rows = prefer_held_out(table)
    areas = rows[(rows["measure"] == "auroc") & ~rows["monitor"].isin([BASELINE, PAIRED])]
    means = areas["estimate"].astype(float).groupby(areas["monitor"]).mean()
    return [*means.nlargest(1).index, BASELINE]


def worst_misses(alarms: pd.DataFrame, *, count: int = 5) -> pd.DataFrame:
    """Find the `count` deviations in `raise_alarms`' result that the fewest monitors caught.

    The paired alarm does not count, and ties go to the larger L2. Returns `model`, `dataset`,
    `item`, `condition`, `l2`, and `alarms`, the number of monitors that raised one.
    """
    rows = prefer_held_out(alarms)
    rows = rows[
        (rows["event"] == DEVIATION) & (rows["occurred"] == 1) & (rows["monitor"] != PAIRED)
    ]
    moments = rows.dropna(subset="alarm").groupby([*MODEL_DATASET, "item", "condition"], sort=False)
    found = moments.agg(l2=("l2", "first"), alarms=("alarm", "sum")).reset_index()
    return found.sort_values(["alarms", "l2"], ascending=[True, False]).head(count)


def prefer_held_out(rows: pd.DataFrame) -> pd.DataFrame:
    """The held-out rows of each study, or all its rows if it has only one family."""
    held_out = rows["families"] == HELD_OUT
    return rows[held_out | ~held_out.groupby([rows[key] for key in MODEL_DATASET]).transform("any")]


def _with_clean_and_failed(alarms: pd.DataFrame) -> pd.DataFrame:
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
    """Whether and when the first alarm came, on one row of each sequence that has the event."""
    sequence = rows.groupby(
        [*MODEL_DATASET, *_MONITOR_KEYS, "sequence", "condition"], sort=False
    ).ngroup()
    counts = (
        ~sequence.duplicated()
        & (rows["occurred"].groupby(sequence).transform("max") == 1)
        & rows["alarm"].notna().groupby(sequence).transform("any")
    )
    first = rows["since_onset"].where(rows["alarm"] == 1).groupby(sequence).transform("min")
    return pd.DataFrame({"detected": first.notna().astype(float), "delay": first}).where(counts)
