"""One-sided tests and bounds for a rate, from each scene's share of events."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from drivetrust._stats._hypothesis_tests import p_mean_below

_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class SceneShares:
    """Each scene's share of events, with tests of their mean that hold for few or rare events."""

    shares: np.ndarray
    is_binary: bool
    """Whether each scene gives one outcome. Then the tests are the exact binomial ones."""

    @property
    def mean(self) -> float:
        return float(self.shares.mean()) if len(self.shares) else np.nan

    def p_below(self, limit: float) -> float:
        """The p-value of "the rate is `limit` or more"."""
        scenes, events = len(self.shares), self.shares.sum()
        if self.is_binary:
            return float(special.bdtr(round(events), scenes, limit))
        # No event at all is at most this likely, whatever the scenes' sizes. The betting test
        # gets the confidence that is left.
        none = (1 - limit) ** scenes
        return min(none + p_mean_below(self.shares, limit, 1.0), 1.0) if events else none

    def p_above(self, limit: float) -> float:
        """The p-value of "the rate is `limit` or less"."""
        return self._mirrored.p_below(1 - limit)

    def upper(self, alpha: float) -> float:
        """With one outcome a scene, this is Clopper and Pearson's bound."""
        if self.p_below(1 - _TINY) >= alpha:
            return 1.0
        from scipy import optimize  # Slow to import, and seldom needed.

        return optimize.brentq(lambda rate: self.p_below(rate) - alpha, _TINY, 1 - _TINY)

    def lower(self, alpha: float) -> float:
        return 1 - self._mirrored.upper(alpha)

    @property
    def _mirrored(self) -> "SceneShares":
        return SceneShares(1 - self.shares, self.is_binary)


def scenes_to_show(rate: float, limit: float, alpha: float) -> float:
    """The scenes, of one outcome each, in which `rate` would be shown to differ from `limit`.

    NaN if a million would not do.
    """
    if rate > limit:
        rate, limit = 1 - rate, 1 - limit
    scenes = np.unique(np.r_[1:1000, np.geomspace(1000, 1e6, 300).round()])
    # The binomial's tail, with a count of events that need not be whole.
    p = special.betainc(scenes * (1 - rate), scenes * rate + 1, 1 - limit)
    return float(next(iter(scenes[p <= alpha]), np.nan))
