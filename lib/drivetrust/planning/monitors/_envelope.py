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
from drivetrust.planning._scored import STUDY
from drivetrust.planning.monitors._alarms import with_own_scenarios
from drivetrust.planning.monitors._consequences import CONSEQUENCES

ALL_SCENARIOS = "(all)"
HOLDS, HOLDS_ALONE, UNPROVEN, EXCEEDS = "holds", "holds alone", "unproven", "exceeds"
CAVEAT = "This is open-loop evidence under synthetic corruptions, not a certification."

_RISK = 0.05
_DISTANCES = ("delta_ade", "ade", "fde", "l2")
_RATES = ("tail", "flip", *CONSEQUENCES)
ACCURACY_DROP = "accuracy_drop"
_LIMITS_IN_A_CEILING = 10
_NEAR = 2  # times the limit
_COLUMNS = [
    *(*STUDY, "requirement", "corruption", "scenario", "condition", "level", "mean"),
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
        match = re.fullmatch(r"\s*(\w+)\s*<\s*([0-9]*\.?[0-9]+)\s*", text)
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
        """No test of a mean is sound without a bound on the values, and a distance has none."""
        if self.measure not in _DISTANCES:
            return 1.0
        return max(worst_seen, self.ceiling or _LIMITS_IN_A_CEILING * self.limit, 2 * self.limit)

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
    """A verdict for each corruption, scenario and level.

    For a distance, any scene is taken to be possibly as bad as the worst seen at that level or
    under any mild corruption, or as `ceiling` metres, by default ten times the limit.
    """
    if isinstance(requirement, str):
        requirement = Requirement.parse(requirement)
    rows = with_own_scenarios(scored)
    # Without a clean plan there is nothing that the corruption could have spoilt.
    spoilt = rows["failed"] & ~_of_clean(rows, "failed").astype(bool)
    return envelope(rows.assign(failed=spoilt), levels, replace(requirement, ceiling=ceiling))


def answerer_envelope(
    scored: pd.DataFrame, levels: Iterable[ConditionLike], *, accuracy_drop: float
) -> pd.DataFrame:
    """The same for "accuracy within `accuracy_drop` of clean", by the column `scenario` if any."""
    rows = scored.assign(
        **{ACCURACY_DROP: _of_clean(scored, "correct") - scored["correct"]},
        failed=scored["outcome"] == "failed",
        scenario=scored.get("scenario"),
    )
    return envelope(rows, levels, Requirement(ACCURACY_DROP, accuracy_drop))


def envelope(
    rows: pd.DataFrame, levels: Iterable[ConditionLike], requirement: Requirement
) -> pd.DataFrame:
    """Each corruption's levels are tested from the mildest up, until one cannot be shown to hold.

    A claim thus covers every milder level too, whether or not damage rises with severity, and
    the first false claim of a ladder is the only one to pay for. The 5% risk is shared: half
    among the corruptions, and half among their scenarios. `holds alone` would hold at 95% if
    its ladder were all the data. A level with a failed trial is never claimed.
    """
    cells = pd.DataFrame(_cells(rows, _ladders(levels), requirement), columns=_COLUMNS)
    pooled = cells["scenario"] == ALL_SCENARIOS
    study, first = [cells[key] for key in STUDY], cells["level"] == 1
    shares = pooled.groupby(study).transform("nunique")
    risk = _RISK / shares / first.groupby([*study, pooled]).transform("sum")
    ladder = [*study, cells["corruption"], cells["scenario"]]
    weakest = cells[["p", "p_alone"]].astype(float).groupby(ladder).cummax()
    tests = [weakest["p"] <= risk, weakest["p_alone"] <= _RISK, cells["mean"] >= requirement.limit]
    verdicts = np.select(
        [test.to_numpy(bool) for test in tests], [HOLDS, HOLDS_ALONE, EXCEEDS], UNPROVEN
    )
    return cells.assign(verdict=verdicts)


def envelope_limits(cells: pd.DataFrame) -> pd.DataFrame:
    """For each corruption and scenario, the highest level that holds; "none" if no level does."""
    keys = [*STUDY, "requirement", "corruption", "scenario"]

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


def _cells(
    rows: pd.DataFrame, ladders: dict[str, list[str]], requirement: Requirement
) -> Iterator[tuple[object, ...]]:
    measure = requirement.measure
    units = rows.dropna(subset=measure).groupby(STUDY, sort=False)["scene_unit"].first()
    keys = [*STUDY, "scenario", "condition"]
    rows = rows[[*keys, "scene", "failed", measure]]
    rows = pd.concat([rows.assign(scenario=ALL_SCENARIOS), rows])
    scenes = rows.groupby([*keys, "scene"], sort=False).agg(
        mean=(measure, "mean"), n=(measure, "count"), failed=("failed", "sum")
    )
    values, places = scenes.to_numpy(float), scenes.groupby(keys, sort=False).indices
    worst = _worst_to_expect(scenes["mean"], requirement.limit)
    scenarios = rows.dropna(subset="scenario").groupby(STUDY)["scenario"].unique().to_dict()
    for study, unit in units.items():
        named = sorted(scenarios[study], key=lambda name: (name != ALL_SCENARIOS, name))
        for corruption, scenario in product(ladders, named):
            for level, condition in enumerate(ladders[corruption], 1):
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


def _worst_to_expect(scene_means: pd.Series, limit: float) -> dict[tuple[str, ...], float]:
    """By study and condition: its own worst scene, or that of any condition near the limit.

    A small sample often misses a rare failure that another mild corruption happens to show.
    """
    levels = scene_means.groupby([*STUDY, "condition"]).agg(["mean", "max"])
    mild = levels["max"].where(levels["mean"] < _NEAR * limit)
    return np.fmax(levels["max"], mild.groupby(STUDY).transform("max")).to_dict()


def _ladders(levels: Iterable[ConditionLike]) -> dict[str, list[str]]:
    """Each corruption's conditions, mildest first. A user's own stay in the order given."""
    ladders: dict[str, list[tuple[float, str]]] = {}
    for condition in dict.fromkeys(map(as_condition, levels)):
        if condition.name != CLEAN:
            corruption, strength = _rung(condition)
            ladders.setdefault(corruption, []).append((strength, condition.name))
    return {
        corruption: [name for _, name in sorted(rungs, key=lambda rung: rung[0])]
        for corruption, rungs in ladders.items()
    }


def _rung(condition: Condition) -> tuple[str, float]:
    family, level = condition.family, condition.severity
    if level is None:
        return (family if condition.function else condition.name), 0.0
    if family == "brightness":
        return ("darkness", -level) if level < 1 else (family, level)
    return family, -level if family == "jpeg" else level


def _of_clean(rows: pd.DataFrame, column: str) -> pd.Series:
    keys = [*STUDY, "item"]
    clean = rows.loc[rows["condition"] == CLEAN, [*keys, column]]
    return rows[keys].merge(clean, how="left")[column].set_axis(rows.index)
