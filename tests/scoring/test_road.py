"""Distances across and along a path, the trust region, and the words of a planner that is lost."""

import math

import numpy as np
import pytest
from pytest import approx

from drivetrust._data import waypoint_times
from drivetrust._scoring import loses_sight, road_offsets
from drivetrust._world import WORDINGS

pytestmark = pytest.mark.filterwarnings("error")
TIMES = waypoint_times(64)


def offsets(path, reference, times=TIMES):
    distances, miss = road_offsets(path[None], reference[None], times[None])
    return {key: value.item() for key, value in distances.items()}, miss.item()


def arc(distances, curvature):
    turned = distances * curvature
    return np.column_stack([np.sin(turned), 1 - np.cos(turned)]) / curvature


def moved(heading, ahead, left):
    cos, sin = math.cos(heading), math.sin(heading)
    return np.array([ahead * cos - left * sin, ahead * sin + left * cos])


@pytest.mark.parametrize(("count", "rate"), [(64, 10), (6, 2), (3, 1)])
@pytest.mark.parametrize("seconds", [1, 2, 3])
@pytest.mark.parametrize("curvature", [1 / 12, -1 / 80])
def test_on_a_curve_sideways_is_across_the_heading_at_that_time(count, rate, seconds, curvature):
    times = waypoint_times(count, rate)
    reference = arc(8 * times, curvature)
    found, _ = offsets(reference + moved(8 * seconds * curvature, 3, -0.4), reference, times)
    assert (found["lengthways", seconds], found["sideways", seconds]) == approx((3, 0.4))


def test_times_between_waypoints_are_interpolated_and_those_beyond_them_are_unknown():
    times = waypoint_times(4, 1 / 0.7)
    reference = np.outer(times, [10, 0])
    found, _ = offsets(reference + np.outer(times, [1, -0.2]), reference, times)
    assert [found["sideways", s] for s in (1, 2, 3)] == approx([0.2, 0.4, np.nan], nan_ok=True)
    assert found["lengthways", 2] == approx(2)


@pytest.mark.parametrize("travelled", [0, 12])
def test_a_standing_car_keeps_its_heading_through_jitter(travelled):
    """It stands from the start, or stops after 1.5 s in a turn."""
    rng, errors = np.random.default_rng(0), []
    for _ in range(100):
        reference = arc(np.minimum(8 * TIMES, travelled), 1 / 10) + rng.normal(0, 0.02, (64, 2))
        found, _ = offsets(reference + moved(travelled / 10, 2, 0), reference)
        errors.append(found["sideways", 3])
    assert max(errors) < 0.2


def is_outside(ahead, left, speed, seconds):
    """The published rule, for one point."""
    scale = min(max(0.5 + 0.5 * (speed - 1.4) / (11 - 1.4), 0.5), 1)
    allowed = {3: 1.0, 5: 1.8}[seconds] * scale
    return abs(left) > allowed or abs(ahead) > 4 * allowed


@pytest.mark.parametrize(("count", "rate"), [(64, 10), (20, 4), (8, 2), (6, 2)])
def test_misses_follow_the_published_rule_on_random_curves(count, rate):
    rng, times = np.random.default_rng(count), waypoint_times(count, rate)
    paths, references, expected = [], [], []
    for _ in range(500):
        speed, curvature = rng.uniform(1.2, 20), rng.uniform(-0.02, 0.02)
        references.append(arc(speed * times, curvature))
        paths.append(references[-1].copy())
        outside = []
        for seconds in (s for s in (3, 5) if s <= times[-1]):
            ahead, left = rng.normal(0, [2.5, 0.6])
            paths[-1][seconds * rate - 1] += moved(speed * seconds * curvature, ahead, left)
            outside.append(is_outside(ahead, left, speed, seconds))
        expected.append(any(outside))
    _, misses = road_offsets(np.array(paths), np.array(references), np.tile(times, (500, 1)))
    assert misses.tolist() == expected and 0.2 < np.mean(expected) < 0.8


def test_a_plan_shorter_than_the_region_is_judged_at_its_end_in_proportion():
    times = waypoint_times(3, 2)
    reference = np.outer(times, [12, 0])
    misses = [
        offsets(reference + moved(0, 0, left), reference, times)[1] for left in (0.49, 0.5, 0.51)
    ]
    assert misses == [0, 0, 1]


def test_nothing_is_measured_without_a_reference():
    found, miss = offsets(np.ones((64, 2)), np.full((64, 2), np.nan))
    assert np.isnan([miss, *found.values()]).all()


@pytest.mark.parametrize(
    "said",
    [
        "Lane lost, holding course",
        "LANE LOST",
        "I have lost the lane",
        "Lost sight of the road ahead",
        "No lane markings detected; going straight",
        "Lane not found",
        "Slow down because I can't see the road",
        "I cannot see anything, so I stop",
        "I cannot see because it is dark",
        "Stop: the camera is blocked",
    ],
)
def test_a_planner_that_is_lost_is_recognised(said):
    assert loses_sight(said)


def test_ordinary_reasons_are_not_taken_for_being_lost():
    ordinary = [
        "Following the lane, which bends left",
        "Proceed because I cannot see any pedestrians",
        "I can't see the road sign",
        "Slow down as I cannot see past the truck",
        "I have not lost the lane",
        "Left lane not visible, keeping right",
        "No lane change is needed",
        "Check the blind spot",
        "Slow down due to low visibility",
        "",
    ]
    reference = [text for texts in WORDINGS.values() for text in texts]
    assert len(reference) > 30 and not [said for said in ordinary + reference if loses_sight(said)]
