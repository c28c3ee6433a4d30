"""Collisions, leaving the road and red lights, in the rendered world and on real boxes."""

import json
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest

from drivetrust import MonitorStudy, UserError
from drivetrust._data import Surroundings
from drivetrust._scoring import overlap
from drivetrust._sources import nuscenes_surroundings, read_nuscenes
from drivetrust._world import rendered_surroundings, world_clips
from drivetrust.planning import monitors, plan_trials, score_plans
from planted_planners import result


@pytest.fixture(scope="module")
def rendered():
    return [(clip, rendered_surroundings(clip)) for clip in world_clips(100, 0, moments=2)]


@pytest.fixture(scope="module", params=["nuscenes", "nuscenes-poses-only"])
def real(shared_data, request):
    clips = read_nuscenes(shared_data / request.param)
    found = nuscenes_surroundings(shared_data / request.param, clips)
    return [(clip, found[clip.id]) for clip in clips]


def consequences(path, times, around):
    plan = pd.DataFrame([{"item": "clip", "trajectory": path, "times": times, "failed": False}])
    driven = monitors.with_consequences(plan, {"clip": around})
    return driven.drop(columns=plan.columns).iloc[0].dropna().to_dict()


def steered_into_a_vehicle(clip, around):
    """Straight to where the nearest vehicle ahead is after 2 s."""
    boxes = around.boxes[19]
    ahead = boxes[(boxes[:, 3] > 3) & (boxes[:, 0] > 8), :2]
    if not len(ahead):
        return None
    return np.outer(clip.future_times / 2, ahead[np.hypot(*ahead.T).argmin()])


def check_truth_and_steering(pairs):
    steered = 0
    for clip, around in pairs:
        assert not any(consequences(clip.truth, clip.future_times, around).values()), clip.id
        if (path := steered_into_a_vehicle(clip, around)) is not None:
            assert consequences(path, clip.future_times, around)["collision_2s"], clip.id
            steered += 1
    assert steered > len(pairs) / 2


def test_the_expert_does_nothing_wrong_and_a_steered_path_collides(rendered):
    check_truth_and_steering(rendered)


def test_the_real_car_hits_nothing_and_a_steered_path_does(real):
    assert min(around.boxes.shape[1] for _, around in real) > 10
    check_truth_and_steering(real)


def test_red_lights_and_the_roads_edge(rendered):
    for clip, around in rendered:
        times, scenario = clip.future_times, clip.columns["scenario"]
        ahead = consequences(np.outer(times, [12, 0]), times, around)
        assert ahead["red_light"] == (scenario == "red_light")
        assert consequences(np.outer(times, [8, -4]), times, around)["off_road"]


def test_the_time_of_a_collision_even_between_waypoints():
    times = np.arange(1, 41) / 10
    parked = np.tile([29, 0, 0, 4, 2], (40, 1, 1))
    around = Surroundings(times, parked, (4, 2, 0))
    found = consequences(np.array([[20.0, 0], [40, 0]]), np.array([2.0, 4]), around)
    assert found == {"collision_1s": 0, "collision_2s": 0, "collision_3s": 1, "collision": 1}
    beside = Surroundings(times, np.tile([0, 2.2, 0, 4, 2], (40, 1, 1)), (4, 2, 0))
    jitter = np.random.default_rng(0).normal(0, 0.005, (40, 2))
    assert consequences(jitter, times, beside)["collision"] == 0


def test_overlap_agrees_with_opencv():
    rng = np.random.default_rng(0)
    first, second = rng.uniform([-3, -3, -4, 1, 0.5], [3, 3, 4, 6, 2], (2, 500, 5))

    def rectangle(box):
        return tuple(box[:2]), tuple(box[3:]), np.degrees(box[2])

    pairs = zip(map(rectangle, first), map(rectangle, second), strict=True)
    expected = [cv2.rotatedRectangleIntersection(*pair)[0] > 0 for pair in pairs]
    assert 100 < sum(expected) < 400
    assert overlap(first, second).tolist() == expected


def test_the_table_sets_a_planner_beside_the_true_path(tmp_path):
    study = MonitorStudy(
        "monitors", out=tmp_path, planners=["baseline:constant_velocity"], clips=[{"rendered": 20}]
    )
    scored = score_plans(study.plan(plan_trials(study.clips, ["dark"], study.seeding), "plans"))
    driven = monitors.with_consequences(scored, study.surroundings)
    table = monitors.consequence_table(driven, study.surroundings)
    assert driven.loc[driven["clip_scenario"] == "braking_lead", "collision"].all()
    assert result(table, "collision", condition="(true path)").estimate == 0
    assert result(table, "collision", condition="dark").estimate == driven["collision"].mean()
    assert result(table, "added_collisions", condition="dark").estimate == 0


def test_absent_annotations_are_not_an_empty_road(shared_data, tmp_path):
    folder = tmp_path / "v1.0-mini"
    shutil.copytree(shared_data / "nuscenes" / "v1.0-mini", folder, copy_function=shutil.copyfile)
    clips, file = read_nuscenes(tmp_path), folder / "sample_annotation.json"
    boxes = json.loads(file.read_bytes())
    file.write_text("[]")
    assert nuscenes_surroundings(tmp_path, clips) == {}
    file.write_text(json.dumps([{**boxes[0], "size": [1]}]))
    with pytest.raises(UserError, match="do not fit together"):
        nuscenes_surroundings(tmp_path, clips)
