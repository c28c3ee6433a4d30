import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.integrate import solve_ivp

from drivetrust import ClipStudy
from drivetrust._data import waypoint_times
from drivetrust._models._vlm_planner import history_pairs, integrate, read_pairs, write_pairs
from drivetrust._sources import read_nuscenes
from drivetrust.planning import plan_trials

PAIRS = st.tuples(st.integers(-50, 400), st.integers(-200, 200))


@pytest.mark.parametrize(
    "text",
    [
        "[8.5, -0.01], [9, 0.02]",
        "Sure! [[8.5,−0.01],\n [9.0, 2e-2]]",
        "1. (8.5 m/s, -0.01)\n2. (**9**, +0.02 1/m)",
        '[{"speed": 8.5, "curvature": -0.01}, {"speed": 9, "curvature": 0.02}]',
        "8.5, -0.01\n9, .02",
        "The past was [1, 0], [2, 0], [3, 0]. My plan: [8.5, -0.01] and [9, 0.02].",
    ],
)
def test_pairs_are_read_as_models_write_them(text):
    assert read_pairs(text, 2).tolist() == [[8.5, -0.01], [9, 0.02]]


@pytest.mark.parametrize("text", ["", "I cannot drive.", "[8.7, -0.007, -0.005]", "[nan, inf]"])
def test_no_pair_is_guessed(text):
    assert read_pairs(text, 2).shape == (0, 2)


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(PAIRS, min_size=1, max_size=14), st.text(max_size=30))
def test_written_pairs_read_back_and_no_text_breaks_the_reader(whole, noise):
    pairs = np.array(whole) / [10, 1000]
    assert read_pairs(write_pairs(pairs), len(pairs)) == pytest.approx(pairs)
    assert read_pairs(noise + write_pairs(pairs) + noise, len(pairs)).shape[1] == 2


def test_integration_agrees_with_a_numerical_solver():
    pairs, times = np.array([[8, 0.05], [5, -0.1], [0, 0.2], [6, 0]]), waypoint_times(40)

    def motion(time, state):
        speed, curvature = pairs[min(int(time), 3)]
        return speed * np.cos(state[2]), speed * np.sin(state[2]), speed * curvature

    solved = solve_ivp(motion, (0, 4), [0, 0, 0], t_eval=times, rtol=1e-9, atol=1e-9)
    assert integrate(pairs, 1, times) == pytest.approx(solved.y[:2].T, abs=1e-4)


def test_a_real_right_turn_has_negative_curvature(shared_data):
    clips = read_nuscenes(shared_data / "nuscenes-poses-only")
    clip = min(clips, key=lambda clip: clip.truth[9, 1])
    pairs = history_pairs(clip.history)
    assert pairs[-1, 1] < -0.02
    left = integrate(pairs[-1:], 1, clip.future_times[:10])[:, 1]
    assert left == pytest.approx(clip.truth[:10, 1], abs=0.3)


def plans_of(model, tmp_path, variant="standard", **options):
    planner = {"model": model, "step": 2, **options}
    study = ClipStudy("perturbation", out=tmp_path, planners=[planner], clips=[{"rendered": 1}])
    plans = study.plan(plan_trials(study.clips, ["dark"], study.seeding, variant=variant), variant)
    study.show_prompts(plans)
    return plans


def scripted(tmp_path, motion):
    (tmp_path / "driver.py").write_text(
        "def answer(images, prompt):\n"
        "    assert len(images) == 1\n"
        f"    return {motion} if 'curvature' in prompt else ' I will stop. '\n",
        encoding="utf-8",
    )
    return f"vlm:python:{tmp_path / 'driver.py'}:answer"


def test_the_decision_conditions_the_path_and_can_be_taken_away(tmp_path, capsys):
    model = scripted(tmp_path, "'[0, 0], ' * 4 if 'I will stop' in prompt else '[3, 0], ' * 4")
    plan = plans_of(model, tmp_path).iloc[0]
    assert plan.explanation == "I will stop." and not plan.trajectory.any()
    assert "Your decision: I will stop." in capsys.readouterr().out
    plan = plans_of(model, tmp_path, "empty_explanation").iloc[0]
    assert plan.explanation == "" and plan.trajectory[-1] == pytest.approx([19.2, 0])
    assert not plan.copied_history and not plan.malformed


def test_a_copied_history_is_detected(tmp_path):
    model = scripted(tmp_path, "prompt.split('0.5 s: ')[1].splitlines()[0] * 2")
    plans = plans_of(model, tmp_path)
    assert plans["copied_history"].all() and not plans["malformed"].any()


def test_too_few_pairs_are_malformed_and_keep_their_explanation(tmp_path):
    plan = plans_of(scripted(tmp_path, "'[3, 0]'"), tmp_path).iloc[0]
    assert plan.malformed and plan.trajectory is None
    assert (plan.error, plan.explanation) == ("the reply holds 1 of 4 pairs", "I will stop.")
