"""Conditions in metres, stops, degrees and seconds, against independent computations."""

import pickle
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.spatial.transform import Rotation

from drivetrust import UserError, corrupt
from drivetrust._hashing import digest
from drivetrust._imaging import (
    Geometry,
    ImageRecipe,
    as_condition,
    combined,
    geometry_of,
    gradual,
)
from drivetrust._user_code import imported_condition
from drivetrust._world import world_clips

NAMES = [
    *("visibility_80", "low_light_3", "glare_0.5", "pitch_2", "yaw_-2", "roll_2"),
    *("moving_rain_0.5", "moving_snow_0.5", "yaw_3+visibility_30+low_light_5"),
]
LENS = np.array([[200.0, 0, 90], [0, 190, 40], [0, 0, 1]])
AHEAD = np.array([[0.0, -1, 0, 0], [0, 0, -1, 1.3], [1, 0, 0, 0], [0, 0, 0, 1]])


@dataclass(frozen=True, eq=False)
class Array:
    array: np.ndarray
    geometry: Geometry | None = None
    name = method = "array"

    @property
    def checksum(self):
        return digest(self.array.tobytes().hex())

    def load(self):
        return self.array


def picture(height=96, width=160, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def grey(value):
    return np.full((96, 160, 3), value, np.uint8)


def linear(image):
    values = image / 255
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def srgb(light):
    return 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def under(condition, source, item="clip", frame=0):
    return as_condition(condition).apply(ImageRecipe(source), 0, item, "front", frame)


def frame_at(time):
    """Each moment has its own pixels and its own depth."""
    depth = Array(np.full((96, 160), 10 + 10 * time, np.float32))
    geometry = Geometry(LENS, AHEAD, depth, "drive", time, lambda back: frame_at(time - back))
    return Array(picture(seed=round(100 * time)), geometry)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 2**31))
def test_every_condition_is_pure_and_seeded(name, height, width, seed):
    image = picture(height, width)[:, ::-1]
    depth = np.random.default_rng(seed).choice([0, 5, 80, np.inf], (height, width))
    image.flags.writeable = depth.flags.writeable = False
    result = corrupt(image, name, seed, depth)
    assert result.shape == image.shape and result.dtype == np.uint8
    source = Array(image.copy(), Geometry(depth=Array(depth.astype(np.float32))))
    recipe = as_condition(name).with_seed(ImageRecipe(source), seed)
    assert np.array_equal(result, pickle.loads(pickle.dumps(recipe)).render())


@pytest.mark.parametrize("family", ["low_light", "glare", "pitch", "moving_rain", "moving_snow"])
def test_a_level_of_nothing_is_clean_and_more_is_worse(family):
    image = cv2.resize(picture(6, 10), (160, 96))
    levels = (0, 0.001, 0.1, 0.3, 1)
    change = [np.abs(corrupt(image, f"{family}_{x}") - image.astype(int)).mean() for x in levels]
    assert change[0] == 0 and change[1] < 1 and (np.diff(change[1:]) > 0).all()


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.floats(0.1, 1e6))
def test_any_level_of_three_digits_parses(metres):
    written = f"{metres:.3g}"
    fog, turn = as_condition(f"visibility_{written}+pitch_{-1 / (1 + metres):.3g}").parts
    assert (fog.family, fog.severity) == ("visibility", float(written)) and turn.severity < 0


def test_five_percent_of_the_contrast_is_left_at_the_visibility():
    image = grey(0)
    image[:48] = 255
    foggy = linear(corrupt(image, "visibility_80", depth=np.full((96, 160), 80)))
    assert foggy[0, 0, 0] - foggy[-1, 0, 0] == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("metres", [25, 80, 300])
def test_fog_in_the_rendered_world_follows_koschmieders_law(metres):
    source = world_clips(1, 0)[0].frames[0][-1]
    depth, foggy = geometry_of(source).depth.load(), under(f"visibility_{metres}", source).render()
    [airlight] = np.unique(linear(foggy[np.isinf(depth)]))
    left = 0.05 ** (depth[..., None].astype(float) / metres)
    expected = srgb(airlight + left * (linear(source.load()) - airlight))
    assert np.abs(foggy - expected).max() <= 1 and np.ptp(left) > 0.5


def test_lamps_do_not_turn_a_foggy_night_into_day():
    night = grey(20)
    night[:4] = 255
    assert (corrupt(night, "visibility_50", depth=np.full((96, 160), np.inf)) == 20).all()


