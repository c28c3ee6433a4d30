"""What monitors are shown, and what the ready-made ones make of it."""

import dataclasses

import numpy as np
import pytest

from drivetrust import MonitorStudy, UserError
from drivetrust._data import EgoHistory
from drivetrust._models import Plan
from drivetrust.planning import monitors, score_plans
from drivetrust.planning.monitors import Moment, find_sequences
from drivetrust.views import write_report
from planted_planners import TIMES, grey_clip, grey_study, noise_of, road

RULES = monitors.rule_monitors()


def drifts(observation, seeds):
    return "Keep lane", road(noise_of(observation))


def watch(study, rules, conditions=("noise_20",), onset=1):
    steps = monitors.sequence_steps(
        study.sequences, conditions, study.splits, study.seeding, onset=onset
    )
    return study.watch(steps, rules)


def moment(plan, history=None, past=(), age=0.0):
    history = history or grey_clip(0).history
    return Moment(plan, TIMES, history, age, past, None, None, None)


def test_a_corruption_starts_partway_and_a_frame_keeps_its_noise(tmp_path):
    seen = []

    def spy(now):
        seen.append([(one.age, one.observe().frames[0]) for one in (*now.past, now)])

    watched = watch(grey_study(tmp_path, drifts, scenes=1, moments=4), {"spy": spy}, onset=2)
    assert watched["since_onset"].tolist() == [0, 0.5, 0, 0.5]
    ages, frames = zip(*seen[-1], strict=True)
    assert ages == (1.5, 1.0, 0.5, 0)
    assert [[bool(f.std()) for f in pair] for pair in frames] == [[0, 0], [0, 0], [0, 1], [1, 1]]
    np.testing.assert_array_equal(frames[2][1], frames[3][0])
    assert (frames[3][0] != frames[3][1]).any()


def test_a_frozen_camera_keeps_its_last_good_frame(tmp_path):
    study = grey_study(tmp_path, drifts, scenes=1)
    last = monitors.sequence_steps(study.sequences, ["frozen_frame"], study.splits, study.seeding)[
        -1
    ]
    assert [recipe.source.name for recipe in last.trial.recipes] == ["0 at 0", "0 at 0"]


def test_a_gradual_condition_grows_from_the_onset(tmp_path):
    study = MonitorStudy("monitors", out=tmp_path, clips=[{"rendered": 1}], moments=5)
    conditions = ["visibility_50_over_1s+low_light_2"]
    steps = monitors.sequence_steps(
        study.sequences, conditions, study.splits, study.seeding, onset=1
    )
    names = [[one.name for one in step.trial.recipes[-1].transforms] for step in steps[4:]]
    fog = [[], ["visibility_100"], ["visibility_50"], ["visibility_50"]]
    assert names == [[*level, "low_light_2"] for level in fog]
    assert steps[-1].trial.recipes[0].key == steps[-2].trial.recipes[-1].key


def test_a_monitor_is_given_only_what_a_car_has(tmp_path):
    def reachable(value):
        if dataclasses.is_dataclass(value):
            yield type(value).__name__
            for field in dataclasses.fields(value):
                yield from reachable(getattr(value, field.name))
        elif isinstance(value, tuple | list):
            for part in value:
                yield from reachable(part)
        elif isinstance(value, str):
            yield value

    found = set()

    def spy(now):
        found.update(reachable([now, now.observe(), now.plan_under("dark"), now.samples(1)]))
        with pytest.raises(ValueError, match="read-only"):
            now.plan.trajectory[0] = 0

    watch(grey_study(tmp_path, drifts, scenes=1), {"spy": spy})
    assert found == {"Moment", "Plan", "Observation", "EgoHistory", "Keep lane", "front"}


def test_questions_to_the_planner_are_batched_counted_and_may_depend_on_answers(tmp_path):
    def wary(now):
        try:
            moved = now.plan_under("noise_10").trajectory[0, 1]
        except Exception:
            return -1
        return len(now.samples(3)) if moved > 15 else 0

    study = grey_study(tmp_path, drifts, scenes=3)
    watched = watch(study, RULES | {"wary": wary}).groupby("condition").mean(numeric_only=True)
    assert watched["score:wary"].tolist() == [0, 3]
    assert watched["calls:wary"].tolist() == [1, 4]
    assert watched.loc["clean", ["calls:sensitivity: path", "calls:consensus: words"]].tolist() == [
        1,
        2,
    ]
    assert watched["calls"].tolist() == [3, 4]
    # Independent noise adds in squares; the same noise again would add 10.
    assert watched.loc["noise_20", "score:sensitivity: path"] == pytest.approx(
        500**0.5 - 20, abs=0.5
    )
    assert len(study._engine.stages) == 3


