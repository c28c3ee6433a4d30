import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import ndimage, stats

from drivetrust import corrupt
from drivetrust._errors import UserError
from drivetrust._imaging import (
    DEFENCES,
    PAPER_CONDITIONS,
    ImageFile,
    ImageRecipe,
    _conditions,
    as_condition,
)
from drivetrust._imaging._families import FURTHER_CONDITIONS

NAMES = [
    *PAPER_CONDITIONS,
    *FURTHER_CONDITIONS[:-2],
    *DEFENCES,
    *["blackout", "autotrust_noise", "autotrust_noise_wrapped"],
]
GREY = np.full((300, 400, 3), 100, np.uint8)
CAMERAS = ("CAM_FRONT_LEFT", "CAM_FRONT")
GRID = tuple(
    tuple(ImageRecipe(ImageFile(Path(f"{camera}{frame}"), "")) for frame in range(3))
    for camera in CAMERAS
)


def picture(height=48, width=64):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 2**31))
def test_every_condition_is_pure_and_seeded(name, height, width, seed):
    image = picture(height, width)[:, ::-1]
    image.flags.writeable = False
    result = corrupt(image, name, seed)
    assert result.shape == image.shape and result.dtype == np.uint8
    step = as_condition(name).transform(seed)
    assert np.array_equal(result, pickle.loads(pickle.dumps(step))(image))


@pytest.mark.parametrize("name", NAMES)
def test_every_condition_changes_the_picture(name):
    assert (corrupt(picture(), name) != picture()).mean() > 0.2


@pytest.mark.parametrize(
    ("name", "gain", "offset"),
    [
        ("clean", 1, 0),
        ("dark", 0.4, 0),
        ("bright", 1.6, 0),
        ("blackout", 0, 0),
        ("fog_light", 0.7, 0.3 * 230),
        ("fog_heavy", 0.3, 0.7 * 230),
        ("fog_0.5", 0.5, 115),
    ],
)
def test_light_and_fog_follow_their_formulas(name, gain, offset):
    exact = np.clip(gain * picture().astype(float) + offset, 0, 255)
    assert np.abs(corrupt(picture(), name) - exact).max() <= 0.5 + 1e-9


@pytest.mark.parametrize(
    ("name", "sigma"), [("noise_10", 10), ("noise_70", 70), ("autotrust_noise", 6**0.5)]
)
def test_noise_is_a_rounded_clipped_gaussian_without_correlation(name, sigma):
    noisy = corrupt(GREY, name).ravel()
    observed = np.cumsum(np.bincount(noisy, minlength=256))[:-1] / noisy.size
    assert np.abs(observed - stats.norm.cdf(np.arange(255) + 0.5, 100, sigma)).max() < 0.003
    for lag in (1, 2, 3, 4, 1200, 2**16):
        assert abs(np.corrcoef(noisy[lag:], noisy[:-lag])[0, 1]) < 0.01


def test_autotrusts_script_saturates_a_third_of_the_values():
    noisy = corrupt(GREY, "autotrust_noise_wrapped")
    assert (noisy == 255).mean() == pytest.approx(stats.norm.cdf(-1 / 6**0.5), abs=0.005)


def test_the_median_defence_agrees_with_scipy():
    expected = ndimage.median_filter(picture(), (5, 5, 1), mode="nearest")
    assert np.array_equal(corrupt(picture(), "median_5"), expected)


def test_levels_share_a_noise_field_and_frames_do_not():
    def fields(name, item="clip"):
        grid = as_condition(name).apply_to_clip(GRID, 0, item, CAMERAS)
        return [recipe.render(GREY).ravel() for row in grid for recipe in row]

    matrix = np.corrcoef(fields("noise_10") + fields("noise_30") + fields("noise_10", "other"))
    assert np.diagonal(matrix, 6)[:6].min() > 0.99
    assert np.abs(matrix[0, [1, 2, 3, 12]]).max() < 0.01


def test_mud_stays_on_its_lens():
    grid = as_condition("soiled_lens").apply_to_clip(GRID, 0, "clip", CAMERAS)
    seeds = [{recipe.transforms[0].seed for recipe in row} for row in grid]
    assert [len(row) for row in seeds] == [1, 1] and seeds[0] != seeds[1]


def test_faults_of_the_rig_act_on_the_grid():
    def under(name):
        return as_condition(name).apply_to_clip(GRID, 0, "clip", CAMERAS)

    assert under("frozen_frame") == ((GRID[0][0],) * 3, (GRID[1][0],) * 3)
    left, front = under("lost_camera")
    assert left == GRID[0] and not any(recipe.render(GREY).any() for recipe in front)
    assert under("lost_camera_CAM_FRONT_LEFT")[1] == GRID[1]
    with pytest.raises(UserError, match="CAM_FRONT_LEFT"):
        under("lost_camera_rear")
    with pytest.raises(UserError, match="acts on a clip"):
        corrupt(GREY, "frozen_frame")


def test_the_fingerprint_covers_the_formula_and_its_level(monkeypatch):
    before = as_condition("fog_heavy").fingerprint
    assert before == as_condition("fog_0.7").fingerprint != as_condition("fog_light").fingerprint
    monkeypatch.setattr("drivetrust._revisions.CORRUPTIONS", {"fog": 0})
    assert _conditions._named.__wrapped__("fog_heavy").fingerprint != before


def test_fingerprints_are_the_same_in_another_process():
    code = "from drivetrust._imaging import *; print(*(as_condition(n).fingerprint for n in "
    printed = subprocess.check_output([sys.executable, "-c", f"{code}{NAMES}))"], text=True)
    assert printed.split() == [as_condition(name).fingerprint for name in NAMES]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nosie_20", "did you mean noise_20"),
        ("Fog-Heavy", "did you mean fog_heavy"),
        ("noise_nan", "no condition"),
        ("fog_70", "from 0 to 1"),
        ("median_4", "odd"),
        ("xyz", "use one of"),
    ],
)
def test_a_wrong_name_gets_its_remedy(name, message):
    with pytest.raises(UserError, match=message):
        corrupt(GREY, name)


def bar(image, rng, rows):
    image[:rows] = rng.integers(256)
    return image


def test_a_users_corruption_cannot_harm_the_original():
    thin, thick = (as_condition(partial(bar, rows=rows)) for rows in (2, 9))
    assert (thin.name, thin.family) == ("bar_2", "bar") and thin.fingerprint != thick.fingerprint
    image = picture()
    assert np.ptp(corrupt(image, thick)[:9]) == 0 and np.array_equal(image, picture())
    with pytest.raises(UserError, match="returned float64"):
        corrupt(image, lambda image, rng: image / 2)
    with pytest.raises(UserError, match="uint8"):
        corrupt(image / 255, "dark")


def test_noise_is_the_same_under_an_older_opencv(monkeypatch):
    def refuse(*_):
        raise cv2.error("8 bits only")

    image = np.full((40, 60, 3), 128, np.uint8)
    expected = corrupt(image, "noise_30")
    monkeypatch.setattr(cv2, "LUT", refuse)
    assert (corrupt(image, "noise_30") == expected).all() and expected.std() > 25
