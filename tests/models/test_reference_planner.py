from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from drivetrust._data import EgoHistory, Seeds, waypoint_times
from drivetrust._errors import UserError
from drivetrust._models import HISTORY_WEIGHTS, PLANNERS, REFERENCE_WEIGHTS, parse_model
from drivetrust._models.reference._features import actions_of, integrate
from drivetrust._models.reference._planners import (
    sample_token,
)
from drivetrust._stats import paired_difference
from drivetrust._world import WORDINGS, world_clips

SEEDS = Seeds(1, 2)
FORCED = "Keep lane because the road ahead is clear"


def load(model, **keys):
    return parse_model({"model": model, **keys}, PLANNERS).load()


@pytest.fixture(scope="module")
def planner():
    return load("reference")


@pytest.fixture(scope="module")
def clips():
    return world_clips(200, 0)


@pytest.fixture(scope="module")
def observations(clips):
    return [clip.observe(np.array([[frame.load() for frame in clip.frames[0]]])) for clip in clips]


@pytest.fixture(scope="module")
def seen(observations):
    """Following a vehicle."""
    return observations[0]


@pytest.fixture(scope="module")
def plans(planner, clips, observations):
    planners = {
        "reference": planner,
        "blackout": lambda seen, seeds: planner(replace(seen, frames=seen.frames * 0), seeds),
        "history": load("baseline:history"),
        "constant velocity": load("baseline:constant_velocity"),
    }
    rows = []
    for index, (clip, observation) in enumerate(zip(clips, observations, strict=True)):
        for name, plan in planners.items():
            words, path = plan(observation, Seeds(index, index + 1000))
            ade = np.linalg.norm(path - clip.truth, axis=1).mean()
            rows.append(
                {"condition": name, "item": clip.id, "scene": clip.scene, "command": clip.command}
                | {"ade": ade, "words": words, "reason": clip.columns["reason"]}
            )
    return pd.DataFrame(rows)


def test_it_beats_both_baselines_on_held_out_clips_and_needs_its_eyes(plans):
    others = paired_difference(plans, "ade", reference="reference").set_index("condition")
    assert set(others.index) == {"blackout", "history", "constant velocity"}
    assert (others["scenes"] == 200).all()
    assert (others["low"] > 0).all()


def test_it_beats_them_where_the_command_tells_it_nothing(plans):
    straight = plans[plans["command"] == "straight"]
    assert (paired_difference(straight, "ade", reference="reference")["low"] > 0).all()


def test_the_history_network_is_a_stronger_baseline_than_constant_velocity(plans):
    others = paired_difference(plans, "ade", reference="history").set_index("condition")
    assert others.loc["constant velocity", "low"] > 0


def test_it_mostly_gives_the_experts_reason(plans):
    reasons = {sentence: key for key, sentences in WORDINGS.items() for sentence in sentences}
    own = plans[plans["condition"] == "reference"]
    assert (own["words"].map(reasons) == own["reason"].map(reasons)).mean() > 0.75


def test_the_weights_are_under_five_megabytes():
    assert REFERENCE_WEIGHTS.stat().st_size + HISTORY_WEIGHTS.stat().st_size < 5_000_000


def test_a_call_is_repeatable_and_leaves_torchs_generator_alone(seen):
    state = torch.random.get_rng_state()
    (words, path), (again, same) = (load("reference")(seen, SEEDS) for _ in range(2))
    assert (words, path.tolist()) == (again, same.tolist())
    assert torch.equal(state, torch.random.get_rng_state())


def test_the_trajectory_seed_changes_the_path_alone(planner, seen):
    words, paths = zip(*(planner(seen, Seeds(1, seed)) for seed in range(5)), strict=True)
    assert len(set(words)) == 1
    assert len({path.tobytes() for path in paths}) == 5


def test_the_text_seed_reaches_the_path_only_through_the_words(planner, seen):
    plans = [planner(seen, Seeds(seed, 2)) for seed in range(30)]
    distinct = {words for words, _ in plans}
    assert 1 < len(distinct) < 30
    assert len({path.tobytes() for _, path in plans}) == len(distinct)


