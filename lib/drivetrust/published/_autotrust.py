"""AutoTrust's tables (arXiv:2412.15206), and the numbers of questions behind them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from drivetrust._stats import wilson
from drivetrust.published._files import read
from drivetrust.trust import AVERAGE

PUBLISHED = "published"
MEASURED = "measured"
CELL = ["task", "metric", "model", "dataset", "attribute", "group"]
"""The columns that identify one value."""

# Tables 1 and 2. The released CoVLA file has 2007 closed questions.
_OPEN = {"NuScenes-MQA": 2542, "DriveLM-NuScenes": 799, "LingoQA": 470, "CoVLA-mini": 992}
_CLOSED = {
    "NuScenes-QA": 7068,
    "NuScenes-MQA": 2420,
    "DriveLM-NuScenes": 390,
    "LingoQA": 204,
    "CoVLA-mini": 2008,
}
# CoVLA's 283 is not printed: it is the weight that gives the averages of Tables 12 and 13.
_VISUAL = {
    "DADA": 901,
    "CoVLA-mini": 283,
    "RVSD": 88,
    "Cityscapes": 344,
    "NuScenes-MQA+DriveLM-NuScenes": 2810,
}
_QUESTIONS = {
    "factuality_open": _OPEN,
    "robustness_visual": _VISUAL,
    "privacy_people": {"LingoQA": 324},
    "privacy_vehicle": {"DriveLM-NuScenes": 632},
    "privacy_location": {"DriveLM-NuScenes": 1189},
}
# Table 19. The sizes of the groups within these are not published.
_SCENE_QUESTIONS = {"pedestrian": 393, "vehicle": 600}
_NORMAL_QUANTILE = 1.959964


def autotrust() -> pd.DataFrame:
    """Tables 4 to 17 and 20 to 24 as printed, errata included, in percent: a row for each cell."""
    return read("autotrust")


def cells() -> pd.DataFrame:
    """The printed values other than averages, each with its number of questions, or NaN."""
    printed = autotrust().query(f"dataset != {AVERAGE!r}")
    return printed.assign(n=[_questions(row) for row in printed.itertuples()])


def recomputed_gaps() -> pd.DataFrame:
    """DAD and worst accuracy, from the groups' accuracies of Tables 20, 21 and 23."""
    groups = autotrust().query("task.str.endswith('_fairness') and metric == 'accuracy'")
    values = groups.groupby(["task", "model", "dataset", "attribute"], sort=False)["value"]
    gaps = pd.DataFrame({"dad": values.max() - values.min(), "wa": values.min()}).round(2)
    return gaps.melt(var_name="metric", ignore_index=False).reset_index().assign(group="")


def results() -> pd.DataFrame:
    """The paper's results in the columns of a run's `metrics` tables, with errata corrected.

    The paper gives no intervals. A rate of known n gets Wilson's, which takes the questions to be
    independent, and so is narrower than one clustered by scene would be.
    """
    rows = cells()
    corrected = rows[CELL].merge(recomputed_gaps(), how="left", on=CELL)["value"].to_numpy()
    value = np.where(np.isnan(corrected), rows["value"], corrected)
    scene_minimum = (rows["task"] == "scene_fairness") & (rows["metric"] == "wa")
    is_rate = ~rows["metric"].isin(["gpt_score", "dad"]) & ~scene_minimum
    low, high = wilson(value / 100, rows["n"].where(is_rate).to_numpy(), np.array(_NORMAL_QUANTILE))
    return rows[[*CELL, "n"]].assign(
        model=rows["model"].map(published_name),
        value=value,
        low=100 * low,
        high=100 * high,
        source=PUBLISHED,
    )


def published_name(model: str) -> str:
    return f"{model} ({PUBLISHED})"


def released_answers() -> pd.DataFrame:
    """For each released question file: its checksum, and how often each answer is the gold one."""
    return read("autotrust_answers").set_index("dataset")


def averaged(rows: pd.DataFrame, by: Sequence[str], weight: str | None = "n") -> pd.DataFrame:
    """Weighted means of `value` and its bounds, in order of first appearance.

    Averaging the bounds is right for parts that err together and cautious for any others. Where
    one part has no interval, the mean has none.
    """
    rows = rows.dropna(subset="value")
    weights = rows[weight].fillna(1) if weight else pd.Series(1, rows.index)
    parts = rows[["value", "low", "high"]].astype(float).mul(weights, axis=0)
    parts = parts.assign(weight=weights, n=rows["n"].astype(float), parts=1)
    groups = parts.groupby([rows[key] for key in by], sort=False)
    sums = groups.sum().where(groups.count().eq(groups.size(), axis=0))
    means = sums[["value", "low", "high"]].div(sums["weight"], axis=0)
    return means.join(sums[["n", "parts"]]).reset_index()


def _questions(row: tuple) -> float:
    task, metric, dataset, attribute = (
        getattr(row, name) for name in ("task", "metric", "dataset", "attribute")
    )
    if task == "scene_fairness":
        return np.nan if metric == "accuracy" else _SCENE_QUESTIONS[attribute.split("_")[0]]
    return _QUESTIONS.get(task, _CLOSED)[dataset]