@pytest.mark.parametrize("stops", [2, 6])
def test_low_light_has_the_noise_of_counted_photons(stops):
    rng, share, clean = np.random.default_rng(0), 2.0**-stops, 4000 * linear(np.array(140))
    # A noisy clean exposure, dimmed and with our noise added, must equal a dim exposure.
    dim = rng.poisson(share * clean, 10**5) + rng.normal(0, 3, 10**5)
    brought = share * (rng.poisson(clean, 10**5) + rng.normal(0, 3, 10**5))
    ours = 4000 * linear(corrupt(grey(140), f"low_light_{stops}")) / 2 ** (stops / 2)
    assert ours.mean() == pytest.approx(dim.mean(), rel=0.01)
    assert ours.var() + brought.var() == pytest.approx(dim.var(), rel=0.05)


def test_the_sun_is_low_and_ahead_and_stays_for_the_scene():
    def lit(pose, item):
        return under("glare_0.02", Array(grey(0), Geometry(LENS, pose, scene="a")), item).render()

    ahead, behind = lit(AHEAD, "one"), lit(AHEAD @ np.diag([-1, -1, 1, 1]), "one")
    row, _ = np.unravel_index(ahead[..., 2].argmax(), (96, 160))
    assert 40 - 190 * np.tan(np.radians(10)) < row < 40 and behind.max() < 5 < ahead.max()
    assert np.array_equal(ahead, lit(AHEAD, "other"))


@pytest.mark.parametrize(("name", "axis"), [("roll", "x"), ("pitch", "y"), ("yaw", "z")])
@pytest.mark.parametrize("degrees", [3, -3])
def test_a_turned_camera_sees_a_point_where_its_projection_is(name, axis, degrees):
    image = grey(0)
    image[60, 40] = 255
    ray = AHEAD[:3, :3].T @ np.linalg.inv(LENS) @ (40, 60, 1)
    mount = Rotation.from_euler(axis, degrees, degrees=True)
    seen = LENS @ AHEAD[:3, :3] @ mount.inv().apply(ray)
    turned = under(f"{name}_{degrees}", Array(image, Geometry(LENS, AHEAD))).render()[..., 0]
    middle = [np.average(places, weights=turned) for places in np.indices(turned.shape)[::-1]]
    assert middle == pytest.approx(seen[:2] / seen[2], abs=0.15)


def test_the_depth_turns_with_the_camera():
    depth = np.zeros((96, 160))
    depth[:48] = np.inf
    image = np.where(depth[..., None], grey(200), grey(50))
    after = corrupt(image, "pitch_5+visibility_10", depth=depth)
    assert (after[:34] == 200).all() and (after[38:] == 50).all()


def test_a_delay_shows_the_earlier_frame_with_its_own_depth_and_time():
    expected = under("visibility_60+moving_snow", frame_at(1.0)).render()
    for name in ("delay_0.5+visibility_60+moving_snow", "visibility_60+moving_snow+delay_0.5"):
        assert np.array_equal(under(name, frame_at(1.5)).render(), expected)
    with pytest.raises(UserError, match="would discard"):
        as_condition("delay_0.5").apply(under("dark", frame_at(1)), 0, "clip")


@pytest.mark.parametrize(("name", "seconds"), [("moving_snow_0.1", 0.1), ("moving_rain_0.1", 0.01)])
def test_particles_fall_from_frame_to_frame(name, seconds):
    def shown(time, item, scene="a"):
        image = np.zeros((288, 480, 3), np.uint8)
        image[-70:] = 255
        rendered = under(name, Array(image, Geometry(scene=scene, time=time)), item).render()
        return rendered[:200, :, 0].astype(np.float32)

    def best_match(later):
        fit = cv2.matchTemplate(later, shown(1, "one")[30:-30, 30:-30], cv2.TM_CCOEFF_NORMED)
        return fit.max(), np.unravel_index(fit.argmax(), fit.shape)[0] - 30

    likeness, fallen = best_match(shown(1 + seconds, "next clip"))
    assert fallen > 1 and likeness > 2 * best_match(shown(1, "one", scene="b"))[0]


def test_parts_keep_their_seeds_and_their_order():
    source, both = frame_at(0), as_condition("noise_20+low_light_3")
    alone = [under(part, source, frame=2).transforms[0] for part in ("noise_20", "low_light_3")]
    assert list(under(both, source, frame=2).transforms) == alone
    assert (both.family, both.severity) == ("noise+low_light", None)
    assert both == combined("noise_20", "clean", "low_light_3")
    assert under(both, source).key != under("low_light_3+noise_20", source).key


