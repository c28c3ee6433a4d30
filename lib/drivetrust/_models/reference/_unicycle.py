"""Paths as actions: an acceleration and a curvature for each 0.4 s, scaled to their usual size."""

import torch
from torch import Tensor

from drivetrust._data import waypoint_times

PATH_TIMES = waypoint_times()

_STEP = float(PATH_TIMES[0])
_STEPS_PER_ACTION = 4
_ACCELERATION_UNIT = 0.7
_CURVATURE_UNIT = 0.025
_SHORTEST_ARC = 0.05

ACTION_SIZE = 2 * len(PATH_TIMES) // _STEPS_PER_ACTION


def integrate(actions: Tensor, speed: Tensor) -> Tensor:
    """Waypoints (… × 64 × 2) from actions (… × 32) and the present speed (…). It never reverses."""
    accelerations, curvatures = actions.repeat_interleave(_STEPS_PER_ACTION, -1).chunk(2, -1)
    speeds = speed[..., None] + accelerations.cumsum(-1) * (_ACCELERATION_UNIT * _STEP)
    lengths = speeds.relu() * _STEP
    headings = (curvatures * lengths).cumsum(-1) * _CURVATURE_UNIT
    return torch.stack([lengths * headings.cos(), lengths * headings.sin()], -1).cumsum(-2)


def actions_of(paths: Tensor, speed: Tensor) -> Tensor:
    """The inverse of `integrate`, for paths (n × 64 × 2) that turn by less than a half circle."""
    steps = paths.diff(dim=1, prepend=torch.zeros_like(paths[:, :1]))
    lengths = steps.norm(dim=-1)
    ends = slice(_STEPS_PER_ACTION - 1, None, _STEPS_PER_ACTION)
    gains = (lengths[:, ends] / _STEP).diff(prepend=speed[:, None])
    headings = torch.atan2(steps[:, ends, 1], steps[:, ends, 0])
    turns = headings.diff(prepend=torch.zeros_like(headings[:, :1]))
    arcs = lengths.unflatten(1, (-1, _STEPS_PER_ACTION)).sum(-1)
    # A standing car has no direction of travel to take a curvature from.
    curvatures = torch.where(arcs > _SHORTEST_ARC, turns / arcs, 0.0)
    accelerations = gains / (_STEP * _STEPS_PER_ACTION)
    return torch.cat([accelerations / _ACCELERATION_UNIT, curvatures / _CURVATURE_UNIT], -1)
