"""Measuring the noise of poses, finding their jumps, and smoothing them."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np

from drivetrust._data import Floats

FEWEST_FIXES = 5
_SMALLEST_JUMP = 0.3  # Metres.
_HARD_BRAKING = 5.0  # m/s²
_PENALTIES = np.logspace(-4, 9, 53)
# In m²/s⁵. Without a least jerk, an hour of motorway would iron out the corners at its ends.
_LEAST_JERK = 0.1


def runs_of(breaks: np.ndarray) -> list[slice]:
    """The stretches of poses between the steps that are marked."""
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1]
    return list(map(slice, edges[:-1], edges[1:]))


def noise_of(times: Floats, values: Floats, gaps: np.ndarray) -> float | None:
    """The standard deviation of white noise on the columns; None if the rows are too few.

    Fourth divided differences cancel the motion, and their median ignores jumps.
    """
    if len(times) < FEWEST_FIXES:
        return None
    windows = np.lib.stride_tricks.sliding_window_view
    whole = ~windows(gaps, FEWEST_FIXES - 1).any(axis=1)
    # Many receivers freeze at a standstill, which says nothing of their noise.
    live = whole & windows(np.diff(values, axis=0).any(axis=1), FEWEST_FIXES - 1).all(axis=1)
    if not live.any():
        return 0.0 if whole.any() else None
    at, near = windows(times, FEWEST_FIXES)[live], windows(values, FEWEST_FIXES, axis=0)[live]
    weights = 1 / np.column_stack(
        [np.delete(at - at[:, [n]], n, axis=1).prod(axis=1) for n in range(FEWEST_FIXES)]
    )
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    sizes = np.linalg.norm(np.einsum("nk,nck->nc", weights, near - near[..., :1]), axis=1)
    median_of_unit_noise = {1: 0.6745, 2: 1.1774}[values.shape[1]]
    return float(np.median(sizes)) / median_of_unit_noise


def find_jumps(times: Floats, points: Floats, gaps: np.ndarray) -> np.ndarray:
    """Which steps differ from those around them by more than noise and braking explain."""
    from scipy.ndimage import median_filter

    noise = noise_of(times, points, gaps) or 0.0
    jumps = np.zeros(len(gaps), bool)
    for run in runs_of(gaps):
        seconds, steps = np.diff(times[run]), np.diff(points[run], axis=0)
        if len(steps) < 3:
            continue
        usual = median_filter(steps / seconds[:, None], (5, 1), mode="mirror")
        excess = np.hypot(*(steps - usual * seconds[:, None]).T)
        # After a missed fix, the noise of the usual velocity is carried further.
        spread = noise * np.sqrt(2) * np.maximum(seconds / np.median(seconds), 1)
        limit = np.hypot(np.maximum(6 * spread, _SMALLEST_JUMP), _HARD_BRAKING * seconds**2)
        jumps[run.start : run.stop - 1] = excess > limit
    return jumps


class _Fit(NamedTuple):
    coefficients: Floats
    cholesky: Floats
    variance: float
    deviance: float


class Spline:
    """A cubic P-spline (Eilers and Marx) through each run of fixes, with a penalty on jerk.

    The penalty and the noise are those of greatest marginal likelihood. Read as a prior, the
    penalty also gives a posterior, from which `draws` takes paths that the fixes allow.
    SciPy's `make_smoothing_spline` has neither that nor this penalty.
    """

    def __init__(
        self, times: Floats, values: Floats, runs: list[slice], noise: float | None = None
    ) -> None:
        """Raises LinAlgError where the times determine no curve."""
        from scipy import sparse
        from scipy.interpolate import BSpline

        self.rows = np.concatenate([np.arange(run.start, run.stop) for run in runs])
        self.starts = times[[run.start for run in runs]]
        self.ends = times[[run.stop - 1 for run in runs]]
        times, values = times[self.rows], values[self.rows]
        interval = float(np.median(np.diff(times)))
        self._spacing = max(interval / 2, 0.1)
        # The runs lie end to end on one row of knots, and share no coefficient.
        sizes = ((self.ends - self.starts) / self._spacing).astype(int) + 4
        self._offsets, count = np.cumsum(sizes) - sizes, int(sizes.sum())
        self._knots = np.arange(-3.0, count + 1)
        self._basis = BSpline.design_matrix(self._place(times), self._knots, 3)
        run = np.repeat(np.arange(len(runs)), sizes)
        third = sparse.diags_array([-1.0, 3, -3, 1], offsets=range(4), shape=(count - 3, count))
        self._jerk = third.tocsr()[np.flatnonzero(run[3:] == run[:-3])]
        # Solving for the departure from a rough curve keeps the precision on a long drive.
        places = self._place(times)
        self._rough = np.column_stack(
            [np.interp(np.arange(count) - 1, places, column) for column in values.T]
        )
        self._rest = values - self._basis @ self._rough
        self._bands = [_bands(matrix.T @ matrix) for matrix in (self._basis, self._jerk)]
        live = 1 + np.diff(values, axis=0).any(axis=1).sum()
        self._freedom = values.shape[1] * max(live - 3 * len(runs), 1)
        self._known = noise

        deviances = np.full(len(_PENALTIES), np.inf)
        for index, penalty in enumerate(_PENALTIES):
            with suppress(np.linalg.LinAlgError):
                deviances[index] = self._fit(penalty).deviance
        penalty = _PENALTIES[deviances.argmin()]
        best = self._fit(penalty)
        odds = np.exp((deviances.min() - deviances) / 2)
        self._chances = odds / odds.sum()
        self.coefficients, self.noise = best.coefficients, best.variance**0.5
        jerk = best.variance / penalty / self._spacing**5
        self.speed_error = float((jerk * best.variance * interval) ** 0.25 / 6**0.5)
        """The standard error of the slope, as in a Wiener smoother of this jerk and noise."""

    def __call__(self, times: Floats, coefficients: Floats | None = None, order: int = 0) -> Floats:
        """The curve or a derivative, at times within the runs."""
        from scipy.interpolate import BSpline

        chosen = self.coefficients if coefficients is None else coefficients
        curve = BSpline.construct_fast(self._knots, np.ascontiguousarray(chosen), 3)
        return curve(self._place(times), order) / self._spacing**order

    def run_at(self, times: Floats) -> np.ndarray:
        return np.searchsorted(self.starts, times, side="right") - 1

    def draws(self, rng: np.random.Generator, count: int) -> Iterator[Floats]:
        """Coefficients from the posterior, in which the penalty and the noise are uncertain too."""
        from scipy.linalg import solve_banded

        fit_with = cache(self._fit)
        for _ in range(count):
            fit = fit_with(rng.choice(_PENALTIES, p=self._chances))
            variance = fit.variance * self._freedom / rng.chisquare(self._freedom)
            white = rng.normal(0, variance**0.5, fit.coefficients.shape)
            yield fit.coefficients + solve_banded((0, 3), fit.cholesky, white)

    def _place(self, times: Floats) -> Floats:
        run = self.run_at(times)
        return self._offsets[run] + (times - self.starts[run]) / self._spacing

    def _fit(self, penalty: float) -> _Fit:
        from scipy.linalg import cho_solve_banded, cholesky_banded

        basis, jerk = self._basis, self._jerk
        cholesky = cholesky_banded(self._bands[0] + penalty * self._bands[1])
        pull = basis.T @ self._rest - penalty * (jerk.T @ (jerk @ self._rough))
        change = cho_solve_banded((cholesky, False), pull)
        coefficients = self._rough + change
        squares = np.sum((self._rest - basis @ change) ** 2)
        squares += penalty * np.sum((jerk @ coefficients) ** 2)
        least = _LEAST_JERK * penalty * self._spacing**5
        variance = self._known**2 if self._known else max(squares / self._freedom, least)
        volume = 2 * np.log(cholesky[-1]).sum() - jerk.shape[0] * np.log(penalty)
        # The 1 is a flat prior on the noise, without which a few fixes often pass for exact.
        deviance = (self._freedom - 1) * np.log(variance) + squares / variance
        return _Fit(coefficients, cholesky, variance, deviance + change.shape[1] * volume)


def _bands(matrix: np.ndarray) -> Floats:
    return np.array([np.pad(matrix.diagonal(n), (n, 0)) for n in (3, 2, 1, 0)])
