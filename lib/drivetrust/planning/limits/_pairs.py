"""Searches pairs of conditions for the mildest combination that breaks a requirement."""

from itertools import combinations

import numpy as np

from drivetrust._imaging import Condition, combined
from drivetrust._stats import MINIMUM_SCENES
from drivetrust.planning.limits._search import (
    ALPHA_OF_PAIRS,
    CONFIRM,
    SEARCH,
    WHEN_CLEAN,
    Limit,
    Pair,
    Search,
)

_POINTS = 256
_PROBES = 3


class _Plane:
    """The combinations of two sweeps, each short of where it breaks alone.

    The most severe is tried first. If that passes, a few of the sampler's points follow, as harm
    need not rise steadily. After a break, each point halves those that are milder and still open.
    """

    def __init__(self, limits: tuple[Limit, Limit], seed: int) -> None:
        from scipy.stats import qmc

        self.sweeps = limits[0].sweep, limits[1].sweep
        self._counts = np.array([one.breaks_in_search or len(one.sweep.levels) for one in limits])
        points = np.vstack([[1, 1], 1 - qmc.Sobol(2, seed=seed).random(_POINTS)])
        self._open = list(dict.fromkeys(map(tuple, np.ceil(points * self._counts).astype(int) - 1)))
        self._passed: list[tuple[int, int]] = []
        self.best: Pair | None = None

    def next(self) -> tuple[int, int] | None:
        if not self.best:
            return self._open[0] if self._open and len(self._passed) <= _PROBES else None
        # A point below one that passed is taken to pass too. That saves calls, and claims nothing.
        passed = np.reshape(self._passed, (-1, 2))
        milder = [p for p in self._open if self._mildness(p) < self.best.mildness]
        left = sorted((p for p in milder if not (passed >= p).all(1).any()), key=self._mildness)
        return left[len(left) // 2] if left else None

    def condition(self, point: tuple[int, int]) -> Condition:
        return combined(*(s.conditions[i] for s, i in zip(self.sweeps, point, strict=True)))

    def record(self, point: tuple[int, int], breaks: bool) -> None:
        self._open.remove(point)
        if not breaks:
            self._passed.append(point)
            return
        if not self.best:
            self._passed.clear()  # More severe ones have passed, and say nothing of milder ones.
        self.best = Pair(self.sweeps, point, self.condition(point), self._mildness(point))

    def _mildness(self, point: tuple[int, int]) -> float:
        """The mean share of the way that the two have gone to their own limits."""
        return float(np.mean(np.add(point, 1) / self._counts))


def search_pairs(search: Search, budget: int) -> None:
    """After `explore`, search every pair of conditions, and confirm what breaks.

    Each condition stays short of its own breaking point, and the combinations come from a Sobol
    sequence. It takes at most `budget` calls, the confirmation included. The results are for
    `pair_table`.
    """
    limits = sorted(search.limits, key=lambda limit: limit.sweep.order)
    usable = [x for x in limits if not x.sweep.held and x.breaks_in_search not in (WHEN_CLEAN, 0)]

    pairs = [(a, b) for a, b in combinations(usable, 2) if a.sweep.family != b.sweep.family]
    planes = [_Plane(pair, search.seed) for pair in pairs]
    to_try, to_confirm = search.size(SEARCH), search.size(CONFIRM)
    tried: set[_Plane] = set()
    while True:
        points, room = {}, budget - to_confirm * sum(bool(plane.best) for plane in planes)
        for plane in sorted(planes, key=lambda plane: plane in tried):
            cost = to_try + to_confirm * (not plane.best)
            if cost <= room and (point := plane.next()):
                points[plane], room = point, room - cost
        if not points:
            break
        search.run(SEARCH, (plane.condition(point) for plane, point in points.items()), "pairs")
        budget -= to_try * len(points)
        tried.update(points)
        for plane, point in points.items():
            tally = search.tally(SEARCH, plane.condition(point))
            is_clear = search.would_confirm(tally, ALPHA_OF_PAIRS / len(planes))
            plane.record(point, is_clear if to_confirm else search.is_broken(tally))
    search.pairs_tried, search.pairs_possible = len(tried), len(planes)
    search.pairs = sorted((one.best for one in planes if one.best), key=lambda one: one.mildness)
    if to_confirm:
        search.run(CONFIRM, (pair.condition for pair in search.pairs), "confirming pairs")
    for pair in search.pairs:
        alpha = ALPHA_OF_PAIRS / len(search.pairs)
        if (tally := search.tally(CONFIRM, pair.condition)) and tally.scenes >= MINIMUM_SCENES:
            pair.is_confirmed = tally.at_least.p_above(search.requirement.limit) <= alpha
