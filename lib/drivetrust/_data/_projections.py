"""From points on the road to places in a clip's frames."""

import numpy as np

from drivetrust._data._clip import Clip, Floats
from drivetrust._data._resizing import Size

_NEAREST = 0.5  # m in front of the lens; nearer points would fly off the frame


def projections(clip: Clip, size: Size) -> list[float] | None:
    """Each camera's 3 × 3 map from x, y, 1 on the road to shares of its frame, flattened."""
    if clip.calibration is None:
        return None
    to_shares = np.diag([1 / size[0], 1 / size[1], 1])
    maps = [to_shares @ c.intrinsics @ c.ego_to_camera[:3, [0, 1, 3]] for c in clip.calibration]
    return np.ravel(maps).tolist()


def in_frame(path: Floats, projection: Floats) -> Floats:
    """A path on flat ground as shares of a frame's width and height; NaN behind the camera."""
    points = np.column_stack([path, np.ones(len(path))]) @ projection.T
    return points[:, :2] / np.where(points[:, 2:] > _NEAREST, points[:, 2:], np.nan)
