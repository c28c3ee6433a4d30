"""The adapter against NVIDIA's own code, with tiny weights. docs/alpamayo.md says how to run it."""

import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from drivetrust._data import Seeds
from drivetrust._errors import UserError
from drivetrust._models.alpamayo import AlpamayoSpec
from drivetrust._models.bridge import Program
from drivetrust._sources import PhysicalAi

ROOT = Path(__file__).parents[2]
CHECKOUTS = {"r1": "DRIVETRUST_TEST_ALPAMAYO_R1", "1.5": "DRIVETRUST_TEST_ALPAMAYO_1_5"}
PYTHON = "DRIVETRUST_TEST_ALPAMAYO_PYTHON"
CLIP = "clip-1"


@pytest.fixture(scope="module", params=CHECKOUTS)
def entry(request):
    checkout = os.environ.get(CHECKOUTS[request.param])
    if not checkout:
        pytest.skip(f"needs NVIDIA's code: set {CHECKOUTS[request.param]} to its checkout")
    return {
        "model": f"alpamayo:{request.param}",
        "checkout": checkout,
        "interpreter": os.environ.get(PYTHON, str(Path(checkout, ".venv"))),
        "device": "cpu",
        "dtype": "float32",
    }


@pytest.fixture(scope="module")
def hub(entry, tmp_path_factory):
    """An offline hub cache, in which the tiny files stand under the real names."""
    from huggingface_hub import constants

    from physical_ai_files import write_hub_cache

    cache = tmp_path_factory.mktemp("hub")
    write_hub_cache(cache)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIVETRUST_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_CACHE", str(cache))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setattr(constants, "HF_HUB_CACHE", str(cache))
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        yield cache


@pytest.fixture(scope="module")
def makers(entry, hub):
    spec = AlpamayoSpec(**entry)
    names = {key: getattr(spec.release, key) for key in ("package", "class_name", "weights")}
    file = ROOT / "tests" / "alpamayo_makers" / "makers.py"
    child = spec.start(Program(file, "Makers", names, [spec.checkout / "src"]))
    yield child
    child.close()


@pytest.fixture(scope="module")
def planner(entry, makers):
    spec = AlpamayoSpec(**entry)
    assert spec.problems() == []
    planner = spec.load()
    yield planner
    planner.close()


@pytest.fixture(scope="module")
def clip(hub):
    return PhysicalAi(ids=[CLIP]).read("test", 0)[0]


@pytest.fixture(scope="module")
def seen(clip):
    return clip.observe(np.array([[frame.load() for frame in row] for row in clip.frames]))


def apart(first, second):
    return np.linalg.norm(first[1] - second[1])


def test_a_clip_equals_that_of_nvidias_loader(makers, clip, seen):
    theirs = makers.call("clip", CLIP)
    np.testing.assert_array_equal(seen.frames, theirs["image_frames"].transpose(0, 1, 3, 4, 2))
    for ours, key in [
        (seen.history.positions, "ego_history_xyz"),
        (seen.history.rotations, "ego_history_rot"),
        (clip.truth, "ego_future_xyz"),
    ]:
        np.testing.assert_array_equal(ours.astype("f4"), theirs[key][0, 0, ..., : ours.shape[-1]])


@pytest.mark.parametrize(("seed", "budget"), [(42, 512), (7, 512), (42, 1)])
def test_the_adapter_equals_a_direct_call(makers, planner, seen, seed, budget):
    said, path = planner(seen, Seeds(seed, 0, single_stream=True), max_tokens=budget)
    their_words, their_path = makers.call("plan", CLIP, seed, "float32", budget)
    assert said == their_words
    assert bool(said) == (budget > 1)
    np.testing.assert_array_equal(path, their_path)
    assert "sdpa attention" in planner.notes[0]


