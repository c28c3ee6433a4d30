"""How far a run's planners plan, and their scores on the horizon that two of them share."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from drivetrust import planning
from drivetrust._data import meaning
from drivetrust._runs._run import Run
from drivetrust._runs._samples import SampleTable, sample_tables

_CLIP = ["dimension", "model", "item"]
_OF_PLANS = ["model", "dataset", "item", "scene", "condition", "variant", "explanation"]
_OF_PLANS += ["trajectory", "truth", "times"]


def planned_times(run: Run, most: int | None = None) -> pd.DataFrame:
    """The `times` of the waypoints, for each `dimension`, `model` and `item`."""
    parts = []
    for table in filter(_has_paths, sample_tables(run, most)):
        rows = table.read(["model", "item", "times"])
        rows = rows.filter(pc.is_valid(rows["times"]))
        firsts = rows.select(["model", "item"]).to_pandas().drop_duplicates()
        times = rows["times"].take(firsts.index.to_numpy()).to_numpy(zero_copy_only=False)
        parts.append(firsts.assign(dimension=table.notebook, times=times))
    found = pd.concat(parts) if parts else pd.DataFrame(columns=[*_CLIP, "times"])
    return found.drop_duplicates(_CLIP)


def shared_horizons(old: Run, new: Run, renamed: Mapping[str, str]) -> pd.DataFrame:
    """The `times` to compare at, where they differ: by `dimension`, `model`, `was` and `item`."""
    before = planned_times(old).assign(was=lambda rows: rows["model"])
    before = before[before["was"].isin(renamed) | ~before["was"].isin(renamed.values())]
    pairs = before.assign(model=before["was"].replace(renamed)).merge(planned_times(new), on=_CLIP)
    times = map(planning.shared_times, pairs["times_x"], pairs["times_y"])
    return pairs[[*_CLIP, "was"]].assign(times=pd.Series(times, pairs.index, object)).dropna()


def horizon_caveats(horizons: pd.DataFrame) -> Iterator[str]:
    for model, times in horizons.groupby("model", sort=False)["times"]:
        yield (
            f"The waypoints of {model} differ from the old run's, so ADE, L2 and misses are "
            f"compared on the horizon that both plan: {planning.horizon_text(times)}."
        )


def on_shared_horizon(table: SampleTable, own: pd.DataFrame, horizons: pd.DataFrame) -> None:
    """Score again, in `own`, those of a table's rows that `horizons` gives other times."""
    wanted = horizons.loc[horizons["dimension"] == table.notebook, ["model", "item", "times"]]
    if wanted.empty or not _has_paths(table):
        return
    plans = table.read([*_OF_PLANS, "error", "malformed"]).to_pandas()
    times = plans[["model", "item"]].merge(wanted, how="left")["times"].dropna()
    if len(times):
        scored = planning.score_plans(planning.at_times(plans.loc[times.index], times))
        for name in {m.column for m in meaning.STANDARD_MEASURES["plan"]} - {"malformed"}:
            own.loc[times.index, name] = scored[name].to_numpy()
        own.loc[times.index, "waypoints"] = times.map(np.size)


def _has_paths(table: SampleTable) -> bool:
    return table.kind == "plan" and set(_OF_PLANS) <= set(table.schema.names)
