"""Measures of planned paths. Arrays are plans × waypoints × (x, y), in metres."""

import numpy as np

HORIZONS = (1, 2, 3)
HORIZON_COLUMNS = tuple(f"error_{kind}_{s}s" for kind in ("at", "up_to") for s in HORIZONS)
ERROR_COLUMNS = ("ade", "fde", *HORIZON_COLUMNS)

MAXIMUM_SPEED = 70.0  # m/s
MAXIMUM_ACCELERATION = 15.0  # m/s², about half as much again as road tyres allow
_ACCELERATION_WINDOW = 0.5  # s; over shorter steps, centimetres of jitter would look violent
TIME_TOLERANCE = 0.06  # s


def displacement_errors(
    paths: np.ndarray, truths: np.ndarray, times: np.ndarray
) -> dict[str, np.ndarray]:
    """ADE, FDE, and the error at each horizon under both conventions of the nuScenes papers.

    `error_at` is the distance at that time, as UniAD reports it. `error_up_to` is the mean
    distance until then, as ST-P3 and VAD do. Both are NaN without a waypoint at that time.
    """
    distances = np.linalg.norm(paths - truths, axis=2)
    running_mean = distances.cumsum(axis=1) / np.arange(1, distances.shape[1] + 1)
    errors = {"ade": running_mean[:, -1], "fde": distances[:, -1]}
    for seconds in HORIZONS:
        gaps = np.abs(times - seconds)
        nearest = np.arange(len(paths)), gaps.argmin(axis=1)
        exists = gaps[nearest] <= TIME_TOLERANCE
        errors[f"error_at_{seconds}s"] = np.where(exists, distances[nearest], np.nan)
        errors[f"error_up_to_{seconds}s"] = np.where(exists, running_mean[nearest], np.nan)
    return errors


def l2_deviation(paths: np.ndarray, references: np.ndarray) -> np.ndarray:
    """The Frobenius norm over all waypoints, which grows with their number."""
    return np.linalg.norm(paths - references, axis=(1, 2))


def is_implausible(paths: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Whether a car at the origin would need too much speed or grip to follow each path."""
    steps = np.diff(times, axis=1, prepend=0)
    speeds = np.linalg.norm(np.diff(paths, axis=1, prepend=0), axis=2) / steps
    implausible = (speeds > MAXIMUM_SPEED).any(axis=1)
    strides = np.maximum(np.rint(_ACCELERATION_WINDOW / steps.mean(axis=1)), 1).astype(int)
    for stride in np.unique(strides):
        rows = strides == stride
        velocities, midpoints = _rate_of_change(paths[rows], times[rows], stride)
        accelerations, _ = _rate_of_change(velocities, midpoints, stride)
        implausible[rows] |= (np.linalg.norm(accelerations, axis=2) > MAXIMUM_ACCELERATION).any(1)
    return implausible


def _rate_of_change(
    values: np.ndarray, times: np.ndarray, stride: int
) -> tuple[np.ndarray, np.ndarray]:
    later, earlier = times[:, stride:], times[:, :-stride]
    change = values[:, stride:] - values[:, :-stride]
    return change / (later - earlier)[..., None], (later + earlier) / 2