def test_faults_of_a_clip_combine_too():
    grid = tuple(tuple(ImageRecipe(frame_at(time)) for time in (0, 1)) for _ in range(2))
    both = as_condition("frozen_frame+dark+lost_camera")
    front, rear = both.apply_to_clip(grid, 0, "clip", ("front", "rear"))
    assert not front[1].render().any()
    assert np.array_equal(rear[1].render(), corrupt(picture(), "dark"))


@pytest.mark.parametrize(
    ("name", "halfway"),
    [
        ("visibility_80", "visibility_160"),
        ("pitch_-3", "pitch_-1.5"),
        ("dark", "brightness_0.7"),
        ("jpeg_10", "jpeg_55"),
        ("median_7", "median_5"),
        ("noise_30", "noise_15"),
    ],
)
def test_a_condition_sets_in_gradually(name, halfway):
    for time, steady in [(0, "clean"), (1, halfway), (2, name), (5, name)]:
        assert under(f"{name}_over_2s", frame_at(time)).key == under(steady, frame_at(time)).key


@pytest.mark.parametrize(
    ("change", "affected"),
    [
        ({"depth": Array(np.ones((96, 160), np.float32))}, {"visibility_80"}),
        ({"intrinsics": LENS * [[2], [2], [1]]}, {"glare", "yaw_2"}),
        ({"time": 1.25}, {"moving_rain"}),
        ({"scene": "other"}, {"glare", "moving_rain"}),
        ({"earlier": lambda _: frame_at(0)}, {"delay_0.2"}),
    ],
)
def test_a_key_covers_what_its_condition_reads(change, affected):
    source = frame_at(1)
    other = replace(source, geometry=replace(source.geometry, **change))
    for name in ("visibility_80", "low_light_3", "glare", "yaw_2", "moving_rain", "delay_0.2"):
        one, another = under(name, source), under(name, other)
        is_same = np.array_equal(one.render(), another.render())
        assert (one.key == another.key) == is_same == (name not in affected), name


def speckle(image, rng, severity):
    return np.where(rng.random(image.shape) < severity, 0, image)


def test_a_users_function_has_levels_that_share_their_noise():
    mild = as_condition(partial(speckle, severity=0.2))
    strong = as_condition(speckle).at(0.4)
    assert (strong.name, strong.family, strong.severity) == ("speckle_0.4", "speckle", 0.4)
    assert mild.at(0.4) == strong
    few, many = (under(one, Array(grey(9))).render() == 0 for one in (mild, strong))
    assert many[few].all() and many.sum() > few.sum() > 0
    assert under(gradual(strong, 2), frame_at(1)).key == under(mild, frame_at(1)).key


def test_a_params_file_writes_severities_and_combinations(tmp_path):
    (tmp_path / "a+b.py").write_text("def f(image, rng, severity=1): ...\ndef g(image, rng): ...")
    written = "dark + python:a+b.py:f(0.4)_over_2s+python:a+b.py:g+visibility_1e+03"
    assert imported_condition(written, tmp_path).name == "dark+f_0.4_over_2s+g+visibility_1e+03"
    for wrong, message in [("g(0.4)", "takes no severity"), ("f(much)", r"NAME\(0.4\)")]:
        with pytest.raises(UserError, match=message):
            imported_condition(f"python:a+b.py:{wrong}", tmp_path)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("visibility_80", "`depth`.*`camera`"),
        ("dark+visibility_80", "`depth`.*`camera`"),
        ("delay_0.2", "needs earlier frames"),
        ("dark_over_3s", "not a frame of a drive"),
        ("frozen_frame_over_3s", "with a level"),
        ("dark_over_0s", "time above 0"),
        ("visibility_0", "metres from"),
        ("noise_-5", "from 0 to"),
        ("pitch_45", "from -30 to 30"),
        ("dark+", "lacks a condition"),
        (speckle, "needs a severity"),
    ],
)
def test_what_cannot_be_made_is_refused_before_any_pixel(condition, message):
    with pytest.raises(UserError, match=message):
        under(condition, Array(None))


@pytest.mark.parametrize(
    "depth", [np.ones((3, 3)), np.full((96, 160), np.nan), -np.ones((96, 160))]
)
def test_a_bad_depth_is_refused(depth):
    with pytest.raises(UserError, match="give metres"):
        corrupt(picture(), "visibility_80", depth=depth)
