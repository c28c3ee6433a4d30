import numpy as np
import pytest

from drivetrust._data import Seeds
from drivetrust._errors import UserError
from drivetrust._study import Invocation
from drivetrust.training import (
    TrainingStudy,
    render_examples,
    train_history_planner,
    train_reference_planner,
    training_clips,
)

NOTEBOOK = "train_reference_planner"


@pytest.fixture(scope="module")
def clips():
    return training_clips(64, seed=0)


@pytest.fixture(scope="module")
def examples(clips):
    return render_examples(clips)


@pytest.fixture(scope="module")
def trained(examples):
    return train_reference_planner(examples, epochs=6, seed=0), train_history_planner(
        examples, epochs=20, seed=0
    )


def test_every_loss_falls(trained):
    for _, losses in trained:
        assert (losses.iloc[-1] < losses.iloc[0]).all()


def test_the_seed_decides_the_weights(examples):
    first, again, other = (
        train_history_planner(examples, epochs=3, seed=seed)[1] for seed in (0, 0, 1)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_saved_weights_plan_as_the_trained_networks_did(trained, clips, tmp_path):
    planners = [planner for planner, _ in trained]
    specs = TrainingStudy(NOTEBOOK, out=tmp_path).keep_weights(*planners)
    assert {file.suffix for file in (tmp_path / "weights").iterdir()} == {".safetensors"}
    seen = clips[0].observe(np.array([[frame.load() for frame in clips[0].frames[0]]]))
    for planner, spec in zip(planners, specs, strict=False):
        (words, path), (loaded_words, loaded) = (
            f(seen, Seeds(0, 1)) for f in (planner, spec.load())
        )
        assert words == loaded_words
        assert loaded == pytest.approx(path, abs=1e-3)


def test_held_out_clips_share_no_scenery_with_training(clips, tmp_path):
    held_out = TrainingStudy(NOTEBOOK, out=tmp_path, held_out=64).clips
    trained_on, tried_on = ({c.frames[0][-1].episode.scenery for c in s} for s in (clips, held_out))
    assert len(tried_on) == 64
    assert not trained_on & tried_on


def test_a_dry_run_trains_next_to_nothing_and_keeps_out_of_the_run(trained, tmp_path, monkeypatch):
    [variable] = Invocation(scratch=str(tmp_path / "scratch")).environment().items()
    monkeypatch.setenv(*variable)
    study = TrainingStudy(NOTEBOOK, out=tmp_path / "run")
    study.keep_weights(*(planner for planner, _ in trained))
    assert (study.params.episodes, study.params.epochs) == (64, 1)
    assert not (tmp_path / "run").exists()


def test_too_few_episodes_are_refused_before_any_is_drawn(tmp_path):
    with pytest.raises(UserError, match="episodes"):
        TrainingStudy(NOTEBOOK, out=tmp_path, episodes=10)
