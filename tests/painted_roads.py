"""Pictures of a flat road whose lane is known, through a pinhole camera."""

import numpy as np

from drivetrust import Observation
from drivetrust._data import waypoint_times


def painted_road(offset=0.0, curvature=0.0, pitch_deg=0.0, sides=(1, -1), size=(640, 360)):
    """A lane 3.5 m wide, from 1.3 m above it with a view of 60°. Its left line is dashed."""
    width, height = size
    focal, pitch = width / 2 / np.tan(np.radians(30)), np.radians(pitch_deg)
    down, right = (np.indices((height, width)) - [[[height / 2]], [[width / 2]]]) / focal
    fall = np.sin(pitch) + down * np.cos(pitch)
    reach = 1.3 / np.maximum(fall, 1e-6)
    x, y = reach * (np.cos(pitch) - down * np.sin(pitch)), -reach * right
    across = y - offset - curvature * x**2 / 2
    grey = np.where(fall > 0, 90, 180)
    for side in sides:
        is_painted = (np.abs(across - 1.75 * side) < 0.075) & ((x % 9 < 3) | (side < 0))
        grey[is_painted & (fall > 0)] = 220
    frames = np.repeat(grey.astype(np.uint8)[None, None, ..., None], 3, axis=-1)
    return Observation(frames, ("front",), np.zeros(1), waypoint_times())
