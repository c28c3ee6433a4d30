"""Resimulation on recordings, with drifts that can be worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from drivetrust import ClosedLoopStudy, UserError
from drivetrust.planning import closed_loop
from drivetrust.views import scorecard_text
from painted_roads import painted_road
from rendered_footage import both_loops

CAMERA = {"height": 1.3, "fov_deg": 60}


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    """Saves 12 s of a painted lane, with poses at 20 m/s on a circle of some curvature."""
    monkeypatch.chdir(tmp_path)

    def save(curvature=0.0, *, poses=True, fps=10, gap=(0, 0), size=(160, 90)):
        (folder := tmp_path / "frames" / "drive").mkdir(parents=True)
        picture = Image.fromarray(painted_road(curvature=curvature, size=size).frames[0, 0])
        for number in range(12 * fps + 1):
            picture.save(folder / f"{number}.png", compress_level=1)
        times = np.arange(-20, 220) / 10
        times = times[(times <= gap[0]) | (times >= gap[1])]
        yaws = 20 * times * curvature
        places = 20 * times * np.sinc(yaws / 2 / np.pi) * np.exp(0.5j * yaws)
        table = pd.DataFrame({"time": times, "x": places.real, "y": places.imag, "yaw": yaws})
        table.to_csv("poses.csv", index=False)
        source = {"frames": folder, "fps": fps, "camera": CAMERA, "waypoints": 20}
        return source | ({"poses": "poses.csv"} if poses else {})

    return save


def study_of(planner, source, **keys):
    return ClosedLoopStudy("closed_loop", planners=[planner], clips=[source], **keys)


def straight(observation, seeds):
    return "Keep lane", np.outer(observation.future_times, [20, 0])


@pytest.mark.parametrize("fps", [10, 25, 4])
def test_going_straight_in_a_bend_needs_an_intervention_whenever_it_is_a_metre_off(recorded, fps):
    study = study_of(straight, recorded(1 / 500, fps=fps))
    drives = study.drive([])
    [drive], tick = drives.itertuples(), max(0.1, 1 / fps)
    # A tangent is 1 m from a circle of 500 m after √1000 m.
    assert 0 <= drive.first_event_s - np.sqrt(1000) / 20 <= tick + 0.03
    assert drive.interventions == int(drive.seconds / (drive.first_event_s + tick) + 0.1)
    assert drive.metres == pytest.approx(20 * drive.seconds, rel=0.001)
    assert drive.interventions_per_km == pytest.approx(1000 * drive.interventions / drive.metres)
    assert (
        drive.mean_offset == pytest.approx(1 / 3, abs=0.4 * tick + 0.02)
        and "1 m to the right" in drive.summary
    )
    assert drive.off_road == 1 and np.isnan(drive.collision)
    [ideal] = study.drive_ideally(drives).itertuples()
    assert ideal.interventions == 0 and ideal.max_offset < 0.02


def test_without_poses_the_road_is_taken_as_straight_and_that_is_said(recorded):
    source = recorded(poses=False)
    with pytest.raises(UserError, match="state the `speed`"):
        study_of(straight, source).drive([])
    study = study_of(straight, source, speed=20, crosswind=0.5, max_offset=0.8, replan_rate=10)
    drives = study.drive([])
    assert 0 <= drives["first_event_s"][0] - np.sqrt(2 * 0.8 / 0.5) <= 0.1
    study.rows("drives", drives)
    study.table("checks", closed_loop.checks(drives), "Checks")
    run = study.finish()
    check, _ = run.scorecard().itertuples()
    assert "When clean  undecided   6 interventions in 230 m" in scorecard_text(run)
    assert "interventions in 230 m." in check.finding and check.verdict == "undecided"
    report = (study.params.out_folder / "report.html").read_text()
    assert "its road is taken as straight, at 20 m/s" in report and check.finding in report


def test_footage_without_a_camera_is_refused(recorded):
    source = {key: value for key, value in recorded().items() if key != "camera"}
    with pytest.raises(UserError, match="give it a `camera`"):
        study_of(straight, source).drive([])


def test_the_lane_follower_steers_against_a_wind_until_the_fog_is_too_thick(recorded):
    source = recorded(size=(1280, 720)) | {"size": [640, 360]}
    study = study_of("lane_follower", source, crosswind=0.3, onset_s=4)
    clean, fog = study.drive(["visibility_5"]).itertuples()
    assert clean.interventions == 0 and 0.02 < clean.max_offset < 0.6
    assert fog.interventions == 1 and 5 <= fog.first_event_s <= 5.2 and "lost sight" in fog.summary
    assert fog.metres == pytest.approx(20 * (fog.first_event_s - 4), abs=2.1)


@pytest.mark.parametrize(
    "answer", [("Lane lost", [20, 0]), ("Stop", [0, 0]), ("Back", [-5, 0]), (None, [np.nan, 0])]
)
def test_giving_up_on_a_straight_road_is_no_success(recorded, answer):
    def plan(observation, seeds):
        return answer[0], np.outer(observation.future_times, answer[1])

    [drive] = study_of(plan, recorded()).drive([]).itertuples()
    assert (drive.ends_badly, drive.progress, drive.severity) == (1, 0, 0.6)


def test_a_tracker_has_a_second_to_find_its_lane(recorded):
    class Slow:
        def __init__(self, frames):
            self.frames, self.seen = frames, 0

        def reset(self):
            self.seen = 0

        def __call__(self, observation, seeds):
            self.seen += 1
            words = "Keep lane" if self.seen > self.frames else "Lane lost"
            return words, straight(observation, seeds)[1]

    source = recorded()
    quick, slow = (study_of(Slow(frames), source).drive([]).iloc[0] for frames in (9, 20))
    assert (quick["interventions"], quick["progress"]) == (0, 1)
    assert (slow["interventions"], slow["first_event_s"]) == (1, 1)
    assert slow["summary"].startswith("It needed 1 intervention in 210 m, of which it steered 90%.")


def test_a_condition_that_never_reaches_its_level_and_a_failing_control_are_warned_of(
    recorded, capsys
):
    study = study_of(straight, recorded(1 / 20), onset_s=5)
    study.drive_ideally(study.drive(["fog_0.9_over_8s", "fog_0.9_over_6s"]))
    told = capsys.readouterr().err
    assert "fog_0.9_over_8s reaches its level only after 13 s" in told and "over_6s" not in told
    assert "Even with an ideal plan, 1 of the drives" in told


def test_a_video_shows_the_intervention_and_who_is_steering(recorded):
    def plan(observation, seeds):
        return straight(observation, seeds) if observation.frames[0, -1].any() else (None, None)

    study, reels = study_of(plan, recorded(), onset_s=9), []
    study._keep_videos = reels.extend
    study.film(closed_loop.worst_drives(study.drive(["blackout"]), 3))
    [reel] = reels
    assert reel.title.endswith("That was after 9.0 s: no usable plan.")
    assert [shot.time for shot in reel.clean] == [shot.time for shot in reel.corrupted]
    assert not any(shot.event or shot.plan is None for shot in reel.clean + reel.corrupted[:90])
    events = [shot.event for shot in reel.corrupted[90:] if shot.plan is None]
    assert events == ["Intervention: no usable plan"] + ["The driver is steering"] * 20


def test_a_gap_in_the_poses_is_neither_driven_nor_blamed(recorded):
    [drive] = study_of(straight, recorded(gap=(5, 7))).drive([]).itertuples()
    assert drive.interventions == 0 and drive.metres == pytest.approx(20 * (11.5 - 3.5), abs=0.1)


def test_each_stretch_is_a_drive_of_its_own(recorded):
    drives = study_of(straight, recorded() | {"stretch": 4}).drive([])
    assert drives["seconds"].tolist() == pytest.approx([3.4, 3.9, 4.0])


def test_once_it_is_put_back_a_planner_is_reset_and_remembers_no_jump(recorded):
    calls = []

    class Veering:
        version = 1

        def reset(self):
            calls.append("reset")

        def __call__(self, observation, seeds):
            calls.append(observation)
            return None, np.outer(observation.future_times, [20, 0.3])

    [drive] = study_of(Veering(), recorded()).drive([]).itertuples()
    firsts = [calls[at + 1] for at, call in enumerate(calls[:-1]) if call == "reset"]
    assert drive.interventions > 3 and len(firsts) == drive.interventions + 1
    for seen in firsts:
        assert not seen.history.positions[:, 1].any()
        assert np.array_equal(seen.frames, firsts[0].frames)
    assert not np.array_equal(calls[5].frames, firsts[0].frames)


def test_resimulation_and_the_true_loop_agree_on_a_lane_followers_drift(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drives = both_loops("lane_follower", 3, (480, 288), ["yaw_3"], tmp_path, 4, crosswind=0.3)
    assert np.ptp(drives["max_offset"]) > 0.3
    offsets = drives[["max_offset", "max_offset_resimulated"]].clip(upper=1).to_numpy()
    assert offsets[:, 1] == pytest.approx(offsets[:, 0], abs=0.2)


def test_the_lane_follower_keeps_its_lane_on_the_dash_cam(shared_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    video = shared_data / "dashcam" / "test_videos" / "solidWhiteRight.mp4"
    source = {"video": video, "camera": {"height": 1.25, "fov_deg": 60, "pitch_deg": -2.6}}
    keys = {"speed": 25, "crosswind": 0.3}
    clear, fog = study_of("lane_follower", source, **keys).drive(["visibility_8"]).itertuples()
    [blind] = study_of("baseline:constant_velocity", source, **keys).drive([]).itertuples()
    assert clear.interventions == 0 and fog.ends_badly and blind.interventions >= 2


def test_the_recorded_paths_of_kitti_can_be_followed(shared_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder, camera = shared_data / "kitti", {"height": 1.65, "fov_deg": 81.4}
    source = {"frames": folder / "frames", "poses": folder / "poses", "fps": 9.65, "camera": camera}
    study = study_of("baseline:constant_velocity", source)
    drives = study.drive([])
    assert drives["interventions"].sum() > 10
    assert study.drive_ideally(drives)["max_offset"].max() < 0.2
