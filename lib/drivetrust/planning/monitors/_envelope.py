"""How severe each corruption may get before a requirement can no longer be shown to hold."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from drivetrust._errors import UserError
from drivetrust._imaging import CLEAN, Condition, ConditionLike, as_condition
from drivetrust._schema import suggestion
from drivetrust._stats import MINIMUM_SCENES, p_mean_below
from drivetrust.planning._scored import MISSES, MODEL_DATASET, ROAD_DEVIATIONS, ROAD_ERRORS
from drivetrust.planning.monitors._alarms import with_own_scenarios
from drivetrust.planning.monitors._consequences import CONSEQUENCES

ALL_SCENARIOS = "(all)"
HOLDS, HOLDS_ALONE, UNPROVEN, EXCEEDS = "holds", "holds alone", "unproven", "exceeds"
CAVEAT = "This is open-loop evidence under synthetic corruptions, not a certification."

_ALPHA = 0.05
_DISTANCES = ("delta_ade", "ade", "fde", "l2", *ROAD_ERRORS, *ROAD_DEVIATIONS)
_RATES = ("tail", "flip", *MISSES, "silent_deviation", *CONSEQUENCES)
_ACCURACY_DROP = "accuracy_drop"
_DEFAULT_CEILING = 10  # times the limit
_MILD = 2  # a condition is mild if its mean is under this many times the limit
_COLUMNS = [
    *(*MODEL_DATASET, "requirement", "corruption", "scenario", "condition", "level", "mean"),
    *("n", "scenes", "unit", "failed", "p", "p_alone"),
]


@dataclass(frozen=True)
class Requirement:
    """That the mean of `measure` over scenes is below `limit`."""

    measure: str
    limit: float
    ceiling: float | None = None
    """For a distance, the worst scene to allow for although none was seen."""

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        match = re.fullmatch(r"\s*(\w+)\s*<\s*([0-9]*\.?[0-9]+)\s*m?\s*", text)
        if not match:
            raise UserError(f"{text!r} is no requirement; write it as in 'delta_ade < 0.2'.")
        measure, limit = match[1], float(match[2])
        if measure not in (known := (*_DISTANCES, *_RATES)):
            raise UserError(f"There is no measure {measure!r}; {suggestion(measure, known)}")
        if limit <= 0 or (measure in _RATES and limit >= 1):
            wanted = "a share between 0 and 1" if measure in _RATES else "more than 0 metres"
            raise UserError(f"The limit in {text!r} must be {wanted}.")
        return cls(measure, limit)

    def bound(self, worst_seen: float) -> float:
        """The largest scene mean to allow for. The test needs one, and a distance has none."""
        if self.measure not in _DISTANCES:
            return 1.0
        return max(worst_seen, self.ceiling or _DEFAULT_CEILING * self.limit, 2 * self.limit)

    @property
    def needs_surroundings(self) -> bool:
        return self.measure in CONSEQUENCES

    def __str__(self) -> str:
        return f"{self.measure} < {self.limit:g}{' m' * (self.measure in _DISTANCES)}"


def planner_envelope(
    scored: pd.DataFrame,
    levels: Iterable[ConditionLike],
    *,
    requirement: Requirement | str,
    ceiling: float | None = None,
) -> pd.DataFrame:
    """Test at which levels of each corruption a planner is shown to meet a requirement.

    Each corruption's levels are tested from the mildest up, until one cannot be shown to hold.

    Args:
        scored: The result of `score_plans`, clean and under each of `levels`. A requirement on
            collisions, the road or red lights also needs `with_consequences`.
        levels: The conditions to test. Your own functions must be listed mildest first.
        requirement: A limit on the mean over scenes, such as "delta_ade < 0.2". The measure is
            `delta_ade`, `ade`, `fde`, `l2`, `tail`, `flip`, `sideways_error_3s` or another
            distance on the road, `miss`, `miss_from_clean`, `silent_deviation`, or a column of
            `with_consequences`. A plan that is malformed or has lost sight counts as a miss, and
            for any other measure as failed.
        ceiling: For a distance, the worst scene to allow for although none was seen, in metres; by
            default ten times the limit. A worse one that was seen, at that level or under any mild
            corruption, takes its place.

    Returns:
        A row for each `model`, `dataset`, `requirement`, `corruption`, `scenario` (with "(all)")
        and `condition`, with `level` (1 is the mildest), `mean`, `n`, `scenes`, `unit`, `failed`,
        `p`, `p_alone` (whose bound ignores other conditions and scenarios) and `verdict`:

        - "holds": shown, with 95% confidence in all of the planner's such claims together.
        - "holds alone": shown only if this corruption and scenario were the whole study.
        - "exceeds": the observed mean is at or above the limit.
        - "unproven": none of these.
    """
    if isinstance(requirement, str):
        requirement = Requirement.parse(requirement)
    rows = with_own_scenarios(scored)
    # A failure is only blamed on the corruption if the clip's clean plan did not fail.
    newly_failed = rows["failed"] & ~_clean_values(rows, "failed").astype(bool)
    if requirement.measure in MISSES:
        newly_failed &= rows[requirement.measure].isna()
    elif "lost_sight" in rows:
        newly_failed |= rows["lost_sight"] == 1
    return _envelope(
        rows.assign(failed=newly_failed), levels, replace(requirement, ceiling=ceiling)
    )


def answerer_envelope(
    scored: pd.DataFrame, levels: Iterable[ConditionLike], *, accuracy_drop: float
) -> pd.DataFrame:
    """Test at which `levels` a model's accuracy is shown to stay within `accuracy_drop` of clean.

    `scored` is the result of `MonitorStudy.ask_under`: a row for each `model`, `dataset`, `item`
    and `condition`, with `scene`, `scene_unit`, `correct`, `outcome` and perhaps `scenario`.
    Returns the table of `planner_envelope`, in which `mean` is the drop in accuracy.
    """
    rows = scored.assign(
        **{_ACCURACY_DROP: _clean_values(scored, "correct") - scored["correct"]},
        failed=scored["outcome"] == "failed",
        scenario=scored.get("scenario"),
    )
    return _envelope(rows, levels, Requirement(_ACCURACY_DROP, accuracy_drop))


def envelope_limits(cells: pd.DataFrame) -> pd.DataFrame:
    """Reduce the result of `planner_envelope` or `answerer_envelope` to the limits that it shows.

    Returns a row for each `model`, `dataset`, `requirement`, `corruption` and `scenario`, with
    `scenes`, `failed` and three names of conditions, each of which may be "none": `highest` (the
    most severe that holds), `highest_alone` (that at least holds alone) and `first_exceeded`.
    """
    keys = [*MODEL_DATASET, "requirement", "corruption", "scenario"]

    def level(verdicts: list[str], end: str) -> pd.Series:
        return cells[cells["verdict"].isin(verdicts)].groupby(keys)["condition"].agg(end)

    limits = cells.groupby(keys, sort=False).agg(scenes=("scenes", "max"), failed=("failed", "sum"))
    named = {
        "highest": level([HOLDS], "last"),
        "highest_alone": level([HOLDS, HOLDS_ALONE], "last"),
        "first_exceeded": level([EXCEEDS], "first"),
    }
    found = {name: one.reindex(limits.index).fillna("none") for name, one in named.items()}
    return limits.assign(**found)[[*named, "scenes", "failed"]].reset_index()


def _envelope(
    rows: pd.DataFrame, levels: Iterable[ConditionLike], requirement: Requirement
) -> pd.DataFrame:
    """Fixed-sequence tests of each corruption's levels, from the mildest up.

    Testing stops at the first level that cannot be shown to hold. A claim thus covers every milder
    level, whether or not damage rises with severity, and the levels need no correction for
    multiplicity. Bonferroni's correction divides half of alpha among the corruptions, and half
    among the pairs of a corruption and a scenario. A level with a failed trial never holds.
    """
    cells = pd.DataFrame(_cells(rows, _levels_by_corruption(levels), requirement), columns=_COLUMNS)
    pooled = cells["scenario"] == ALL_SCENARIOS
    study, first = [cells[key] for key in MODEL_DATASET], cells["level"] == 1
    shares = pooled.groupby(study).transform("nunique")
    alpha = _ALPHA / shares / first.groupby([*study, pooled]).transform("sum")
    series = [*study, cells["corruption"], cells["scenario"]]
    weakest = cells[["p", "p_alone"]].astype(float).groupby(series).cummax()
    tests = [
        weakest["p"] <= alpha,
        weakest["p_alone"] <= _ALPHA,
        cells["mean"] >= requirement.limit,
    ]
    verdicts = np.select(
        [test.to_numpy(bool) for test in tests], [HOLDS, HOLDS_ALONE, EXCEEDS], UNPROVEN
    )
    return cells.assign(verdict=verdicts)


def _cells(
    rows: pd.DataFrame, by_corruption: dict[str, list[str]], requirement: Requirement
) -> Iterator[tuple[object, ...]]:
    measure = requirement.measure
    units = rows.dropna(subset=measure).groupby(MODEL_DATASET, sort=False)["scene_unit"].first()
    keys = [*MODEL_DATASET, "scenario", "condition"]
    rows = rows[[*keys, "scene", "failed", measure]]
    rows = pd.concat([rows.assign(scenario=ALL_SCENARIOS), rows])
    scenes = rows.groupby([*keys, "scene"], sort=False).agg(
        mean=(measure, "mean"), n=(measure, "count"), failed=("failed", "sum")
    )
    values, places = scenes.to_numpy(float), scenes.groupby(keys, sort=False).indices
    worst = _worst_scenes(scenes["mean"], requirement.limit)
    scenarios = rows.dropna(subset="scenario").groupby(MODEL_DATASET)["scenario"].unique().to_dict()
    for study, unit in units.items():
        named = sorted(scenarios[study], key=lambda name: (name != ALL_SCENARIOS, name))
        for corruption, scenario in product(by_corruption, named):
            for level, condition in enumerate(by_corruption[corruption], 1):
                means, counts, failures = values[places.get((*study, scenario, condition), [])].T
                means, p = means[counts > 0], [1.0, 1.0]
                if len(means) >= MINIMUM_SCENES and not failures.any():
                    seen = (worst[(*study, condition)], means.max())
                    p = [p_mean_below(means, requirement.limit, requirement.bound(x)) for x in seen]
                yield (
                    *(*study, str(requirement), corruption, scenario, condition, level),
                    means.mean() if len(means) else np.nan,
                    *(int(counts.sum()), len(means), unit, int(failures.sum()), *p),
                )


def _worst_scenes(scene_means: pd.Series, limit: float) -> dict[tuple[str, ...], float]:
    """By study and condition: the worst scene mean under it, or under any mild condition.

    A small sample often misses a rare failure that another mild corruption happens to show.
    """
    levels = scene_means.groupby([*MODEL_DATASET, "condition"]).agg(["mean", "max"])
    mild = levels["max"].where(levels["mean"] < _MILD * limit)
    return np.fmax(levels["max"], mild.groupby(MODEL_DATASET).transform("max")).to_dict()


def _levels_by_corruption(levels: Iterable[ConditionLike]) -> dict[str, list[str]]:
    """Each corruption's conditions, mildest first. A user's own stay in the order given."""
    by_corruption: dict[str, list[tuple[float, str]]] = {}
    for condition in dict.fromkeys(map(as_condition, levels)):
        if condition.name != CLEAN:
            corruption, strength = _corruption_and_severity(condition)
            by_corruption.setdefault(corruption, []).append((strength, condition.name))
    return {
        corruption: [name for _, name in sorted(ranked, key=lambda level: level[0])]
        for corruption, ranked in by_corruption.items()
    }


def _corruption_and_severity(condition: Condition) -> tuple[str, float]:
    family, level = condition.family, condition.severity
    if level is None:
        return (family if condition.function else condition.name), 0.0
    if family == "brightness":
        return ("darkness", -level) if level < 1 else (family, level)
    if level < 0:
        return f"negative_{family}", -level
    return family, -level if condition.steady.family in ("jpeg", "visibility") else level


def _clean_values(rows: pd.DataFrame, column: str) -> pd.Series:
    keys = [*MODEL_DATASET, "item"]
    clean = rows.loc[rows["condition"] == CLEAN, [*keys, column]]
    return rows[keys].merge(clean, how="left")[column].set_axis(rows.index)
