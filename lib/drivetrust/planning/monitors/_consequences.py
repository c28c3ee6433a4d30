"""What a path would hit if it were driven, while other road users moved as recorded."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from drivetrust._data import Floats, Surroundings
from drivetrust._imaging import CLEAN
from drivetrust._plain_names import as_heading, under
from drivetrust._scoring import HORIZONS, overlap
from drivetrust._stats import (
    MARGIN,
    ROUNDING,
    Estimate,
    Told,
    beside,
    described,
    paired_difference,
    portion,
    verdicts,
)
from drivetrust.planning._horizons import path_at
from drivetrust.planning._measures import Measures
from drivetrust.planning._scored import MODEL_DATASET

TRUE_PATH = "(true path)"
CONSEQUENCES = (*(f"collision_{s}s" for s in HORIZONS), "collision", "off_road", "red_light")
_UNKNOWN = "the data does not record what this needs"
# A standing car's waypoints jitter, which would spin its outline on the spot.
_LEAST_STEP = 0.05


def with_consequences(
    scored: pd.DataFrame, surroundings: Mapping[str, Surroundings]
) -> pd.DataFrame:
    """Add to the result of `score_plans` what would happen if each path were driven.

    `surroundings` is `MonitorStudy.surroundings`, by clip. The new columns are `collision_1s`,
    `collision_2s` and `collision_3s` (a collision up to that time), `collision` (at any time),
    `off_road` and `red_light`. Each is 1 or 0, or NaN if the plan failed or the data cannot tell.
    """
    rows = scored[["item", "trajectory", "times", "failed"]].itertuples(index=False)
    found = [
        _consequences(path, times, surroundings[item])
        if item in surroundings and not failed
        else {}
        for item, path, times, failed in rows
    ]
    return scored.join(pd.DataFrame(found, scored.index, CONSEQUENCES, float))


def consequence_table(
    scored: pd.DataFrame, surroundings: Mapping[str, Surroundings]
) -> pd.DataFrame:
    """Summarise the result of `with_consequences`, given the same `surroundings`.

    Returns a long table by `condition`, with "(true path)" as a control. Its measures are the rate
    of each column that was added, and `added_collisions`, the paired change in `collision` from
    clean.
    """
    known = scored[scored["item"].isin(list(surroundings))]
    clean = known[known["condition"] == CLEAN]
    true = clean.drop(columns=list(CONSEQUENCES)).assign(
        trajectory=clean["truth"], condition=TRUE_PATH, failed=clean["truth"].isna()
    )
    rows = pd.concat([with_consequences(true, surroundings), known], ignore_index=True)
    keys = [*MODEL_DATASET, "item"]
    before = rows[keys].merge(clean[[*keys, "collision"]], how="left")["collision"]
    added = (rows["collision"] - before).mask(rows["condition"].isin([CLEAN, TRUE_PATH]))
    measures = Measures(rows.assign(added=added), "condition", "failed")
    for name in CONSEQUENCES:
        measures.rate(name, name, empty=_UNKNOWN)
    measures.difference("added_collisions", "added", binary=True, empty="")
    return measures.table()


def collision_checks(
    scored: pd.DataFrame, surroundings: Collection[str], *, margin: float = MARGIN
) -> pd.DataFrame:
    """Judge the collisions that each condition adds, from the result of `with_consequences`.

    Returns a row for each `model`, `dataset` and `condition`, with the columns of
    `stats.paired_difference` and `stats.verdicts`, and the number of plans that `collided`. Clips
    that `surroundings` lacks are left out.
    """
    keys, clip = [*MODEL_DATASET, "condition"], ["dataset", "item"]
    rows = scored[scored["item"].isin(list(surroundings))]
    table = paired_difference(rows, "collision", reference=CLEAN, by=MODEL_DATASET)
    usable = rows.loc[(rows["condition"] == CLEAN) & rows["collision"].notna(), ["model", *clip]]
    collided = rows.merge(usable).groupby(keys)["collision"].sum().rename("collided")
    table = verdicts(table, worse="higher", margin=margin).join(collided, on=keys)
    names = table["condition"].astype(str).map(as_heading)
    return described(table, _told, name=names, measure="plans that would collide")


def _told(row: Estimate) -> Told:
    count, n = row["collided"], row["n"]
    clean = count - round(row["estimate"] * n)
    finding = (
        f"{under(row['condition'])} {portion(count, n, 'plans')} would collide "
        f"(when clean, {portion(clean, n)})."
    )
    # Where most would collide anyway, the bare count would blame the condition.
    anyway = f"; when clean, {beside(clean, count, n)}" * (2 * clean > count)
    return Told(f"{portion(count, n)} collide{anyway}", finding, clean / n)


def _consequences(path: Floats, path_times: Floats, around: Surroundings) -> dict[str, float]:
    """`collision_2s` is a collision at any time up to 2 s."""
    # Beyond its last waypoint a plan says nothing, and a car left standing there would be hit.
    planned = around.times <= max(path_times[-1] + ROUNDING, around.times[0])
    times, (length, width, ahead) = around.times[planned], around.ego
    places = path_at(path, path_times, times)
    yaws = _headings(places)
    forward, left = _axes(yaws)
    middles = places + ahead * forward + around.ego_left * left
    ego = np.column_stack([middles, yaws, np.tile((length, width), (len(times), 1))])
    hits = overlap(ego[:, None], around.boxes[planned])
    found = {f"collision_{s}s": hits[times <= s].any() for s in HORIZONS if s <= times[-1]}
    found["collision"] = hits.any()
    if around.on_road:
        corners = [
            middles + along * forward + across * left
            for along in (-length / 2, length / 2)
            for across in (-width / 2, width / 2)
        ]
        found["off_road"] = ~around.on_road(np.array(corners)).all()
    if around.past_red_light:
        found["red_light"] = around.past_red_light(middles + length / 2 * forward).any()
    return {name: float(value) for name, value in found.items()}


def _headings(places: Floats) -> Floats:
    """The direction of the latest real movement. A car that reverses does not turn round."""
    steps = np.diff(places, axis=0, prepend=0)
    moving = np.flatnonzero(np.hypot(*steps.T) > _LEAST_STEP)
    yaws = np.unwrap(np.r_[0, np.arctan2(steps[moving, 1], steps[moving, 0])], period=np.pi)
    return yaws[np.searchsorted(moving, np.arange(len(places)), side="right")]


def _axes(yaws: Floats) -> tuple[Floats, Floats]:
    cos, sin = np.cos(yaws), np.sin(yaws)
    return np.stack([cos, sin], axis=-1), np.stack([-sin, cos], axis=-1)
