"""What Alpamayo was trained on. Its own code takes almost anything else without a word."""

from collections.abc import Sequence

import numpy as np

from drivetrust._data import Clip, Floats, Observation
from drivetrust._sources import CAMERAS, FORWARD_CAMERAS, SHAPE

_FRAME_JITTER = 0.035
"""Seconds: one frame of a camera that takes thirty a second."""


def unfit(clip: Clip | Observation, cameras: Sequence[str], any_cameras: bool) -> str | None:
    """Why it cannot be planned, with the remedy. `cameras` are under PhysicalAI-AV's names."""
    in_order = [camera for camera in CAMERAS if camera in cameras]
    if list(cameras) != (in_order if any_cameras else list(FORWARD_CAMERAS)):
        wanted = f"some of {', '.join(CAMERAS)}" if any_cameras else ", ".join(FORWARD_CAMERAS)
        return (
            f"it needs the cameras {wanted}, in that order, and was given {', '.join(cameras)}; "
            "choose them in `clips`, and say which stands for which in the planner's `cameras`"
        )
    if not _same(clip.frame_times, SHAPE.frame_times, _FRAME_JITTER):
        return "it needs four frames 0.1 s apart; set `frames_per_camera: 4` and `frame_step: 0.1`"
    if clip.history is None or not _same(clip.history.times, SHAPE.history_times, 1e-3):
        return "it needs 16 past poses at 10 Hz; give poses, with `history: 16` and `rate: 10`"
    if not _same(clip.future_times, SHAPE.future_times[: len(clip.future_times)], 1e-3):
        return "it plans 64 waypoints at 10 Hz; set `rate: 10`, and `waypoints` to 64 or fewer"
    return None


def unfit_frames(observation: Observation) -> str | None:
    frames = observation.frames
    if frames.dtype != np.uint8:
        return f"it needs uint8 frames, and would see {frames.dtype} ones as black; convert them"
    grid = (len(observation.cameras), len(observation.frame_times))
    if frames.ndim != 5 or frames.shape[:2] != grid or frames.shape[-1] != 3:
        return f"it needs frames of {grid[0]} × {grid[1]} × height × width × 3, not {frames.shape}"
    return None


def _same(times: Floats, wanted: Floats, tolerance: float) -> bool:
    return len(times) == len(wanted) and np.allclose(times, wanted, rtol=0, atol=tolerance)
