"""Videos of the worst open-loop plans on footage."""

import numpy as np
import pytest

import drivetrust
from drivetrust import ClipStudy, planning
from inspector_widgets import opened, text
from kitti_drives import SPEED, tiny_drive
from scripted_drives import decoded
from video_files import write_video


def swerving(observation, seeds):
    """In the dark it swerves, and the more, the lighter the frame was."""
    shade = observation.frames[0, -1].mean()
    is_dark = shade < 90
    path = np.outer(observation.future_times, [8, is_dark * shade / 20])
    return ("Swerve" if is_dark else "Keep going"), path


def unsteady(observation, seeds):
    """Swerves by the frame's red, which every condition changes."""
    red = observation.frames[0, -1, ..., 0].mean()
    return None, np.outer(observation.future_times, [8, red / 20])


@pytest.fixture
def footage(tmp_path):
    """Twelve seconds that grow lighter."""
    path = tmp_path / "road.mp4"
    write_video(
        path, range(240), rate=20, picture=lambda n: np.full((48, 80, 3), 100 + n // 2, "uint8")
    )
    return {"video": path, "camera": {"height": 1.3, "fov_deg": 60}}


def filmed(out, clips, conditions=("dark",), planner=swerving, **keys):
    """The run, its scored plans, and the reels that it drew."""
    study, reels = ClipStudy("perturbation", out=out, planners=[planner], clips=[clips], **keys), []
    trials = planning.plan_trials(study.clips, conditions, study.seeding)
    scored = planning.score_plans(study.plan(trials, "plans"))
    study.rows("plans", scored)
    keep = study._keep_videos
    study._keep_videos = lambda given: (reels.extend(given), keep(reels))
    study.failure_videos(scored, conditions)
    return study.finish(), scored, reels


def test_the_worst_are_filmed_apart_with_no_further_call(tmp_path, footage, sent):
    run, scored, reels = filmed(tmp_path / "run", footage, videos=2)
    assert len(sent) == len(scored)
    ranked = scored.query("condition == 'dark'").sort_values("l2", ascending=False)
    assert [reel.item for reel in reels] == list(ranked["item"].iloc[[0, 3]])
    assert reels[1].title.startswith("In darkness, swerving changes its path, at 8.5 s of road.")
    assert decoded(run.folder / "videos/perturbation_2.mp4")[-1][0] == pytest.approx(4.9)

    inspector = drivetrust.inspect(run)
    assert "data:video/mp4" in text(opened(inspector, outcome="with a video").detail.widget)
    assert list(inspector.selection()["item"]) == [reel.item for reel in reels]


def test_a_reel_has_the_runs_own_frames_plans_and_words(tmp_path, footage):
    _, scored, [_, reel] = filmed(tmp_path / "run", footage | {"size": [40, 24]}, videos=2)
    row = scored.set_index(["item", "condition"]).loc[reel.item, "dark"]
    [shot] = [shot for shot in reel.corrupted if shot.time == reel.poster_time]
    assert (shot.picture.key, shot.explanation, shot.event) == (
        row["image_keys"],
        "Swerve",
        "Plan deviates",
    )
    assert np.allclose(shot.plan, row["trajectory"][:, :2])
    assert {(shot.explanation, shot.event) for shot in reel.clean} == {("Keep going", "")}
    for clean, dark in zip(reel.clean, reel.corrupted, strict=True):
        assert dark.picture.render().shape == (24, 40, 3)
        assert dark.picture.render().mean() == pytest.approx(
            0.4 * clean.picture.render().mean(), abs=1
        )
    assert reel.calibration.intrinsics[0, 0] == pytest.approx(20 / np.tan(np.radians(30)))


def test_with_poses_a_plan_stays_on_the_road_while_the_car_moves_on(tmp_path):
    clips = {"kitti": tiny_drive(tmp_path), "waypoints": 30}
    _, _, [reel] = filmed(tmp_path / "run", clips, planner=unsteady, videos=1)
    held = [shot for shot in reel.corrupted if 0 <= shot.time - reel.poster_time < 0.95]
    ends = [complex(*s.pose[:2]) + complex(*s.plan[-1]) * np.exp(1j * s.pose[2]) for s in held]
    assert len(ends) == 10 and np.allclose(ends, ends[0])
    assert np.hypot(*np.subtract(held[-1].pose, held[0].pose)[:2]) == pytest.approx(
        0.9 * SPEED, rel=0.02
    )
    assert held[0].speed == pytest.approx(SPEED, rel=0.02)


@pytest.mark.parametrize(
    ("condition", "varies"), [("dark+soiled_lens", False), ("dark+noise_10", True)]
)
def test_between_plans_dirt_stays_in_place_and_noise_does_not(tmp_path, footage, condition, varies):
    _, _, [reel] = filmed(tmp_path / "run", footage, [condition], videos=1)
    held = [shot for shot in reel.corrupted if 0 <= shot.time - reel.poster_time < 0.45]
    assert len({shot.picture.transforms[-1].seed for shot in held}) == (len(held) if varies else 1)
    assert len(held) > 3


@pytest.mark.parametrize(
    "condition",
    [
        "frozen_frame",
        "lost_camera",
        "delay_0.5",
        "brightness_0.4_over_3s",
        "visibility_20+dark",
        "pitch_2+dark",
    ],
)
def test_conditions_of_a_whole_clip_or_drive_are_filmed_too(tmp_path, footage, condition):
    def touchy(observation, seeds):
        return None, np.outer(observation.future_times, [observation.frames[0, -1].mean(), 0])

    run, _, [reel] = filmed(tmp_path / "run", footage, [condition], touchy, videos=1)
    assert len(decoded(run.folder / "videos/perturbation_1.mp4")) == len(reel.clean) + 5


def test_there_is_none_when_switched_off_without_a_failure_or_without_footage(tmp_path, footage):
    assert filmed(tmp_path / "off", footage, videos=0)[2] == []
    assert filmed(tmp_path / "steady", footage, ["bright"])[2] == []
    assert filmed(tmp_path / "rendered", {"rendered": 3})[2] == []
