"""What the searches found, in sentences."""

import math
from collections.abc import Iterable, Iterator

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
    searched, confirming = (len(search.scenes[part]) for part in (SEARCH, CONFIRM))
    if confirming:
        yield f"{searched:,} scenes were searched, and {confirming:,} others confirm."
    else:
        yield (
            f"Confirming takes {2 * MINIMUM_SCENES} scenes, not {searched}, so this only says what "
            "happened in these recordings."
        )
    if (needed := scenes_to_show(0, search.requirement.limit, search.alpha_to_hold)) > confirming:
        total = math.ceil(needed / (1 - search.search_share))
        yield f"To show that any level holds takes {total:,} scenes, even without a failure."
    if lost := sum(int(rows["is_lost"].sum()) for rows in search.rows.values()):
        yield (
            f"{lost:,} trials could not be measured, as a call failed or a clean plan was "
            "unusable; they count against every claim."
        )
    for limit in search.limits if needed <= confirming else ():
        index = limit.undecided_at
        if index is not None and index != WHEN_CLEAN and limit.zone(index) == UNDECIDED:
            more = search.more_scenes(search.best_tally(limit.sweep, index)[1])
            amount = f"About {more:,} more" if more else "Only far more"
            yield f"{amount} scenes would decide {limit.sweep.words(index)}."
    if search.pairs_tried and not search.pairs:
        yield "No pair of conditions that was tried clearly broke it."
    if left := search.pairs_possible - search.pairs_tried:
        yield f"{left} of {search.pairs_possible} pairs were not tried; raise `pair_calls`."


def limit_sentences(search: Search, limit: Limit) -> str:
    sweep, last = limit.sweep, len(limit.sweep.levels) - 1
    holds_to = None if limit.holds_to == WHEN_CLEAN else limit.holds_to
    sentences = []
    if holds_to is not None:
        sentences.append(f"{sweep.toward} {sweep.words(holds_to)}, {search.requirement.claim}")
    verb, index = _worst_known(limit)
    if index is not None:
        level = sweep.words(index) if holds_to is None else sweep.amount(index)
        at = "even when clean" if index == WHEN_CLEAN else f"at {level}"
        part = SEARCH if limit.fails_at is None else CONFIRM
        happened = _happened(search, search.tried(sweep, part)[index], holds_to is not None)
        sentences.append(f"it {verb} {at}{', the mildest tested' * (index == 0)}, where {happened}")
    elif holds_to != last:
        start = "it" if holds_to is None else "in the search it"
        sentences.append(f"{start} did not break {sweep.toward} {sweep.words(last)}")
    return " ".join(f"{one[0].upper()}{one[1:]}." for one in sentences)


def pair_sentence(search: Search, pair: Pair) -> str:
    first, second = (sweep.words(i) for sweep, i in zip(pair.sweeps, pair.indices, strict=True))
    tally = search.tally(CONFIRM if pair.is_confirmed else SEARCH, pair.condition)
    assert tally
    verb = "fails" if pair.is_confirmed else "broke"
    return f"With {second}, it {verb} already at {first}, where {_happened(search, tally)}."


def tally_text(limit: Limit) -> str:
    """For a cell of the scorecard."""
    sweep, parts, (verb, index) = limit.sweep, [], _worst_known(limit)
    if limit.holds_to is not None and limit.holds_to != WHEN_CLEAN:
        parts.append(f"holds to {sweep.amount(limit.holds_to)}")
    if index is not None:
        parts.append(f"{verb} {'when clean' if index < 0 else f'at {sweep.amount(index)}'}")
    return "; ".join(parts) or f"unbroken to {sweep.amount(len(sweep.levels) - 1)}"


def _worst_known(limit: Limit) -> tuple[str, int | None]:
    return ("first broke", limit.breaks_at) if limit.fails_at is None else ("fails", limit.fails_at)


def _happened(search: Search, tally: Tally, is_named: bool = False) -> str:
    """If the events have just been named, they are not named again."""
    count, required = portion(tally.events, tally.n), search.requirement
    if is_named and required.metres is None:
        return f"{count} {'are' if ' are ' in required.events else 'do'}"
    return f"{count}{' of' * count.endswith('%')} {required.events}"
