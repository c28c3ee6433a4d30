"""Plans with different waypoints, brought to the same times so that they can be compared."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from drivetrust._data import Floats

_SAME_TIME = 1e-6  # s


def shared_times(first: Floats, second: Floats) -> Floats | None:
    """The times of the sparser plan, as far as both reach; None if their times are the same.

    Thus only the denser plan is interpolated, which loses least.
    """
    if len(first) == len(second) and np.abs(first - second).max() <= _SAME_TIME:
        return None
    end = min(first[-1], second[-1]) + _SAME_TIME
    within = [times[times <= end] for times in (first, second) if times[0] <= end]
    return min(within, key=lambda times: (len(times), -times[-1], times[0]))


def path_at(path: Floats, old: Floats, new: Floats) -> Floats:
    """The x and y at the times `new`, of a path that leaves (0, 0) at time 0."""
    return np.column_stack([np.interp(new, np.r_[0, old], np.r_[0, axis]) for axis in path.T[:2]])


def at_times(plans: pd.DataFrame, times: Iterable[Floats]) -> pd.DataFrame:
    """`plans` with each row's `trajectory` and `truth` at its new `times`."""
    new = pd.Series(list(times), plans.index, object)
    paths = {
        name: pd.Series(map(_resampled, plans[name], plans["times"], new), plans.index, object)
        for name in ("trajectory", "truth")
    }
    return plans.assign(**paths, times=new)


def horizon_text(times: Iterable[Floats]) -> str:
    """Such as `3 s, at 6 waypoints`, for each distinct one of `times`."""
    distinct = sorted({(round(each[-1], 2), len(each)) for each in times})
    return " or ".join(f"{end:g} s, at {n} waypoint{'s' * (n > 1)}" for end, n in distinct)


def _resampled(path: Floats | None, old: Floats, new: Floats) -> Floats | None:
    return None if path is None else path_at(np.array(list(path), float), old, new)
