"""The warp of resimulation, against the renderer's own view from the displaced car."""

import cv2
import numpy as np
import pytest

from drivetrust._imaging import Displacement
from drivetrust._world import world_clips
from rendered_footage import displaced_views, error, road_pixels

CLIPS = world_clips(6, 0, size=(480, 288))


@pytest.mark.parametrize(("left", "degrees"), [(0.5, 0), (-1, 0), (0, 5), (1, -5)])
def test_the_warped_road_is_the_one_that_the_displaced_car_sees(left, degrees):
    views = [displaced_views(clip, left, np.radians(degrees)) for clip in CLIPS]
    warped, unwarped = (
        np.mean([error(each[which], each[2], road_pixels(each[2])) for each in views])
        for which in (1, 0)
    )
    assert warped < unwarped / 5


def test_a_turn_alone_is_right_everywhere_but_at_the_edge_that_comes_into_view():
    recorded, warped, true = displaced_views(CLIPS[0], 0, np.radians(5))
    assert error(warped, true, np.s_[20:-20, 60:]) < error(recorded, true) / 5


def test_fog_gets_the_depth_of_the_displaced_view():
    recorded, warped, true = displaced_views(CLIPS[0], 0.5, np.radians(8))
    near = [1 / each.geometry.depth.load()[:, 90:] for each in (warped, recorded, true)]
    assert np.abs(near[0] - near[2]).mean() < np.abs(near[1] - near[2]).mean() / 2


def test_a_mark_on_the_road_moves_as_it_should_for_a_camera_that_is_tilted_and_off_centre():
    intrinsics = np.array([[500, 0, 300], [0, 510, 200], [0, 0, 1.0]])
    to_camera = np.eye(4)
    tilt = cv2.Rodrigues(np.array([0.06, -0.04, 0.05]))[0]
    to_camera[:3, :3] = tilt @ [[0, -1, 0], [0, 0, -1], [1, 0, 0]]
    to_camera[:3, 3] = -to_camera[:3, :3] @ [1.8, 0.4, 1.3]

    def pixel(place):
        seen = intrinsics @ (to_camera @ [place.real, place.imag, 0, 1])[:3]
        return seen[:2] / seen[2]

    rows, columns = np.indices((400, 640))
    u, v = pixel(12 + 1j)
    spot = np.exp(-((columns - u) ** 2 + (rows - v) ** 2) / 8).astype(np.float32)
    warped = Displacement(0.7, -0.1, intrinsics, to_camera).warp(spot, cv2.INTER_LINEAR)
    middle = [(warped * each).sum() / warped.sum() for each in (columns, rows)]
    assert middle == pytest.approx(pixel((12 + 1j - 0.7j) * np.exp(0.1j)), abs=0.2)
