import pickle
from dataclasses import replace

import numpy as np
import pytest

from drivetrust._data import RecentArrays
from drivetrust._imaging import geometry_of
from drivetrust._world import RenderedImage, world_clips, world_questions
from drivetrust._world._scene import Pose, Road, Scene, Vehicle

ROAD = Scene(Road(), Pose(0, -1.75))


def points_of(image):
    """Where each pixel's surface lies in the ego frame, by its depth."""
    geometry = geometry_of(image)
    metres = geometry.depth.load()
    v, u = np.indices(metres.shape)
    rays = np.dstack([u, v, np.ones_like(u)]) @ np.linalg.inv(geometry.intrinsics).T
    rays /= np.linalg.norm(rays, axis=2, keepdims=True)
    to_ego = np.linalg.inv(geometry.ego_to_camera)
    return (rays * np.where(np.isinf(metres), np.nan, metres)[..., None]) @ to_ego[
        :3, :3
    ].T + to_ego[:3, 3]


@pytest.mark.parametrize("size", [(160, 96), (768, 432)])
def test_the_road_is_level_and_the_sky_infinitely_far(size):
    points, (width, height) = points_of(RenderedImage(ROAD, size)), size
    assert points[height * 2 // 3 :, width // 2, 2] == pytest.approx(0, abs=1e-4)
    assert np.isnan(points[0, width // 2]).all()


@pytest.mark.parametrize(("size", "yaw"), [((160, 96), 0), ((768, 432), 0), ((768, 432), 0.6)])
def test_what_a_bus_hides_lies_on_the_bus(size, yaw):
    bus = Vehicle(Pose(20, -1.75, yaw), "bus", "red")
    with_bus, without = (RenderedImage(replace(ROAD, vehicles=v), size) for v in [(bus,), ()])
    before, after = (geometry_of(image).depth.load() for image in (without, with_bus))
    points = points_of(with_bus)[(after < before * 0.99)]
    along, across = np.abs(Pose(20, 0, yaw).to_local(points[:, :2])).T
    length, width, height = bus.size
    outside = np.max([along - length / 2, across - width / 2, points[:, 2] - height], axis=0)
    assert len(points) > size[0] and outside.max() < 0.3
    assert np.median(np.abs(outside)) < 0.05
    red, green, _ = with_bus.load().astype(int).transpose(2, 0, 1)
    is_red = (red > 2 * green) & (with_bus.load() != without.load()).any(axis=2)
    assert (after < before)[is_red].mean() > 0.99


def test_an_earlier_frame_is_rendered_at_its_time_back_to_the_start():
    [[first, second]] = world_clips(1, 0)[0].frames
    geometry = geometry_of(second)
    assert (geometry.scene, geometry_of(first).time, geometry.time) == ("test-0-0000", 0, 0.5)
    assert geometry.earlier(0.5).checksum == first.checksum
    assert geometry.earlier(0.23).scene.ego.x > geometry.earlier(0.24).scene.ego.x
    back = [geometry_of(first).earlier(seconds).checksum for seconds in (0.9, 1, 9)]
    assert back[0] != back[1] == back[2]


def test_depth_survives_pickling_and_a_callers_changes():
    for image in (world_clips(1, 0)[0].frames[0][0], world_questions(1, 0)[0].images[0]):
        depth = geometry_of(image).depth
        depth.load()[:], image.load()[:] = 0, 0
        assert depth.load().min() > 1 and image.load().any() and depth.method == "rendered"
        copy = pickle.loads(pickle.dumps(image))
        assert np.array_equal(geometry_of(copy).depth.load(), depth.load())


def test_only_the_latest_arrays_are_kept():
    recent, made = RecentArrays(20), []
    for key in "abacab":
        recent.get(key, lambda key=key: made.append(key) or np.zeros(10, np.uint8))
    assert made == list("abcb")
