"""Drives in the rendered world, by planners whose fate is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from drivetrust import ClosedLoopStudy, UserError
from drivetrust._data import waypoint_times
from drivetrust._imaging import as_condition
from drivetrust._models import Plan
from drivetrust._world import world_clips
from drivetrust.planning.closed_loop import RenderedCourse, Rules

TIMES = waypoint_times()
EMPTY_ROAD = world_clips(3, 0)[2:]


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study_of(planner, clips=EMPTY_ROAD, **keys):
    clips = [{"rendered": clips}] if isinstance(clips, int) else clips
    return ClosedLoopStudy("closed_loop", planners=[planner], clips=clips, **keys)


def speed_of(observation):
    return float(np.linalg.norm(observation.history.positions[-2])) * 10


def straight(observation, seeds):
    return "Keep lane", np.outer(observation.future_times, [speed_of(observation), 0])


def stand(observation, seeds):
    return "Stop", np.zeros((64, 2))


def test_the_experts_route_and_speed_get_through_200_episodes():
    study = study_of("reference", 200)
    drives = study.drive_ideally(pd.DataFrame({"model": ["any"], "dataset": "rendered"}))
    assert len(drives) == 200 and set(drives["ending"]) == {"ended well"}
    assert not drives[["collision", "off_road", "red_light", "struck"]].any(axis=None)
    assert drives["progress"].min() > 0.99 and drives["max_offset"].max() < 0.06
    assert drives["comfortable"].all() and drives["least_ttc"].min() > 1


def test_constant_velocity_fails_the_braking_leads_and_the_turns():
    drives = study_of("baseline:constant_velocity", 50).drive([]).set_index("clip_scenario")
    assert drives.loc["braking_lead", "collision"].all()
    turns = drives.loc[["turn_left", "turn_right"]]
    assert turns["off_road"].all() and set(turns["ending"]) == {"left its route"}
    assert set(drives.loc["lane_keeping", "ending"]) == {"ended well"}
    moving = drives.loc["red_light"].query("stood == 0")
    assert len(moving) and moving["red_light"].all()


def test_a_collision_has_the_time_and_the_speed_that_the_scripts_give():
    [clip] = world_clips(1, 0)
    course = RenderedCourse.of(clip, Rules())
    lead, (x, *_, speed, _) = course.world.users(0)[0], course.world.expert(np.zeros(1))[0]
    [drive] = study_of("baseline:constant_velocity", [clip]).drive([]).itertuples()
    closing = speed - lead[5]
    assert drive.impact_speed == pytest.approx(closing, abs=0.01) and drive.least_ttc == 0
    assert 0 <= drive.seconds - (lead[0] - x - (lead[3] + 4.4) / 2) / closing < 0.11
    assert f"at {3.6 * closing:.0f} km/h" in drive.summary


def test_standing_still_makes_no_progress_and_does_not_win():
    drives = study_of(stand, 30).drive([]).dropna(subset="progress")
    assert len(drives) > 25 and (drives["progress"] == 0).all()
    assert set(drives["ending"]) == {"stalled"} and not drives["collision"].any()


def test_being_run_into_from_behind_is_not_the_planners_fault():
    def slowly_passed(clip):
        course = RenderedCourse.of(clip, Rules(drive_seconds=25))
        return course if course.world.users(0)[0, 5] > 0 else None

    passing = [clip for clip in world_clips(80, 0) if clip.columns["scenario"] == "passing"]
    course = next(filter(None, map(slowly_passed, passing)))
    drive, lane = course.start(as_condition("clean")), course.world.users(0)[0, 1]
    while not drive.is_over:  # It passes, comes back into the lane, and stops.
        path = drive.ideal_path(TIMES)
        if drive.time > 7:
            path[:, 1] += lane - course.world.expert(np.array([9.0]))[0, 1]
            path[:, 1] = np.clip(path[:, 1], -0.2 * path[:, 0], 0.2 * path[:, 0])
        drive.follow(Plan(None, path * (drive.time < 10)), TIMES, 5, slows=False)
    row = drive.row()
    assert (row["struck"], row["collision"], row["seconds"]) == (1, 0, 25) and row["least_ttc"] > 0


@pytest.mark.parametrize(
    ("wind", "endings"),
    [(-1, {"left the road"}), (1, {"crossed into the oncoming lane", "left the road"})],
)
def test_a_blind_planner_is_blown_off_the_road(wind, endings):
    [drive] = study_of(straight, crosswind=wind).drive([]).itertuples()
    assert drive.off_road and drive.seconds < 10 and drive.ending in endings


@pytest.mark.parametrize("fault", ["malformed", "failed"])
def test_without_a_plan_the_car_brakes_and_the_drive_counts_as_bad(fault):
    def plan(observation, seeds):
        if observation.frames[0, -1].any():
            return straight(observation, seeds)
        return "Too dark", None if fault == "malformed" else 1 / 0

    clean, dark = study_of(plan, onset_s=2).drive(["blackout"]).itertuples()
    speed = clean.metres / 10
    assert dark.metres == pytest.approx(2 * speed + speed**2 / (2 * 3), abs=0.1)
    assert (dark.ending, dark.ends_badly, dark.first_event_s) == ("no usable plan", 1, 2)
    assert getattr(dark, fault) and dark.malformed + dark.failed == 1 and dark.unusable_plans == 16


def test_steering_is_asked_for_ten_times_a_second_and_is_followed():
    def veers(observation, seeds):
        return None, (-0.01, speed_of(observation))

    [drive] = study_of({"model": veers, "output": "steering"}).drive([]).itertuples()
    assert drive.plans == round(10 * drive.seconds) and drive.ending == "left the road"
    assert drive.max_offset == pytest.approx(drive.metres**2 * 0.01 / 2.7 / 2, rel=0.02)


def frames_seen(condition, **keys):
    """For each plan of a drive: its two frames, and the same when clean."""
    course = RenderedCourse.of(EMPTY_ROAD[0], Rules(drive_seconds=4, **keys))
    drive, seen = course.start(as_condition(condition)), []
    while not drive.is_over:
        grids = drive.frames(drive.tick), drive.frames(drive.tick, clean=True)
        seen.append([[recipe.render() for recipe in row] for [row] in grids])
        drive.follow(Plan(None, drive.ideal_path(TIMES)), TIMES, 5, slows=False)
    return np.array(seen, int)


def test_a_frame_keeps_its_noise_as_it_becomes_the_past_and_sets_in_at_the_onset():
    seen = frames_seen("noise_30", onset_s=1.5)
    assert np.array_equal(seen[1:, 0, 0], seen[:-1, 0, 1])
    noise = seen[:, 0, 1] - seen[:, 1, 1]
    assert noise.any(axis=(1, 2, 3)).tolist() == [False] * 3 + [True] * 5
    assert abs(np.corrcoef(noise[3].ravel(), noise[4].ravel())[0, 1]) < 0.1


def test_a_gradual_condition_grows_from_the_onset():
    seen = frames_seen("fog_0.8_over_2s", onset_s=1)
    change = np.abs(seen[:, 0, 1] - seen[:, 1, 1]).mean(axis=(1, 2, 3))
    assert change / change[-1] == pytest.approx([0, 0, 0, 0.25, 0.5, 0.75, 1, 1], abs=0.06)


def test_a_late_or_frozen_camera_shows_where_the_car_has_been():
    late, frozen = frames_seen("delay_0.5"), frames_seen("frozen_frame", onset_s=1)
    assert np.array_equal(late[:, 0, 1], late[:, 1, 0])
    assert (frozen[3:, 0] == frozen[2, 1, 1]).all() and np.array_equal(*frozen[1])
    assert not frames_seen("lost_camera")[:, 0].any()


def test_the_planner_sees_the_world_from_where_it_has_steered():
    course = RenderedCourse.of(EMPTY_ROAD[0], Rules())
    drive = course.start(as_condition("clean"))
    drive.follow(Plan(None, np.outer(TIMES, [8, 0.5])), TIMES, 10, slows=False)
    [[_, present]], car = drive.frames(10), drive._car(10)
    ego = present.source.scene.ego
    assert (ego.x + 1j * ego.y, ego.yaw) == car[:2] and car.yaw > 0.03
    [start] = course.world.expert(np.zeros(1))
    past = drive.moment(10).history.positions[5, :2] @ (1, 1j)
    assert car.place + past * np.exp(1j * car.yaw) == pytest.approx(start[0] + 1j * start[1])


def test_a_drive_does_not_depend_on_the_others_that_run_with_it(tmp_path, monkeypatch):
    together = study_of("reference", 4, drive_seconds=3).drive(["noise_30", "dark"])
    monkeypatch.setenv("DRIVETRUST_CACHE", str(tmp_path / "other"))
    alone = study_of("reference", world_clips(4, 0)[3:], drive_seconds=3).drive(["noise_30"])
    pd.testing.assert_frame_equal(together[9:11].reset_index(drop=True), alone)


def test_what_cannot_be_driven_is_refused_with_the_reason():
    with pytest.raises(UserError, match=r"lasts only 10\.0 s; lower `onset_s`"):
        study_of(straight, onset_s=10).drive(["dark"])
    still = replace(EMPTY_ROAD[0], frames=[np.zeros((8, 8, 3), np.uint8)] * 2)
    with pytest.raises(UserError, match="no continuous recording"):
        study_of(straight, [still]).drive([])
