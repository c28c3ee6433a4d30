"""What the searches found, as tables for a safety case and in sentences."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from drivetrust._data import meaning
from drivetrust._imaging import Condition
from drivetrust._stats import MINIMUM_SCENES, UNDECIDED, portion, scenes_to_show, verdicts
from drivetrust.planning.limits._requirement import ANSWERS_LOST
from drivetrust.planning.limits._search import (
    CONFIRM,
    SEARCH,
    WHEN_CLEAN,
    Limit,
    Search,
    Tally,
    condition_at,
)
from drivetrust.planning.limits._sweeps import Sweep

HOLDS_THERE, FAILS_THERE = "shown to hold", "shown to fail"
_EACH_SIDE = 0.025
Row = dict[str, Any]


def condition_table(searches: Iterable[Search]) -> pd.DataFrame:
    """A row for each model, data set and triggering condition, with its verdict.

    Levels are numbers in `level_unit`, and blank where there is none:

    - `holds_to`: the requirement is shown to hold at every level tested up to this one.
      `rate_bound` is the largest upper bound on the rate among them.
    - `breaks_at`: the mildest level at which the search scenes broke it. This is an observation.
    - `fails_at`: it is shown to fail here, and so in any domain that includes this level.

    The verdict is `weak` if it is shown to fail anywhere in `range_tested`, and `holds` if it is
    shown to hold in all of it. `estimate`, `low`, `high`, `n` and `scenes` are those of the level
    that decides, which `condition` names, and `worst_example` is its worst item. `exposure` counts
    all that the condition was tried on.
    """
    parts = [_judged(*each) for each in _limits(searches)]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def _judged(search: Search, limit: Limit) -> pd.DataFrame:
    sweep, last, required = limit.sweep, len(limit.sweep.levels) - 1, search.requirement
    index = next((i for i in (limit.fails_at, limit.breaks_at) if i is not None), last)
    if limit.fails_at is None and limit.holds_to is not None:
        index = last if limit.undecided_at is None else limit.undecided_at
    part, tally = _best_tally(search, sweep, index)
    confirmed = search.tried(sweep, CONFIRM)
    held = [t for i, t in confirmed.items() if limit.holds_to is not None and i <= limit.holds_to]
    bound = max((one.at_most.upper(search.alpha_to_hold) for one in held), default=math.nan)
    condition, finding = condition_at(sweep, index), " ".join(_sentences(search, limit))
    parts = [SEARCH, CONFIRM] if confirmed else [SEARCH]
    scenes, items = sum(len(search.scenes[p]) for p in parts), sum(map(search.size, parts))
    things = "questions" if required.measure == ANSWERS_LOST else "clips"
    row = {
        **_keys(search, sweep),
        "range_tested": f"{sweep.levels[0]:g} to {sweep.amount(last)}",
        "exposure": f"{scenes:,} scene{'s' * (scenes > 1)}, {items:,} {things}",
        "requirement": str(required),
        **{
            key: _level(sweep, getattr(limit, key)) for key in ("holds_to", "breaks_at", "fails_at")
        },
        "level_unit": sweep.scale.unit,
        "rate_bound": bound,
        "condition": condition.name,
        **_estimate(tally),
        "unit": search.unit,
        "worst_example": _worst(search, part, condition),
    }
    # The claims are over many levels, and their bounds already count lost trials.
    claims = {"high": bound if limit.holds_to == last else 1.0, "failed": 0}
    claims["p_adjusted"] = float(limit.fails_at is None)
    judged = verdicts(pd.DataFrame([row | claims]), worse="higher", margin=required.limit)
    is_open = judged["verdict"].iloc[0] == UNDECIDED
    # With under five scenes the first screen tells what happened anyway.
    is_untold = is_open and limit.breaks_at is not None and tally.scenes >= MINIMUM_SCENES
    return judged.drop(columns="p_adjusted").assign(
        high=row["high"],
        failed=tally.lost,
        more_scenes=pd.array([_more_scenes(search, tally) if is_open else None], "Int64"),
        **{
            meaning.CHECK: sweep.name[0].upper() + sweep.name[1:],
            meaning.MEASURE: required.events.replace(" ", " that ", 1)
            if things == "clips"
            else "right answers that are lost",
            meaning.TALLY: _tally_text(limit),
            meaning.FINDING: finding,
            meaning.WARNING: finding * is_untold,
        },
    )


def level_table(searches: Iterable[Search]) -> pd.DataFrame:
    """A row for each level tried, and each `part` of the scenes: `search` or `confirm`.

    `level` is in `level_unit`, and `position` counts the levels from the mildest. `estimate` is the
    rate of failures, with a plain 95% interval that makes no claim. `zone` is "shown to hold",
    "shown to fail" or "undecided", and for the last, `more_scenes` would decide that level.
    """
    rows = []
    for search, limit in _limits(searches):
        for part in (SEARCH, CONFIRM):
            for index, tally in search.tried(limit.sweep, part).items():
                zone, (_, best) = _zone(limit, index), _best_tally(search, limit.sweep, index)
                rows.append(
                    _keys(search, limit.sweep)
                    | {"position": index, "level": _level(limit.sweep, index), "part": part}
                    | {"level_unit": limit.sweep.scale.unit, **_estimate(tally), "zone": zone}
                    | {"more_scenes": _more_scenes(search, best) if zone == UNDECIDED else None}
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
        part = CONFIRM if search.tally(CONFIRM, pair.condition) else SEARCH
        tally = search.tally(part, pair.condition)
        assert tally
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
    """The scored `plans` and `answers` that were asked for, with their `part` and `violates`."""
    kinds: dict[str, list[pd.DataFrame]] = {}
    for search in searches:
        kind = "answers" if search.requirement.measure == ANSWERS_LOST else "plans"
        kinds.setdefault(kind, []).extend(r.assign(part=p) for (p, _), r in search.rows.items())
    return {
        kind: pd.concat(parts, ignore_index=True).drop(columns=["is_lost", "excess"])
        for kind, parts in kinds.items()
    }


def limit_findings(searches: Iterable[Search]) -> list[str]:
    """Return a sentence or two for each condition, and for the mildest pair."""
    findings = []
    for search in searches:
        subject = f"{search.model} on {search.dataset}"
        findings += [f"{subject}: {' '.join(_sentences(search, x))}" for x in search.limits]
        findings += [f"{subject}: {one}" for one in _on_pairs(search)]
    return findings


def evidence_findings(searches: Iterable[Search]) -> list[str]:
    """Return sentences on what the limits rest on, and on what more scenes would decide."""
    findings = []
    for search in searches:
        subject, counts = f"{search.model} on {search.dataset}", search.scenes
        first = f"{len(counts[SEARCH]):,} scenes were searched; {len(counts[CONFIRM]):,} confirm."
        if not counts[CONFIRM]:
            first = (
                f"Confirming takes {2 * MINIMUM_SCENES} scenes, and there are "
                f"{len(counts[SEARCH])}, so this only says what happened in these recordings."
            )
        needed = scenes_to_show(0, search.requirement.limit, search.alpha_to_hold)
        if needed > len(counts[CONFIRM]):
            total = math.ceil(needed / (1 - search.search_share))
            first += f" To show that it holds at any level takes {total:,}, even with no failure."
        findings.append(f"{subject}: {first}")
        if lost := sum(int(rows["is_lost"].sum()) for rows in search.rows.values()):
            findings.append(
                f"{subject}: {lost:,} trials could not be measured, as a call failed or a clean "
                "plan was unusable. They count against every claim."
            )
        for limit in search.limits:
            if limit.holds_to is not None and (index := limit.undecided_at) is not None:
                more = _more_scenes(search, _best_tally(search, limit.sweep, index)[1])
                remedy = f"about {more:,} more" if more else "far more"
                if _zone(limit, index) == UNDECIDED:
                    words = limit.sweep.words(index)
                    findings.append(f"{subject}: At {words}, {remedy} scenes would decide.")
    return findings


def _sentences(search: Search, limit: Limit) -> Iterator[str]:
    sweep, required = limit.sweep, search.requirement
    holds_to = None if limit.holds_to == WHEN_CLEAN else limit.holds_to
    if holds_to is not None:
        yield f"{sweep.toward.capitalize()} {sweep.words(holds_to)}, {required.claim}."

    def happened(index: int, part: str) -> str:
        return _happened(search, search.tally(part, condition_at(sweep, index)))

    def at(index: int) -> str:
        if index == WHEN_CLEAN:
            return "even when clean"
        level = sweep.words(index) if holds_to is None else sweep.amount(index)
        return f"at {level}" + ", the mildest tested" * (index == 0)

    if limit.fails_at is not None:
        yield f"It fails {at(limit.fails_at)}, where {happened(limit.fails_at, CONFIRM)}."
    elif limit.breaks_at is not None:
        yield f"It first broke {at(limit.breaks_at)}, where {happened(limit.breaks_at, SEARCH)}."
    elif holds_to != len(sweep.levels) - 1:
        start = "It" if holds_to is None else "In the search it"
        yield f"{start} did not break {sweep.toward} {sweep.words(len(sweep.levels) - 1)}."


def _on_pairs(search: Search) -> Iterator[str]:
    for pair in ([one for one in search.pairs if one.is_confirmed] or search.pairs)[:1]:
        first, second = (s.words(i) for s, i in zip(pair.sweeps, pair.indices, strict=True))
        part, verb = (CONFIRM, "fails") if pair.is_confirmed else (SEARCH, "broke")
        happened = _happened(search, search.tally(part, pair.condition))
        yield f"With {second}, it {verb} already at {first}, where {happened}."
    if search.pairs_tried and not search.pairs:
        yield f"No combination broke it, in the {search.pairs_tried} pairs of conditions tried."
    if left := search.pairs_possible - search.pairs_tried:
        yield f"{left} of {search.pairs_possible} pairs were not tried; raise `pair_calls`."


def _happened(search: Search, tally: Tally | None) -> str:
    assert tally
    count = portion(tally.events, tally.n)
    return f"{count}{' of' * count.endswith('%')} {search.requirement.events}"


def _tally_text(limit: Limit) -> str:
    sweep, parts = limit.sweep, []
    if limit.holds_to is not None and limit.holds_to != WHEN_CLEAN:
        parts.append(f"holds to {sweep.amount(limit.holds_to)}")
    verb, index = (
        ("broke", limit.breaks_at) if limit.fails_at is None else ("fails", limit.fails_at)
    )
    if index is not None:
        parts.append(f"{verb} {'when clean' if index < 0 else f'at {sweep.amount(index)}'}")
    return "; ".join(parts) or f"unbroken to {sweep.amount(len(sweep.levels) - 1)}"


def _zone(limit: Limit, index: int) -> str:
    if limit.holds_to is not None and index <= limit.holds_to:
        return HOLDS_THERE
    return FAILS_THERE if limit.fails_at is not None and index >= limit.fails_at else UNDECIDED


def _best_tally(search: Search, sweep: Sweep, index: int) -> tuple[str, Tally]:
    """The confirming scenes' if they ran it; else the search's, there or at the next level."""
    if tally := search.tally(CONFIRM, condition_at(sweep, index)):
        return CONFIRM, tally
    return SEARCH, next(tally for at, tally in search.tried(sweep).items() if at >= index)


def _more_scenes(search: Search, tally: Tally) -> int | None:
    """How many would decide a level if its rate stayed. None if no number would."""
    if tally.lost or not tally.n:
        return None
    alpha = search.alpha_to_fail if search.is_broken(tally) else search.alpha_to_hold
    needed = max(scenes_to_show(tally.rate, search.requirement.limit, alpha), MINIMUM_SCENES)
    total = max(needed / (1 - search.search_share), needed + MINIMUM_SCENES)
    return None if math.isnan(total) else max(math.ceil(total) - len(set(search.items)), 1)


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
        "estimate": tally.rate,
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