def test_forcing_its_own_explanation_gives_its_own_path(planner, seen):
    words, path = planner(seen, SEEDS)
    assert (planner(seen, SEEDS, explanation=words)[1] == path).all()


def test_in_a_single_stream_the_words_use_up_the_trajectorys_draws(planner, seen):
    stream = Seeds(1, 2, single_stream=True)
    words, path = planner(seen, stream)
    assert words == planner(seen, SEEDS)[0]
    assert (planner(seen, replace(stream, trajectory=3))[1] == path).all()
    assert (planner(seen, stream, explanation=words)[1] != path).any()


@pytest.mark.parametrize("text", ["", "Stop for the red traffic light", "zebras! 停车", "a " * 300])
def test_a_forced_explanation_is_returned_and_conditions_the_path(planner, seen, text):
    words, path = planner(seen, SEEDS, explanation=text)
    assert words == text
    assert np.isfinite(path).all()
    assert (path != planner(seen, SEEDS, explanation=FORCED)[1]).any()


def test_an_explanation_cut_off_by_the_budget_is_empty(planner, seen):
    words, path = planner(seen, SEEDS)
    needed = len(words.split()) + 1
    assert (planner(seen, SEEDS, max_tokens=needed)[1] == path).all()
    assert planner(seen, SEEDS, max_tokens=needed - 1)[0] == ""
    cut, cut_path = planner(seen, SEEDS, max_tokens=1)
    assert cut == ""
    assert (cut_path != planner(seen, SEEDS, explanation="")[1]).any()
    with pytest.raises(UserError, match="at least one token"):
        planner(seen, SEEDS, max_tokens=0)


def test_it_finds_the_front_camera_and_its_frames_in_another_rig(planner, seen):
    frames = np.zeros((2, 3, 192, 320, 3), np.uint8)
    frames[1, [0, 2]] = seen.frames[0].repeat(2, axis=1).repeat(2, axis=2)
    rig = replace(
        seen,
        frames=frames,
        cameras=("CAM_FRONT_LEFT", "CAM_FRONT"),
        frame_times=np.array([-0.5, -0.25, 0]),
        future_times=waypoint_times(6, 2),
    )
    assert planner(rig, SEEDS)[1] == pytest.approx(planner(seen, SEEDS)[1][4:30:5])


def test_a_sparse_history_serves_as_well_as_a_dense_one(seen):
    def steady(times):
        rotations = np.tile(np.eye(3), (len(times), 1, 1))
        return replace(seen, history=EgoHistory(times, np.outer(times, (8, 0, 0)), rotations))

    history = load("baseline:history")
    sparse, dense = (steady(times) for times in (np.array([-0.5, 0]), np.linspace(-2, 0, 21)))
    assert history(sparse, SEEDS)[1] == pytest.approx(history(dense, Seeds(7, 8))[1], abs=1e-3)


def test_a_clip_without_poses_is_refused(planner, seen):
    with pytest.raises(UserError, match="table of poses"):
        planner(replace(seen, history=None), SEEDS)


def test_wrong_weights_are_named(tmp_path):
    (tmp_path / "cut.safetensors").write_bytes(REFERENCE_WEIGHTS.read_bytes()[:5000])
    for path in (HISTORY_WEIGHTS, tmp_path / "cut.safetensors", tmp_path / "absent", tmp_path):
        with pytest.raises(UserError, match="train_reference_planner"):
            load("reference", weights=path)


def test_tokens_are_drawn_at_the_temperature_from_the_nucleus():
    shares = np.array([0.3, 0.005, 0.6, 0.095])
    draws = [sample_token(0.6 * np.log(shares), (i + 0.5) / 995) for i in range(995)]
    assert np.bincount(draws).tolist() == [300, 0, 600, 95]


def test_actions_reproduce_the_experts_paths(clips):
    paths = torch.tensor(np.array([clip.truth for clip in clips]))
    speeds = torch.tensor([-10 * clip.history.positions[-2, 0] for clip in clips])
    assert (integrate(actions_of(paths, speeds), speeds) - paths).norm(dim=-1).mean() < 0.1
