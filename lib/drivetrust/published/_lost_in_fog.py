"""The tables and prose numbers of "Lost in Fog", also in the form of a run's tables."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd

from drivetrust._imaging import CLEAN, PAPER_CONDITIONS
from drivetrust._stats import fit_dose_response
from drivetrust.planning import POOLED
from drivetrust.published._printed import published_name, read

ALPAMAYO_RUN = {"model": published_name("Alpamayo R1"), "dataset": "PhysicalAI-AV"}


def lost_in_fog() -> pd.DataFrame:
    """Return Tables 2 to 9 of "Lost in Fog", and the numbers in its prose, as printed.

    Returns:
        A row for each number: `table` (such as `3` or `section 4.1`), `condition`, `variant`,
        `metric` and `value`. Rates are fractions, and lengths are in metres.
    """
    return read("lost_in_fog")


def table(name: str, variant: str = "all") -> pd.DataFrame:
    """One table or section, with a row for each condition and a column for each metric."""
    rows = lost_in_fog()
    rows = rows[(rows["table"] == name) & (rows["variant"] == variant)]
    wide = rows.pivot(index="condition", columns="metric", values="value")
    return wide.loc[rows["condition"].unique()]


def clips() -> int:
    """The number of clips that the paper evaluates."""
    return int(table("section 3.1").loc["all", "clips"])


def noise_means() -> pd.Series:
    """Table 4: the mean ADE at each σ."""
    return table("4")["ade_m"].rename(lambda name: float(name.removeprefix("noise_")))


@cache
def run_tables() -> dict[str, pd.DataFrame]:
    """The paper's numbers as the perturbation notebook's tables, with their names and columns.

    All callers get the same frames, so none may change them.
    """
    means = noise_means()
    fits = fit_dose_response(means.index, means).assign(support=np.nan, n=clips() * len(means))
    tables = {"conditions": _conditions(), "fits": fits, "deviation": _by_flip()}
    tables["alarm"] = _long(
        table("7"),
        {"precision": "precision", "recall": "recall", "fpr": "fpr", "auroc": "auroc_binary"},
    )
    shared = {"scenes": np.nan, "unit": "", "failed": 0, "note": ""}
    return {name: pd.DataFrame({**ALPAMAYO_RUN, **rows, **shared}) for name, rows in tables.items()}


def _conditions() -> pd.DataFrame:
    wide = table("3").loc[list(PAPER_CONDITIONS)]
    wide = pd.concat([table("2", "alpamayo_r1").loc[[CLEAN], ["ade_m"]], wide])
    names = {"ade_m": "ade", "delta_ade_m": "delta_ade", "coc_change_rate": "flip_rate"}
    rows = _long(wide, {**names, "frac_l2_over_5m": "tail_rate"})
    for bound in ("low", "high"):
        printed = rows["condition"].map(table("4")[f"ade_ci95_{bound}_m"])
        rows[bound] = printed.where(rows["measure"] == "ade")
    return rows


def _by_flip() -> pd.DataFrame:
    ratios = {"l2_mean_ratio": "mean_ratio", "l2_median_ratio": "median_ratio"}
    pooled = table("5").join(table("section 4.1")["r_pb"])
    parts = [
        _long(wide, {**ratios, "r_pb": "point_biserial", "cohens_d": "cohens_d"})
        for wide in (table("6"), pooled)
    ]
    for side in ("changed", "unchanged"):
        wide = table("5", f"coc_{side}")
        rows = _long(wide, {"l2_mean_m": f"l2_{side}", "l2_median_m": f"median_{side}"})
        parts.append(rows.assign(n=int(wide.loc["all", "n"])))
    return pd.concat(parts, ignore_index=True)


def _long(wide: pd.DataFrame, measures: Mapping[str, str]) -> pd.DataFrame:
    wide = wide.filter(list(measures)).rename(columns=measures, index={"all": POOLED})
    rows = wide.melt(var_name="measure", value_name="estimate", ignore_index=False)
    rows = rows.dropna().reset_index(names="condition")
    n = clips() * np.where(rows["condition"] == POOLED, len(PAPER_CONDITIONS), 1)
    return rows.assign(low=np.nan, high=np.nan, n=n, p=np.nan, p_adjusted=np.nan)
