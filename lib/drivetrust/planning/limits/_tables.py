"""What the searches found, as tables for a safety case."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from drivetrust._data import meaning
from drivetrust._imaging import CLEAN, Condition
from drivetrust._plain_names import capitalised
from drivetrust._stats import MINIMUM_SCENES, UNDECIDED, verdicts
from drivetrust.planning._verdicts import MAY_BE_BLIND, blindness
from drivetrust.planning.limits._findings import limit_sentences, pair_sentence, tally_text
from drivetrust.planning.limits._search import (
    CONFIRM,
    FAILS_THERE,
    SEARCH,
    WHEN_CLEAN,
    Limit,
    Pair,
    Search,
    Tally,
    condition_at,
)
from drivetrust.planning.limits._sweeps import Sweep

_LEVELS = ("holds_to", "breaks_at", "fails_at")
_EACH_SIDE = 0.025
Row = dict[str, Any]


def condition_table(searches: Iterable[Search]) -> pd.DataFrame:
    """A row for each model, data set and triggering condition, with its verdict.

    Levels are numbers in `level_unit`, and blank where there is none:

    - `holds_to`: the requirement is shown to hold at every level tested up to this one.
      `rate_bound` is the largest upper bound on the rate among them.
    - `breaks_at`: the mildest level at which either part of the scenes broke it. It is no claim.
    - `fails_at`: it is shown to fail here, and so in any domain that includes this level.

    The verdict is `weak` if it is shown to fail anywhere in `range_tested`, and `holds` if it is
    shown to hold in all of it. `estimate`, `low`, `high`, `n` and `scenes` are those of the level
    that decides, which `condition` names, and `worst_example` is its worst item. `exposure` counts
    all that it was tried on. The mildest pair that broke the requirement has a row too.
    """
    parts = []
    for search in searches:
        parts += [_of_limit(search, limit) for limit in search.limits]
        parts += [_of_pair(search, pair) for pair in search.mildest_pair]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def _of_limit(search: Search, limit: Limit) -> pd.DataFrame:
    sweep, last = limit.sweep, len(limit.sweep.levels) - 1
    index = next(
        (i for i in (limit.fails_at, limit.breaks_at, limit.undecided_at) if i is not None), last
    )
    confirmed = search.tried(sweep, CONFIRM)
    held = [t for i, t in confirmed.items() if limit.holds_to is not None and i <= limit.holds_to]
    bound = max((one.at_most.upper(search.alpha_to_hold) for one in held), default=math.nan)
    # A level that broke is decided soonest where it broke worst.
    tried = search.tried(sweep)
    run = {*tried, *confirmed} - {WHEN_CLEAN}
    mildest = sweep.levels[min(run)]
    worst = index if limit.breaks_in_search is None else max(tried, key=lambda at: tried[at].rate)
    return _judged(
        search,
        {
            "triggering_condition": sweep.name,
            "range_tested": f"{len(run)} levels from {mildest:g} to {sweep.amount(last)}",
            **{key: _level(sweep, getattr(limit, key)) for key in _LEVELS},
            "level_unit": sweep.scale.unit,
            "rate_bound": bound,
        },
        condition_at(sweep, index),
        search.best_tally(sweep, index),
        _Claim(
            bound if limit.holds_to == last else 1.0,
            limit.fails_at is not None,
            search.more_scenes(search.best_tally(sweep, worst)[1]),
            tally_text(search, limit),
            limit_sentences(search, limit),
            has_broken=limit.breaks_at is not None,
        ),
    )


def _of_pair(search: Search, pair: Pair) -> pd.DataFrame:
    part, tally = search.tally_of_pair(pair)
    amounts = " and ".join(s.amount(i) for s, i in zip(pair.sweeps, pair.indices, strict=True))
    return _judged(
        search,
        {
            "triggering_condition": " and ".join(sweep.name for sweep in pair.sweeps),
            "range_tested": "each up to its own breaking point",
            **dict.fromkeys(_LEVELS, math.nan),
            "level_unit": "",
            "rate_bound": math.nan,
        },
        pair.condition,
        (part, tally),
        _Claim(
            1.0,
            pair.is_confirmed,
            search.more_scenes(tally),
            f"{'fails' if pair.is_confirmed else 'broke'} at {amounts}",
            pair_sentence(search, pair),
            has_broken=True,
        ),
    )


class _Claim(NamedTuple):
    """What is shown of a whole range."""

    bound: float
    """On the rate anywhere in it. Lost trials are counted in."""
    fails: bool
    more_scenes: int | None
    tally: str
    finding: str
    has_broken: bool


def _judged(
    search: Search, head: Row, condition: Condition, deciding: tuple[str, Tally], claim: _Claim
) -> pd.DataFrame:
    (part, tally), required, name = deciding, search.requirement, head["triggering_condition"]
    counted = [search.counted(each) for each in {SEARCH, part}]
    scenes, items = sum(one.scenes for one in counted), sum(one.n for one in counted)
    things = {"answers": "questions", "plans": "clips", "drives": "drives"}[required.things]
    row = {
        **{"model": search.model, "dataset": search.dataset, **head},
        "requirement": str(required),
        "exposure": f"{scenes:,} scene{'s' * (scenes > 1)}, {items:,} {things}",
        **{"condition": condition.name, **_estimate(tally), "unit": search.unit},
        "worst_example": _worst(search, part, condition),
    }
    # `verdicts` judges the whole range: by its bound, and by a p of 0 if a failure is shown.
    claimed = {"high": claim.bound, "failed": 0, "p_adjusted": float(not claim.fails)}
    judged = verdicts(pd.DataFrame([row | claimed]), worse="higher", margin=required.limit)
    is_open = judged["verdict"].iloc[0] == UNDECIDED
    # With under five scenes the first screen tells what happened anyway.
    is_untold = is_open and claim.has_broken and tally.scenes >= MINIMUM_SCENES
    is_unmeasured = not search.counted(SEARCH).n
    blind = blindness(search.rows[SEARCH, CLEAN]) if things == "clips" else ""
    return judged.drop(columns="p_adjusted").assign(
        high=row["high"],
        failed=tally.lost,
        more_scenes=pd.array([claim.more_scenes if is_open else None], "Int64"),
        **{
            meaning.CHECK: capitalised(name),
            meaning.MEASURE: re.sub(
                "(plans|drives|answers|explanations) ", r"\1 that ", required.events
            ),
            meaning.TALLY: claim.tally,
            meaning.FINDING: claim.finding,
            meaning.CAVEAT: MAY_BE_BLIND * bool(blind),
            meaning.WARNING: blind or claim.finding * (is_untold or is_unmeasured),
        },
    )


def level_table(searches: Iterable[Search]) -> pd.DataFrame:
    """A row for each level tried, and each `part` of the scenes: `search` or `confirm`.

    `level` is in `level_unit`, and `position` counts the levels from the mildest. `estimate` is the
    rate of failures and lost trials, with a plain 95% interval. `zone` is "shown to hold",
    "shown to fail" or "undecided", and for the last, `more_scenes` would decide that level.
    """
    rows = []
    for search, limit in _limits(searches):
        for part in (SEARCH, CONFIRM):
            for index, tally in search.tried(limit.sweep, part).items():
                zone, (_, best) = limit.zone(index), search.best_tally(limit.sweep, index)
                rows.append(
                    _keys(search, limit.sweep)
                    | {"position": index, "level": _level(limit.sweep, index), "part": part}
                    | {"level_unit": limit.sweep.scale.unit, **_estimate(tally), "zone": zone}
                    | {"more_scenes": search.more_scenes(best) if zone == UNDECIDED else None}
                    | {"margin": search.requirement.limit, "events": search.requirement.events}
                )
    return pd.DataFrame(rows)


def pair_table(searches: Iterable[Search]) -> pd.DataFrame:
    """The mildest `combination` found for each pair that broke the requirement, mildest first.

    `mildness` is the mean share of the way that the two have gone to their own breaking points.
    `zone` says whether the confirming scenes show the failure.
    """
    rows = []
    for search, pair in ((one, pair) for one in searches for pair in one.pairs):
        part, tally = search.tally_of_pair(pair)
        words = (sweep.words(i) for sweep, i in zip(pair.sweeps, pair.indices, strict=True))
        rows.append(
            {"model": search.model, "dataset": search.dataset, "combination": " and ".join(words)}
            | {"condition": pair.condition.name, "mildness": pair.mildness, **_estimate(tally)}
            | {"zone": FAILS_THERE if pair.is_confirmed else UNDECIDED}
            | {"worst_example": _worst(search, part, pair.condition)}
        )
    return pd.DataFrame(rows)


def scenario_table(searches: Iterable[Search]) -> pd.DataFrame:
    """Count the `failures` among the `n` items of each `scenario`, where each condition breaks.

    The scenarios are those that the data names. The counts describe, and claim nothing.
    """
    parts = []
    for search, limit in _limits(searches):
        index = limit.breaks_at if limit.fails_at is None else limit.fails_at
        if index is None:
            continue
        name = condition_at(limit.sweep, index).name
        rows = pd.concat(search.rows[key] for key in search.rows if key[1] == name)
        column = next((c for c in ("clip_scenario", "scenario") if c in rows), None)
        if column and rows[column].nunique() > 1:
            groups = rows.groupby(rows[column].rename("scenario"))["violates"]
            counts = groups.agg(failures="sum", n="count").astype(int).reset_index()
            keys = pd.DataFrame([_keys(search, limit.sweep) | {"condition": name}])
            parts.append(keys.merge(counts.sort_values("failures", ascending=False), how="cross"))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def tried_rows(searches: Iterable[Search]) -> dict[str, pd.DataFrame]:
    """The scored `plans`, `drives` and `answers`, with their `part` and `violates`."""
    kinds: dict[str, list[pd.DataFrame]] = {}
    for search in searches:
        kind = search.requirement.things
        kinds.setdefault(kind, []).extend(r.assign(part=p) for (p, _), r in search.rows.items())
    return {
        kind: pd.concat(parts, ignore_index=True).drop(columns=["is_lost", "gave_up", "excess"])
        for kind, parts in kinds.items()
    }


def _limits(searches: Iterable[Search]) -> Iterator[tuple[Search, Limit]]:
    return ((search, limit) for search in searches for limit in search.limits)


def _keys(search: Search, sweep: Sweep) -> Row:
    return {"model": search.model, "dataset": search.dataset, "triggering_condition": sweep.name}


def _level(sweep: Sweep, index: int | None) -> float:
    if index is None:
        return math.nan
    return sweep.scale.clean if index == WHEN_CLEAN else sweep.levels[index]


def _estimate(tally: Tally) -> Row:
    has_interval = tally.scenes >= MINIMUM_SCENES
    return {
        "estimate": tally.at_most.mean,
        "low": tally.at_least.lower(_EACH_SIDE) if has_interval else math.nan,
        "high": tally.at_most.upper(_EACH_SIDE) if has_interval else math.nan,
        "n": tally.n,
        "scenes": tally.scenes,
        "failed": tally.lost,
    }


def _worst(search: Search, part: str, condition: Condition) -> str:
    rows = search.rows.get((part, condition.name))
    if rows is None:
        return ""
    failures = rows[rows["violates"] == 1].sort_values("excess", ascending=False)
    return next(iter(failures["item"]), "")
