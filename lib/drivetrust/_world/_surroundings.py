"""The road, signals and other road users of a rendered clip, for judging a path."""

import numpy as np
from numpy.typing import NDArray

from drivetrust._data import Clip, Floats, Surroundings, check_times
from drivetrust._world._clips import present_frame
from drivetrust._world._expert import EGO_SIZE
from drivetrust._world._motion import Script
from drivetrust._world._scene import Pedestrian, Pose, Vehicle


def rendered_surroundings(clip: Clip) -> Surroundings | None:
    """None for a clip that is not rendered."""
    frame = present_frame(clip)
    if frame is None:
        return None
    situation, times = frame.episode.situation, check_times(clip)
    ego = Pose(*frame.episode.poses(frame.time).tolist())
    users: list[tuple[Vehicle | Pedestrian, Script]] = [
        *((one.vehicle, one.script) for one in (situation.lead, *situation.traffic) if one),
        *((one.pedestrian, one.script) for one in (situation.crosser, *situation.walkers) if one),
    ]
    boxes = np.empty((len(times), len(users), 5))
    for index, (user, script) in enumerate(users):
        poses = [script.move(user.pose, frame.time + time) for time in times.tolist()]
        boxes[:, index, :2] = ego.to_local([(pose.x, pose.y) for pose in poses])
        boxes[:, index, 2:] = user.pose.yaw - ego.yaw, *user.size[:2]

    def past_red_light(bumper: Floats) -> NDArray[np.bool_]:
        line = situation.road.stop_line
        if line is None or not situation.signals:
            return np.zeros(len(times), bool)
        beyond = ego.to_world(np.vstack([(EGO_SIZE[0] / 2, 0), bumper]))[:, 0] > line
        return beyond[1:] & ~beyond[:-1] & (frame.time + times < situation.green_from)

    return Surroundings(
        times,
        boxes,
        (*EGO_SIZE[:2], 0.0),
        lambda points: situation.road.contains(ego.to_world(points)),
        past_red_light,
    )
