import pytest

from drivetrust._sources._nuscenes_views import _sightings


def test_projection_of_boxes_whose_pixels_are_known():
    def box(x, y, length=2):
        return {
            **{"translation": [100 - y, 50 + x, 0], "size": [2, length, 2]},
            **{"rotation": facing_north, "category": "vehicle.car", "attribute": ""},
            **{"visibility_token": "4", "num_lidar_pts": 9},
        }

    facing_north = [0.5**0.5, 0, 0, 0.5**0.5]
    pose = {"translation": [100, 50, 0], "rotation": facing_north}
    camera = {
        "translation": [0, 0, 0],
        "rotation": [0.5, -0.5, 0.5, -0.5],
        "camera_intrinsic": [[1000, 0, 800], [0, 1000, 450], [0, 0, 1]],
    }
    boxes = [box(21, 0), box(11, 0), box(21, 5), box(-10, 0), box(5, 40), box(-1, -3, length=12)]
    alongside, near, hidden, left = _sightings(boxes, {"width": 1600, "height": 900}, pose, camera)
    assert near.box == pytest.approx((700, 350, 900, 550)) and near.distance == pytest.approx(11)
    assert left.box == pytest.approx((500, 400, 800 - 4000 / 22, 500))
    assert alongside.box == pytest.approx((1200, 0, 1600, 900))
    assert [seen.clear for seen in (alongside, near, hidden, left)] == [False, True, False, True]