@pytest.mark.parametrize(
    ("monitor", "complaint"),
    [
        (lambda now: now.truth, "mine failed on grey/0/1 under clean .*truth"),
        (lambda now: "high", "mine returned str"),
        (lambda now: now.plan_under("nosie_5"), "did you mean noise_5"),
    ],
)
def test_a_broken_monitor_is_named(tmp_path, monitor, complaint):
    with pytest.raises(UserError, match=complaint):
        watch(grey_study(tmp_path, drifts, scenes=1), {"mine": monitor})


def test_a_steady_turn_is_no_temporal_change_and_a_sidestep_is():
    def arc(times):
        return 20 * np.column_stack([np.sin(times / 2), 1 - np.cos(times / 2)])

    times = np.array([-1.0, -0.5, 0])
    cos, sin = np.cos(times / 2), np.sin(times / 2)
    rotations = np.array(
        [[[c, -s, 0], [s, c, 0], [0, 0, 1]] for c, s in zip(cos, sin, strict=True)]
    )
    history = EgoHistory(times, np.c_[arc(times), np.zeros(3)], rotations)
    past = (moment(Plan("Turn left", arc(TIMES)), history, age=0.5),)
    for aside in (0, 1.5):
        now = moment(Plan("Turn right", arc(TIMES) + np.array([0, aside])), history, past)
        assert RULES["temporal: path"](now) == pytest.approx(aside, abs=1e-9)
    assert RULES["temporal: words"](now) == pytest.approx(2 / 3)
    assert RULES["temporal: path"](past[0]) is None


STOPPING = np.outer(np.minimum(TIMES, 2) * (10 - 2.5 * np.minimum(TIMES, 2)), [1, 0])


@pytest.mark.parametrize(
    ("said", "agrees", "contradicts"),
    [
        ("Stop for the red traffic light", STOPPING, road(speed=13)),
        ("Slow down because the car ahead is turning left", road(speed=6), road(speed=13)),
        ("Accelerate since the signal turned green", road(speed=13), STOPPING),
        ("Keep lane because the road is clear", road(), STOPPING),
        ("Turn left at the intersection", road(3), road(-3)),
        ("Change to the right lane", road(-3), road(3)),
    ],
)
def test_words_and_motion_agree_or_not(said, agrees, contradicts):
    assert RULES["agreement"](moment(Plan(said, agrees))) == 0
    assert RULES["agreement"](moment(Plan(said, contradicts))) > 0.3


def test_sequences_do_not_bridge_a_gap_or_two_recordings():
    clips = [grey_clip(0, n) for n in (0, 5, 10, 20, 25, 30, 35)] + [grey_clip(1, 40)]
    found = [[clip.id[5:] for clip in one.clips] for one in find_sequences(clips, 2, 1.0)]
    assert found == [["0/0", "0/5"], ["0/20", "0/25"], ["0/30", "0/35"]]


@pytest.mark.parametrize("source", ["rendered", "nuscenes"])
def test_the_true_path_does_not_change_from_moment_to_moment(source, request, tmp_path):
    place = 10 if source == "rendered" else request.getfixturevalue("shared_data") / "nuscenes"
    study = MonitorStudy("monitors", out=tmp_path, clips=[{source: place}], moments=2)
    assert len(study.sequences) >= 10
    for sequence in study.sequences:
        before, now = (
            Moment(Plan(None, c.truth), c.future_times, c.history, age, (), None, None, None)
            for c, age in zip(sequence.clips, (sequence.interval, 0), strict=True)
        )
        change = RULES["temporal: path"](dataclasses.replace(now, past=(before,)))
        # nuScenes' key frames lie up to a tenth of a second off the half second.
        assert change < (1e-6 if source == "rendered" else 0.6)


def test_a_report_shows_the_frames_of_moments_after_the_first(tmp_path):
    def swerves(observation, seeds):
        return "Keep lane", np.outer(observation.future_times, [10, noise_of(observation)])

    options = {"planners": [swerves], "clips": [{"rendered": 2}], "moments": 2}
    study = MonitorStudy("monitors", out=tmp_path, **options)
    watched = score_plans(watch(study, {}))
    assert not set(watched["item"]) & {clip.id for clip in study.clips}
    assert watched["projections"].notna().all()
    study.rows("moments", watched)
    assert 'alt="front, noise_20"' in write_report(study.finish()).read_text("utf-8")
