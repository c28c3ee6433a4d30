"""What `alpamayo:` checks before NVIDIA's code is reached."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

from drivetrust._cli import main
from drivetrust._data import EgoHistory, Observation
from drivetrust._models import PLANNERS, parse_model
from drivetrust._models.alpamayo._spec import frames_problem
from drivetrust._sources import CAMERAS, FORWARD_CAMERAS, SHAPE
from drivetrust._world import world_clips
from drivetrust.planning import Seeding, plan_trials, reason_to_skip


def history(count):
    return EgoHistory(np.arange(1 - count, 1) / 10, np.zeros((count, 3)), np.zeros((count, 3, 3)))


FIT = Observation(
    np.zeros((4, 4, 8, 8, 3), np.uint8),
    FORWARD_CAMERAS,
    SHAPE.frame_times,
    SHAPE.future_times,
    history(16),
)


def alpamayo(release="r1", **keys):
    return parse_model({"model": f"alpamayo:{release}", **keys}, PLANNERS)


@pytest.fixture(autouse=True)
def _empty_offline_hub(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


@pytest.mark.parametrize(
    ("release", "change", "words"),
    [
        ("r1", {}, None),
        ("r1", {"future_times": SHAPE.future_times[:30]}, None),
        ("r1", {"cameras": FORWARD_CAMERAS[:3]}, "needs the cameras"),
        ("r1", {"cameras": FORWARD_CAMERAS[::-1]}, "in that order"),
        ("1.5", {"cameras": CAMERAS[1:2]}, None),
        ("1.5", {"cameras": CAMERAS[::-1]}, "in that order"),
        ("1.5", {"cameras": (CAMERAS[1],) * 2}, "in that order"),
        ("1.5", {"cameras": ("front",)}, "which stands for which"),
        ("r1", {"frame_times": SHAPE.frame_times * 5}, "0.1 s apart"),
        ("r1", {"history": history(20)}, "16 past poses"),
        ("r1", {"history": history(8)}, "16 past poses"),
        ("r1", {"history": None}, "16 past poses"),
        ("r1", {"future_times": np.arange(1, 81) / 10}, "64 or fewer"),
    ],
)
def test_clips_that_it_was_not_trained_on_are_refused(release, change, words):
    reason = alpamayo(release).reason_to_skip(replace(FIT, **change))
    assert words in reason if words else reason is None


def test_other_cameras_can_stand_in():
    spec = alpamayo("1.5", cameras={"front": "camera_front_wide_120fov"})
    assert spec.reason_to_skip(replace(FIT, cameras=("front",))) is None


def test_an_unfit_clip_is_skipped_before_anything_loads():
    (trial,) = plan_trials(world_clips(1, 0), [], Seeding())
    assert "needs the cameras" in reason_to_skip(alpamayo(), trial)


def test_frames_are_bytes_with_colour_last():
    assert frames_problem(FIT) is None
    assert "uint8" in frames_problem(replace(FIT, frames=FIT.frames / 255))
    assert "4 × 4 × height" in frames_problem(replace(FIT, frames=FIT.frames[:3]))


@pytest.mark.parametrize(
    ("release", "keys", "words"),
    [
        ("nvidia/Alpamayo-R1-10B", {}, "goes under `weights`"),
        ("r1", {"navigation": True}, "takes no route"),
        ("r1", {"attention": "flash_attention_2"}, "sdpa only"),
    ],
)
def test_mistaken_keys(release, keys, words):
    with pytest.raises(ValueError, match=words):
        alpamayo(release, **keys)


def test_the_papers_params_list_all_that_is_missing(tmp_path, monkeypatch, capsys):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    params = Path(__file__).parents[2] / "params" / "lost-in-fog.yaml"
    command = ["drivetrust", "run", str(params), "--dry-run", "--out", str(tmp_path / "run")]
    monkeypatch.setattr("sys.argv", command)
    with pytest.raises(SystemExit, match="1"):
        main()
    said = capsys.readouterr().err
    for words in ("uv sync", "nvidia/Alpamayo-R1-10B", "Qwen3-VL-2B", "PhysicalAI-AV", "licence"):
        assert words in said


@pytest.fixture
def local(tmp_path):
    (tmp_path / "src" / "alpamayo_r1").mkdir(parents=True)
    (tmp_path / "src" / "alpamayo_r1" / "__init__.py").write_text("")
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "alpamayo_r1"}))
    return {"checkout": tmp_path, "weights": str(tmp_path)}


def test_our_own_environment_and_another_releases_weights_will_not_do(local):
    problems = " ".join(alpamayo("1.5", **local).problems())
    for words in ("needs transformers 4.57.1", "has no src/alpamayo1_5", "is not Alpamayo 1.5"):
        assert words in problems


def test_identity_covers_what_determines_a_plan(local):
    first = alpamayo(**local).identity()
    assert first["attention"] == "sdpa"
    assert alpamayo(**local, name="other", timeout=5, device="cuda:1").identity() == first
    for keys in ({"top_p": 0.9}, {"max_tokens": 256}, {"dtype": "float32"}, {"device": "cpu"}):
        assert alpamayo(**local, **keys).identity() != first
    (local["checkout"] / "src" / "alpamayo_r1" / "helper.py").write_text("MIN_PIXELS = 1")
    assert alpamayo(**local).identity() != first
