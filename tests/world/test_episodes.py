import cv2
import numpy as np
import pytest

from drivetrust._world._clips import draw_episode
from drivetrust._world._expert import EGO_SIZE, STEP, WORDINGS
from drivetrust._world._scene import Pose
from drivetrust._world._situations import SCENARIOS

CORNERS = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)]) / 2


@pytest.fixture(scope="module")
def episodes():
    return [draw_episode(index, seed, "test", 12.0) for seed in range(20) for index in range(10)]


def of(episodes, scenario):
    return [episode for episode in episodes if episode.scenario == scenario]


def footprint(pose, size, margin=0.0):
    return pose.to_world(CORNERS * (np.array(size[:2]) + 2 * margin)).astype(np.float32)


def overlaps(scene, ego):
    own = footprint(ego, EGO_SIZE, margin=0.3)
    return any(
        cv2.intersectConvexConvex(own, footprint(other.pose, other.size))[0] > 0
        for other in (*scene.vehicles, *scene.pedestrians)
        if abs(other.pose.x - ego.x) < 12
    )


def test_the_expert_keeps_clear_of_everybody_and_stays_on_the_road(episodes):
    for episode in episodes:
        for time in episode.times[::2]:
            scene = episode.scene(time)
            assert not overlaps(scene, scene.ego), (episode.name, episode.scenario, time)
            assert scene.road.contains(footprint(scene.ego, EGO_SIZE)).all(), (episode.name, time)


@pytest.mark.parametrize("scenario", ["braking_lead", "passing"])
def test_driving_on_regardless_collides(episodes, scenario):
    for episode in of(episodes, scenario)[:10]:
        start, speed = episode.scene(-1.0).ego, episode.speeds[5]
        assert any(
            overlaps(episode.scene(time), Pose(start.x + speed * (time + 1), start.y))
            for time in episode.times
        )


def test_the_expert_halts_just_before_a_red_light(episodes):
    for episode in of(episodes, "red_light"):
        scene = episode.scene(12.0)
        assert {signal.state for signal in scene.signals} == {"red"}
        assert 0.2 < scene.road.stop_line - (scene.ego.x + EGO_SIZE[0] / 2) < 2
        assert episode.speeds[-1] < 0.01


def test_the_expert_crosses_the_line_only_on_green(episodes):
    for episode in episodes:
        if episode.situation.signals and episode.scenario != "red_light":
            over = episode.distances + EGO_SIZE[0] / 2 > episode.situation.road.stop_line
            assert over.any()
            assert episode.scene(episode.times[over][0]).signals[0].state == "green"


def test_motion_is_smooth_and_within_a_cars_limits(episodes):
    for episode in episodes:
        poses = episode.poses(episode.times)
        speeds = np.hypot(*np.diff(poses[:, :2], axis=0).T) / STEP
        accelerations = np.diff(speeds) / STEP
        assert accelerations.min() > -4.5
        assert accelerations.max() < 1.7
        assert np.abs(np.diff(accelerations) / STEP).max() < 6
        assert np.abs(speeds * np.diff(poses[:, 2]) / STEP).max() < 4


def test_every_scenario_and_reason_occurs(episodes):
    assert {episode.scenario for episode in episodes} == set(SCENARIOS)
    said = {episode.reason(time) for episode in episodes for time in (0.0, 4.0, 6.0)}
    assert all(len(said & set(sentences)) >= 2 for sentences in WORDINGS.values())


@pytest.mark.parametrize(
    ("scenario", "word"),
    [
        ("red_light", "red"),
        ("green_light", "green"),
        ("crossing", "pedestrian"),
        ("following", "distance"),
        ("turn_left", "left"),
        ("turn_right", "right"),
    ],
)
def test_the_reason_names_the_cause(episodes, scenario, word):
    assert all(word in episode.reason(0.0).split() for episode in of(episodes, scenario))


def test_a_time_outside_the_drive_is_refused(episodes):
    with pytest.raises(ValueError, match="runs only"):
        episodes[0].scene(13.0)
