"""One-sided bounds on a rate, against SciPy and against simulation."""

import numpy as np
import pytest
from scipy import stats

from drivetrust._stats import SceneShares, scenes_to_show


@pytest.mark.parametrize(("events", "scenes"), [(0, 100), (3, 100), (20, 57), (9, 9)])
def test_one_outcome_a_scene_gives_the_exact_binomial_test_and_bounds(events, scenes):
    shares = SceneShares(1.0 * (np.arange(scenes) < events), True)
    less, greater = (stats.binomtest(events, scenes, 0.05, side) for side in ("less", "greater"))
    assert (shares.p_below(0.05), shares.p_above(0.05)) == pytest.approx(
        (less.pvalue, greater.pvalue)
    )
    assert shares.upper(0.01) == pytest.approx(less.proportion_ci(0.99).high, abs=1e-6)
    assert shares.lower(0.01) == pytest.approx(greater.proportion_ci(0.99).low, abs=1e-6)


@pytest.mark.parametrize("share_of_a_bad_scene", [0.05, 0.25, 1])
@pytest.mark.parametrize("scenes", [8, 62, 150])
def test_scenes_of_several_clips_keep_the_level_of_the_test(scenes, share_of_a_bad_scene):
    rng = np.random.default_rng(0)
    drawn = share_of_a_bad_scene * (rng.random((2000, scenes)) < 0.05 / share_of_a_bad_scene)
    p = np.array(
        [(s.p_below(0.05), s.p_above(0.05)) for s in (SceneShares(d, False) for d in drawn)]
    )
    assert ((p <= 0.05).mean(axis=0) <= 0.06).all()


def test_more_clips_a_scene_cost_nothing_when_none_fails():
    several, one = (SceneShares(np.zeros(100), is_binary) for is_binary in (False, True))
    assert several.upper(0.01) == pytest.approx(one.upper(0.01))


def test_the_scenes_needed_are_the_fewest_that_pass():
    assert scenes_to_show(0, 0.05, 0.05) == 59  # The familiar 95/95 sample.
    needed = int(scenes_to_show(0.2, 0.05, 0.01))
    assert stats.binom.sf(np.ceil(0.2 * needed) - 1, needed, 0.05) <= 0.01
    assert stats.binom.sf(np.floor(0.1 * needed) - 1, needed // 2, 0.05) > 0.01
    assert np.isnan(scenes_to_show(0.05, 0.05, 0.01))
