"""Finds each condition's breaking point on some scenes, and confirms it on the others.

The search scenes only choose which levels are tested, and in which order. The tests are then
fixed-sequence tests on the confirming scenes: each stops at the first level that it cannot show, so
its levels need no correction, and nothing assumes that harm rises steadily.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from drivetrust._hashing import digest
from drivetrust._imaging import CLEAN, Condition, as_condition
from drivetrust._stats import MINIMUM_SCENES, UNDECIDED, SceneShares, scenes_to_show
from drivetrust.planning.limits._requirement import RateRequirement
from drivetrust.planning.limits._sweeps import Sweep

SEARCH, CONFIRM = "search", "confirm"
HOLDS_THERE, FAILS_THERE = "shown to hold", "shown to fail"
WHEN_CLEAN = -1
"""The index of the level before a sweep's first."""
ALPHA_OF_PAIRS = 0.01
# With that of pairs, 5% in all. Bonferroni's correction divides each among the conditions.
_ALPHA_TO_HOLD, _ALPHA_TO_FAIL = 0.03, 0.01
_LEVELS_AT_ONCE = 3
_ONE_DEVIATION = 0.16  # The normal tail beyond one standard deviation.

Ask = Callable[[Sequence[Condition], Collection[str], str], pd.DataFrame]
"""Scored rows for these conditions and for clean, on these scenes, as a named stage."""


@dataclass(frozen=True)
class Tally:
    """One level on one part of the scenes. A lost trial counts against whatever is claimed."""

    at_most: SceneShares
    """Each scene's rate, with lost trials as violations."""
    at_least: SceneShares
    """The same, with lost trials as passes."""
    n: int
    events: int
    lost: int
    given_up: int

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Tally":
        rows = rows[rows["violates"].notna()]
        scenes, _ = pd.factorize(rows["scene"])
        sizes, violates = np.bincount(scenes), rows["violates"].to_numpy(float)
        is_lost = rows["is_lost"].to_numpy(bool)
        at_most, at_least = (
            SceneShares(np.bincount(scenes, events) / sizes, len(sizes) == len(rows))
            for events in (np.maximum(violates, is_lost), violates)
        )
        counts = (int(each.sum()) for each in (violates, is_lost, rows["gave_up"]))
        return cls(at_most, at_least, len(rows), *counts)

    @property
    def rate(self) -> float:
        return self.at_least.mean

    @property
    def scenes(self) -> int:
        return len(self.at_least.shares)


@dataclass
class Limit:
    """What is known of one sweep. Each field is the index of a level, or None."""

    sweep: Sweep
    breaks_in_search: int | None = None
    """The mildest at which the search scenes reach the limit."""
    breaks_at: int | None = None
    """The same for either part of the scenes."""
    holds_to: int | None = None
    fails_at: int | None = None
    recovers_at: float = math.inf
    """The first after `fails_at` at which the search scenes are under the limit again."""
    undecided_at: int | None = None
    """The mildest that is not shown to hold."""

    def zone(self, index: int) -> str:
        if self.holds_to is not None and index <= self.holds_to:
            return HOLDS_THERE
        fails = self.fails_at is not None and self.fails_at <= index < self.recovers_at
        return FAILS_THERE if fails else UNDECIDED


@dataclass
class Pair:
    """The mildest levels of two sweeps that broke the requirement together, in the search."""

    sweeps: tuple[Sweep, Sweep]
    indices: tuple[int, int]
    condition: Condition
    mildness: float
    is_confirmed: bool = False


