from dataclasses import replace

import numpy as np
import pytest

from drivetrust._world import RenderedImage
from drivetrust._world._render import STILL_SIZE, render
from drivetrust._world._scene import Pedestrian, Pose, Road, Scene, Signal, Vehicle, calibration

EMPTY = Scene(Road(lanes=2), Pose(0, -1.75))


def pixel(forward, left, up):
    camera = calibration(STILL_SIZE)
    x, y, z = camera.intrinsics @ (camera.ego_to_camera @ (forward, left, up, 1))[:3]
    return x / z, y / z


@pytest.mark.parametrize(("forward", "left"), [(8, 2), (15, -3)])
def test_a_pedestrians_head_is_where_the_calibration_says(forward, left):
    scene = replace(EMPTY, pedestrians=(Pedestrian(Pose(forward, left - 1.75)),))
    rows, columns = np.nonzero((render(scene) != render(EMPTY)).any(axis=2))
    top = columns[rows <= rows.min() + 2].mean(), rows.min()
    assert top == pytest.approx(pixel(forward, left, 1.76), abs=2)
    assert (top[0] < STILL_SIZE[0] / 2) == (left > 0)


@pytest.mark.parametrize(("state", "height", "channel"), [("red", 5.46, 0), ("green", 4.14, 1)])
def test_a_signal_shows_its_state_in_rgb(state, height, channel):
    scene = replace(EMPTY, signals=(Signal(Pose(16, -4.75), state, reach=3),))
    column, row = map(round, pixel(16, 0, height))
    lamp = render(scene)[row, column]
    assert lamp.argmax() == channel
    assert lamp[channel] > 200


def test_a_bus_hides_whoever_is_behind_it():
    bus = replace(EMPTY, vehicles=(Vehicle(Pose(14, -1.75), "bus"),))
    assert (render(replace(bus, pedestrians=(Pedestrian(Pose(21, -1.75)),))) == render(bus)).all()
    assert (render(replace(bus, pedestrians=(Pedestrian(Pose(7, -1.75)),))) != render(bus)).any()


def test_writing_to_a_picture_leaves_the_next_alone():
    first = render(EMPTY, (160, 96))
    kept = first.copy()
    first[:] = 0
    assert (render(EMPTY, (160, 96)) == kept).all()


def test_the_checksum_follows_the_scene_the_size_and_the_renderer(monkeypatch):
    images = [RenderedImage(EMPTY), RenderedImage(EMPTY, (160, 96))]
    images.append(RenderedImage(replace(EMPTY, scenery=1)))
    assert len({image.checksum for image in images}) == 3

    assert RenderedImage(EMPTY).checksum == images[0].checksum
    monkeypatch.setattr("drivetrust._revisions.RENDERER", 0)
    assert RenderedImage(EMPTY).checksum != images[0].checksum
