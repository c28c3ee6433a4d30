"""A test that a mean lies below a limit, valid at any sample size and any skew."""

import numpy as np
from scipy import special

_STAKES = np.array([0.1, 0.3, 0.6, 0.9, 0.99])


def p_mean_below(values: np.ndarray, limit: float, ceiling: float) -> float:
    """The p-value of "the mean is `limit` or more", for independent values up to `ceiling`.

    A gambler stakes a fixed share of her wealth on each value falling below the limit. If the
    mean does not, the game is at best fair, and by Markov's inequality she multiplies her wealth
    by 1/p with probability at most p. A t test would trust a sample that happens to miss the
    rare, large errors.
    """
    returns = (limit - values) / (ceiling - limit)
    log_wealth = np.log1p(np.outer(_STAKES, returns)).sum(axis=1)
    return float(np.exp(min(np.log(len(_STAKES)) - special.logsumexp(log_wealth), 0)))
