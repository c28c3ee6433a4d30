import numpy as np
import pytest

from drivetrust._scoring import overlap, time_to_contact


def test_the_time_to_contact_is_when_moved_boxes_first_overlap():
    rng = np.random.default_rng(0)
    low, high = [-12, -12, -4, 0.5, 0.5, 0], [12, 12, 4, 9, 3, 8]
    first, second = rng.uniform(low, high, (2, 400, 6))
    times = np.arange(0, 6, 0.005)[:, None]

    def moved(boxes):
        later = np.tile(boxes, (len(times), 1, 1))
        later[..., 0] += times * boxes[:, 5] * np.cos(boxes[:, 2])
        later[..., 1] += times * boxes[:, 5] * np.sin(boxes[:, 2])
        return later

    touches = overlap(moved(first), moved(second))
    stepped = np.where(touches.any(axis=0), times[touches.argmax(axis=0), 0], 6)
    assert 10 < (stepped == 0).sum() < (stepped < 6).sum() - 20
    assert np.minimum(time_to_contact(first, second), 6) == pytest.approx(stepped, abs=0.006)


def test_cars_side_by_side_at_one_speed_never_touch():
    beside = np.array([[0, 0, 0, 4, 2, 10], [0, 2.1, 0, 4, 2, 10], [14, 0, 0, 4, 2, 5]], float)
    assert time_to_contact(beside[:1], beside[1:]).tolist() == [np.inf, 2]
