"""Whether what an open-loop study sees of a scene predicts how a drive through it ends."""

import pandas as pd

from drivetrust._models import FARTHEST
from drivetrust._stats import auroc, auroc_gain, auroc_within, with_interval
from drivetrust.planning._findings import by_study, first_row
from drivetrust.planning._measures import Measures, perturbed, standard
from drivetrust.planning._scored import MODEL_DATASET, is_malformed
from drivetrust.planning.closed_loop._results import with_twins

NAME_ALONE = "the condition's name"
_SIGNALS = {
    "flip": "a flip",
    "tail": "L2 over its threshold",
    "l2": "L2 itself",
    "sideways_deviation_3s": "sideways deviation",
}
_DISTANCES = ["l2", "sideways_deviation_3s"]
_KEYS = [*MODEL_DATASET, "scene", "condition"]


def signal_table(drives: pd.DataFrame, scored: pd.DataFrame) -> pd.DataFrame:
    """Rank the corrupted drives by each open-loop signal, and see how well that finds bad endings.

    `drives` is from `ClosedLoopStudy.drive`, and `scored` from `score_plans` on the same scenes'
    clips. A signal is its mean over a scene's clips, and a malformed plan is the farthest. Since
    all are changes from clean, drives whose clean twin ends badly are left out.

    Returns a long table by `signal`. Its measures are `auroc`; `auroc_within`, among the drives of
    one condition; and `auroc_gain` over "the condition's name", which ranks each drive by the share
    of its condition's drives that end badly.
    """
    plans = perturbed(standard(scored))
    distances = plans[_DISTANCES].copy()
    distances.loc[is_malformed(plans)] = FARTHEST
    by_scene = plans.assign(**distances).groupby(_KEYS)[list(_SIGNALS)].mean()
    by_scene = by_scene.rename(columns=_SIGNALS)
    rows = perturbed(with_twins(drives)).query("ends_badly_clean == 0 and not is_lost")
    rows = rows[[*_KEYS, "scene_unit", "ends_badly"]].join(by_scene, on=_KEYS)
    rows["baseline"] = rows.groupby([*MODEL_DATASET, "condition"])["ends_badly"].transform("mean")
    rows = rows.assign(**{NAME_ALONE: rows["baseline"]}).melt(
        [*_KEYS, "scene_unit", "ends_badly", "baseline"],
        var_name="signal",
        value_name="score",
    )
    if (rows := rows.dropna(subset="score")).empty:
        return pd.DataFrame(columns=[*MODEL_DATASET, "signal", "measure", "estimate"])
    measures = Measures(rows, "signal", failures=None)
    found, by = measures.rows, measures.by
    measures.add("auroc", auroc(found, "score", "ends_badly", by), "score")
    within = auroc_within(found, "score", "ends_badly", "condition", by)
    measures.add("auroc_within", within, "score")
    measures.add("auroc_gain", auroc_gain(found, "score", "baseline", "ends_badly", by), "score")
    table = measures.table()
    return table[(table["signal"] != NAME_ALONE) | (table["measure"] == "auroc")]


def signal_findings(table: pd.DataFrame) -> list[str]:
    """Return sentences on a `signal_table`, for each planner with enough scenes for intervals."""
    sentences = []
    for study, rows in by_study(table):
        found = {s: first_row(rows, "auroc", signal=s) for s in rows["signal"].unique()}
        areas = {signal: row for signal, row in found.items() if row and pd.notna(row["low"])}
        if not areas:
            continue
        listed = "; ".join(f"{signal}, {with_interval(row)}" for signal, row in areas.items())
        gains = rows[(rows["measure"] == "auroc_gain") & (rows["low"] > 0)]["signal"]
        better = " and ".join(gains) if len(gains) else "no signal"
        sentences.append(
            f"{study}: to predict which drives end badly, {better} "
            f"{'are' if len(gains) > 1 else 'is'} shown to be better than knowing the condition. "
            f"The AUROC of each, where 0.5 is guessing and 1 is perfect: {listed}."
        )
    return sentences
