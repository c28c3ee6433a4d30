"""What the searches found, in sentences."""

from collections import Counter
from collections.abc import Iterable, Iterator

from drivetrust._plain_names import capitalised
from drivetrust._stats import MINIMUM_SCENES, UNDECIDED, portion, scenes_to_show
from drivetrust.planning.limits._search import (
    CONFIRM,
    SEARCH,
    WHEN_CLEAN,
    Limit,
    Pair,
    Search,
    Tally,
)
from drivetrust.planning.limits._sweeps import Sweep


def limit_findings(searches: Iterable[Search]) -> list[str]:
    """Return a sentence or two for each condition, and for the mildest pair."""
    findings = []
    for search in searches:
        own = [limit_sentences(search, limit) for limit in search.limits]
        own += [pair_sentence(search, pair) for pair in search.mildest_pair]
        findings += [f"{search.model} on {search.dataset}: {one}" for one in own]
    return findings


def evidence_findings(searches: Iterable[Search]) -> list[str]:
    """Return a paragraph for each search: what it rests on, and what more scenes would decide."""
    return [f"{one.model} on {one.dataset}: {' '.join(_evidence(one))}" for one in searches]


def _evidence(search: Search) -> Iterator[str]:
    if not search.counted(SEARCH).n:
        yield "No limit can be found, as it already fails on all that was searched when clean."
        return
    searched, confirming = (len(search.scenes[part]) for part in (SEARCH, CONFIRM))
    if confirming:
        yield f"{searched:,} scenes were searched, and {confirming:,} others confirm."
    else:
        yield (
            f"Confirming takes {2 * MINIMUM_SCENES} scenes, not {searched}, so this only says what "
            "happened in these recordings."
        )
    counted, given = search.counted(SEARCH), search.size(SEARCH)
    if counted.n < given:
        yield (
            f"Only {counted.n:,} of the {given:,} items searched count, as the others have already "
            "failed when clean."
        )
    needed = scenes_to_show(0, search.requirement.limit, search.alpha_to_hold)
    total = search.scenes_in_all(needed)
    can_hold = total <= searched + confirming
    if not can_hold:
        yield f"To show that any level holds takes {total:,.0f} scenes, even without a failure."
    if lost := sum(int(rows["is_lost"].sum()) for rows in search.rows.values()):
        yield (
            f"{lost:,} trials could not be measured, as a call failed or a clean plan was "
            "unusable; they count against every claim."
        )
    for limit in search.limits if can_hold else ():
        index = limit.undecided_at
        if index is None or index == WHEN_CLEAN or limit.zone(index) != UNDECIDED:
            continue
        if more := search.more_scenes(search.best_tally(limit.sweep, index)[1]):
            scenes = f"{more:,} more scene{'s' * (more > 1)}"
            yield f"About {scenes} would decide {limit.sweep.words(index)}."
    if search.pairs_tried and not search.pairs:
        yield "No pair of conditions that was tried clearly broke it."
    if left := search.pairs_possible - search.pairs_tried:
        yield f"{left} of {search.pairs_possible} pairs were not tried; raise `pair_calls`."


def limit_sentences(search: Search, limit: Limit) -> str:
    return " ".join(f"{capitalised(one)}." for one in _sentences(search, limit))


def _sentences(search: Search, limit: Limit) -> Iterator[str]:
    sweep, last = limit.sweep, len(limit.sweep.levels) - 1
    if not search.counted(SEARCH).n:
        yield f"nothing can be said of {sweep.name}, as it always fails when clean"
        return
    holds_to = None if limit.holds_to == WHEN_CLEAN else limit.holds_to
    if holds_to is not None:
        # A long drive then counts no more than a short one, which "of clips" would hide.
        is_uneven = len(set(Counter(search.items).values())) > 1
        average = ", on average over scenes" * is_uneven
        yield f"{sweep.toward} {sweep.words(holds_to)}, {search.requirement.claim}{average}"

    def at(index: int) -> str:
        if index == WHEN_CLEAN:
            return "even when clean"
        level = sweep.words(index) if holds_to is None else sweep.amount(index)
        return f"at {level}{', the mildest tested' * (index == 0)}"

    (verb, index), lost_at = _worst_known(limit), _first_lost(search, sweep)
    if index is not None:
        seen = (search.tried(sweep, part).get(index) for part in (CONFIRM, SEARCH))
        tally = next(one for one in seen if one and search.is_broken(one))
        yield f"it {verb} {at(index)}, where {_happened(search, tally, holds_to is not None)}"
        milder = search.tried(sweep).keys() - {WHEN_CLEAN}
        if holds_to is None and limit.fails_at is None and index - 1 in milder:
            yield f"it did not at {sweep.amount(index - 1)}"
    elif holds_to != last and lost_at is None:
        yield f"no level that was tried broke it, {sweep.toward} {sweep.words(last)}"
    if limit.fails_at is not None and limit.fails_at > 0 and holds_to is None:
        yield "no milder level is shown to hold"
    if lost_at is not None:
        yield f"some trials gave no result, first {at(lost_at)}"


def _first_lost(search: Search, sweep: Sweep) -> int | None:
    tallies = (pair for part in (SEARCH, CONFIRM) for pair in search.tried(sweep, part).items())
    return min((index for index, tally in tallies if tally.lost), default=None)


def pair_sentence(search: Search, pair: Pair) -> str:
    first, second = (sweep.words(i) for sweep, i in zip(pair.sweeps, pair.indices, strict=True))
    tally = search.tally(CONFIRM if pair.is_confirmed else SEARCH, pair.condition)
    assert tally
    verb = "fails" if pair.is_confirmed else "broke"
    return f"With {second}, it {verb} already at {first}, where {_happened(search, tally)}."


def tally_text(search: Search, limit: Limit) -> str:
    """For a cell of the scorecard."""
    sweep, parts, (verb, index) = limit.sweep, [], _worst_known(limit)
    if limit.holds_to is not None and limit.holds_to != WHEN_CLEAN:
        parts.append(f"holds to {sweep.amount(limit.holds_to)}")
    if index is not None:
        parts.append(f"{verb} {'when clean' if index < 0 else f'at {sweep.amount(index)}'}")
    if not parts and (not search.counted(SEARCH).n or _first_lost(search, sweep) is not None):
        return "no result"
    return "; ".join(parts) or f"unbroken to {sweep.amount(len(sweep.levels) - 1)}"


def _worst_known(limit: Limit) -> tuple[str, int | None]:
    return ("first broke", limit.breaks_at) if limit.fails_at is None else ("fails", limit.fails_at)


def _happened(search: Search, tally: Tally, is_named: bool = False) -> str:
    """If the events have just been named, they are not named again."""
    count, required = portion(tally.events, tally.n), search.requirement
    if is_named and required.metres is None and not tally.given_up:
        return f"{count} {'are' if ' are ' in required.events else 'do'}"
    start = f"{count}{' of' * count.endswith('%')}"
    is_driven = required.things == "drives"
    given_up = "stall or lack a plan" if is_driven else "are unusable or have lost the road"
    if tally.given_up and tally.given_up == tally.events:
        return f"{start} {required.things} {given_up}"
    return f"{start} {required.events}" + f", or {given_up}" * bool(tally.given_up)