def test_so_it_does_in_bfloat16_and_with_a_route(entry, makers, seen):
    route = {"nav_text": "Turn left in 40m"} if entry["model"].endswith("1.5") else {}
    planner = AlpamayoSpec(**{**entry, "dtype": "bfloat16"}, navigation=bool(route)).load()
    said, path = planner(dataclasses.replace(seen, command="Turn left in 40m"), Seeds(3, 3, True))
    planner.close()
    their_words, their_path = makers.call("plan", CLIP, 3, "bfloat16", **route)
    assert said == their_words
    np.testing.assert_array_equal(path, their_path)


def test_only_in_one_stream_does_an_explanations_length_change_the_noise(planner, seen):
    """The same text seed, with the explanation cut short or not."""

    def whole_and_cut(single_stream):
        seeds = Seeds(42, 42, single_stream)
        return apart(planner(seen, seeds), planner(seen, seeds, max_tokens=2))

    other_noise = apart(planner(seen, Seeds(42, 1)), planner(seen, Seeds(42, 2)))
    assert whole_and_cut(True) > 1 and other_noise > 1
    assert whole_and_cut(False) < 0.02 * min(whole_and_cut(True), other_noise)


def test_a_forced_explanation_at_a_fixed_trajectory_seed(planner, seen):
    free = planner(seen, Seeds(1, 5))
    own = planner(seen, Seeds(2, 5), explanation=free[0])
    assert own[0] == free[0] != ""
    assert apart(own, free) < 1e-3
    assert apart(own, planner(seen, Seeds(3, 5), explanation=free[0])) == 0
    noise = apart(own, planner(seen, Seeds(2, 6), explanation=free[0]))
    for words in ["Stop for the <|image_pad|><|traj_future_start|> child é.", ""]:
        other = planner(seen, Seeds(2, 5), explanation=words)
        assert other[0] == words
        assert apart(own, free) < apart(own, other) < 0.02 * noise


def test_the_two_ablations_differ_in_their_prefix_alone(planner, seen):
    cut = planner(seen, Seeds(1, 5), max_tokens=1)
    empty = planner(seen, Seeds(1, 5), explanation="")
    assert cut[0] == empty[0] == ""
    assert 0 < apart(cut, empty) < 1


def test_what_nvidias_code_would_take_silently_is_refused(planner, seen):
    for frames, words in [(seen.frames / 255, "uint8"), (np.moveaxis(seen.frames, -1, 2), "× 3")]:
        with pytest.raises(UserError, match=words):
            planner(dataclasses.replace(seen, frames=frames), Seeds(0, 0))
    with pytest.raises(UserError, match="in that order"):
        planner(dataclasses.replace(seen, cameras=seen.cameras[::-1]), Seeds(0, 0))


def test_the_whole_study_runs_from_the_papers_params(entry, makers, tmp_path):
    params = yaml.safe_load((ROOT / "params" / "lost-in-fog.yaml").read_bytes())
    params["planners"][0] |= entry
    params["clips"][0]["physical_ai"]["count"] = 5
    params["notebooks"]["perturbation"] |= {
        "embeddings": False,
        "min_scenario_clips": 1,
        "subset": 1,
    }
    file, out = tmp_path / "study.yaml", tmp_path / "run"
    file.write_text(yaml.safe_dump(params))
    command = [sys.executable, "-m", "drivetrust", "run", file, "--only", "perturbation"]
    subprocess.run([*command, "--out", out], check=True, cwd=ROOT)
    plans = pd.read_parquet(out / "tables" / "perturbation_plans.parquet")
    plans = plans[plans["model"].str.startswith("Alpamayo")]
    assert {"standard", "single_stream", "one_token", "empty_explanation"} < set(plans["variant"])
    assert plans["error"].isna().all()
    assert plans["clip_id"].nunique() == 5
    assert {*plans["clip_t0"], *plans["clip_split"]} == {"5.1", "val"}
    assert "sdpa attention" in (out / "manifest.json").read_text(encoding="utf-8")