@dataclass(eq=False)
class Search:
    """The search for one model's limits on one data set. Call `explore`, and then `confirm`."""

    model: str
    dataset: str
    requirement: RateRequirement
    sweeps: Sequence[Sweep]
    items: Sequence[str]
    """The scene of each clip or question."""
    unit: str
    ask: Ask
    seed: int = 0
    search_share: float = 0.25
    pairs: list[Pair] = field(default_factory=list)
    pairs_tried: int = 0
    pairs_possible: int = 0

    def __post_init__(self) -> None:
        scenes = sorted(set(self.items), key=lambda scene: digest(self.seed, "limits", scene))
        count = max(math.ceil(self.search_share * len(scenes)), MINIMUM_SCENES)
        is_enough = len(scenes) >= 2 * MINIMUM_SCENES
        count = min(count, len(scenes) - MINIMUM_SCENES) if is_enough else len(scenes)
        self.scenes = {SEARCH: frozenset(scenes[:count]), CONFIRM: frozenset(scenes[count:])}
        self.limits = [Limit(sweep) for sweep in self.sweeps]
        self.alpha_to_hold = _ALPHA_TO_HOLD / len(self.sweeps)
        self.alpha_to_fail = _ALPHA_TO_FAIL / len(self.sweeps)
        self.rows: dict[tuple[str, str], pd.DataFrame] = {}
        """By part and condition."""
        self._tallies: dict[tuple[str, str], Tally] = {}

    def explore(self) -> None:
        """On the search scenes, try every coarse level, and the fine ones where it first breaks."""
        self.run(SEARCH, (s.conditions[i] for s in self.sweeps for i in s.coarse), "coarse levels")
        fine = []
        for limit in self.limits:
            if (first := self._first_broken(limit.sweep)) is not None:
                fine += [limit.sweep.conditions[i] for i in _step_before(limit.sweep, first)]
        self.run(SEARCH, fine, "fine levels")
        for limit in self.limits:
            limit.breaks_at = limit.breaks_in_search = self._first_broken(limit.sweep)

    def confirm(self) -> None:
        """On the other scenes, test up to which level it holds, and then from which it fails."""
        if not self.scenes[CONFIRM]:
            return
        rate, to_hold, to_fail = self.requirement.limit, self.alpha_to_hold, self.alpha_to_fail
        levels = [self._levels_to_hold(limit) for limit in self.limits]
        could_hold = len(self.scenes[CONFIRM]) >= scenes_to_show(0, rate, to_hold)
        held = self._in_sequence(
            levels if could_hold else [[] for _ in levels],
            lambda tally: tally.at_most.p_below(rate) <= to_hold,
            "confirming that it holds",
        )
        for limit, own, count in zip(self.limits, levels, held, strict=True):
            limit.holds_to = own[count - 1] if count else None
            limit.undecided_at = own[count] if count < len(own) else limit.breaks_at
        levels = [self._levels_to_fail(limit) for limit in self.limits]
        failed = self._in_sequence(
            levels,
            lambda tally: tally.at_least.p_above(rate) <= to_fail,
            "confirming that it fails",
        )
        for limit, own, count in zip(self.limits, levels, failed, strict=True):
            limit.fails_at = own[count - 1] if count else None
            tried = self.tried(limit.sweep).items() if count else ()
            after = (
                index for index, tally in tried if index > own[0] and not self.is_broken(tally)
            )
            limit.recovers_at = next(after, math.inf)
            broken = (limit.breaks_in_search, self._first_broken(limit.sweep, CONFIRM))
            limit.breaks_at = min((index for index in broken if index is not None), default=None)

    def run(self, part: str, conditions: Iterable[Condition], stage: str) -> None:
        new = [one for one in dict.fromkeys(conditions) if (part, one.name) not in self.rows]
        if new:
            rows = self.requirement.outcomes(self.ask(new, self.scenes[part], stage))
            for name in dict.fromkeys([CLEAN, *(one.name for one in new)]):
                self.rows[part, name] = rows[rows["condition"] == name]

    def tally(self, part: str, condition: Condition) -> Tally | None:
        """None if it has not been run there."""
        key = part, condition.name
        if key in self.rows and key not in self._tallies:
            self._tallies[key] = Tally.of(self.rows[key])
        return self._tallies.get(key)

    def best_tally(self, sweep: Sweep, index: int) -> tuple[str, Tally]:
        """The confirming scenes' if they ran it; else the search's, there or at the next level."""
        if tally := self.tally(CONFIRM, condition_at(sweep, index)):
            return CONFIRM, tally
        return SEARCH, next(tally for at, tally in self.tried(sweep).items() if at >= index)

    def tally_of_pair(self, pair: Pair) -> tuple[str, Tally]:
        tallies = ((part, self.tally(part, pair.condition)) for part in (CONFIRM, SEARCH))
        return next((part, tally) for part, tally in tallies if tally)

    @property
    def mildest_pair(self) -> list[Pair]:
        """One or none; a confirmed one, if there is any."""
        return ([pair for pair in self.pairs if pair.is_confirmed] or self.pairs)[:1]

    def more_scenes(self, tally: Tally) -> int | None:
        """How many would decide a level if its rate stayed. None if far too many."""
        alpha = self.alpha_to_fail if self.is_broken(tally) else self.alpha_to_hold
        needed = scenes_to_show(tally.rate, self.requirement.limit, alpha)
        more = 0 if tally.lost else self.scenes_in_all(needed) - len(set(self.items))
        return round(more) if 0 < more <= max(100 * len(set(self.items)), 10_000) else None

    def scenes_in_all(self, confirming: float) -> float:
        """The scenes that leave so many to confirm on, since the requirement may pass some over."""
        usable = self.counted(SEARCH).scenes / len(self.scenes[SEARCH])
        needed = np.maximum(confirming, MINIMUM_SCENES) / (usable or math.nan)
        return float(np.ceil(np.maximum(needed / (1 - self.search_share), needed + MINIMUM_SCENES)))

    def counted(self, part: str) -> Tally:
        """The clean tally of a part that has been run, for its scenes and items that count."""
        tally = self.tally(part, as_condition(CLEAN))
        assert tally
        return tally

    def size(self, part: str) -> int:
        """The calls that one level takes."""
        return sum(scene in self.scenes[part] for scene in self.items)

    def is_broken(self, tally: Tally | None) -> bool:
        return tally is not None and tally.rate >= self.requirement.limit

    def would_confirm(self, tally: Tally | None, alpha: float) -> bool:
        """Whether the confirming scenes should show a failure, even if the search was unlucky."""
        if tally is None or not self.is_broken(tally):
            return False
        rate, limit = tally.at_least.lower(_ONE_DEVIATION), self.requirement.limit
        return rate > limit and scenes_to_show(rate, limit, alpha) <= len(self.scenes[CONFIRM])

    def tried(self, sweep: Sweep, part: str = SEARCH) -> dict[int, Tally]:
        """By index, mildest first."""
        indices = range(
            WHEN_CLEAN if self.requirement.can_fail_when_clean else 0, len(sweep.levels)
        )
        tallies = ((index, self.tally(part, condition_at(sweep, index))) for index in indices)
        return {index: tally for index, tally in tallies if tally}

    def _first_broken(self, sweep: Sweep, part: str = SEARCH) -> int | None:
        return next((i for i, one in self.tried(sweep, part).items() if self.is_broken(one)), None)

    def _levels_to_hold(self, limit: Limit) -> list[int]:
        """Coarse while the search saw next to no failures, and then fine for two steps."""
        sweep, tried = limit.sweep, self.tried(limit.sweep)
        doubtful = [i for i, one in tried.items() if one.at_most.mean > self.requirement.limit / 4]
        fine = _step_before(sweep, max(doubtful[0], 0)) if doubtful else range(0)
        fine = range(fine.start, fine.start + 2 * sweep.coarse.step if doubtful else 0)
        end = len(sweep.levels) if limit.breaks_in_search is None else limit.breaks_in_search
        return [i for i in sorted({*tried, *fine}) if i < end]

    def _levels_to_fail(self, limit: Limit) -> list[int]:
        """From the mildest that clearly failed in the search, toward those that hold."""
        sweep, tried = limit.sweep, self.tried(limit.sweep)
        if limit.breaks_in_search is None:
            return []
        clear = (i for i, tally in tried.items() if self.would_confirm(tally, self.alpha_to_fail))
        start = next(clear, max(tried, key=lambda index: tried[index].rate))
        fine = range(max(limit.breaks_in_search, 0), limit.breaks_in_search + sweep.coarse.step + 1)
        held = -math.inf if limit.holds_to is None else limit.holds_to
        return [i for i in sorted({*tried, *fine}, reverse=True) if held < i <= start]

    def _in_sequence(
        self, levels: list[list[int]], is_shown: Callable[[Tally], bool], stage: str
    ) -> list[int]:
        """For each sweep, how many of its levels in a row are shown. They share stages."""
        waiting = [
            [condition_at(sweep, index) for index in own]
            for sweep, own in zip(self.sweeps, levels, strict=True)
        ]
        counts = [0] * len(levels)
        while any(waiting):
            self.run(CONFIRM, (one for own in waiting for one in own[:_LEVELS_AT_ONCE]), stage)
            for number, own in enumerate(waiting):
                while own and (tally := self.tally(CONFIRM, own[0])):
                    if tally.scenes >= MINIMUM_SCENES and is_shown(tally):
                        counts[number] += 1
                        del own[0]
                    else:
                        own.clear()
        return counts


def condition_at(sweep: Sweep, index: int) -> Condition:
    return as_condition(CLEAN) if index == WHEN_CLEAN else sweep.conditions[index]


def _step_before(sweep: Sweep, index: int) -> range:
    """The fine levels between a level and the coarse one before it."""
    return range(max((i for i in sweep.coarse if i < index), default=-1) + 1, max(index, 0))
