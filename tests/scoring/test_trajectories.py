import math

import numpy as np
import pytest
from pytest import approx

from drivetrust._data import waypoint_times
from drivetrust._scoring import displacement_errors, is_implausible, l2_deviation


@pytest.mark.parametrize("rate", [2, 10])
def test_errors_agree_with_a_loop(rate):
    path, truth = np.random.default_rng(0).normal(size=(2, int(2.5 * rate), 2))
    distances = list(map(math.dist, path, truth))
    errors = displacement_errors(path[None], truth[None], waypoint_times(len(path), rate)[None])
    assert errors["ade"] == approx(np.mean(distances))
    assert errors["fde"] == approx(distances[-1])
    for seconds in (1, 2):
        assert errors[f"error_at_{seconds}s"] == approx(distances[seconds * rate - 1])
        assert errors[f"error_up_to_{seconds}s"] == approx(np.mean(distances[: seconds * rate]))
    assert np.isnan(errors["error_at_3s"]) and np.isnan(errors["error_up_to_3s"])


def test_five_metres_of_l2_are_five_eighths_at_each_of_64_waypoints():
    assert l2_deviation(np.zeros((1, 64, 2)), np.tile([0.375, 0.5], (1, 64, 1))) == approx(5)


@pytest.mark.parametrize("rate", [2, 10])
@pytest.mark.parametrize(
    ("position", "implausible"),
    [
        (lambda t: (0 * t, 0 * t), False),
        (lambda t: (40 * t, 0.03 * np.cos(10 * np.pi * t)), False),
        (lambda t: (30 * t - 4.5 * t**2, 0 * t), False),
        (lambda t: (80 * t, 0 * t), True),
        (lambda t: (np.minimum(30 * t, 45), 0 * t), True),
        (lambda t: (10 * np.sin(2 * t), 10 - 10 * np.cos(2 * t)), True),
    ],
    ids=["parked", "jitter", "hard braking", "too fast", "into a wall", "4 g turn"],
)
def test_implausible_paths(rate, position, implausible):
    times = waypoint_times(3 * rate, rate)
    assert is_implausible(np.column_stack(position(times))[None], times[None]) == implausible
