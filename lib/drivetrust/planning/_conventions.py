"""Signs that paths were written in another convention, which would pass for planning errors."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from drivetrust._data import Floats
from drivetrust._imaging import CLEAN

_SETTING_OFF = 3.0  # m; too short a way for any car to have turned sideways
_JUMP = 1.0  # m


def convention_caveats(plans: pd.DataFrame) -> Iterator[str]:
    """For one planner on one data set: whether y is forward, and whether zeros pad the paths."""
    for column, name in (("trajectory", "plans"), ("truth", "true paths")):
        rows = plans[["item", "condition", column]].dropna()
        rows = rows.drop_duplicates("item") if column == "truth" else rows
        clean = rows if column == "truth" else rows[rows["condition"] == CLEAN]
        moving = [way for way in map(_sets_off_sideways, clean[column]) if way is not None]
        if 2 * sum(moving) > len(moving):
            yield (
                f"{sum(moving):,} of the {len(moving):,} {'clean ' * (column != 'truth')}{name} "
                f"that move set off along y, so the axes of `{column}` seem swapped, and errors "
                "are not to be trusted; give x forward and y to the left."
            )
        padded = rows.loc[np.array([_is_padded(path) for path in rows[column]], bool), "item"]
        if len(padded):
            yield (
                f"{len(padded):,} of {len(rows):,} {name} jump back to (0, 0) and end there (the "
                f"first is of clip {padded.iloc[0]!r}). That looks like padding, but is measured "
                "as a path; cut all paths of such a clip to the waypoints that are real."
            )


def _sets_off_sideways(path: Floats) -> bool | None:
    """None for a car that hardly moves."""
    points = np.asarray(path)[:, :2]
    away = np.abs(points[np.hypot(*points.T) >= _SETTING_OFF])
    if not len(away):
        return None
    # A plan that only lies beside the car's line does not travel along y.
    return bool(away[0, 1] > away[0, 0] and np.ptp(points[:, 1]) > _JUMP)


def _is_padded(path: Floats) -> bool:
    if path[-1][0] or path[-1][1]:
        return False
    distances = np.trim_zeros(np.hypot(*np.asarray(path)[:, :2].T), "b")
    return bool(len(distances) and distances[-1] > _JUMP)
