"""The built-in lane follower, on roads of known shape and on real footage."""

import sys

import numpy as np
import pytest

from drivetrust import ClipStudy
from drivetrust._models import PLANNERS, parse_model
from drivetrust.planning import plan_trials, score_plans
from painted_roads import painted_road


@pytest.fixture
def follower():
    return parse_model({"model": "lane_follower", "speed": 10}, PLANNERS).load()


@pytest.mark.parametrize(
    ("offset", "curvature", "words"),
    [
        (0, 0, "straight ahead"),
        (0.6, 0, "straight ahead"),
        (-0.4, 0.006, "left"),
        (0, -0.008, "right"),
    ],
)
def test_it_reaches_the_middle_of_a_known_lane(offset, curvature, words, follower):
    said, path = follower(painted_road(offset, curvature), None)
    assert said == f"Following the lane {words}"
    assert path[24] == pytest.approx([25, offset + curvature * 25**2 / 2], abs=0.3)


@pytest.mark.parametrize("pitch_deg", [-2, 2])
def test_it_copes_with_a_camera_that_is_not_quite_level(pitch_deg, follower):
    said, path = follower(painted_road(pitch_deg=pitch_deg), None)
    assert "Following" in said and abs(path[24, 1]) < 0.5


def test_it_remembers_its_lane_for_a_second_and_until_it_is_reset(follower):
    one_line, blank = painted_road(0.5, sides=[-1]), painted_road(sides=[])
    assert "lost" in follower(one_line, None)[0]
    follower(painted_road(0.5), None)
    for _ in range(20):
        _, path = follower(one_line, None)
    assert path[24, 1] == pytest.approx(0.5, abs=0.15)
    assert ["lost" in follower(blank, None)[0] for _ in range(12)] == [False] * 10 + [True] * 2
    follower(painted_road(), None)
    follower.reset()
    assert "lost" in follower(blank, None)[0]


@pytest.fixture(params=[None, 2])
def workers(request):
    yield request.param
    if request.param:
        sys.modules["ray"].shutdown()


def test_on_real_footage_only_a_real_corruption_moves_it(shared_data, workers, tmp_path):
    def identity(image, rng):
        return image

    clips = [
        {"video": shared_data / "dashcam/test_videos/solidWhiteRight.mp4"},
        {"frames": shared_data / "kitti/frames", "poses": shared_data / "kitti/poses", "fps": 9.65},
    ]
    study = ClipStudy("own", out=tmp_path, planners="lane_follower", clips=clips, workers=workers)
    trials = plan_trials(study.clips, [identity, "blackout"], study.seeding)
    plans = score_plans(study.plan(trials, "plans"))
    study.finish()
    same = plans.query("condition == 'identity'")
    assert same["scene"].nunique() == 6 and set(same["l2"]) == set(same["flip"]) == {0}
    assert plans.query("condition == 'blackout'")["explanation"].str.contains("lost").all()
    highway = same[same["scene"] == "solidWhiteRight"]
    assert highway["explanation"].str.contains("Following").all()
    assert np.abs(np.stack(highway["trajectory"])[:, 9, 1]).max() < 1
